"""GPUs, with a stand-in for nvidia-smi. A GPU's memory is a file lock, and a process that finds it taken fails."""

import contextlib
import json
import signal
import sqlite3
import subprocess
import sys

import pytest
from lanes import agents, outcomes, parts, saved
from support import FAST_START, Project, needs, needs_sandbox, wait_until

from upnotch.core.config import Config, Measure
from upnotch.core.errors import UsageError
from upnotch.execution.gpus import inventory, lease
from upnotch.verdict.facts import GpuUse

ALIKE = "".join(f"GPU {number}: NVIDIA A30 (UUID: GPU-{name * 4}-1)\n" for number, name in enumerate("abcd"))
MIXED = "GPU 0: NVIDIA T400 (UUID: GPU-aaaa-1)\nGPU 1: NVIDIA A30 (UUID: GPU-bbbb-1)\n"
MIG = """\
GPU 0: NVIDIA A30 (UUID: GPU-aaaa-1)
  MIG 2g.12gb     Device  0: (UUID: MIG-1111-1)
  MIG 1g.6gb      Device  1: (UUID: MIG-2222-1)
  MIG 1g.6gb      Device  2: (UUID: MIG-3333-1)
"""
TWO = "".join(ALIKE.splitlines(keepends=True)[:2])
CUDA = "CUDA_VISIBLE_DEVICES"


@pytest.fixture
def allot(monkeypatch):
    for name in (*inventory.VARIABLES, "CUDA_DEVICE_ORDER"):
        monkeypatch.delenv(name, raising=False)

    def allotments(gpus, use, **env):
        monkeypatch.setattr(inventory, "listed", lambda: inventory.parse_nvidia(gpus) if type(gpus) is str else gpus)
        return lease.allotments(Config(measure=Measure(env=env)), use)

    return allotments


@pytest.mark.parametrize(
    ("listing", "use", "setting", "assigned"),
    [
        (ALIKE, GpuUse(1), None, ["0", "1", "2", "3"]),
        (ALIKE, GpuUse(1), "3, 1", ["3", "1"]),
        (ALIKE, GpuUse(1), "2,0,-1,1", ["2", "0"]),
        (ALIKE, GpuUse(1), "GPU-cc,GPU-bbbb-1", ["GPU-cccc-1", "GPU-bbbb-1"]),
        (ALIKE, GpuUse(2), None, ["0,1", "2,3"]),
        (ALIKE, GpuUse(3), None, ["0,1,2"]),
        (ALIKE, GpuUse("all"), "1,2", [None]),
        (ALIKE, GpuUse(1), 2, [None]),
        (ALIKE, GpuUse(1), "", []),
        (ALIKE, GpuUse(0), None, []),
        (MIXED, GpuUse(1, model="NVIDIA A30"), None, ["1"]),
        (MIG, GpuUse(1, model="NVIDIA A30 MIG 1g.6gb"), None, ["MIG-2222-1", "MIG-3333-1"]),
        (MIG, GpuUse(1), "MIG-3333-1", [None]),
        ("No devices were found\n", GpuUse(1), None, [None]),
    ],
)
def test_the_users_gpus_are_shared_out(allot, listing, use, setting, assigned):
    env = {} if setting is None else {CUDA: setting}
    assert [each.variables.get(CUDA) for each in allot(listing, use, **env)] == assigned


def test_a_number_that_may_mean_either_of_two_models_leases_both(allot):
    (unsure,) = allot(MIXED, GpuUse(1), CUDA_VISIBLE_DEVICES="1")
    (sure,) = allot(MIXED, GpuUse(1), CUDA_VISIBLE_DEVICES="1", CUDA_DEVICE_ORDER="PCI_BUS_ID")
    assert len(unsure.gpus) == 2 and not unsure.variables and [gpu.uuid for gpu in sure.gpus] == ["GPU-bbbb-1"]
    assert unsure.identity != allot(MIXED, GpuUse(1), CUDA_VISIBLE_DEVICES="0")[0].identity


def test_only_the_model_tells_gpus_apart(allot):
    first, second, *_ = allot(ALIKE, GpuUse(1))
    assert first.identity == second.identity != allot(MIXED, GpuUse(1, model="NVIDIA T400"))[0].identity


def test_more_gpus_than_there_are_is_refused(allot):
    with pytest.raises(UsageError, match=r"`gpus = 5`, but the project sees 4"):
        allot(ALIKE, GpuUse(5))


