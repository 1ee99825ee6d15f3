"""Go's test programs, built so that an edit to one function does not shift the speed of another.

A loop that straddles a 64-byte line can be several percent slower. From Go 1.25 every function can start a line. Before
that it starts a line or half of one, so each program is built twice, the second time with its code 32 bytes further on.
"""

import hashlib
import json
import re
import shlex
from pathlib import Path

from upnotch.core.text import trouble
from upnotch.execution.side import Side

_CAN_OVERLAY, _CAN_ALIGN = 16, 25
# Its name sorts first, and so its one short function comes first.
_SHIM, _SHIM_TEXT = "0upnotch.go", "package {}\n\nvar upnotchShim bool\n\nfunc init() {{ upnotchShim = true }}\n"
_OWN_PACKAGES = "{{if .Module}}{{if .Module.Main}}{{.Name}} {{.Dir}}{{end}}{{end}}"


def arguments(side: Side) -> tuple[list[str], list[str]]:
    """`measure.args`: those for `go test -c`, and after `-args` those for the program."""
    args = side.config.measure.args
    split = args.index("-args") if "-args" in args else len(args)
    return args[:split], args[split + 1 :]


def _release(side: Side) -> int:
    return int(found[1]) if (found := re.search(r"go1\.(\d+)", side.context.compiler_versions)) else 0


def _sets(side: Side, flag: str) -> bool:
    return flag in " ".join([side.environment().get("GOFLAGS", ""), *arguments(side)[0]])


def layouts(side: Side) -> int:
    return 2 if _CAN_OVERLAY <= _release(side) < _CAN_ALIGN and not _sets(side, "-overlay") else 1


def path(side: Side, package: str, layout: int) -> Path:
    return side.cache / "programs" / f"{hashlib.sha256(ascii(package).encode()).hexdigest()[:12]}-{layout}"


def build(side: Side, package: str, layouts: int = 1) -> None:
    flags = ["-ldflags=-funcalign=64"] * (_release(side) >= _CAN_ALIGN and not _sets(side, "-ldflags"))
    for layout in range(layouts):
        flags += [f"-overlay={_shifting(side, package)}"] if layout else []
        _go(side, package, "test", "-c", "-vet=off", "-o", str(path(side, package, layout)), *flags)


def _shifting(side: Side, package: str) -> Path:
    """An overlay that adds a function to the module's first package in the program."""
    listed = _go(side, package, "list", "-e", "-deps", "-test", "-f", _OWN_PACKAGES)
    name, _, folder = listed.strip().partition("\n")[0].partition(" ")
    (shim := side.tmp / _SHIM).write_text(_SHIM_TEXT.format(name), encoding="utf-8")
    (overlay := side.tmp / "overlay.json").write_text(
        json.dumps({"Replace": {f"{folder}/{_SHIM}": str(shim)} if name else {}})
    )
    return overlay


def _go(side: Side, package: str, *words: str) -> str:
    line = f"cd {shlex.quote(package)} && {shlex.join(['go', *words, *arguments(side)[0]])}"
    if not (done := side.shell("compile", line)).ok:
        raise side.failed("typecheck_failed", f"Building the benchmarks in {package}", done, trouble(done.output))
    return done.stdout
