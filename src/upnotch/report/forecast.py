"""What a verdict can see and what it costs, in words."""

from upnotch.core.text import count, duration
from upnotch.verdict.forecast import Forecast
from upnotch.verdict.terms import Terms


def smallest_gain(found: Forecast) -> str:
    if found.smallest_gain_pct is None:
        return "no gain would be kept reliably"
    if not found.smallest_gain_pct:
        return "any gain is kept"
    return f"a gain of {found.smallest_gain_pct:g}% is kept about 9 times in 10"


def long_measure_lines(terms: Terms, found: Forecast, run_seconds: float) -> list[str]:
    assert terms.plan
    most, pair = terms.plan.pairs, 2 * run_seconds
    lines = [
        f"One run takes {duration(run_seconds)}, so a verdict measures for at most {count(most, 'pair')} "
        f"({duration(most * pair)}), and for about {duration(found.discard_pairs * pair)} where nothing is gained."
    ]
    noise = f"Going by {terms.plan.freedom + 1} runs, a pair varies by roughly {found.noise_pct:.2g}%"
    lines.append(f"{noise if found.noise_pct else 'The runs agreed'}: {smallest_gain(found)}.")
    if found.noise_pct:
        lines[-1] += f" To see less, raise {terms.limit} under [decide], or make the command steadier."
    return lines