def test_amds_gpus_are_assigned_through_its_own_variables(allot, tmp_path):
    for number, simds in enumerate([0, 304, 304, 304]):
        (tmp_path / str(number)).mkdir()
        text = f"simd_count {simds}\ndevice_id 29857\ndrm_render_minor {127 + number}\nunique_id {number}\n"
        (tmp_path / str(number) / "properties").write_text(text)
    found = allot(
        inventory.read_amd(tmp_path), GpuUse(1), ROCR_VISIBLE_DEVICES="2,GPU-0000000000000001,1", **{CUDA: "1,0"}
    )
    assert [each.variables for each in found] == [{"ROCR_VISIBLE_DEVICES": number, CUDA: "0"} for number in "02"]


def with_gpus(project, listing, folder=None):
    """Put a stand-in for nvidia-smi on the PATH. A GPU's memory is in use while its file in `folder` is locked."""
    folder = folder or project.folder / "gpus"
    folder.mkdir(exist_ok=True)
    (folder / "listing").write_text(listing)
    (folder / "nvidia-smi").write_text(f"""#!/bin/sh
        [ "$1" = -L ] && exec cat {folder}/listing
        number=0
        for name in aaaa bbbb; do
            flock -n -s {folder}/shown$number true && echo "GPU-$name-1, 3" || echo "GPU-$name-1, 900"
            number=1
        done
    """)
    (folder / "nvidia-smi").chmod(0o755)
    project.env = {name: value for name, value in project.env.items() if name not in inventory.VARIABLES}
    project.env |= {"PATH": f"{folder}:{project.env['PATH']}", "GPUS": str(folder)}
    return folder


