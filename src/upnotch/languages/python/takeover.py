"""Takes over the settings of a repository that was set up for autor3search, another tool of this sort.

`init` calls `apply`, so that a user who switches keeps their scope, benchmarks and limits. "Their" in this file means
autor3search's. `literal` turns a path into a pattern that matches only that path.
"""

import posixpath
import re
import shutil
import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from upnotch.core.config import Config, Percent
from upnotch.core.config_file import MAX_BYTES
from upnotch.core.errors import UsageError
from upnotch.core.text import one_line, some
from upnotch.repo.patterns import literal

THEIR_FILE = ".autor3search/config.toml"
# upnotch's files get these names where the other tool's files have the usual ones.
_OWN_PROGRAM = "program.upnotch.md"
_OWN_RESULTS = "results.upnotch.tsv"
_THEIR_MIN_EFFECT_PERCENT = 1.0
# This matches one number with its unit. The duration `1m30s` has two parts.
_DURATION_PART = r"(\d+(?:\.\d+)?)(ns|us|ms|s|m|h)"
_SECONDS_PER_UNIT = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
# This matches the end of `x/...`, `x/**` and `x/`.
_WHOLE_FOLDER_ENDING = re.compile(r"(^|/)(\.\.\.|\*\*)$|(?<=.)/$")
# These keys are not taken over, each for the reason given.
_NO_COUNTERPART = {
    ("count", "benchtime", "min_rounds", "stat"): "upnotch measures in pairs until the verdict is settled",
    ("hashseed",): "both sides of a pair share a hash seed, and it changes within a verdict",
    ("gc",): "the collector runs as in real use, unless a benchmark is marked `disable_gc=True`",
    ("gates",): "code that does not compile or import fails the tests or the measurement",
}


class _Settings(msgspec.Struct, frozen=True):
    """The keys that are taken over. The defaults are autor3search's, since those were in force."""

    benchmarks: list[str] = []
    scope: Annotated[list[Annotated[str, Meta(pattern=r"\S")]], Meta(min_length=1)] = msgspec.field(
        default_factory=lambda: ["./..."]
    )
    unfreeze: list[str] = []
    pythonpath: list[str] = []
    python: str = ""
    timeout: str = "15m"
    max_regress_pct: Percent = 5.0
    min_effect_pct: Annotated[float, Meta(ge=0, lt=100)] = _THEIR_MIN_EFFECT_PERCENT


def apply(root: Path, config: Config, keep_scope: bool = False) -> tuple[Config, list[str]]:
    """Return the config with autor3search's settings, if the repository has its file, and notes for the user.

    With `keep_scope`, the config's own scope stays.
    """
    if not (root / THEIR_FILE).is_file():
        return config, []
    written, theirs = _read(root / THEIR_FILE)
    taken = [key for key, value in written.items() if key in _Settings.__struct_fields__ and value not in ("", [])]
    if keep_scope:
        taken = [key for key in taken if key != "scope"]
    else:
        config = replace(config, scope=_scope(root, theirs.scope))
    config = _with_settings(root, config, theirs)

    notes = []
    if shutil.which(root / theirs.python if "/" in theirs.python else theirs.python):
        config = replace(config, measure=replace(config.measure, python=theirs.python))
    elif theirs.python:
        taken.remove("python")
        notes.append(f"Its `python`, {some([theirs.python])}, is not on this machine, so another was looked for.")
    config, file_notes = _sparing_their_files(root, config)
    summary = f"Took over from {THEIR_FILE}: {', '.join(taken) or 'its defaults'}."
    return config, [summary, *notes, *_notes_on_other_keys(written), *file_notes]


def _with_settings(root: Path, config: Config, theirs: _Settings) -> Config:
    """Return the config with all of their settings but the scope and the interpreter."""
    benchmarks = [_benchmark_pattern(root, entry) for entry in theirs.benchmarks] or ["*"]
    # `unfreeze` names the tests and benchmarks that experiments may edit after all.
    unfreeze = [*config.unfreeze, *(literal(_inner_path("unfreeze", path)) for path in theirs.unfreeze)]
    env = dict(config.measure.env)
    if theirs.pythonpath:
        # The paths stay relative, so that each side finds its own checkout.
        env["PYTHONPATH"] = ":".join(_inner_path("pythonpath", path) for path in theirs.pythonpath)
    # Their default is not taken over, so that upnotch's own default applies.
    min_effect = None if theirs.min_effect_pct == _THEIR_MIN_EFFECT_PERCENT else theirs.min_effect_pct
    return replace(
        config,
        unfreeze=unfreeze,
        timeout=_timeout(theirs.timeout),
        measure=replace(config.measure, benchmarks=benchmarks, env=env),
        decide=replace(config.decide, max_regress_pct=theirs.max_regress_pct, min_effect_pct=min_effect),
    )


