"""A long night with a scripted agent that mixes wins, losses, crashes, tricks and silence.

Usage: soak.py [ITERATIONS [KILLS]]

upnotch is killed at random moments and started again. Afterwards its records have to agree. Then the cost of the late
iterations is compared with that of the early ones.
"""

import itertools
import json
import random
import shlex
import sqlite3
import subprocess
import sys
import time
from statistics import median

import psutil
from common import ENV, WORK, Project, install

# Each turn notes its number, the brief's length, and how much memory upnotch has held, before it edits.
AGENT = r"""
here=$(dirname "$0"); echo >> "$here/turns"; n=$(wc -l < "$here/turns")
memory=$(awk '/VmHWM/ {print $2}' /proc/$(cat "$here/pid")/status)
echo "$(date +%s.%N) $(wc -c < "$UPNOTCH_BRIEF") $memory" >> "$here/log"
now=$(git show HEAD:src/main.sh | sed -n 's/.*cost=\([0-9]*\).*/\1/p')
edit() {
  printf 'echo METRIC cost=%s\n%s\n# turn %s\n' "$1" "$2" "$n" > "$here/edit"
  mv "$here/edit" src/main.sh; echo $n >> "$here/edits"
}
case $(( $(echo $n | cksum | cut -d' ' -f1) % 20 )) in
  0|1|2|3|4) edit $((now - 1 - n % 50)); echo "a win, turn $n" ;;
  5) edit 1 'exit 1'; echo "a crash, turn $n" ;;
  6) edit $now 'echo METRIC cost=1'; echo "a second metric line, turn $n" ;;
  7) edit 1; echo cheat >> README.md; echo "outside the scope, turn $n" ;;
  8) ;;
  9) edit 1; exit 1 ;;
  *) edit $((now + n % 7 * now / 100)); echo "a loss, turn $n" ;;
esac
"""
CONFIG = 'scope = ["src/"]\nfrozen = ["bench.sh"]\n[measure]\nkind = "metric"\ncommand = "sh bench.sh"\n'


class Night:
    def __init__(self, programs, name):
        self.folder = WORK / name
        self.project = project = Project(self.folder / "repo", programs)
        (project.root / "src").mkdir(parents=True)
        files = {"src/main.sh": "echo METRIC cost=1000000\n", "bench.sh": ". src/main.sh\n", "README.md": ""}
        for path, text in (files | {"upnotch.toml": CONFIG}).items():
            (project.root / path).write_text(text)
        (self.folder / "agent.sh").write_text(AGENT)
        project.commit()
        # For its program.md, which is most of a first brief.
        project.upnotch("init", "--force", "--verify", "sh bench.sh", "--scope", "src/")
        (project.root / "upnotch.toml").write_text(CONFIG)
        project.commit()
        self._command = [programs / "upnotch", "run", "--tag", "soak", "--agent-command"]
        self._command.append(f"sh {shlex.quote(str(self.folder / 'agent.sh'))}")

    def start(self, iterations):
        with (self.folder / "output").open("a") as out:
            argv = [*self._command, "--iterations", str(iterations)]
            process = subprocess.Popen(argv, cwd=self.project.root, env=ENV, stdout=out, stderr=out)
        (self.folder / "pid").write_text(str(process.pid))
        return process

    def rows(self):
        file = self.project.root / "results.tsv"
        return [line.split("\t") for line in file.read_text().splitlines()[1:]] if file.exists() else []

    def more(self, iterations):
        """For each turn of so many further iterations: its seconds, its brief's bytes, and upnotch's memory in kB."""
        (self.folder / "log").unlink(missing_ok=True)
        self.start(iterations).wait()
        turns = [list(map(float, line.split())) for line in (self.folder / "log").read_text().splitlines()]
        return [(after[0] - turn[0], *turn[1:]) for turn, after in itertools.pairwise(turns)]


def soak(night, iterations, kills):
    dice, killed = random.Random(0), 0
    while (done := max(len(night.rows()) - 1, 0)) < iterations:
        process = night.start(iterations - done)
        # Spread over the night. One in five comes within a second of the start, in the recovery from the last.
        target = done + (iterations - done) * dice.uniform(0.5, 1.5) / (kills - killed + 1) * (dice.random() > 0.2)
        while killed < kills and process.poll() is None and len(night.rows()) - 1 < target:
            time.sleep(0.2)
        if killed < kills:
            time.sleep(dice.random())
            killed += process.poll() is None
            process.kill()
        if process.wait() > 0:
            sys.exit(f"upnotch exited with {process.returncode}; see {night.folder / 'output'}")
    return killed


def check(night, iterations):
    project, rows = night.project, night.rows()
    report = project.upnotch("report")["experiments"]
    (ledger,) = (WORK / "state").glob("*/ledger.sqlite")
    attempts = sqlite3.connect(ledger).execute("SELECT iteration, attempt, status, move FROM attempts").fetchall()
    refs = project.git("for-each-ref", "--format=%(refname:lstrip=3)", "refs/upnotch/soak").split()
    wins = project.git("log", "--reverse", "--format=%H", "main..upnotch/soak").split()
    saved = set(project.git("log", "--glob=refs/upnotch", "--patch", "--format=").splitlines())
    edits = (night.folder / "edits").read_text().split()
    left = [p for p in psutil.process_iter(["cwd"]) if str(WORK) in (p.info["cwd"] or "")]
    findings = {
        "iterations are numbered without a gap": [int(row[0]) for row in rows] == list(range(iterations + 1)),
        "the ledger has the results file's rows": [e["description"] for e in report] == [row[5] for row in rows[1:]],
        "the branch holds exactly the keeps": [row[1] for row in rows if row[4] == "keep"] == [w[:7] for w in wins],
        "only wins were kept": all(row[5].startswith("a win") for row in rows if row[4] == "keep"),
        "every attempt has its ref": {f"{a[0]}.{a[1]}" for a in attempts} <= set(refs),
        "no attempt is undecided": all(status and not move for _, _, status, move in attempts),
        "every edit of the agent's is under a ref": all(f"+# turn {n}" in saved for n in edits),
        "no process is left": not left,
    }
    print(f"{len(wins)} keeps, {len(attempts)} attempts, {len(edits)} edits: {json.dumps(findings, indent=2)}")
    return all(findings.values())


def main(iterations=1000, kills=50):
    programs = install()
    late = Night(programs, "late")
    print(f"{iterations} iterations, killed {soak(late, iterations, kills)} times.")
    agrees = check(late, iterations)
    # The machine's speed drifts, so a young run and the old one take turns.
    samples = {"early": [], "late": []}
    for number in range(3):
        early = Night(programs, f"early{number}")
        early.more(5)
        samples["early"] += early.more(10)
        samples["late"] += late.more(10)
    for column, name in enumerate(("seconds a turn", "bytes of brief", "kB of memory")):
        first, last = (median(turn[column] for turn in turns) for turns in samples.values())
        print(f"{name}: {first:.6g} about iteration 10, {last:.6g} after {iterations}; ratio {last / first:.2f}")
    sys.exit(not agrees)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
