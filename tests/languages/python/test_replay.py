import signal
import subprocess
import sys

SCRIPT = """
import signal
from upnotch.languages.python.probes.watchdog import Watchdog

watchdog = Watchdog()
watchdog.start(0.05, risky=True)
import heavy
print("imported", flush=True)
watchdog.start(0.05, risky=True)
signal.alarm(0)  # the wall clock's timer
sum(range(10**18))
"""


def test_a_call_stuck_in_c_on_a_huge_number_ends_at_its_cpu_limit_and_an_import_does_not(tmp_path):
    spin = "import time\nend = time.process_time() + 0.15\nwhile time.process_time() < end: pass\n"
    (tmp_path / "heavy.py").write_text(spin)
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.returncode) == ("imported\n", -signal.SIGPROF)
