"""Renders a run as one HTML page. Its charts are SVG, so the file needs no script, and its size has a bound.

A keep is an experiment that was accepted, and a refusal is any other. Each has a row in the ledger, the run's database,
and is rendered by itself, as a fragment. The page takes fragments until their room is used up.
"""

import itertools
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from markupsafe import Markup

from upnotch.ledger.records import Attempt, Run
from upnotch.report.page import diffs, environment
from upnotch.report.page.content import PageContent
from upnotch.runs.repository import Repository

# The room for keeps in full, for keeps in one line, and for refusals. With the rest, the page stays under 10 MB.
_FULL_KEEPS_BYTES = 4_000_000
_BRIEF_KEEPS_BYTES = 800_000
_REFUSALS_BYTES = 2_800_000
# The live page's room is divided by this. It is rendered after each verdict, and must not disturb a measurement.
_LIVE_ROOM_DIVISOR = 5
# Diffs are read in batches, so that few are read in vain once the room is used up.
_DIFFS_AT_ONCE = 40


class _Fragment(NamedTuple):
    row: Attempt
    html: Markup


class Page:
    """Renders the runs of one repository. `is_live` makes the dashboard's page, which has a script."""

    def __init__(self, repo: Repository, is_live: bool = False) -> None:
        self._repo = repo
        self._room_divisor = _LIVE_ROOM_DIVISOR if is_live else 1
        # A verdict never changes, so the dashboard renders each only once. The key is the macro's name and the row.
        self._rendered: dict[tuple[str, Attempt], _Fragment] = {}
        self._templates = environment.create(is_live)
        # The page's content security policy, which the dashboard also sends as a header.
        self.policy = str(self._templates.globals["policy"])
        self._experiment_macros: Any = self._templates.get_template("experiments.html").module
        self._activity_macros: Any = self._templates.get_template("activity.html").module

    def render(self, run: Run | None, problem: str = "") -> str:
        """Return the page. `problem` is a message to show on it, and all that it holds if there is no run.

        Call it within `Ledger.reading`, so that the whole page shows one state of the ledger.
        """
        variables: dict[str, Any] = {"content": None, "problem": problem, "running": self._repo.running()}
        if run:
            content = PageContent(self._repo, run)
            variables |= {"content": content, **self._keep_variables(content), **self._refusal_variables(content)}
        return self._templates.get_template("page.html").render(variables)

    def now(self, has_run: bool) -> str:
        """Return the dashboard's panel of what is running, with its stop button."""
        running = self._repo.running()
        seconds = time.time() - running["started"] if running else 0
        return str(self._activity_macros.now(running, seconds, self._repo.stop_requested, has_run))

    def chart(self, run: Run) -> str:
        """Return the run's chart as an SVG file of its own."""
        return self._templates.get_template("chart.svg").render(content=PageContent(self._repo, run))

    def _keep_variables(self, content: PageContent) -> dict[str, Any]:
        """Render the largest keeps in full, and as many of the rest as there is room for in one line each."""
        in_full = self._within(_FULL_KEEPS_BYTES, self._full_keeps(content))
        rest = content.keeps[len(in_full) :]
        in_brief = self._within(_BRIEF_KEEPS_BYTES, self._fragments("brief_keep", content, rest))
        return {
            "keep_fragments": [fragment.html for fragment in in_full + in_brief],
            "iterations_in_full": {fragment.row.iteration for fragment in in_full},
        }

    def _refusal_variables(self, content: PageContent) -> dict[str, Any]:
        """Render the latest refusals of each reason."""
        refusals = content.refusals()
        # This takes one row of each reason, then a second of each, and so on. So thousands of changes that merely
        # gained nothing leave room for the one that cheated.
        in_turns = [row for turn in itertools.zip_longest(*refusals.values()) for row in turn if row]
        by_reason: dict[str, list[Markup]] = {reason: [] for reason in refusals}
        for row, html in self._within(_REFUSALS_BYTES, self._fragments("refusal", content, in_turns)):
            by_reason[row.reason].append(html)
        return {"refusals": refusals, "refusal_fragments": by_reason}

    def _within(self, room_bytes: int, fragments: Iterable[_Fragment]) -> list[_Fragment]:
        """Take fragments until one does not fit. `fragments` is lazy, so the later ones are never rendered."""
        room_bytes //= self._room_divisor
        taken = []
        for fragment in fragments:
            room_bytes -= len(fragment.html.encode())
            if room_bytes < 0:
                break
            taken.append(fragment)
        return taken

    def _fragments(self, macro: str, content: PageContent, rows: Sequence[Attempt]) -> Iterator[_Fragment]:
        """Yield each row as this macro of experiments.html renders it."""
        for row in rows:
            if (macro, row) not in self._rendered:
                self._rendered[macro, row] = _Fragment(row, getattr(self._experiment_macros, macro)(content, row))
            yield self._rendered[macro, row]

    def _full_keeps(self, content: PageContent) -> Iterator[_Fragment]:
        """Yield each keep with its diff and its single measurements, the largest gain first."""
        for start in range(0, len(content.keeps), _DIFFS_AT_ONCE):
            batch = content.keeps[start : start + _DIFFS_AT_ONCE]
            if new := [row for row in batch if ("keep", row) not in self._rendered]:
                for row, diff in zip(new, diffs.of_keeps(self._repo.git, new), strict=True):
                    self._rendered["keep", row] = _Fragment(row, self._experiment_macros.keep(content, row, diff))
            yield from (self._rendered["keep", row] for row in batch)
