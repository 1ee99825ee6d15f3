"""Compares what the tests did before and after a candidate edited them, to see that they check no less.

A *census* has, for each test, the lines of the source that it reached and the assertions that it passed. `old` is the
census of the parent, the commit that the candidate has to beat, and `new` is the candidate's.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

from msgspec import Struct, field

from upnotch.core.text import clip, count, one_line, some

# All that runs outside any test, such as imports and fixtures, goes by this name.
SET_UP = ""
_QUOTED_CHARACTERS = 100

# A file's path, and the number of a line in it.
Line = tuple[str, int]


class Assertion(NamedTuple):
    """An assertion is known by its text, so that it stays the same when it moves."""

    text: str
    # Whether it is made of literals alone, and so checks nothing of the project.
    is_constant: bool = False
    # Whether it only guards a wait or a cached value, so that it makes no difference how often it runs.
    is_set_up: bool = False


class Work(Struct):
    """What one test has done, with all its parameters."""

    lines: set[Line] = field(default_factory=set)
    passes: Counter[Assertion] = field(default_factory=Counter)
    # How often the test was entered.
    calls: int = 0


class Census(Struct, frozen=True):
    tests: Mapping[str, Work] = {}
    # These are the test files whose assertions could be counted.
    files: frozenset[str] = frozenset()

    @property
    def lines(self) -> set[Line]:
        return set[Line]().union(*(work.lines for work in self.tests.values()))

    @property
    def names(self) -> set[str]:
        return self.tests.keys() - {SET_UP}

    @property
    def assertions(self) -> int:
        return sum((+work.passes).total() for work in self.tests.values())


def steady(first: Census, second: Census) -> Census:
    """Return what two runs of the same tests have both done. An assertion whose count varies is only owed once."""
    tests = {}
    for name in first.tests.keys() & second.tests.keys():
        one, other = first.tests[name], second.tests[name]
        passes = {key: times if one.passes[key] == other.passes[key] else 1 for key, times in one.passes.items()}
        tests[name] = Work(one.lines & other.lines, Counter(passes) & other.passes, max(one.calls, other.calls))
    return Census(tests, first.files)


def either(first: Census, second: Census) -> Census:
    """Return what at least one of two runs of the same tests has done."""
    tests = {}
    for name in first.tests.keys() | second.tests.keys():
        one, other = first.tests.get(name, Work()), second.tests.get(name, Work())
        tests[name] = Work(one.lines | other.lines, one.passes | other.passes, max(one.calls, other.calls))
    return Census(tests, first.files)


def _counted(census: Census, old: Census) -> dict[str, Counter[str]]:
    """Return each test's passes by their text. An assertion of literals counts only if the parent has it too."""
    known = {assertion.text for work in old.tests.values() for assertion in work.passes}
    counted: dict[str, Counter[str]] = {SET_UP: Counter()}
    for name, work in census.tests.items():
        counted[name] = Counter()
        for assertion, times in (+work.passes).items():
            if not assertion.is_constant or assertion.text in known:
                counted[name][assertion.text] += times
    # A set-up that is shared runs its assertions once where it ran them for each test, and checks no less.
    counted[SET_UP] = Counter(counted[SET_UP].keys())
    return counted


def lost_assertions(old: Census, new: Census) -> str:
    """Say which test passes fewer assertions than before, or return nothing.

    Each test is held to its own count, so that cheap assertions elsewhere do not pay for a dear one. An assertion may
    be rewritten, and may move to another test or into a set-up.
    """
    before, after = _counted(old, old), _counted(new, old)
    gained = {name: passes - before.get(name, Counter()) for name, passes in after.items()}
    moved = sum(gained.values(), Counter[str]())
    in_new_tests = sum(after[name].total() for name in after.keys() - before.keys())
    anywhere = set[str]().union(*after.values())
    for name, passes in sorted(before.items()):
        gone = passes - after.get(name, Counter())
        if name == SET_UP:
            gone = Counter(gone.keys() - anywhere)
        else:
            gone -= _now_in_set_up(old.tests[name], new.tests.get(SET_UP, Work()), gained[SET_UP])
        lost = gone - moved
        moved -= gone
        missing = lost.total() - gained.get(name, Counter()).total()
        if name not in after:
            # The test may have been renamed and rewritten at once.
            in_new_tests -= gone.total()
            missing = min(missing, -in_new_tests)
        if missing > 0:
            now = after[name].total() if name in after else None
            return _explain_loss(name, passes.total(), now, next(iter(lost)))
    return ""


def _now_in_set_up(test: Work, set_up: Work, new_texts: Collection[str]) -> Counter[str]:
    """Return the passes of a test that the new set-up stands for. It may serve each call of the test, and no more."""
    shared = Counter[str]()
    for assertion, times in set_up.passes.items():
        if assertion.text in new_texts:
            # A cached helper stands for any number of its calls.
            shared[assertion.text] += test.passes.total() if assertion.is_set_up else times * test.calls
    return shared


def _explain_loss(name: str, before: int, now: int | None, example: str) -> str:
    lost = f"`{clip(one_line(example), _QUOTED_CHARACTERS)}`"
    if name == SET_UP:
        return f"The tests' set-up no longer checks {lost}."
    if now is None:
        return f"{some([name])} no longer runs. It passed {count(before, 'assertion')}, such as {lost}."
    return f"{some([name])} passes {count(now, 'assertion')} that could fail, and passed {before}. It has lost {lost}."


def unasserted_gain(old: Census, new: Census, new_lines: Collection[Line]) -> str:
    """Say which of the `new_lines` are reached with nothing new asserted, or return nothing.

    A test vouches for the lines that it reaches if it passes an assertion that it did not pass before. The set-up's
    lines need one such test anywhere.
    """
    before, after = _counted(old, old), _counted(new, old)
    vouching = [name for name, passes in after.items() if passes - before.get(name, Counter())]
    if vouching:
        vouching.append(SET_UP)
    vouched = set[Line]().union(*(new.tests[name].lines for name in vouching if name in new.tests))
    for name, work in sorted(new.tests.items()):
        if bare := work.lines.intersection(new_lines) - vouched:
            who = some([name]) if name else "The tests' set-up"
            return f"{who} reaches {places(bare)}, and asserts nothing new. Assert what that code should do."
    if not vouching and (added := new.names - old.names) and not old.names - new.names:
        return f"The new tests assert nothing that could fail: {some(sorted(added))}."
    return ""


def places(lines: Collection[Line]) -> str:
    return some([f"{path}:{number}" for path, number in sorted(lines)])
