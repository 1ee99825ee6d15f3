"""Says how the harness calls each function. The plan is made from the baseline commit, and stored with its recording.

So a candidate is called as a user of the original code would call it, whatever it has done to its source.
"""

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from upnotch.languages.rust.calls import signatures, types
from upnotch.languages.rust.calls.api import Api, Function
from upnotch.languages.rust.calls.libraries import Library
from upnotch.languages.rust.calls.sites import Site
from upnotch.languages.rust.calls.types import Type
from upnotch.languages.rust.calls.values import ABOUT_MEMORY, Values
from upnotch.oracle import typed
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import Step

Passing = Literal[
    # A plain value is built from its spec. A "changeable" one is behind a `&mut`, and is viewed after the call.
    "plain",
    "changeable",
    # These four pass the object that an earlier step has made.
    "borrowed",
    "changed",
    "taken",
    "copied",
]


class Parameter(Struct, frozen=True):
    type: Type
    passing: Passing
    # This is the oracle's description of the type.
    spec_type: typed.Type

    @property
    def is_object(self) -> bool:
        return self.passing not in ("plain", "changeable")


class Entry(Struct, frozen=True):
    """One function that the harness can call."""

    name: str
    callee: str
    parameters: list[Parameter]
    result: Type
    # This is the type of the object that it makes, if any. The result is that, or an Option or a Result of it.
    makes: Type | None = None
    is_constant: bool = False
    returns_iterator: bool = False
    speaks_of_order: bool = False
    # Whether its result and the arguments that it changes are sure to have `Debug`.
    is_debug: bool = False
    # Whether it is called only as the tests and benchmarks do, since the docs hide it.
    is_hidden: bool = False
    # This follows the call, as `.rev()` does.
    adapter: str = ""

    @property
    def key(self) -> str:
        """This tells it from every other entry."""
        return f"{self.callee}({', '.join(str(parameter.type) for parameter in self.parameters)}){self.adapter}"


def key_of(step: Step) -> str:
    """Return the key of the entry that a step calls."""
    return str(schema.detail(step["f"])[1])


class OwnType(Struct, frozen=True):
    """One of the crate's types, with the lines of Rust that the harness needs for it."""

    type: Type
    # This is the type as it stands in an `impl`, with its lifetimes.
    written: str
    viewed_parts: list[str]
    # A plain type has the line that makes it, and its fields or variants by name. A variant has the unit type.
    make_impl: str = ""
    members: list[tuple[str, Type]] = []


class Dependency(Struct, frozen=True):
    """A library of the project's, as the harness depends on it."""

    folder: str
    package: str
    crate: str
    # These are the features with which the benchmarks were built. None stands for the default ones.
    features: list[str] | None = None


class Plan(Struct, frozen=True):
    dependencies: list[Dependency] = []
    entries: list[Entry] = []
    own_types: list[OwnType] = []
    # This says why, for each public function that is not called.
    unchecked: dict[str, str] = {}
    # Whether the benchmarks' features need a compiler that is unlocked for `#[bench]`.
    is_unstable: bool = False

    def only_for(self, cases: Iterable[list[Step]]) -> "Plan":
        """Return the plan without the entries that these cases do not call."""
        keys = {key_of(step) for steps in cases for step in steps}
        return replace(self, entries=[entry for entry in self.entries if entry.key in keys])


