"""Takes the checkout's code away, to see whether the measured command notices."""

import contextlib
from collections.abc import Collection, Iterator

from upnotch import languages
from upnotch.core.errors import ReasonError
from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.measure import command
from upnotch.measure.selection import fresh_seed
from upnotch.repo import manifest

# A command that misses its code fails at once, so a long one need not be waited for.
_MOST_SECONDS = 20
# Within that, the run may take this many times as long as a usual one, and a few seconds more.
_TIMEOUT_FACTOR = 5
_EXTRA_SECONDS = 3


def is_quick(side: Side) -> bool:
    """Whether the measured command is short enough to be run once more, to its end."""
    return _usual_seconds(side) < _MOST_SECONDS / 2


def _usual_seconds(side: Side) -> float:
    return side.transcript.longest_seconds().get("measure", 0)


def notices(side: Side, paths: Collection[str], usual: Finished | None, compare_stderr: bool = False) -> bool:
    """Whether the measured command fails without these files, or gives another answer.

    The answer is compared with the output of a `usual` run. Without one, it is compared with the survey's value.
    """
    timeout = min(_MOST_SECONDS, _EXTRA_SECONDS + _TIMEOUT_FACTOR * _usual_seconds(side))
    trial = side.unlogged().with_timeout("measure", timeout)
    with _taken_away(trial, paths):
        trial.transcript.step("checking that the command needs the checkout's code")
        done = command.run(trial, fresh_seed())
        if not done.ok:
            # A long command that is cut short has shown nothing.
            return is_quick(side) or not done.timed_out
        if usual:
            return done.stdout != usual.stdout or (compare_stderr and done.stderr != usual.stderr)
        return _has_another_value(trial)


def _has_another_value(side: Side) -> bool:
    """Whether an exact number has changed. A noisy one tells nothing."""
    survey = side.facts.survey
    if not survey.values.keys() & survey.exact:
        return False
    try:
        return languages.kind_of(side.config).measuring.survey(side).values != survey.values
    except ReasonError:
        return True


@contextlib.contextmanager
def _taken_away(side: Side, paths: Collection[str]) -> Iterator[None]:
    """Move files out of the checkout and back. They keep their times, so nothing has to be built again."""
    aside = side.path.with_suffix(".aside")
    manifest.remove_folder(aside)
    aside.mkdir()
    places = {side.path / path: aside / str(number) for number, path in enumerate(paths)}
    moved = {file: file.rename(place) for file, place in places.items() if file.is_file() or file.is_symlink()}
    try:
        yield
    finally:
        side.sweep()
        for file, place in moved.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            place.replace(file)
        aside.rmdir()
