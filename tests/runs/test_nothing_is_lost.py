"""Mixes what users do with upnotch's commands and kills. No line that the user wrote may be lost.

`UPNOTCH_TEST_SEEDS=200` runs more sequences.
"""

import itertools
import os
import random
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from killing import KILLED_AT_STEP

SEEDS = int(os.environ.get("UPNOTCH_TEST_SEEDS", "3"))
ROUNDS = 5
# More than a rollback takes, so that some commands end by themselves.
STEPS = 55
MARK = re.compile(r"mark-\d+\b")
# Ignored, filtered, frozen, out of scope, secret, and in the place of upnotch's own files.
FILES = (
    *("src/lib.sh", "src/new.sh", "src/deep/new.sh", "src/cells.nb", "src/new.nb", "src/windows.bat", "src/a.tmp"),
    *("README.md", "notes.txt", "tests/data.txt", "program.md", "src/.env"),
    *("results.tsv", "run.log", "autoresearch-lessons.md"),
)


def set_up(project):
    project.git("config", "filter.outputs.clean", "sed /^OUTPUT/d")
    project.write(".gitattributes", "*.nb filter=outputs\n*.bat text eol=crlf\n")
    project.write(".gitignore", "*.tmp\n")
    for name in ("src/lib.sh", "src/cells.nb", "src/windows.bat", "program.md"):
        project.write(name, "# first line\n")
    project.metric("0750", sandbox="off").baseline()


class Sequence:
    def __init__(self, project, seed):
        self.project, self.dice = project, random.Random(seed)
        self.marks_made = 0
        # The marks that the user has written and has not destroyed themselves.
        self.owed = set()
        self.commits = []
        self.printed = ""
        self.story = []

    def git(self, *args):
        """The user goes on whether or not git agrees."""
        done = subprocess.run(["git", *args], cwd=self.project.root, env=self.project.env, capture_output=True)
        return done.stdout.decode(errors="replace")

    def append(self, name, prefix="#"):
        self.marks_made += 1
        mark, file = f"mark-{self.marks_made}", self.project.root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("a") as stream:
            stream.write(f"{prefix} {mark}\n")
        self.owed.add(mark)
        self.story.append(f"write {mark} in {name}")

    def edit(self):
        name = self.dice.choice(FILES)
        self.append(name)
        if name.endswith(".nb"):
            self.append(name, "OUTPUT")

    def use_git(self):
        choices = [
            *(("add", "--all"), ("add", "src"), ("commit", "-m", "mine"), ("commit", "--all", "-m", "mine")),
            *(("stash",), ("stash", "--include-untracked"), ("stash", "pop"), ("switch", "main")),
            ("switch", "--create", f"side-{len(self.story)}"),
        ]
        self.run_git(*self.dice.choice(choices))

    def run_git(self, *args):
        before = self.project.head()
        self.git(*args)
        self.story.append(f"git {' '.join(args)}")
        if args[0] == "commit" and self.project.head() != before:
            self.commits.append((self.git("branch", "--show-current").strip(), self.project.head()))
        # Git itself drops what a filter strips, for one.
        self.owed &= self.marks_anywhere()

    def use_upnotch(self):
        agent = f"echo 'echo METRIC cost={self.dice.randrange(1, 1500)}' > src/main.sh; echo an idea"
        night = ("run", "--iterations", "1", "--agent-command", agent)
        amending = [("amend",), ("amend", "--onto", "main"), ("drop", str(self.dice.randrange(1, 3)))]
        others = [night, night, ("eval",), ("report",), ("repair",), *amending]
        command = self.dice.choice([*[("try", "an idea")] * 6, *others])
        if command[0] in ("try", "eval"):
            self.run_git("switch", "upnotch/t")
            with (self.project.root / "src/main.sh").open("r+") as stream:
                stream.write(f'echo "METRIC cost={self.dice.randrange(1, 1500):04}"')
        # The steps after the pairs are written are those that change the user's files.
        start = self.dice.choice(["", "pairs.json", "pairs.json"])
        self.upnotch(*command, start=start, step=self.dice.randrange(1, STEPS))

    def upnotch(self, *args, start="", step=0):
        project, instructions = self.project, self.project.read("program.md")
        command = [sys.executable, "-c", KILLED_AT_STEP, start, str(step), *args]
        done = subprocess.run(command, cwd=project.root, env=project.env, capture_output=True, text=True)
        self.printed += done.stdout + done.stderr
        self.story.append(f"upnotch {args[0]} ({start} {step}): exit {done.returncode}\n{done.stdout}{done.stderr}")
        assert "internal_error" not in self.printed, str(self)
        assert not self.owed - self.marks_anywhere(), str(self)
        assert project.read("program.md") == instructions, str(self)

    def marks(self, files, refs):
        """Those in the user's files, index, branches and stashes, and in these further places."""
        tree = (path for path in self.project.root.rglob("*") if ".git" not in path.parts)
        texts = [path.read_text(errors="replace") for path in (*tree, *files) if path.is_file()]
        stashes = self.git("stash", "list", "--format=%H").split()
        texts.append(self.git("log", "--patch", "-m", "--text", "--branches", "HEAD", *stashes, *refs))
        texts += [self.git("grep", "--cached", "mark-"), self.git("diff", "--cached")]
        return set(MARK.findall("\n".join(texts)))

    def marks_anywhere(self):
        return self.marks(self.project.home.glob("*/saved/**/*"), ["--all", *self.git("reflog", "--format=%H").split()])

    def marks_in_named_places(self):
        files = re.findall(rf"({re.escape(str(self.project.home))}\S+)\.(?:\s|$)", self.printed)
        return self.marks(map(Path, files), re.findall(r"refs/upnotch[\w/.-]*\w", self.printed))

    def __str__(self):
        return "\n".join(self.story)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(SEEDS))
