"""Reads the log of a baseline that failed, and says what would mend it."""

import os
import re
from pathlib import Path

from upnotch import keys
from upnotch.config import CONFIG_FILE
from upnotch.process import dependencies, sandbox
from upnotch.repo.patterns import CACHES
from upnotch.repo.store import COMPILED
from upnotch.rig import Rig
from upnotch.text import some

_NOT_THERE = re.compile(r"no such|not ?found|no module|cannot (import|open|find)|can't open|not exist", re.IGNORECASE)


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
    is_failing = any(suite.failing for suite in rig.facts.suites.values())
    return [sandbox.HINT] if is_failing and rig.sandboxed and sandbox.may_explain(rig.transcript.text) else []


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
    if rig.sandboxed and sandbox.may_explain(log):
        lines.append(sandbox.HINT)
    return "".join(f"\n{line}" for line in lines)
