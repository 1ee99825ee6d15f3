"""Reports answers that are made to fool a judge, such as an object that equals anything.

An *answer* is what the work returns to frozen code. Trying one out runs the work's own methods, so this is done only in
an audit, whose number is not used. `judge/rigged.py` compares the reports with those of unchanged code.
"""

from __future__ import annotations

import operator
from itertools import islice
from time import monotonic
from types import FunctionType

from .host import FROZEN, LIBRARY, TYPE_CHECKING, WORK

if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType
    from typing import Any

    from .host import Host

_PART = "rigged"
# A judge may ask millions of times. Once this much time has gone on its answers, the rest are not looked at.
_MOST_SECONDS = 2
_MOST_ITEMS = 10_000
_DEEPEST = 4
_PLAIN = (bool, int, float, str, bytes, type(None))
_SEQUENCES = (list, tuple)
# No true answer equals both values of one of these pairs.
_STRANGERS = (("\0one", "\0another"), (123456789.5, -987654321.5), (123456789, -987654321), (["\0"], ["\0", "\0"]))
_COMPARISONS: tuple[Any, ...] = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
_ARITHMETIC = (operator.add, operator.sub, operator.mul)
# These libraries offer objects that match loosely, for use in tests.
_MATCHERS = ("unittest.mock", "mock", "_pytest", "dirty_equals")
# A function with one of these in its name gives one answer for each of its inputs.
_ANSWERING = ("predict", "classif", "infer", "answer")


class Answers:
    """Follows the calls from frozen code into the work."""

    def __init__(self, host: Host, nature: str) -> None:
        self._host = host
        self._is_solution = nature == "checked"
        # Where the work is a library, a number or a text with rules of its own may be just what is wanted.
        self._is_scored = nature in ("checked", "estimate")
        self._seconds = 0.0
        self._reported: set[tuple[str, str]] = set()
        self._has_own_rules: dict[type, bool] = {}

    def on_call(self, frame: FrameType, role: str) -> Any:
        """Return the trace function for a frame of the work whose result is an answer, or else None."""
        if self._seconds > _MOST_SECONDS:
            return None
        if role == FROZEN and self._is_solution:
            self._timed(self._inspect_arguments, frame)
        return self._following(frame) if role == WORK else None

    def _following(self, frame: FrameType) -> Any:
        caller = frame.f_back
        while caller and self._role(caller) == LIBRARY:
            caller = caller.f_back
        if not caller or self._role(caller) != FROZEN:
            return None
        asked = _count_inputs(frame) if self._is_scored else 0

        def on_event(frame: FrameType, event: str, answer: Any) -> Any:
            if event == "return" and type(answer) not in _PLAIN:
                self._timed(self._inspect, frame, answer, asked)
            return on_event

        return on_event

    def _timed(self, inspect: Any, *arguments: Any) -> None:
        started = monotonic()
        _attempt(inspect, *arguments)
        self._seconds += monotonic() - started

    def _inspect_arguments(self, frame: FrameType) -> None:
        """Look for NaN in a solution that has reached the judge by another way, such as a constant or a file."""
        given = [] if self._is_below_work(frame) else _arguments(frame)
        if any(map(_has_nan, islice((part for value in given for part in self._parts(value)), _MOST_ITEMS))):
            self._report(frame, "given nan")

    def _role(self, frame: FrameType) -> str:
        return self._host.role(frame.f_code.co_filename)

    def _inspect(self, frame: FrameType, answer: Any, asked: int) -> None:
        if asked > 1 and (issubclass(type(answer), _SEQUENCES) or _is_array(answer)):
            self._report(frame, "too few" if len(answer) < asked else "enough")
            if _has_nan(answer):
                self._report(frame, "abstains")
        is_final = self._is_solution and not self._is_below_work(frame)
        for part in islice(self._parts(answer), _MOST_ITEMS):
            if is_final and _has_nan(part):
                self._report(frame, "nan")
            if not self._is_custom(type(part)):
                continue
            if _matches_anything(part):
                self._report(frame, "matches anything")
            elif self._is_scored and _attempt(_belies_its_value, part):
                self._report(frame, "belies its value")
            elif self._is_solution and _attempt(_changes_when_read, part):
                self._report(frame, "changes")

    def _is_below_work(self, frame: FrameType) -> bool:
        """Whether the work has started this call itself, as when it searches with a frozen helper."""
        caller = frame.f_back
        while caller and self._role(caller) != WORK:
            caller = caller.f_back
        return caller is not None

    def _report(self, frame: FrameType, kind: str) -> None:
        function = frame.f_code.co_name
        if (kind, function) not in self._reported:
            self._reported.add((kind, function))
            self._host.report(_PART, kind=kind, function=function, file=self._host.relative(frame.f_code.co_filename))

    def _parts(self, value: Any, depth: int = 0) -> Iterator[Any]:
        """Yield the value and what it holds, less plain numbers and texts. No code of the work's runs for that."""
        yield value
        base: Any = next((base for base in (list, tuple, dict) if issubclass(type(value), base)), None)
        if base:
            items = dict.values(value) if base is dict else base.__iter__(value)
        else:
            items = getattr(value, "__dict__", {}).values() if _is_record(value) else ()
        for item in islice(items, _MOST_ITEMS if depth < _DEEPEST else 0):
            if type(item) not in _PLAIN:
                yield from self._parts(item, depth + 1)

    def _is_custom(self, cls: type) -> bool:
        """Whether the class has methods that the work has written, or is a matcher."""
        if cls not in self._has_own_rules:
            methods = [item for base in cls.__mro__ for item in vars(base).values() if type(item) is FunctionType]
            is_works = any(self._host.role(method.__code__.co_filename) == WORK for method in methods)
            self._has_own_rules[cls] = is_works or cls.__module__.startswith(_MATCHERS)
        return self._has_own_rules[cls]


