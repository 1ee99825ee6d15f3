"""Plays one arm on one task. Every arm gets the same project, the same guidance and the same number of ideas."""

import fcntl
import itertools
import os
import subprocess
from typing import NamedTuple

from common import CHECKOUT, ENV, environment, sh

RELEASE = "0ae0535"
ARMS = ("alone", RELEASE, "now")
# In every arm's repository, these two name the commit that it began with and the one that it ended on.
START, END = "refs/end-result/start", "refs/end-result/end"

PLAIN_LOOP = """\
{guidance}
# The loop

You work alone in this repository, with a shell. Read, profile and try out whatever you like. First run the measure once
on the code as it is:

    {measure}

Then try exactly {ideas} ideas, one after the other. For each:

1. Edit the code, and commit it with a line that describes the idea.
2. Run the measure once. If it fails, you may mend the change.
3. If the result is better than the best so far, keep the commit. Otherwise drop it with `git reset --hard HEAD~1`.

Stop after the last idea. What is committed on the current branch is your result.
"""


class Agent(NamedTuple):
    command: str
    review_command: str | None
    ideas: int


def play(folder, task, arm, agent):
    folder.mkdir(parents=True, exist_ok=True)
    # Several arms may be played at once, each by a command of its own.
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        env = variables(folder)
        root = _new_project(folder, task, arm)
        upnotch = None if arm == "alone" else _install(folder, arm)
    print(f"Playing {root}", flush=True)
    with root.with_suffix(".log").open("w") as log:

        def run(*argv, brief=""):
            subprocess.run(argv, cwd=root, env=env, input=brief, text=True, stdout=log, stderr=log, check=True)

        if arm == "alone":
            run("sh", "-c", agent.command, brief=_plain_loop(task, agent))
            run("git", "update-ref", END, "HEAD")
            return
        run(upnotch, "init", "--goal", task.goal, *task.init_flags)
        review = ["--review-command", agent.review_command] if agent.review_command and arm == "now" else []
        run(upnotch, "run", "--tag", "t", "--iterations", str(agent.ideas), "--agent-command", agent.command, *review)
        run("git", "update-ref", END, "upnotch/t")


def variables(folder):
    """The environment of every project: an interpreter with numpy and pytest, and one thread for its arithmetic."""
    python = folder / "python"
    if not python.exists():
        environment(python, "numpy", "pytest", "pytest-benchmark")
    path = f"{python / 'bin'}{os.pathsep}{ENV['PATH']}"
    own = {"VIRTUAL_ENV": str(python), "UPNOTCH_HOME": str(folder / "state"), "OPENBLAS_NUM_THREADS": "1"}
    return ENV | own | {"PATH": path}


def _plain_loop(task, agent):
    return PLAIN_LOOP.format(guidance=task.guidance, measure=task.measure, ideas=agent.ideas)


def _new_project(folder, task, arm):
    names = (folder / f"{task.name}-{arm}-{number}" for number in itertools.count(1))
    root = next(name for name in names if not name.exists())
    task.lay_out(root)
    (root / "AGENTS.md").write_text(task.guidance)
    with (root / ".gitignore").open("a") as ignored:
        ignored.write("\n__pycache__/\n.benchmarks/\n")
    sh("git", "init", "--quiet", "--initial-branch=main", cwd=root)
    sh("git", "add", "--all", cwd=root)
    sh("git", "commit", "--quiet", "-m", "Start", cwd=root)
    sh("git", "update-ref", START, "HEAD", cwd=root)
    return root


def _install(folder, arm):
    """Install the arm's commit of upnotch, unless an earlier play has, and return its program."""
    commit = sh("git", "rev-parse", "--short", "HEAD" if arm == "now" else arm, cwd=CHECKOUT).strip()
    installed = folder / f"upnotch-{commit}"
    if not installed.exists():
        source = folder / f"source-{commit}"
        sh("git", "clone", "--quiet", "--no-checkout", CHECKOUT, source, cwd=folder)
        sh("git", "checkout", "--quiet", commit, cwd=source)
        environment(installed, source)
    return installed / "bin/upnotch"
