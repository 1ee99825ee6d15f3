"""Looks through a run's experiments for an idea that was tried before, and lists the older ideas for an agent.

A row is the ledger's record of one verdict. Its `base_commit` is the code that the change had to beat, and its `tree`
has the files that were run. Each change's fingerprint is worked out once, and kept in a file that can be made again.
"""

import contextlib
import time
from collections import defaultdict
from collections.abc import Sequence

import msgspec

from upnotch.core.errors import UsageError
from upnotch.core.home import replace_file
from upnotch.core.text import clip, count, some
from upnotch.ledger.records import BASELINE, Attempt
from upnotch.runs import detour_steps, outcomes, trajectory
from upnotch.runs.ideas import fingerprint
from upnotch.runs.ideas.fingerprint import Fingerprint
from upnotch.runs.session import RunSession

# A description with fewer words, such as "tweak", names no idea.
_FEWEST_WORDS = 2
# Where two changes have different values, as under "tune lr", their description has to say more than that.
_FEWEST_WORDS_WITH_OTHER_VALUES = 3
# A long run of an earlier release has no fingerprints. They are made up for bit by bit, the newest first.
_MOST_CPU_SECONDS = 3
_ITERATIONS_NAMED = 3
_REPEATS_IN_BRIEF = 4
_DIGEST_CHARACTERS = 2_000
_DIGEST_DESCRIPTION_CHARACTERS = 70


class Record:
    """The ideas of a run's experiments so far, in all lanes."""

    def __init__(self, session: RunSession, rows: Sequence[Attempt]) -> None:
        self._session = session
        self._rows = [row for row in rows if row.status != BASELINE]
        self._file = session.repo.folder(session.run) / "fingerprints.json"
        self._deadline = time.thread_time() + _MOST_CPU_SECONDS
        # The key is the two sides of a change.
        self._fingerprints: dict[str, Fingerprint] = {}
        with contextlib.suppress(OSError, msgspec.DecodeError):
            self._fingerprints = msgspec.json.decode(self._file.read_bytes(), type=dict[str, Fingerprint])

    def tried_before(self, attempt: Attempt) -> str:
        """Say when this attempt's idea was tried before, and what came of it. This is empty for a new idea."""
        # A repair is no repeat of the change that it mends.
        earlier = [row for row in self._rows if row.id < attempt.id and row.iteration != attempt.iteration]
        own, *others = self._fingerprints_of([attempt, *earlier])
        if same := [row for row, other in zip(earlier, others, strict=True) if own.matches(other)]:
            return self._remark("The same change was tried before", same, attempt)
        words = _words_of(attempt)
        alike = []
        for row, other in zip(earlier, others, strict=True):
            has_other_values = own.values and other.values and own.values != other.values
            fewest = _FEWEST_WORDS_WITH_OTHER_VALUES if has_other_values else _FEWEST_WORDS
            if len(words) >= fewest and _words_of(row) == words:
                alike.append(row)
        if not alike or attempt.description == "no description":
            return ""
        return self._remark("An idea with this description was tried before, with another diff", alike, attempt)

    def repeats(self, latest: int) -> list[str]:
        """Return a line for each of the `latest` experiments that has lost with an idea that was tried before."""
        losers = [row for row in self._rows[-latest:] if row.status != "KEEP"]
        lines = [f"- {row.iteration}. {remark}" for row in losers if (remark := self.tried_before(row))]
        return lines[-_REPEATS_IN_BRIEF:]

    def digest(self, latest: int) -> list[str]:
        """Return a line for each idea before the `latest` experiments that was not kept, as far as there is room.

        Those that were tried most often come first, since they are the likeliest to come again. Then come the newest.
        """
        rows_by_idea = defaultdict(list)
        for row in self._rows[:-latest]:
            # What has come of a step of a detour says little of its own idea.
            if row.status != "KEEP" and not detour_steps.is_unkept_step(row):
                rows_by_idea[_words_of(row)].append(row)
        ideas = sorted(rows_by_idea.values(), key=lambda rows: (len(rows), rows[-1].iteration), reverse=True)
        lines: list[str] = []
        for rows in ideas:
            line = self._digest_line(rows)
            if sum(map(len, lines)) + len(line) > _DIGEST_CHARACTERS:
                return [*lines, f"- And {count(len(ideas) - len(lines), 'other idea')}."]
            lines.append(line)
        return lines

    def _digest_line(self, rows: Sequence[Attempt]) -> str:
        last = _most_telling(rows)
        outcome = last.reason
        if trajectory.is_measured(last):
            outcome += f", {trajectory.change_of(self._session.config.measure, last)}"
        if len(rows) > 1:
            outcome += f"; the last of {len(rows)} tries"
        return f"- {last.iteration}. {clip(last.description, _DIGEST_DESCRIPTION_CHARACTERS)} ({outcome})"

    def _remark(self, start: str, rows: Sequence[Attempt], attempt: Attempt) -> str:
        row = _most_telling(rows)
        remark = (
            f"{start}, in iteration {row.iteration}: {row.status} {outcomes.reason_and_figure(self._session, row)}."
        )
        if row.status != "KEEP" and row.base_commit != attempt.base_commit:
            remark += " That was on older code."
        if others := [str(other.iteration) for other in rows if other is not row]:
            remark += f" See also {some(others, _ITERATIONS_NAMED)}."
        return remark

    def _fingerprints_of(self, rows: Sequence[Attempt]) -> list[Fingerprint]:
        keys = [f"{row.base_commit}..{row.tree}" for row in rows]
        missing = {key: row for key, row in zip(keys, rows, strict=True) if key not in self._fingerprints}
        for key, row in sorted(missing.items(), key=lambda item: -item[1].id):
            if time.thread_time() < self._deadline:
                self._fingerprints[key] = self._work_out(row)
        if missing:
            replace_file(self._file, msgspec.json.encode(self._fingerprints))
        return [self._fingerprints.get(key, Fingerprint()) for key in keys]

    def _work_out(self, row: Attempt) -> Fingerprint:
        git, paths = self._session.git, self._session.policy.paths
        try:
            changes = git.changes(row.base_commit, row.tree)
            return fingerprint.of_change(git, {path: changes[path] for path in changes if paths.editable(path)})
        except UsageError:  # The user has deleted the experiment's ref, and git has dropped its files.
            return Fingerprint()


def _words_of(row: Attempt) -> tuple[str, ...]:
    return fingerprint.words_of(detour_steps.unmarked(row.description))


def _most_telling(rows: Sequence[Attempt]) -> Attempt:
    """Return the latest row that has a result of its own, which one that was refused as a repeat has not."""
    return max(rows, key=lambda row: (row.reason != "repeat_experiment", row.id))
