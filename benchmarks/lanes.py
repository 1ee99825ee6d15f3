"""What lanes gain, whether verdicts hold beside busy agents, and the costs that limit how many there can be.

Usage: lanes.py [EMPTY_EDITS [GAINS [ROUNDS [MANY_LANES]]]]

Each lane has ROUNDS turns in the comparison of one lane with four. A size of 0 leaves its part out.
"""

import fcntl
import json
import os
import re
import shlex
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import median

from common import WORK, Project, install, sh
from known_answer import TESTS, library

CONFIG = 'scope = ["lib.py"]\n[measure]\nkind = "pytest"\npython = "{}"\n'
# In the estimate: the seconds of a real agent's turn and of a real project's verdict, and the hours of a night.
THINK, VERDICT, HOURS = 120, 12, 8
# Times what a verdict costs the ledger and its views, and a bundle, with upnotch's own code.
COSTS = """
import json, sys, time
from pathlib import Path
from upnotch.loop.cluster import bundles
from upnotch.ledger import results
from upnotch.ledger.records import Conclusion, NewAttempt
from upnotch.runs.repository import Repository
from upnotch.runs.session import RunSession

def seconds(work):
    times = []
    for _ in range(7):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return sorted(times)[3]

def add(rows):
    with ledger.writing():
        for _ in range(rows):
            ledger.add_attempt(attempt._replace(iteration=next(numbers)), conclusion)

repo = Repository(Path.cwd(), print)
ledger, run, numbers = repo.ledger, repo.run(), iter(range(10**6, 10**7))
row = ledger.rows(run)[-1]._asdict()
attempt, conclusion = (record(*map(row.get, record._fields)) for record in (NewAttempt, Conclusion))
base = RunSession(repo, run).revision(run.measure_commit)
add(10_000)
print(json.dumps({
    "write": seconds(lambda: add(1)),
    "row": seconds(lambda: results.render(ledger.rows(run))) / 10_000,
    "bundle": seconds(lambda: bundles.pack(repo.git, [base, base], base.commit)),
}))
"""


def agent(folder, how, seconds):
    """Takes the next job from the list, or after a conflict its last one. It waits as for a network, or spins."""
    started, mine = time.time(), Path(folder, f"lane{os.environ['UPNOTCH_LANE']}")
    if "conflicts with newer work" not in sys.stdin.read():
        with Path(folder, "taken").open("a+") as taken:
            fcntl.flock(taken, fcntl.LOCK_EX)
            taken.seek(0)
            mine.write_text(str(len(taken.readlines())))
            print(started, file=taken)
    jobs, number = json.loads(Path(folder, "jobs").read_text()), int(mine.read_text())
    if number >= len(jobs):
        return
    # In many short waits, so that any time for which it is paused is lost.
    for _ in range(round(float(seconds) / 0.2) * (how == "waits")):
        time.sleep(0.2)
    while how == "spins" and time.time() < started + float(seconds):
        pass
    rounds = int(re.search(r"repeat\(None, (\d+)", Path("lib.py").read_text())[1])
    is_gain = jobs[number] == "gain"
    Path("lib.py").write_text(library(round(rounds * 0.97), 0) if is_gain else library(rounds, number + 1))
    print(jobs[number])


def night(project, tag, lanes, jobs, how, seconds, *flags):
    """The run's JSON, and the seconds from its first turn to its end."""
    (folder := WORK / tag).mkdir()
    (folder / "jobs").write_text(json.dumps(jobs))
    command = shlex.join([sys.executable, os.path.abspath(__file__), "agent", str(folder), how, str(seconds)])
    found = project.upnotch("run", "--tag", tag, "--lanes", str(lanes), "--agent-command", command, *flags)
    return found, time.time() - float((folder / "taken").read_text().split()[0])


def throughput(project, verdict, rounds):
    rates = {}
    for lanes in (1, 4):
        turns = lanes * rounds
        found, seconds = night(
            project, f"waits{lanes}", lanes, ["empty"] * turns, "waits", 10 * verdict, "--iterations", str(turns)
        )
        rates[lanes] = len(found["experiments"]) / seconds * 3600
        print(f"--lanes {lanes}: {len(found['experiments'])} verdicts in {seconds:.0f} s, {rates[lanes]:.0f} an hour")
    print(f"4 lanes give {rates[4] / rates[1]:.2f} times the verdicts an hour of one")


