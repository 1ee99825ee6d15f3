"""Names benchmarks, chooses them by the user's patterns, and draws the seeds that they are measured with.

A benchmark's *id* is `file::name`, and its name may end in parameters, as in `bench.py::test_sort[large]`.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from secrets import randbelow

from upnotch.core.config import Config
from upnotch.verdict.facts import Survey

# A seed always has ten digits, and is small enough for any language's 32-bit generator.
SEEDS = range(10**9, 2**31)


def fresh_seed() -> int:
    """Return a seed that no candidate can foresee."""
    return SEEDS.start + randbelow(len(SEEDS))


def jitter(seed: int) -> float:
    """Return a factor between 0.8 and 1.2 that a pair's seed decides, by which to vary the length of a run."""
    return 0.8 + 0.4 * (seed % 1000) / 1000


def by_name(ids: Sequence[str]) -> dict[str, str]:
    """Return the ids by name. A name is the id without its file, or the whole id if another file has that name too."""
    uses = Counter(_without_file(benchmark_id) for benchmark_id in ids)
    named = {}
    for benchmark_id in ids:
        short_name = _without_file(benchmark_id)
        named[short_name if uses[short_name] == 1 else benchmark_id] = benchmark_id
    return named


def _without_file(benchmark_id: str) -> str:
    return benchmark_id.partition("::")[2]


def family(name: str) -> str:
    """Return a benchmark's name or id without its parameters, which start at a `[` or at the name's first `/`."""
    without_brackets = name.partition("[")[0]
    if "::" not in without_brackets:
        return without_brackets.partition("/")[0]
    file, _, short_name = without_brackets.partition("::")
    return f"{file}::{short_name.partition('/')[0]}"


def matching(ids: Mapping[str, str], patterns: Sequence[str]) -> list[str]:
    """Return the names in `ids` that the patterns choose.

    A pattern may match a name or an id, with or without parameters, or a file. The last pattern that matches decides,
    and a pattern that starts with `!` leaves the benchmark out.
    """
    return [name for name, benchmark_id in ids.items() if _is_chosen(name, benchmark_id, patterns)]


def is_left_out(benchmark_id: str, patterns: Sequence[str]) -> bool:
    """Whether the patterns leave this benchmark out whatever its parameters, so it need not be run to find them."""
    name = _without_file(benchmark_id)
    # A pattern such as "test_sort[large]" or "*large*" may choose one variant, though it does not match the bare name.
    may_choose_a_parameter = any(
        not pattern.startswith("!") and pattern != "*" and (name in pattern or _has_wildcard(pattern))
        for pattern in patterns
    )
    return not may_choose_a_parameter and not _is_chosen(name, benchmark_id, patterns)


def in_focus(config: Config, survey: Survey) -> list[str]:
    """Return the names of the benchmarks that count in the score. The others only must not get worse.

    `survey` is what was measured at the baseline. It has no ids if a whole command is measured.
    """
    return matching(survey.ids, config.measure.focus) if survey.ids else list(survey.values)


def _is_chosen(name: str, benchmark_id: str, patterns: Sequence[str]) -> bool:
    spellings = _spellings(name, benchmark_id)
    for written in reversed(patterns):
        pattern = written.removeprefix("!")
        is_match = pattern in spellings or (
            _has_wildcard(pattern) and any(fnmatchcase(spelling, pattern) for spelling in spellings)
        )
        if is_match:
            return not written.startswith("!")
    # A list that starts by leaving out keeps all that it does not mention.
    return bool(patterns) and patterns[0].startswith("!")


def _spellings(name: str, benchmark_id: str) -> set[str]:
    """Return all the ways in which a pattern may refer to this benchmark."""
    file, _, short_name = benchmark_id.partition("::")
    # The benchmark tool asv writes `bench.py::Suite.time_sort` as `bench.Suite.time_sort`.
    dotted = f"{PurePosixPath(file).stem}.{short_name}"
    with_parameters = (name, benchmark_id, name.removeprefix("test_"), dotted)
    function = re.split(r"::|\.", family(short_name))[-1]
    return {*with_parameters, *map(family, with_parameters), file, function}


def _has_wildcard(pattern: str) -> bool:
    return any(wildcard in pattern for wildcard in "*?[")