def _notes_on_other_keys(written: dict[str, Any]) -> list[str]:
    notes = []
    unknown = written.keys() - set(_Settings.__struct_fields__)
    for keys, reason in _NO_COUNTERPART.items():
        unknown -= set(keys)
        if present := [f"`{key}`" for key in keys if key in written]:
            notes.append(f"No counterpart for {', '.join(present)}: {reason}.")
    if unknown:
        notes.append(f"Left out, as upnotch does not know them: {some(sorted(unknown))}.")
    return notes


def _invalid(problem: str) -> UsageError:
    return UsageError(f"{THEIR_FILE}: {one_line(problem)}. Correct that, or move the file away to start without it.")


def _read(file: Path) -> tuple[dict[str, Any], _Settings]:
    """Return the file's keys as they are written, and the settings that they amount to."""
    if file.stat().st_size > MAX_BYTES:
        raise _invalid("the file is over 1 MB")
    try:
        written = tomllib.loads(file.read_bytes().decode("utf-8-sig"))
        return written, msgspec.convert(written, _Settings)
    except UnicodeDecodeError as error:
        raise _invalid(f"byte {error.start} is not UTF-8") from None
    except (OSError, tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise _invalid(str(error).replace("`$.", "`")) from None


def _inner_path(key: str, path: str) -> str:
    """Return `path` in its plainest form, or raise if it leads out of the repository. `key` names its setting."""
    plain = posixpath.normpath(path.replace("\\", "/"))
    if plain.startswith("/") or plain.split("/")[0] == ".." or "\0" in plain:
        raise _invalid(f"`{key}` has {path!r}, which is not a path inside the repository")
    return plain


def _scope(root: Path, entries: list[str]) -> list[str]:
    """Translate their scope. There, `x/...`, `x/**` and `x/` are a whole folder, and `x` only the files right in it."""
    patterns = []
    shallow_folders = set()
    for entry in entries:
        text = entry.strip().removeprefix("./")
        without_ending = _WHOLE_FOLDER_ENDING.sub("", text)
        path = _inner_path("scope", without_ending)
        if (root / path).is_file():
            patterns.append(literal(path))
        elif "*" in path:
            patterns.append(f"/{path}")
        elif without_ending != text:
            patterns.append("*" if path == "." else f"{literal(path)}/")
        else:
            shallow_folders.add("" if path == "." else literal(path))
    if not shallow_folders:
        return patterns
    # A later pattern wins, so each exclusion of subfolders comes before all that may lie below it.
    scope = []
    for folder in sorted(shallow_folders):
        # These two take all that is in the folder, and then exclude all that is in its subfolders.
        scope += [f"{folder}/*", f"!{folder}/*/**"]
    # `a/b/` would not bring back the files that `!a/*/**` has excluded, so it is written as `a/b/**`.
    return scope + [f"{pattern}**" if pattern.endswith("/") else pattern for pattern in patterns]


def _benchmark_pattern(root: Path, argument: str) -> str:
    """Translate an argument for pytest, which names a folder, a file, a class or a function."""
    path, separator, name = argument.partition("::")
    path = _inner_path("benchmarks", path)
    if (root / path).is_dir():
        return "*" if path == "." else f"{path}/*"
    is_class = name[:1].isupper() and "::" not in name
    return f"{path}::{name}::*" if is_class else f"{path}{separator}{name}"


def _timeout(text: str) -> str:
    """Translate their duration. upnotch has no unit below the millisecond."""
    seconds = sum(float(number) * _SECONDS_PER_UNIT[unit] for number, unit in re.findall(_DURATION_PART, text))
    if not re.fullmatch(f"(?:{_DURATION_PART})+", text) or seconds < _SECONDS_PER_UNIT["ms"]:
        raise _invalid(f'timeout = {text!r} is not a duration like "15m"')
    return f"{seconds:.3f}s" if re.search("[nu]s", text) else text


def _sparing_their_files(root: Path, config: Config) -> tuple[Config, list[str]]:
    """Return a config that gives upnotch's files other names where theirs are in the way, and notes on that."""
    notes = []
    if (root / config.program).is_file() and b"autor3search" in (root / config.program).read_bytes():
        notes.append(
            f"{config.program} tells an agent to call autor3search, and stays as it is. "
            f"Point your agent at {_OWN_PROGRAM}, and copy your own ideas there."
        )
        config = replace(config, program=_OWN_PROGRAM)
    if (root / config.results).is_file():
        notes.append(f"{config.results} stays as it is. upnotch logs to {_OWN_RESULTS}.")
        config = replace(config, results=_OWN_RESULTS)
    return config, notes
