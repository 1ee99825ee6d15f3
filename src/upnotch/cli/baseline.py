from argparse import Namespace

import msgspec

from upnotch.cli.console import Output, progress
from upnotch.core.text import count
from upnotch.report import outlook
from upnotch.report.terminal import quantity
from upnotch.runs import baseline as runs
from upnotch.runs import branch
from upnotch.runs.repository import Repository
from upnotch.verdict.forecast import forecast


def baseline(args: Namespace) -> Output:
    repo = Repository(args.folder, progress)
    with repo.locked("baseline"):
        notices = branch.recover(repo)
        started = runs.start(repo, runs.free_tag(repo) if args.tag is None else args.tag, args.target, switch=True)
    survey, suite = started.facts.survey, started.facts.suites.get("test")
    warnings = notices + started.warnings
    terms = started.terms
    what = f"geometric mean of {len(terms.focus)} benchmarks" if len(terms.focus) > 1 else terms.focus[0]
    ahead = terms.plan and forecast(terms, terms.plan.noise(started.metric))
    target = f", for the target {started.run.target}" if started.run.target else ""
    program = " and ".join(started.instructions)
    lines = [
        f"On {started.run.branch}, from {started.run.baseline_commit[:7]}{target}.",
        f"Baseline: {quantity(started.metric, survey.unit)} ({what}).",
        *([f"Recorded {count(len(suite.passing), 'passing test')}."] if suite and suite.passing else []),
        *(outlook.of_long_measure(terms, ahead, started.facts.seconds["measure"]) if ahead else []),
        *(f"warning: {warning}" for warning in warnings),
        f'Next: edit, then `upnotch try "what you changed"`; or tell your agent to follow {program}.',
    ]
    data = {
        "run": repo.describe(started.run),
        "metric": started.metric,
        "exact": survey.values.keys() <= set(survey.exact),
        "benchmarks": [{"name": name, "unit": survey.unit, "value": value} for name, value in survey.values.items()],
        "focus": terms.focus,
        "oracle": {"checked": len(survey.values) - len(started.facts.unchecked), "of": len(survey.values)},
        "tests": suite and {"passing": len(suite.passing), "failing": suite.failing, "flaky": suite.flaky},
        "forecast": ahead and msgspec.to_builtins(ahead) | {"max_pairs": terms.decide.max_pairs},
        "warnings": warnings,
    }
    return Output(data, "\n".join(lines))
