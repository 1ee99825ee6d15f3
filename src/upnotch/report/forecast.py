"""Puts a forecast into words: how small a gain a verdict can tell from noise, and how long it takes.

`baseline` and `doctor` print these words. A verdict decides whether a change to the code is kept. It takes pairs, each
one run of the old code and one of the new, until it can decide. `terms` are the settings by which it decides.
"""

from upnotch.core.text import count, duration
from upnotch.verdict.facts import Facts
from upnotch.verdict.forecast import Forecast, ideas_in
from upnotch.verdict.terms import Terms

_NIGHT_HOURS = 8


def smallest_gain(forecast: Forecast) -> str:
    """Return a clause on the smallest gain that would be kept reliably."""
    if forecast.smallest_gain_pct is None:
        return "no gain would be kept reliably"
    if forecast.smallest_gain_pct == 0:
        return "any gain is kept"
    return f"a gain of {forecast.smallest_gain_pct:g}% is kept about 9 times in 10"


def ideas_in_a_night(forecast: Forecast, facts: Facts) -> int:
    """Return about how many ideas can be judged in 8 hours, going by the times at the baseline."""
    seconds = facts.seconds
    tests = seconds.get("quick_test", seconds.get("test", 0))
    gates = seconds.get("build", 0) + seconds.get("typecheck", 0) + seconds.get("lint", 0) + tests
    return ideas_in(_NIGHT_HOURS * 3600, forecast, seconds["measure"], gates)


def dear_measure_lines(terms: Terms, forecast: Forecast, facts: Facts) -> list[str]:
    """Say what a verdict will cost and which gain it can see, for a dear measure.

    Only such a measure has `terms.plan`, which fixes the most pairs that a verdict may take.
    """
    assert terms.plan
    usual = "one pair" if terms.plan.is_short_timing else "one run, against stored runs of the measure commit"
    cost = (
        f"One run takes {duration(facts.seconds['measure'])}. Most ideas get {usual}, and what looks like a win gets "
        f"up to {terms.plan.pairs}. About {count(ideas_in_a_night(forecast, facts), 'idea')} fit in {_NIGHT_HOURS} "
        "hours, less the agent's own time."
    )
    # With no noise, every run of the measure at the baseline gave the same value.
    if not forecast.noise_pct:
        return [cost, f"The runs agreed: {smallest_gain(forecast)}."]
    # `terms.limit` is the name of the setting that holds the number of pairs down.
    sensitivity = (
        f"Going by {len(facts.survey.runs)} runs, a pair varies by roughly {forecast.noise_pct:.2g}%: "
        f"{smallest_gain(forecast)}. To see less, raise {terms.limit} under [decide], or make the command steadier."
    )
    return [cost, sensitivity]