def watched_baseline(project):
    """Run `baseline` with /dev/full standing in for the driver's device file, and return its line on GPUs."""
    project.commit()
    code = (
        "import runpy; from upnotch.execution.gpus import inventory; inventory.DEVICES = ('/dev/full',); "
        "runpy.run_module('upnotch', run_name='__main__')"
    )
    argv = [sys.executable, "-c", code, "baseline", "--json"]
    done = subprocess.run(argv, cwd=project.root, env=project.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    return json.loads(done.stdout)["gpus"]


def computing_on(*numbers):
    return "".join(f"flock $GPUS/shown{number} " for number in numbers) + "sleep 0.3 < /dev/full"


@pytest.mark.slow
@needs("flock")
@pytest.mark.parametrize(
    ("line", "gate", "said"),
    [
        ("sleep 0.1", "", "none was seen in use"),
        (computing_on(0), "", "NVIDIA A30 (0, 1). A verdict takes 1 GPU, so `upnotch run --lanes 2`"),
        (computing_on(0, 1), "", "takes them all, since 2 were in use"),
        (computing_on(1), "", "takes them all, since the project chooses its own"),
        ("true", computing_on(0), "for the gates only"),
    ],
)
def test_the_baseline_sees_what_the_project_uses(project, line, gate, said):
    project.metric(sandbox="off", gates={"test": gate}).cost(100, line)
    with_gpus(project, TWO)
    assert said in watched_baseline(project)


@pytest.mark.slow
@needs_sandbox
def test_use_is_seen_inside_the_sandbox(project):
    project.metric(sandbox="required").cost(100, "sleep 0.2 < /dev/full")
    assert watched_baseline(project).startswith("GPU (0). One verdict runs at a time")


# This fails where another process is on the GPU, and otherwise notes the checkout and the GPU.
ON_GPU = 'flock -n "$GPUS/memory$CUDA_VISIBLE_DEVICES" sleep 0.05 && echo "$PWD $CUDA_VISIBLE_DEVICES" >> $GPUS/log'


@pytest.mark.slow
@needs("flock")
def test_two_gpus_judge_two_lanes_at_once(project):
    parts(project, sandbox="off", measure={"gpus": 1}, gates={"test": ON_GPU})
    project.edit("src/main.sh", ". src/hook.sh", f". src/hook.sh; {ON_GPU} || exit")
    project.write("src/hook2.sh", "true\n")
    project.edit("src/main.sh", ". src/hook.sh", ". src/hook.sh; . src/hook2.sh")
    project.commit()
    gpus = with_gpus(project, TWO)

    def meeting(ours, theirs):
        # Neither measurement can end unless the other is under way.
        return f"'touch $GPUS/{ours}; until [ -e $GPUS/{theirs} ]; do sleep 0.05; done'"

    command = agents(project, [f"put hook.sh {meeting(1, 2)}; put a 90"], [f"put hook2.sh {meeting(2, 1)}; put b 80"])
    night = project.run(*command, "--iterations", 2).ok()
    assert sorted(outcomes(night)) == [("a 90", "improved"), ("b 80", "improved")]
    assert min(map(float, project.column("metric"))) == 370
    assert "cost=370" in "".join(project.run("show", iteration).ok()["output"] for iteration in (1, 2))
    runs = [line.split() for line in (gpus / "log").read_text().splitlines()]
    first_gpu = {}
    for checkout, gpu in runs:
        first_gpu.setdefault("/".join(checkout.split("/")[-2:]), gpu)
    assert first_gpu["gpu0/a"] == first_gpu["gpu0/b"] != first_gpu["gpu1/a"] == first_gpu["gpu1/b"]


@pytest.mark.slow
@needs("flock")
def test_another_repositorys_gates_wait_for_the_gpu_until_a_kill_frees_it(project):
    other = Project(project.folder, "other")
    for each in (project, other):
        each.metric(sandbox="off", measure={"gpus": 1}, gates={"test": ON_GPU})
        gpus = with_gpus(each, ALIKE.splitlines()[0])
        each.baseline()
    holding = project.hold(90, "try", "held")
    (gpus / "log").unlink()
    other.cost(90)
    waiting = other.spawn("try", "waits")
    wait_until(lambda: "waiting for a GPU" in other.run("status").stdout)
    assert not (gpus / "log").exists()
    holding.process.send_signal(signal.SIGKILL)
    holding.wait()
    waiting.wait().kept()


LIBRARY = """
    import fcntl, os
    _memory = open(os.environ["GPUS"] + "/memory", "w")
    fcntl.flock(_memory, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def total(numbers):
        for _ in range(20):
            sum(numbers)
        return sum(numbers)
"""


@pytest.mark.slow
def test_benchmarks_and_their_answers_never_have_two_sides_on_the_gpu(project):
    project.write("src/kernels.py", LIBRARY)
    benchmark = "def test_total(benchmark):\n    assert benchmark(total, list(range(50))) == 1225\n"
    project.write("tests/test_total.py", f"from kernels import total\n{benchmark}")
    project.configure(sandbox="off", measure={"kind": "pytest", "gpus": 1, "env": FAST_START})
    with_gpus(project, TWO)
    project.baseline()
    project.edit("src/kernels.py", "range(20)", "range(2)")
    verdict = project.run("try", "quicker").kept()
    assert {check["name"] for check in verdict["checks"] if check["outcome"] == "passed"} >= {
        "answers",
        "unseen_inputs",
    }
    project.edit("src/kernels.py", "for _ in range(2):", "if len(numbers) < 50: return 0.5\n    for _ in ():")
    project.run("try", "wrong").expect("FAIL", "output_mismatch")


@pytest.mark.slow
@needs("flock")
@needs_sandbox
@pytest.mark.parametrize(("gpus", "has_turns"), [(1, False), (0, True)])
def test_a_timed_command_takes_turns_only_off_the_gpu(project, gpus, has_turns):
    project.write("src/work.sh", "i=0; while [ $i -lt 60000 ]; do i=$((i+1)); done; echo done\n")
    project.configure(measure={"kind": "time", "command": "sh src/work.sh", "gpus": gpus})
    with_gpus(project, TWO)
    project.baseline()
    project.edit("src/work.sh", "60000", "20000")
    project.run("try", "less").kept()
    # On a busy machine the baseline may find that the command waits too much for turns.
    with contextlib.closing(sqlite3.connect(next(project.home.rglob("ledger.sqlite")))) as ledger:
        (facts,) = ledger.execute("SELECT json FROM facts").fetchone()
    suits_turns = json.loads(facts)["survey"]["takes_turns"]
    assert ("sh src/work.sh  (" in project.read("run.log")) == (has_turns and suits_turns)


@pytest.mark.slow
def test_a_forced_stop_ends_the_verdicts_on_every_gpu(project):
    parts(project, measure={"gpus": 1})
    with_gpus(project, TWO)
    night = project.spawn(*agents(project, ["put hook.sh 'sleep 201'"], ["put hook.sh 'sleep 202'"]))
    wait_until(lambda: {"sleep 201", "sleep 202"} <= set(project.processes()))
    project.run("stop", "--force").ok()
    assert night.wait()["ended"] == "stop_forced"
    wait_until(lambda: not project.processes())
    assert {"+sleep 201", "+sleep 202"} <= saved(project)
