import os
import subprocess
import sys

# The fence's audit hook cannot be removed again, so it gets a process of its own.
SCRIPT = """
from upnotch.languages.python.probes.player import CasePlayer

async def answer():
    return 42

player = CasePlayer(sandboxed=False)
for armed in (False, True):
    player.fence.armed = armed
    print(player.finish(answer(), {}), player.fence.armed)
player.fence.armed = False
"""


def test_finishing_a_coroutine_leaves_the_fence_as_it_was(tmp_path):
    env = os.environ | {"TMPDIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", SCRIPT], env=env, capture_output=True, text=True)
    assert done.stdout.split() == ["42", "False", "42", "True"], done.stderr
