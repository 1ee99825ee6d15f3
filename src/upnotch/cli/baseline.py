"""`baseline`: starts a run, and says what its first measurement has found.

A run is a series of experiments on a branch of its own, named by a tag. The baseline is the commit that it starts from.
In `started`, `facts` are what was proved about that commit, `facts.survey` is its measurement, and `terms` are the
settings by which verdicts will decide. `terms.focus` names the benchmarks in the score.
"""

from argparse import Namespace
from typing import Any

import msgspec

from upnotch import languages
from upnotch.cli.console import Output, progress
from upnotch.core.text import count
from upnotch.report import baseline_cases, nature
from upnotch.report.forecast import dear_measure_lines, ideas_in_a_night
from upnotch.report.terminal import quantity
from upnotch.runs import branch
from upnotch.runs.baseline import Started, start
from upnotch.runs.preflight import free_tag
from upnotch.runs.repository import Repository
from upnotch.runs.run_config import config_of
from upnotch.verdict.forecast import Forecast, forecast


def baseline(args: Namespace) -> Output:
    repo = Repository(args.folder, progress)
    with repo.locked("baseline"):
        # This finishes whatever a killed command has left undone.
        notices = branch.recover(repo)
        tag = free_tag(repo) if args.tag is None else args.tag
        started = start(repo, tag, args.target, switch=True)
    warnings = [*notices, *started.warnings]
    # Only a dear measure has a plan, which limits how often a verdict measures. The forecast then tells the user how
    # long a verdict takes, and how small a gain it can tell from the noise at the baseline's value, `metric`.
    plan = started.terms.plan
    expected = forecast(started.terms, plan.noise(started.metric)) if plan else None
    cases = baseline_cases.describe(config_of(repo, started.run), started.facts.survey)
    data = _data(repo, started, expected, warnings) | cases.fields
    return Output(data, _text(started, expected, cases.lines, warnings))


def _text(started: Started, expected: Forecast | None, of_cases: list[str], warnings: list[str]) -> str:
    run = started.run
    target = f", for the target {run.target}" if run.target else ""
    scored = started.terms.focus
    subject = f"geometric mean of {len(scored)} benchmarks" if len(scored) > 1 else scored[0]
    lines = [
        f"On {run.branch}, from {run.baseline_commit[:7]}{target}.",
        f"Baseline: {quantity(started.metric, started.facts.survey.unit)} ({subject}).",
    ]
    lines += nature.lines(started.config, started.facts.survey)
    suite = started.facts.suites.get("test")
    if suite and suite.passing:
        lines.append(f"Recorded {count(len(suite.passing), 'passing test')}.")
    if started.gpus:
        lines.append(f"GPUs: {started.gpus}")
    lines += of_cases
    if expected:
        lines += dear_measure_lines(started.terms, expected, started.facts)
    lines += [f"warning: {warning}" for warning in warnings]
    instructions = " and ".join(started.instructions)
    lines.append(f'Next: edit, then `upnotch try "what you changed"`; or tell your agent to follow {instructions}.')
    return "\n".join(lines)


def _forecast_data(started: Started, expected: Forecast) -> dict[str, Any]:
    limits = {
        "max_pairs": started.terms.decide.max_pairs,
        "ideas_in_8_hours": ideas_in_a_night(expected, started.facts),
    }
    return {**msgspec.to_builtins(expected), **limits}


def _data(repo: Repository, started: Started, expected: Forecast | None, warnings: list[str]) -> dict[str, Any]:
    survey = started.facts.survey
    suite = started.facts.suites.get("test")
    tests = {"passing": len(suite.passing), "failing": suite.failing, "flaky": suite.flaky} if suite else None
    return {
        "run": repo.describe(started.run),
        "metric": started.metric,
        # A number is exact if it is the same in every measurement, as a size is.
        "exact": all(name in survey.exact for name in survey.values),
        "nature": languages.nature_of(started.config, survey),
        "luck": msgspec.to_builtins(survey.luck),
        "benchmarks": [{"name": name, "unit": survey.unit, "value": value} for name, value in survey.values.items()],
        "focus": started.terms.focus,
        # The oracle compares a change's answers with the old code's. It cannot do so for `unchecked` benchmarks.
        "oracle": {"checked": len(survey.values) - len(started.facts.unchecked), "of": len(survey.values)},
        "tests": tests,
        "gpus": started.gpus or None,
        "forecast": _forecast_data(started, expected) if expected else None,
        "warnings": warnings,
    }
