"""The layout of pi-autoresearch: a script that prints METRIC lines, with its checks, a prompt, ideas and a log.

They lie in .auto/, or in the older layout beside the code as autoresearch.*. Only the script has to exist.
"""

import contextlib
import json
import os
import re
import shlex
from typing import Any, NamedTuple

from msgspec.structs import replace

from upnotch import languages
from upnotch.core.config import Direction
from upnotch.core.errors import UsageError
from upnotch.languages import layout
from upnotch.repo.git import Git
from upnotch.repo.patterns import literal
from upnotch.setup.layouts import documents, file_lists, past_results
from upnotch.setup.layouts.base import Folder, Layout, PastResult


class _Names(NamedTuple):
    measure: str
    checks: str
    prompt: str
    ideas: str
    log: str
    config: str


NAME = "pi-autoresearch"
_CURRENT = _Names(
    *(f".auto/{name}" for name in ("measure.sh", "checks.sh", "prompt.md", "ideas.md", "log.jsonl", "config.json"))
)
_OLDER = _Names(*(f"autoresearch.{ending}" for ending in ("sh", "checks.sh", "md", "ideas.md", "jsonl", "config.json")))
_MARKING_FILES = (_CURRENT.measure, _OLDER.measure, _CURRENT.config, _OLDER.config)
MARKS = "|".join(map(re.escape, _MARKING_FILES))

_TIME_UNIT = re.compile(r"[nuµμm]?s|secs?|(?:nano|micro|milli)?seconds|minutes", re.IGNORECASE)
_COMMITTED_RESULT = re.compile(
    r'\A\s*(?P<description>.*)(?s:.*)^Result: \{"status": ?"keep", ?"(?P<name>[^"]+)": ?(?P<value>[^,}]+)', re.MULTILINE
)
_DIRECTIONS: dict[str, Direction] = {"lower": "lower", "higher": "higher"}
_MOST_COMMITS = 500
_PRINTED_NAME = re.compile(r"METRIC\s+([\w.µ]+)=")


class _Log(NamedTuple):
    """The log's settings as its last config line leaves them, and its results."""

    config: dict[str, Any]
    results: list[PastResult]
    damaged_lines: list[int]


def is_in(folder: Folder) -> bool:
    return any(map(folder.has, _MARKING_FILES))


def read(start: Folder) -> Layout:
    folder, notes = _working_folder(start)
    names = _names(folder)
    prompt = folder.read(names.prompt)
    scripts = [name for name in (names.measure, names.checks) if folder.has(name)]
    log = _read_log(folder.read(names.log)) if folder.has(names.log) else _read_commits(folder, names.measure)
    log = log._replace(config=log.config if log.config.get("metricName") else _saved_settings(folder))
    metric, direction, unit = _metric(log, prompt, _with_printers(folder, folder.read(names.measure)))
    scope, off_limits = file_lists.read(folder, prompt)
    title = next((section.title for section in documents.sections(prompt) if section.level == 1), "")
    return Layout(
        command=_command(folder, names.measure),
        entry_points=[folder.path(names.measure)],
        judge=[folder.path(name) for name in scripts],
        their_files=[
            literal(place.prefix) + name for place in (start, folder) for name in (".auto/**", "autoresearch.*")
        ],
        metric=metric,
        direction=direction,
        # METRIC lines have no unit, so `baseline` could not tell from them that the number is a time.
        nature="time" if _TIME_UNIT.fullmatch(unit) else None,
        goal=re.sub(r"^autoresearch\W*", "", str(log.config.get("name") or title), flags=re.IGNORECASE),
        test=_command(folder, names.checks) if folder.has(names.checks) else "",
        scope=scope,
        off_limits=off_limits,
        carry=_untracked_helpers(folder, names),
        instructions={folder.path(name): folder.read(name) for name in (names.prompt, names.ideas)},
        past_results=log.results,
        log=folder.path(names.log) if folder.has(names.log) else "git's history",
        notes=[*notes, *past_results.note_on_damage(folder.path(names.log), log.damaged_lines)],
    )


def _working_folder(folder: Folder) -> tuple[Folder, list[str]]:
    """Follow `workingDir` in the config, which moves every other file and the commands."""
    name = next(filter(folder.has, (_CURRENT.config, _OLDER.config)), _CURRENT.config)
    try:
        wanted = json.loads(folder.read(name) or "{}").get("workingDir")
    except (ValueError, AttributeError):
        return folder, [f"{folder.path(name)} is not a JSON object, so it was not read."]
    if not isinstance(wanted, str):
        return folder, []
    place = (folder.root / folder.prefix / wanted).resolve()
    if place.is_dir() and place.is_relative_to(folder.root):
        return replace(folder, prefix=f"{place.relative_to(folder.root)}/".removeprefix("./")), []
    problem = f"`workingDir` in {folder.path(name)} is {wanted}, which is no folder of this repository"
    # A clone has the path of the machine that the config was written on.
    if folder.has(_CURRENT.measure) or folder.has(_OLDER.measure):
        return folder, [f"{problem}, so it was not followed."]
    raise UsageError(f"{problem}. Run `upnotch init` there, or correct it.")


def _names(folder: Folder) -> _Names:
    """Return the files in use. Those in .auto/ make the older ones stale, unless the user names the older script."""
    command = folder.options.command
    asks_for_older = _OLDER.measure in command and _CURRENT.measure not in command
    if folder.has(_CURRENT.measure) and not (asks_for_older and folder.has(_OLDER.measure)):
        return _CURRENT
    if not folder.has(_OLDER.measure):
        raise UsageError(
            f"{NAME} is set up in {folder.prefix or 'this repository'}, but there is no {_CURRENT.measure} and no "
            f"{_OLDER.measure}. Name the command that prints the number with `upnotch init --verify CMD`."
        )
    if folder.has(_CURRENT.measure):
        return _OLDER
    # Someone has moved a part of the files.
    return _Names(*(new if folder.has(new) else old for new, old in zip(_CURRENT, _OLDER, strict=True)))


