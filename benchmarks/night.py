"""`upnotch run` on humanize from nothing, unattended, with a scripted agent; then checks what it left.

With an argument, this file is that agent: the argument is the file in which it counts its turns.
"""

import csv
import shlex
import sys
from pathlib import Path

from common import add_sleep, hoist_import, humanize, install, sh


def replace(old, new):
    return lambda source: source.replace(old, new)


IDEAS = [
    ("hoist the math import in number.py", "number.py", hoist_import("math")),
    ("note where the time goes in time.py", "time.py", lambda source: source + "# precisedelta is the slowest\n"),
    ("hoist the datetime import in time.py", "time.py", hoist_import("datetime as dt")),
    ("yield to other threads in natural_list", "lists.py", add_sleep),
    (
        "skip the range check in apnumber",
        "number.py",
        replace("if not 0 <= value < 10:", "if value > 9 or value < -1:"),
    ),
    ("fewer digits in fractional", "number.py", replace("limit_denominator(1000)", "limit_denominator(10)")),
    ("map in natural_list", "lists.py", replace("[str(item) for item in items[:-1]]", "map(str, items[:-1])")),
    ("leave a bracket open in filesize.py", "filesize.py", lambda source: source + "(\n"),
    (
        "remember results in fractional",
        "number.py",
        replace("def fractional(", "@__import__('functools').lru_cache(None, typed=True)\ndef fractional("),
    ),
    (
        "hoist the Fraction import in number.py",
        "number.py",
        lambda source: (
            hoist_import("fractions")(source)
            .replace("    from fractions import Fraction\n", "")
            .replace("= Fraction(", "= fractions.Fraction(")
        ),
    ),
    ("relax the linter", "../../pyproject.toml", lambda source: source + "\n"),
    (
        "compare units by value in time.py",
        "time.py",
        replace("self.value < other.value", "self._value_ < other._value_"),
    ),
]


def agent(counter):
    turn = len(counter.read_text()) if counter.exists() else 0
    counter.write_text("." * (turn + 1))
    description, name, change = IDEAS[turn]
    file = Path("src/humanize", name)
    file.write_text(change(file.read_text()))
    print(description)


def main():
    project = humanize(install(), "humanize")
    command = shlex.join([sys.executable, str(Path(__file__).resolve()), str(project.root.parent / "turns")])
    night = project.upnotch("run", "--agent-command", command, "--iterations", str(len(IDEAS)))
    assert not project.git("status", "--porcelain", "--untracked-files=no"), "the user's files were changed"
    with (project.root / "results.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert [int(row["iteration"]) for row in rows] == list(range(len(IDEAS) + 1))
    branch = night["run"]["branch"]
    commits = [commit[:7] for commit in project.git("rev-list", "--reverse", f"main..{branch}").split()]
    assert commits == [row["commit"] for row in rows if row["status"] in ("baseline", "keep")]
    verified = project.upnotch("report", "--verify")["verified_score"]
    project.git("add", "upnotch.toml", "program.md")
    project.git("switch", branch)
    tests = sh(".venv/bin/python", "-m", "pytest", "-q", "--color=no", "--benchmark-disable", cwd=project.root)
    print(f"{len(IDEAS)} experiments in {night['wall']:.0f} s: {night['counts']}")
    print(
        f"estimated score {night['total_score']:.3f}, verified {verified:.3f}; the results file agrees with the branch"
    )
    print(f"tests on the branch: {tests.splitlines()[-1]}; upnotch's own process: at most {project.peak_mb:.0f} MB")


if __name__ == "__main__":
    agent(Path(sys.argv[1])) if sys.argv[1:] else main()
