"""The format in which a side answers: plain JSON data that can be compared across processes.

A side is a checkout of the original code or of a candidate change. Both play the same case, which is a list of steps
that are one call each, and the oracle compares their answers.
"""

from __future__ import annotations

from typing import Any

# A view is what a value shows in public, cut to a bounded size. None, a bool, a number or a string shows itself. Any
# other view is a list that starts with a tag:
#   ["list", items]                  The items are views. So too for "tuple", "deque", "iterator" and "set".
#   ["dict", pairs]                  Each pair is the view of a tuple of the key and the value.
#   ["array", dtype, shape, items]
#   ["object", class name, {attribute: view}]   The name is empty for a private class.
#   ["enum", class name, member]     This and any other tag is compared part by part.
#   [OPAQUE, why] and CUT            See below.
View = Any

# An outcome says how one step came out. It has "step", the step's index, and some of these:
#   "value"       The view of the result.
#   "arguments"   The view of the changeable arguments after the call.
#   "printed"     What the call printed.
#   "objects"     The view of the objects that the case has made. Only the last outcome has this.
#   "shares"      Whether the result shares a container with the arguments.
#   "overwrites"  Whether the call has changed the result of the call before it.
#   "raises"      The names of the error's class and of its bases, the class first.
#   "deliberate"  Whether the project meant to raise that error.
#   "unbuilt"     Why the function or an argument could not be built. The case ends there.
Outcome = dict[str, Any]

# An answer is a side's reply to one case: {"outcomes": [...], "effect": why the case may not be replayed, or ""}.
# Where there are no outcomes it is {"hang": True}, or {"skipped": True} if the time for the batch was up.
Answer = dict[str, Any]

# The keys of an outcome whose views are compared, in that order.
VIEWED = ("value", "arguments", "printed", "objects")
# The tags of the views that end in a list of items.
COLLECTIONS = ("list", "tuple", "deque", "iterator", "set", "dict", "array")
# This view stands for a part that is too deep or too large to show. It matches anything.
CUT = ["cut"]
# This is the tag of a value that shows nothing in public.
OPAQUE = "opaque"


def view_tag(view: View) -> Any:
    """Return the tag of a view, or None if the value shows itself."""
    return view[0] if type(view) is list else None


def error_name(outcome: Outcome) -> str:
    """Return the name of the class of the error that a step has raised."""
    name: str = outcome["raises"][0]
    return name
