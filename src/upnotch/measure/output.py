"""Whether a command prints the same on both sides: a timed command, or `oracle.command`."""

import re
from collections.abc import Callable
from itertools import zip_longest

from upnotch.config import Oracle
from upnotch.errors import Refusal
from upnotch.process.child import Finished
from upnotch.rig import Side
from upnotch.text import quote
from upnotch.verdict.tolerance import Tolerance

# A program's report of its own running time is what a faster one is meant to change.
_ELAPSED = re.compile(
    r"(?i)\b(elapsed|took|time|duration|runtime|in)\b[ \t:=]*\d+(?:\.\d+)?(?:e-?\d+)? ?(?:[nµum]?s|sec|seconds)\b"
)
_CRASHED = re.compile(r"^Traceback \(most recent|panicked at|^panic: |^\s+at .*:\d+:\d+\)?$", re.MULTILINE)
_RECHECKS = 3


def _lines(side: Side, done: Finished) -> list[str]:
    text = done.stdout.replace(str(side.tmp), "$TMPDIR").replace(str(side.path), ".")
    whole = [f"(over 8 MB, with the checksum {done.stdout_digest})"] * done.truncated
    return [*_ELAPSED.sub(r"\1 …", text).split("\n"), *whole]


def _differing(old: list[str], new: list[str], settings: Oracle) -> set[int]:
    same = Tolerance(settings).texts
    return {n for n in range(max(len(old), len(new))) if n >= min(len(old), len(new)) or not same(old[n], new[n])}


def crashed(done: Finished) -> bool:
    """As opposed to choosing an exit code, which is part of a command's answer."""
    gave_up = not done.stdout.strip() or _CRASHED.search(done.stderr[-20_000:])
    return bool(done.killed or not 0 <= done.code < 126 or (done.code and gave_up))


def is_steady(side: Side, first: Finished, second: Finished) -> bool:
    """Whether two runs with one seed have some line of output in common."""
    old, new = _lines(side, first), _lines(side, second)
    unsteady = _differing(old, new, side.rig.config.oracle)
    return any(line.strip() and n not in unsteady for n, line in enumerate(old))


def check(
    what: str, base: Side, candidate: Side, done: dict[Side, Finished], again: Callable[[Side], Finished]
) -> None:
    """Refuse a difference that repeats, in a line on which `base` agrees with itself. `again` keeps the seed."""
    settings = base.rig.config.oracle
    old, new = _lines(base, done[base]), _lines(candidate, done[candidate])
    if done[base].code != done[candidate].code and again(candidate).code == done[candidate].code:
        ending = f"{done[candidate].ending}, and on the {base.label} {done[base].ending}"
        raise Refusal("output_mismatch", f"{what} {ending}.{quote(done[candidate].output, 6)}")
    unsteady = base.rig.unsteady_lines.setdefault(what, set())
    differing = _differing(old, new, settings) - unsteady
    for attempt in range(_RECHECKS):
        if differing:
            unsteady |= _differing(old, _lines(base, again(base)), settings)
            differing -= unsteady
        if differing and not attempt:
            differing &= _differing(old, _lines(candidate, again(candidate)), settings)
    # Where most lines vary by themselves, the others may have agreed by chance.
    if differing and len(unsteady) <= len(old) / 2:
        n = min(differing)
        expected, got = (lines[n] if n < len(lines) else "(no such line)" for lines in (old, new))
        column = next((i for i, (a, b) in enumerate(zip_longest(expected, got)) if a != b), 0)
        start = max(0, column - 60)
        shown = quote(f"baseline:  {expected[start:][:160]}\ncandidate: {got[start:][:160]}")
        raise Refusal("output_mismatch", f"{what} prints something else, first in line {n + 1}:{shown}")
