"""Writes the commands by which a reviewer repeats a branch's measurement, in a fresh clone that has only the branch.

upnotch's own files, such as its config and the benchmarks that `init` wrote, are not on the branch. So a script writes
them first.
"""

import base64
import os
import shlex
from typing import Any

import msgspec
import tomlkit

from upnotch import languages
from upnotch.core import notify_key, secrets
from upnotch.core.config import AUTO_BUILD, CONFIG_FILE, ORACLE_FILE, RUNNER_FILE, WRITTEN_BENCHMARKS
from upnotch.repo.git import Git
from upnotch.runs.export.branches import Branch, Export

# These settings are about one person's machine, or are only for the agent.
_LOCAL_KEYS = ("goal", "python", notify_key.KEY)


def by_upnotch(export: Export, branch: Branch) -> str:
    """Return the shell line that measures the branch again as the export has."""
    target = ["--target", export.run.target] if export.run.target else []
    return shlex.join(["upnotch", "compare", export.start.commit[:12], branch.commit[:12], *target])


def definition(export: Export) -> str:
    """Return a shell function for a measure that is too long to stand in the loop of `by_hand`, or else nothing."""
    measure = export.facts.survey.by_hand
    return f"measure() {{\n{measure}\n}}" if "\n" in measure else ""


def by_hand(export: Export, branch: Branch) -> str:
    """Return a script that runs the project's own measure on both commits, or nothing if there is no such command."""
    config = export.config
    measure = (
        "measure" if definition(export) else languages.kind_of(config).line_by_hand(config.measure, export.facts.survey)
    )
    if not measure:
        return ""
    if languages.kind_of(config).times_command:
        measure = f"time ({measure})"
    variables = [f"export {name}={shlex.quote(str(value))}" for name, value in config.measure.env.items()]
    build = "pip install -e ." if config.gates.build == AUTO_BUILD else config.gates.build
    # A subshell keeps a `cd` from the next command.
    steps = [
        f"({line})" if "cd " in line and not line.startswith("time (") else line for line in (build, measure) if line
    ]
    loop = f"for commit in {export.start.commit[:12]} {branch.commit[:12]}; do"
    steps = ["git checkout -q $commit", *steps, "git checkout -q -"]
    return "\n".join([*variables, loop, *(f"  {step}" for step in steps), "done"])


def missing_files(git: Git, export: Export, branch: Branch) -> dict[str, bytes]:
    """Return the files of upnotch's that the measurement has used and that the branch lacks, less their secrets."""
    on_branch = git.files(branch.commit)
    files = {}
    for path in (CONFIG_FILE, *WRITTEN_BENCHMARKS, RUNNER_FILE, ORACLE_FILE):
        used = export.start.laid_over.get(path)
        if used and used != on_branch.get(path):
            content = git.read("cat-file", "blob", used.oid)
            text = (
                _portable(content.decode("utf-8-sig"), export, branch) if path == CONFIG_FILE else os.fsdecode(content)
            )
            files[path] = os.fsencode(secrets.hide(text))
    return files


def script_for(files: dict[str, bytes]) -> str:
    """Return a shell script that writes these files."""
    lines = [f"mkdir -p {folder}" for folder in dict.fromkeys(map(os.path.dirname, files)) if folder]
    for path, content in files.items():
        text = content.decode(errors="replace").removeprefix("\ufeff").replace("\r\n", "\n").rstrip("\n")
        is_text = all(line.replace("\t", "").isprintable() for line in text.split("\n")) and "\ufffd" not in text
        text = text if is_text else base64.encodebytes(content).decode().rstrip("\n")
        end = "END"
        while end in text.split("\n"):
            end += "_"
        lines += [f"{'cat' if is_text else 'base64 -d'} > {path} <<'{end}'", text, end]
    return "\n".join(lines)


def _portable(config_text: str, export: Export, branch: Branch) -> str:
    """Return the config without its comments, and without what holds on this machine alone."""
    settings = _without_local(tomlkit.parse(config_text).unwrap())
    # `compare` takes the branch for one change, so that has to get the limits which hold for all keeps together.
    if len(branch.keeps) > 1:
        config = export.config
        own = settings.get("targets", {}).get(export.run.target, settings)
        if len(export.facts.survey.values) > 1:
            own.setdefault("decide", {})["max_regress_pct"] = config.decide.max_total_regress_pct
        for name, guard in config.guard_limits.items():
            limits = msgspec.structs.asdict(guard) | {"pct": guard.limit_in_all}
            own.setdefault("guards", {})[name] = {key: limit for key, limit in limits.items() if limit is not None}
    return tomlkit.dumps(settings)


def _without_local(table: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _without_local(value) if isinstance(value, dict) and key not in ("env", "guards") else value
        for key, value in table.items()
        if isinstance(value, dict) or key.lower() not in _LOCAL_KEYS
    }
