"""Changes how the arguments of a call go together. `sites` explains the words.

Tests try each option on a few inputs, which seldom take the fast path. So the options of one call are *crossed* with
the data of another. A function that compares or merges two values only gets far where they are much alike. So one
argument is *mirrored* into another, and both then change in the same place.
"""

import itertools
from collections.abc import Iterator

from upnotch.languages.javascript.calls.derived import values
from upnotch.languages.javascript.calls.derived.sites import (
    Inputs,
    Site,
    Variant,
    changing_steps,
    grouped,
    is_array,
    is_object,
    kind_of,
    with_entry,
)
from upnotch.languages.javascript.calls.derived.texts import LENGTHS
from upnotch.oracle.diff_constants import DiffConstants
from upnotch.oracle.editing import with_argument, with_child, with_part
from upnotch.oracle.mutation import Mutator, mutated
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import Spec, Step

_NO_CONSTANTS = DiffConstants.of("")
_MOST_CROSSED = 1500
_MOST_IN_A_ROW = 6
_MOST_MIRRORED_ITEMS = 40
# A scrambled text is made of its own letters, and at times of these.
_OTHER_LETTERS = "\xe9\u0141\u4e2d\U0001f600"


def streams(inputs: Inputs) -> list[Iterator[Variant]]:
    mirrored = _mirrored_sites(inputs)
    like, of_families = _with_like_values(inputs, mirrored), _with_pairs_of_families(inputs, mirrored)
    return [
        # A test may look at only a part of an answer, so the originals are compared as they are, too.
        map(Variant, inputs.originals),
        _two_in_a_row(inputs),
        itertools.islice(_crossed(inputs), _MOST_CROSSED),
        _with_other_options(inputs),
        *(like, like, like, of_families, of_families, of_families),
    ]


def _two_in_a_row(inputs: Inputs) -> Iterator[Variant]:
    """Yield cases of two different calls. If the second overwrites the result of the first, this shows it alone."""
    for steps in inputs.originals[:_MOST_IN_A_ROW]:
        if len(steps) == 1:
            yield Variant([*steps, *mutated(steps, _NO_CONSTANTS, inputs.rng)])


def _crossed(inputs: Inputs) -> Iterator[Variant]:
    """Yield cases in which a call has kept its first arguments, and has the others of another recorded call."""
    calls = [(steps, index) for steps in inputs.originals for index in changing_steps(steps)]
    endings: dict[str, tuple[Step, int]] = {}
    for steps, index in calls:
        step = steps[index]
        # All arguments of a call that makes an object or a function may be options.
        for cut in range(index == len(steps) - 1, len(step["args"])):
            if not schema.needed_steps({**step, "f": None}):
                endings.setdefault(repr([step["name"], cut, step["args"][cut:]]), (step, cut))
    others = list(endings.values())
    for steps, index in calls:
        own = steps[index]
        for other, cut in inputs.rng.sample(others, len(others)):
            kept, given = own["args"][:cut], other["args"][cut:]
            if other["name"] == own["name"] and list(map(kind_of, kept)) == list(map(kind_of, other["args"][:cut])):
                yield Variant([*steps[:index], {**own, "args": [*kept, *given]}, *steps[index + 1 :]])
                if any(map(is_object, own["args"][cut : cut + 1])) and is_object(given[0]):
                    both = schema.with_children(given[0], schema.children(own["args"][cut]) + schema.children(given[0]))
                    yield Variant(with_argument(steps, index, cut, both))


def _with_other_options(inputs: Inputs) -> Iterator[Variant]:
    """Yield cases with each option that the source reads set to a flag, whether or not any test has set it."""

    def holds_options(site: Site) -> bool:
        return not site.holder and is_object(site.spec) and not inputs.has_data_keys(site.spec)

    settings = [(name, value) for name in inputs.clues.options for value in (True, False)]
    for (name, value), site in zip(settings * 3, inputs.drawn(holds_options), strict=False):
        is_flag = "bool" in inputs.kinds((*site.field, name))
        yield Variant(site.replaced_by(with_entry(site.spec, name, value)), is_doubtful=not is_flag)


