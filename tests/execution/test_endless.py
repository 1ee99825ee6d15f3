import sys

import pytest

from upnotch.execution import endless, tree
from upnotch.execution.child import Child

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not tree.IS_VISIBLE, reason="needs /proc")]

LISTEN = "import socket, time; server = socket.create_server(('127.0.0.1', 0)); "


@pytest.mark.parametrize(
    ("program", "ending"),
    [
        (LISTEN + "server.accept()", "serves at a port"),
        ("import os; os.execlp('tail', 'tail', '-f', os.__file__)", "watches for files"),
        ("import os\nwhile True: os.read(0, 1)", "reading from stdin"),
        ("import time\nwhile True: print('METRIC a=1', flush=True); time.sleep(0.05)", "the same line"),
        ("import itertools\nfor n in itertools.count(): print(n)", "more than 1 MB"),
        (LISTEN + "time.sleep(2)", "exited with 0"),
        ("import time\nfor n in range(100): print('step', n, flush=True); time.sleep(0.02)", "exited with 0"),
    ],
)
def test_only_an_endless_command_is_ended(tmp_path, monkeypatch, program, ending):
    monkeypatch.setattr(endless, "_LOOK_EVERY_SECONDS", 0.2)
    monkeypatch.setattr(endless, "_PATIENCE_SECONDS", 0.8)
    child = Child([sys.executable, "-S", "-c", program], tmp_path, {"PATH": "/usr/bin:/bin"}, timeout=60)
    assert ending in child.wait(endless.watcher(child, 2**20)).ending