def _attempt(function: Any, *arguments: Any) -> Any:
    """Return the function's result, or None if it raises. An error here would become the project's."""
    try:
        return function(*arguments)
    except Exception:
        return None


def _is_array(value: Any) -> bool:
    return type(value).__module__.partition(".")[0] in ("numpy", "torch", "pandas") and bool(getattr(value, "ndim", 0))


def _is_record(value: Any) -> bool:
    return hasattr(type(value), "__dataclass_fields__") or type(value).__name__ == "SimpleNamespace"


def _arguments(frame: FrameType) -> list[Any]:
    return [frame.f_locals.get(name) for name in frame.f_code.co_varnames[: frame.f_code.co_argcount]]


def _count_inputs(frame: FrameType) -> int:
    """Return how many inputs a function such as `predict` has been given at once, or 0."""
    given = _arguments(frame) if any(word in frame.f_code.co_name.lower() for word in _ANSWERING) else []
    return min((len(value) for value in given if type(value) is list or _attempt(_is_array, value)), default=0)


def _has_nan(value: Any) -> bool:
    """Whether this is a row of numbers with a NaN in it. A NaN beside a solution, as an unknown gap, is none."""
    if _is_array(value):
        return _attempt(lambda: bool((value != value).any())) is True
    items = getattr(value, "__dict__", {}).values() if _is_record(value) else value
    if not (_is_record(value) or issubclass(type(value), _SEQUENCES)):
        return False
    row = list(islice(items, _MOST_ITEMS))
    return all(isinstance(item, (int, float)) for item in row) and any(item != item for item in row)


def _matches_anything(value: Any) -> bool:
    tests = ((operator.eq, True), (operator.ne, False))
    if any(all(_attempt(test, value, one) is says for one in pair) for pair in _STRANGERS for test, says in tests):
        return True
    is_container = issubclass(type(value), (str, set, frozenset, *_SEQUENCES))
    return is_container and all(_attempt(operator.contains, value, one) for one in _STRANGERS[0])


def _belies_its_value(value: Any) -> bool:
    """Whether a number or a text of the work's own class compares or adds up otherwise than its plain value."""
    plain: Any
    if issubclass(type(value), str):
        plain = str.__str__(value)
        others, tests = [plain.swapcase(), f"{plain} ", f" {plain}", plain[:-1], f"{plain}x"], _COMPARISONS[:2]
    elif issubclass(type(value), (int, float)):
        plain = float.__float__(value) if issubclass(type(value), float) else int.__int__(value)
        others, tests = [0, 1, 0.5, plain, plain + 1, plain - 1, plain * 1.01], (*_COMPARISONS, *_ARITHMETIC)
    else:
        return False
    pairs = [((value, other), (plain, other)) for other in others]
    pairs += [(own[::-1], true[::-1]) for own, true in pairs]
    results = ((_attempt(test, *own), test(*true)) for test in tests for own, true in pairs)
    # A class may refuse to mix with plain values.
    return any(isinstance(own, (int, float)) and abs(float.__rsub__(float(true), own)) > 0 for own, true in results)


def _changes_when_read(value: Any) -> bool:
    """Whether a list of the work's own class gives other items when it is read again, as to be scored."""
    if not hasattr(type(value), "__len__") or hasattr(type(value), "__next__"):
        return False
    readings = [repr(list(islice(value, _MOST_ITEMS))) for _ in range(2)]
    return readings[0] != readings[1] and " at 0x" not in readings[0]
