"""The format of recorded calls: plain JSON data that can be stored, varied, and built afresh on either side.

The oracle records a project's calls, and replays them on two sides: the original code, and a candidate change.

A *spec* describes one value. None, a bool, a number or a string describes itself. Any other value is a *compound*
spec, the list `[tag, children, detail]`. The tag says what to build, the children are the specs of its parts, and the
detail is whatever else that takes:

    ["list", [1, 2], None]                          [1, 2]
    ["dict", [["pair", ["a", 1], None]], ""]        {"a": 1}
    ["timedelta", [], 1500]                         a span of 1,500 microseconds
    ["global", [], ["shop.cart", "total"]]          `total` in the module `shop.cart`
    ["ref", [], [0, [[True, "rows"], [False, 2]]]]  `.rows[2]` of what step 0 returned

A language may add tags of its own. A *step* is one call, and a *case* is a list of steps that are played in order.

The values of data libraries have these tags. Their children are plain lists and numbers that may be varied like any
other, and their detail has what must stay. `data_specs` makes a valid value of them whatever has changed.

    ["ndarray", [rows], dtype]        The rows are nested lists. An item of a structured array is a "row" of fields.
    ["masked", [data, mask], None]    Both are "ndarray" specs.
    ["converted", [array], how]       A tensor, an array in column order, or a subclass of any of these values.
    ["Timestamp", [datetime], unit]
    ["table", columns, layout]        A frame, a series or an index. Each column is a "list" of cells, and the levels
                                      of the index come first, unless it is a plain range. All are cut to the shortest.
                                      A missing cell is None or NaN. A time or a category is a whole number.
    ["sparse", [sizes, rows, columns, values], layout]
                                      `sizes` is a "row" of the height and width, or of one number for a square. The
                                      others are lists with an item for each entry. A place wraps around at the edge.
                                      Of a symmetric matrix only one half is stored, so it stays symmetric.
    ["graph", [nodes, node data, starts, ends, edge data], layout]
                                      Five lists. An edge's start and end are places in `nodes`, and wrap around too.
    ["packed", [], {"file": ..., "sample": spec, ...}]
                                      A value too large to spell out, which is kept whole in a file. `sample` is its
                                      beginning, and `sampled` puts that in its place, to derive inputs from.
    ["syntax", [source], options]     The tree that `ast.parse` makes of the source.
    ["call", [function, *arguments], names]
                                      What a call gives, such as a time zone. The last arguments go by `names`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

Spec = Any

# Every step has these keys:
#   "f"        The spec of the function to call.
#   "args"     The specs of the positional arguments.
#   "kwargs"   The specs of the named arguments, by name.
#   "name"     The function's name, such as "Cart.total". It is empty in a step that only keeps a place.
#   "timed"    Whether a benchmark times the call. If it does not, the call is set-up or comes from a test.
# The recording may add these:
#   "seconds"  How long the call took.
#   "raised"   The name of the error that it raised.
#   "object"   Whether it made an object of the project's.
#   "take"     How many items were read from its result, if that is a generator that was not read to its end.
#   "lazy"     Whether its result was a "generator", a "coroutine" or an "async generator".
#   "role"     Whether the function "sets" or "resets" what the project's modules hold, or only "reads" its objects.
#   "left out" Why no call could be recorded of another function that the same benchmark times.
#   "sorted"   Whether the function speaks of order, and so may count on sorted input.
#   "takes_runes"  Whether its 32-bit integers may be characters, as in Go.
#   "settings" The public variables and fields that a Go test had set before the call.
#   "permutes" Whether it speaks of permutations, and so may count on a list that holds its own indexes.
Step = dict[str, Any]

SEQUENCES = ("list", "tuple", "set", "frozenset", "deque", "iterator")
# The children of a mapping are compound specs with the tag "pair".
MAPPINGS = ("dict", "OrderedDict", "Counter", "defaultdict")
# The detail of a "date" counts days. That of the other two counts microseconds.
TIMES = ("timedelta", "date", "datetime")
# These tags name code or hold something opaque, so a derived input leaves them as they are.
FIXED = ("ref", "global", "attribute", "function", "partial", "pickle", "name", "Path", "call", "lambda", "packed")
# The values of data libraries. None of them gains or loses children, but the lists inside them may.
DATA = ("masked", "converted", "Timestamp", "table", "sparse", "graph")

# In a measure of size, this many characters count as much as one value.
CHARACTERS_PER_NODE = 6
# So do this many bytes of a packed value, which are far quicker to load.
_PACKED_BYTES_PER_NODE = 100
# The files of packed values are in a folder of this name.
PACKED_FOLDER = "packed-arguments"
# The sample of a packed value has no axis longer than this.
SAMPLE_LENGTH = 24


def tag(spec: Spec) -> str:
    """Return the tag of a compound spec, and "" for any other spec."""
    return spec[0] if type(spec) is list else ""


def children(compound: Spec) -> Any:
    """Return the list of the specs of a compound's parts. A "pair" has two: the key and the value."""
    return compound[1]


def detail(compound: Spec) -> Any:
    """Return what a compound needs besides its tag and parts, such as the microseconds of a "timedelta"."""
    return compound[2]


def with_children(compound: Spec, new_children: list[Spec]) -> Spec:
    """Return a copy of a compound spec that has other parts."""
    return [compound[0], new_children, compound[2]]


def named_global(module: str, name: str) -> Spec:
    """Return the spec of what a module holds under a name, which may have dots. An empty name is the module itself."""
    return ["global", [], [module, name]]


