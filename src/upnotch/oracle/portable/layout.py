"""Names the parts of a function's arguments by *paths*, so that the same part can be found in each of its inputs.

The arguments of a case form one *tree*: a record of its calls by name, each a record of arguments by position or name.
A *record* has fixed fields, and a *collection* any number of like items. `("solve", 0, "edges", ITEM, 1)` is the path
of the second field of every item of the field "edges" of the first argument of `solve`. A mapping that is no record is
a collection of pairs. A *survey* of a tree has, for each path, the list of all the specs that stand there.
"""

from __future__ import annotations

import re
from collections import Counter
from typing import Any, Callable

from . import schema
from .schema import MAPPINGS, SEQUENCES, Spec, Step

Path = tuple[Any, ...]
Survey = dict[Path, list[Spec]]

ITEM = ...
# A path of this length leads to a whole argument.
ARGUMENT_DEPTH = 2
_MOST_DEPTH = 8
_MOST_PATHS = 200
_LONGEST_NAMED_RECORD = 15
_LONGEST_UNNAMED_RECORD = 4
# With this many specs of one form at a path, the form is no accident.
_FEWEST_ALIKE = 3
# These only give a type to their one child, so a path looks through them.
_WRAPPERS = ("ndarray", "converted", "npscalar", "array")
_RECORDS = ("row", "pair", "record", "complex", "sparse", "graph")
_OPEN = frozenset((*SEQUENCES, *MAPPINGS, *_RECORDS))
_SHAPE_NAME = re.compile("shape|size|dim")


def tree_of(steps: list[Step]) -> Spec:
    """Return the tree of a case. A function that the case calls more than once is left out."""
    counts = Counter(step["name"] for step in steps)
    calls = {step["name"]: _record(named_arguments(step)) for step in steps if counts[step["name"]] == 1}
    return _record(calls)


def with_tree(steps: list[Step], tree: Spec) -> list[Step]:
    """Return a copy of a case with the arguments in `tree`."""
    calls = {name: [spec for _key, spec in fields(arguments)] for name, arguments in fields(tree)}
    return [schema.with_arguments(step, calls[step["name"]]) if step["name"] in calls else step for step in steps]


def named_arguments(step: Step) -> dict[Any, Spec]:
    """Return a step's arguments by position or name, in the order of `schema.arguments`."""
    return {**dict(enumerate(step["args"])), **step["kwargs"]}


def _record(named: dict[Any, Spec]) -> Spec:
    return ["dict", [["pair", [name, spec], None] for name, spec in named.items()], ""]


def fields(record: Spec) -> list[tuple[Any, Spec]]:
    """Return the name and the spec of each field. Unless the record is a mapping, a field's name is its position."""
    if schema.tag(record) in MAPPINGS:
        pairs = map(schema.children, schema.children(record))
        return [(repr(key) if type(key) is list else key, value) for key, value in pairs]
    return list(enumerate(schema.children(record)))


def with_fields(record: Spec, specs: list[Spec]) -> Spec:
    """Return a copy of a record with these values in its fields."""
    if schema.tag(record) in MAPPINGS:
        keys = (schema.children(pair)[0] for pair in schema.children(record))
        specs = [["pair", [key, spec], None] for key, spec in zip(keys, specs)]
    return schema.with_children(record, specs)


def unwrapped(spec: Spec) -> Spec:
    """Return the lists or the number inside an array or the like, and any other spec as it is."""
    while schema.tag(spec) in _WRAPPERS:
        (spec,) = schema.children(spec)
    return spec


def rewrapped(old: Spec, inner: Spec) -> Spec:
    """Undo `unwrapped`: return `inner` inside the wrappers of `old`."""
    if schema.tag(old) not in _WRAPPERS:
        return inner
    return schema.with_children(old, [rewrapped(schema.children(old)[0], inner)])


def item_lists(specs: list[Spec]) -> list[list[Spec]]:
    """Return the children of those specs that have parts."""
    return [schema.children(spec) for spec in specs if schema.tag(spec) in _OPEN]


def are_all(specs: list[Spec], *types: type) -> bool:
    """Whether there are specs, and all are plain values of these types."""
    return bool(specs) and set(map(type, specs)) <= set(types)