def _mirrored_sites(inputs: Inputs) -> list[Site]:
    """Return the sites in the first argument of each call whose second can be, and now is, a copy of that."""
    firsts = (site for site in inputs.sites if site.path == (0,) and _has_twin(inputs, site))
    mirrored = (site._replace(steps=with_argument(site.steps, site.step_index, 1, site.spec)) for site in firsts)
    return [site for first in mirrored for site in inputs.within(first)]


def _with_both(site: Site, one: Spec, other: Spec) -> list[Step]:
    return with_part(site.replaced_by(one), site.step_index, (1, *site.path[1:]), other)


def _with_pairs_of_families(inputs: Inputs, mirrored: list[Site]) -> Iterator[Variant]:
    """Give both arguments the same odd value, then two of one family, and then any two."""
    rng = inputs.rng
    groups = grouped(site for site in mirrored if inputs.is_open(site.field) and not site.is_key)
    every = [value for family in values.FAMILIES for value in family]
    alike = [pair for family in values.FAMILIES for pair in itertools.permutations(family, 2)]
    same = ((group, value, value) for value in every for group in groups)
    pairs = itertools.chain.from_iterable(
        [*rng.sample(alike, len(alike)), *zip(every, rng.sample(every, len(every)), strict=True)] for _ in groups * 2
    )
    for group, one, other in itertools.chain(same, ((rng.choice(groups), *pair) for pair in pairs)):
        site = rng.choice(group)
        is_doubtful = values.is_doubtful(inputs, site, one) or values.is_doubtful(inputs, site, other)
        yield Variant(_with_both(site, one, other), is_doubtful)


def _with_like_values(inputs: Inputs, mirrored: list[Site]) -> Iterator[Variant]:
    for group in itertools.cycle(grouped(mirrored)):
        site = inputs.rng.choice(group)
        one, other, is_doubtful = _like_values(inputs, site)
        yield Variant(_with_both(site, *inputs.rng.choice(((one, other), (other, one)))), is_doubtful)


def _has_twin(inputs: Inputs, first: Site) -> bool:
    """Whether a call's second argument is of the same sort as its first, and does not hold options."""
    second = first.steps[first.step_index]["args"][1:2]
    if not second or kind_of(second[0]) != kind_of(first.spec) or second[0] in inputs.clues.literals:
        return False
    return not is_object(first.spec) or (inputs.has_data_keys(first.spec) and inputs.has_data_keys(second[0]))


def _like_values(inputs: Inputs, site: Site) -> tuple[Spec, Spec, bool]:
    """Return two values for a site, and whether they are doubtful."""
    rng, spec = inputs.rng, site.spec
    mutator = Mutator(_NO_CONSTANTS, rng, keeps_order=bool(site.steps[site.step_index].get("sorted")))
    if type(spec) is str and rng.getrandbits(1):
        return (*_scrambled(inputs, spec), False)
    if is_array(spec) or is_object(spec):
        size = rng.randint(1, _MOST_MIRRORED_ITEMS)
        if not rng.randrange(3) and (resized := values.with_size(inputs, site, size)):
            place = rng.choice((0, size - 1, rng.randrange(size)))
            return resized, with_child(resized, place, mutator.mutate(schema.children(resized)[place])), False
        shapes = [(spec, True), *values.reshapes(inputs, site)]
        one, is_sure = rng.choice(shapes)
        other, is_other_sure = rng.choice(((one, is_sure), (spec, True), rng.choice(shapes)))
        return one, other, not (is_sure and is_other_sure)
    return spec, mutator.mutate(spec), False


def _scrambled(inputs: Inputs, text: str) -> tuple[str, str]:
    """Return two texts of a few letters, which share some of their ends. Another algorithm may be wrong only so."""
    rng = inputs.rng
    letters = rng.choices((text or "ab") + rng.choice(("", "", _OTHER_LETTERS * len(text))), k=rng.randint(2, 6))
    one, other = ("".join(rng.choices(letters, k=rng.choice((len(text), rng.choice(LENGTHS))))) for _ in range(2))
    start, end = sorted(rng.randint(0, len(one)) for _ in range(2))
    return one, rng.choice((other, one[:start] + other[: rng.randint(0, 3)] + one[end:]))
