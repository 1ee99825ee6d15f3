"""Lays out a job's hot calls as a file of pytest benchmarks, and their large arguments as a data file beside it.

Each benchmark has this form:

    def test_score(benchmark):
        # The job spends 62% of its time in 90,000 calls of score. This makes 30 of them.
        def calls(arguments):
            return [lib.score(row, 3) for (row,) in arguments]

        benchmark(calls, load("test_score"))

What the probe has said is data from the project's process. So a value is only ever written as a literal, and a name
only ever as a checked identifier.
"""

import ast
import io
import posixpath
import zipfile
from collections.abc import Collection, Mapping
from typing import NamedTuple

from upnotch.core.config import SCRIPT_DATA
from upnotch.core.text import count
from upnotch.languages.python.from_script.screen import HotCalls, Screened
from upnotch.languages.python.from_tests.benchmark_file import formatted
from upnotch.languages.python.from_tests.names import FileNamespace, UnwritableError, is_identifier, numbered

_HEADER = '''"""Benchmarks that `upnotch init --from-script` built from the hot calls of a job.

Edit them as you like before `upnotch baseline`, which freezes this file. Each `calls` is timed, and has to do the same
work every time. Its `arguments` are a list for each call.
"""

# ruff: noqa
# mypy: ignore-errors
'''
_LOAD = '''
def load(name):
    """Return the arguments that the job has passed."""
    with {zipfile}.ZipFile({pathlib}.Path(__file__).with_name({file!r})) as data:
        return {pickle}.loads(data.read(name))
'''
_CAPTURED = '''
def captured(calls):
    """Make what the calls print a part of their result."""

    def run(*arguments):
        with {contextlib}.redirect_stdout({io}.StringIO()) as printed, {contextlib}.redirect_stderr({io}.StringIO()):
            return calls(*arguments), printed.getvalue()

    return run
'''


class Benchmark(NamedTuple):
    hot: HotCalls
    # This is the share of the job's time that the function has, and how often the job has called it.
    share: float
    calls_in_job: int


def render(benchmarks: Mapping[str, Benchmark], import_roots: Collection[str], ending: str = "") -> str:
    """Return the text of the file. `import_roots` are the folders that a benchmark can import from as it is."""
    namespace = FileNamespace()
    namespace.reserved.update(benchmarks, ("arguments", "load", "captured", "sys"))
    all_screened = [benchmark.hot.screened for benchmark in benchmarks.values()]
    parts = []
    if any(map(_is_stored, all_screened)):
        modules = {name: namespace.refer_to(name, "") for name in ("pathlib", "pickle", "zipfile")}
        parts.append(_LOAD.format(file=posixpath.basename(SCRIPT_DATA), **modules))
    if any(screened.prints for screened in all_screened):
        parts.append(_CAPTURED.format(**{name: namespace.refer_to(name, "") for name in ("contextlib", "io")}))
    parts += [_function(namespace, name, benchmark) for name, benchmark in benchmarks.items()]
    folders = {benchmark.hot.folder for benchmark in benchmarks.values()} - {"", *import_roots}
    path_lines = f"\nimport sys\n\nsys.path += {sorted(folders)!r}\n" if folders else ""
    return formatted(_HEADER + path_lines, namespace, [*parts, ending])


def data_file(benchmarks: Mapping[str, Benchmark]) -> bytes:
    """Return a zip file with each benchmark's pickle, or nothing if none needs one."""
    stored = {name: benchmark.hot for name, benchmark in benchmarks.items() if _is_stored(benchmark.hot.screened)}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, hot in stored.items():
            # An entry that is given no date is the same whenever it is written.
            archive.writestr(zipfile.ZipInfo(name), hot.pickle, zipfile.ZIP_DEFLATED)
    return content.getvalue() if stored else b""


def _is_stored(screened: Screened) -> bool:
    return screened.literal is None


