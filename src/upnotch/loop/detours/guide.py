"""Leads one lane through its detours: when one begins, what each step goes on from, and when it ends.

A lane is one agent's loop. A keep is a change that was accepted, and the measure commit is the latest keep. A run has
stalled once several experiments in a row have brought no keep. A row is an experiment's record in the ledger.

A step is its start, which is an earlier experiment, together with the agent's new edit. It is judged against the
measure commit like any other change. So nothing here can put a loser on the branch, and the ledger has all that a later
night needs to go on.
"""

import contextlib
import dataclasses
import re
from dataclasses import dataclass, field
from pathlib import Path

from upnotch.ledger.records import Attempt
from upnotch.loop.detours import alone, starts, wording
from upnotch.loop.detours.starts import Start
from upnotch.report import warning_signs
from upnotch.runs import detour_steps
from upnotch.runs.candidate import Candidate
from upnotch.runs.session import RunSession

MOST_STEPS = 3
# After a detour, a lane makes this many experiments on the measure commit before it takes another.
_REST_EXPERIMENTS = 5
# At most one in this many lanes is on a detour, or else a single lane.
_LANES_PER_DETOUR = 3
# An agent may use this many turns of a detour only to choose another start.
_MOST_MOVES = 2
_OTHER_STARTS_SHOWN = 4
_LONGEST_CHOICE_BYTES = 100


