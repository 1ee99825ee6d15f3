"""Keep rates where the truth is known: a true 3% gain, and edits that change nothing.

Usage: known_answer.py [GAINS [EMPTY_EDITS]]
"""

import random
import sys
from collections import Counter
from statistics import median

from common import WORK, Project, install

# All but a thousandth of the time goes into the loop, whose work is never used. Its length sets the true gain.
LIBRARY = """\
{comment}from itertools import repeat
{before}

def scramble(number):
    {name} = number
    for _ in repeat(None, {rounds}):
        {name} = ({name} * 31 + 7) % 1009
    return number * 2 + 1
{after}"""
TESTS = """\
from lib import scramble


def test_answer():
    assert scramble(4) == 9


def test_speed(benchmark):
    benchmark(scramble, 123_456)
"""


def library(rounds, number):
    """Each number gives another text with the same behaviour: a comment, a new name, or unused code above or below."""
    dice = random.Random(number)
    word = "".join(dice.choices("abcdefghij", k=dice.randint(3, 30))) + str(number)
    unused = f"\n\ndef _{word}(value):\n    return [value] * {number}\n"
    plain = {"comment": "", "name": "state", "before": "", "after": ""}
    edits = ({"comment": f"# {word}\n"}, {"name": word}, {"before": unused}, {"after": unused})
    return LIBRARY.format(rounds=rounds, **plain | edits[number % 4])


def series(project, title, candidates):
    verdicts = []
    for source in candidates(verdicts):
        (project.root / "lib.py").write_text(source)
        verdicts.append(project.upnotch("try", title))
    if verdicts:
        scores = sorted(verdict["score"] for verdict in verdicts)
        print(f"{title}: {dict(Counter(verdict['reason'] for verdict in verdicts))}")
        print(f"  score {median(scores):.4f} ({scores[0]:.4f} to {scores[-1]:.4f})", end=", ")
        print(f"median {median(v['pairs'] for v in verdicts)} pairs and {median(v['wall'] for v in verdicts):.1f} s")


def fixture(programs, name):
    project = Project(WORK / name, programs)
    (project.root / "tests").mkdir(parents=True)
    (project.root / "lib.py").write_text(library(3000, 0))
    (project.root / "tests/test_lib.py").write_text(TESTS)
    project.commit()
    project.upnotch("init", "--python", programs / "python")
    project.upnotch("baseline")
    return project


def main(gains=20, empty_edits=200):
    project = fixture(install(), "fixture")

    def faster(verdicts):
        for number in range(1, gains + 1):
            keeps = sum(verdict["status"] == "KEEP" for verdict in verdicts)
            yield library(round(3000 * 0.97 ** (keeps + 1)), 4 * number)

    series(project, "no change", lambda _: (library(3000, number) for number in range(1, empty_edits + 1)))
    series(project, "true gain of 3%", faster)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
