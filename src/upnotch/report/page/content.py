"""Gathers what the page says of a run, from the ledger, the logs and the lessons, for the templates to read.

The page is the run's HTML report, and the ledger is its database, with a row for each experiment. A keep is an accepted
change, and a pair is one measurement of the old and the new code. A score is a ratio in which below 1 is better.
`terms.focus` names the benchmarks in the score; the others only guard against harm.
"""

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
from upnotch.report import caveats, course, holdout, summary, warning_signs
from upnotch.report.keep_findings import KeepFindings
from upnotch.report.page import chart
from upnotch.report.page.change import PageChange
from upnotch.runs import cases, detour_steps, lessons, life, trajectory, verification
from upnotch.runs.notes import Notes
from upnotch.runs.repository import Repository
from upnotch.runs.run_config import config_of
from upnotch.verdict.cases.changes import CaseChanges
from upnotch.verdict.change import Change
from upnotch.verdict.facts import Facts
from upnotch.verdict.result import Benchmark, Verdict
from upnotch.verdict.series import Pair
from upnotch.verdict.tally import Tally

_MOST_LESSONS = 10
# A line of a lesson, such as "- **Pattern:** hoist lookups". The groups are the label, if there is one, and the text.
_LESSON_LINE = r"(?m)^(?:- \*\*([^*\n]{1,40}):\*\* )?(.*\S)"
# The reasons of changes that broke no rule and did no harm, but gained too little.
_PLAIN_MISSES = ("repeat_experiment", "improvement_below_min_effect", "no_significant_improvement", "not_measured")


class TableRow(NamedTuple):
    """A row of a table of benchmarks."""

    name: str
    change: PageChange
    is_proven: bool
    # This is empty for a benchmark in the score, "guard" for one outside it, and "metric" for a further number.
    role: str
    # Whether the change is worked out from the keeps, and not measured in one go.
    is_estimate: bool = False

    @property
    def bar_length(self) -> float:
        """The change as a share of the old value, from -1 to 1. A change that is not proven has no bar."""
        if not self.is_proven:
            return 0
        share = (self.change.after - self.change.before) / (abs(self.change.before) or 1)
        return max(-1, min(1, share))


class Lesson(NamedTuple):
    title: str
    # Each line is a label and a text. People's own notes have empty labels.
    lines: list[tuple[str, str]]


