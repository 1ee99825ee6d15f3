"""Generates and builds the harness: a program that depends on one side's libraries, and calls them as a plan says.

It is built in two ways. The *traced* one gives the answers. It has overflow checks and debug assertions, so that an
input on which the baseline commit has no defined answer shows itself, and it counts the blocks of code that it enters.
The other one is built as the benchmarks are, and is timed.
"""

import shlex
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit
from msgspec.structs import replace

from upnotch.core.home import replace_file
from upnotch.core.text import trouble
from upnotch.execution.side import Role, Side
from upnotch.languages.rust import PROBES, crates
from upnotch.languages.rust.builds import cargo_reports
from upnotch.languages.rust.calls import types
from upnotch.languages.rust.calls.plan import Dependency, Entry, OwnType, Parameter, Plan
from upnotch.languages.rust.calls.types import Type

_WRAPPER = "harness_rustc.sh"
_PLAYER_MANIFEST = {
    "package": {"name": "upnotch-player", "version": "0.0.0", "edition": "2021"},
    "lib": {"path": "lib.rs"},
    "features": {"traced": []},
}
_TRACED_PROFILE = {"inherits": "dev", "opt-level": 0, "debug": False, "incremental": False, "panic": "unwind"}
_TRACED_PROFILE |= {"overflow-checks": True, "debug-assertions": True, "lto": "off"}
# The harness itself is quicker to build unoptimised, which saves more time than it costs.
_TRACED_PROFILE |= {"package": {"*": {"opt-level": 1}, "upnotch-player": {"opt-level": 1}}}
_PROLOGUE = """\
#![allow(warnings, unconditional_panic, arithmetic_overflow)]
#[macro_use]
mod views;
mod arguments;
use std::{borrow::Cow, collections::*, time::{Duration, SystemTime}};
use {arguments::*, upnotch_player::{call, Json, Prepare}, views::*};
fn main() { upnotch_player::main(find) }""".splitlines()
# Each of these reaches an object's slot before the call, and then gives the argument.
_OBJECT_ACCESS = {
    "borrowed": ("a.earlier::<{}>()", "{}.borrow()"),
    "copied": ("a.earlier::<{}>()", "*{}.borrow()"),
    "changed": ("changed_object::<{}>(a)", "{}.borrow_mut()"),
    "taken": ("taken_object::<{}>(a)", "{}.take()"),
}


class Built(NamedTuple):
    program: Path
    # This is the plan without what has failed to compile.
    plan: Plan
    # This has the compiler's message for each entry that was dropped, by its key.
    dropped: dict[str, str]


def build(side: Side, plan: Plan, is_traced: bool) -> Built:
    """Build the harness in the side's cache. A line that does not compile is dropped, so that the rest are checked."""
    folder = side.cache / "calls"
    _write_package(side, folder, plan)
    name = "traced" if is_traced else "timed"
    dropped: dict[str, str] = {}
    while True:
        lines = list(_source(plan))
        _write(folder / f"{name}.rs", "".join(f"{text}\n" for text, _owner in lines))
        messages = side.tmp / f"{name}.json"
        argv = ["cargo", "build", "--manifest-path", str(folder / crates.MANIFEST), "--message-format=json"]
        argv += ["--bin", name, "--profile", name, *(["--features=upnotch-player/traced"] if is_traced else [])]
        # Cargo finds the project's own settings and toolchain by the folder that it runs in.
        package = shlex.quote(f"./{plan.dependencies[0].folder}")
        command = f"cd {package} && {shlex.join(argv)} > {shlex.quote(str(messages))}"
        done = side.shell("harness", command, _variables(side, folder, plan, is_traced))
        reports = list(cargo_reports(messages))
        if done.ok:
            program = next(report["executable"] for report in reversed(reports) if report.get("executable"))
            return Built(Path(program), plan, dropped)
        errors = [report["message"] for report in reports if report.get("message", {}).get("level") == "error"]
        at_fault = {
            owner: error["message"]
            for error in errors
            for number in _line_numbers(error, f"{name}.rs")
            if (owner := lines[number - 1][1])
        }
        if not at_fault:
            output = "".join(error.get("rendered") or "" for error in errors) + done.output
            raise side.failed("typecheck_failed", "Building the oracle's harness", done, trouble(output))
        dropped |= at_fault
        plan = _without(plan, at_fault)


def _variables(side: Side, folder: Path, plan: Plan, is_traced: bool) -> dict[str, str]:
    variables = {
        "CARGO_TARGET_DIR": str(folder / "target"),
        "RUSTC_WRAPPER": str(folder / _WRAPPER),
        "UPNOTCH_TRACED": str(side.path) if is_traced else "",
        "UPNOTCH_CANDIDATE": "1" if side.role is Role.CANDIDATE else "",
        # A build script is traced too, and would leave its counters in the checkout.
        "LLVM_PROFILE_FILE": "/dev/null",
    }
    return variables | ({"RUSTC_BOOTSTRAP": "1"} if plan.is_unstable else {})


def _line_numbers(error: dict[str, Any], file: str) -> Iterator[int]:
    """Yield the lines of the file that an error points at, also from inside a macro."""
    for span in error["spans"]:
        is_primary = span["is_primary"]
        while span and is_primary:
            if span["file_name"] == file:
                yield span["line_start"]
            span = span["expansion"] and span["expansion"]["span"]


