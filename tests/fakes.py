"""A fake executor behind the real interface, so that the judge meets exact timings and nobody waits for them."""

import hashlib
import json
import random

from upnotch.core.config import Config, Measure
from upnotch.execution.child import Finished
from upnotch.execution.side import Role
from upnotch.execution.transcript import Transcript
from upnotch.judge import control
from upnotch.judge.checkouts import open_sides
from upnotch.judge.job import Job
from upnotch.judge.proof.baseline import prove
from upnotch.repo.git import Git
from upnotch.repo.revision import Revision

SCRIPT = "src/script.json"


class FakeExecutor:
    """Starts no process. A checkout's script says, for each step, what its command prints and how long it takes.

    A step's entry may have `seconds`, `noise` (a share of those), `stdout` and `code`.
    """

    def __init__(self):
        self.launches = []
        # The clock moves on by the time of each command.
        self.now = 0.0
        # Entries here hold for every checkout, as a change of the environment would.
        self.overrides = {}
        self._random = random.Random(0)

    def run(self, launch):
        self.launches.append(launch)
        script = json.loads((launch.folder / SCRIPT).read_text()) | self.overrides
        entry = script.get(launch.step, {})
        seconds = entry.get("seconds", 1) * self._random.gauss(1, entry.get("noise", 0))
        timed_out = seconds > launch.timeout
        self.now += min(seconds, launch.timeout)
        stdout = entry.get("stdout", "")
        return Finished(
            code=-9 if timed_out else entry.get("code", 0),
            stdout=stdout,
            stderr="",
            seconds=min(seconds, launch.timeout),
            peak_mem_mb=1.0,
            stdout_digest=hashlib.sha256(stdout.encode()).hexdigest(),
            truncated=False,
            timed_out=timed_out,
            killed=f"did not end within {launch.timeout:g} s" if timed_out else "",
        )

    def start(self, launch, stdin, stdout):
        raise AssertionError(f"A fake cannot talk to {launch.argv}")

    def steps(self):
        return [launch.step for launch in self.launches]


class FakeRun:
    """The real judge on real checkouts, in this process, with a fake executor."""

    def __init__(self, project, script, kind="time", **settings):
        self._project = project
        self._git = Git.find(project.root)
        self.executor = FakeExecutor()
        self.baseline = self.commit(**script)
        self.config = Config(sandbox="off", measure=Measure(kind=kind, command="work"), **settings)
        transcript = Transcript(project.home / "log", lambda step: None)
        sides = open_sides(project.home / "checkouts", self._git, self.config, transcript, self.executor)
        self.facts, self.warnings = prove(sides, self.baseline, list(Role), is_new=False)
        self.sides = sides.for_judging(self.facts)

    def commit(self, **script):
        self._project.write(SCRIPT, json.dumps(script))
        commit = self._project.commit()
        return Revision(commit, self._git.tree(commit))

    def judge(self, parent=None, **script):
        """Judge a candidate with this script, against the baseline commit or another parent."""
        job = Job(self.config, self.facts, self.baseline, parent or self.baseline, self.commit(**script))
        self.executor.launches.clear()
        return control.judge(job, self.sides).verdict