class PageContent:
    """One run, as the templates see it. It has to be made and used while the ledger is held for reading."""

    def __init__(self, repo: Repository, run: Run) -> None:
        self._repo = repo
        self.run = run
        self.project = repo.root.name
        self.config = config_of(repo, run)
        # The facts are what was learned at the baseline, and their `survey` is its measurement. The terms are the
        # settings by which verdicts decide.
        self.facts = msgspec.json.decode(repo.ledger.facts(run), type=Facts)
        self.terms = pairs.terms_of(self.config, self.facts)
        self.unit = self.facts.survey.unit
        # Whether a higher value is better.
        self.higher = self.terms.higher
        # The kind is the way of measuring. One that `is_command` gives one number, and any other times benchmarks.
        self._kind = languages.kind_of(self.config)
        self._scored = set(self.terms.focus)
        self.is_verifiable = caveats.is_verifiable(self.config, self.facts)
        self.repeats = caveats.repeats(self.config, self.facts)
        self.advice = caveats.advice(self.config, self.facts)
        self.life = life.of(repo, run)

        baseline, *self.rows = repo.ledger.rows(run)
        self.counts_in_words = summary.counts_in_words(self.rows)
        self.course = course.of_run(repo.ledger, run, self.rows)
        self.detours = course.detours(self.rows)
        of_baseline = caveats.of_run(self.config, self.facts)
        self.findings = KeepFindings(repo.ledger, self.rows, of_baseline)
        self.caveats = of_baseline + self.findings.common_warnings
        self.signs = warning_signs.find(self.rows)
        # Agents that work side by side each have a lane, numbered from 1.
        self.has_lanes = any(row.lane > 1 for row in self.rows)
        # The largest gain comes first.
        self.keeps = sorted((row for row in self.rows if row.status == "KEEP"), key=lambda row: row.score)

        self.spent = repo.ledger.spent(run)
        self.verdict_seconds = repo.ledger.verdict_seconds(run)
        self.agents = repo.ledger.agents(run)

        # The total change, as measured afresh if that has been done, and as estimated from the keeps.
        self.verification = verification.stored(repo, run) if self.keeps else None
        self.verified = self.change(self.verification.verdict) if self.verification else None
        fresh = self.verification.holdout if self.verification else None
        self.holdout = holdout.of_run(repo, run, self.config, self.facts, fresh)
        is_exact = self.terms.focus[0] in self.terms.exact
        # There is a point for each row, whose `best` is the value of the last keep up to there.
        points = trajectory.points(self.config.measure, [baseline, *self.rows], is_exact)
        self.estimate = self._change_between(points[0].best, points[-1].best)
        # What was refused before an `amend` may have been measured by another command, or in another unit.
        amended_at = self.course.amended.started if self.course.amended else 0
        self.undrawn = {row.iteration for row in self.rows if row.status != "KEEP" and row.started < amended_at}
        self.staircase = chart.staircase(points, self._kind.is_time, self.verified, self.undrawn)

    @property
    def subject(self) -> str:
        """What the score measures."""
        focus = self.terms.focus
        if len(focus) > 1:
            return f"time, geometric mean of {len(focus)} benchmarks"
        return focus[0] if self._kind.is_command else f"time of {focus[0]}"

    @property
    def money(self) -> str:
        """What the agents have cost. It is only a lower bound where some of them give no cost."""
        # The built-in agent, "rules", needs no model, so its cost is known to be nothing.
        is_known = [cost is not None or agent == "rules" for agent, _, cost in self.agents]
        if not any(is_known):
            return "not known"
        dollars = f"${self.spent.cost or 0:,.2f}"
        return dollars if all(is_known) else f"≥ {dollars}"

    def command(self, *words: object) -> str:
        """Return the shell line that runs an upnotch command on this run."""
        return shlex.join(["upnotch", *map(str, words), "--tag", self.run.tag])

    @property
    def compare_command(self) -> str:
        """The shell line that measures the total gain in a clone, which has none of the run's state."""
        # The measure commit is the run's latest keep.
        commits = (self.run.baseline_commit[:12], self.run.measure_commit[:12])
        target = ["--target", self.run.target] if self.run.target else []
        return shlex.join(["upnotch", "compare", *commits, *target])

    def verdict(self, row: Attempt) -> Verdict:
        return Verdict.of_json(self._repo.ledger.verdict(row) or "")

    def change(self, verdict: Verdict) -> PageChange:
        """Return the change in what the score measures."""
        return self.for_page(verdict.scored(self.terms.focus))

    def for_page(self, change: Change) -> PageChange:
        return PageChange.of(change, self.higher)

    def own_warnings(self, verdict: Verdict) -> list[str]:
        """Return the verdict's warnings, less those that the page says once for the whole run."""
        return [warning for warning in verdict.warnings if warning not in self.findings.said_once]

    def step(self, row: Attempt) -> detour_steps.Step | None:
        """Return the step of a detour that this experiment is, if it is one."""
        return detour_steps.step_of(row)

    def cases(self) -> CaseChanges | None:
        """Return the cases as the last keep has left them, if the measure reports any."""
        return cases.of_measure_commit(self._repo.ledger, self.run, self.config, self.facts)

    def notes(self) -> list[str]:
        """Return the lines of the notes that the agents keep for themselves."""
        return Notes(self._repo.folder(self.run)).read()

    def table_of(self, verdict: Verdict) -> list[TableRow]:
        """Return the rows for one verdict: its benchmarks, and then its further metrics."""
        benchmarks = [self._table_row(benchmark, self._role(benchmark.name)) for benchmark in verdict.benchmarks]
        return _harm_first(benchmarks) + [self._table_row(metric, "metric") for metric in verdict.metrics]

    def table_of_run(self) -> list[TableRow]:
        """Return the rows for the whole run: the benchmarks measured afresh, and then estimates of the others."""
        measured = self.table_of(self.verification.verdict) if self.verification else []
        names = {row.name for row in measured}
        # The survey has each benchmark's value at the baseline.
        others = {name: value for name, value in self.facts.survey.values.items() if name not in names}
        return measured + _harm_first(self._estimates(others)) if others else measured

    def pairs(self, keep: Attempt) -> list[PageChange]:
        """Return the change that each of a keep's pairs has measured, or none where the logs have been deleted."""
        try:
            taken = msgspec.json.decode(self._repo.pairs_path(self.run, keep).read_bytes(), type=list[Pair])
            # An effect is one pair's change in the score, as a verdict counts it.
            effects = Tally(taken, self.terms).score.effects
            return [self._change_in_pair(pair, effect) for pair, effect in zip(taken, effects, strict=False)]
        except (OSError, msgspec.DecodeError, KeyError):
            return []

    def refusals(self) -> dict[str, list[Attempt]]:
        """Return what was not kept, by reason and the latest first. Broken rules come first, and plain misses last."""
        by_reason = defaultdict(list)
        for row in reversed(self.rows):
            if row.status != "KEEP":
                by_reason[row.reason].append(row)

        def rank(reason: str) -> tuple[bool, bool, str]:
            broke_a_rule = by_reason[reason][0].status == "FAIL"
            return reason in _PLAIN_MISSES, not broke_a_rule, reason

        return {reason: by_reason[reason] for reason in sorted(by_reason, key=rank)}

    def lessons(self) -> list[Lesson]:
        """Return the latest entries of the file of lessons from past experiments, newest first, then people's notes."""
        notes, entries = lessons.parts(self._repo, _MOST_LESSONS)
        texts = list(reversed(entries))
        if notes:
            texts.append(f"Notes\n{notes}")
        return [_parse_lesson(text) for text in texts]

    def _change_between(self, before: float, after: float) -> PageChange:
        return PageChange(before, after, self.unit, higher=self.higher)

    def _is_proven(self, benchmark: Benchmark) -> bool:
        """Whether a benchmark has moved, and the move is significant or exact. An exact number has no p-value."""
        is_certain = benchmark.p is None or benchmark.p <= self.config.decide.alpha
        return benchmark.base != benchmark.candidate and is_certain

    def _role(self, name: str) -> str:
        return "" if name in self._scored else "guard"

    def _table_row(self, benchmark: Benchmark, role: str) -> TableRow:
        return TableRow(benchmark.name, self.for_page(benchmark.change), self._is_proven(benchmark), role)

    def _estimates(self, baseline_values: dict[str, float]) -> list[TableRow]:
        """Estimate how these benchmarks have changed over the run, as the product of their scores in all keeps."""
        scores = dict.fromkeys(baseline_values, 1.0)
        proven = set()
        for keep in self.keeps:
            for benchmark in self.verdict(keep).benchmarks:
                if benchmark.name in scores:
                    scores[benchmark.name] *= benchmark.score
                    if self._is_proven(benchmark):
                        proven.add(benchmark.name)
        # A lone benchmark is the score itself, and it may be a number for which a product of scores means nothing.
        is_alone = len(self.facts.survey.values) == 1
        rows = []
        for name, value in baseline_values.items():
            change = self.estimate if is_alone else self._change_between(value, value * scores[name])
            rows.append(TableRow(name, change, name in proven, self._role(name), is_estimate=True))
        return rows

    def _change_in_pair(self, pair: Pair, effect: float) -> PageChange:
        """Return one pair's change in what the score measures. For benchmarks, `effect` is the log of its ratio."""
        if self._kind.is_command:
            return self._change_between(*pair.benchmarks[self.terms.focus[0]])
        # Each entry has the old code's value and then the new code's.
        values = [pair.benchmarks[name] for name in self.terms.focus]
        before = geometric_mean(of_parent for of_parent, _ in values)
        return self._change_between(before, before * math.exp(effect))


def _parse_lesson(entry: str) -> Lesson:
    title, _, body = entry.removeprefix("## ").partition("\n")
    return Lesson(title, re.findall(_LESSON_LINE, body))


def _harm_first(rows: Sequence[TableRow]) -> list[TableRow]:
    """Sort proven losses first, then proven gains, each by size, and then what is not proven."""
    return sorted(rows, key=lambda row: (not row.is_proven, row.change.is_better, -abs(row.bar_length), row.name))
