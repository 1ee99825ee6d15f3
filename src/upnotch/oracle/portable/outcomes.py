"""The format in which a side answers: plain JSON data that can be compared across processes.

A side is a checkout of the original code or of a candidate change. Both play the same case, which is a list of steps
that are one call each, and the oracle compares their answers.
"""

from __future__ import annotations

from typing import Any

# A view is what a value shows in public, cut to a bounded size. None, a bool, a number or a string shows itself. Any
# other view is a list that starts with a tag:
#   ["list", items]                  The items are views. So too for "tuple", "deque", "iterator" and "set".
#   ["dict", order, pairs]           Each pair is the view of a tuple of the key and the value. They are sorted by key,
#                                    and `order` has each one's place in the dict, or if it is long a checksum of that.
#   ["array", dtype, shape, items]
#   ["object", class name, {attribute: view}]   The name is empty for a private class.
#   ["data", class name, {label: view}]         A frame, a graph, a response or the like.
#   ["value", source]                A date, a decimal or the like, as the Python that makes it.
#   ["narrow", dtype, number]        A float of less than double precision.
#   ["enum", class name, member]     This and any other tag is compared part by part.
#   [OPAQUE, why] and CUT            See below.
#
# Where a collection's items are a sample, or some of them are cut, they end in ["length", length, digest, start]. The
# digest covers every item from the index `start` on. It is None if that of an enclosing collection does so.
#   ["digest", checksum, {label: digest}]
#   ["sums", {...}]                  The numbers of one column, in blocks of "size". Each block has its weighted sum in
#                                    "sums" and its Euclidean norm in "norms". "exact" is a checksum if all are ints,
#                                    "blanks" one of NaN and infinity, and "largest" the largest size of a number.
View = Any

# An outcome says how one step came out. It has "step", the step's index, and some of these:
#   "value"       The view of the result.
#   "arguments"   The view of the changeable arguments after the call.
#   "printed"     What the call printed.
#   "polluted"    The view of what the call has put on the language's own prototypes, where there are such.
#   "objects"     The view of the objects that the case has made. Only the last outcome has this.
#   "shares"      1 if the result shares a container inside the arguments, and 2 if it shares a whole argument.
#   "entered"     For a "watched" step, each pair of a caller and a function of the project's that the call has run.
#   "overwrites"  Whether the call has changed the result of the call before it.
#   "raises"      The names of the error's class and of its bases, the class first.
#   "deliberate"  Whether the project meant to raise that error.
#   "unbuilt"     Why the function or an argument could not be built. The case ends there.
Outcome = dict[str, Any]

# An answer is a side's reply to one case: {"outcomes": [...], "effect": why the case may not be replayed, or ""}.
# Where there are no outcomes it is {"hang": True}, or {"skipped": True} if the time for the batch was up.
Answer = dict[str, Any]

# The keys of an outcome whose views are compared, in that order.
VIEWED = ("polluted", "value", "arguments", "printed", "objects")
# The tags of the views that end in a list of items.
COLLECTIONS = ("list", "tuple", "deque", "iterator", "set", "dict", "array")
# This view stands for a part that is too deep or too large to show. It matches anything.
CUT = ["cut"]
# This is the tag of a value that shows nothing in public.
OPAQUE = "opaque"
# These are the relative tolerances of the floats that have less than double precision, by their dtype.
NARROW_FLOATS = {"float32": 1e-4, "complex64": 1e-4, "float16": 1e-2, "bfloat16": 5e-2}
# A number of this size most likely stands for "none" or "endless", and says nothing of the scale of those beside it.
SENTINEL = 1e15
# A longer collection is shown by a sample: its first items, some from the middle, and its last items.
MOST_ITEMS = 300
_LEADING_ITEMS = 100
_MIDDLE_ITEMS = 100
_TRAILING_ITEMS = 20


def sample_places(length: int) -> list[int]:
    """Return the indexes of the items that the view of a collection shows."""
    places = range(length)
    if length <= MOST_ITEMS:
        return list(places)
    middle = places[_LEADING_ITEMS : -_TRAILING_ITEMS : length // _MIDDLE_ITEMS]
    return [*places[:_LEADING_ITEMS], *middle, *places[-_TRAILING_ITEMS:]]


def split_items(items: list[View]) -> tuple[list[View], View]:
    """Return the views of a collection's items, and the "length" view that they end in, or None."""
    return (items[:-1], items[-1]) if items and view_tag(items[-1]) == "length" else (items, None)


def view_tag(view: View) -> Any:
    """Return the tag of a view, or None if the value shows itself."""
    return view[0] if type(view) is list else None


def error_name(outcome: Outcome) -> str:
    """Return the name of the class of the error that a step has raised."""
    name: str = outcome["raises"][0]
    return name
