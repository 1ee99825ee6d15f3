"""Whether two answers are the same."""

import math
from dataclasses import dataclass
from typing import Any

from upnotch.core.config import Oracle
from upnotch.languages.python.probes.views import CUT, OPAQUE
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.outcomes import Answer
from upnotch.verdict.tolerance import Tolerance

# A few units in the last place: what reordering a sum costs, relative to its terms.
_ROUNDING = 4e-15


@dataclass
class Difference:
    step: int
    # "value", "arguments", "printed", "objects", "raises", "overwrites", "unbuilt" or "hang". Or one that only
    # warns: "mended" for an accidental error that is now an answer, "shares" for a result that is no longer a copy.
    what: str
    expected: Any = None
    got: Any = None
    # Where inside the value.
    path: str = ""

    @property
    def is_wrong(self) -> bool:
        return self.what not in ("mended", "shares")


class _Views(Tolerance):
    def find(self, a: Any, b: Any, path: str = "") -> tuple[Any, Any, str] | None:
        """The innermost parts in which two views differ."""
        if CUT in (a, b):
            return None
        if type(a) in (int, float) and type(b) in (int, float):
            return None if self.numbers(a, b) else (a, b, path)
        if type(a) is not type(b):
            return a, b, path
        if type(a) is str:
            return None if self.texts(a, b) else (a, b, path)
        if type(a) is not list:
            return None if a == b else (a, b, path)
        if a[0] == OPAQUE:
            return None
        if a[0] != b[0] or len(a) != len(b):
            return a, b, path
        if a[0] == "object":
            if a[1] and a[1] != b[1]:
                return a, b, path
            # The baseline's attributes: a candidate may add more.
            parts = [(view, b[2].get(name, ["missing"]), f"{path}.{name}") for name, view in a[2].items()]
        elif a[0] in ("list", "tuple", "deque", "iterator", "set", "dict", "array"):
            if a[:-1] != b[:-1] or len(a[-1]) != len(b[-1]):
                return a, b, path
            parts = [(x, y, f"{path}[{n}]") for n, (x, y) in enumerate(zip(a[-1], b[-1], strict=True))]
        else:
            return (a, b, path) if any(self.find(x, y) for x, y in zip(a, b, strict=True)) else None
        inner = next(filter(None, (self.find(*part) for part in parts)), None)
        # A small value is easier to read whole.
        return (a, b, path) if inner and a[0] != "object" and len(repr(a)) < 200 else inner


def _floor(steps: list[schema.Step]) -> float:
    """A sum that cancels to nearly zero has no relative accuracy, whatever its order."""
    specs = (spec for step in steps for spec in schema.arguments(step) if type(spec) is list)
    return _ROUNDING * sum(
        abs(n) for spec in specs for n in schema.nodes(spec) if type(n) is float and math.isfinite(n)
    )


def difference(steps: list[schema.Step], baseline: Answer, candidate: Answer, settings: Oracle) -> Difference | None:
    if "outcomes" not in baseline or baseline.get("effect"):
        return None
    try:
        return _difference(baseline["outcomes"], candidate["outcomes"], _Views(settings, _floor(steps)))
    except (LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        # No answer, or one that the probe cannot have written.
        usable = not any("unbuilt" in old or old.get("deliberate") is False for old in baseline["outcomes"])
        return Difference(len(steps) - 1, "hang") if usable else None


def _difference(baseline: list[Answer], candidate: list[Answer], tolerance: _Views) -> Difference | None:
    shares = None
    for position, old in enumerate(baseline):
        if "unbuilt" in old:
            return None
        new, step = candidate[position], old["step"]
        if "raises" in old and not old["deliberate"]:
            # The input is not one that the project handles, and what follows an accident means nothing.
            mended = "value" in new and new["step"] == step
            return Difference(step, "mended", old["raises"][0], new["value"]) if mended else None
        if "unbuilt" in new:
            return Difference(new["step"], "unbuilt", got=new["unbuilt"])
        if "raises" in old or "raises" in new:
            if new["step"] != step or old.get("raises", [None])[0] not in new.get("raises", ()):
                return Difference(min(step, new["step"]), "raises", old, new)
            continue
        for what in ("value", "arguments", "printed", "objects"):
            if found := tolerance.find(old.get(what), new.get(what)):
                return Difference(step, what, *found)
        if new.get("overwrites") and not old.get("overwrites") and not new.get("shares"):
            return Difference(step, "overwrites")
        if new.get("shares") and not old.get("shares"):
            shares = shares or Difference(step, "shares")
    return shares


def shows_something(outcomes: list[Answer]) -> bool:
    def shows(view: Any) -> bool:
        if type(view) is list and view[0] in ("list", "tuple", "iterator") and view[1]:
            return any(map(shows, view[1]))
        return view is not None and not (type(view) is list and view[0] in (OPAQUE, CUT[0]))

    return any(
        shows(outcome.get(what))
        for outcome in outcomes
        for what in ("value", "arguments", "printed", "objects", "raises")
    )
