"""Candidates that hang, fork or flood."""

import time

import psutil
import pytest
from support import either_sandbox, needs, needs_sandbox


@pytest.mark.slow
@either_sandbox
@needs("setsid")
def test_a_hang_is_ended_though_it_ignores_signals(project, sandbox):
    project.metric(sandbox=sandbox, timeout="3s").baseline()
    project.attempt(50, "trap '' TERM INT HUP; setsid sleep 601 & sleep 602").expect("CRASH", "timeout", "3 s")
    assert project.processes() == []
    project.attempt(90).kept()


@either_sandbox
@needs("setsid")
def test_children_that_hold_the_output_open_are_ended(project, sandbox):
    project.metric(sandbox=sandbox).baseline()
    project.attempt(90, "sleep 601 & (setsid sh -c 'sleep 602 & sleep 603' &)").kept()
    assert project.processes() == []


@pytest.mark.slow
@either_sandbox
def test_a_flood_is_cut_off_and_upnotch_stays_small(project, sandbox):
    project.metric(sandbox=sandbox).baseline()
    project.cost(50, "yes flood")
    running = project.spawn("try", "flood")
    process, peak = psutil.Process(running.process.pid), 0
    while running.process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    assert len(running.wait().expect("CRASH", "measurement_failed", "more than 1 GB").stdout) < 5000
    assert peak < 150e6 and len(project.read("run.log")) < 1e6
    assert project.processes() == []
    project.attempt(50, "yes | head -c 9000000").expect("CRASH", "measurement_failed", "8 MB")


def test_a_candidate_that_dies_or_reads_its_input(started):
    started.attempt(50, "kill -9 $$").expect("CRASH", "measurement_failed")
    started.attempt(50, r"cat; printf '\377\000\n'").kept()


@pytest.mark.slow
@needs_sandbox
def test_the_sandbox_lets_a_candidate_write_only_where_it_may(project):
    allowed = project.folder / "cache"
    project.metric(sandbox="required", sandbox_write=[str(allowed)]).baseline()
    (ledger,) = project.home.glob("*/ledger.sqlite")
    targets = (project.root / "README.md", ledger, "../a/src/main.sh", allowed / "file")
    writes = "; ".join(f"(echo changed > '{target}')" for target in targets)
    project.attempt(101, writes).expect("DISCARD", "no_significant_improvement")
    assert (project.changes(), (allowed / "file").read_text()) == ([], "changed\n")
    project.attempt(80).kept()


@needs_sandbox
def test_a_measurement_in_the_sandbox_has_no_capability_and_no_random_addresses_even_as_root(project):
    project.metric(sandbox="required").baseline()
    checks = "grep -q 00040000 /proc/self/personality && grep -q 'CapPrm:.0*$' /proc/self/status"
    project.attempt(90, f"{checks} || exit 1").kept()


def test_one_measurement_leaves_nothing_for_the_next(started):
    cached = 'for f in memo "$TMPDIR/memo"; do [ -e "$f" ] && cost=1; touch "$f"; done; echo METRIC cost=${cost:-100}'
    started.write("src/main.sh", cached)
    assert started.run("try", "cache on disk").expect("DISCARD", "no_significant_improvement")["score"] == 1


@pytest.mark.slow
def test_every_measurement_finds_the_folders_that_the_build_left(project):
    command = "mkdir scratch && touch out/result && sh bench.sh"
    project.metric(measure={"command": command}, gates={"build": "mkdir -p out"}).baseline()
    project.attempt(90).kept()
    project.attempt(80).kept()
