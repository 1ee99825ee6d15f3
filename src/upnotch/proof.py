"""Proves that the gates and the measure work in a clean checkout, and records what later verdicts rest on."""

import contextlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import msgspec

from upnotch.errors import UsageError
from upnotch.gates import checks
from upnotch.job import Revision
from upnotch.measure import kinds, pairs
from upnotch.oracle import examiner
from upnotch.process import python, sandbox
from upnotch.process.child import PROBES
from upnotch.repo.patterns import CACHES, Paths
from upnotch.rig import Rig, Side, SideError
from upnotch.text import count, some

_LOCATE = """
import sys
from importlib.util import find_spec
import json
specs = [find_spec(name) for name in sys.argv[1:] if name not in sys.modules]
print(); print(json.dumps({spec.name: spec.origin for spec in specs if spec and spec.has_location}))
"""


def prepare(rig: Rig, revision: Revision) -> list[str]:
    """Store the carried files and find the import roots. Return the Python files in scope."""
    files = rig.source.files(revision.tree)
    sources = [path for path in filter(Paths(rig.config).editable, files) if path.endswith(".py")]
    rig.store.fill(rig.source, rig.config)
    if rig.python:
        rig.facts.import_roots = python.import_roots(rig.python, rig.source.root, files, sources)
    return sources


def prove(rig: Rig, revision: Revision, sides: list[Side], also: Sequence[Side] = ()) -> list[str]:
    """Fill in `rig.facts`, and return warnings. The tests run on each of `sides`; those in `also` are only built."""
    facts, config, first = rig.facts, rig.config, sides[0]
    kind = kinds.named(config.measure.kind)
    sources = prepare(rig, revision)
    if rig.python:
        # This is the user's own code, so Python may keep the bytecode of libraries and probes, as outside a sandbox.
        first.writable = [*rig.python.site_folders, PROBES]
    try:
        with contextlib.ExitStack() as stack:
            for side in (*sides, *also):
                stack.enter_context(side.holding(revision))
            _check_imports(first, sources)
            facts.suites = checks.prove(sides)
            rig.transcript.step("measuring")
            with pairs.machine_lock(rig):
                facts.survey = kind.survey(first)
            unchecked = examiner.prove(first)
            facts.rewritten = first.checkout.tampered(new_files=False)
            for side in sides:
                side.checkout.remember_bytecode()
    except SideError as error:
        raise UsageError(error.message + _advice(rig)) from None
    finally:
        first.writable = []
    facts.seconds = dict(rig.seconds)
    _check_config(rig)
    return [*_warnings(rig), *facts.survey.warnings, *unchecked, *pairs.slow_warning(rig)]


def _check_imports(side: Side, sources: list[str]) -> None:
    """Each package in scope must come from the checkout, whatever is installed."""
    rig = side.rig
    below = [
        PurePosixPath(source).relative_to(root).parts
        for root in rig.facts.import_roots
        for source in sources
        if PurePosixPath(source).is_relative_to(root)
    ]
    packages = {parts[0] for parts in below if parts[1:] == ("__init__.py",) and parts[0].isidentifier()}
    if not rig.python or not packages:
        return
    done = side.start("imports", [rig.python.executable, "-c", _LOCATE, *sorted(packages)]).wait()
    if not done.ok:
        raise side.failed("measurement_failed", "The interpreter", done)
    for name, origin in msgspec.json.decode(done.stdout.splitlines()[-1], type=dict[str, str]).items():
        if not Path(origin).resolve().is_relative_to(side.path):
            raise UsageError(
                f"`import {name}` loads {origin}, not the checkout under test, so no change would be measured. "
                "An import hook does that: uninstall the package, and set a `build` gate if it needs one."
            )


def _check_config(rig: Rig) -> None:
    survey = rig.facts.survey
    if not pairs.terms(rig).focus:
        raise UsageError(f"`measure.focus` matches none of {some(survey.values)}. Correct it in upnotch.toml.")
    if unknown := rig.config.guards.keys() - survey.metrics.keys():
        raise UsageError(f"[guards] names {some(sorted(unknown))}, but the measure has no such number. Correct it.")


def _advice(rig: Rig) -> str:
    advice = f"\nThis ran in a clean checkout; the whole log is {rig.transcript.path}. Mend it, commit, and try again."
    others = [path.rstrip("/") for path in rig.source.paths("ls-files", "--others", "--directory")]
    log = rig.transcript.path.read_text(encoding="utf-8")
    absent = [p for p in others if p not in CACHES and not (rig.base.path / p).exists() and Path(p).stem in log]
    if absent := [path for path in absent if path not in ("upnotch.toml", *rig.config.own_files)]:
        advice += f"\nA checkout lacks untracked files, such as {some(absent)}. "
        advice += "Commit them, add them to `carry`, or have a `build` gate make them."
    return advice + (f"\n{sandbox.HINT}" if rig.sandboxed and sandbox.may_explain(log) else "")


def _warnings(rig: Rig) -> list[str]:
    warnings = []
    if rig.config.sandbox == "auto" and not rig.sandboxed:
        warnings.append(f"Candidates run without a sandbox: {sandbox.problem()}.")
    if not rig.facts.suites:
        warnings.append("There is no test gate, so little stops a wrong change. Set `test` under [gates].")
    suites = rig.facts.suites.values()
    failing, flaky = (sorted({test for s in suites for test in getattr(s, how)}) for how in ("failing", "flaky"))
    for tests, how in ((failing, "Failing already"), (flaky, "Flaky")):
        if tests:
            warnings.append(f"{how}, and not held against candidates ({count(len(tests), 'test')}): {some(tests, 20)}.")
    if failing and rig.sandboxed and sandbox.may_explain(rig.transcript.path.read_text(encoding="utf-8")):
        warnings.append(sandbox.HINT)
    return warnings
