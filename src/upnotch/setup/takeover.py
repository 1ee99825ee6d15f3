"""Takes over the settings of a repository that was set up for autor3search."""

import posixpath
import re
import shutil
import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from upnotch.core.config import Config, Percent
from upnotch.core.config_file import MAX_BYTES
from upnotch.core.errors import UsageError
from upnotch.core.text import one_line, some
from upnotch.repo.patterns import literal

THEIR_FILE = ".autor3search/config.toml"
_PROGRAM, _RESULTS = "program.upnotch.md", "results.upnotch.tsv"
_UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_NO_COUNTERPART = {
    ("count", "benchtime", "min_rounds", "stat"): "upnotch measures in pairs until the verdict is settled",
    ("hashseed",): "both sides of a pair share a hash seed, and it changes within a verdict",
    ("gc",): "the collector runs as in real use, unless a benchmark is marked `disable_gc=True`",
    ("gates",): "code that does not compile or import fails the tests or the measurement",
}


class _Settings(msgspec.Struct):
    """With autor3search's defaults, since those were in force."""

    benchmarks: list[str] = []
    scope: Annotated[list[Annotated[str, Meta(pattern=r"\S")]], Meta(min_length=1)] = msgspec.field(
        default_factory=lambda: ["./..."]
    )
    unfreeze: list[str] = []
    pythonpath: list[str] = []
    python: str = ""
    timeout: str = "15m"
    max_regress_pct: Percent = 5.0
    min_effect_pct: Annotated[float, Meta(ge=0, lt=100)] = 1.0


def apply(root: Path, config: Config, keep_scope: bool = False) -> list[str]:
    """Change `config`, if the repository has those settings, and return notes for the user."""
    if not (root / THEIR_FILE).is_file():
        return []
    written, theirs = _read(root / THEIR_FILE)
    notes, taken = [], [key for key in written if key in _Settings.__struct_fields__ and written[key] not in ("", [])]
    if keep_scope:
        taken = [key for key in taken if key != "scope"]
    else:
        config.scope = _scope(root, theirs.scope)
    config.measure.benchmarks = [_benchmark(root, entry) for entry in theirs.benchmarks] or ["*"]
    config.unfreeze += [literal(_inside("unfreeze", path)) for path in theirs.unfreeze]
    if theirs.pythonpath:  # relative, so that each side finds its own checkout
        config.measure.env["PYTHONPATH"] = ":".join(_inside("pythonpath", path) for path in theirs.pythonpath)
    if shutil.which(root / theirs.python if "/" in theirs.python else theirs.python):
        config.measure.python = theirs.python
    elif theirs.python:
        taken.remove("python")
        notes.append(f"Its `python`, {some([theirs.python])}, is not on this machine, so another was looked for.")
    config.timeout = _timeout(theirs.timeout)
    config.decide.max_regress_pct = theirs.max_regress_pct
    config.decide.min_effect_pct = None if theirs.min_effect_pct == 1 else theirs.min_effect_pct
    notes.insert(0, f"Took over from {THEIR_FILE}: {', '.join(taken) or 'its defaults'}.")
    for keys, why in _NO_COUNTERPART.items():
        if present := [f"`{key}`" for key in keys if key in written]:
            notes.append(f"No counterpart for {', '.join(present)}: {why}.")
    if unknown := written.keys() - {*_Settings.__struct_fields__, *(key for keys in _NO_COUNTERPART for key in keys)}:
        notes.append(f"Left out, as upnotch does not know them: {some(sorted(unknown))}.")
    return notes + _spare_files(root, config)


def _invalid(problem: str) -> UsageError:
    return UsageError(f"{THEIR_FILE}: {one_line(problem)}. Correct that, or move the file away to start without it.")


def _read(file: Path) -> tuple[dict[str, Any], _Settings]:
    if file.stat().st_size > MAX_BYTES:
        raise _invalid("the file is over 1 MB")
    try:
        written = tomllib.loads(file.read_bytes().decode("utf-8-sig"))
        return written, msgspec.convert(written, _Settings)
    except UnicodeDecodeError as error:
        raise _invalid(f"byte {error.start} is not UTF-8") from None
    except (OSError, tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise _invalid(str(error).replace("`$.", "`")) from None


def _inside(key: str, path: str) -> str:
    tidy = posixpath.normpath(path.replace("\\", "/"))
    if tidy.startswith("/") or tidy.split("/")[0] == ".." or "\0" in tidy:
        raise _invalid(f"`{key}` has {path!r}, which is not a path inside the repository")
    return tidy


def _scope(root: Path, entries: list[str]) -> list[str]:
    """There, `x/...`, `x/**` and `x/` are a whole folder, and a bare `x` is only the files directly in it."""
    whole, shallow = [], []
    for entry in entries:
        text = entry.strip().removeprefix("./")
        folder = re.sub(r"(^|/)(\.\.\.|\*\*)$|(?<=.)/$", "", text)
        path = _inside("scope", folder)
        if (root / path).is_file():
            whole.append(literal(path))
        elif "*" in path:
            whole.append(f"/{path}")
        elif folder != text:
            whole.append("*" if path == "." else f"{literal(path)}/")
        else:
            shallow.append("" if path == "." else literal(path))
    if shallow:  # only a pattern that names the files themselves can undo an exclusion
        whole = [pattern + "**" * pattern.endswith("/") for pattern in whole]
    # A later pattern wins, so each exclusion of subfolders comes before all that may lie below it.
    return [pattern for path in sorted(set(shallow)) for pattern in (f"{path}/*", f"!{path}/*/**")] + whole


def _benchmark(root: Path, entry: str) -> str:
    """From an argument for pytest."""
    file, colons, rest = entry.partition("::")
    file = _inside("benchmarks", file)
    if (root / file).is_dir():
        return "*" if file == "." else f"{file}/*"
    is_class = rest[:1].isupper() and "::" not in rest
    return f"{file}{colons}{rest}{'::*' * is_class}"


def _timeout(text: str) -> str:
    part = r"(\d+(?:\.\d+)?)(ns|us|ms|s|m|h)"
    seconds = sum(float(number) * _UNITS[unit] for number, unit in re.findall(part, text))
    if not re.fullmatch(f"(?:{part})+", text) or seconds < 0.001:
        raise _invalid(f'timeout = {text!r} is not a duration like "15m"')
    return f"{seconds:.3f}s" if re.search("[nu]s", text) else text


def _spare_files(root: Path, config: Config) -> list[str]:
    """Its files stay as they are, and upnotch's get other names."""
    notes = []
    if (root / config.program).is_file() and b"autor3search" in (root / config.program).read_bytes():
        notes.append(
            f"{config.program} tells an agent to call autor3search, and stays as it is. "
            f"Point your agent at {_PROGRAM}, and copy your own ideas there."
        )
        config.program = _PROGRAM
    if (root / config.results).is_file():
        notes.append(f"{config.results} stays as it is. upnotch logs to {_RESULTS}.")
        config.results = _RESULTS
    return notes
