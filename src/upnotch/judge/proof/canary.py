"""Takes the checkout's code away, to see whether the measured command notices.

If it does not notice, it runs some other copy of the code, or does not wait for the work, and no edit would ever show
in the measure. `reach` uses this test at the baseline. A side is the checkout, and its survey has the values that the
measure gave with the code in place.
"""

import contextlib
from collections.abc import Collection, Iterator

from upnotch import languages
from upnotch.core.errors import ReasonError
from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.measure import command
from upnotch.measure.selection import fresh_seed
from upnotch.repo import manifest

# A run without the code gets at most this long. A command that misses its code fails at once.
_MOST_SECONDS = 20
# Below that limit, the run may take this many times as long as a usual run.
_TIMEOUT_FACTOR = 5
# This is added to that time.
_EXTRA_SECONDS = 3


def is_quick(side: Side) -> bool:
    """Whether the measured command is short enough to be run once more, to its end."""
    return _usual_seconds(side) < _MOST_SECONDS / 2


def _usual_seconds(side: Side) -> float:
    return side.transcript.longest_seconds().get("measure", 0)


def notices(side: Side, paths: Collection[str], usual: Finished | None, compare_stderr: bool = False) -> bool:
    """Whether the measured command fails without these files, or gives another answer.

    `usual` is a run with the files in place, whose output is the standard. If it is None, the survey's values are.
    """
    timeout = min(_MOST_SECONDS, _EXTRA_SECONDS + _TIMEOUT_FACTOR * _usual_seconds(side))
    # This run is meant to fail, so its output and its time are kept out of the log.
    trial = side.unlogged().with_timeout("measure", timeout)
    with _taken_away(trial, paths):
        trial.transcript.step("checking that the command needs the checkout's code")
        done = command.run(trial, fresh_seed())
        if not done.ok:
            # A failure counts as noticing, except for the timeout of a command that takes long anyway.
            return is_quick(side) or not done.timed_out
        if usual:
            return done.stdout != usual.stdout or (compare_stderr and done.stderr != usual.stderr)
        return _has_another_value(trial)


def _has_another_value(side: Side) -> bool:
    """Measure again, and return whether an exact number, such as a size, has changed. A noisy number tells nothing."""
    survey = side.facts.survey
    # `survey.exact` names the numbers that were the same in every run.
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
        # This removes the files that the command has made meanwhile.
        side.sweep()
        for file, place in moved.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            place.replace(file)
        aside.rmdir()
