"""One module for each test runner that can name its tests."""

import re
from typing import Protocol

from upnotch.gates.outcome import Outcome
from upnotch.gates.runners import cargo, ctest, go, googletest, junit, vitest
from upnotch.rig import Side


class Runner(Protocol):
    # Finds the runner in a gate's command.
    COMMAND: re.Pattern[str]

    def ask(self, side: Side, command: str) -> str:
        """The command, changed so that it runs every test and names each."""

    def read(self, side: Side, outcome: Outcome) -> None:
        """Add the tests that ran to the outcome."""


_RUNNERS: list[Runner] = [
    cargo,
    go,
    vitest,
    ctest,
    junit,
    googletest,  # last, as it reads only what no other has
]


def of(command: str) -> list[Runner]:
    """Besides pytest, which is asked through the environment and so needs no finding."""
    return [runner for runner in _RUNNERS if runner.COMMAND.search(command)]
