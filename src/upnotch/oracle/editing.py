"""Which parts of a case may change, and copies of it with a part changed."""

from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import MAPPINGS, SEQUENCES, Spec, Step
from upnotch.oracle.portable.variation import FIXED

SMALL = 12


def only_steps(steps: list[Step], wanted: set[int]) -> list[Step]:
    """These steps and those that they refer to."""
    keep = {index for index in wanted if index < len(steps)}
    for index in reversed(range(len(steps))):
        if index in keep:
            keep.update(reference[2][0] for reference in schema.references(steps[index]))
    places = {old: new for new, old in enumerate(sorted(keep))}

    def moved(spec: Spec) -> Spec:
        if type(spec) is not list:
            return spec
        return [
            spec[0],
            [moved(child) for child in spec[1]],
            [places[spec[2][0]], spec[2][1]] if spec[0] == "ref" else spec[2],
        ]

    return [
        {
            **schema.with_arguments(steps[i], [moved(spec) for spec in schema.arguments(steps[i])]),
            "f": moved(steps[i]["f"]),
        }
        for i in places
    ]


def is_free(spec: Spec) -> bool:
    return spec is not None and (type(spec) is not list or spec[0] not in FIXED)


def resizes(spec: Spec) -> bool:
    """Short tuples, and small dicts with names for keys, are records: their shape is part of their type."""
    tag, children, _ = spec
    if tag == "tuple":
        return len(children) > 4 and len({type(child) for child in children}) == 1
    if tag in MAPPINGS:
        return len(children) > SMALL or len({type(pair[1][1]) for pair in children}) == 1
    return tag in SEQUENCES


def with_child(spec: Spec, place: int, child: Spec) -> Spec:
    return [spec[0], [*spec[1][:place], child, *spec[1][place + 1 :]], spec[2]]


def replace(steps: list[Step], index: int, position: int, spec: Spec) -> list[Step]:
    given = schema.arguments(steps[index])
    given[position] = spec
    return [*steps[:index], schema.with_arguments(steps[index], given), *steps[index + 1 :]]