@dataclass
class Detours:
    """What the lanes of a night know of each other's detours."""

    lane_count: int
    # These are the numbers of the lanes that are on a detour.
    away: set[int] = field(default_factory=set)
    # These are the iterations of the starts that were offered since the last keep, whether or not a step came of it.
    offered: set[int] = field(default_factory=set)

    @property
    def has_room(self) -> bool:
        return len(self.away) < max(1, self.lane_count // _LANES_PER_DETOUR)


@dataclass
class _Detour:
    """A detour that is under way."""

    # The next step goes on from this, and has this number.
    start: Start
    number: int = 1
    # These are its steps so far, and further starts that the agent is told of.
    steps: list[Attempt] = field(default_factory=list)
    others: list[Start] = field(default_factory=list)
    moves: int = 0


class Guide:
    """One lane's detours. Call `plan` before each new change, and `note_verdict` once an iteration is over."""

    def __init__(self, session: RunSession, shared: Detours, lane: int, agent_folder: Path) -> None:
        self._session = session
        self._shared = shared
        self._lane = lane
        self._choice_file = agent_folder / wording.CHOICE_FILE
        self._detour: _Detour | None = None
        # This is what the agent has last written into the choice file in this iteration.
        self._choice = ""
        # This is the lane's latest experiment, until its edit has been considered for a try alone.
        self._latest: Attempt | None = None
        # The lane may take a detour once it has made this many more experiments.
        self._rest = 0
        self._is_enabled = False

    @property
    def step(self) -> detour_steps.Step | None:
        """The step that is in hand, so far without its idea, or None if the lane is on the measure commit."""
        if not self._detour:
            return None
        start = self._detour.start
        return detour_steps.Step(self._detour.number, start.row.iteration, "", start.description)

    def step_alone(self) -> Candidate | None:
        """Return the edit of the lane's latest step without its start, once, if that is worth a verdict."""
        row, self._latest = self._latest, None
        if not row or not detour_steps.step_of(row):
            return None
        return alone.candidate(self._session, self._rows(), row)

    def plan(self, experiments: list[Attempt], tip: str) -> list[str]:
        """Begin a detour if one is due, and return what to tell the user. `tip` is the newest commit on the branch."""
        # A turn that was cut off may have left a choice.
        self.take_choice()
        self._choice = ""
        if not warning_signs.has_stalled(experiments):
            self._shared.offered.clear()
        elif self._is_enabled and not self._detour and self._rest <= 0 and self._shared.has_room:
            ranked = starts.ranked(self._session, self._rows(), self._shared.offered)
            # The measure commit is among them, and always fits.
            while not self._files_of(ranked[0], tip):
                ranked.pop(0)
            first, *others = ranked
            self._begin(_Detour(first, others=others[:_OTHER_STARTS_SHOWN]))
            return [f"The run has stalled. A detour of up to {MOST_STEPS} steps starts from {first.row.iteration}."]
        return []

    def files(self, tip: str) -> str | None:
        """Return the tree that the agent's next turn begins with, or None for the tip's own.

        A newer keep of another lane is part of that tree. If it conflicts with the detour, the detour is over.
        """
        tree = self._files_of(self._detour.start, tip) if self._detour else None
        if not tree:
            self.leave()
        return tree

    def task(self) -> str:
        """Return what the brief asks of the agent, or "" if the lane is not on a detour."""
        detour = self._detour
        if not detour:
            return ""
        left = MOST_STEPS - detour.number
        others = [other for other in detour.others if other.row != detour.start.row]
        return wording.task(self._session.config.measure, detour.start, detour.number, left, detour.steps, others)

    def take_choice(self) -> None:
        """Read and remove what the agent has written into the choice file. Call this after each of its turns."""
        file = self._choice_file
        # The agent may have put a link in the place of the file or of its folder.
        if file.parent.is_symlink() or not file.parent.is_dir():
            return
        if file.is_file() and not file.is_symlink():
            with contextlib.suppress(OSError), file.open("rb") as stream:
                words = re.findall(r"\w+", stream.read(_LONGEST_CHOICE_BYTES).decode(errors="replace"), re.ASCII)
                self._choice = words[0].lower() if words else ""
        with contextlib.suppress(OSError):
            file.unlink()

    def marked(self, candidate: Candidate) -> Candidate:
        """Return the agent's change with the description of the step in hand. No other change may pass for a step."""
        step = self.step
        if step:
            return dataclasses.replace(candidate, description=step._replace(idea=candidate.description).description)
        return dataclasses.replace(candidate, description=detour_steps.unmarked(candidate.description))

    def note_no_edit(self, tip: str) -> str:
        """Follow an agent that has changed nothing: to the start that it has chosen, or else back. Return a notice."""
        assert self._detour
        chosen = self._chosen_start()
        if chosen and self._detour.moves < _MOST_MOVES and self._files_of(chosen, tip):
            self._detour.start = chosen
            self._detour.moves += 1
            return f"The agent has chosen to go on from {chosen.row.iteration}."
        self._end()
        if self._choice.isdecimal():
            return f"The agent cannot go on from {self._choice}, so the detour is over."
        return "The agent has ended the detour."

    def note_verdict(self, row: Attempt) -> list[str]:
        """Go on from the lane's latest experiment, if it was a step that works. Return what to tell the user."""
        self._latest = row
        detour, step = self._detour, detour_steps.step_of(row)
        if not step:
            self._rest -= 1
        if not detour or not step:
            return []
        if row.status == "KEEP":
            self._end()
            # The stall is over, and the next one is a rest in itself.
            self._rest = 0
            return []
        if step.is_alone:
            return []
        detour.steps.append(row)
        detour.number += 1
        detour.start = self._chosen_start() or self._start_at(row.iteration) or detour.start
        if detour.number <= MOST_STEPS and self._choice != wording.END:
            return []
        self._end()
        return ["The detour is over, and the next change is made on the measure commit."]

    def leave(self) -> None:
        """Give up the detour, if there is one, so that another lane may take one."""
        if self._detour:
            self._end()

    def enable(self) -> None:
        """Let the lane take detours, and go on with the one, or the rest after it, that an earlier night has left."""
        self._is_enabled = True
        rows = self._rows()
        last_keep = max(row.id for row in rows if row.kept_commit)
        own = [row for row in rows if row.lane == self._lane and row.id >= last_keep]
        self._latest = own[-1] if own else None
        steps = [(row, step) for row in own if (step := detour_steps.step_of(row)) and not step.is_alone]
        if not steps or steps[-1][0].kept_commit:
            return
        row, step = steps[-1]
        since = len([other for other in own if other.id > row.id and not detour_steps.step_of(other)])
        self._rest = _REST_EXPERIMENTS - since
        start = self._start_at(row.iteration) or self._start_at(step.start)
        if start and not since and step.number < MOST_STEPS and self._shared.has_room:
            self._begin(_Detour(start, step.number + 1, [row for row, _ in steps[-step.number :]]))

    def _begin(self, detour: _Detour) -> None:
        self._detour = detour
        self._shared.away.add(self._lane)
        self._shared.offered.add(detour.start.row.iteration)

    def _end(self) -> None:
        self._detour = None
        self._shared.away.discard(self._lane)
        self._rest = _REST_EXPERIMENTS

    def _files_of(self, start: Start, tip: str) -> str | None:
        """Return the tip's tree with the start laid over it, or None if they conflict or the tip has it already."""
        tree = start.laid_over(self._session, tip)
        return None if start.description and tree == self._session.git.tree(tip) else tree

    def _chosen_start(self) -> Start | None:
        return self._start_at(int(self._choice)) if self._choice.isdecimal() else None

    def _start_at(self, iteration: int) -> Start | None:
        return starts.start_at(self._session, self._rows(), iteration)

    def _rows(self) -> list[Attempt]:
        """Return the baseline and the run's experiments."""
        return self._session.repo.ledger.rows(self._session.run)
