"""Proves that the gates and the measure work in a clean checkout, and records what later verdicts rest on."""

import contextlib
import copy
import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from upnotch import advice, build
from upnotch.errors import Refusal, UsageError
from upnotch.gates import checks, suite
from upnotch.job import Revision
from upnotch.measure import kinds, pairs
from upnotch.oracle import examiner
from upnotch.process import python, sandbox
from upnotch.process.child import PROBES
from upnotch.proof import compiling, reach
from upnotch.proof.compiling import Commands
from upnotch.repo.store import compiled_in_place
from upnotch.rig import Rig, Side, SideError
from upnotch.text import some

_WRITE_REFUSED = re.compile(r"(?i)read-?only|permission denied|resource busy|EROFS|EACCES|EBUSY")
_LOCATE = """
import sys
from importlib.util import find_spec
import json
specs = [find_spec(name) for name in sys.argv[1:] if name not in sys.modules]
print(); print(json.dumps({spec.name: spec.origin for spec in specs if spec and spec.has_location}))
"""


def prepare(rig: Rig, revision: Revision, first: Side) -> Commands:
    """Make the checkouts fit to run the user's own code."""
    commands = Commands(rig, revision)
    sources = [path for path in commands.editable if path.endswith((".py", ".pyx"))]
    rig.store.fill(rig.source, rig.config, rig.facts.shares_data)
    if rig.python:
        rig.facts.import_roots = python.import_roots(rig.python, rig.source.root, commands.files, sources)
        rig.facts.packages = python.packages(rig.facts.import_roots, sources)
        # Python may keep the bytecode of libraries and probes, as it would outside a sandbox.
        first.writable = [*rig.python.site_folders, PROBES]
    compiling.plan(rig, commands)
    return commands


def prove(rig: Rig, revision: Revision, sides: list[Side], also: Sequence[Side] = (), is_new: bool = True) -> list[str]:
    """Fill in `rig.facts`, and return warnings. The tests run on each of `sides`; those in `also` are only built.

    Unless the config `is_new`, its run has begun, and what its commands reach is not called into question again.
    """
    unproved = copy.deepcopy(rig.facts)
    rig.facts.shares_data = True
    try:
        warnings = _prove(rig, revision, sides, also, is_new)
        if not _writes_to_shared_data(rig):
            return warnings
    except UsageError:
        if not _writes_to_shared_data(rig):
            raise
    rig.transcript.cut(0)
    rig.transcript.step("starting again with a copy of the carried data for each checkout, as the project writes to it")
    rig.facts = msgspec.structs.replace(unproved, shares_data=False)
    for side in (*sides, *also):
        side.checkout.remove()
    return _prove(rig, revision, sides, also, is_new)


def _writes_to_shared_data(rig: Rig) -> bool:
    if not rig.store.shared:
        return False
    try:
        rig.store.verify()
    except Refusal:
        return True
    return bool(_WRITE_REFUSED.search(rig.transcript.text))


def _prove(rig: Rig, revision: Revision, sides: list[Side], also: Sequence[Side], is_new: bool) -> list[str]:
    facts, config, first = rig.facts, rig.config, sides[0]
    kind = kinds.named(config.measure.kind)
    commands, doubts = prepare(rig, revision, first), []
    if is_new:
        compiling.check_steps(commands)
    try:
        with contextlib.ExitStack() as stack:
            for side in (*sides, *also):
                stack.enter_context(side.holding(revision))
            check_imports(first)
            facts.natives, facts.compiled_for = build.natives(first), rig.python.series if rig.python else ""
            watched = reach.Reach(first, commands)
            with watched.watching() as by_tests:
                facts.suites = checks.prove(sides)
            rig.transcript.step("measuring")
            with pairs.machine_lock(rig):
                with watched.watching() as by_measure:
                    facts.survey = kind.survey(first)
                if is_new:
                    doubts = [
                        *compiling.remarks(rig),
                        *watched.check_measure(by_measure),
                        *watched.check_tests(by_tests),
                    ]
            unchecked = examiner.prove(first)
            facts.rewritten = first.checkout.tampered(new_files=False)
            for side in sides:
                side.checkout.remember_bytecode()
    except SideError as error:
        raise UsageError(error.message + reach.advice(rig, commands) + advice.on_failure(rig)) from None
    finally:
        first.writable = []
    facts.seconds = dict(rig.seconds)
    _check_config(rig)
    return [*doubts, *_warnings(rig), *facts.survey.warnings, *unchecked, *pairs.slow_warning(rig)]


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
    warnings += suite.warnings(rig)
    failing = any(recorded.failing for recorded in rig.facts.suites.values())
    if (failing or rig.facts.survey.warnings) and (missing := advice.missing_packages(rig)):
        warnings.append(missing)
    return warnings + advice.on_sandbox(rig)