def _command(folder: Folder, name: str) -> str:
    """Return the command that runs a script. People rarely commit it as executable."""
    path = folder.path(name)
    first_line, _, _ = (folder.root / path).read_bytes().partition(b"\n")
    is_for_shell = not first_line.startswith(b"#!") or re.search(rb"[/ ](ba)?sh\b", first_line)
    if is_for_shell and first_line.endswith(b"\r"):
        raise UsageError(
            f"{path} has Windows line ends (CRLF), which bash cannot run. Convert it, as with "
            f"`dos2unix {shlex.quote(path)}`, and commit it if git tracks it."
        )
    interpreter = "bash" if is_for_shell else first_line[2:].decode(errors="replace").removeprefix("/usr/bin/env ")
    return layout.inside(folder.prefix, f"{interpreter.strip().removeprefix('-S ')} {name}")


def _read_log(text: str) -> _Log:
    log = _Log({}, [], [])
    for number, line in enumerate(text.split("\n"), 1):
        try:
            entry = json.loads(line) if line.strip() else {}
        except (ValueError, RecursionError):
            entry = None
        if not isinstance(entry, dict):
            log.damaged_lines.append(number)
        elif entry.get("type") == "config":
            # Values of another metric cannot be compared with later ones, but what was tried is still worth knowing.
            if entry.get("metricName", log.config.get("metricName")) != log.config.get("metricName") and log.config:
                log.results[:] = [past._replace(value=None) for past in log.results]
            log.config.update({"bestDirection": None, **entry})
        elif "status" in entry:
            log.results.append(past_results.result(entry.get("description"), entry["status"], entry.get("metric")))
    return log


def _read_commits(folder: Folder, script: str) -> _Log:
    """Return the keeps that pi-autoresearch has committed since the script was added. A clone often lacks the log.

    Each has a line such as `Result: {"status": "keep", "total_ms": 12}`, in which the primary metric comes first.
    """
    if folder.path(script) not in folder.tracked:
        return _Log({}, [], [])
    git = Git(folder.root)
    added = git("log", "--max-count=1", "--diff-filter=A", "--format=%H", "--", folder.path(script))
    messages = git(
        "log", f"--max-count={_MOST_COMMITS}", "--grep=^Result: {", "--format=%B%x00", f"{added or 'HEAD'}..HEAD"
    )
    keeps = [match for message in reversed(messages.split("\0")) if (match := _COMMITTED_RESULT.search(message))]
    name = keeps[-1]["name"] if keeps else ""
    results = [
        past_results.result(keep["description"], "keep", keep["value"]) for keep in keeps if keep["name"] == name
    ]
    return _Log({"metricName": name}, results, [])


def _saved_settings(folder: Folder) -> dict[str, Any]:
    """Return the settings that a port of pi-autoresearch keeps in a JSON file of .auto/, and not in the log."""
    for file in sorted((folder.root / folder.prefix).glob(".auto/*.json")):
        with contextlib.suppress(ValueError, RecursionError):
            settings = json.loads(folder.read(f".auto/{file.name}"))
            if isinstance(settings, dict) and settings.get("metricName"):
                return {"bestDirection": settings.get("direction"), **settings}
    return {}


def _with_printers(folder: Folder, script: str) -> str:
    """Return the script's text, and after it that of each program which it names and which prints METRIC lines."""
    words = dict.fromkeys(re.findall(r"\.?\w[\w./-]*", script))
    names = [name for word in words for name in (word, f"{word.replace('.', '/')}.py")]
    programs = [name for name in names if name.endswith(languages.suffixes()) and folder.path(name) in folder.tracked]
    return "\n".join([script, *filter(_PRINTED_NAME.search, map(folder.read, programs))])


def _metric(log: _Log, prompt: str, script: str) -> tuple[str, Direction | None, str]:
    """Return the metric's name, direction and unit. The log comes first, then the prompt, then the script."""
    printed = list(dict.fromkeys(_PRINTED_NAME.findall(script)))
    stated = documents.primary_metric(prompt, printed) or documents.primary_metric(script, printed)
    stated_name, remark = stated or (printed[0] if len(printed) == 1 else "", "")
    logged_name = str(log.config.get("metricName") or "")
    # A log can outlive the script that it was written for.
    if logged_name and logged_name not in script and stated_name in printed:
        log, logged_name = _Log({}, [], []), ""
    name = logged_name or stated_name
    remark = remark if name == stated_name else ""
    direction = (
        _DIRECTIONS.get(str(log.config.get("bestDirection")).lower())
        or documents.direction_in(remark)
        or (documents.direction_of(name, f"{prompt}\n{script}") if name else None)
        or past_results.direction(log.results)
    )
    stated_unit = re.match(r"\W*\((\w+)", remark)
    return name, direction, str(log.config.get("metricUnit") or (stated_unit[1] if stated_unit else ""))


def _untracked_helpers(folder: Folder, names: _Names) -> list[str]:
    """Return patterns for the untracked files of the layout that measuring may need: all but documents and logs."""
    auto = folder.root / folder.prefix / ".auto"
    present = [f".auto/{name}" for name in sorted(os.listdir(auto))] if auto.is_dir() else []
    present += [name for name in folder.names() if name.startswith("autoresearch.")]
    unneeded = {names.prompt, names.ideas, names.log, names.config, ".auto/hooks", ".auto/__pycache__"}
    paths = [folder.path(name) for name in present if name not in unneeded and not name.endswith(".log")]
    return [literal(path) for path in paths if path not in folder.tracked]
