"""The checks of the `doctor` command. `diagnose` is the way in."""

from upnotch.runs.doctor.checkup import diagnose
from upnotch.runs.doctor.diagnosis import Diagnosis, Finding

__all__ = ["Diagnosis", "Finding", "diagnose"]
