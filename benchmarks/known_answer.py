"""Verdicts where the truth is known: edits that change nothing, and true gains of 2% and, under load, 3%.

Usage: known_answer.py [GAINS [EMPTY_EDITS]]
The empty edits are judged in two repositories at once, so that each is the other's load.
"""

import random
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from common import WORK, Project, competing_load, install

ROUNDS = 3000
# All but a thousandth of the time goes into the loop, whose work is never used. Its length sets the true gain.
LOOP = """\
def scramble(number):
    {name} = number
    for _ in repeat(None, {rounds}):
        {name} = ({name} * 31 + 7) % 1009
    return number * 2 + 1
"""
TESTS = """\
from lib import scramble


def test_answer():
    assert scramble(4) == 9


def test_speed(benchmark):
    benchmark(scramble, 123_456)
"""
SORTS = ("a comment", "a rename", "reordered definitions", "dead code")


def library(rounds, number):
    """Each number gives another text with the same behaviour, of one of the sorts in turn."""
    dice, sort = random.Random(number), SORTS[number % 4]
    word = "".join(dice.choices("abcdefghij", k=dice.randint(3, 30))) + str(number)
    parts = [f"def other{n}(value):\n    return {' + '.join(['value'] * n)}\n" for n in range(1, 10)]
    parts.insert(4, LOOP.format(rounds=rounds, name=word if sort == "a rename" else "state"))
    if sort == "reordered definitions":
        dice.shuffle(parts)
    if sort == "dead code":
        parts.insert(dice.randint(0, len(parts)), f"def _{word}(value):\n    return [value] * {number}\n")
    return "\n\n".join([f"# {word}\n" * (sort == "a comment") + "from itertools import repeat\n", *parts])


def write_fixture(project):
    (project.root / "tests").mkdir(parents=True)
    (project.root / "lib.py").write_text(library(ROUNDS, 0))
    (project.root / "tests/test_lib.py").write_text(TESTS)
    (project.root / ".gitignore").write_text("__pycache__/\n")
    project.commit()
    return project


def fixture(programs, name, **env):
    project = write_fixture(Project(WORK / name, programs, **env))
    project.upnotch("init", "--python", programs / "python")
    project.upnotch("baseline")
    return project


def judge(project, rounds, number, truth):
    (project.root / "lib.py").write_text(library(rounds, number))
    verdict = project.upnotch("try", SORTS[number % 4]) | {"truth": truth}
    print(f"  {number}: {verdict['reason']}, {verdict['message']}, {verdict['pairs']} pairs", file=sys.stderr)
    return verdict


def gains(project, count, share):
    verdicts, rounds = [], ROUNDS
    for number in range(1, count + 1):
        fewer = round(rounds * (1 - share))
        verdicts.append(judge(project, fewer, 4 * number, fewer / rounds))
        rounds = fewer if verdicts[-1]["status"] == "KEEP" else rounds
    return verdicts


def empty_edits(programs, count):
    def half(start):
        project = fixture(programs, f"empty{start}", UPNOTCH_HOME=str(WORK / f"state{start}"))
        return [judge(project, ROUNDS, number, 1) for number in range(start, start + count // 2)]

    with ThreadPoolExecutor(2) as pool:
        return [verdict for verdicts in pool.map(half, (1, 1 + count // 2)) for verdict in verdicts]


def summarise(title, verdicts):
    scores, bounded = sorted(v["score"] for v in verdicts), [v for v in verdicts if None not in v["interval"]]
    holding = sum(v["interval"][0] <= v["truth"] <= v["interval"][1] for v in bounded)
    print(f"{title}: {dict(Counter(verdict['reason'] for verdict in verdicts))}")
    print(f"  score {median(scores):.4f} ({scores[0]:.4f} to {scores[-1]:.4f})", end=", ")
    print(f"median {median(v['pairs'] for v in verdicts)} pairs and {median(v['wall'] for v in verdicts):.1f} s")
    print(f"  {holding} of {len(bounded)} intervals hold the truth", flush=True)


def main(tries=20, empty=1000):
    programs = install()
    for share, condition in ((0.02, "quiet"), (0.03, "loaded")) if tries else ():
        project = fixture(programs, condition)
        with competing_load(condition == "loaded"):
            summarise(f"a true gain of {share:.0%}, {condition}", gains(project, tries, share))
    if empty:
        summarise("no change", empty_edits(programs, empty))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
