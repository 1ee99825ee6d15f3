"""Profiles of compiled programs, from Linux's `perf`."""

import re
import shlex
import struct
from collections import Counter
from pathlib import Path

from upnotch.measure.worker import Stacks
from upnotch.rig import Side

_RECORD = "perf record -q -N -e cpu-clock:u -F 500 --call-graph dwarf,8192"
_FRAME = re.compile(r"^\s+([0-9a-f]+) \((.*)\)$", re.MULTILINE)
_PLACE = re.compile(r"^(.+)\n(.+):(\d+)(?: \(discriminator \d+\))?$", re.MULTILINE)
_LOADED = 1


def problem(side: Side) -> str:
    """Why there is no profile on this machine, if there is none."""
    if side.shell("profile", f"addr2line --version && {record('true', side.tmp / 'trial.perf')}").ok:
        return ""
    return "Rust has no profiler of its own, and `perf record` or `addr2line` does not run here"


def record(command: str, file: Path) -> str:
    return f"{_RECORD} -o {shlex.quote(str(file))} -- /bin/sh -c {shlex.quote(command)}"


def read(side: Side, file: Path, program: Path) -> tuple[Stacks, dict[tuple[str, int], tuple[str, int]]]:
    """The project's lines in each stack, inlined ones included, and the function of each line."""
    script = side.start("profile", ["perf", "script", "-i", str(file), "--no-inline", "-F", "ip,dso"]).wait().stdout
    segments, samples = _segments(program), Counter[tuple[int, ...]]()
    for frames in filter(None, map(_FRAME.findall, script.split("\n\n"))):
        offsets = [int(offset, 16) for offset, origin in frames if Path(origin).name == program.name]
        samples[tuple(at + shift for at in offsets for span, shift in segments if at in span)] += 1
    addresses = sorted({address for stack in samples for address in stack})
    (asked := side.tmp / "addresses").write_text("".join(f"{address:x}\n" for address in addresses))
    lookup = f"addr2line -a -f -i -C -e {shlex.quote(str(program))} < {shlex.quote(str(asked))}"
    answers = re.split(r"(?m)^0x[0-9a-f]+\n", side.start("profile", ["/bin/sh", "-c", lookup]).wait().stdout)[1:]
    lines: dict[int, list[tuple[str, int]]] = {}
    names: dict[tuple[str, int], str] = {}
    for address, answer in zip(addresses, answers, strict=False):
        for function, path, line in _PLACE.findall(answer):
            if Path(path).is_relative_to(side.path) and int(line):
                lines.setdefault(address, []).append(place := (str(Path(path).relative_to(side.path)), int(line)))
                names[place] = re.sub(r"::h[0-9a-f]{16}$", "", function)
    # Line tables do not say where a function starts. Its first line that was seen stands for that.
    first = {(path, name): line for (path, line), name in sorted(names.items(), reverse=True)}
    stacks = [(times, [line for at in stack for line in lines.get(at, [])]) for stack, times in samples.items()]
    return stacks, {place: (name, first[place[0], name]) for place, name in names.items()}


def _segments(program: Path) -> list[tuple[range, int]]:
    """perf gives places in the file, and addr2line takes addresses: each part of the file, and how far it is moved."""
    image = program.read_bytes()
    table, size, count = struct.unpack_from("<32xQ14xHH", image)
    headers = (struct.unpack_from("<I4xQQ8xQ", image, table + number * size) for number in range(count))
    return [(range(at, at + length), address - at) for kind, at, address, length in headers if kind == _LOADED]
