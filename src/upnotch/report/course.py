"""Tells where a run has left the straight road: its amends, its dropped keeps and its detours.

A keep is a change that was accepted. `amend` gives a run a new baseline, and `drop` takes a keep out. Both prove keeps
again, and leave out any that no longer holds. On a detour, an agent goes on for some steps from an earlier experiment.
"""

from collections.abc import Sequence
from typing import NamedTuple

from upnotch.core.text import count, date, numbered
from upnotch.ledger.records import Attempt, Run
from upnotch.ledger.store import Ledger
from upnotch.runs import detour_steps


class Course(NamedTuple):
    """What `amend` and `drop` have done to a run."""

    # This is the baseline's row, if an `amend` has made it.
    amended: Attempt | None
    # These are the iterations of former keeps: those that the user has dropped, and those that failed their new proof.
    dropped: list[int]
    left_out: list[int]

    @property
    def sentences(self) -> list[str]:
        said = []
        if self.amended:
            said.append(
                f"The run was amended at {date(self.amended.started)}. The totals start from its new baseline, "
                f"{self.amended.candidate_commit[:7]}, against which the keeps were proved again."
            )
        if self.dropped:
            said.append(f"You have dropped {numbered('keep', self.dropped)}, which the totals leave out.")
        if self.left_out:
            said.append(
                f"The totals leave out {numbered('keep', self.left_out)}, which did not hold when proved again."
            )
        return said


def of_run(ledger: Ledger, run: Run, rows: Sequence[Attempt]) -> Course:
    """`rows` are the run's experiments."""
    replaced = {attempt.iteration for attempt in ledger.superseded(run)}
    baseline = ledger.baseline(run)
    former_keeps = [row for row in rows if row.iteration in replaced and row.status != "KEEP"]
    return Course(
        amended=baseline if baseline.iteration in replaced else None,
        dropped=[row.iteration for row in former_keeps if row.reason == "dropped"],
        left_out=[row.iteration for row in former_keeps if row.reason != "dropped"],
    )


class Detour(NamedTuple):
    # This is the iteration of the experiment that its first step goes on from.
    start: int
    steps: list[Attempt]

    @property
    def keeps(self) -> list[int]:
        return [row.iteration for row in self.steps if row.status == "KEEP"]


def detours(rows: Sequence[Attempt]) -> list[Detour]:
    """Gather the steps among these experiments into their detours, the oldest first."""
    found = []
    by_iteration: dict[int, Detour] = {}
    for row in rows:
        if step := detour_steps.step_of(row):
            is_first = step.number == 1 and not step.is_alone
            if is_first or step.start not in by_iteration:
                found.append(detour := Detour(step.start, []))
            else:
                detour = by_iteration[step.start]
            detour.steps.append(row)
            by_iteration[row.iteration] = detour
    return found


def detours_in_words(taken: Sequence[Detour]) -> str:
    steps = sum(len(detour.steps) for detour in taken)
    keeps = [iteration for detour in taken for iteration in detour.keeps]
    outcome = numbered("keep", keeps) if keeps else "no keep"
    return f"{count(len(taken), 'detour')} took {count(steps, 'experiment')}, and led to {outcome}."