class Callables:
    """The public functions of the libraries: an entry for each that can be called, and a reason for each other."""

    def __init__(self, libraries: Sequence[Library]) -> None:
        self._libraries = libraries
        self.entries: list[Entry] = []
        self.reasons: dict[str, str] = {}
        # One place in the source may serve several entries, as a generic function does. Each place has a name too.
        self.by_site: dict[Site, list[Entry]] = {}
        self.site_names: dict[Site, str] = {}
        for library in libraries:
            values = Values(library.api)
            for function in library.api.functions:
                entry = _entry(function, library.api, values)
                self._add(function, entry)
                # An iterator has other code for going backwards.
                if isinstance(entry, Entry) and _returns(function, library.api, "DoubleEndedIterator"):
                    self.entries.append(replace(entry, name=f"{entry.name}.rev", adapter=".rev()"))

    def _add(self, function: Function, entry: Entry | str) -> None:
        if function.site:
            self.site_names.setdefault(function.site, function.name)
            self.by_site.setdefault(function.site, [])
        if isinstance(entry, str):
            self.reasons.setdefault(function.name, entry)
            return
        self.entries.append(entry)
        if function.site:
            self.by_site[function.site].append(entry)

    def own_types(self, entries: Iterable[Entry]) -> list[OwnType]:
        """Return the crates' types that these entries take or give, and those that have no generic parameters."""
        used = [each for entry in entries for each in (entry.result, *(part.type for part in entry.parameters))]
        found: list[OwnType] = []
        for api in (library.api for library in self._libraries):
            values = Values(api)
            # An iterator's items or a trait's error may be of a type that no signature names.
            simple = [Type(path) for path, each in api.own_types.items() if not signatures.declared_generics(each.item)]
            found += (_own_type(own, api, values) for own in values.own_parts([*used, *simple]))
        return found


def _own_type(own: Type, api: Api, values: Values) -> OwnType:
    lifetimes = [Type("'_")] * signatures.lifetimes(api.own_types[own.name].item)
    written = str(types.of(own.name, *lifetimes, *own.arguments))
    parts = list(dict.fromkeys(values.viewed_parts(own)))
    if not values.plain(own):
        return OwnType(own, written, parts)
    return OwnType(own, written, parts, values.make_impl(own), values.members(own))


def _entry(function: Function, api: Api, values: Values) -> Entry | str:
    """Return the function's entry, or say why it can have none."""
    if function.obstacle:
        return function.obstacle
    if ABOUT_MEMORY.search(function.name.rpartition("::")[2]) and not _made_object(function, api, values):
        return "its answer depends on how memory is used"
    parameters = []
    for concrete in function.parameters:
        parameter = _parameter(concrete, api, values)
        if parameter is None:
            return f"upnotch cannot make a `{concrete.short}`"
        parameters.append(parameter)
    result = function.result
    is_iterator = _returns(function, api, "Iterator")
    shown = [
        *(result.arguments if is_iterator else [result]),
        *(each.type for each in parameters if each.passing == "changeable"),
    ]
    parts = [part for each in shown for part in each.parts()]
    is_debug = all(api.implements(part, "Debug") for part in parts if part.name in api.own_types)
    is_debug &= not any(part.name == types.IMPL or " " in part.name for part in parts)
    makes = _made_object(function, api, values)
    flags = function.is_constant, is_iterator, function.speaks_of_order, is_debug, function.is_hidden
    return Entry(function.name, function.callee, parameters, result, makes, *flags)


def _returns(function: Function, api: Api, trait: str) -> bool:
    result = function.result
    return (result.name == types.IMPL and trait in str(result)) or api.implements(result, trait)


def _parameter(concrete: Type, api: Api, values: Values) -> Parameter | None:
    is_reference = concrete.name in (types.SHARED, types.MUTABLE)
    target = concrete.arguments[0] if is_reference else concrete
    if spec_type := values.plain(target):
        return Parameter(concrete, "changeable" if concrete.name == types.MUTABLE else "plain", spec_type)
    if not values.is_object(target):
        return None
    if is_reference:
        return Parameter(concrete, "changed" if concrete.name == types.MUTABLE else "borrowed", ["any"])
    return Parameter(concrete, "copied" if api.implements(concrete, "Copy") else "taken", ["any"])


def _made_object(function: Function, api: Api, values: Values) -> Type | None:
    result = function.result
    made = result.arguments[0] if result.name in ("Option", "Result") and result.arguments else result
    if not values.is_object(made):
        return None
    # An object that borrows from another one could outlive it, once the oracle has reordered the calls. One that is
    # `Copy` holds no memory to free.
    lent = (each.referent for each in function.parameters if each.name != each.referent.name)
    borrows = any(values.is_object(each) and not api.implements(each, "Copy") for each in lent)
    return None if borrows and signatures.lifetimes(api.own_types[made.name].item) else made