class Layout:
    """Which paths of some trees lead to records, and which to collections."""

    def __init__(self, trees: list[Spec], vocabulary: set[str]) -> None:
        """`vocabulary` has the words that the project's source spells out. Keys among them are names of fields."""
        self.records: set[Path] = set()
        self.collections: set[Path] = set()
        # These paths lead to the arrays of a numerical library.
        self.arrays: set[Path] = set()
        self._vocabulary = vocabulary
        # This is one survey of all the trees together.
        self.pooled = self._survey(trees, is_learning=True)

    def survey(self, tree: Spec) -> Survey:
        return self._survey([tree], is_learning=False)

    def rebuilt(self, spec: Spec, change: Callable[[Spec, Path], Spec], paths: set[Path]) -> Spec:
        """Return a tree in which `change` has replaced what stands at each of `paths`, inner parts first."""
        on_the_way = {each[:length] for each in paths for length in range(len(each) + 1)}

        def rebuild(outer: Spec, at: Path) -> Spec:
            if at not in on_the_way:
                return outer
            inner = unwrapped(outer)
            if schema.tag(inner) in _OPEN and at in self.records:
                inner = with_fields(inner, [rebuild(part, (*at, name)) for name, part in fields(inner)])
            elif schema.tag(inner) in _OPEN and (below := (*at, ITEM)) in on_the_way:
                inner = schema.with_children(inner, [rebuild(item, below) for item in schema.children(inner)])
            return rewrapped(outer, change(inner, at) if at in paths else inner)

        return rebuild(spec, ())

    def _survey(self, trees: list[Spec], is_learning: bool) -> Survey:
        found: Survey = {}
        pending: list[tuple[Path, list[Spec]]] = [((), trees)]
        for path, wrapped in pending:
            if list not in map(type, wrapped):
                found[path] = wrapped
                continue
            found[path] = [unwrapped(spec) for spec in wrapped]
            compounds = [spec for spec in found[path] if schema.tag(spec) in _OPEN]
            if is_learning and compounds and len(path) < _MOST_DEPTH and len(pending) < _MOST_PATHS:
                is_record = self._are_records(path, compounds, found)
                (self.records if is_record else self.collections).add(path)
                if schema.tag(wrapped[0]) in _WRAPPERS:
                    self.arrays.add(path)
            if path in self.collections:
                pending.append(((*path, ITEM), [item for spec in compounds for item in schema.children(spec)]))
            elif path in self.records:
                by_name: dict[Any, list[Spec]] = {}
                for name, part in (field for spec in compounds for field in fields(spec)):
                    by_name.setdefault(name, []).append(part)
                pending += [((*path, name), parts) for name, parts in by_name.items()]
        return found

    def _are_records(self, path: Path, compounds: list[Spec], found: Survey) -> bool:
        tag, first, _detail = compounds[0]
        # Where a function takes both lists and mappings, a mapping's pairs stand among other items. They stay whole.
        if len(path) < ARGUMENT_DEPTH or any(schema.tag(spec) in _RECORDS for spec in compounds):
            return True
        is_named = len(path) > ARGUMENT_DEPTH and type(path[-1]) is str
        # A few floats in a field are parameters or a state, and each has a meaning of its own.
        is_state = (
            is_named
            and len(first) <= _LONGEST_NAMED_RECORD
            and are_all([part for _, part in fields(compounds[0])], float)
        )
        if tag in MAPPINGS:
            are_mappings = all(schema.tag(spec) in MAPPINGS for spec in compounds)
            return are_mappings and (self._have_names_for_keys(compounds) or (is_state and ITEM not in path))
        lengths = {len(schema.children(spec)) for spec in compounds}
        if tag not in ("list", "tuple") or len(lengths) > 1 or not 0 < len(first) <= _LONGEST_UNNAMED_RECORD:
            return False
        if path[-1] is ITEM:
            # Short rows of one length are pairs, points or the like, unless they make a square.
            is_square = {len(rows) for rows in item_lists(found[path[:-1]])} == lengths
            return tag == "tuple" or (len(compounds) >= _FEWEST_ALIKE and not is_square)
        is_shape = is_named and are_all(first, int) and bool(_SHAPE_NAME.search(path[-1]))
        return tag == "tuple" or is_state or is_shape

    def _have_names_for_keys(self, mappings: list[Spec]) -> bool:
        """Whether the keys are few texts that recur, that the source spells out, or that hold unlike values."""
        if any(len(schema.children(spec)) > _LONGEST_NAMED_RECORD for spec in mappings):
            return False
        counts = Counter(name for spec in mappings for name, _value in fields(spec))
        if not are_all(list(counts), str):
            return False
        recur = len(mappings) >= _FEWEST_ALIKE and min(counts.values()) == len(mappings)
        words = [re.findall(r"[^\W\d_]+", name.lower()) for name in counts]
        are_spelled_out = 2 * sum(bool(each) and self._vocabulary.issuperset(each) for each in words) > len(words)
        value_types = {schema.tag(value) or type(value) for _name, value in fields(mappings[0])}
        # Only folded rows have a dict for the detail of a list.
        has_rows = any(schema.tag(value) == "list" and schema.detail(value) for _name, value in fields(mappings[0]))
        return recur or are_spelled_out or has_rows or len(value_types - {type(None)}) > 1
