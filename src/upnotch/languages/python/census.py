"""Runs a test command with a tracer in each of its Python processes, and returns what each test has done.

It works for any runner, such as pytest or unittest. A side is the checkout in which the command runs.
"""

import ast
import warnings
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from upnotch.execution.side import Side
from upnotch.languages.python import assertions
from upnotch.languages.python.assertions import Site
from upnotch.languages.python.watchers import install
from upnotch.measure import watching
from upnotch.measure.worker import layout_variables
from upnotch.verdict.census import SET_UP, Census, Work

_PART = "census"
_STEP = "census"
# The tracer makes a test up to this many times slower.
_TRACING_FACTOR = 20


class _Event(Struct):
    test: str
    lines: dict[str, list[int]]
    # Each item is a file, the first line of an assertion there, and how often it has passed.
    passes: list[tuple[str, int, int]]


def take(side: Side, command: str, seed: int, tests: Collection[str], sources: Collection[str]) -> Census:
    """Run the command once, under the variables of a measurement.

    `tests` and `sources` are the side's files of any language.
    """
    sites = _find_sites(side, [path for path in tests if path.endswith(".py")])
    spans = {
        path: {line: (site.first, site.last) for site in found for line in range(site.first, site.last_of_head + 1)}
        for path, found in sites.items()
    }
    settings = {"sources": [path for path in sources if path.endswith(".py")], "assertions": spans}
    usual_seconds = max(side.facts.seconds.get(step, 0) for step in ("test", "measure"))
    patient = side.with_timeout(_STEP, max(side.config.timeout_seconds, _TRACING_FACTOR * usual_seconds))
    with watching.recording(patient) as (recorded, folder):
        variables = (
            layout_variables(seed) | _seed_options(side) | install.variables(side, folder, seed, {_PART: settings})
        )
        done = watching.with_events(recorded.shell(_STEP, command, variables), folder)
    if done.killed:
        raise side.failed("tests_failed", "The run that counts the tests' assertions", done)
    return _sum_up(watching.events(done, _PART, _Event), sites)


def _seed_options(side: Side) -> dict[str, str]:
    """Return the variable under which pytest's plugins, such as Hypothesis, draw what they draw in the test gate."""
    seeds = dict.fromkeys(option for suite in side.facts.suites.values() for option in suite.seeds)
    return {"PYTEST_ADDOPTS": " ".join([side.environment().get("PYTEST_ADDOPTS", ""), *seeds])}


def _find_sites(side: Side, paths: Sequence[str]) -> dict[str, list[Site]]:
    """Return each file's assertions. A file that this Python cannot parse is left out."""
    modules = {}
    for path in paths:
        try:
            with warnings.catch_warnings(action="ignore"):
                modules[path] = ast.parse((side.path / path).read_bytes())
        except (OSError, SyntaxError, ValueError, RecursionError):
            side.transcript.write(f"{path} cannot be parsed, so its assertions are not counted")
    own = set[str]().union(*map(assertions.own_names, modules.values()))
    return {path: assertions.find(module, own) for path, module in modules.items()}


def _sum_up(events: Sequence[_Event], sites: Mapping[str, Sequence[Site]]) -> Census:
    by_place = defaultdict(list)
    for path, found in sites.items():
        for site in found:
            by_place[path, site.first].append(site.assertion)
    tests = defaultdict[str, Work](Work)
    for event in events:
        tests[event.test].calls += 1
        tests[event.test].lines.update((path, line) for path, lines in event.lines.items() for line in lines)
        for path, line, times in event.passes:
            for assertion in by_place[path, line]:
                tests[SET_UP if assertion.is_set_up else event.test].passes[assertion] += times
    return Census(dict(tests), frozenset(sites))
