"""Proves that the gates and the measure work in a clean checkout, and records what later verdicts rest on."""

import contextlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from upnotch import build, keys
from upnotch.config import CONFIG_FILE
from upnotch.errors import UsageError
from upnotch.gates import checks
from upnotch.job import Revision
from upnotch.measure import kinds, pairs
from upnotch.oracle import examiner
from upnotch.process import dependencies, python, sandbox
from upnotch.process.child import PROBES
from upnotch.repo.patterns import CACHES, Paths
from upnotch.repo.store import COMPILED, compiled_in_place
from upnotch.rig import Rig, Side, SideError
from upnotch.text import count, some

_NOT_THERE = re.compile(r"no such|not ?found|no module|cannot (import|open|find)|can't open|not exist", re.IGNORECASE)
_LOCATE = """
import sys
from importlib.util import find_spec
import json
specs = [find_spec(name) for name in sys.argv[1:] if name not in sys.modules]
print(); print(json.dumps({spec.name: spec.origin for spec in specs if spec and spec.has_location}))
"""


def prepare(rig: Rig, revision: Revision, first: Side) -> None:
    """Make the checkouts fit to run the user's own code."""
    files = rig.source.files(revision.tree)
    sources = [path for path in filter(Paths(rig.config).editable, files) if path.endswith((".py", ".pyx"))]
    rig.store.fill(rig.source, rig.config)
    if rig.python:
        rig.facts.import_roots = python.import_roots(rig.python, rig.source.root, files, sources)
        rig.facts.packages = python.packages(rig.facts.import_roots, sources)
        # Python may keep the bytecode of libraries and probes, as it would outside a sandbox.
        first.writable = [*rig.python.site_folders, PROBES]


def prove(rig: Rig, revision: Revision, sides: list[Side], also: Sequence[Side] = ()) -> list[str]:
    """Fill in `rig.facts`, and return warnings. The tests run on each of `sides`; those in `also` are only built."""
    facts, config, first = rig.facts, rig.config, sides[0]
    kind = kinds.named(config.measure.kind)
    prepare(rig, revision, first)
    try:
        with contextlib.ExitStack() as stack:
            for side in (*sides, *also):
                stack.enter_context(side.holding(revision))
            check_imports(first)
            facts.natives, facts.compiled_for = build.natives(first), rig.python.series if rig.python else ""
            facts.suites = checks.prove(sides)
            rig.transcript.step("measuring")
            with pairs.machine_lock(rig):
                facts.survey = kind.survey(first)
            unchecked = examiner.prove(first)
            facts.rewritten = first.checkout.tampered(new_files=False)
            for side in sides:
                side.checkout.remember_bytecode()
    except SideError as error:
        raise UsageError(error.message + advice(rig)) from None
    finally:
        first.writable = []
    facts.seconds = dict(rig.seconds)
    _check_config(rig)
    return [*_warnings(rig), *facts.survey.warnings, *unchecked, *pairs.slow_warning(rig)]


def check_imports(side: Side) -> None:
    """Each package in scope must come from the checkout, whatever is installed."""
    rig = side.rig
    folders = [side.path / root for root in rig.facts.import_roots]
    # A lone script may well have the name of a library that it has nothing to do with.
    packages = [name for name in rig.facts.packages if any((f / name / "__init__.py").exists() for f in folders)]
    if not rig.python or not packages:
        return
    done = side.start("imports", [rig.python.executable, "-c", _LOCATE, *sorted(packages)]).wait()
    if not done.ok:
        raise side.failed("measurement_failed", "The interpreter", done)
    for name, origin in msgspec.json.decode(done.stdout.splitlines()[-1], type=dict[str, str]).items():
        if not Path(origin).resolve().is_relative_to(side.path):
            raise UsageError(
                f"`import {name}` loads {origin}, not the checkout under test, so no change would be measured. "
                "Something changes the import path at start-up: uninstall the package, or remove that."
            )


