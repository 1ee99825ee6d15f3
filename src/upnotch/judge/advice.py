"""Says what would mend a baseline that fails, going by the error and by what the project has printed.

`upnotch baseline` first runs the user's own tests and measure in a side, which is a clean checkout inside a sandbox.
What works in their working tree may fail there, for want of an untracked file, a key or a service. Each `_on_...`
function looks for one cause, and returns its advice or an empty text.

A baseline is the unchanged commit that a run starts from, and candidates are the changes that are later judged against
it. A service is a port or a Unix socket of this machine, such as a database's.
"""

import json
import os
import re
from pathlib import Path

from upnotch import languages
from upnotch.core import secrets
from upnotch.core.config import CONFIG_FILE
from upnotch.core.home import home
from upnotch.core.text import plain, some
from upnotch.execution import needs, sandbox, services, toolchains
from upnotch.execution.context import Context
from upnotch.execution.executor import Access
from upnotch.execution.side import Side
from upnotch.repo import manifest
from upnotch.repo.artifacts import COMPILED
from upnotch.repo.patterns import CACHES

_NOT_THERE = re.compile(r"no such|not ?found|no module|cannot (import|open|find)|can't open|not exist", re.IGNORECASE)
_NO_CONNECTION = re.compile(r"connect|refused|sock", re.IGNORECASE)
_MISSING_RELATIVE_PATH = re.compile(r"No such file or directory: '([^/'][^']*)'")
# A failed command that is run again, to see which services it asks for, gets this long.
_SERVICE_SECONDS = 20
_MOST_HIDDEN_FILES = 5


def on_failure(side: Side, output: str, command: str) -> str:
    """Return the lines to add to an error's message. `command` is the shell command that failed, if one did."""
    context = side.context
    output = plain(output)
    lines = [f"This ran in a clean checkout; the whole log is {side.transcript.path}. Mend it, commit, and try again."]
    lines.append(_on_absent_files(side, output) or missing_packages(context, output))
    lines.append(_on_relative_paths(context, output))
    lines.append(_on_withheld_keys(context, f"{command}\n{output}"))
    if context.is_sandboxed:
        hint = sandbox.HINT if sandbox.may_explain(output) else ""
        lines.append(_on_closed_services(side, output, command) or _on_hidden_files(context, output) or hint)
    return "".join(f"\n{line}" for line in lines if line)


def on_sandbox(context: Context, output: str) -> list[str]:
    """Return what to tell the user of the sandbox after a baseline has passed. `output` is what its tests printed."""
    if not context.is_sandboxed:
        return []
    lines = []
    # These are the private paths that the sandbox lets in, since the project names them.
    readable = map(Path, context.facts.readable or ())
    at_home = [path for path in readable if path.is_relative_to(Path.home())]
    if private := [_from_home(path) for path in at_home if not path.is_relative_to(context.source.root)]:
        lines.append(f"Of your home folder, candidates can read your toolchain and {some(private, 20)}.")
    # A suite has the names of one test command's tests, by how they did at the baseline.
    suites = context.facts.suites.values()
    # `suite.outside` has the tests that pass only outside the sandbox.
    if any(suite.outside or (suite.failing and sandbox.may_explain(output)) for suite in suites):
        lines.append(_on_hidden_files(context, output) or sandbox.HINT)
    return lines


def missing_packages(context: Context, output: str) -> str:
    """Name the packages that the output shows to be missing, and say how to install them."""
    advice = [language.missing_packages(context, plain(output)) for language in languages.every()]
    for program in filter(None, (language.program for language in languages.every())):
        is_missed = re.search(rf"(?<![\w.-]){re.escape(program.name)}\W?: ((command )?not found|No such file)", output)
        if is_missed and not program.is_installed(os.environ):
            advice.append(toolchains.missing(program.name, program.installer).message)
    return " ".join(filter(None, advice))


