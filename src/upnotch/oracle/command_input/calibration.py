"""Finds, at the baseline, a timed command's input and the boldest way to vary it that leaves it the same sort of work.

A way is a set of changes, such as other words and other numbers. It fits if the command then ends as before, takes
about as long, prints about as much, and gives another answer.
"""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from upnotch.core import secrets
from upnotch.core.text import some
from upnotch.execution import opens
from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.measure import command, output
from upnotch.measure.written import CODE_ENDING
from upnotch.oracle.command_input import placing, texts
from upnotch.oracle.command_input.texts import Texts
from upnotch.verdict.facts import InputChange, VariedInput
from upnotch.verdict.lines import SteadyLines

_WAYS: tuple[tuple[InputChange, ...], ...] = (
    ("words", "numbers"),
    ("words", "numbers", "lines"),
    ("rare words", "numbers"),
    ("words",),
    ("numbers",),
    ("lines",),
)
# Past this size in all, files only lose lines, since changing their words would take too long.
_MOST_REWRITTEN_BYTES = 16 * 2**20
_MOST_BYTES = 256 * 2**20
_SNIFFED_BYTES = 8192
_MOST_WATCHED_FILES = 5000
# No further way is tried once the trials have taken this long.
_TRYING_SECONDS = 60
# The time and the output may grow or shrink by this factor.
_LIKE_FACTOR = 2
_SLACK_SECONDS = 0.05
_SLACK_BYTES = 100
_HUNG_FACTOR = 5
# Source code is an input only in such a folder, as that of a formatter is.
_DATA_FOLDER = re.compile(r"(^|/)(_*fixtures_*|testdata|samples?|corpus|data|inputs?)/")
_SETTINGS = re.compile(r"(^|/)(\.|node_modules/)|config|settings|\.(toml|ini|cfg)$", re.IGNORECASE)


class Reference(NamedTuple):
    """A run of the command on its own input."""

    done: Finished
    outputs: output.Outputs
    seed: int
    # These are the lines of each output that are the same in every run.
    steady: Mapping[str, SteadyLines]


def watch(side: Side) -> opens.Watch:
    """Return a watch, not yet started, on the files that may be the command's input."""
    paths = side.context.paths()
    line = command.line(side)
    files = [
        path
        for path in {*side.checkout.tracked(), *side.context.store.files()}
        if not (paths.editable(path) or paths.locked(path) or _SETTINGS.search(path) or secrets.is_secret_file(path))
        and (not CODE_ENDING.search(path) or _DATA_FOLDER.search(path))
    ]
    files.sort(key=lambda path: (path not in line, path))
    return opens.Watch(side.path / path for path in files[:_MOST_WATCHED_FILES])


def calibrate(side: Side, opened: Collection[Path], reference: Reference) -> VariedInput:
    """Return how the input may vary, or why it cannot. The command has `opened` these files."""
    written = {side.path / name for name in reference.outputs}
    files = sorted(file for file in opened if file not in written and file.is_file() and not file.is_symlink())
    readable = [file for file in files if _is_text(file)]
    size = sum(file.stat().st_size for file in readable)
    candidates = []
    if 0 < size <= _MOST_BYTES:
        names = [str(file.relative_to(side.path)) for file in readable]
        ways = _WAYS if size <= _MOST_REWRITTEN_BYTES else _WAYS[-1:]
        candidates = [VariedInput(names, list(way)) for way in ways]
    if texts.with_other_sizes(line := command.line(side)) != line:
        candidates.append(VariedInput(changes=["sizes"]))
    trial = _Trial(side.unlogged(), reference)
    for varied in candidates:
        if trial.fits(varied):
            with_foreign = replace(varied, changes=[*varied.changes, "foreign letters"])
            has_words = not {"words", "rare words"}.isdisjoint(varied.changes)
            return replace(varied, takes_foreign_letters=has_words and trial.fits(with_foreign))
    if candidates:
        what = some(candidates[0].files) if candidates[0].files else "the numbers on its command line"
        return VariedInput(why_not=f"with {what} varied, it fails, does other work or prints the same")
    if files:
        return VariedInput(why_not=f"{some([file.name for file in files])} is too large, or is not text")
    return VariedInput(why_not="it reads no data file of the project, and has no size on its command line")


def _is_text(file: Path) -> bool:
    with file.open("rb") as stream:
        return b"\0" not in stream.read(_SNIFFED_BYTES)


class _Trial:
    """Runs the unchanged command on varied inputs."""

    def __init__(self, side: Side, reference: Reference) -> None:
        self._side = side
        self._reference = reference
        self._seconds = 0.0
        self._texts: dict[tuple[str, ...], Texts] = {}

    def fits(self, varied: VariedInput) -> bool:
        """Whether this way leaves the command the same sort of work, with another answer."""
        side, reference = self._side, self._reference
        if self._seconds > max(_TRYING_SECONDS, _LIKE_FACTOR * reference.done.seconds):
            return False
        if tuple(varied.files) not in self._texts:
            self._texts[tuple(varied.files)] = placing.read(side, varied)
        contents = self._texts[tuple(varied.files)].varied(varied.changes, reference.seed)
        with placing.placed([side], contents):
            reader = output.OutputComparison("", "", [side], with_files=True)
            limited = side.with_timeout("measure", _HUNG_FACTOR * (reference.done.seconds + 1))
            done = command.run(placing.with_sizes(limited, varied), reference.seed)
            outputs = reader.read(side, done)
        self._seconds += done.seconds
        return _is_same_work(done, outputs, reference) and reader.departs(reference.steady, outputs)


def _is_same_work(done: Finished, outputs: output.Outputs, reference: Reference) -> bool:
    usual = reference.done
    if done.killed or done.code != usual.code or done.stderr.count("\n") > _LIKE_FACTOR * usual.stderr.count("\n"):
        return False
    lengths = (sum(map(len, each.values())) for each in (outputs, reference.outputs))
    takes_as_long = _are_alike(done.cpu_seconds, usual.cpu_seconds, slack=_SLACK_SECONDS)
    return takes_as_long and _are_alike(*lengths, slack=_SLACK_BYTES)


def _are_alike(*amounts: float, slack: float) -> bool:
    return max(amounts) <= _LIKE_FACTOR * min(amounts) + slack
