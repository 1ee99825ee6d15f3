"""Runs benchmarks and tests with the probe that records their calls into the scope, under whatever runner they have.

The scope is the code that experiments may edit, and a side is the checkout that it runs in.
"""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from upnotch.execution.side import Side
from upnotch.languages.benchmark_ids import name_in_file
from upnotch.languages.javascript import PROBES, visits
from upnotch.languages.javascript.calls import clues, tape
from upnotch.languages.source_files import PRODUCT_FOLDERS
from upnotch.measure import command
from upnotch.measure.selection import fresh_seed
from upnotch.measure.worker import layout_variables
from upnotch.oracle.cases import parse_answer, read_whole_lines
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.recorder import CapturedCalls
from upnotch.repo import manifest

_SOURCE = re.compile(r"(?<!\.d)\.[cm]?[jt]sx?$")
# The tests get this long, and this many times their usual time, up to a limit. What they have called by then is kept.
_TESTS_SECONDS = 30
_TESTS_FACTOR = 3
_LONGEST_TESTS_SECONDS = 120
# A longer script would be replayed for minutes before each keep.
_LONGEST_RECORDED_SCRIPT_SECONDS = 30
# The recorder slows a script down, so it gets this long.
_SCRIPT_SECONDS = 90


class _Run(NamedTuple):
    """One run of some benchmarks."""

    # This has upnotch's name for each, by its title on the tapes.
    names: dict[str, str]
    tapes: list[tape.Lines]
    # This is the reason for a benchmark that is on no tape.
    problem: str


def scope_files(side: Side) -> list[str]:
    """Return the JavaScript and TypeScript files in the scope."""
    paths = side.context.paths(side.facts.survey.files)
    return [path for path in side.checkout.tracked() if _SOURCE.search(path) and paths.editable(path)]


def scope_sources(side: Side) -> dict[str, str]:
    """Return the text of each of those files, by its path."""
    files = (file for file in scope_files(side) if (side.path / file).is_file())
    return {file: (side.path / file).read_text(errors="replace") for file in files}


def record_tests(side: Side, test_command: str, seconds: float = _TESTS_SECONDS) -> dict[str, list[list[Step]]]:
    """Run a test command for up to `seconds`, and return cases of its calls, by the name of each case's last function.

    A case is a list of steps, of which the earlier ones make and use the objects that the last one needs. Each step has
    the "seconds" that it took, and what it "raised" if it did. `source.Writer` writes steps as code.
    """
    return tape.read([_tapes_of_command(side, test_command, seconds)])[0].tests


def benchmarks_and_tests(side: Side) -> CapturedCalls:
    """Record the calls of the survey's benchmarks, or of the script that times itself, and those of the test gate."""
    survey = side.facts.survey
    gate = side.config.gates.test or side.config.gates.quick_test
    seconds = min(_TESTS_SECONDS + _TESTS_FACTOR * _usual_seconds(side, "test"), _LONGEST_TESTS_SECONDS)
    of_tests = _tapes_of_command(side, gate, seconds) if gate else []
    runs = [_run_script(side)] if survey.times_itself else _run_benchmarks(side)
    tests, *of_runs = tape.read([of_tests, *(run.tapes for run in runs)])
    benchmarks, unrecorded = {}, {}
    for run, calls in zip(runs, of_runs, strict=True):
        for title, name in run.names.items():
            if title in calls.benchmarks:
                benchmarks[name] = calls.benchmarks[title]
            else:
                unrecorded[name] = calls.unrecorded.get(title, run.problem)
    return CapturedCalls(benchmarks, unrecorded, tests.tests, literals=clues.literals(scope_sources(side).values()))


def _run_benchmarks(side: Side) -> list[_Run]:
    """Call each benchmark once. A tape knows one only by its title, so those that share a title are run apart."""
    ids = side.facts.survey.ids
    # A host empties the temporary folder as it starts.
    folder = side.tool_caches / "recording"
    waiting = list(ids)
    runs = []
    while waiting:
        names = {name_in_file(ids[name]): name for name in waiting}
        waiting = [name for name in waiting if name not in names.values()]
        wanted = {ids[name] for name in names.values()}
        for problem in visits.call_each_once(side.unlogged(), wanted, _variables(side, folder)).values():
            side.transcript.write(f"With its calls recorded: {problem}")
        runs.append(_Run(names, _take_tapes(folder), "it fails when its calls are recorded"))
    return runs


def _usual_seconds(side: Side, step: str) -> float:
    return side.facts.seconds.get(step) or side.transcript.longest_seconds().get(step, 0)


def _run_script(side: Side) -> _Run:
    name = next(iter(side.facts.survey.values))
    if _usual_seconds(side, "measure") > _LONGEST_RECORDED_SCRIPT_SECONDS:
        return _Run({name: name}, [], "the command takes too long to be recorded")
    tapes = _tapes_of_command(side, command.line(side), _SCRIPT_SECONDS, name)
    return _Run({name: name}, tapes, "no call into the scope was seen after a look at a clock")


def _tapes_of_command(side: Side, line: str, seconds: float, script: str = "") -> list[tape.Lines]:
    """Run a shell line. With `script`, what it calls between its first and last look at a clock has that name."""
    side.sweep()
    folder = side.tmp / "recording"
    variables = layout_variables(fresh_seed()) | _variables(side, folder, script)
    # The recorder slows the command down, so this run must not count as its usual time.
    finished = side.unlogged().with_timeout("record", seconds).shell("record", line, variables)
    side.transcript.write(f"With its calls recorded, `{line}` {finished.ending}.")
    return _take_tapes(folder)


def _variables(side: Side, folder: Path, script: str = "") -> dict[str, str]:
    """Return the variables under which each Node process writes a tape into this folder."""

    def is_built(path: str) -> bool:
        """A `dist/` that is committed is made again for each candidate, like one that git lacks."""
        return bool(side.config.gates.build) and path in PRODUCT_FOLDERS

    manifest.remove_folder(folder)
    folder.mkdir(parents=True)
    settings = {
        "root": os.path.realpath(side.path),
        "folder": str(folder),
        "scope": scope_files(side),
        "tracked": [path for path in side.checkout.tracked() if _SOURCE.search(path) and not is_built(path)],
        "script": script,
    }
    file = folder / "settings.json"
    file.write_text(json.dumps(settings))
    # NODE_OPTIONS takes a path in double quotes, as JSON writes it.
    probe = json.dumps(str(PROBES / "calls" / "record.cjs"), ensure_ascii=False)
    options = f"{side.environment().get('NODE_OPTIONS', '')} --require {probe}"
    return {"NODE_OPTIONS": options.strip(), "UPNOTCH_RECORD": str(file)}


def _take_tapes(folder: Path) -> list[tape.Lines]:
    """Read the tapes, and remove them. They may hold secrets, and a candidate must not see the baseline's calls."""
    tapes = [list(map(parse_answer, read_whole_lines(file).split("\n"))) for file in sorted(folder.glob("*.tape"))]
    manifest.remove_folder(folder)
    return tapes
