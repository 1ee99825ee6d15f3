"""What a search for JavaScript's benchmarks gives `detect.py`, whichever runner they use."""

from collections.abc import Sequence
from typing import NamedTuple

from upnotch.core.config import Measure
from upnotch.languages.javascript.package import Package


class Found(NamedTuple):
    """Benchmark files that are measured together."""

    measure: Measure
    # They belong to this package.
    package: Package
    files: list[str]
    # These files configure vitest.
    configs: list[str]
    # These folders have further benchmarks, which need a run of their own.
    other_folders: list[str]
    # This command makes the files that are started, where those are compiled first.
    build: str = ""
    # These tests import what the files will, where those are made from the tests' calls.
    stand_ins: Sequence[str] = ()
