"""Refuses a run in which a Python process has ended with an exception, where the baseline's did not.

A script may hide that with `2>/dev/null || echo 0`. This module also has Python's share in `judge/audit.py`. A side is
the checkout in which the command runs.
"""

from collections.abc import Sequence
from pathlib import Path

from upnotch.execution.side import Side
from upnotch.languages.python.toolchain import python_of
from upnotch.languages.python.watchers import install
from upnotch.measure import failures, signs, watching
from upnotch.measure.watching import Auditing, Learned, Run, Watcher
from upnotch.verdict.checks import Check

_COMPILE = "import sys; compile(open(sys.argv[1], 'rb').read(), sys.argv[1], 'exec')"


class Failures(Watcher):
    name = failures.PROBED
    check_name = "hidden_failures"

    def learn(self, side: Side, runs: Sequence[Run]) -> Learned:
        return Learned(signs.most([signs.amounts(failures.probed(run.done)) for run in runs]))

    def check(self, side: Side, run: Run) -> list[Check]:
        usual = watching.facts_of(side, self.name, dict[str, float])
        sign = None if usual is None else signs.first_new(failures.probed(run.done), usual)
        if sign and not failures.may_be_a_case(side, run.done):
            raise failures.hidden(side, run.done, sign)
        return []


def _variables(side: Side, folder: Path, seed: int) -> dict[str, str]:
    settings = {"is_audit": True, "nature": side.facts.survey.nature or ""}
    return install.variables(side, folder, seed, {failures.PROBED: settings})


def _parser(side: Side, path: str) -> list[str]:
    if not path.endswith(".py"):
        return []
    python = python_of(side.context)
    return [str(python.executable) if python else "python3", "-I", "-S", "-c", _COMPILE, path]


AUDITING = Auditing(_variables, _parser)
