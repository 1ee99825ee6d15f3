"""Reports the failures of a Python process that a command's output may hide.

In every run, that is an exception which nothing catches. In an audit, where time does not count, it is also one that
leaves the work and that frozen code catches, and an answer of 500 from a server on this machine.
"""

from __future__ import annotations

import sys

from .host import FROZEN, LIBRARY, WORK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType, TracebackType
    from typing import Any, Callable

    from .host import Host

_PART = "failure"
# These end a loop or a process on purpose.
_NO_FAILURES = (StopIteration, StopAsyncIteration, GeneratorExit, SystemExit, KeyboardInterrupt, BrokenPipeError)
# Frozen code meets these in its own lines where the work does not load, lacks a name or has returned nothing.
_BROKEN_WORK = (SyntaxError, ImportError, AttributeError, TypeError)
# Python itself asks these methods for what may not be there, and expects an exception.
_LOOKUPS = ("__getattr__", "__getattribute__", "__getitem__")
_TEST_RUNNERS = ("_pytest.runner", "unittest.case")
_MOST_REPORTS = 1000
_LONGEST_LINE = 300
_SERVER_ERROR = 500
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1", "0.0.0.0")


def start(host: Host, settings: dict[str, Any]) -> None:
    reporter = _Reporter(host)
    sys.excepthook = reporter.on_uncaught
    if settings.get("is_audit"):
        from .rigged import Answers

        # A process has one trace function, so that of the audit serves this check too.
        reporter.follow_answer = Answers(host, settings.get("nature", "")).on_call
        host.after_import("threading", lambda threading: threading.settrace(reporter.on_call))
        host.after_import("http.server", reporter.watch_server)
        host.after_import("http.client", reporter.watch_client)
        sys.settrace(reporter.on_call)


class _Reporter:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._reports = 0
        self.follow_answer: Callable[[FrameType, str], Any] = lambda frame, role: None
        # An exception is seen again in each frozen function that it passes through.
        self._latest: BaseException | None = None

    def _report(self, kind: str, line: str) -> None:
        self._reports += 1
        if self._reports <= _MOST_REPORTS:
            self._host.report(_PART, kind=kind, line=line[:_LONGEST_LINE])

    def _report_error(self, what: str, error: BaseException, entry: TracebackType) -> None:
        name = type(error).__name__
        place = f"{self._host.relative(entry.tb_frame.f_code.co_filename)}:{entry.tb_lineno}"
        self._report(f"{what} ({name})", f"{place}: {name}: {error}")

    def _role(self, frame: FrameType) -> str:
        return self._host.role(frame.f_code.co_filename)

    def on_uncaught(self, kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        sys.__excepthook__(kind, error, traceback)
        own = [entry for entry in _entries(traceback) if self._role(entry.tb_frame) != LIBRARY]
        if own and not isinstance(error, _NO_FAILURES):
            self._report_error("an uncaught exception", error, own[-1])
        elif isinstance(error, SyntaxError) and self._host.role(error.filename or "<none>") == WORK:
            self._report("an uncaught exception (SyntaxError)", f"SyntaxError: {error}")

    def on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        """Have Python tell `_on_event` what happens in a frozen function. A library's functions are not followed."""
        try:
            role = self._role(frame)
            follower = self.follow_answer(frame, role) if role != LIBRARY else None
        except Exception:
            # The modules that `role` needs are emptied as the process ends.
            return None
        frame.f_trace_lines = False
        return self._on_event if role == FROZEN else follower

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> Any:
        if event == "exception" and argument[1] is not self._latest and not issubclass(argument[0], _NO_FAILURES):
            _, error, traceback = argument
            self._latest = error
            if _is_in_test_runner(frame):
                return self._on_event
            entries = _entries(traceback)
            in_work = [entry for entry in entries if self._role(entry.tb_frame) == WORK]
            if in_work and not self._is_expected(frame, error, in_work[-1]):
                self._report_error("an exception of the work that the judge has met", error, in_work[-1])
            elif not in_work and entries and isinstance(error, _BROKEN_WORK) and not self._is_called_by_work(frame):
                self._report_error("an exception in the judge", error, entries[0])
        return self._on_event

    def _is_expected(self, judge: FrameType, error: BaseException, raised: TracebackType) -> bool:
        """Whether the work has raised on purpose what the judge asks for by name, as in a test of bad input."""
        code = raised.tb_frame.f_code
        if code.co_name in _LOOKUPS or type(error).__name__ == "CancelledError":
            return True
        lines = _source(code.co_filename).splitlines()
        is_on_purpose = "raise " in "".join(lines[raised.tb_lineno - 1 : raised.tb_lineno])
        names = [kind.__name__ for kind in type(error).__mro__ if kind not in Exception.__mro__]
        judges = (frame for frame in _callers(judge) if self._role(frame) == FROZEN)
        return is_on_purpose and any(name in _source(frame.f_code.co_filename) for frame in judges for name in names)

    def _is_called_by_work(self, frame: FrameType) -> bool:
        return any(self._role(caller) == WORK for caller in _callers(frame))

    def watch_server(self, module: Any) -> None:
        send = module.BaseHTTPRequestHandler.send_response_only

        def send_response_only(handler: Any, code: int, message: str | None = None) -> None:
            self._note_status(code)
            send(handler, code, message)

        module.BaseHTTPRequestHandler.send_response_only = send_response_only

    def watch_client(self, module: Any) -> None:
        get = module.HTTPConnection.getresponse

        def getresponse(connection: Any) -> Any:
            response = get(connection)
            if connection.host in _THIS_MACHINE:
                self._note_status(response.status)
            return response

        module.HTTPConnection.getresponse = getresponse

    def _note_status(self, status: int) -> None:
        if status == _SERVER_ERROR:
            self._report("a server's error", "500 Internal Server Error")


def _entries(traceback: TracebackType | None) -> list[TracebackType]:
    entries = []
    while traceback:
        entries.append(traceback)
        traceback = traceback.tb_next
    return entries


def _callers(frame: FrameType | None) -> list[FrameType]:
    """Return this frame and those that have called it."""
    frames = []
    while frame:
        frames.append(frame)
        frame = frame.f_back
    return frames


def _is_in_test_runner(frame: FrameType) -> bool:
    """Whether the frame is a test's. Its runner reports what it raises as that test's result."""
    return any(caller.f_globals.get("__name__") in _TEST_RUNNERS for caller in _callers(frame))


def _source(filename: str) -> str:
    try:
        with open(filename, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""
