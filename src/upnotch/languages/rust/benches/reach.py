"""Finds each benchmark's *reach*: the editable functions that its timed loop runs. That of a rival library has none.

The repository's own crates are built once more, unoptimised and with a counter in each function. Each benchmark then
runs for one iteration and for two. A function whose count differs is in the loop, and not only in the set-up. This
needs Linux and `addr2line`. Wherever something fails, the benchmark's reach stays unknown.
"""

import functools
import json
import os
import re
import shlex
import sys
import time
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from upnotch.core.errors import ReasonError
from upnotch.execution.side import Side
from upnotch.languages.benchmark_ids import file_of
from upnotch.languages.rust import crates
from upnotch.languages.rust.benches.programs import BenchPrograms
from upnotch.languages.rust.syntax.items import parse
from upnotch.measure import runner
from upnotch.verdict.facts import Survey

# The benchmarks that have not run by then are taken to run the source.
_MOST_SECONDS = 40
# So many benchmarks run in one shell.
_GROUP_SIZE = 8
# `probes/call_counter.rs` prints this line, with a function's address and its number of calls.
_ENTERED = re.compile(r"^upnotch entered ([0-9a-f]+) (\d+)$", re.MULTILINE)
# Such as `/checkout/src/lib.rs:12`.
_PLACE = re.compile(r"(.*):(\d+)")
_EXPORTED_MACRO = re.compile(r"#\[macro_export[^{]*?macro_rules!\s*(\w+)")


def find(side: Side, survey: Survey) -> dict[str, set[str]]:
    """Return the reach of the survey's benchmarks, by name. A function is given as `path:line`."""
    tracked = set(side.checkout.tracked())
    paths = side.context.paths(survey.files)
    sources = {path for path in tracked if path.endswith(".rs") and paths.editable(path)}
    manifests = crates.manifests(side.path, tracked)
    if sys.platform != "linux" or len(survey.ids) < 2 or _has_procedural_macro(manifests, sources):
        return {}
    side.transcript.step("finding which benchmarks run the source")
    programs = BenchPrograms(side, {"UPNOTCH_COUNT_CALLS": "1"}, list(_unoptimised(manifests)))
    built = [file for file in survey.files if _can_tell(side, programs, file, sources)]
    ids = {name: benchmark_id for name, benchmark_id in survey.ids.items() if file_of(benchmark_id) in built}
    in_loops = dict(_functions_in_loops(side, programs, ids))
    reach: dict[str, set[str]] = {}
    for file in built:
        of_file = {name: addresses for name, addresses in in_loops.items() if file_of(ids[name]) == file}
        editable = _editable_functions(side, programs.paths[side, file], set().union(*of_file.values()), sources)
        reach |= {name: {editable[each] for each in found & editable.keys()} for name, found in of_file.items()}
    return reach


def _has_procedural_macro(manifests: Mapping[str, crates.Manifest], sources: Collection[str]) -> bool:
    """Whether such a macro is editable. The code that it writes seems to belong to the file that uses it."""
    folders = tuple(folder for folder, manifest in manifests.items() if manifest.get("lib", {}).get("proc-macro"))
    return any(path.startswith(folders) for path in sources)


def _unoptimised(manifests: Mapping[str, crates.Manifest]) -> Iterator[str]:
    """Yield the options by which cargo builds these packages anew, apart from the usual build and with line numbers."""
    for manifest in manifests.values():
        if name := manifest.get("package", {}).get("name"):
            for setting in ("opt-level=0", "debug=1", "strip=false"):
                yield f"--config=profile.bench.package.{json.dumps(name)}.{setting}"


def _can_tell(side: Side, programs: BenchPrograms, file: str, sources: Collection[str]) -> bool:
    """Build a target with counters. Return False if that fails, or if it uses an editable macro, which has none."""
    if (side.path / file).is_file():
        words = parse(_read(side.path / file)).words
        if any(name in words for path in sources for name in _EXPORTED_MACRO.findall(_read(side.path / path))):
            return False
    try:
        programs.build(side, file)
    except ReasonError:
        return False
    return True


def _functions_in_loops(side: Side, programs: BenchPrograms, ids: Mapping[str, str]) -> Iterator[tuple[str, set[str]]]:
    """Yield the name of each benchmark that could be counted, with the addresses of the functions in its loop."""
    names = list(ids)
    deadline = time.monotonic() + _MOST_SECONDS
    while names and time.monotonic() < deadline:
        group, names = names[:_GROUP_SIZE], names[_GROUP_SIZE:]
        batches = [programs.batch(side, name, ids[name], calls) for name in group for calls in (1, 2)]
        runs = runner.run_alone(side.with_timeout("measure", _MOST_SECONDS / _GROUP_SIZE).unlogged(), batches)
        for name, once, twice in zip(group, runs[::2], runs[1::2], strict=True):
            differing = set(_ENTERED.findall(twice.ran.text)) - set(_ENTERED.findall(once.ran.text))
            # The benchmark's own closure at least has to be there.
            if differing and not (once.problem or twice.problem):
                yield name, {address for address, _ in differing}


def _editable_functions(side: Side, program: Path, addresses: set[str], sources: Collection[str]) -> dict[str, str]:
    """Return the place of each function that an experiment may edit, by its address. In doubt, all of them count."""
    listing = side.tmp / "addresses"
    listing.write_text("".join(f"{address}\n" for address in addresses))
    done = side.unlogged().shell("compile", f"addr2line -e {shlex.quote(str(program))} < {shlex.quote(str(listing))}")
    places = done.stdout.splitlines()
    if not done.ok or len(places) != len(addresses):
        return {address: address for address in addresses}
    test_lines = functools.cache(_test_lines)
    editable = {}
    for address, text in zip(addresses, places, strict=True):
        place = _PLACE.match(text)
        if not place:
            continue
        path = os.path.relpath(os.path.realpath(side.path / place[1]), os.path.realpath(side.path))
        if path in sources and int(place[2]) not in test_lines(side.path / path):
            editable[address] = f"{path}:{place[2]}"
    return editable


def _test_lines(file: Path) -> set[int]:
    """Return the numbers of the lines that belong to tests and benchmarks inside a source file."""
    source = parse(_read(file))
    lines: set[int] = set()
    for item in source.items:
        if item.is_for_tests and not (item.parent and item.parent.is_for_tests):
            lines.update(range(source.text.count("\n", 0, item.start) + 1, source.text.count("\n", 0, item.end) + 2))
    return lines


def _read(file: Path) -> str:
    return file.read_text("utf-8-sig", "replace")
