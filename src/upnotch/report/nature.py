"""Tells the user what sort of number a run improves, and what follows from that. `survey` is the baseline's measure."""

from typing import get_args

from upnotch.core.config import Config, Nature
from upnotch.verdict import luck
from upnotch.verdict.facts import Survey

_CONSEQUENCES: dict[Nature, str] = {
    "time": "The metric is a time or a rate, so a gain has to be {least} or more.",
    "count": "The metric is a count or a size, so it is itself the gain, and seeds are left alone.",
    "estimate": "The metric is an estimate, so a change of seed is no gain, and only a hold-out can verify one.",
    "checked": "The metric is that of a solution which the judge checks, so better is better, by whatever seed.",
}


def lines(config: Config, survey: Survey) -> list[str]:
    """Return the lines for a number that a command prints. A timing that upnotch takes itself needs none."""
    if survey.nature is None:
        return []
    least = config.decide.min_effect_pct
    said = [_CONSEQUENCES[survey.nature].format(least="1%" if least is None else f"{least:g}%")]
    if not config.measure.nature:
        first, second, third = (f'"{other}"' for other in get_args(Nature) if other != survey.nature)
        said.append(f"That is inferred. If it is wrong, set `nature = {first}` (or {second}, {third}) under [measure].")
    if survey.luck == luck.SEEDS_VARIED and survey.follows_seed:
        said.append(
            "The seeds of the code in scope are varied from run to run, so values differ from those that you see by "
            f"hand. With your seeds as written, it was {survey.runs[0]:.6g}."
        )
    return said
