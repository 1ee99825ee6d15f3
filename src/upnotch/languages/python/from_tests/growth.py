"""Gives the entry points a benchmark with large input, which is grown from the small ones of the tests.

This is a stage of `init --from-tests`. On a table of two rows a function's fixed costs are all that shows, and not the
work for each row that its users wait for. A case is a list of recorded calls, its steps, and a spec describes one
argument as JSON. A step that has been grown says under "grown" what its first argument was made from.
"""

import inspect
import keyword
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from upnotch.languages.python.from_tests.names import FileNamespace
from upnotch.languages.python.from_tests.usable_call import UsableCall
from upnotch.languages.python.probes import builder
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.domain import Domain
from upnotch.oracle.portable.schema import Spec, Step

# A grown argument holds about this many values. A long text counts as several.
_GROWN_NODES = 1000
# An argument that would get fewer copies is large enough as it is.
_FEWEST_COPIES = 5
_MOST_CASES = 16
# A call has to do at least this share of the work that as many separate calls as it has copies would do.
_LEAST_SCALING = 0.1
_PLAIN_TAGS = ("", "list", "tuple", "dict", "pair")


def grown(value: Any, copies: int) -> Any:
    """Return a list or a text that holds so many copies of this one, each with other words and numbers."""

    def varied(part: Any, copy: int) -> Any:
        def renamed(word: Any) -> Any:
            is_fixed = keyword.iskeyword(word[0]) or word[0].lower() in ("true", "false", "null", "nan", "inf")
            return word[0] if is_fixed else word[0] + "".join(chr(ord("a") + int(digit)) for digit in str(copy))

        if type(part) is str:
            return re.sub(r"(?<![\w\\])[A-Za-z_]+\b", renamed, part)
        if type(part) in (int, float):
            return round(part + copy, 12)
        if type(part) is dict:
            return {key: varied(item, copy) for key, item in part.items()}
        return type(part)(varied(item, copy) for item in part) if type(part) in (list, tuple) else part

    parts = [value, *(varied(value, copy) for copy in range(1, copies))]
    return "\n".join(parts) if type(value) is str else [item for part in parts for item in part]


def source(namespace: FileNamespace) -> str:
    """Return `grown` itself for the written file, which then builds the very input that has been tried."""
    text = re.sub(r": (Any|int)\b| -> Any", "", inspect.getsource(grown))
    for module, name in (("keyword", "iskeyword"), ("re", "sub")):
        text = text.replace(f"{module}.{name}", namespace.refer_to(module, name))
    return text


def cases(calls: Sequence[UsableCall]) -> list[list[Step]]:
    """Return grown cases of one function's calls, from those that reach the most lines.

    A grown input has to keep what all the recorded ones have in common, such as an order or matching lengths.
    """
    domain = Domain([call.steps for call in calls], set())
    if domain.is_numerical:
        return []
    by_reach = sorted(calls, key=lambda call: -len(call.lines))
    return [steps for call in by_reach for steps in _grown_cases(call) if domain.admits(steps)][:_MOST_CASES]


def _grown_cases(call: UsableCall) -> Iterator[list[Step]]:
    """Yield the call with its first argument grown, if that is a small list or a short text of several lines."""
    *set_up, step = call.steps
    if call.set_up_steps != len(set_up) or not step["args"] or step.get("sorted") or step.get("permutes"):
        return
    first, *others = step["args"]
    copies = _GROWN_NODES // schema.size([{"args": [first], "kwargs": {}}])
    if _can_grow(first) and copies >= _FEWEST_COPIES:
        large = _spec_of(grown(builder.build(first, {}), copies))
        origin = {"from": first, "copies": copies, "work": call.work}
        yield [*set_up, step | {"args": [large, *others], "grown": origin}]


def _spec_of(value: Any) -> Spec:
    if type(value) is dict:
        return ["dict", [["pair", [_spec_of(key), _spec_of(item)], None] for key, item in value.items()], ""]
    return [type(value).__name__, [*map(_spec_of, value)], None] if type(value) in (list, tuple) else value


def _can_grow(spec: Spec) -> bool:
    if type(spec) is str:
        return "\n" in spec.strip()
    is_plain = all(schema.tag(node) in _PLAIN_TAGS for node in schema.nodes(spec))
    return schema.tag(spec) == "list" and len(schema.children(spec)) > 1 and is_plain


def is_worthwhile(call: UsableCall) -> bool:
    """Whether this is a grown call whose work has grown too, and whose input can be built outside the timing."""
    step = call.steps[-1]
    origin: Mapping[str, Any] | None = step.get("grown")
    if not origin or not step["keeps_data"] or step["changes"]:
        return False
    return bool(call.work > origin["work"] * max(2, _LEAST_SCALING * origin["copies"]))
