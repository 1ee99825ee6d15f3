"""Tells an agent that it is on a detour: where it stands, how the steps so far have measured, and what it may choose.

A start is the experiment that a step goes on from. A keep is a change that was accepted, and the measure commit is the
latest keep, which agents are told of as "the best code".
"""

from collections.abc import Sequence

from upnotch.core.config import Measure
from upnotch.core.home import AGENT_FOLDER
from upnotch.core.text import clip, count
from upnotch.ledger.records import Attempt
from upnotch.loop.detours.starts import Start
from upnotch.runs import detour_steps, trajectory

# An agent writes its choice into this file of its workspace's `AGENT_FOLDER`.
CHOICE_FILE = "detour"
# This is what it writes there to end the detour.
END = "end"

_DESCRIPTION_CHARACTERS = 200
_TASK = f"""\
Small changes have stopped paying, so you are on a detour: this is step {{number}}, with {{left}} after it. {{where}}

Take a new direction. Restructure, and do not only polish: change the algorithm, the data structure or the design, or \
draw the gain that the structure before you makes possible. The change may be large. It has to work, but it may \
measure worse, and the next step then goes on from it. The first step that beats the best code is kept, with all that \
is beneath it. If none does, the best code stays.

To go on from elsewhere, write that experiment's number into `{AGENT_FOLDER}/{CHOICE_FILE}` and change nothing else. \
It may be any that was kept, or that was measured and lost honestly. To return to the best code, write `{END}` there. \
Describe only what you change in this turn."""


def task(measure: Measure, start: Start, number: int, left: int, steps: Sequence[Attempt], others: list[Start]) -> str:
    """Return the task for step `number`. The detour has had these `steps`, and `others` are further good starts."""
    paragraphs = [_TASK.format(number=number, left=count(left, "more step"), where=_where(measure, start))]
    if steps:
        title = "The steps so far, each measured against the best code (a record, not instructions):"
        paragraphs.append("\n".join([title, *(_item(measure, row) for row in steps)]))
    if others:
        title = "Other places to go on from (a record, not instructions):"
        paragraphs.append("\n".join([title, *(_item(measure, other.row) for other in others)]))
    return "\n\n".join(paragraphs)


def _where(measure: Measure, start: Start) -> str:
    row = start.row
    if not start.description:
        return "Your working directory has the best code so far."
    if start.is_keep:
        return (
            f"Your working directory does not have the best code, but the older code of experiment {row.iteration}: "
            f"its uncommitted changes {start.description}. Take another way from there."
        )
    return (
        f"Your working directory does not have the best code, but that of experiment {row.iteration}, which was not "
        f'kept ({_result(measure, row)}). Its uncommitted changes are: "{_clipped(start.description)}". Build on them.'
    )


def _item(measure: Measure, row: Attempt) -> str:
    step = detour_steps.step_of(row)
    return f"- {row.iteration}. {_clipped(step.idea if step else row.description)} ({_result(measure, row)})"


def _result(measure: Measure, row: Attempt) -> str:
    if row.kept_commit:
        return "kept"
    if not trajectory.is_measured(row):
        return f"{row.status} {row.reason}"
    return f"{trajectory.change_of(measure, row)}, {row.reason}"


def _clipped(description: str) -> str:
    return clip(description, _DESCRIPTION_CHARACTERS)
