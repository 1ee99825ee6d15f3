"""A run as one HTML page. Its charts are SVG made here, so the file needs no script, and its size has a bound."""

import base64
import hashlib
import itertools
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from upnotch import __version__
from upnotch.core import secrets, text
from upnotch.ledger.records import Attempt, Run
from upnotch.report.page import chart, diffs, reasons
from upnotch.report.page.story import Story
from upnotch.runs.repository import Repository

_TEMPLATES = Path(__file__).with_name("templates")
# Bytes for keeps in full, for keeps in one line, and for refusals. With the rest, that is under 10 MB.
_ROOM = (4_000_000, 800_000, 2_800_000)
# The dashboard is sent again after each verdict, beside a measurement.
_LIVE_SHARE = 5
_DIFFS_AT_ONCE = 40


class Piece(NamedTuple):
    row: Attempt
    html: Markup


def _within(room: int, pieces: Iterator[Piece]) -> list[Piece]:
    found = []
    for piece in pieces:
        if (room := room - len(piece.html.encode())) < 0:
            break
        found.append(piece)
    return found


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


class Page:
    def __init__(self, repo: Repository, is_live: bool = False) -> None:
        self._repo = repo
        self._room = [room // (_LIVE_SHARE if is_live else 1) for room in _ROOM]
        # A verdict never changes, so the dashboard draws each only once.
        self._drawn: dict[tuple[str, Attempt], Piece] = {}
        style, script = (Markup((_TEMPLATES / name).read_text("utf-8")) for name in ("page.css", "live.js"))
        self.policy = (
            f"default-src 'none'; style-src {_digest(style)}; img-src data:; base-uri 'none'; form-action 'none'"
        )
        if is_live:
            self.policy += f"; script-src {_digest(script)}; connect-src 'self'"

        def clean(value: Any) -> Any:
            return secrets.hide(text.plain(value)) if type(value) is str else value

        self._templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(_TEMPLATES),
            autoescape=True,
            finalize=clean,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._templates.filters |= {
            "clean": clean,
            # Keys go first, since half a key would not be recognised.
            "clip": lambda value, limit: text.clip(clean(value), limit),
            "count": lambda number, noun: f"{number:,} {noun}{'' if number == 1 else 's'}",
            "duration": text.duration,
            "date": lambda seconds: time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(seconds)),
        }
        self._templates.globals |= {"style": style, "script": script if is_live else "", "policy": self.policy}
        self._templates.globals |= {"reasons": reasons.WORDS, "Scale": chart.Scale, "release": __version__}
        self._parts: Any = self._templates.get_template("parts.html").module
        self._whole = self._templates.get_template("page.html")

    def render(self, run: Run | None, problem: str = "") -> str:
        """Within `Ledger.reading`. With no run, the page holds only the problem."""
        about: dict[str, Any] = {"story": None, "problem": problem, "running": self._repo.running()}
        if run:
            story = Story(self._repo, run)
            full = _within(self._room[0], self._keeps(story))
            brief = _within(self._room[1], self._rows("brief_keep", story, story.keeps[len(full) :]))
            groups = story.refusals()
            # In turns, so that thousands of plain misses leave room for the one cheat.
            turns = filter(None, itertools.chain.from_iterable(itertools.zip_longest(*groups.values())))
            shown: dict[str, list[Markup]] = {reason: [] for reason in groups}
            for row, html in _within(self._room[2], self._rows("refusal", story, list(turns))):
                shown[row.reason].append(html)
            about |= {"story": story, "keeps": [piece.html for piece in full + brief], "groups": groups, "shown": shown}
            about["linked"] = {piece.row.iteration for piece in full}
        return self._whole.render(about)

    def now(self, has_run: bool) -> str:
        """The dashboard's panel of what is running."""
        running = self._repo.running()
        seconds = time.time() - running["started"] if running else 0
        return str(self._parts.now(running, seconds, self._repo.stop_requested, has_run))

    def chart(self, run: Run) -> str:
        """The staircase as a file of its own."""
        return self._templates.get_template("chart.svg").render(story=Story(self._repo, run))

    def _rows(self, part: str, story: Story, rows: Sequence[Attempt]) -> Iterator[Piece]:
        for row in rows:
            if (part, row) not in self._drawn:
                self._drawn[part, row] = Piece(row, getattr(self._parts, part)(story, row))
            yield self._drawn[part, row]

    def _keeps(self, story: Story) -> Iterator[Piece]:
        for start in range(0, len(story.keeps), _DIFFS_AT_ONCE):
            batch = story.keeps[start : start + _DIFFS_AT_ONCE]
            if new := [row for row in batch if ("keep", row) not in self._drawn]:
                for row, diff in zip(new, diffs.of(self._repo.git, new), strict=True):
                    self._drawn["keep", row] = Piece(row, self._parts.keep(story, row, diff))
            yield from (self._drawn["keep", row] for row in batch)
