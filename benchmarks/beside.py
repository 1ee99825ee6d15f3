"""The time to a verdict, beside that of earlier commits of upnotch, on the same changes in the same run.

Usage: beside.py COMMIT[,COMMIT...] [ROUNDS]
"""

import sys
from collections import defaultdict
from statistics import median

from common import CHECKOUT, WORK, Project, add_sleep, environment, hoist_import, humanize, install, sh

SCRIPT = """\
import sys

ROUNDS = 600_000
total = sum(number % 7 for number in range(ROUNDS))
print(f"METRIC rounds={ROUNDS}" if sys.argv[1:] else "done")
"""
SCRIPT_CHANGES = {
    "a loss": ("src/work.py", lambda text: text.replace("600_000", "1_200_000")),
    "a gain": ("src/work.py", lambda text: text.replace("600_000", "300_000")),
}
HUMANIZE_CHANGES = {
    "a loss": ("src/humanize/lists.py", add_sleep),
    "a gain": ("src/humanize/number.py", hoist_import("math")),
}


def script(programs, name):
    project = Project(WORK / name, programs)
    (project.root / "src").mkdir(parents=True)
    (project.root / "src/work.py").write_text(SCRIPT)
    project.commit()
    return project


# For each subject: what makes it, the flags of `init`, and the changes to judge.
SUBJECTS = {
    "humanize": (humanize, [], HUMANIZE_CHANGES),
    "time": (script, ["--scope", "src/work.py", "--time", f"{sys.executable} src/work.py"], SCRIPT_CHANGES),
    "metric": (script, ["--scope", "src/work.py", "--verify", f"{sys.executable} src/work.py count"], SCRIPT_CHANGES),
}


def install_earlier(commit):
    sh("git", "clone", "--quiet", "--no-checkout", CHECKOUT, WORK / f"source-{commit}")
    sh("git", "checkout", "--quiet", commit, cwd=WORK / f"source-{commit}")
    return environment(WORK / commit, WORK / f"source-{commit}")


def compare(subject, releases, rounds):
    make, flags, changes = SUBJECTS[subject]
    projects = {name: make(programs, f"{subject}-{name}") for name, programs in releases.items()}
    for project in projects.values():
        project.upnotch("init", *flags)
        project.commit()
    verdicts = defaultdict(list)
    for number in range(rounds):
        # The order is turned round each time, so that a drift of the machine hits all alike.
        order = sorted(projects, reverse=number % 2 == 1)
        for name in order:
            projects[name].restart(f"round{number}")
        for title, edit in changes.items():
            for name in order:
                projects[name].edit(*edit)
                verdicts[title, name].append(projects[name].upnotch("try", title))
    for title in changes:
        for commit in releases.keys() - {"now"}:
            both = zip(verdicts[title, commit], verdicts[title, "now"], strict=True)
            ratios = [new["wall"] / old["wall"] for old, new in both]
            spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
            print(f"{subject}, {title}: {median(ratios):.2f} times as long as {commit} ({spread})", flush=True)
        for name in releases:
            shown = (f"{v['status']} in {v['wall']:.2f} s ({v['pairs']} pairs)" for v in verdicts[title, name])
            print(f"  {name}:", ", ".join(shown))


def main(commits, rounds="5"):
    releases = {"now": install()} | {commit: install_earlier(commit) for commit in commits.split(",")}
    for subject in SUBJECTS:
        compare(subject, releases, int(rounds))


if __name__ == "__main__":
    main(*sys.argv[1:])
