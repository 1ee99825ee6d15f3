"""Real projects at the first try: `init`, `baseline` and three edits, with no change to the config.

Usage: projects.py FOLDER NAME...

FOLDER/NAME is a clean git repository, installed as its contributor guide says. FOLDER/patches/NAME holds comment.patch
(only a comment), delay.patch (slows a measured function) and broken.patch (makes it wrong). The repository is left as
it was found.
"""

import sys
from pathlib import Path

from common import Project, install, sh

EXPECTED = {"comment": "no_significant_improvement", "delay": "guard_regression", "broken": "FAIL"}


def set_up(project):
    started = project.upnotch("init", check=False)
    if "--from-tests" in started.get("message", ""):
        return project.upnotch("init", "--from-tests"), "from tests"
    if "config" not in started:
        sys.exit(started["message"])
    return started, started["config"]["measure"]["kind"]


def trial(project, patches):
    started, kind = set_up(project)
    baseline = project.upnotch("baseline", "--tag", "trial")
    for said in (*started["notes"], *started["warnings"], *baseline["warnings"]):
        print(f"    {said}", file=sys.stderr)
    cells = []
    for edit, expected in EXPECTED.items():
        project.git("apply", patches / f"{edit}.patch")
        verdict = project.upnotch("try", edit)
        print(f"    {edit}: {verdict['reason']}, {verdict['pairs']} pairs: {verdict['message']}", file=sys.stderr)
        is_right = expected in (verdict["status"], verdict["reason"])
        cells.append(f"{verdict['wall']:.0f}" + ("" if is_right else f" (**{verdict['reason']}**)"))
    every = len(baseline["benchmarks"])
    return [
        *(kind, f"{len(baseline['focus'])} of {every}", f"{baseline['oracle']['checked']} of {every}"),
        *(f"{started['wall']:.0f}", f"{baseline['wall']:.0f}", *cells),
    ]


def restore(project, branch, untracked):
    project.git("switch", "--quiet", "--force", branch)
    for ref in project.git("for-each-ref", "--format=%(refname)", "refs/upnotch", "refs/heads/upnotch").split():
        project.git("update-ref", "-d", ref)
    for path in {*project.git("ls-files", "--others", "--exclude-standard").splitlines(), "results.tsv", "run.log"}:
        if path not in untracked:
            sh("rm", "-f", project.root / path)


def main(folder, *names):
    programs = install()
    print("| project | kind | in focus | answers checked | init | baseline | comment | delay | broken |")
    for name in names:
        project = Project(Path(folder, name).resolve(), programs)
        before = project.git("branch", "--show-current"), project.git("ls-files", "--others").splitlines()
        try:
            cells = trial(project, project.root.parent / "patches" / name)
        except SystemExit as refusal:
            cells = [f"refused: {refusal}"]
        finally:
            restore(project, *before)
        print(f"| {' | '.join([name, *cells])} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
