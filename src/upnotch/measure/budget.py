"""Whether a measure is so long that a verdict has to do with few pairs, and how many fit."""

from collections.abc import Sequence

from upnotch.core.config import Config, parse_duration
from upnotch.verdict.facts import Facts
from upnotch.verdict.plan import FEWEST_PAIRS, Plan

LONG_SECONDS = 30
_USUAL_LIMIT = "1h"


def plan(config: Config, facts: Facts, history: Sequence[Sequence[float]] = ()) -> Plan | None:
    """Plan a command's pairs, unless it is quick. `history` has each measure commit's values in earlier pairs."""
    decide, run = config.decide, facts.seconds.get("measure", 0)
    if not run:
        return None
    limit = parse_duration(decide.max_time or _USUAL_LIMIT)
    fitting = int(limit / (2 * run))
    if run <= LONG_SECONDS and not (decide.max_time and fitting < decide.max_pairs):
        return None
    return Plan(min(decide.max_pairs, max(FEWEST_PAIRS, fitting)), limit, [facts.survey.runs, *history])
