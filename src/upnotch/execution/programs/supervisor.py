"""Runs one command, times it, and ends all that it started, even if upnotch is killed.

Usage: supervisor.py SOCKET STEADY COMMAND... The command is ended when SOCKET closes. Otherwise its exit code,
time, peak memory, CPU time and whether it left a process running are written there. Being small keeps upnotch's own
memory out of that peak.
"""

import _signal  # type: ignore[import-not-found]  # `signal` would double the start-up time
import _thread
import os
import sys
import time

_PR_SET_DUMPABLE, _PR_SET_CHILD_SUBREAPER, _ADDR_NO_RANDOMIZE = 4, 36, 0x40000
_PR_SET_SECUREBITS, _NO_ROOT_FOR_GOOD, _PR_CAP_AMBIENT, _CLEAR_ALL = 28, 3, 47, 4


def _prepare_linux(steady: bool) -> None:
    import ctypes

    libc = ctypes.CDLL(None)
    libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # Root in the sandbox. Each `exec` would reach for capabilities that it lacks, which turns randomisation back on.
    if os.getpid() == 1 and os.geteuid() == 0:
        libc.prctl(_PR_SET_SECUREBITS, _NO_ROOT_FOR_GOOD, 0, 0, 0)
        libc.prctl(_PR_CAP_AMBIENT, _CLEAR_ALL, 0, 0, 0)
    if steady:
        libc.personality(_ADDR_NO_RANDOMIZE)
    try:
        with open("/proc/self/oom_score_adj", "w") as file:
            file.write("1000")
    except OSError:
        pass
    # So that the command cannot reach the socket through /proc.
    libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)


def _kill(pid: int) -> None:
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
    """As the subreaper, this process inherits every descendant, whatever session it has moved to."""
    while _has_children():
        for pid in filter(str.isdigit, os.listdir("/proc")):
            try:
                with open(f"/proc/{pid}/stat", "rb") as file:
                    parent, group = map(int, file.read().rpartition(b")")[2].split()[1:3])
            except (OSError, ValueError):
                continue
            if parent == os.getpid():
                _kill(int(pid) if group == os.getpgrp() else -group)
        time.sleep(0.002)


def main() -> None:
    socket, steady, command = int(sys.argv[1]), sys.argv[2] == "1", sys.argv[3:]
    os.set_inheritable(socket, False)
    if sys.platform == "linux":
        _prepare_linux(steady)
    started = time.perf_counter_ns()
    try:
        restored = (_signal.SIGPIPE, _signal.SIGXFSZ, _signal.SIGINT)
        pid = os.posix_spawnp(command[0], command, os.environ, setpgroup=0, setsigdef=restored, setsigmask=())
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        os.write(socket, b"127 0 0 0 0")
        return

    def watch() -> None:
        try:
            os.read(socket, 1)
        finally:
            _kill(-pid)
            _kill(pid)

    _thread.start_new_thread(watch, ())
    _, status, usage = os.wait4(pid, 0)
    elapsed = time.perf_counter_ns() - started
    left_running = _has_children()
    _kill(-pid)
    _end_orphans()
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    cpu = int((usage.ru_utime + usage.ru_stime) * 1e9)
    os.write(socket, f"{os.waitstatus_to_exitcode(status)} {elapsed} {peak} {cpu} {int(left_running)}".encode())
    os._exit(0)


if __name__ == "__main__":
    main()
