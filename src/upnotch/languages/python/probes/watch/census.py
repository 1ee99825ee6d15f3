"""Notes which lines of the source each test reaches, and how often it passes each assertion.

upnotch has found the assertions beforehand, and names their lines in the settings. Whatever runs outside any test, such
as an import or a fixture, is reported under the name "".
"""

from __future__ import annotations

import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType, ModuleType
    from typing import Any

    from upnotch.languages.python.probes.watch.host import Host

_SET_UP = ""
_IN_TEST = " (call)"
# These flags of a code object mark a generator, a coroutine and an asynchronous generator.
_RESUMABLE = 0x20 | 0x80 | 0x200


def _pytests_test() -> str:
    """Return the test whose body pytest is running, without its parameters. A child process is told too."""
    current = os.environ.get("PYTEST_CURRENT_TEST", "")
    return current[: -len(_IN_TEST)].partition("[")[0] if current.endswith(_IN_TEST) else _SET_UP


class _Census:
    def __init__(self, host: Host, settings: dict[str, Any]) -> None:
        self._host = host
        self._sources = frozenset(settings["sources"])
        # For each file of the tests, this maps a line to the first and the last line of the assertion that it is in.
        self._assertions: dict[str, dict[int, tuple[int, int]]] = settings["assertions"]
        self._paths: dict[str, str] = {}
        self._test = _pytests_test()
        self._test_frame: FrameType | None = None
        self._lines: dict[str, set[int]] = {}
        self._passes: dict[tuple[str, int], int] = {}

    def on_call(self, frame: FrameType, _event: str, _argument: object) -> Any:
        """Return the function that traces this frame's lines, if it is the project's."""
        code = frame.f_code
        path = self._paths.get(code.co_filename)
        if path is None:
            path = self._paths[code.co_filename] = self._host.relative(code.co_filename)
        if path in self._sources:
            return self._source_tracer(path)
        # A comprehension or a lambda inside an assertion is no further run of it.
        if path not in self._assertions or (code.co_name.startswith("<") and code.co_name != "<module>"):
            return None
        if self._test_frame is None and (test := self._test_of(frame, path)):
            self._switch_to(test)
            self._test_frame = frame
        return self._test_tracer(path, frame.f_lineno if code.co_flags & _RESUMABLE else 0)

    def _test_of(self, frame: FrameType, path: str) -> str:
        """Return the name of the test that this frame begins, or nothing if it is none."""
        if "PYTEST_CURRENT_TEST" in os.environ and _pytests_test() and "self" not in frame.f_code.co_varnames[:1]:
            return _pytests_test()
        name = frame.f_code.co_name
        # pytest counts the `setUp` of unittest as a part of the test, so a method is told by its name.
        if not name.startswith(("test", "runTest")) or (os.environ.get("PYTEST_CURRENT_TEST") and not _pytests_test()):
            return _SET_UP
        owner = frame.f_locals.get("self")
        return _pytests_test() or "::".join([path, *([] if owner is None else [type(owner).__name__]), name])

    def _source_tracer(self, path: str) -> Any:
        def on_event(frame: FrameType, event: str, _argument: object) -> Any:
            if event == "line":
                self._lines.setdefault(path, set()).add(frame.f_lineno)
            return on_event

        return on_event

    def _test_tracer(self, path: str, previous_line: int) -> Any:
        """`previous_line` is where a coroutine goes on, which may be in the middle of an assertion."""
        spans = self._assertions[path]

        def on_event(frame: FrameType, event: str, argument: Any) -> Any:
            nonlocal previous_line
            first, last = spans.get(frame.f_lineno, (0, 0))
            if event == "line":
                # Python comes by a statement of several lines more than once, and only the entry counts.
                if first and not first <= previous_line <= last:
                    self._count(path, first, 1)
                previous_line = frame.f_lineno
            elif event == "exception" and first and issubclass(argument[0], AssertionError):
                # If the test passes all the same, something has swallowed the failure.
                self._count(path, first, -1)
            elif event == "return" and frame is self._test_frame:
                self._test_frame = None
                self._switch_to(_SET_UP)
            return on_event

        return on_event

    def _count(self, path: str, line: int, change: int) -> None:
        self._passes[path, line] = self._passes.get((path, line), 0) + change

    def _switch_to(self, test: str) -> None:
        self.report(is_test=bool(self._test))
        self._test = test

    def report(self, is_test: bool = False) -> None:
        """Send what has been noted since the last report. A test is reported even if it has done nothing."""
        lines, passes = self._lines, self._passes
        self.forget()
        if lines or passes or is_test:
            self._host.report(
                "census",
                test=self._test,
                # Another thread may still add to these, so each is copied in one step.
                lines={path: list(numbers) for path, numbers in list(lines.items())},
                passes=[[*place, times] for place, times in list(passes.items())],
            )

    def forget(self) -> None:
        self._lines, self._passes = {}, {}


def _idle_coverage(collector: ModuleType) -> None:
    """Keep coverage.py from taking the place of this tracer. Nobody reads its figures in this run."""
    for name in ("start", "stop", "pause", "resume"):
        setattr(collector.Collector, name, lambda _self: None)


def start(host: Host, settings: dict[str, Any]) -> None:
    census = _Census(host, settings)
    host.after_import("threading", lambda threading: threading.settrace(census.on_call))
    # Random inputs should reach the same lines on both sides.
    host.after_import("random", lambda random: random.seed(host.seed))
    host.after_import("coverage.collector", _idle_coverage)
    # A fork would report its parent's counts once more.
    os.register_at_fork(after_in_child=census.forget)
    atexit.register(census.report)
    sys.settrace(census.on_call)
