"""Says what the baseline has found of the cases, which are the items that a measured command scores one by one."""

from typing import Any, NamedTuple

from upnotch.core.config import Config
from upnotch.core.text import count, some
from upnotch.judge.cases import Cases
from upnotch.verdict.cases import must_pass
from upnotch.verdict.cases.scale import Scale
from upnotch.verdict.facts import Survey


class Description(NamedTuple):
    """The lines of text and the fields of JSON. Both are empty where there are no cases."""

    lines: list[str]
    fields: dict[str, Any]


def describe(config: Config, survey: Survey) -> Description:
    """Say how many cases there are, how many fail or vary, and how their numbers are read."""
    of_run = Cases(config, survey)
    if not of_run.exist:
        return Description([], {})
    cases, patterns = of_run.compare(), config.measure.must_pass
    failing = cases.failing() if cases.scale.can_fail else []
    watched = must_pass.matching(cases.names, patterns)
    counts = [count(len(cases.names), "case")]
    if cases.scale.can_fail:
        counts.append(f"{len(failing)} failing")
    if cases.flaky:
        counts.append(f"{len(cases.flaky)} varying from run to run")
    if watched:
        counts.append(f"{len(watched)} in `must_pass`")
    lines = [f"Recorded {', '.join(counts)}. {_reading(cases.scale)}"]
    if watched_and_failing := must_pass.matching(failing, patterns):
        lines.append(f"In `must_pass`, and failing already: {some(watched_and_failing)}. They may not get worse.")
    fields = {
        "total": len(cases.names),
        "failing": len(failing) if cases.scale.can_fail else None,
        "flaky": len(cases.flaky),
        "must_pass": len(watched),
        "direction": "higher" if cases.scale.higher else "lower",
    }
    return Description(lines, {"cases": fields})


def _reading(scale: Scale) -> str:
    direction, other = ("higher", "lower") if scale.higher else ("lower", "higher")
    reading = f"A case passes with {scale.passing:g}." if scale.can_fail else f"For a case, {direction} is better."
    return reading if scale.is_certain else f'{reading} If not, set `case_direction = "{other}"` under [measure].'
