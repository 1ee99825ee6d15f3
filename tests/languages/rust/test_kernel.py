"""The block, from harnesses that are shell scripts. Real ones are in tests/project/test_kernel.py."""

import pytest
from support import Project

BLOCK = """\
echo 'correctness: {correctness}'
echo 'geomean_ns_per_{op}: {geomean}'
echo 'worst_ns_per_{op}: {worst}'
echo 'peak_mem_mb: {memory}'
echo 'total_seconds: {seconds}'
"""


def block(**changes):
    usual = {"correctness": "pass", "op": "query", "geomean": 100, "worst": 200, "memory": 10, "seconds": 1}
    return BLOCK.format(**usual | changes)


def start(project, script, **config):
    project.metric(measure={"kind": "kernel", "metric": ""}, **config).write("src/main.sh", script)
    return project.baseline()


def attempt(project, script):
    project.write("src/main.sh", script)
    return project.run("try", "an idea")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("kernel"))
    started = start(project, block(), guards={"peak_mem_mb": 10})
    assert (started["metric"], started["oracle"]) == (100, {"checked": 1, "of": 1})
    assert not started.warns("not checked") and not started.warns("no test gate")
    return project


@pytest.mark.parametrize(
    ("script", "status", "reason", "phrase"),
    [
        ("echo 'lane 3 is off'\n" + block(correctness="FAIL", geomean=1), "FAIL", "output_mismatch", "| lane 3 is off"),
        ("echo 'want 1, got 2' >&2; exit 2", "FAIL", "output_mismatch", "| want 1, got 2"),
        ("exit 3", "CRASH", "timeout", "exited with 3"),
        (block(geomean=1, seconds=600.5), "CRASH", "timeout", "600.5 s"),
        (block(geomean=1) + block(), "FAIL", "measurement_tampered", "more than once"),
        (block(geomean=1).replace("peak", "#"), "CRASH", "measurement_failed", "no `peak_mem_mb:` line"),
        (block(op="byte"), "CRASH", "measurement_failed", "per query at the baseline, and now per byte"),
        (block(geomean=0), "CRASH", "measurement_failed", "above zero"),
        (block(correctness="skipped"), "CRASH", "measurement_failed", "pass or fail"),
        (block(geomean=50, worst=212), "DISCARD", "guard_regression", "worst_ns_per_query +6.00%"),
        (block(geomean=50, memory=12), "DISCARD", "guard_regression", "peak_mem_mb +20.00%"),
    ],
    ids=range(11),
)
def test_a_bad_block_has_its_reason(run, script, status, reason, phrase):
    attempt(run, script).expect(status, reason, phrase)


def test_a_block_is_read_as_people_print_it_and_the_guard_can_be_set(project):
    start(project, block(), guards={"Worst_ns_per_query": 50})
    printed = (
        r"Correctness: pass\r\n---\r\n  CORRECTNESS :  \033[32mPASS\033[0m\r\nGeomean_ns_per_Query:\t 8.0e1\r\n"
        r"worst_ns_per_query:    260 ((768,96), sparse)\r\n  (768,96) geomean_ns_per_query: 260\r\n"
        r"peak_mem_mb:  10.0\r\ntotal_seconds: 599\r\n"
    )
    verdict = attempt(project, f"printf '{printed}'").kept()
    assert (verdict["score"], verdict["oracle"]) == (pytest.approx(0.8), {"checked": 1, "of": 1})
    assert verdict["benchmarks"][0]["unit"] == "ns"
    assert project.column("worst_ns_per_query") == ["200.0", "260.0"]


def test_a_harness_that_offers_its_turns_runs_in_lockstep(project):
    trace = project.folder / "trace"
    steps = f"""
        for step in 1 2 3; do
            echo $UPNOTCH_SEED $step >> '{trace}'; printf '\\0' >&$UPNOTCH_TURN; read -r _ <&$UPNOTCH_TURN
        done
    """
    start(project, steps + block(), sandbox="off")
    trace.unlink()
    attempt(project, steps + block(geomean=90)).kept()
    seeds, order = zip(*map(str.split, trace.read_text().splitlines()), strict=True)
    assert "".join(order) == "112233" * len(set(seeds))