def absent_files(side: Side, output: str) -> list[str]:
    """Return the user's untracked files and folders that the checkout lacks, and that `output` reports as missing."""
    config = side.config
    missed_words = set(re.findall(r"[\w-]+", _complaints(output)))
    # upnotch's own files, such as its config and the agent's instructions, are not what the project misses.
    own_files = (CONFIG_FILE, *config.all_instructions, *config.own_files)
    absent = []
    for path in side.context.source.paths("ls-files", "--others", "--directory"):
        # `CACHES` and `COMPILED` are gitignore patterns, and `in` asks whether they match the path.
        if path in CACHES or path in COMPILED or path in own_files or (side.path / path).exists():
            continue
        # Errors spell a file in many ways, so it is enough that they have each word of its name.
        if missed_words.issuperset(re.findall(r"[\w-]+", Path(path).stem)):
            absent.append(path)
    return absent


def _complaints(output: str) -> str:
    """Return the lines which say that something is not there."""
    return "\n".join(line for line in plain(output).splitlines() if _NOT_THERE.search(line))


def _from_home(path: Path) -> str:
    """Spell a path below the home folder with `~`."""
    return f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)


def _on_absent_files(side: Side, output: str) -> str:
    if not (absent := absent_files(side, output)):
        return ""
    return (
        f"A checkout lacks untracked files, such as {some(absent)}. "
        "Commit them, add them to `carry`, or have a `build` gate make them."
    )


def _on_relative_paths(context: Context, output: str) -> str:
    """Advise on a relative path that was not found, where a tracked file in a deeper folder ends with that path."""
    endings = tuple(f"/{path}" for path in _MISSING_RELATIVE_PATH.findall(output))
    if not (further_down := [path for path in context.source.paths("ls-files") if path.endswith(endings)]):
        return ""
    return (
        f"The measure runs from the repository's root, so a relative path does not find {some(further_down, 1)}. "
        "Build the path from `__file__`, or start the command with `cd`."
    )


def _on_withheld_keys(context: Context, text: str) -> str:
    """Name the variables that `text` mentions, and that project code does not get because they may hold keys."""
    withheld = [name for name in os.environ if secrets.is_key(name) and name not in context.config.pass_env]
    if not (missed := [name for name in withheld if name in text]):
        return ""
    return f"{some(missed)} may be a key, so project code does not get it. To pass it on, list it in `pass_env`."


def _on_hidden_files(context: Context, output: str) -> str:
    """Name the files that `output` reports as missing, though they exist outside the sandbox."""
    # `needs.named_in` finds the existing paths that a text names. `home()` is upnotch's own folder of state.
    missed = [path for path in needs.named_in(_complaints(output)) if not path.is_relative_to(home())]
    # A path is too wide if showing it would open a whole private place, such as the home folder.
    hidden = [path for path in missed if context.sandbox.hides(path) and not context.sandbox.is_too_wide(path)]
    if not (paths := list(map(_from_home, hidden[:_MOST_HIDDEN_FILES]))):
        return ""
    return (
        f"The sandbox hides {some(paths)}. If candidates may read that, put `sandbox_read = {json.dumps(paths)}` at "
        "the top of upnotch.toml; `sandbox_write` lets them write too."
    )


def _on_closed_services(side: Side, output: str, command: str) -> str:
    """Start the failed command again with this machine's services in reach, to see which of them it asks for."""
    config = side.config
    # With `sandbox = "required"`, nothing may run with more access than the config gives.
    if not command or config.sandbox == "required" or not (_NO_CONNECTION.search(output) and services.running()):
        return ""
    # With this access, connections go through a relay, which notes each service that is used.
    served = side.unlogged().with_access(Access.SERVICES).with_timeout("services", _SERVICE_SECONDS)
    used = served.shell("services", command).services
    manifest.remove_folder(side.tmp)
    if not (new := [service for service in used if service not in config.sandbox_connect]):
        return ""
    setting = services.advice([*config.sandbox_connect, *new])
    return f"It needs {services.describe(new)} of this machine, which the sandbox keeps from it. {setting}"
