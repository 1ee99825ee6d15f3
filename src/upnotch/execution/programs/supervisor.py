"""Runs one command, times it, and ends all that it started, even if upnotch is killed.

Usage: supervisor.py SOCKET STEADY COMMAND...

SOCKET is the number of an inherited descriptor, and the command is killed when upnotch's end of it closes. When the
command has ended, five numbers are written there: its exit code, its time in ns, its peak memory in bytes, its CPU time
in ns, and whether it left a process running. A STEADY of 1 turns address randomisation off, so that timings repeat.
This is a small program of its own, so that upnotch's memory stays out of the command's peak.
"""

import _signal  # type: ignore[import-not-found]  # `signal` would double the start-up time
import _thread
import os
import sys
import time

# These are from <linux/prctl.h>, <linux/securebits.h> and <linux/personality.h>.
_PR_SET_DUMPABLE = 4
_PR_SET_SECUREBITS = 28
_PR_SET_CHILD_SUBREAPER = 36
_PR_CAP_AMBIENT = 47
_PR_CAP_AMBIENT_CLEAR_ALL = 4
_SECBIT_NOROOT_AND_LOCKED = 3
_ADDR_NO_RANDOMIZE = 0x40000
# With this score, the kernel picks the command first when memory runs out.
_HIGHEST_OOM_SCORE = "1000"
_REAP_SECONDS = 0.002
# The report on a command that could not be started has the shell's exit code for that.
_NOT_STARTED = b"127 0 0 0 0"


def _prepare_linux(steady: bool) -> None:
    """Set up this process, and so the command, which inherits from it."""
    import ctypes

    libc = ctypes.CDLL(None)
    libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # For root in the sandbox, each `exec` would ask for capabilities that it lacks, and turn randomisation back on.
    if os.getpid() == 1 and os.geteuid() == 0:
        libc.prctl(_PR_SET_SECUREBITS, _SECBIT_NOROOT_AND_LOCKED, 0, 0, 0)
        libc.prctl(_PR_CAP_AMBIENT, _PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)
    if steady:
        libc.personality(_ADDR_NO_RANDOMIZE)
    try:
        with open("/proc/self/oom_score_adj", "w") as file:
            file.write(_HIGHEST_OOM_SCORE)
    except OSError:
        pass
    # This keeps the command from reaching the socket through /proc.
    libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)


def _kill(pid: int) -> None:
    """Kill a process, or for a negative id a whole group. One that is gone already is no error."""
    try:  # noqa: SIM105  (contextlib is slow to import)
        os.kill(pid, _signal.SIGKILL)
    except OSError:
        pass


def _has_children() -> bool:
    """Reap the children that have ended, and say whether any is left."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _end_orphans() -> None:
    """Kill every process that the command has left. As the subreaper, this process has become their parent."""
    while _has_children():
        for pid in filter(str.isdigit, os.listdir("/proc")):
            try:
                with open(f"/proc/{pid}/stat", "rb") as file:
                    # The name is in brackets and may hold any character. After it come the state, the parent and the
                    # group.
                    _state, *numbers = file.read().rpartition(b")")[2].split()
                parent, group = map(int, numbers[:2])
            except (OSError, ValueError):
                continue
            if parent == os.getpid():
                # The orphan's whole group is killed, unless this process is in that group too.
                _kill(int(pid) if group == os.getpgrp() else -group)
        time.sleep(_REAP_SECONDS)


def main() -> None:
    socket = int(sys.argv[1])
    steady = sys.argv[2] == "1"
    command = sys.argv[3:]
    os.set_inheritable(socket, False)
    if sys.platform == "linux":
        _prepare_linux(steady)
    started = time.perf_counter_ns()
    try:
        # Python changes how these signals are handled, and the command has to get the defaults.
        restored = (_signal.SIGPIPE, _signal.SIGXFSZ, _signal.SIGINT)
        pid = os.posix_spawnp(command[0], command, os.environ, setpgroup=0, setsigdef=restored, setsigmask=())
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        os.write(socket, _NOT_STARTED)
        return

    def end_when_socket_closes() -> None:
        try:
            os.read(socket, 1)
        finally:
            _kill(-pid)
            _kill(pid)

    _thread.start_new_thread(end_when_socket_closes, ())
    _, status, usage = os.wait4(pid, 0)
    elapsed = time.perf_counter_ns() - started
    left_running = _has_children()
    _kill(-pid)
    _end_orphans()
    # macOS counts in bytes, and Linux in kilobytes.
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    cpu = int((usage.ru_utime + usage.ru_stime) * 1e9)
    os.write(socket, f"{os.waitstatus_to_exitcode(status)} {elapsed} {peak} {cpu} {int(left_running)}".encode())
    os._exit(0)


if __name__ == "__main__":
    main()