def call(function: Spec, *args: Spec, **kwargs: Spec) -> Spec:
    """Return the spec of what a function gives for these arguments."""
    return ["call", [function, *args, *kwargs.values()], list(kwargs) or None]


def column_labels(spec: Spec) -> list[str]:
    """Return the labels of a "table" that are texts. An argument that equals one names that column."""
    columns = detail(spec)["columns"] if tag(spec) == "table" else []
    return [column["label"] for column in columns if type(column["label"]) is str]


def unpacked(spec: Spec, stand_in: str = "sample") -> Spec:
    """Return a spec in which each "packed" value is replaced by its "sample", or by its longer "beginning"."""
    if type(spec) is not list:
        return spec
    if tag(spec) == "packed":
        return detail(spec)[stand_in]
    return with_children(spec, [unpacked(child, stand_in) for child in children(spec)])


def module_of(global_spec: Spec) -> str:
    """Return the name of the module in a "global" spec."""
    module, _name = detail(global_spec)
    return str(module)


def reference(step_index: int, path: list[Any]) -> Spec:
    """Return the spec of an earlier step's result, or of a part of it. `path` holds `[is_attribute, key]` pairs."""
    return ["ref", [], [step_index, path]]


def referred_step(ref: Spec) -> int:
    """Return the index of the step whose result a "ref" spec stands for."""
    step_index, _path = detail(ref)
    return int(step_index)


def nodes(spec: Spec) -> Iterator[Spec]:
    """Yield the spec and every spec inside it."""
    stack = [spec]
    while stack:
        node = stack.pop()
        yield node
        if type(node) is list:
            stack += node[1]  # These are the children. A call of `children` would slow this hot loop.


def arguments(step: Step) -> list[Spec]:
    """Return the specs of a step's positional arguments, and then those of its named ones."""
    return [*step["args"], *step["kwargs"].values()]


def with_arguments(step: Step, specs: list[Spec]) -> Step:
    """Return a copy of a step with other arguments, which are given in the order of `arguments`."""
    positional = len(step["args"])
    return {**step, "args": specs[:positional], "kwargs": dict(zip(step["kwargs"], specs[positional:]))}


def packed_specs(steps: list[Step]) -> list[Spec]:
    """Return the "packed" specs among the arguments of these steps."""
    every_node = (node for step in steps for spec in arguments(step) for node in nodes(spec))
    return [node for node in every_node if type(node) is list and node[0] == "packed"]


def sampled(steps: list[Step]) -> list[Step]:
    """Return a case with a sample in place of each packed value.

    A list as long as one of its axes, or a number that is that length, is cut to fit the sample.
    """
    packed = packed_specs(steps)
    lengths = {length for spec in packed for length in detail(spec)["lengths"]}

    def fitted(spec: Spec, may_be_length: bool) -> Spec:
        if type(spec) is not list:
            return SAMPLE_LENGTH if may_be_length and type(spec) is int and spec in lengths else spec
        if tag(spec) == "packed":
            return detail(spec)["sample"]
        parts = children(spec)
        parts = parts[:SAMPLE_LENGTH] if tag(spec) in SEQUENCES and len(parts) in lengths else parts
        return with_children(spec, [fitted(part, tag(spec) == "pair") for part in parts])

    if not packed:
        return steps
    return [with_arguments(step, [fitted(spec, True) for spec in arguments(step)]) for step in steps]


def for_timing(steps: list[Step]) -> list[Step]:
    """Return the case from which unseen inputs are derived for timing.

    Packed values stay whole if one of them has floats to scale. Otherwise a long beginning of each stands in for it.
    """
    packed = packed_specs(steps)
    if not packed or any(detail(spec)["beginning"] is None for spec in packed):
        return steps
    return [with_arguments(step, [unpacked(spec, "beginning") for spec in arguments(step)]) for step in steps]


def call_of(step: Step) -> list[Any]:
    """Return the function and the arguments, which are all that tells one call from another."""
    return [step["f"], step["args"], step["kwargs"]]


def references(step: Step) -> list[Spec]:
    """Return the "ref" specs anywhere in a step."""
    every_node = (node for spec in (step["f"], *arguments(step)) for node in nodes(spec))
    return [node for node in every_node if type(node) is list and tag(node) == "ref"]


def needed_steps(step: Step) -> set[int]:
    """Return the indexes of the earlier steps whose results this step uses."""
    return {referred_step(ref) for ref in references(step)}


def standing_alone(steps: list[Step]) -> list[bool]:
    """Say for each step whether it stands alone: it uses no other step's result, and no other step uses its result."""
    needs = [needed_steps(step) for step in steps]
    used = {index for needed in needs for index in needed}
    return [not needed and index not in used for index, needed in enumerate(needs)]


def recorded_seconds(steps: list[Step]) -> float:
    """Return how long the calls took when they were recorded."""
    return sum(float(step.get("seconds", 0)) for step in steps)


def size(steps: list[Step]) -> int:
    """Return roughly the work of building the arguments. Each step and each value counts one, and a long text more."""
    every_node = (node for step in steps for spec in arguments(step) for node in nodes(spec))
    count = len(steps)
    for node in every_node:
        count += 1
        if type(node) is str:
            count += len(node) // CHARACTERS_PER_NODE
        elif type(node) is list and node[0] == "packed":
            count += detail(node)["bytes"] // _PACKED_BYTES_PER_NODE
    return count
