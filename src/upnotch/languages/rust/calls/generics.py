"""Chooses a concrete type for each generic parameter of a function, from its bounds.

A wrong choice does no harm: the function then fails to compile in the harness, and is listed as unchecked.
"""

from collections.abc import Callable, Sequence

from upnotch.languages.rust.calls import types
from upnotch.languages.rust.calls.types import Generics, Type, of

ITERATOR = "std::vec::IntoIter"
_STRING = Type("String")
_BYTES = of(types.SLICE, Type("u8"))
# These stand in, in turn, for a parameter that any plain type would fit, such as `T: Ord`.
ELEMENTS = (Type("i64"), Type("u64"), Type("u8"), Type("f64"), _STRING, of(types.SHARED, _BYTES))
NUMBERS = (*(Type(f"{sign}{bits}") for bits in (8, 16, 32, 64, 128, "size") for sign in "iu"), Type("f32"))
ITERATOR_TRAITS = ("Iterator", "DoubleEndedIterator", "ExactSizeIterator")
_HARMLESS_TRAITS = (
    *("?Sized", "Sized", "Copy", "Clone", "Debug", "Default", "Eq", "PartialEq", "Ord", "PartialOrd", "Hash", "Any"),
    *("Send", "Sync", "Add", "Sub", "Mul", "Div", "Rem", "Neg", "AddAssign", "SubAssign", "Sum", "Product", "From"),
)
_BY_TRAIT = {
    # A constant parameter is mostly a length or a capacity.
    "const": Type("64"),
    "Display": _STRING,
    "ToString": _STRING,
    "Read": of(types.SHARED, _BYTES),
    "BufRead": of(types.SHARED, _BYTES),
}


def choose(
    generics: Generics, element: Type, implementor: Callable[[Type, Type], Type | None]
) -> dict[str, Type] | None:
    """Return a type for every parameter, or None if one has a bound that no plain type is known to meet.

    `implementor` returns a type that implements a trait of the crate's own, if the bound is one.
    """
    chosen = {}
    for name, bounds in generics.items():
        is_sized = Type("?Sized") not in bounds
        demanding = [bound for bound in bounds if bound.last_name not in _HARMLESS_TRAITS]
        fitting = (implementor(bound, element) or _fitting(bound, is_sized, element) for bound in demanding)
        concrete = next(filter(None, fitting), None) if demanding else element
        if concrete is None:
            return None
        chosen[name] = concrete
    # One parameter may be named in another's bound, as in `I: Iterator<Item = T>`.
    for _ in generics:
        chosen = {name: concrete.substituted(chosen) for name, concrete in chosen.items()}
    return chosen


def inferred(generics: Generics, parameters: Sequence[Type]) -> set[str]:
    """Return the generic parameters that follow from another's bound, and are best left to the compiler."""
    in_bounds = {part.name for bounds in generics.values() for bound in bounds for part in bound.parts()}
    return in_bounds - {part.name for parameter in parameters for part in parameter.parts()}


def without_impl(parameters: Sequence[Type]) -> tuple[list[Type], Generics]:
    """Return the parameters' types with each `impl Trait` as a generic parameter, and the bounds of those."""
    generics: Generics = {}

    def named(written: Type) -> Type:
        arguments = tuple(map(named, written.arguments))
        if written.name != types.IMPL:
            return Type(written.name, arguments)
        name = f"impl {len(generics)}"
        generics[name] = list(arguments)
        return Type(name)

    return [named(parameter) for parameter in parameters], generics


def _fitting(bound: Type, is_sized: bool, element: Type) -> Type | None:
    trait = bound.last_name
    argument = bound.arguments[0] if bound.arguments else element
    if argument.name == types.BINDING:
        argument = argument.arguments[0]
    if trait in ("AsRef", "Borrow"):
        return of(types.SHARED, argument) if is_sized else argument
    if trait == "AsMut" and argument.name == types.SLICE:
        return of("Vec", *argument.arguments)
    if trait == "Into":
        return argument
    if trait in ITERATOR_TRAITS:
        return of(ITERATOR, argument)
    if trait in ("IntoIterator", "FromIterator", "Extend"):
        return of("Vec", argument)
    if trait == "Write":
        return _STRING if "fmt" in bound.name else of("Vec", Type("u8"))
    return _BY_TRAIT.get(trait)
