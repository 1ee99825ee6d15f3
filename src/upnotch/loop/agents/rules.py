"""The built-in agent. It needs no model: each turn applies one of ruff's speed-related fixes to one file."""

import functools
import subprocess
import sys
from pathlib import Path

import msgspec

from upnotch.core.text import quote
from upnotch.loop.agents.base import Account, AccountQuery, AgentError, Turn
from upnotch.runs.candidate import tidy

# Fixes that remove work at run time, the likeliest wins first. ruff calls many of them unsafe: the gates decide.
RULES = (
    *("RUF017", "FURB192", "RUF015", "C419", "RUF055", "PERF101", "PERF102", "PERF401", "PERF403", "PLC0207"),
    *("PIE810", "PLR6201", "PLR1714", "SIM110", "SIM118", "SIM401", "FURB113", "FURB118", "FURB122", "FURB129"),
    *("FURB132", "FURB140", "FURB142", "FURB148", "FURB161", "FURB171", "FURB187", "FURB188", "PLW3301"),
    *("C400", "C401", "C402", "C403", "C404", "C405", "C406", "C408", "C409", "C410", "C411", "C413", "C414"),
    *("C416", "C417", "C418", "C420", "UP018", "UP032", "RUF005", "RUF010", "RUF019", "RUF046", "RUF051"),
)

# It costs nothing, so no budget of money can be overrun.
gives_cost = True


class _Rule(msgspec.Struct):
    code: str | None = None
    status: object = None


class _Finding(msgspec.Struct):
    code: str | None
    filename: str
    fix: object
    name: str = ""


@functools.cache
def known_rules() -> list[str]:
    """Leave out any rule that this release of ruff has dropped or renamed, as it may with those in preview."""
    listing = _run("rule", "--all", "--output-format=json")
    known = {rule.code for rule in msgspec.json.decode(listing, type=list[_Rule]) if "Removed" not in str(rule.status)}
    return [rule for rule in RULES if rule in known]


def _ruff(turn: Turn, *args: str) -> bytes:
    version = turn.python_version or sys.version
    minor = min(max(int(version.split(".")[1]), 7), 14)
    options = ("--isolated", "--no-cache", "--preview", "--unsafe-fixes", "--exit-zero", f"--target-version=py3{minor}")
    return _run("check", *options, *args, folder=turn.workspace)


def _run(*args: str, folder: Path | None = None) -> bytes:
    done = subprocess.run([sys.executable, "-I", "-m", "ruff", *args], cwd=folder, capture_output=True)
    if done.returncode:
        raise AgentError(f"ruff failed.{quote(done.stderr.decode(errors='replace'))}")
    return done.stdout


def account(setup: AccountQuery) -> Account:
    return Account()


def take(turn: Turn) -> str | None:
    files = [path for path in turn.editable if path.endswith(".py")]
    if not files:
        return None
    report = _ruff(turn, f"--select={','.join(known_rules())}", "--output-format=json", "--", *files)
    fixes = {
        (RULES.index(found.code), str(Path(found.filename).relative_to(turn.workspace)), found.name)
        for found in msgspec.json.decode(report, type=list[_Finding])
        if found.fix and found.code in RULES
    }
    for rule, file, name in sorted(fixes):
        # As the ledger will have it, or the fix would never count as tried.
        description = tidy(f"{name or 'ruff'} ({RULES[rule]}) in {file}")
        if description not in turn.tried:
            before = (turn.workspace / file).read_bytes()
            _ruff(turn, f"--select={RULES[rule]}", "--fix-only", "--", file)
            if (turn.workspace / file).read_bytes() != before:
                return description
    return None
