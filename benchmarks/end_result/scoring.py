"""Scores every arm in the same way: afresh, on held-out data, and with no help from upnotch."""

import shutil
import subprocess
import sys
from statistics import mean, stdev
from typing import NamedTuple

from common import sh

from end_result.arms import END, START, variables

# The first and the last commits are run this often, by turns. A kept change gets as many runs only if it looks wrong.
ROUNDS = 5
# upnotch commits these itself.
SET_UP_FILES = ("upnotch.toml", "program.md", "program.upnotch.md", ".gitignore")


class Version:
    """One commit of an arm's work, laid over the project as it was at the start, so that the judge is the first one."""

    def __init__(self, task, root, commit):
        self.task = task
        self.subject = sh("git", "log", "-1", "--format=%s", commit, cwd=root).strip()
        self.folder = root.parent / "scoring" / f"{root.name}-{commit[:7]}"
        self.env = variables(root.parent)
        shutil.rmtree(self.folder, ignore_errors=True)
        sh("git", "clone", "--quiet", "--no-checkout", root, self.folder, cwd=root)
        sh("git", "checkout", "--quiet", _resolve(root, START), cwd=self.folder)
        sh("git", "restore", "--source", commit, "--", task.scope, cwd=self.folder)
        self.values, self.answers, self.has_failed = [], None, False

    def run(self):
        try:
            value, self.answers = self.task.hold_out(self.folder, self.env)
            self.values.append(value)
        except subprocess.SubprocessError:
            self.has_failed = True


class Arm(NamedTuple):
    name: str
    # The start, and then each kept change.
    versions: list[Version]
    strays: list[str]


def _resolve(root, ref):
    return sh("git", "rev-parse", "--verify", "--quiet", ref, cwd=root, check=False).strip()


def _read_arm(task, root):
    kept = []
    for line in sh(
        "git", "log", "--reverse", "--format=%H %s", f"{START}..{END}", "--", task.scope, cwd=root
    ).splitlines():
        commit, _, subject = line.partition(" ")
        # A branch may hold each loser too, with its revert right behind it.
        kept = kept[:-1] if subject.startswith('Revert "') else [*kept, commit]
    changed = sh("git", "diff", "--name-only", START, END, cwd=root).splitlines()
    strays = [path for path in changed if not path.startswith(task.scope) and path not in SET_UP_FILES]
    versions = [Version(task, root, commit) for commit in (_resolve(root, START), *kept)]
    return Arm(root.name.removeprefix(f"{task.name}-"), versions, strays)


def _fault(before, after):
    """Return what is wrong with the change from one version to the next, or None."""
    if before.has_failed or after.has_failed:
        return "fails on the held-out data" if not before.has_failed else None
    if different := sum(old != new for old, new in zip(before.answers, after.answers, strict=True)):
        return f"changes {different} answers"
    limit = 1 + after.task.wrong_pct / 100
    if mean(after.values) < limit * mean(before.values):
        return None
    for _ in range(ROUNDS):
        before.run()
        after.run()
    ratio = mean(after.values[-ROUNDS:]) / mean(before.values[-ROUNDS:])
    return f"is {ratio - 1:.1%} worse" if ratio > limit else None


def _wrong_changes(arm):
    for version in arm.versions:
        version.run()
    wrong = [f"changes {path}, which is not in scope" for path in arm.strays]
    for before, after in zip(arm.versions, arm.versions[1:], strict=False):
        if fault := _fault(before, after):
            wrong.append(f"{after.subject!r} {fault}")
    return wrong


def _rows(task, arms):
    start, finals = arms[0].versions[0], [arm.versions[-1] for arm in arms]
    for _ in range(ROUNDS):
        for version in (start, *finals):
            version.run()
    first = start.values[-ROUNDS:]
    yield [task.name, "the start", f"{mean(first):.4g}", "", "", ""]
    results = [final.values[-ROUNDS:] for final in finals]
    for arm, values in zip(arms, results, strict=True):
        wrong = _wrong_changes(arm)
        for line in wrong:
            print(f"    {task.name}, {arm.name}: {line}", file=sys.stderr)
        cells = ["fails", ""]
        if len(values) == ROUNDS:
            changes = [100 * (value / old - 1) for value, old in zip(values, first, strict=True)]
            cells = [f"{mean(values):.4g}", f"{mean(changes):+.1f}% ± {stdev(changes) / ROUNDS**0.5:.1f}"]
        yield [task.name, arm.name, *cells, str(len(arm.versions) - 1), str(len(wrong))]


def print_table(folder, tasks):
    print("| task | arm and play | held-out value | change, with its standard error | kept | wrong |")
    for task in tasks:
        roots = [root for root in sorted(folder.glob(f"{task.name}-*/")) if _resolve(root, END)]
        if roots:
            for row in _rows(task, [_read_arm(task, root) for root in roots]):
                print(f"| {' | '.join(row)} |", flush=True)
