"""The step of the trial that runs the command of `init --verify` once, to its end, and reads its number.

The trial is `init`'s run of a detected config in a scratch checkout, the `side`. The judge is what scores a change, and
is frozen. The hold-out is a second command, which prints the same number for data that the agent may not see.
"""

import dataclasses
import math
import shlex
from collections.abc import Collection
from typing import NamedTuple

from msgspec.structs import replace

from upnotch import languages
from upnotch.core.config import Config
from upnotch.core.errors import ReasonError, UsageError
from upnotch.core.text import duration, quote, some
from upnotch.execution import opens
from upnotch.execution.child import Finished
from upnotch.execution.errors import SideError
from upnotch.execution.side import Side
from upnotch.languages import layout
from upnotch.languages.detection import Roles, with_measure
from upnotch.measure import command
from upnotch.measure.budget import LONG_SECONDS
from upnotch.measure.reader import UnreadableError
from upnotch.measure.selection import fresh_seed
from upnotch.repo.patterns import CACHES, Patterns
from upnotch.setup.roles import names, sorting

# A command that neither prints nor computes for this long, beyond its stated budget, is taken to hang.
STALL_SECONDS = 45
# The timeout leaves room for this many times a run, or its stated budget.
_TIMEOUT_FACTOR = 3
_QUOTED_LINES = 5
_MOST_CHOICES = 8


class ChoiceError(UsageError):
    """The command has worked, and the user has to say which of its numbers is meant."""


class FirstReading(NamedTuple):
    """The number that the command has printed on the unchanged code."""

    # This is empty where neither the flags nor the output name the number.
    name: str
    value: float
    unit: str
    line: str
    seconds: float


class Run(NamedTuple):
    """One run of a command."""

    done: Finished
    # These are the checkout's files, other than source code, that it has opened. None says that nobody could watch.
    data: set[str] | None


def with_room_for(config: Config, seconds: float) -> Config:
    """Raise the timeout, if it is still the default and too short for a run of this length."""
    needed = _TIMEOUT_FACTOR * seconds
    if config.timeout != Config().timeout or needed <= config.timeout_seconds:
        return config
    return replace(config, timeout=f"{math.ceil(needed / 60)}m")


def run(side: Side, tracked: Collection[str], roles: Roles) -> Run:
    """Run the measured command, and watch which data it opens."""
    side.transcript.step(f"running the command once, for at most {duration(side.config.timeout_seconds)} (--timeout)")
    # A command that waits for a service is quiet too, and so is given all its time.
    if not (side.config.reaches_outside or roles.has_own_timeout):
        side = dataclasses.replace(side, stall_seconds=STALL_SECONDS + roles.budget_seconds)
    paths = (path for path in {*tracked, *side.context.store.files()} if "node_modules/" not in path)
    data = {side.path / path: path for path in paths if not path.endswith(languages.suffixes()) and path not in CACHES}
    with opens.Watch(data) as watch:
        watch.start()
        done = command.run(side, fresh_seed())
    return Run(done, {data[file] for file in watch.opened()} if watch.is_complete else None)


def read(side: Side, done: Finished) -> FirstReading:
    """Return the run's number, or raise an error that names the flag which settles it."""
    if done.timed_out:
        longer = f"{math.ceil(_TIMEOUT_FACTOR * side.config.timeout_seconds / 60)}m"
        advice = f"If it is endless, make it end. If it needs longer, pass `--timeout {longer}`, which sets `timeout`."
        raise _unread(side, f"The measured command {done.ending}. {advice}{quote(done.output, _QUOTED_LINES)}", done)
    first_reading = languages.kind_of(side.config).measuring.first_reading
    assert first_reading
    try:
        name, figure = first_reading(side, done)
    except UnreadableError as error:
        # A linter's `src/a.py:12` looks like a named number.
        choices = [name for name in error.candidates if not (side.path / name).is_file()][:_MOST_CHOICES]
        flags = " or ".join(f"`--metric {shlex.quote(name)}`" for name in choices) or "`--metric NAME`"
        remedy = f"{flags}, or else `--pattern REGEX` with a group around the number"
        message = f"{error}\nWith `init`, pass {remedy if done.output else '`--time CMD` for that'}."
        raise (ChoiceError(message) if error.candidates else _unread(side, message, done)) from None
    is_named = bool(side.config.measure.metric) or (not side.config.measure.pattern and name in figure.line != name)
    return FirstReading(name if is_named else "", figure.value, figure.unit or "", figure.line, done.seconds)


def _unread(side: Side, message: str, done: Finished) -> ReasonError:
    return side.failure("measurement_failed", message, done.output, "" if done.killed else done.command)


def with_opened_frozen(config: Config, opened: Collection[str], roles: Roles) -> Config:
    """Freeze the cases and data that the command has opened, and that no file names."""
    paths = languages.paths(config)
    new = [
        path
        for path in sorted(opened)
        if not paths.frozen(path) and not paths.locked(path) and not names.is_document(path)
        if path not in roles.work and sorting.lean_of_data(path) is sorting.Lean.JUDGE
    ]
    return replace(config, frozen=[*config.frozen, *layout.anchored(layout.grouped_patterns(new), opened)])


def find_holdout_files(side: Side, tracked: Collection[str], roles: Roles, tuning: Run) -> list[str]:
    """Return the data that only the hold-out's command uses. It is run, unless it is long and names its data."""
    named = [path for path in roles.holdout_data if not any(map(Patterns([path]).__contains__, tuning.data or ()))]
    if named and tuning.done.seconds > LONG_SECONDS:
        return layout.anchored(map(layout.pattern, named), tracked)
    config = with_measure(side.config, command=side.config.holdout.command)
    held = dataclasses.replace(side, context=dataclasses.replace(side.context, config=config))
    held = held.unlogged().with_facts(replace(side.facts, implied_command=""))
    result = run(held, tracked, roles)
    try:
        read(held, result.done)
    except ReasonError as error:
        cause = error.problem if isinstance(error, SideError) else error.message
        problem = f"The command of --holdout, `{config.measure.command}`, gives no number. {cause}"
        raise _unread(side, problem, result.done) from None
    paths = languages.paths(config)
    opened = result.data - tuning.data if result.data is not None and tuning.data is not None else set()
    only_here = [path for path in sorted(opened) if not paths.locked(path) and path not in roles.work]
    # Each file is listed by itself, since a pattern could take in the tuning data beside it.
    return layout.anchored(map(layout.pattern, dict.fromkeys([*named, *only_here])), {*tracked, *(tuning.data or ())})


def note_on_holdout(files: Collection[str]) -> str:
    if files:
        return f"Only the hold-out uses {some(files)}, so that is hidden from the agent."
    return "The hold-out opens no file of its own, so nothing is hidden. List any data of its in `holdout.files`."
