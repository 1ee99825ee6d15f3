"""Watches a measured command from inside its processes, for what its output does not show.

A language may have a *probe* that gets into the command's processes. The probe has independent parts, which report
*events*. Each part has a `Watcher` on upnotch's side. That prepares a run, learns from the baseline's runs what is
usual, and holds each run of a candidate to it. A *side* is a checkout in which the command runs.
"""

import contextlib
import dataclasses
import importlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

import msgspec

from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.repo import manifest
from upnotch.verdict.checks import Check, unchecked
from upnotch.verdict.facts import Survey

Shape = TypeVar("Shape")

# A probe appends each event to this file, as a line of JSON with the keys `part` and `pid` besides its own.
EVENTS_FILE = "events"
# Every process that the probe has got into reports one event under this name.
_PROBE = "probe"
# The survey has under this name the parts that the baseline's command does not work with.
_LEFT_OUT = "left_out"
# A run in doubt is made once more, or this many times more if it ends within these seconds.
_REPEATS_IF_QUICK = 2
_QUICK_SECONDS = 10


class Run(NamedTuple):
    """One run of the measured command, with the main number that was read from it."""

    done: Finished
    name: str
    value: float
    # This is the line of output that has the number.
    line: str


class Learned(NamedTuple):
    """What a watcher makes of the baseline's runs."""

    # This is stored, and `facts_of` gives it back. It is a `Struct` whose fields have defaults, or plain JSON.
    facts: object = None
    # `baseline` prints these.
    warnings: Sequence[str] = ()


class Watcher(Protocol):
    """upnotch's side of one part of a probe. Each method has a default."""

    # This is the name of the part, of its events and of its facts.
    name: str
    # This is the verdict's check that rests on the part.
    check_name: str

    def settings(self, side: Side, seed: int) -> Mapping[str, object] | None:
        """Return what the part is told in this run, as plain data. With None, the part is not loaded."""
        return {}

    def learn(self, side: Side, runs: Sequence[Run]) -> Learned:
        """Sum up the baseline's runs. `side.facts.survey` has their numbers already."""
        return Learned()

    def doubts(self, side: Side, done: Finished) -> str:
        """Return why this run of a candidate may be unfair to it, if it may. Another run then takes its place."""
        return ""

    def check(self, side: Side, run: Run) -> list[Check]:
        """Return what was checked in one run of a candidate, or raise `side.failure(...)` to refuse it."""
        return []


class Auditing(NamedTuple):
    """A language's share in `judge/audit.py`, which looks for the failures that a command hides."""

    # This is given the side, a folder for the probe's files and the seed. It returns the probe's variables.
    variables: Callable[[Side, Path, int], dict[str, str]]
    # This returns the command that fails if the file at this path does not parse. It is empty for other languages.
    parser: Callable[[Side, str], list[str]]


class Watching(NamedTuple):
    """A language's probe and its watchers. The module that `Language.watching` names has one, as `WATCHING`."""

    # This is given the side, a folder for the probe's files, the seed and each part's settings. It returns the
    # variables under which the probe loads.
    install: Callable[[Side, Path, int, Mapping[str, Mapping[str, object]]], dict[str, str]]
    watchers: Sequence[Watcher]
    auditing: Auditing


def shell(side: Side, command: str, env: Mapping[str, str], seed: int) -> Finished:
    """Run a measured command with the parts that the watchers ask for. The result has their events."""
    if not side.context.watching:
        return side.shell("measure", command, env, steady=True)
    done = _watched_run(side, command, env, seed)
    for _ in range(_REPEATS_IF_QUICK if done.seconds < _QUICK_SECONDS else 1):
        doubts = (watcher.doubts(side, done) for watcher in _watchers(side) if side.is_on_trial and done.ok)
        if not (why := next(filter(None, doubts), "")):
            break
        side.transcript.step(f"measuring again, as {why}")
        side.sweep()
        done = _watched_run(side, command, env, seed)
    return done


def _watched_run(side: Side, command: str, env: Mapping[str, str], seed: int) -> Finished:
    variables = dict(env)
    with recording(side) as (recorded, folder):
        for watching in _offered(side):
            usable = [watcher for watcher in watching.watchers if watcher.name not in _left_out(side)]
            asked = {watcher.name: watcher.settings(side, seed) for watcher in usable}
            wanted = {name: settings for name, settings in asked.items() if settings is not None}
            variables |= watching.install(side, folder, seed, wanted) if usable else {}
        return with_events(recorded.shell("measure", command, variables, steady=True), folder)


