"""Lays out chosen calls as a file of pytest benchmarks.

This is the last stage of `init --from-tests`. Each chosen call comes as a list of steps, which are recorded calls: its
first `set_up_steps` make its objects, and the rest are timed. `BREAK` marks where a long line may be broken.

Each benchmark has this form:

    def test_wrap(benchmark):
        tag = lib.Tag(" em ")

        def calls():
            tag.wrap("hello")

        benchmark(calls)
"""

import itertools
import re
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence

from upnotch.languages.python.from_tests import growth
from upnotch.languages.python.from_tests.expressions import CallWriter
from upnotch.languages.python.from_tests.literals import BREAK
from upnotch.languages.python.from_tests.names import FileNamespace, numbered, snake_case
from upnotch.languages.python.from_tests.usable_call import UsableCall, steps_key
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import Step

_WIDTH = 120
_INDENT = "    "
# With this many commas the formatter, which gives each item of a list a line, would fill pages.
_MANY_COMMAS = 8
# A statement that stands this many times in a row becomes a loop.
_LEAST_LOOP_REPEATS = 3
# It splits `rows = list(parse(a, b))` into `rows = list(parse(`, `a, b` and `))`.
_CALL_STATEMENT = re.compile(r"((?:\w+ = )?(?:[\w.]+\()+)(.*?)(\)+)")
# Every benchmark has these lines besides its calls: the two that start with `def`, and `benchmark(calls)`.
_FRAME_LINES = 3
# The formatter is guessed to turn a line that is too long into at least this many lines.
_WRAPPING_LINES = 3
# It is guessed to add one more line for every this many characters.
_WRAPPED_CHARACTERS = 80
# A frame or an array whose source is longer than this is written once, in a function at the end of the file.
_MOST_INLINE_CHARACTERS = 4_000
# The file gets this where an asynchronous generator has to be read outside a coroutine.
_DRAINED = """
async def drained(items):
    return [item async for item in items]
"""
_HEADER = '''"""Benchmarks that `upnotch init --from-tests` built from the calls that the tests make.

Edit them as you like before `upnotch baseline`, which freezes this file. Test inputs tend to be small, so the best
edit is an input of the size that you really have. Each `calls` is timed, and has to do the same work every time.
"""

# ruff: noqa
# mypy: ignore-errors
'''


def render(benchmarks: Mapping[str, Sequence[UsableCall]], ending: str = "") -> str:
    """Return the formatted text of a file with these benchmarks, and then the source `ending`."""
    namespace = FileNamespace()
    namespace.reserved.update([*benchmarks, "grown"])
    is_grown = any("grown" in call.steps[-1] for calls in benchmarks.values() for call in calls)
    growing = [growth.source(namespace)] if is_grown else []
    large_data: dict[str, str] = {}
    functions = [_BenchmarkWriter(namespace, calls, large_data).function(name) for name, calls in benchmarks.items()]
    makers = [_maker(name, source) for source, name in large_data.items()]
    helpers = [_DRAINED] if any("(drained(" in function for function in functions) else []
    return formatted(_HEADER, namespace, [*helpers, *growing, *functions, ending, *makers])


def _maker(name: str, source: str) -> str:
    """Return the source of a function that builds a large frame or array."""
    return "\n".join([f"def {name}():", *_block([f"data = {source}", "return data"], _INDENT), ""])


def formatted(header: str, namespace: FileNamespace, parts: Sequence[str]) -> str:
    """Return the text of a file: the header, the namespace's imports, and the parts."""
    imports = _ruff("\n".join(namespace.import_statements()), "check", "--select=I", "--fix-only")
    return _ruff("\n".join([header, imports, "", *parts]), "format")


def estimate(call: UsableCall) -> tuple[int, set[str]]:
    """Return about how many lines the call takes in its benchmark, and the source of each large value that it needs.

    Raise if it cannot be written, or does not compile.
    """
    large_data: dict[str, str] = {}
    source = _BenchmarkWriter(FileNamespace(), [call], large_data).function("test")
    compile(source, "", "exec")
    total = 0
    for line in source.split("\n"):
        if len(line) > _WIDTH:
            total += _WRAPPING_LINES + len(line) // _WRAPPED_CHARACTERS
        elif line:
            total += 1
    return total - _FRAME_LINES, set(large_data)


