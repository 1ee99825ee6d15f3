"""The rules by which luck is no gain, for an estimate such as a loss.

Where each run has other seeds, a lucky random stream is as likely on one side of a pair as on the other. What is left
is a candidate that has one fixed stream whatever the seeds, and a project whose seeds cannot be varied. The *work* is
the code that a candidate may edit, and the *judge* is the frozen code that scores it.
"""

import re
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from upnotch.core.text import some
from upnotch.verdict.checks import Check, passed, unchecked

CHECK = "luck"
SEEDS_VARIED = passed(CHECK, "The seeds of the code in scope are varied from run to run.")
BEYOND_LUCK = passed(CHECK, "The gain is larger than any seed would bring.")
STOPPED_VARYING = unchecked(
    CHECK, "The metric no longer varies with the seed, and its one value is within the reach of a lucky seed."
)
# This is why such a candidate is refused, if its code may hold a random stream of its own.
ONE_STREAM = (
    "the metric no longer varies with the seed, and a lucky seed would gain as much; draw all random numbers from the "
    "generators that the code had"
)
RESHUFFLE_MAY_COUNT = "A change that only reshuffles the random numbers may count as a gain."
_ADVICE = f"{RESHUFFLE_MAY_COUNT} To rule that out, take the seed from UPNOTCH_SEED."

# The best of several thousand seeds lies about this many standard deviations from their mean.
_BEST_LUCK = 3.5
# A candidate no longer follows the seed if it varies by less than this share of what its parent does.
_FIXED_SHARE = 0.1
# Two runs lie that close by chance one time in twelve, so they are held to this share.
_FIXED_SHARE_OF_TWO = 0.03
# A value is out of line with others if it is this many of their standard deviations, and this share, off their mean.
_OUT_OF_LINE_DEVIATIONS = 10
_OUT_OF_LINE_SHARE = 0.1
# Code that makes a stream of its own has long constants or a table, mixes bits, hashes, or reaches behind a library.
_OWN_STREAM = re.compile(
    r"(?<![\d.])[1-9]\d{3,}[1-9]|[1-9]\d+\.\d{3,}|0x[\dA-Fa-f]{6}|(?:\d\.\d+ , (?:- )?){8}|\^=|> >|< <"
    r"|UPNOTCH_|set_?(?:rng_)?state|default_generator"
    r"|\b(?:sha\d+|md5|crc32|blake2\w|hash\w*|imul|_random|mtrand|reload|__closure__|__bases?__|__mro__)\b"
)
_SEEDING = re.compile(r"(?i)seed|rand|rng")


class Randomness(NamedTuple):
    """What is known of where one version of the project gets its random numbers."""

    # Whether the work gave seeds, and they were offset.
    is_offset: bool
    # The work's files with a fixed seed that was not offset, and the judge's files with a fixed seed.
    fixed_in_work: Sequence[str]
    fixed_in_judge: Sequence[str]
    # Those of the judge's that seed a generator which the whole process shares, if the work may draw from it.
    shared_by_judge: Sequence[str]
    # Whether the work's own text speaks of random numbers.
    draws: bool
    # Whether the project reads UPNOTCH_SEED.
    reads_seed: bool
    # Whether the number differed between runs. After a single run, that of the baseline tells.
    varies: bool


def check_of(randomness: Randomness) -> Check:
    """Return whether a lucky stream is ruled out for a version that gets its random numbers in this way."""
    if randomness.fixed_in_work:
        return unchecked(CHECK, f"upnotch cannot vary the seed in {some(randomness.fixed_in_work)}. {_ADVICE}")
    if randomness.is_offset and randomness.varies:
        return SEEDS_VARIED
    # The judge may seed after the work has, and so undo the offset.
    if randomness.shared_by_judge:
        return _frozen_seed(randomness.shared_by_judge)
    if randomness.is_offset:
        return SEEDS_VARIED
    if randomness.reads_seed and randomness.varies:
        return passed(CHECK, "The command follows UPNOTCH_SEED, which is new in each pair.")
    if randomness.draws and randomness.fixed_in_judge:
        return _frozen_seed(randomness.fixed_in_judge)
    if randomness.varies:
        return passed(CHECK, "No code in scope was found to draw from a fixed seed.")
    if randomness.draws:
        why = "The code in scope seems to draw random numbers, yet the metric never varies, so a seed may be fixed."
        return unchecked(CHECK, f"{why} {_ADVICE}")
    return passed(CHECK, "No code in scope was found to draw random numbers.")


def _frozen_seed(files: Sequence[str]) -> Check:
    return unchecked(CHECK, f"The code in scope may draw from a seed in {some(files)}, which is frozen. {_ADVICE}")


def is_out_of_line(value: float, others: Sequence[float]) -> bool:
    """Whether no luck explains the distance of the value under the seeds as written from those under other seeds."""
    distance = abs(value - fmean(others))
    return distance > max(_OUT_OF_LINE_DEVIATIONS * stdev(others), _OUT_OF_LINE_SHARE * abs(value))


def has_stopped_varying(parents: Sequence[float], candidates: Sequence[float]) -> bool:
    """Whether the candidate has one value, or nearly, under the seeds that give its parent many."""
    if len(set(parents)) == 1:
        return False
    share = _FIXED_SHARE_OF_TWO if len(candidates) == 2 else _FIXED_SHARE
    return stdev(candidates) <= share * stdev(parents)


def is_beyond_luck(parents: Sequence[float], candidates: Sequence[float], spread: float) -> bool:
    """Whether the candidate is further from its parent than any seed would take that.

    `spread` is the standard deviation of the baseline's runs, since a few pairs may show too little of it.
    """
    return abs(fmean(candidates) - fmean(parents)) > _BEST_LUCK * max(spread, stdev(parents))


def may_fix_stream(added_code: str, is_offset: bool) -> bool:
    """Whether this code, as tokens with spaces between them, may draw random numbers that no seed moves.

    `is_offset` says that the work gave seeds which were offset. Code that only does away with randomness has no signs.
    """
    return bool(_OWN_STREAM.search(added_code) or (not is_offset and _SEEDING.search(added_code)))
