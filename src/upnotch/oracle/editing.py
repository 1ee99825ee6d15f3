"""Says which parts of a case may change, and makes copies of a case with a part changed.

upnotch checks that changed code answers as the original does, on inputs that these helpers build from recorded calls. A
*case* is a list of steps, and a step is one call.

A *spec* is JSON that describes one argument: a plain value, or a compound `[tag, children, detail]`, such as `["list",
[1, 2], None]`. The tag names the type, the children are the specs of the parts, and the detail is whatever else it
takes to build the value. A mapping's children are pairs of a key and a value. A spec with the tag "ref" stands for an
earlier step's result. Its detail is that step's index, and a path to a part of the result.
"""

from collections.abc import Sequence

from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import FIXED, MAPPINGS, SEQUENCES, Spec, Step

# A collection of up to this many items is small.
SMALL = 12
# A tuple of up to this many items is always a record.
_LONGEST_RECORD_TUPLE = 4


def is_free(spec: Spec) -> bool:
    """Whether a derived input may change `spec`. It may not change None, nor code or opaque values (`FIXED`)."""
    return spec is not None and schema.tag(spec) not in FIXED


def is_resizable(compound: Spec) -> bool:
    """Whether this is a collection that may gain or lose items.

    A short or mixed tuple, and a small mapping with mixed values, is a record. Its shape is part of its type.
    """
    tag, children, _detail = compound
    if tag == "tuple":
        return len(children) > _LONGEST_RECORD_TUPLE and _are_of_one_type(children)
    if tag in MAPPINGS:
        return len(children) > SMALL or _are_of_one_type([value for _key, value in map(schema.children, children)])
    return tag in SEQUENCES


def _are_of_one_type(specs: list[Spec]) -> bool:
    """Whether these specs are all ints, say, or all strings. Compounds are all lists, so they count as one type."""
    return len({type(spec) for spec in specs}) == 1


def with_child(compound: Spec, place: int, child: Spec) -> Spec:
    """Return a copy of a compound spec with one of its parts replaced."""
    children = list(schema.children(compound))
    children[place] = child
    return schema.with_children(compound, children)


def with_argument(steps: list[Step], step_index: int, position: int, spec: Spec) -> list[Step]:
    """Return a copy of a case with one argument of one step replaced."""
    arguments = schema.arguments(steps[step_index])
    arguments[position] = spec
    return [*steps[:step_index], schema.with_arguments(steps[step_index], arguments), *steps[step_index + 1 :]]


def with_part(steps: list[Step], step_index: int, path: Sequence[int], spec: Spec) -> list[Step]:
    """Return a copy of a case with one value replaced. `path` has an argument's position, and then places in it."""
    position, *places = path
    argument = schema.arguments(steps[step_index])[position]
    return with_argument(steps, step_index, position, _with_descendant(argument, places, spec))


def _with_descendant(compound: Spec, places: list[int], spec: Spec) -> Spec:
    if not places:
        return spec
    place, *further = places
    return with_child(compound, place, _with_descendant(schema.children(compound)[place], further, spec))


def only_steps(steps: list[Step], wanted: set[int]) -> list[Step]:
    """Return a case of the steps whose indexes are `wanted`, and of the steps whose results they need."""
    kept = {index for index in wanted if index < len(steps)}
    # A step needs only earlier steps, so one pass backwards finds them all.
    for index in reversed(range(len(steps))):
        if index in kept:
            kept |= schema.needed_steps(steps[index])
    new_indexes = {old: new for new, old in enumerate(sorted(kept))}
    return [renumbered_step(steps[index], new_indexes) for index in new_indexes]


def renumbered_step(step: Step, new_indexes: dict[int, int]) -> Step:
    """Return a copy of a step with the references in its arguments and in its function, "f", renumbered."""
    arguments = [_renumbered(spec, new_indexes) for spec in schema.arguments(step)]
    return {**schema.with_arguments(step, arguments), "f": _renumbered(step["f"], new_indexes)}


def _renumbered(spec: Spec, new_indexes: dict[int, int]) -> Spec:
    """Return a copy of a spec whose references point to the steps' new places."""
    if type(spec) is not list:
        return spec
    tag, children, detail = spec
    if tag == "ref":
        step_index, path = detail
        return schema.reference(new_indexes[step_index], path)
    return [tag, [_renumbered(child, new_indexes) for child in children], detail]
