"""Decides whether a measured command is so dear that a verdict has to do with few runs, and how many fit.

A pair is one run of the command on a candidate change and one on its parent commit. `Facts` holds what was measured
when the run began, including how long the command takes.
"""

from upnotch.core.config import Config, Nature, parse_duration
from upnotch.verdict.facts import Facts
from upnotch.verdict.history import History
from upnotch.verdict.plan import FEWEST_PAIRS, Plan

# A command is dear if one run takes more than this.
LONG_SECONDS = 30
_DEFAULT_MAX_TIME = "1h"


def is_dear(config: Config, facts: Facts) -> bool:
    """Whether the command is long, or its `max_pairs` do not fit in a `max_time` that the user has set."""
    run_seconds = facts.seconds.get("measure", 0)
    if run_seconds > LONG_SECONDS:
        return True
    return bool(run_seconds and config.decide.max_time) and _fitting_pairs(config, facts) < config.decide.max_pairs


def plan(config: Config, facts: Facts, nature: Nature, history: History | None = None) -> Plan | None:
    """Plan the verdict on a dear command. Others need no plan.

    Without the `history` of a night, no run is taken as stored, and the baseline's runs only tell the noise.
    """
    if not is_dear(config, facts):
        return None
    survey = facts.survey
    return Plan(
        pairs=min(config.decide.max_pairs, max(FEWEST_PAIRS, _fitting_pairs(config, facts))),
        seconds=_limit_seconds(config),
        # A command has one benchmark.
        main=next(iter(survey.values)),
        history=history or History(groups=[survey.first_runs]),
        follows_seed=survey.follows_seed,
        is_short_timing=nature == "time" and facts.seconds["measure"] <= LONG_SECONDS,
    )


def _limit_seconds(config: Config) -> float:
    return parse_duration(config.decide.max_time or _DEFAULT_MAX_TIME)


def _fitting_pairs(config: Config, facts: Facts) -> int:
    return int(_limit_seconds(config) / (2 * facts.seconds["measure"]))
