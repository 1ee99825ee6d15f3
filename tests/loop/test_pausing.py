"""Agents beside a measurement."""

import fcntl
import os
import time

import psutil
from support import wait_until

from upnotch.core.home import measure_lock
from upnotch.execution.child import Child
from upnotch.loop.pausing import AgentPauser, TurnControl


def test_only_a_busy_agent_is_paused_while_the_machine_measures_and_its_timeout_waits(tmp_path, monkeypatch):
    monkeypatch.setenv("UPNOTCH_HOME", str(tmp_path))
    pauser, busy, idle = AgentPauser(), TurnControl(), TurnControl()
    pauser.turns |= {busy, idle}

    def is_stopped(child):
        return [process.status() == psutil.STATUS_STOPPED for process in child.descendants()]

    with (
        Child(["sh", "-c", "(while :; do :; done); true"], tmp_path, os.environ, 60) as spinner,
        Child(["sleep", "601"], tmp_path, os.environ, 60) as sleeper,
        pauser.running(),
    ):
        busy.watch(spinner.pid)
        idle.watch(sleeper.pid)
        wait_until(lambda: busy.cpu_seconds > 0.3 and idle.credit_seconds > 0.09)
        assert is_stopped(spinner) == [False, False] and busy.watch(spinner.pid) == 0
        with measure_lock().open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            wait_until(lambda: is_stopped(spinner) == [True, True] and busy.watch(spinner.pid) > 0)
            used, started = busy.cpu_seconds, time.monotonic()
            time.sleep(1)
            assert busy.cpu_seconds - used < 0.2 * (time.monotonic() - started)
            assert is_stopped(sleeper) == [False]
        wait_until(lambda: is_stopped(spinner) == [False, False])
        with pauser.all_paused():
            wait_until(lambda: is_stopped(sleeper) == [True])
        wait_until(lambda: is_stopped(sleeper) == [False])
