"""Writes the block that sums up a night's progress, and works out the distance to the goal.

A night is one `upnotch run`, and a keep is a change that was accepted. A row's score is the change's cost divided by
that of the code before it, so `1 - score` is its gain.

In every function here, `rows` are the records of the experiments, in order. The first is that of the baseline, which
is the code that the run started from. A row's `metric` is its measured value.
"""

import math
from collections import Counter
from collections.abc import Sequence

from upnotch import languages
from upnotch.core.config import Config
from upnotch.core.text import clip, figure, one_line
from upnotch.ledger.records import Attempt
from upnotch.ledger.results import WORDS, signed
from upnotch.report import summary
from upnotch.runs import detour_steps

_LATEST_OUTCOMES = 5
_PATTERN_CHARACTERS = 100
# A Counter adds whole numbers, so gains are counted in billionths.
_GAIN_UNITS = 1e9


def block(config: Config, rows: Sequence[Attempt]) -> str:
    """Return the lines that the user gets every few iterations."""
    experiments = [row for row in rows if _outcome(row) != "baseline"]
    counts = summary.counts(experiments)
    baseline = rows[0].metric
    best = _best_value(config, rows)
    gained = _gain(config, baseline, best)
    latest_outcomes = ", ".join(_outcome(row) for row in experiments[-_LATEST_OUTCOMES:])
    lines = [
        f"=== Autoresearch progress — iteration {rows[-1].iteration} ===",
        f"Goal: {one_line(config.goal)}",
        f"Baseline: {figure(baseline)}",
        f"Current best: {figure(best)} ({signed(gained)} from baseline)",
        f"Keeps: {counts['keep']} ({counts['keep'] / len(experiments):.0%})",
        f"Discards: {counts['discard']}",
        f"Crashes: {counts['crash']}",
        f"Top pattern: {_top_pattern(experiments)}",
        f"Last {_LATEST_OUTCOMES}: {latest_outcomes}",
        f"Est. to goal: {_iterations_to_goal(config, rows, gained, len(experiments))}",
        "===",
    ]
    return "\n".join(lines)


def left_to_goal(config: Config, rows: Sequence[Attempt]) -> float:
    """Return how much the metric still has to gain. That is 0 or less at the goal, and infinite without one."""
    if config.goal_value is None:
        return math.inf
    return _gain(config, _best_value(config, rows), config.goal_value)


def _outcome(row: Attempt) -> str:
    """Return the results file's word for the row: "baseline", "keep", "discard" or "crash"."""
    return WORDS[row.status or ""]


def _best_value(config: Config, rows: Sequence[Attempt]) -> float:
    """Return the metric's value after all the keeps."""
    if languages.kind_of(config).is_time:
        # The machine's speed drifts by more than most gains, so times from different hours cannot be compared. A score
        # is from old and new code timed side by side, so the baseline's time is multiplied by the scores of all keeps.
        return rows[0].metric * summary.total_score(rows)
    # Ids follow the order of judging, and iterations need not: a change that failed and was mended keeps its iteration,
    # and may be kept after another agent's later one.
    last_kept = max((row for row in rows if row.kept_commit), key=lambda row: row.id)
    return last_kept.metric


def _gain(config: Config, old: float, new: float) -> float:
    """Return how much better the new value is than the old one."""
    direction = 1 if languages.higher_is_better(config.measure) else -1
    return (new - old) * direction


def _iterations_to_goal(config: Config, rows: Sequence[Attempt], gained: float, experiments: int) -> str:
    """Return, as text, how many more iterations the goal would take at the average gain so far."""
    if config.goal_value is None:
        return "no goal_value is set"
    left = left_to_goal(config, rows)
    if left <= 0:
        return "0"
    if gained > 0:
        return str(math.ceil(left / gained * experiments))
    return "unknown"


def _top_pattern(experiments: Sequence[Attempt]) -> str:
    """Return the sort of change that has gained most.

    Changes are of one sort where their descriptions agree up to the place, as "cache in a.py" and "cache in b.py" do.
    """
    gains: Counter[str] = Counter()
    for row in experiments:
        if row.status == "KEEP":
            pattern = detour_steps.unmarked(row.description).partition(" in ")[0]
            gains[pattern] += round((1 - row.score) * _GAIN_UNITS)
    if not gains:
        return "none yet"
    return clip(max(gains, key=lambda pattern: gains[pattern]), _PATTERN_CHARACTERS)
