"""Reads the log of a baseline that failed, and says what would mend it."""

import json
import os
import re
from pathlib import Path

from upnotch import keys
from upnotch.config import CONFIG_FILE
from upnotch.home import home
from upnotch.process import dependencies, needs, sandbox, services, shell
from upnotch.repo import manifest
from upnotch.repo.patterns import CACHES
from upnotch.repo.store import COMPILED
from upnotch.rig import Reach, Rig
from upnotch.text import some

_NOT_THERE = re.compile(r"no such|not ?found|no module|cannot (import|open|find)|can't open|not exist", re.IGNORECASE)
_NO_CONNECTION = re.compile(r"connect|refused|sock", re.IGNORECASE)
_SERVICE_SECONDS = 20


def absent_files(rig: Rig) -> list[str]:
    """Untracked files and folders of the user's that the log speaks of, and that a checkout lacks."""
    log = rig.transcript.text
    complaints = "\n".join(line for line in log.splitlines() if _NOT_THERE.search(line))
    words = set(re.findall(r"[\w-]+", complaints))
    others = [path for path in rig.source.paths("ls-files", "--others", "--directory") if path not in CACHES]
    absent = (path for path in others if not (rig.base.path / path).exists() and path not in COMPILED)
    own = (CONFIG_FILE, *rig.config.all_instructions, *rig.config.own_files)
    return [path for path in absent if path not in own and words >= set(re.findall(r"[\w-]+", Path(path).stem))]


def missing_packages(rig: Rig) -> str:
    """Those that the log speaks of, and how to install them."""
    log = rig.transcript.text
    return dependencies.advice(rig.python, rig.source.root, rig.facts.import_roots, log) if rig.python else ""


def on_sandbox(rig: Rig) -> list[str]:
    """What a baseline that has passed says of the sandbox."""
    if not rig.sandboxed:
        return []
    found = []
    if private := [path for path in rig.facts.readable or () if _is_at_home(rig, Path(path))]:
        found.append(f"Of your home folder, candidates can read your toolchain and {some(map(_short, private), 20)}.")
    suites = rig.facts.suites.values()
    if any(suite.outside or (suite.failing and sandbox.may_explain(rig.transcript.text)) for suite in suites):
        found.append(_hidden_files(rig) or sandbox.HINT)
    return found


def _is_at_home(rig: Rig, path: Path) -> bool:
    return path.is_relative_to(Path.home()) and not path.is_relative_to(rig.source.root)


def _short(path: str | Path) -> str:
    return f"~/{Path(path).relative_to(Path.home())}" if Path(path).is_relative_to(Path.home()) else str(path)


def _hidden_files(rig: Rig) -> str:
    """Name the files that the log misses, and that are there outside the sandbox."""
    complaints = "\n".join(line for line in rig.transcript.text.splitlines() if _NOT_THERE.search(line))
    view = rig.sandbox(rig.base.path)
    hidden = [path for path in needs.named_in(complaints) if view.hides(path) and not view.is_too_wide(path)]
    if not (paths := [_short(path) for path in hidden if not path.is_relative_to(home())][:5]):
        return ""
    return (
        f"The sandbox hides {some(paths)}. If candidates may read that, put `sandbox_read = {json.dumps(paths)}` at "
        "the top of upnotch.toml; `sandbox_write` lets them write too."
    )


def _closed_services(rig: Rig) -> str:
    """Start the failed command again with this machine's services in reach, to see which of them it asks for."""
    may_try = rig.config.sandbox != "required" and _NO_CONNECTION.search(rig.transcript.text) and services.running()
    if not (rig.last_failure and may_try):
        return ""
    side, command = rig.last_failure
    side.limits["services"] = _SERVICE_SECONDS
    with side.reaching(Reach.SERVICES):
        used = side.start("services", ["/bin/sh", "-c", shell.for_sh(command)]).wait().services
    manifest.remove_folder(side.tmp)
    if not (new := [service for service in used if service not in rig.config.sandbox_connect]):
        return ""
    return f"It needs {services.describe(new)} of this machine, which the sandbox keeps from it. " + services.advice(
        [*rig.config.sandbox_connect, *new]
    )


def on_failure(rig: Rig) -> str:
    lines = [f"This ran in a clean checkout; the whole log is {rig.transcript.path}. Mend it, commit, and try again."]
    if absent := absent_files(rig):
        lines.append(
            f"A checkout lacks untracked files, such as {some(absent)}. "
            "Commit them, add them to `carry`, or have a `build` gate make them."
        )
    elif missing := missing_packages(rig):
        lines.append(missing)
    log = rig.transcript.text
    wanted = tuple(f"/{path}" for path in re.findall(r"No such file or directory: '([^/'][^']*)'", log))
    if below := [path for path in rig.source.paths("ls-files") if path.endswith(wanted)]:
        lines.append(
            f"The measure runs from the repository's root, so a relative path does not find {some(below, 1)}. "
            "Build the path from `__file__`, or start the command with `cd`."
        )
    if withheld := [
        name for name in os.environ if keys.is_key(name) and name not in rig.config.pass_env and name in log
    ]:
        lines.append(
            f"{some(withheld)} may be a key, so project code does not get it. To pass it on, list it in `pass_env`."
        )
    if rig.sandboxed and (closed := _closed_services(rig) or _hidden_files(rig)):
        lines.append(closed)
    elif rig.sandboxed and sandbox.may_explain(log):
        lines.append(sandbox.HINT)
    return "".join(f"\n{line}" for line in lines)
