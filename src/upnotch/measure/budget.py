"""Decides whether a measured command is so long that a verdict has to do with few pairs, and how many fit.

A pair is one run of the command on a candidate change and one on its parent commit. `Facts` holds what was measured
when the run began, including how long the command takes.
"""

from collections.abc import Sequence

from upnotch.core.config import Config, parse_duration
from upnotch.verdict.facts import Facts
from upnotch.verdict.plan import FEWEST_PAIRS, Plan

# A command is long if one run takes more than this.
LONG_SECONDS = 30
_DEFAULT_MAX_TIME = "1h"


def plan(config: Config, facts: Facts, history: Sequence[Sequence[float]] = ()) -> Plan | None:
    """Plan the pairs of a command that is long, or whose `max_pairs` do not fit in `max_time`. Others need no plan.

    `history` has each earlier parent's values in the pairs that were taken against it. With the baseline's own runs,
    they tell the plan how noisy the command is.
    """
    settings = config.decide
    run_seconds = facts.seconds.get("measure", 0)
    if not run_seconds:
        return None
    limit_seconds = parse_duration(settings.max_time or _DEFAULT_MAX_TIME)
    fitting_pairs = int(limit_seconds / (2 * run_seconds))
    is_held_by_max_time = settings.max_time and fitting_pairs < settings.max_pairs
    if run_seconds <= LONG_SECONDS and not is_held_by_max_time:
        return None
    pairs = min(settings.max_pairs, max(FEWEST_PAIRS, fitting_pairs))
    # A `Plan` has the most pairs to take, the time for them all, and the earlier values of unchanged code.
    return Plan(pairs, limit_seconds, [facts.survey.runs, *history])
