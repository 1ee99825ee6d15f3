import pytest
from support import needs_sandbox

pytestmark = pytest.mark.slow


def test_a_far_faster_command_is_kept_and_a_far_slower_one_trips_the_guard(project):
    project.write("src/main.sh", "sleep 0.25\n")
    project.configure(measure={"kind": "time", "command": "sh src/main.sh"}, decide={"max_pairs": 60})
    assert project.baseline()["metric"] >= 0.25e9
    project.write("src/main.sh", "true\n")
    (benchmark,) = project.run("try", "no wait").kept()["benchmarks"]
    assert benchmark["unit"] == "ns" and benchmark["base"] >= 0.25e9
    project.write("src/main.sh", "sleep 0.25\n")
    project.run("try", "wait").expect("DISCARD", "guard_regression")
    project.write("src/main.sh", "exit 3\n")
    project.run("try", "give up").expect("CRASH", "measurement_failed", "exited with 3")


@needs_sandbox
def test_a_busy_command_runs_in_turns_and_is_charged_for_all_that_it_does(project):
    spin = "awk 'BEGIN {{ for (i = 0; i < {}; i++) x += i }}'".format
    project.write("src/main.sh", f"{spin(1_500_000)}; echo done")
    project.configure(measure={"kind": "time", "command": "sh src/main.sh"})
    project.baseline()
    # Sleep passes while a process is suspended, and the kernel's account leaves out a process that nobody waits for.
    orphan = f"({spin(9_000_000)} &) | cat"
    for slower in (f"{spin(100_000)}; sleep 0.7", orphan):
        project.write("src/main.sh", f"{slower}; echo done")
        project.run("try", slower).expect("DISCARD", "guard_regression")
    project.write("src/main.sh", f"{spin(300_000)}; echo done")
    project.run("try", "less work").kept()
