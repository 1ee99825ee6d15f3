"""Starts the command of `upnotch exec` in a built checkout, and makes its output fit for an agent to read."""

import os
import re
import socket
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import IO

from msgspec import structs

from upnotch.core import secrets
from upnotch.core.home import AGENT_FOLDER
from upnotch.core.text import plain
from upnotch.execution import shell
from upnotch.execution.child import Child, Finished
from upnotch.execution.executor import Launch, LocalExecutor
from upnotch.execution.side import Side
from upnotch.execution.tail import FIRST_BYTES
from upnotch.runs.exec import stdin

_STEP = "exec"
# Of each stream, this many characters of the start and of the end are shown.
_HEAD_CHARACTERS = 8_000
_TAIL_CHARACTERS = 16_000
# A single word with any of these is a line for the shell.
_SHELL_SYNTAX = re.compile(r"[\s|&;<>()$`*?]")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
# This script enters the folder that is its first argument, and becomes the command that the others name.
_ENTER_AND_RUN = 'mkdir -p "./$1" && cd "./$1" && shift && exec "$@"'


class SecretlessExecutor(LocalExecutor):
    """Starts processes with no secret in their variables. Hiding it in the output would not stop `base64`."""

    def start(self, launch: Launch, stdin: IO[bytes] | socket.socket | None, stdout: socket.socket | None) -> Child:
        env = {name: secrets.hide(value) for name, value in launch.env.items() if not secrets.is_key(name)}
        return super().start(structs.replace(launch, env=env), stdin, stdout)


def run(side: Side, words: Sequence[str], folder: str, seconds: float, chunks: stdin.Chunks) -> Finished:
    """Run the command in this folder of the side. Its output is plain, bounded, and has its secrets hidden."""
    argv = ["/bin/sh", "-c", _ENTER_AND_RUN, "upnotch", folder, *_as_argv(words)]
    read_end, write_end = os.pipe()
    with open(read_end, "rb") as pipe:
        threading.Thread(target=stdin.pour, args=(chunks, open(write_end, "wb")), daemon=True).start()  # noqa: SIM115
        child = side.with_timeout(_STEP, seconds).start(_STEP, argv, _variables(side, words), pipe)
    done = child.wait()
    first_of_stdout, first_of_stderr = child.first_output()
    return replace(done, stdout=bounded(first_of_stdout, done.stdout), stderr=bounded(first_of_stderr, done.stderr))


def _as_argv(words: Sequence[str]) -> list[str]:
    if len(words) == 1 and _SHELL_SYNTAX.search(words[0]):
        return ["/bin/sh", "-c", shell.for_sh(words[0])]
    return ["env", *words] if _ASSIGNMENT.match(words[0]) else list(words)


def _variables(side: Side, words: Sequence[str]) -> dict[str, str]:
    # A measured command may choose its input by the seed. Output that waits in a buffer is lost if time runs out.
    variables = {"UPNOTCH_SEED": "0", "PYTHONUNBUFFERED": "1"}
    if any(AGENT_FOLDER in word for word in words):
        # Python looks for imports beside the script, and a scratch script means those at the top of the project.
        folders = (side.environment().get("PYTHONPATH"), str(side.path))
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    return variables


def bounded(first: str, last: str) -> str:
    """Return what is shown of a stream, given its start and its end. They overlap unless it is very long."""
    if len(last) <= 2 * FIRST_BYTES:
        first = last = secrets.hide(plain(last))
        if len(last) <= _HEAD_CHARACTERS + _TAIL_CHARACTERS:
            return last
    else:
        # Secrets are hidden in more than is shown, so that no cut leaves half of one.
        first, last = secrets.hide(plain(first)), secrets.hide(plain(last[-FIRST_BYTES:]))
    head, tail = first[:_HEAD_CHARACTERS], last[-_TAIL_CHARACTERS:]
    # The cuts are moved to the ends of lines, where there are any.
    head = head.rpartition("\n")[0] or head
    tail = tail.partition("\n")[2] or tail
    return f"{head}\n[upnotch: the middle of this long output is left out. Print less, or filter it.]\n{tail}"