def _check_config(rig: Rig) -> None:
    survey = rig.facts.survey
    if not pairs.terms(rig).focus:
        raise UsageError(f"`measure.focus` matches none of {some(survey.values)}. Correct it in upnotch.toml.")
    if unknown := rig.config.guards.keys() - survey.metrics.keys():
        raise UsageError(f"[guards] names {some(sorted(unknown))}, but the measure has no such number. Correct it.")


def absent_files(rig: Rig) -> list[str]:
    """Untracked files and folders of the user's that the log speaks of, and that a checkout lacks."""
    log = rig.transcript.path.read_text(encoding="utf-8")
    complaints = "\n".join(line for line in log.splitlines() if _NOT_THERE.search(line))
    words = set(re.findall(r"[\w-]+", complaints))
    others = [path for path in rig.source.paths("ls-files", "--others", "--directory") if path not in CACHES]
    absent = (path for path in others if not (rig.base.path / path).exists() and path not in COMPILED)
    own = (CONFIG_FILE, *rig.config.all_instructions, *rig.config.own_files)
    return [path for path in absent if path not in own and words >= set(re.findall(r"[\w-]+", Path(path).stem))]


def missing_packages(rig: Rig) -> str:
    """Those that the log speaks of, and how to install them."""
    log = rig.transcript.path.read_text(encoding="utf-8")
    return dependencies.advice(rig.python, rig.source.root, rig.facts.import_roots, log) if rig.python else ""


def advice(rig: Rig) -> str:
    lines = [f"This ran in a clean checkout; the whole log is {rig.transcript.path}. Mend it, commit, and try again."]
    if absent := absent_files(rig):
        lines.append(
            f"A checkout lacks untracked files, such as {some(absent)}. "
            "Commit them, add them to `carry`, or have a `build` gate make them."
        )
    elif missing := missing_packages(rig):
        lines.append(missing)
    log = rig.transcript.path.read_text(encoding="utf-8")
    wanted = tuple(f"/{path}" for path in re.findall(r"No such file or directory: '([^/'][^']*)'", log))
    if below := [path for path in rig.source.paths("ls-files") if path.endswith(wanted)]:
        lines.append(
            f"The measure runs from the repository's root, so a relative path does not find {some(below, 1)}. "
            "Build the path from `__file__`, or start the command with `cd`."
        )
    if withheld := [
        name for name in os.environ if keys.is_key(name) and name not in rig.config.pass_env and name in log
    ]:
        lines.append(
            f"{some(withheld)} may be a key, so project code does not get it. To pass it on, list it in `pass_env`."
        )
    if rig.sandboxed and sandbox.may_explain(log):
        lines.append(sandbox.HINT)
    return "".join(f"\n{line}" for line in lines)


def _unbuilt(rig: Rig) -> list[str]:
    stale = [path for path in compiled_in_place(rig.source, rig.config) if not (rig.base.path / path).exists()]
    if rig.facts.natives or not stale:
        return []
    return [
        f"Your working tree has {some(stale)}, but nothing builds that in a checkout, so what is measured runs without "
        'it. Set `build` under [gates]; "auto" uses the project\'s own build backend.'
    ]


def _warnings(rig: Rig) -> list[str]:
    warnings = _unbuilt(rig)
    if rig.config.sandbox == "auto" and not rig.sandboxed:
        warnings.append(f"Candidates run without a sandbox: {sandbox.problem()}.")
    if not rig.facts.suites and rig.config.measure.kind != "kernel":
        warnings.append("There is no test gate, so little stops a wrong change. Set `test` under [gates].")
    suites = rig.facts.suites.values()
    failing, flaky = (sorted({test for s in suites for test in getattr(s, how)}) for how in ("failing", "flaky"))
    for tests, how in ((failing, "Failing already"), (flaky, "Flaky")):
        if tests:
            warnings.append(f"{how}, and not held against candidates ({count(len(tests), 'test')}): {some(tests, 20)}.")
    if (failing or rig.facts.survey.warnings) and (missing := missing_packages(rig)):
        warnings.append(missing)
    if failing and rig.sandboxed and sandbox.may_explain(rig.transcript.path.read_text(encoding="utf-8")):
        warnings.append(sandbox.HINT)
    return warnings