def _without(plan: Plan, owners: Container[str]) -> Plan:
    own_types = [
        replace(
            own,
            viewed_parts=[part for part in own.viewed_parts if own.written + part not in owners],
            make_impl="" if own.make_impl in owners else own.make_impl,
        )
        for own in plan.own_types
        if own.written not in owners
    ]
    return replace(plan, own_types=own_types, entries=[entry for entry in plan.entries if entry.key not in owners])


def _source(plan: Plan) -> Iterator[tuple[str, str]]:
    """Yield each line of the program, with the name of the part of the plan that it comes from."""
    yield from ((line, "") for line in _PROLOGUE)
    # A library that no function is left of is linked all the same, for its counters.
    yield from ((f"extern crate {each.crate} as _;", "") for each in plan.dependencies)
    for own in plan.own_types:
        yield from _own_type_lines(own)
    yield "fn find(key: &str) -> Option<Prepare> { match key {", ""
    for place, entry in enumerate(plan.entries):
        yield f'r#"{entry.key}"# => Some(prepare_{place}),', ""
    yield "_ => None } }", ""
    for place, entry in enumerate(plan.entries):
        head = f"fn prepare_{place}(a: &mut upnotch_player::Arguments) -> Box<dyn upnotch_player::Call>"
        yield f"{head} {{ {_preparation(entry)} }}", entry.key


def _own_type_lines(own: OwnType) -> Iterator[tuple[str, str]]:
    yield own.make_impl, own.make_impl
    yield f'impl Show for {own.written} {{ fn show(&self) -> Json {{ object("{own.type.last_name}", &[', own.written
    yield from ((part, own.written + part) for part in own.viewed_parts)
    yield "]) } }", own.written


def _preparation(entry: Entry) -> str:
    """Return the statements that build an entry's arguments, and then give its call."""
    statements, arguments = [], []
    for place, parameter in enumerate(entry.parameters):
        statement, argument = _argument(f"a{place}", parameter)
        statements.append(statement)
        arguments.append(argument)
    call = entry.callee if entry.is_constant else f"{entry.callee}({', '.join(arguments)}){entry.adapter}"
    if entry.makes:
        statements.append(f"let slot = a.slot::<{entry.makes}>();")
        call = f"slot.keep({call})" if entry.makes == entry.result else f"{call}.map(|made| slot.keep(made))"
    return " ".join([*statements, f"call(move || settled!({call}), |result| view!(result))"])


def _argument(name: str, parameter: Parameter) -> tuple[str, str]:
    """Return the statement that prepares an argument, and the expression that passes it."""
    if parameter.passing == "plain":
        return f"let {name}: {parameter.type} = next(a);", name
    if parameter.passing == "changeable":
        return f"let {name}: {parameter.type} = changeable::<{owned(parameter.type.arguments[0])}>(a);", name
    slot, argument = _OBJECT_ACCESS[parameter.passing]
    return f"let {name} = {slot.format(parameter.type.referent)};", argument.format(name)


def owned(target: Type) -> Type:
    """Return the type of the variable that a `&mut` to this one points into."""
    if target.name == types.SLICE:
        return Type("Vec", target.arguments)
    return Type("String") if target.name == "str" else target


def _write_package(side: Side, folder: Path, plan: Plan) -> None:
    """Write all but the generated source. The package takes over the workspace's lock file, profiles and patches."""
    for probe in (*(PROBES / "harness").glob("*.rs"), PROBES / _WRAPPER):
        _write(folder / probe.name, probe.read_text())
    (folder / _WRAPPER).chmod(0o755)
    for probe in (PROBES / "player").glob("*.rs"):
        _write(folder / "player" / probe.name, probe.read_text())
    _write(folder / "player" / crates.MANIFEST, tomlkit.dumps(_PLAYER_MANIFEST))
    manifests = crates.manifests(side.path, set(side.checkout.tracked()))
    workspace = crates.workspace(plan.dependencies[0].folder, manifests)
    if (lock := side.path / workspace / "Cargo.lock").is_file():
        _write(folder / lock.name, lock.read_text())
    profiles = manifests[workspace].get("profile", {})
    manifest = {
        "package": {"name": "upnotch-harness", "version": "0.0.0", "edition": "2021"},
        "workspace": {},
        "bin": [{"name": name, "path": f"{name}.rs"} for name in ("traced", "timed")],
        "dependencies": {"upnotch-player": {"path": "player"}}
        | {each.package: _dependency(side, each) for each in plan.dependencies},
        "profile": profiles | {"traced": _TRACED_PROFILE, "timed": {"inherits": "bench", "panic": "unwind"}},
        "patch": _anchored(manifests[workspace].get("patch", {}), side.path / workspace),
    }
    _write(folder / crates.MANIFEST, tomlkit.dumps(manifest))


def _dependency(side: Side, dependency: Dependency) -> dict[str, Any]:
    table: dict[str, Any] = {"path": str(side.path / dependency.folder)}
    if dependency.features is not None:
        table |= {"default-features": False, "features": dependency.features}
    return table


def _anchored(table: Any, start: Path) -> Any:
    """Return a table of a manifest with its relative paths made absolute."""
    if not isinstance(table, dict):
        return table
    return {
        key: str(start / value) if key == "path" and isinstance(value, str) else _anchored(value, start)
        for key, value in table.items()
    }


def _write(file: Path, text: str) -> None:
    """Write a file unless it has this text, since cargo goes by the times of files."""
    if file.is_symlink() or not file.is_file() or file.read_bytes() != text.encode():
        file.parent.mkdir(parents=True, exist_ok=True)
        replace_file(file, text.encode())