def _function(namespace: FileNamespace, name: str, benchmark: Benchmark) -> str:
    screened = benchmark.hot.screened
    # This comes first, so that no variable hides what it imports.
    owner = _owner(namespace, benchmark.hot)
    variables: dict[str, str] = {}
    for parameter in screened.varying:
        word = "instance" if parameter == "self" else parameter.removesuffix("=")
        variables[parameter] = numbered(
            word if is_identifier(word) else "value", namespace.reserved, variables.values()
        )
    namespace.variables.update(variables.values())
    call = _call(owner, benchmark.hot, variables)
    targets = "".join(f"{variable}, " for variable in variables.values())
    is_single = screened.calls == 1 or not variables
    lines = [f"def {name}(benchmark):", *(f"    # {line}" for line in _comments(benchmark, variables))]
    if screened.prints:
        lines.append("    @captured")
    keyword = "def"
    if screened.lazy == "coroutine" and screened.prints:
        call = f"{namespace.refer_to('asyncio', 'run')}({call})"
    elif screened.lazy == "coroutine":
        keyword, call = "async def", f"await {call}"
    elif screened.lazy:
        call = f"list({call})"

    if is_single:
        lines += [f"    {keyword} calls({', '.join(variables.values())}):", f"        return {call}", ""]
    else:
        lines += [f"    {keyword} calls(arguments):", f"        return [{call} for ({targets}) in arguments]", ""]
    return "\n".join([*lines, f"    {_timing(name, screened, is_single)}", ""])


def _timing(name: str, screened: Screened, is_single: bool) -> str:
    """Return the statement that hands `calls` and its arguments to the fixture."""
    if not screened.varying:
        return "benchmark(calls)"
    if screened.literal is None:
        arguments = f"*load({name!r})[0]" if is_single else f"load({name!r})"
    else:
        rows = ast.literal_eval(screened.literal)
        arguments = ", ".join(map(repr, rows[0])) if is_single else repr(rows)
    if screened.changes:
        return f"benchmark.pedantic(calls, setup=lambda: ([{arguments}], {{}}))"
    return f"benchmark(calls, {arguments})"


def _comments(benchmark: Benchmark, variables: Mapping[str, str]) -> list[str]:
    screened = benchmark.hot.screened
    lines = [f"The job spends {benchmark.share:.0%} of its time in {count(benchmark.calls_in_job, 'call')} of this."]
    if screened.calls < benchmark.calls_in_job:
        lines[0] += f" Here it gets {screened.calls if variables else 1}."
    if screened.is_cut:
        lines.append("The input is smaller than the job's, so that a verdict is quick.")
    if _is_stored(screened):
        lines += [
            f"{variable}: {ascii(shown)[1:-1]}"
            for variable, shown in zip(variables.values(), screened.shown, strict=False)
        ]
    return lines


def _owner(namespace: FileNamespace, hot: HotCalls) -> str:
    """Return the expression for a plain function, or for the class of any other, where the call needs that."""
    screened = hot.screened
    if screened.form == "function":
        return _imported(namespace, screened.module, hot.function.name)
    if screened.parameters[0] in screened.varying:
        return ""
    return _imported(namespace, screened.module, hot.function.name.rpartition(".")[0])


def _imported(namespace: FileNamespace, module: str, name: str) -> str:
    if not all(map(is_identifier, name.split("."))):
        raise UnwritableError
    is_private = any(part.startswith("_") for part in name.split("."))
    return f"{namespace.refer_to(module, '')}.{name}" if is_private else namespace.refer_to(module, name)


def _call(owner: str, hot: HotCalls, variables: Mapping[str, str]) -> str:
    screened = hot.screened
    parameters = screened.parameters
    callee = owner
    if screened.form != "function":
        first, *parameters = parameters
        callee = owner or variables[first]
    if screened.form in ("method", "property"):
        member = hot.function.name.rpartition(".")[2]
        callee += f".{member}"
    arguments = []
    for parameter in parameters:
        value = variables.get(parameter) or repr(ast.literal_eval(screened.constants[parameter]))
        name = parameter.removesuffix("=")
        if name == parameter:
            arguments.append(value)
        else:
            arguments.append(f"{name}={value}" if is_identifier(name) else f"**{{{name!r}: {value}}}")
    return callee if screened.form == "property" else f"{callee}({', '.join(arguments)})"
