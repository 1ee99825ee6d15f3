"""Changes the numbers in a function's inputs. `sites` explains sites and fields.

JavaScript has one type of number. It writes 1e21 and 1e-7 with an exponent and -0 without its sign, and its operators
on bits cut a number to 32 of them.
"""

import random
from collections.abc import Iterator

from upnotch.languages.javascript.calls.derived.sites import Inputs, Site, Variant, kind_of
from upnotch.languages.javascript.calls.derived.values import MINUS_ZERO
from upnotch.oracle.portable.schema import Spec

_WHOLE: tuple[Spec, ...] = (MINUS_ZERO, 1e21, 2**53 - 1, -(2**31) - 1, 2**32, 2**31, 2**31 - 1, -1e21, 2**53, 1e308)
_FRACTIONS = (1e-7, -1e-7, 0.1 + 0.2, 0.5, -0.5, 1.005, 5e-324)
# A field whose numbers are all whole and no larger than this holds a count or a size. A fraction is doubtful there.
_LARGEST_COUNT = 4096
_COUNTS = range(140)
# From this size on, a number that is taken for a size makes a call hang.
_SMALLEST_RISKY = 10**5
_MOST_BITS = 60
_MOST_DIGITS = 22
# Near a unit's end, these show how a result is rounded.
_FACTORS = (1, 1, 1.5, 2.5, 0.5, 1.005, 1.4999, 0.9995, 0.999999)


def streams(inputs: Inputs) -> list[Iterator[Variant]]:
    def is_wanted(site: Site) -> bool:
        # A row of numbers may be summed, where one vast term makes two correct programs differ.
        is_in_row = site.holder in ("list", "set") and not inputs.is_open(site.field)
        return kind_of(site.spec) == "finite" and not is_in_row

    fields = inputs.by_field(is_wanted)
    counts = {sites[0].field for sites in fields if all(map(_is_count, sites)) and not inputs.is_open(sites[0].field)}
    odd = (
        Variant(sites[0].replaced_by(number), number in _FRACTIONS and sites[0].field in counts, _is_risky(number))
        for number in (*_WHOLE, *_FRACTIONS)
        for sites in fields
    )
    small = (Variant(sites[0].replaced_by(count)) for count in _COUNTS for sites in fields)
    measures = inputs.drawn(lambda site: is_wanted(site) and site.field not in counts)
    near = (
        Variant(site.replaced_by(new), False, _is_risky(new)) for site in measures for new in _near(site, inputs.rng)
    )
    return [odd, small, near]


def _is_count(site: Site) -> bool:
    return type(site.spec) is int and 0 <= site.spec <= _LARGEST_COUNT


def _is_risky(number: Spec) -> bool:
    return number != MINUS_ZERO and bool(abs(number) >= _SMALLEST_RISKY)


def _near(site: Site, rng: random.Random) -> Iterator[float]:
    """Yield a number near the recorded one, near a power of 2 and of 10, and one of any size."""
    for start in (site.spec, 2 ** rng.randint(0, _MOST_BITS), 10 ** rng.randint(0, _MOST_DIGITS)):
        yield rng.choice((1, 1, -1)) * (start * rng.choice(_FACTORS) + rng.choice((0, 0, 1, -1)))
    yield rng.choice((1, 1, -1)) * round(2 ** rng.uniform(0, _MOST_BITS), rng.choice((0, 0, 3)))