class _BenchmarkWriter:
    """Writes one benchmark. Calls that have the same set-up share it."""

    def __init__(self, namespace: FileNamespace, calls: Sequence[UsableCall], large_data: dict[str, str]) -> None:
        """`large_data` gets the name of the function for each large value, by its source. A file's writers share it."""
        self._namespace = namespace
        self._large_data = large_data
        self._calls = calls
        # To start an event loop for each call would take far longer than most calls do. But an ordinary function may
        # start a loop of its own, and so cannot be called from a coroutine.
        self._is_coroutine = all(call.is_asynchronous for call in calls)
        self._local_variables: set[str] = set()
        self._set_up_statements: list[str] = []
        self._timed_statements: list[str] = []
        # For each set-up that has been written, by its key: the variables that hold the results of its steps.
        self._variables_by_set_up: dict[str, dict[int, str]] = {}
        # This has the variable of each frame or array that is built ahead, by its source.
        self._data_variables: dict[str, str] = {}

    def function(self, name: str) -> str:
        """Return the source of the benchmark, which is not yet formatted."""
        for call in self._calls:
            self._add_call(call)
        lines = [f"def {name}(benchmark):"]
        if self._set_up_statements:
            lines += [*_block(self._set_up_statements, _INDENT), ""]
        keyword = "async def" if self._is_coroutine else "def"
        lines += [f"{_INDENT}{keyword} calls():", *_block(self._timed_statements, 2 * _INDENT), ""]
        lines += [f"{_INDENT}benchmark(calls)", ""]
        return "\n".join(lines)

    def _add_call(self, call: UsableCall) -> None:
        writer = CallWriter(self._namespace, call.blobs)
        writer.build_ahead = self._build_ahead
        set_up_key = _set_up_key(call)
        if set_up_key in self._variables_by_set_up:
            writer.variables.update(self._variables_by_set_up[set_up_key])
        else:
            # The set-up is written once, so it has to keep every result that any of the calls which share it needs.
            sharing = [other for other in self._calls if _set_up_key(other) == set_up_key]
            needed = {index for other in sharing for index in _needed_steps(other)}
            for index in range(call.set_up_steps):
                statement = self._statement(writer, index, call.steps[index], index in needed, may_await=False)
                self._set_up_statements.append(statement)
            self._variables_by_set_up[set_up_key] = dict(writer.variables)
        needed = _needed_steps(call)
        for index in range(call.set_up_steps, len(call.steps)):
            statement = self._statement(writer, index, call.steps[index], index in needed, self._is_coroutine)
            self._timed_statements.append(statement)

    def _build_ahead(self, source: str) -> str:
        """Return a variable for a frame or an array. To build one may take longer than the call that it is for."""
        if source not in self._data_variables:
            self._data_variables[source] = self._new_variable({"kind": "data", "object": True})
            self._set_up_statements.append(f"{self._data_variables[source]} = {self._shortened(source)}")
        return self._data_variables[source]

    def _shortened(self, source: str) -> str:
        """Return a call of a function in place of a long source."""
        if len(source) <= _MOST_INLINE_CHARACTERS:
            return source
        if source not in self._large_data:
            self._large_data[source] = numbered("large_data", self._namespace.reserved)
            self._namespace.reserved.add(self._large_data[source])
        return f"{self._large_data[source]}()"

    def _statement(self, writer: CallWriter, index: int, step: Step, is_needed_later: bool, may_await: bool) -> str:
        """Return the statement for one step. If a later step needs its result, tell the writer of its variable."""
        expression = self._with_lazy_work_done(writer.call(step), step, may_await)
        if not is_needed_later:
            return expression
        variable = self._new_variable(step)
        writer.variables[index] = variable
        return f"{variable} = {expression}"

    def _with_lazy_work_done(self, expression: str, step: Step, may_await: bool) -> str:
        """Wrap a call whose result has to be awaited or read before the work is done.

        The step's "lazy" says which, if any. Its "take" is the number of items that the test has read.
        """
        if not step["lazy"]:
            return expression
        if step["lazy"] != "iterator":
            is_read = step["lazy"] == "async generator"
            if may_await:
                return f"[item async for item in {expression}]" if is_read else f"await {expression}"
            coroutine = f"drained({expression})" if is_read else expression
            return f"{self._namespace.refer_to('asyncio', 'run')}({coroutine})"
        if "take" in step:
            expression = f"{self._namespace.refer_to('itertools', 'islice')}({expression}, {step['take']:d})"
        return f"list({expression})"

    def _new_variable(self, step: Step) -> str:
        """Return a fresh name for a step's result. An object of the project's is named after its class."""
        reserved = self._namespace.reserved
        # The step's "kind" is the name of its result's type.
        word = snake_case(step["kind"]).lstrip("0123456789_")
        if not word or not step.get("object") or word in reserved:
            word = "result"
        variable = numbered(word, self._local_variables, reserved)
        self._local_variables.add(variable)
        self._namespace.variables.add(variable)
        return variable


def _set_up_key(call: UsableCall) -> str:
    return steps_key(call.steps[: call.set_up_steps])


def _needed_steps(call: UsableCall) -> set[int]:
    """Return the indexes of the steps whose results a later step uses."""
    return {index for step in call.steps for index in schema.needed_steps(step)}


def _block(statements: Iterable[str], margin: str) -> list[str]:
    """Return the indented lines of some statements. A statement that is repeated many times in a row becomes a loop."""
    lines = []
    for statement, run in itertools.groupby(statements):
        repeats = len(list(run))
        if repeats >= _LEAST_LOOP_REPEATS:
            lines += [f"{margin}for _ in range({repeats}):", *_lines_of(statement, margin + _INDENT)]
        else:
            lines += _lines_of(statement, margin) * repeats
    return lines


def _lines_of(statement: str, margin: str) -> list[str]:
    """Return a statement as one line, for the formatter to break. A long call with many items is broken here."""
    call = _CALL_STATEMENT.fullmatch(statement)
    is_long = len(margin) + len(statement) > _WIDTH
    if not call or not is_long or statement.count(f",{BREAK}") < _MANY_COMMAS:
        return [margin + statement.replace(BREAK, " ")]

    opening, arguments, closing = call.groups()
    # The last line closes what the first has opened. Brackets that were opened further in are closed before it.
    depth = opening.count("(")
    arguments += closing[depth:]
    filled: list[str] = []
    for piece in arguments.split(BREAK):
        if filled and len(filled[-1]) + len(piece) < _WIDTH - len(_INDENT):
            filled[-1] += f" {piece}"
        else:
            filled.append(margin + _INDENT + piece)
    return [margin + opening, *filled, f"{margin}{closing[:depth]}  # fmt: skip"]


def _ruff(source: str, *args: str) -> str:
    """Pass source through upnotch's own ruff, with none of the project's settings."""
    options = ["--isolated", "--no-cache", "--quiet", "--target-version=py39", f"--line-length={_WIDTH}"]
    argv = [sys.executable, "-I", "-m", "ruff", *args, *options, "-"]
    return subprocess.run(argv, input=source, capture_output=True, check=True, encoding="utf-8").stdout
