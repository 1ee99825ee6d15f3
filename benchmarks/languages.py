"""Keep rates for each kind where the truth is known, and what taking turns is worth.

Usage: languages.py rates GAINS EMPTY_EDITS KIND...   the kinds are the files in subjects/
       languages.py turns VERDICTS KIND...            the noise of a pair, in turns and apart
       languages.py go                                a verdict against `go test -bench . -count 10` on both sides
"""

import importlib
import json
import math
import shutil
import sys
import time
from statistics import fmean, median

import tomlkit
from common import CHECKOUT, WORK, Project, install, sh

ROUNDS = 2000
BY_HAND = {
    **dict.fromkeys(("benchmarkjs", "tinybench", "mitata", "cronometro"), "node bench/loop.js"),
    **dict.fromkeys(
        ("criterion", "criterion_current", "divan", "libtest"),
        "RUSTC_BOOTSTRAP=1 cargo bench --workspace --bench speed",
    ),
    "go": "go test -run '^$' -bench .",
}


def start(programs, kind, name="", **measure):
    subject, project = importlib.import_module(f"subjects.{kind}"), Project(WORK / f"{kind}{name}", programs)
    project.root.mkdir()
    arguments = subject.create(project.root)
    project.commit()
    if arguments is not None:
        project.upnotch("init", *arguments)
    config = tomlkit.parse((project.root / "upnotch.toml").read_text())
    config.setdefault("measure", {}).update(measure)
    (project.root / "upnotch.toml").write_text(config.as_string())

    def write(rounds, number):
        path, text = subject.source(rounds, number)
        (project.root / path).write_text(text)

    write(ROUNDS, 0)
    project.upnotch("baseline")

    def judge(rounds, number):
        write(rounds, number)
        verdict = project.upnotch("try", f"{rounds} rounds, edit {number}")
        print(f"  {kind}{name} {rounds} {number}: {verdict['message']}, {verdict['pairs']} pairs", file=sys.stderr)
        assert verdict["pairs"], verdict
        return verdict

    return project, judge


def kept(verdicts):
    return sum(verdict["reason"] == "improved" for verdict in verdicts)


def seconds_by_hand(project, kind):
    """The time of the project's own benchmark, once for each side, when it is built already."""
    if kind not in BY_HAND:
        return ""
    sh("sh", "-c", BY_HAND[kind], cwd=project.root)
    started = time.perf_counter()
    for _ in range(2):
        sh("sh", "-c", BY_HAND[kind], cwd=project.root)
    return f"{time.perf_counter() - started:.1f}"


def rates(programs, gains, empty_edits, *kinds):
    print("| kind | 5% gains kept | their score | empty edits kept | seconds to keep | to discard | by hand |")
    for kind in kinds:
        project, judge = start(programs, kind)
        empty, faster = [judge(ROUNDS, number) for number in range(1, int(empty_edits) + 1)], []
        for number in range(1, int(gains) + 1):
            faster.append(judge(round(ROUNDS * 0.95 ** (kept(faster) + 1)), 4 * number))
        cells = [kind, f"{kept(faster)} of {gains}", f"{median(v['score'] for v in faster):.3f}"]
        cells.append(f"{kept(empty)} of {empty_edits}")
        cells += (f"{median(verdict['wall'] for verdict in verdicts):.1f}" for verdicts in (faster, empty))
        cells.append(seconds_by_hand(project, kind))
        print(f"| {' | '.join(cells)} |", flush=True)


def turns(programs, verdicts, *kinds):
    print("| kind | noise of a pair in turns | apart | seconds in turns | apart |")
    for kind in kinds:
        runs = [start(programs, kind, f"-{on}", turns=on) for on in (True, False)]
        rounds = [[judge(ROUNDS, 4 * n) for _, judge in runs] for n in range(1, int(verdicts) + 1)]
        noises, seconds = [], []
        for judged in zip(*rounds, strict=True):
            files = (WORK / judged[0]["run"]["worktree"]).parent.parent.glob("logs/*.pairs.json")
            values = [
                both for file in files for pair in json.loads(file.read_text()) for both in pair["benchmarks"].values()
            ]
            noises.append(f"{math.sqrt(fmean(math.log(new / old) ** 2 for old, new in values)):.1%}")
            seconds.append(f"{fmean(verdict['wall'] for verdict in judged):.1f}")
        print(f"| {' | '.join([kind, *noises, *seconds])} |", flush=True)


def go(programs):
    project = Project(shutil.copytree(CHECKOUT / "examples/go-spelling", WORK / "spelling"), programs)
    project.commit()
    project.upnotch("baseline")
    edits = {
        "a comment": lambda text: text + "\n// The end.\n",
        "a gain": lambda text: text.replace("make([]int, len(to)+1)", "cells[i*(len(to)+1):][:len(to)+1]").replace(
            "\ttable :=", "\tcells := make([]int, (len(from)+1)*(len(to)+1))\n\ttable :="
        ),
    }
    verdicts = {}
    for name, change in edits.items():
        project.edit("spelling.go", change)
        verdicts[name] = project.upnotch("try", name)
    started = time.perf_counter()
    for revision in ("HEAD~1", "HEAD"):
        project.git("restore", "--source", revision, "spelling.go")
        sh("go", "test", "-bench", ".", "-count", "10", cwd=project.root)
    theirs = time.perf_counter() - started
    for name, verdict in verdicts.items():
        print(
            f"{name}: {verdict['reason']} in {verdict['wall']:.1f} s, {verdict['wall'] / theirs:.2f} of {theirs:.0f} s"
        )


if __name__ == "__main__":
    {"rates": rates, "turns": turns, "go": go}[sys.argv[1]](install(), *sys.argv[2:])
