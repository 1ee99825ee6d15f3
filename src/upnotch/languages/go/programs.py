"""Builds Go's test programs, so that an edit to one function does not shift the speed of another.

A loop that straddles a 64-byte line can be several percent slower. From Go 1.25 every function can start a line. Before
that it starts a line or half of one, so each program is built in two *layouts*: the second has its code 32 bytes
further on.

A *side* is the checkout in which a program is built, and a package is given by its folder, such as `./sums`.
"""

import hashlib
import json
import re
import shlex
from pathlib import Path
from typing import NamedTuple

from upnotch.core.text import trouble
from upnotch.execution.side import Side
from upnotch.languages.benchmark_ids import name_in_file

# Go 1.16 is the first with `-overlay`, which adds a file to a build without writing it into the checkout.
_FIRST_RELEASE_WITH_OVERLAY = 16
# Go 1.25 is the first whose linker has `-funcalign`.
_FIRST_RELEASE_WITH_ALIGNMENT = 25
# This file makes the second layout. Its name sorts first, so its one short function moves all the code after it.
_SHIFTING_FILE = "0upnotch.go"
_SHIFTING_SOURCE = "package {}\n\nvar upnotchShim bool\n\nfunc init() {{ upnotchShim = true }}\n"
# With this template, `go list` prints the name and the folder of each package that is the project's own.
_OWN_PACKAGES_TEMPLATE = "{{if .Module}}{{if .Module.Main}}{{.Name}} {{.Dir}}{{end}}{{end}}"
# These characters are special in Go's regular expressions.
_SPECIAL_CHARACTER = re.compile(r"[][.+*?(){}|^$\\]")


class GoArguments(NamedTuple):
    """`measure.args`, divided at `-args` as `go test` divides them."""

    for_build: list[str]
    for_program: list[str]


def arguments(side: Side) -> GoArguments:
    args = side.config.measure.args
    split = args.index("-args") if "-args" in args else len(args)
    return GoArguments(args[:split], args[split + 1 :])


def selecting(benchmark_id: str) -> list[str]:
    """Return the flags with which a test program runs this benchmark and no test."""
    parts = (_SPECIAL_CHARACTER.sub(r"\\\g<0>", part) for part in name_in_file(benchmark_id).split("/"))
    return ["-test.run=^$", "-test.bench=" + "/".join(f"^{part}$" for part in parts)]


def layout_count(side: Side) -> int:
    """Return in how many layouts each program has to be built for a fair comparison."""
    needs_shift = _FIRST_RELEASE_WITH_OVERLAY <= release(side) < _FIRST_RELEASE_WITH_ALIGNMENT
    return 2 if needs_shift and not user_sets(side, "-overlay") else 1


def path(side: Side, package: str, layout: int) -> Path:
    """Return where `build` puts a package's test program. The layouts are numbered from 0."""
    package_digest = hashlib.sha256(ascii(package).encode()).hexdigest()[:12]
    return side.cache / "programs" / f"{package_digest}-{layout}"


def build(side: Side, package: str, layouts: int = 1) -> None:
    """Build a package's test program once for each layout. `layouts` is their number."""
    flags = []
    if release(side) >= _FIRST_RELEASE_WITH_ALIGNMENT and not user_sets(side, "-ldflags"):
        flags.append("-ldflags=-funcalign=64")
    for layout in range(layouts):
        if layout > 0:
            flags.append(f"-overlay={_write_shifting_overlay(side, package)}")
        _run_go(side, package, "test", "-c", "-vet=off", "-o", str(path(side, package, layout)), *flags)


def release(side: Side) -> int:
    """Return the N of the installed Go 1.N, or 0 if it is not known."""
    version = re.search(r"go1\.(\d+)", side.context.compiler_versions)
    return int(version[1]) if version else 0


def user_sets(side: Side, flag: str) -> bool:
    """Whether the user gives this flag to the build, in which case upnotch must not replace it."""
    return flag in " ".join([side.environment().get("GOFLAGS", ""), *arguments(side).for_build])


def _write_shifting_overlay(side: Side, package: str) -> Path:
    """Write an overlay that adds a function to the module's first package in the program, and return its path."""
    listing = _run_go(side, package, "list", "-e", "-deps", "-test", "-f", _OWN_PACKAGES_TEMPLATE)
    first_line = listing.strip().partition("\n")[0]
    name, _, folder = first_line.partition(" ")
    source = side.tmp / _SHIFTING_FILE
    source.write_text(_SHIFTING_SOURCE.format(name), encoding="utf-8")
    replacements = {f"{folder}/{_SHIFTING_FILE}": str(source)} if name else {}
    overlay = side.tmp / "overlay.json"
    overlay.write_text(json.dumps({"Replace": replacements}))
    return overlay


def _run_go(side: Side, package: str, *words: str) -> str:
    """Run `go` in the package's folder with the user's build flags, and return what it prints."""
    command = shlex.join(["go", *words, *arguments(side).for_build])
    done = side.shell("compile", f"cd {shlex.quote(package)} && {command}")
    if not done.ok:
        raise side.failed("typecheck_failed", f"Building the benchmarks in {package}", done, trouble(done.output))
    return done.stdout
