"""What the page says of a run."""

import contextlib
import math
import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from statistics import geometric_mean
from typing import NamedTuple

import msgspec

from upnotch import languages
from upnotch.judge import pairs
from upnotch.ledger.records import Attempt, Run
from upnotch.report import caveats, summary, warning_signs
from upnotch.report.page import chart
from upnotch.report.page.change import Shown
from upnotch.runs import lessons, trajectory, verification
from upnotch.runs.repository import Repository
from upnotch.runs.session import config_of
from upnotch.verdict.facts import Facts
from upnotch.verdict.result import Benchmark, Verdict
from upnotch.verdict.series import Pair
from upnotch.verdict.tally import Tally

_LESSONS = 10


class Line(NamedTuple):
    """A row of a table of benchmarks."""

    name: str
    change: Shown
    is_proven: bool
    is_estimate: bool = False
    # "guard" for a benchmark outside the score, "metric" for a further number.
    role: str = ""

    @property
    def share(self) -> float:
        """Of the table's bars, which end at a doubling."""
        before, after = self.change.before, self.change.after
        return max(-1, min(1, (after - before) / (abs(before) or 1))) if self.is_proven else 0


class Story:
    def __init__(self, repo: Repository, run: Run) -> None:
        self._repo, self.run, self.project = repo, run, repo.root.name
        self.config = config_of(repo, run)
        self.facts = msgspec.json.decode(repo.ledger.facts(run), type=Facts)
        self.terms = pairs.terms_of(self.config, self.facts)
        self.unit, self.higher = self.facts.survey.unit, self.terms.higher
        self._scored = set(self.terms.focus)
        start, *self.rows = repo.ledger.rows(run)
        self.counts, self.signs = summary.counts(self.rows), warning_signs.find(self.rows)
        self.keeps = sorted((row for row in self.rows if row.status == "KEEP"), key=lambda row: row.score)
        self.spent, self.verdict_seconds = repo.ledger.spent(run), repo.ledger.verdict_seconds(run)
        self.has_lanes = any(row.lane > 1 for row in self.rows)
        self.agents = repo.ledger.agents(run)
        self.verification = verification.stored(repo, run) if self.keeps else None
        self.verified = self.change(self.verification.verdict) if self.verification else None
        self.is_verifiable = caveats.is_verifiable(self.config, self.facts)
        self.caveats = caveats.of_run(self.config, self.facts)
        is_exact = self.terms.focus[0] in self.terms.exact
        points = trajectory.points(self.config.measure, [start, *self.rows], is_exact)
        self.estimate = self._shown(points[0].best, points[-1].best)
        self.staircase = chart.Staircase(points, languages.kind_of(self.config).is_time, self.verified)

    @property
    def subject(self) -> str:
        """What the score measures."""
        focus = self.terms.focus
        if len(focus) > 1:
            return f"time, geometric mean of {len(focus)} benchmarks"
        return focus[0] if languages.kind_of(self.config).is_command else f"time of {focus[0]}"

    @property
    def money(self) -> str:
        # The built-in agent needs no model.
        is_known = [cost is not None or agent == "rules" for agent, _, cost in self.agents]
        dollars = f"${self.spent.cost or 0:,.2f}"
        return "not known" if not any(is_known) else dollars if all(is_known) else f"≥ {dollars}"

    def command(self, *words: object) -> str:
        return shlex.join(["upnotch", *map(str, words), "--tag", self.run.tag])

    @property
    def compare_command(self) -> str:
        commits = (self.run.baseline_commit[:12], self.run.measure_commit[:12])
        target = ["--target", self.run.target] if self.run.target else []
        return shlex.join(["upnotch", "compare", *commits, *target])

    def verdict(self, row: Attempt) -> Verdict:
        return Verdict.of_json(self._repo.ledger.verdict(row) or "")

    def change(self, verdict: Verdict) -> Shown:
        return Shown.of(verdict.scored(self.terms.focus), self.higher)

    def _shown(self, before: float, after: float) -> Shown:
        return Shown(before, after, self.unit, higher=self.higher)

    def _is_proven(self, row: Benchmark) -> bool:
        return row.base != row.candidate and (row.p is None or row.p <= self.config.decide.alpha)

    def lines(self, verdict: Verdict) -> list[Line]:
        def line(row: Benchmark, role: str) -> Line:
            return Line(row.name, Shown.of(row.change, self.higher), self._is_proven(row), role=role)

        found = [line(row, "" if row.name in self._scored else "guard") for row in verdict.benchmarks]
        return _harm_first(found) + [line(row, "metric") for row in verdict.metrics]

    def benchmarks(self) -> list[Line]:
        """Over the whole run. What no verification has measured is the product of the keeps."""
        found = self.lines(self.verification.verdict) if self.verification else []
        measured = {line.name for line in found}
        rest = {name: value for name, value in self.facts.survey.values.items() if name not in measured}
        scores, moved = dict.fromkeys(rest, 1.0), set()
        for keep in self.keeps if rest else []:
            for row in self.verdict(keep).benchmarks:
                if row.name in rest:
                    scores[row.name] *= row.score
                    moved |= {row.name} if self._is_proven(row) else set()
        estimates = [
            Line(name, self._shown(value, value * scores[name]), name in moved, True, role)
            for name, value in rest.items()
            for role in ["" if name in self._scored else "guard"]
        ]
        if len(self.facts.survey.values) == 1:
            estimates = [line._replace(change=self.estimate) for line in estimates]
        return found + _harm_first(estimates)

    def pairs(self, keep: Attempt) -> list[Shown]:
        """Empty where the logs have been deleted."""
        file = self._repo.pairs_path(self.run, keep)
        with contextlib.suppress(OSError, msgspec.DecodeError, KeyError):
            taken = msgspec.json.decode(file.read_bytes(), type=list[Pair])
            focus, found = self.terms.focus, []
            for pair, effect in zip(taken, Tally(taken, self.terms).score.effects, strict=False):
                before, after = pair.benchmarks[focus[0]]
                if not languages.kind_of(self.config).is_command:
                    before = geometric_mean(pair.benchmarks[name][0] for name in focus)
                    after = before * math.exp(effect)
                found.append(self._shown(before, after))
            return found
        return []

    def refusals(self) -> dict[str, list[Attempt]]:
        """By reason, the latest first. Broken rules come before plain misses."""
        found = defaultdict(list)
        for row in reversed(self.rows):
            if row.status != "KEEP":
                found[row.reason].append(row)
        misses = ("repeat_experiment", "improvement_below_min_effect", "no_significant_improvement")
        return dict(sorted(found.items(), key=lambda item: (item[0] in misses, item[1][0].status != "FAIL", item[0])))

    def lessons(self) -> list[tuple[str, list[tuple[str, str]]]]:
        """The latest entries first, each with its lines and their labels. People's own notes have no label."""
        notes, entries = lessons.parts(self._repo, _LESSONS)
        found = []
        for entry in [*reversed(entries), *([f"Notes\n{notes}"] if notes else [])]:
            title, _, body = entry.removeprefix("## ").partition("\n")
            found.append((title, re.findall(r"(?m)^(?:- \*\*([^*\n]{1,40}):\*\* )?(.*\S)", body)))
        return found


def _harm_first(lines: Sequence[Line]) -> list[Line]:
    return sorted(lines, key=lambda line: (not line.is_proven, line.change.is_better, -abs(line.share), line.name))
