"""The built-in agent. It needs no model: each turn applies one of ruff's speed-related fixes to one file.

upnotch then tests and measures the change like any other agent's. Its public members are what the loop
asks of every agent.
"""

import functools
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from upnotch.core.text import quote
from upnotch.loop.agents.base import Account, AccountQuery, AgentError, Turn
from upnotch.runs.candidate import tidy

# These fixes remove work at run time, and the likeliest wins come first. ruff calls many unsafe, but the tests decide.
RULES = (
    *("RUF017", "FURB192", "RUF015", "C419", "RUF055", "PERF101", "PERF102", "PERF401", "PERF403", "PLC0207"),
    *("PIE810", "PLR6201", "PLR1714", "SIM110", "SIM118", "SIM401", "FURB113", "FURB118", "FURB122", "FURB129"),
    *("FURB132", "FURB140", "FURB142", "FURB148", "FURB161", "FURB171", "FURB187", "FURB188", "PLW3301"),
    *("C400", "C401", "C402", "C403", "C404", "C405", "C406", "C408", "C409", "C410", "C411", "C413", "C414"),
    *("C416", "C417", "C418", "C420", "UP018", "UP032", "RUF005", "RUF010", "RUF019", "RUF046", "RUF051"),
)
# ruff is given a target version between Python 3.7 and 3.14.
_OLDEST_MINOR_VERSION = 7
_NEWEST_MINOR_VERSION = 14

# It costs nothing, so no budget of money can be overrun.
gives_cost = True
exec_usage = ""


class _RuffRule(msgspec.Struct):
    """An entry in the output of `ruff rule --all`."""

    code: str | None = None
    status: object = None


class _RuffFinding(msgspec.Struct):
    """An entry in the output of `ruff check`."""

    code: str | None
    filename: str
    fix: object
    name: str = ""


class _RuffFix(NamedTuple):
    """One rule applied to one whole file. Fixes sort in the order in which they are tried."""

    # The rule's index in `RULES`.
    rank: int
    file: str
    rule_name: str

    @property
    def code(self) -> str:
        return RULES[self.rank]

    @property
    def description(self) -> str:
        # `take` looks for this text among the stored descriptions (`turn.tried`), so it is tidied just as those were.
        return tidy(f"{self.rule_name or 'ruff'} ({self.code}) in {self.file}")


def account(query: AccountQuery) -> Account:
    """Return an empty account, since nobody pays."""
    return Account()


def take(turn: Turn) -> str | None:
    """Apply the first fix that has not been tried and that changes its file. Return None where there is none."""
    files = [path for path in turn.editable if path.endswith(".py")]
    if not files:
        return None
    for fix in sorted(_possible_fixes(turn, files)):
        if fix.description in turn.tried:
            continue
        path = turn.workspace / fix.file
        before = path.read_bytes()
        _ruff_check(turn, f"--select={fix.code}", "--fix-only", "--", fix.file)
        if path.read_bytes() != before:
            return fix.description
    return None


@functools.cache
def known_rules() -> list[str]:
    """Return `RULES` without any that this release of ruff has dropped or renamed, as it may with those in preview."""
    listing = msgspec.json.decode(_ruff("rule", "--all", "--output-format=json"), type=list[_RuffRule])
    known = {rule.code for rule in listing if "Removed" not in str(rule.status)}
    return [rule for rule in RULES if rule in known]


def _possible_fixes(turn: Turn, files: Sequence[str]) -> set[_RuffFix]:
    report = _ruff_check(turn, f"--select={','.join(known_rules())}", "--output-format=json", "--", *files)
    fixes = set()
    for finding in msgspec.json.decode(report, type=list[_RuffFinding]):
        if finding.fix and finding.code in RULES:
            file = str(Path(finding.filename).relative_to(turn.workspace))
            fixes.add(_RuffFix(RULES.index(finding.code), file, finding.name))
    return fixes


def _ruff_check(turn: Turn, *args: str) -> bytes:
    """Run `ruff check` in the workspace, for the project's version of Python and without the project's ruff config."""
    version = turn.python_version or sys.version
    minor = int(version.split(".")[1])
    minor = min(max(minor, _OLDEST_MINOR_VERSION), _NEWEST_MINOR_VERSION)
    options = ("--isolated", "--no-cache", "--preview", "--unsafe-fixes", "--exit-zero", f"--target-version=py3{minor}")
    return _ruff("check", *options, *args, folder=turn.workspace)


def _ruff(*args: str, folder: Path | None = None) -> bytes:
    """Run the ruff that is installed with upnotch, and return its stdout."""
    process = subprocess.run([sys.executable, "-I", "-m", "ruff", *args], cwd=folder, capture_output=True)
    if process.returncode:
        raise AgentError(f"ruff failed.{quote(process.stderr.decode(errors='replace'))}")
    return process.stdout
