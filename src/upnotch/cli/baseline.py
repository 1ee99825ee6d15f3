from argparse import Namespace

from upnotch.cli.console import Output, progress
from upnotch.report.terminal import quantity
from upnotch.runs import baseline as runs
from upnotch.runs import branch
from upnotch.runs.repository import Repository
from upnotch.text import count


def baseline(args: Namespace) -> Output:
    repo = Repository(args.folder, progress)
    with repo.locked("baseline"):
        notices = branch.recover(repo)
        started = runs.start(repo, runs.free_tag(repo) if args.tag is None else args.tag, args.target, switch=True)
    survey, suite = started.facts.survey, started.facts.suites.get("test")
    warnings = notices + started.warnings
    what = f"geometric mean of {len(started.focus)} benchmarks" if len(started.focus) > 1 else started.focus[0]
    lines = [
        f"On {started.run.branch}, from {started.run.baseline_commit[:7]}.",
        f"Baseline: {quantity(started.metric, survey.unit)} ({what}).",
        *([f"Recorded {count(len(suite.passing), 'passing test')}."] if suite and suite.passing else []),
        *(f"warning: {warning}" for warning in warnings),
        'Next: edit, then `upnotch try "what you changed"`; or tell your agent to follow program.md.',
    ]
    data = {
        "run": repo.describe(started.run),
        "metric": started.metric,
        "exact": survey.values.keys() <= set(survey.exact),
        "benchmarks": [{"name": name, "unit": survey.unit, "value": value} for name, value in survey.values.items()],
        "focus": started.focus,
        "oracle": {"checked": len(survey.values) - len(started.facts.unchecked), "of": len(survey.values)},
        "tests": suite and {"passing": len(suite.passing), "failing": suite.failing, "flaky": suite.flaky},
        "warnings": warnings,
    }
    return Output(data, "\n".join(lines))
