"""Says how far the floats in two answers may differ by rounding, and compares the digests of long collections.

A view is a result as plain data, and a digest sums up the items that a view leaves out. `outcomes` describes both.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from upnotch.core.config import Oracle
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.outcomes import CUT, NARROW_FLOATS, SENTINEL, View, split_items, view_tag
from upnotch.oracle.portable.schema import Spec, Step
from upnotch.verdict.tolerance import Tolerance

# Reordering a sum costs a few units in the last place, relative to its terms.
_SUM_ROUNDING = 4e-15
# This is that for float32. It counts against the terms' Euclidean norm, as their whole sum would hide most faults.
_NARROW_SUM_ROUNDING = 1e-6
# A list of at least this many floats is taken for an array. A shorter one may hold quite unlike things.
_SHORTEST_ARRAY = 4
# The specs of arrays and frames name their dtypes in these ways.
_NARROW_NAMES = {"<f4": "float32", "<c8": "float32", "<f2": "float16", "Float32": "float32"}


class DigestDifference(NamedTuple):
    """Where two digests differ, with a view of each side for the message."""

    expected: View
    got: View
    path: str


def of_case(steps: list[Step], settings: Oracle) -> Tolerance:
    """Return the tolerance for the results of these calls. It allows for summing the floats inside the arguments.

    A relative tolerance is not enough: where the terms cancel, as in 0.1 + 0.2 - 0.3, the result is all error. And what
    is computed from float32 has no more digits than that, whatever its own type.
    """
    total = norm = narrow = 0.0
    for spec in (spec for step in steps for spec in schema.arguments(step) if type(spec) is list):
        for node, times in _nodes(spec):
            if type(node) is float and abs(node) < math.inf:
                total += abs(node) * times
                norm = math.hypot(norm, node * math.sqrt(times))
            elif type(node) is list and node[2]:
                narrow = max([narrow, *(NARROW_FLOATS.get(dtype, 0.0) for dtype in _dtypes(node))])
    tolerance = Tolerance(settings, _SUM_ROUNDING * total)
    # Compiled code that returns a long decimal in a text, and has no floats to sum, is there to get its digits right.
    if not total and steps and "types" in steps[-1]:
        tolerance = tolerance.with_exact_texts()
    return tolerance.narrowed(narrow, _NARROW_SUM_ROUNDING * norm) if narrow else tolerance


def _nodes(spec: Spec) -> Iterable[tuple[Spec, float]]:
    """Yield every spec inside this one, with how many values it stands for. The sample of a packed value has many."""
    for node in schema.nodes(spec):
        yield node, 1
        if schema.tag(node) == "packed":
            packing = schema.detail(node)
            yield from ((part, packing["times"]) for part in schema.nodes(packing["sample"]))


def _dtypes(compound: Spec) -> list[str]:
    """Return the names of the dtypes in the spec of an array, a tensor, a matrix or a frame."""
    tag, _children, detail = compound
    named: list[Any] = []
    if tag in ("ndarray", "npscalar"):
        named = [detail]
    elif tag == "sparse":
        named = [detail["dtype"]]
    elif tag == "table":
        named = [column["type"] for column in detail["columns"]]
    elif tag == "converted":
        named = [detail.get("kwargs", {}).get("dtype")]
    names = (schema.detail(each)[1] if schema.tag(each) == "global" else each for each in named)
    return [_NARROW_NAMES.get(name, name) for name in names if type(name) is str]


def of_dtype(dtype: Any, tolerance: Tolerance) -> Tolerance:
    """Return the tolerance for numbers of this dtype."""
    return tolerance.narrowed(NARROW_FLOATS[dtype]) if type(dtype) is str and dtype in NARROW_FLOATS else tolerance


def of_collection(view: View, tolerance: Tolerance) -> Tolerance:
    """Return the tolerance for the items of an array, or of a list that serves as one."""
    items, end = split_items(view[-1])
    if view_tag(view) == "array":
        tolerance = of_dtype(view[1], tolerance)
    elif view_tag(view) != "list" or len(items) < _SHORTEST_ARRAY:
        return tolerance
    digest: View = end[2] if end else None
    if view_tag(digest) == "digest" and list(digest[2]) == ["<number>"]:
        digest = digest[2]["<number>"]
    beyond_sample = digest[1]["largest"] if view_tag(digest) == "sums" else 0.0
    return tolerance.beside(max(largest(items), beyond_sample))


def largest(views: list[View]) -> float:
    """Return the largest size of a float, or of a part of a complex number, among these. Sentinels do not count."""
    numbers = (part for view in views for part in (view[1:] if view_tag(view) == "complex" else [view]))
    return max((abs(number) for number in numbers if type(number) is float and abs(number) < SENTINEL), default=0.0)


def differing_digest(expected_end: View, got_end: View, tolerance: Tolerance) -> DigestDifference | None:
    """Compare the "length" views that two collections end in."""
    (_, _, expected, start), (_, _, got, got_start) = expected_end, got_end
    # Where one side's objects show more than the other's, the two digests cover different items.
    return _differing(expected, got, f"[{start or ''}:]", tolerance) if start == got_start else None


def _differing(expected: View, got: View, path: str, tolerance: Tolerance) -> DigestDifference | None:
    if expected is None or got is None or CUT in (expected, got):
        return None
    if view_tag(expected) == view_tag(got) == "sums":
        return _differing_sums(expected[1], got[1], path, tolerance)
    if expected[:2] != got[:2]:
        return _by_checksums(expected[1], got[1], path)
    for label, part in expected[2].items():
        # A label in angle brackets names a type. The others say how a part is read.
        inner_path = path if label.startswith("<") else path + label
        if label not in got[2]:
            return DigestDifference(["items with", label], ["items without", label], path)
        if found := _differing(part, got[2][label], inner_path, tolerance):
            return found
    # An object may gain attributes, but a mapping may not gain keys.
    added = [label for label in got[2] if label not in expected[2] and not label.startswith(".")]
    return DigestDifference(["items without", added[0]], ["items with", added[0]], path) if added else None


def _by_checksums(expected: Any, got: Any, path: str) -> DigestDifference:
    views = (["values with the checksum", checksum if type(checksum) is int else 0] for checksum in (expected, got))
    return DigestDifference(next(views), next(views), path)


def _differing_sums(
    expected: dict[str, Any], got: dict[str, Any], path: str, tolerance: Tolerance
) -> DigestDifference | None:
    """Compare the weighted sums of two columns of numbers, block by block. Ints on both sides have to be equal."""
    if expected["blanks"] != got["blanks"]:
        return DigestDifference(["NaN or infinity in some places"], ["NaN or infinity in other places"], path)
    tolerance = of_dtype(expected["dtype"], tolerance).beside(expected["largest"])
    size = expected["size"]
    # A column of float32 scalars has shorter blocks than one of Python's floats, and then only the samples compare.
    blocks = zip(expected["sums"], got["sums"], expected["norms"], strict=False) if size == got["size"] else ()
    for number, (old, new, norm) in enumerate(blocks):
        if not tolerance.sums(old, new, norm, size):
            stretch = f"numbers {number * size} to {(number + 1) * size - 1}, whose weighted sum is"
            return DigestDifference([stretch, old], [stretch, new], path)
    are_ints = None not in (expected["exact"], got["exact"])
    return (
        _by_checksums(expected["exact"], got["exact"], path) if are_ints and expected["exact"] != got["exact"] else None
    )