def keep_rates(project, verdict, empty_edits, gains):
    """Each agent burns a core for three times as long as a verdict takes, so some always do during one."""
    total = empty_edits + gains
    jobs = ["gain" if (n + 1) * gains // total > n * gains // total else "empty" for n in range(total)]
    rows = night(project, "spins", 4, jobs, "spins", 3 * verdict)[0]["experiments"]
    for title, start in (("empty edits", "empty"), ("true gains of 3%", "gain"), ("near misses combined", "Near")):
        if some := [row for row in rows if row["description"].startswith(start)]:
            kept, scores = sum(row["status"] == "KEEP" for row in some), sorted(row["score"] for row in some)
            print(f"4 busy lanes, {title}: {kept} of {len(some)} kept, {dict(Counter(r['reason'] for r in some))}")
            print(f"  score {median(scores):.4f} ({scores[0]:.4f} to {scores[-1]:.4f})")


def queue_cost(project, lanes):
    """The seconds of an experiment with no thinking and no measuring: it repeats a discarded one. And the memory."""
    project.peak_mb, log = 0, WORK / f"starts{lanes}"
    stamp = shlex.join([sys.executable, "-ISc", "import time; print(time.time())"])
    command = f"{stamp} >> {shlex.quote(str(log))}; sed 's/3000/6000/' lib.py > new; mv new lib.py"
    turns = str(lanes + 25)
    project.upnotch("run", "--tag", "costs", "--lanes", str(lanes), "--agent-command", command, "--iterations", turns)
    starts = sorted(map(float, log.read_text().split()))[-20:]
    return (starts[-1] - starts[0]) / (len(starts) - 1), project.peak_mb


def estimate(project, python, many):
    (one, small), (several, large) = queue_cost(project, 1), queue_cost(project, many)
    costs = json.loads(sh(python, "-c", COSTS, cwd=project.root))
    each = max(several - one, 0) / (many - 1)
    print(f"The queue's own time for an experiment: {one:.3f} s with 1 lane, {several:.3f} s with {many}")
    print(f"A ledger write: {costs['write'] * 1e3:.1f} ms. A bundle: {costs['bundle'] * 1e3:.0f} ms")
    print(f"The results file: {costs['row'] * 1e6:.1f} µs a row. Memory: {(large - small) / (many - 1):.2f} MB a lane")
    print(f"An estimate, for turns of {THINK} s, verdicts of {VERDICT} s and a night of {HOURS} h:")
    for lanes in (100, 1000):
        offered, cost, elapsed, rows = lanes / (THINK + VERDICT), 0, 0, 0
        while elapsed < HOURS * 3600:
            cost = one + each * lanes + costs["bundle"] + costs["row"] * rows
            elapsed, rows = elapsed + max(cost, 1 / offered), rows + 1
        print(
            f"  {lanes} lanes offer {offered * 3600:.0f} an hour, for {offered * VERDICT:.0f} nodes. The queue takes "
            f"{3600 / (cost - costs['row'] * rows):.0f} at first and {3600 / cost:.0f} at the end; {rows} in all"
        )


def main(empty_edits=100, gains=10, rounds=3, many=24):
    project = Project(WORK / "fixture", programs := install())
    (project.root / "tests").mkdir(parents=True)
    (project.root / "lib.py").write_text(library(3000, 0))
    (project.root / "tests/test_lib.py").write_text(TESTS)
    # With no test gate, a verdict is quick and nearly all measurement, which is the hard case for lanes.
    (project.root / "upnotch.toml").write_text(CONFIG.format(programs / "python"))
    project.commit()
    # All that passes between two turns of one lane counts as the verdict.
    night(project, "quick", 1, ["empty"] * 6, "waits", 0, "--iterations", "6")
    starts = list(map(float, (WORK / "quick/taken").read_text().split()))
    verdict = (starts[-1] - starts[0]) / (len(starts) - 1)
    print(f"A verdict takes {verdict:.2f} s")
    if rounds:
        throughput(project, verdict, rounds)
    if empty_edits + gains:
        keep_rates(project, verdict, empty_edits, gains)
    if many > 1:
        estimate(project, programs / "python", many)


if __name__ == "__main__":
    agent(*sys.argv[2:]) if sys.argv[1:2] == ["agent"] else main(*map(int, sys.argv[1:]))
