"""Makes the baseline's first run, and leaves out any part of a probe that keeps the command from working.

A *probe* watches the command from inside. Its failure is none of the user's, so the run goes on with less checked. A
*side* is a checkout in which the command runs.
"""

from upnotch.execution.child import Finished
from upnotch.execution.errors import SideError
from upnotch.execution.side import Side
from upnotch.measure import command, command_survey, retry, watching
from upnotch.measure.figures import ReadFigures, Sample


def first_run(side: Side, read: ReadFigures, seed: int) -> tuple[Sample, list[str]]:
    """Return the first run that works, and the names of the parts that had to be left out for it."""
    finished = []

    def run(side: Side, seed: int) -> Finished:
        finished.append(command.run(side, seed))
        return finished[-1]

    def attempt(left_out: list[str]) -> Sample | None:
        try:
            return command_survey.run_once(watching.without(side, left_out), read, seed)
        except SideError:
            return None

    try:
        return command_survey.run_once(side, read, seed, run), []
    except SideError:
        if not (finished and _may_be_the_probe(side, finished[-1])):
            raise
        parts = watching.parts(side)
        unwatched = attempt(parts)
        # A command that fails only now and then works with the whole probe too.
        if not unwatched or attempt([]):
            raise
    for part in reversed(parts):
        if sample := attempt([part]):
            return sample, [part]
    return unwatched, parts


def _may_be_the_probe(side: Side, done: Finished) -> bool:
    """Whether a further run is worth its time. It is not for an endless command, or a service that is down."""
    return watching.is_watched(done) and not done.timed_out and not retry.passing_error(side, done)
