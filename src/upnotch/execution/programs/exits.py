"""Runs one command, and notes each program below it that ends with a failing exit code or a signal.

Usage: exits.py EVENTS COMMAND...

A shell or a script may hide how its children have ended, but their tracer is told. Only the starts and the ends of
processes are traced, and no system calls. Each note is appended to the file EVENTS as a line of JSON. Where tracing is
not allowed, the command runs all the same, and the note that says `traced` is missing.
"""

import contextlib
import ctypes
import json
import os
import signal
import sys
import time

# These are from <linux/ptrace.h> and <linux/wait.h>.
_CONT = 7
_SEIZE = 0x4206
_LISTEN = 0x4208
_FOLLOW_FORKS_THREADS_AND_EXECS = 0x1E
_EVENT_EXEC = 4
_EVENT_STOP = 128
_WAIT_FOR_ALL = 0x40000000
# A shell's exit code for a program that a signal has ended is this plus the signal.
_SIGNAL_BASE = 128
# A server that the command has killed as its last act ends within this time.
_LAST_WORDS_SECONDS = 0.05
_MOST_ARGUMENTS = 20
_LIBC = ctypes.CDLL(None)


def _ptrace(request: int, pid: int, data: int = 0) -> bool:
    return bool(_LIBC.ptrace(ctypes.c_long(request), ctypes.c_long(pid), None, ctypes.c_void_p(data)) == 0)


def _note(**fields: object) -> None:
    with open(sys.argv[1], "a", encoding="utf-8") as file:
        file.write(json.dumps(fields) + "\n")


def _start(command: list[str]) -> int:
    """Start the command, traced from its first instruction if that is allowed, and return its process id."""
    gate, release = os.pipe()
    pid = os.fork()
    if not pid:
        os.close(release)
        os.read(gate, 1)
        # Python ignores these, and the command has to get the defaults.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execvp(command[0], command)
    if sys.platform == "linux" and _ptrace(_SEIZE, pid, _FOLLOW_FORKS_THREADS_AND_EXECS):
        _note(part="traced")
    os.close(release)
    return pid


def _follow(pid: int, status: int, programs: dict[int, dict[str, object]]) -> None:
    """Act on one change of a process's state. `programs` has what each process runs, unless it is a mere fork."""
    if not os.WIFSTOPPED(status):
        program, code = programs.pop(pid, None), os.waitstatus_to_exitcode(status)
        if program and code:
            _note(part="exit", code=code, **program)
        return
    event, number = status >> 16, os.WSTOPSIG(status)
    if event == _EVENT_EXEC:
        with contextlib.suppress(OSError), open(f"/proc/{pid}/cmdline", "rb") as file:
            words = file.read().decode(errors="replace").split("\0")[:-1]
            programs[pid] = {"words": words[:_MOST_ARGUMENTS], "file": os.readlink(f"/proc/{pid}/exe")}
    # A process that was told to stop stays stopped, and any other signal is passed on.
    is_suspended = event == _EVENT_STOP and number != signal.SIGTRAP
    _ptrace(_LISTEN if is_suspended else _CONT, pid, 0 if event else number)


def main() -> None:
    root = _start(sys.argv[2:])
    flags = _WAIT_FOR_ALL if sys.platform == "linux" else 0
    programs: dict[int, dict[str, object]] = {}
    while True:
        pid, status = os.waitpid(-1, flags)
        _follow(pid, status, programs)
        if pid == root and not os.WIFSTOPPED(status):
            break
    deadline = time.monotonic() + _LAST_WORDS_SECONDS
    with contextlib.suppress(ChildProcessError):
        while time.monotonic() < deadline:
            pid, last_status = os.waitpid(-1, flags | os.WNOHANG)
            if pid:
                _follow(pid, last_status, programs)
    code = os.waitstatus_to_exitcode(status)
    sys.exit(code if code >= 0 else _SIGNAL_BASE - code)


if __name__ == "__main__":
    main()
