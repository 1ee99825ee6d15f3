"""Keep rates and pairs for a long measure, from the real rules on simulated runs. Prints a Markdown table."""

import math
import random
from statistics import fmean

from upnotch.core.config import Decide
from upnotch.verdict import rules
from upnotch.verdict.decision import MorePairs
from upnotch.verdict.plan import Plan
from upnotch.verdict.series import Pair
from upnotch.verdict.terms import Terms

NOISE, TRIALS = 0.01, 4000


def trial(dice: random.Random, most: int, change: float, wildness: float) -> tuple[bool, int]:
    def run(mean: float = 1, noise: float = NOISE) -> float:
        return mean * math.exp(dice.gauss(0, noise))

    terms = Terms(Decide(max_pairs=most), ["loss"], plan=Plan(most, 3600, [[run(), run(), run()]]))
    pairs: list[Pair] = []
    while isinstance(step := rules.decide(pairs, terms), MorePairs):
        pairs.append(Pair({"loss": (run(), run(1 + change, NOISE * wildness))}))
    return step.reason == "improved", len(pairs)


if __name__ == "__main__":
    dice = random.Random(1)
    print("| true change | 3 pairs allowed | 6 | 30 |\n| --- | --- | --- | --- |")
    for change, wildness in ((0.2, 1), (0, 1), (0, 3), (0, 30), (-0.03, 1), (-0.05, 1), (-0.1, 1), (-0.3, 1)):
        cells = [f"{change:+.0%}" if change else "none" + f", {wildness} times the noise" * (wildness > 1)]
        for most in (3, 6, 30):
            kept, pairs = zip(*(trial(dice, most, change, wildness) for _ in range(TRIALS)), strict=True)
            cells.append(f"{fmean(kept):.1%} in {fmean(pairs):.1f}")
        print("|", " | ".join(cells), "|")
