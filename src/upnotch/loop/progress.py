"""The progress block, and the distance to the goal."""

import math
from collections import Counter
from collections.abc import Sequence

from upnotch import languages
from upnotch.core.config import Config
from upnotch.core.text import clip, figure, one_line
from upnotch.ledger.records import Attempt
from upnotch.ledger.results import WORDS, signed
from upnotch.report import summary


def _best(config: Config, rows: Sequence[Attempt]) -> float:
    if not languages.kind_of(config).is_time:
        # Not the last by iteration: a repair may be kept after another lane's later experiment.
        return max((row for row in rows if row.kept_commit), key=lambda row: row.id).metric
    # The machine's speed drifts by more than most gains, so a time is worked out from the paired scores.
    return rows[0].metric * summary.total_score(rows)


def _sign(config: Config) -> int:
    return 1 if languages.higher_is_better(config.measure) else -1


def left_to_goal(config: Config, rows: Sequence[Attempt]) -> float:
    return math.inf if config.goal_value is None else (config.goal_value - _best(config, rows)) * _sign(config)


def _top_pattern(rows: Sequence[Attempt]) -> str:
    """Changes are of one kind where their descriptions agree up to where they say the place."""
    gains: Counter[str] = Counter()
    for row in rows:
        if row.status == "KEEP":
            gains[row.description.partition(" in ")[0]] += round((1 - row.score) * 1e9)
    return clip(gains.most_common(1)[0][0], 100) if gains else "none yet"


def block(config: Config, rows: Sequence[Attempt]) -> str:
    """`rows` start with iteration 0."""
    tried = [row for row in rows if WORDS[row.status or ""] != "baseline"]
    counts, best = summary.counts(tried), _best(config, rows)
    gained, left = (best - rows[0].metric) * _sign(config), left_to_goal(config, rows)
    if config.goal_value is None:
        estimate = "no goal_value is set"
    else:
        estimate = "0" if left <= 0 else str(math.ceil(left / gained * len(tried))) if gained > 0 else "unknown"
    return "\n".join(
        [
            f"=== Autoresearch progress — iteration {rows[-1].iteration} ===",
            f"Goal: {one_line(config.goal)}",
            f"Baseline: {figure(rows[0].metric)}",
            f"Current best: {figure(best)} ({signed(gained)} from baseline)",
            f"Keeps: {counts['keep']} ({counts['keep'] / len(tried):.0%})",
            f"Discards: {counts['discard']}",
            f"Crashes: {counts['crash']}",
            f"Top pattern: {_top_pattern(tried)}",
            f"Last 5: {', '.join(WORDS[row.status or ''] for row in tried[-5:])}",
            f"Est. to goal: {estimate}",
            "===",
        ]
    )