def test_every_line_is_in_the_tree_or_at_a_place_that_upnotch_named(prepared, seed):
    sequence = Sequence(prepared(set_up), seed)
    for _ in range(ROUNDS):
        for act in sequence.dice.choices([sequence.edit, sequence.use_git], weights=[3, 2], k=4):
            act()
        sequence.use_upnotch()
    sequence.upnotch("report")
    assert not sequence.owed - sequence.marks_in_named_places(), str(sequence)
    for branch, commit in sequence.commits:
        # `amend` and `drop` copy the commits of the run's branch, and give the branch as it was a ref.
        holders = sequence.git("for-each-ref", "--contains", commit, f"refs/heads/{branch}", "refs/upnotch/t/before-*")
        assert not branch or holders, str(sequence)


@pytest.mark.slow
def test_a_rollback_is_finished_whichever_step_a_kill_comes_before(prepared):
    project = prepared(set_up)

    def files():
        return {path: path.read_bytes() for path in (project.root / "src").rglob("*") if path.is_file()}

    before = files()
    project.cost(2000)
    (project.root / "src/lib.sh").unlink()
    project.write("src/deep/new.sh", "# new\n")
    project.write("src/cells.nb", "# edited\nOUTPUT six hours\n")
    project.git("add", "src/deep")
    edited, restore = files(), project.snapshot()
    for step in itertools.count(1):
        restore()
        command = [sys.executable, "-c", KILLED_AT_STEP, "pairs.json", str(step), "try", "a loser"]
        done = subprocess.run(command, cwd=project.root, env=project.env, capture_output=True, text=True)
        told = done.stdout + project.run("report").ok().stdout
        assert "refs/upnotch/t/1.1" in told, step
        if "cut off before its verdict" in told:
            assert files() == edited, step
        else:
            assert (files(), project.changes()) == (before, []), step
            saved = [path for path in project.home.glob("*/saved/*/src/cells.nb") if str(path) in told]
            assert "six hours" in saved[0].read_text(), step
        if done.returncode != -signal.SIGKILL:
            break
