"""What the oracle asks of a language: cases, a side's answers to them, and their times."""

from typing import Protocol


class Recorder(Protocol):
    """Records the calls that benchmarks and tests make into the scope, and replays them on a side."""
