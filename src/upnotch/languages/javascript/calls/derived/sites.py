"""Finds the values in a function's recorded inputs that may change, and what those inputs show about each.

A *site* is one value in one case, at any depth. Its *field* names the same place in every case: the function, the
argument, and the keys that lead there. Only the keys that the source spells out count. Any other key is *data*, and
all data keys and all items of lists below one field share a field of their own.
"""

import itertools
import random
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from upnotch.languages.javascript.calls.clues import Clues
from upnotch.oracle.editing import is_free, with_part
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import Spec, Step

Field = tuple[object, ...]

# These stand in a field for any item or data key's value, and for a data key itself.
_DATA = "*"
_KEY = "*key"
# A field in which this many kinds of value were recorded takes any plain data, and from the second number on anything.
_KINDS_OF_ANY_DATA = 3
_KINDS_OF_ANYTHING = 5
_MOST_DEPTH = 8
_MOST_PARTS = 16


class Variant(NamedTuple):
    """A changed case."""

    steps: list[Step]
    is_doubtful: bool = False
    # Whether it may well hang, as where a huge number is taken for a size.
    is_risky: bool = False


class Site(NamedTuple):
    steps: list[Step]
    step_index: int
    # This is the argument's position, and then the place of a child at each level below it.
    path: tuple[int, ...]
    field: Field
    spec: Spec
    # This is the tag of the collection that it is in, and is empty for a whole argument.
    holder: str

    @property
    def is_key(self) -> bool:
        return self.field[-1] == _KEY

    def replaced_by(self, spec: Spec) -> list[Step]:
        return with_part(self.steps, self.step_index, self.path, spec)


class Inputs:
    """The originals of one function. A fast path is written for the benchmarks' inputs, so those come first."""

    def __init__(self, measured: list[list[Step]], tested: list[list[Step]], clues: Clues, rng: random.Random) -> None:
        self.measured = measured
        self.originals = [*measured, *tested]
        self.clues = clues
        self.rng = rng
        self._measured_ids = set(map(id, measured))
        self.sites = [site for steps in self.originals for site in self._sites_of(steps)]
        self._kinds: dict[Field, set[str]] = {}
        for site in self.sites:
            self._kinds.setdefault(site.field, set()).add(kind_of(site.spec))
        self.takes_any_data = any(self.is_open(field) for field in self._kinds if field[-1] == _DATA)

    def kinds(self, field: Field) -> set[str]:
        return self._kinds.get(field, set())

    def is_open(self, field: Field, to_anything: bool = False) -> bool:
        """Whether the field has held so many kinds of value that it takes any plain data, or else anything at all."""
        return len(self.kinds(field)) >= (_KINDS_OF_ANYTHING if to_anything else _KINDS_OF_ANY_DATA)

    def has_data_keys(self, mapping: Spec) -> bool:
        return any(not self.is_name(schema.children(pair)[0]) for pair in schema.children(mapping))

    def is_name(self, key: Spec) -> bool:
        return type(key) is str and key in self.clues.names

    def by_field(self, is_wanted: Callable[[Site], bool]) -> list[list[Site]]:
        return grouped(filter(is_wanted, self.sites))

    def drawn(self, is_wanted: Callable[[Site], bool]) -> Iterator[Site]:
        """Yield wanted sites without end, if there are any. The fields take turns, and half are the benchmarks'."""
        groups = [
            ([site for site in sites if id(site.steps) in self._measured_ids] or sites, sites)
            for sites in self.by_field(is_wanted)
        ]
        return (self.rng.choice(self.rng.choice(group)) for group in itertools.cycle(groups))

    def _sites_of(self, steps: list[Step]) -> Iterator[Site]:
        for index in changing_steps(steps):
            for position, spec in enumerate(steps[index]["args"]):
                yield from self.within(Site(steps, index, (position,), (steps[index]["name"], position), spec, ""))

    def within(self, site: Site) -> Iterator[Site]:
        """Yield the site, unless it names code or an earlier result, and all the sites inside it."""
        tag = schema.tag(site.spec)
        if site.spec is not None and not is_free(site.spec):
            return
        # These only wrap the value that has the parts.
        if tag in ("labelled", "instance"):
            yield from self.within(site._replace(path=(*site.path, 0), spec=schema.children(site.spec)[0]))
            return
        yield site
        if len(site.path) < _MOST_DEPTH and (tag in ("dict", "set", "bytes") or is_array(site.spec)):
            for place, child in enumerate(schema.children(site.spec)[:_MOST_PARTS]):
                for places, field, part in self._parts(site.field, child):
                    path = (*site.path, place, *places)
                    yield from self.within(Site(site.steps, site.step_index, path, field, part, tag))

    def _parts(self, field: Field, child: Spec) -> list[tuple[tuple[int, ...], Field, Spec]]:
        if schema.tag(child) != "pair":
            return [((), data_field(field), child)]
        key, value = schema.children(child)
        if self.is_name(key):
            return [((1,), (*field, key), value)]
        return [((0,), (*field[:2], _KEY), key), ((1,), data_field(field), value)]


def grouped(sites: Iterable[Site]) -> list[list[Site]]:
    """Return the sites of each field. The items of arrays and the values of objects are kept apart."""
    groups: dict[tuple[Field, str], list[Site]] = {}
    for site in sites:
        groups.setdefault((site.field, site.holder), []).append(site)
    return list(groups.values())


def changing_steps(steps: list[Step]) -> list[int]:
    """Return the indexes of a case's last call, and of its first call that has arguments."""
    first = next((index for index, step in enumerate(steps) if step["args"]), len(steps) - 1)
    return list(dict.fromkeys((len(steps) - 1, first)))


def data_field(field: Field) -> Field:
    """Return the field of the data inside this one. Data within data is all one field."""
    return field[: field.index(_DATA) + 1] if _DATA in field else (*field, _DATA)


def kind_of(spec: Spec) -> str:
    """Return the name of a value's type. `null` and `undefined` are of one kind."""
    if type(spec) in (int, float):
        return "finite"
    if spec is None:
        return "undefined"
    return schema.tag(spec) or type(spec).__name__


def is_array(spec: Spec) -> bool:
    return schema.tag(spec) == "list" and not schema.detail(spec)


def is_object(spec: Spec) -> bool:
    return schema.tag(spec) == "dict" and schema.detail(spec) != "Map"


def spec_of(value: object) -> Spec:
    """Return the spec of plain data, in which a tuple stands for an array and a list is a spec already."""
    if isinstance(value, dict):
        return ["dict", [["pair", [key, spec_of(item)], None] for key, item in value.items()], ""]
    return ["list", list(map(spec_of, value)), None] if isinstance(value, tuple) else value


def with_entry(mapping: Spec, key: Spec, value: Spec) -> Spec:
    return schema.with_children(mapping, [*schema.children(mapping), ["pair", [key, value], None]])