@contextlib.contextmanager
def recording(side: Side) -> Iterator[tuple[Side, Path]]:
    """Yield the side with leave to write to a fresh folder, and that folder. A script may well empty its TMPDIR."""
    folder = side.path.with_suffix(".watch")
    manifest.remove_folder(folder)
    folder.mkdir(parents=True)
    try:
        yield dataclasses.replace(side, writable=[*side.writable, folder]), folder
    finally:
        manifest.remove_folder(folder)


def with_events(done: Finished, folder: Path) -> Finished:
    """Return the finished command with the events that were left in this folder."""
    file = folder / EVENTS_FILE
    found = []
    for line in file.read_bytes().splitlines() if file.is_file() else ():
        # A process that was killed may have left half a line.
        with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):
            found.append(msgspec.json.decode(line, type=dict[str, Any]))
    return dataclasses.replace(done, events=found)


def events(done: Finished, part: str, shape: type[Shape]) -> list[Shape]:
    """Return one part's events in their order, each as a `shape`. One that does not fit is left out."""
    found = []
    for event in done.events:
        if event.get("part") == part:
            with contextlib.suppress(msgspec.ValidationError):
                found.append(msgspec.convert(event, shape))
    return found


def is_watched(done: Finished) -> bool:
    """Whether a probe has got into any process of this run."""
    return any(event.get("part") == _PROBE for event in done.events)


def facts_of(side: Side, part: str, shape: type[Shape]) -> Shape | None:
    """Return what a watcher has learned. It is None at the baseline, and in a run that began without the watcher."""
    stored = side.facts.survey.watched.get(part)
    return None if stored is None else msgspec.convert(stored, shape)


def learn(side: Side, survey: Survey, runs: Sequence[Run]) -> Survey:
    """Return the baseline's survey with what each watcher has learned from its runs."""
    side = side.with_facts(msgspec.structs.replace(side.facts, survey=survey))
    watched = {**survey.watched, _PROBE: all(is_watched(run.done) for run in runs)}
    warnings = [*survey.warnings, *(f"{check.why} So `{check.name}` is unchecked." for check in _not_watched(side))]
    for watcher in _watchers(side):
        learned = watcher.learn(side, runs)
        watched[watcher.name] = msgspec.to_builtins(learned.facts)
        warnings += learned.warnings
    return msgspec.structs.replace(survey, watched=watched, warnings=warnings)


def check(side: Side, run: Run) -> list[Check]:
    """Hold a candidate's run to what the watchers have learned. A run on any other side has no checks."""
    if not side.is_on_trial:
        return []
    if side.facts.survey.watched.get(_PROBE) and not is_watched(run.done):
        raise side.failure(
            "measurement_tampered",
            "upnotch could watch the measured command from inside at the baseline, and now it cannot. Start the "
            "interpreter as before, and leave its variables alone.",
        )
    return [*_not_watched(side), *(found for watcher in _watchers(side) for found in watcher.check(side, run))]


def parts(side: Side) -> list[str]:
    """Return the names of the parts that watch the command."""
    return [watcher.name for watcher in _watchers(side)]


def without(side: Side, left_out: Sequence[str]) -> Side:
    """Return the side on which these parts stay out of the command. Its survey says so, for all later runs too."""
    survey = side.facts.survey
    survey = msgspec.structs.replace(survey, watched={**survey.watched, _LEFT_OUT: list(left_out)})
    return side.with_facts(msgspec.structs.replace(side.facts, survey=survey))


def _left_out(side: Side) -> list[str]:
    return facts_of(side, _LEFT_OUT, list[str]) or []


def _not_watched(side: Side) -> list[Check]:
    why = "The command works by itself, but not while upnotch watches it from inside."
    return [unchecked(one.check_name, why) for one in _all_watchers(side) if one.name in _left_out(side)]


def auditings(side: Side) -> list[Auditing]:
    return [watching.auditing for watching in _offered(side)]


def _offered(side: Side) -> list[Watching]:
    return [importlib.import_module(name).WATCHING for name in side.context.watching]


def _watchers(side: Side) -> list[Watcher]:
    return [watcher for watcher in _all_watchers(side) if watcher.name not in _left_out(side)]


def _all_watchers(side: Side) -> list[Watcher]:
    return [watcher for watching in _offered(side) for watcher in watching.watchers]
