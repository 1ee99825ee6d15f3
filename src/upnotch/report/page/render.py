"""Renders a run as one HTML page. Its charts are SVG, so the file needs no script, and its size has a bound.

A keep is an experiment that was accepted, and a refusal is any other. Each has a row in the ledger, the run's database,
and is rendered by itself, as a fragment: in full, with its diff, while there is room for that, and then in brief.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from markupsafe import Markup

from upnotch.core.round_robin import round_robin
from upnotch.ledger.records import Attempt, Run
from upnotch.report.page import activity, diffs, environment
from upnotch.report.page.content import PageContent
from upnotch.runs import life
from upnotch.runs.repository import Repository

# This is the room for all experiments in full. The keeps may take a part, and the refusals have what those leave.
_IN_FULL_BYTES = 3_600_000
_KEEPS_IN_FULL_BYTES = 2_400_000
# This is the room for further ones in brief. With the rest, the page stays under 10 MB.
_BRIEF_KEEPS_BYTES = 800_000
_BRIEF_REFUSALS_BYTES = 2_800_000
# The live page's room is divided by this. It is rendered after each verdict, and must not disturb a measurement.
_LIVE_ROOM_DIVISOR = 3
# Diffs are read in batches, so that few are read in vain once the room is used up.
_DIFFS_AT_ONCE = 60


class _Fragment(NamedTuple):
    row: Attempt
    html: Markup
    size: int


class Page:
    """Renders the runs of one repository. A `token` makes it the dashboard's page, with a script and with links."""

    def __init__(self, repo: Repository, token: str = "") -> None:
        self._repo = repo
        self._room_divisor = _LIVE_ROOM_DIVISOR if token else 1
        # A verdict never changes, so the dashboard renders each only once. The key is the macro's name and the row.
        self._rendered: dict[tuple[str, Attempt], _Fragment] = {}
        # This is all else that those fragments depend on.
        self._rendered_for: object = None
        self._templates = environment.create(token)
        # The page's content security policy, which the dashboard also sends as a header.
        self.policy = str(self._templates.globals["policy"])
        self._experiment_macros: Any = self._templates.get_template("experiments.html").module
        self._activity_macros: Any = self._templates.get_template("activity.html").module

    def render(self, run: Run, problem: str = "") -> str:
        """Return the run's page, with `problem` as a warning at its top.

        Call it within `Ledger.reading`, so that the whole page shows one state of the ledger.
        """
        content = PageContent(self._repo, run)
        setting = (run.id, run.baseline_commit, content.has_lanes, content.findings.said_once)
        if setting != self._rendered_for:
            self._rendered, self._rendered_for = {}, setting
        keeps = self._in_full("keep", content, content.keeps)
        full_keeps = self._within(_KEEPS_IN_FULL_BYTES // self._room_divisor, keeps)
        room_left = _IN_FULL_BYTES // self._room_divisor - sum(fragment.size for fragment in full_keeps)
        return self._templates.get_template("page.html").render(
            content=content,
            problem=problem,
            failed_start=life.failed_start(self._repo),
            others=life.of_others(self._repo, run),
            running=self._repo.running() if content.life.state == "running" else None,
            **self._keep_variables(content, full_keeps),
            **self._refusal_variables(content, room_left),
        )

    def without_run(self, heading: str, problem: str, others: Sequence[tuple[Run, life.Life]] = ()) -> str:
        """Return a page that says why there is no run to show, and lists those that there are."""
        return self._templates.get_template("page.html").render(
            content=None, heading=heading, problem=problem, failed_start=life.failed_start(self._repo), others=others
        )

    def now(self, tag: str | None, stands: life.Life | None) -> str:
        """Return the dashboard's panel of what is running, for the page of the run with this tag."""
        seen = activity.beside(self._repo, tag, stands)
        return str(self._activity_macros.now(seen, activity.night_id(seen.running)))

    def chart(self, run: Run) -> str:
        """Return the run's chart as an SVG file of its own."""
        return self._templates.get_template("chart.svg").render(content=PageContent(self._repo, run))

    def _keep_variables(self, content: PageContent, in_full: list[_Fragment]) -> dict[str, Any]:
        """Add as many of the smaller keeps as there is room for, in one line each."""
        rest = self._in_brief("brief_keep", content, content.keeps[len(in_full) :])
        in_brief = self._within(_BRIEF_KEEPS_BYTES // self._room_divisor, rest)
        return {
            "keep_fragments": [fragment.html for fragment in in_full + in_brief],
            "iterations_in_full": {fragment.row.iteration for fragment in in_full},
        }

    def _refusal_variables(self, content: PageContent, room_in_full: int) -> dict[str, Any]:
        """Render the latest refusals of each reason."""
        refusals = content.refusals()
        # This takes one row of each reason, then a second of each, and so on. So thousands of changes that merely
        # gained nothing leave room for the one that cheated.
        in_turns = list(round_robin(refusals.values()))
        in_full = self._within(room_in_full, self._in_full("refusal", content, in_turns))
        rest = self._in_brief("brief_refusal", content, in_turns[len(in_full) :])
        by_reason: dict[str, list[Markup]] = {reason: [] for reason in refusals}
        for fragment in in_full + self._within(_BRIEF_REFUSALS_BYTES // self._room_divisor, rest):
            by_reason[fragment.row.reason].append(fragment.html)
        return {"refusals": refusals, "refusal_fragments": by_reason, "refusals_in_full": len(in_full)}

    @staticmethod
    def _within(room_bytes: int, fragments: Iterable[_Fragment]) -> list[_Fragment]:
        """Take fragments until one does not fit. `fragments` is lazy, so the later ones are never rendered."""
        taken = []
        for fragment in fragments:
            room_bytes -= fragment.size
            if room_bytes < 0:
                break
            taken.append(fragment)
        return taken

    def _in_brief(self, macro: str, content: PageContent, rows: Sequence[Attempt]) -> Iterator[_Fragment]:
        """Yield each row as this macro of experiments.html renders it."""
        for row in rows:
            yield self._rendered.get((macro, row)) or self._render(macro, content, row)

    def _in_full(self, macro: str, content: PageContent, rows: Sequence[Attempt]) -> Iterator[_Fragment]:
        """Do the same with a macro that also takes the row's diff."""
        for start in range(0, len(rows), _DIFFS_AT_ONCE):
            batch = rows[start : start + _DIFFS_AT_ONCE]
            if new := [row for row in batch if (macro, row) not in self._rendered]:
                for row, diff in zip(new, diffs.of_rows(self._repo.git, new), strict=True):
                    self._render(macro, content, row, diff)
            yield from (self._rendered[macro, row] for row in batch)

    def _render(self, macro: str, content: PageContent, row: Attempt, *arguments: object) -> _Fragment:
        html = getattr(self._experiment_macros, macro)(content, row, *arguments)
        self._rendered[macro, row] = _Fragment(row, html, len(html.encode()))
        return self._rendered[macro, row]
