"""Seeds, and the choice of benchmarks by pattern."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from secrets import randbelow

from upnotch.core.config import Config
from upnotch.verdict.facts import Survey


def by_name(ids: Sequence[str]) -> dict[str, str]:
    """A benchmark's name is its id without the file, unless another file has one of that name."""
    uses = Counter(test.partition("::")[2] for test in ids)
    return {own if uses[own := test.partition("::")[2]] == 1 else test: test for test in ids}


def fresh_seed() -> int:
    # Always ten digits, and small enough for any language's 32-bit generator.
    return 10**9 + randbelow(2**31 - 10**9)


def family(name: str) -> str:
    """A benchmark's name or id, less its parameters: pytest's `[…]`, or all from a runner's first `/`."""
    file, separator, own = name.partition("[")[0].partition("::")
    return file + separator + own.partition("/")[0] if separator else file.partition("/")[0]


def _decision(name: str, test: str, patterns: Sequence[str]) -> bool | None:
    """The last pattern that matches decides, and one that starts with `!` leaves out."""
    file, _, own = test.partition("::")
    # asv's way to write it, and then the function alone.
    whole = (name, test, name.removeprefix("test_"), f"{PurePosixPath(file).stem}.{own}")
    forms = {*whole, *map(family, whole), file, re.split(r"::|\.", family(own))[-1]}
    for written in reversed(patterns):
        pattern = written.removeprefix("!")
        if pattern in forms or (set("*?[") & set(pattern) and any(fnmatchcase(form, pattern) for form in forms)):
            return pattern == written
    return None


def matching(ids: Mapping[str, str], patterns: Sequence[str]) -> list[str]:
    """The names that a pattern matches: by name or id, with or without parameters, or by file."""
    # A list that starts by leaving out keeps all that it does not mention.
    wanted = (True, None) if patterns and patterns[0].startswith("!") else (True,)
    return [name for name, test in ids.items() if _decision(name, test, patterns) in wanted]


def is_left_out(test: str, patterns: Sequence[str]) -> bool:
    """Whether no parameter of this benchmark can match, so that it need not be run to find them."""
    name = test.partition("::")[2]
    decision = _decision(name, test, patterns)
    may_name_one = any(not p.startswith("!") and p != "*" and (name in p or set("*?[") & set(p)) for p in patterns)
    return not may_name_one and decision is not True and (decision is False or not "".join(patterns).startswith("!"))


def in_focus(config: Config, survey: Survey) -> list[str]:
    """Return the names of the benchmarks in the score. The others only guard."""
    return matching(survey.ids, config.measure.focus) if survey.ids else list(survey.values)
