"""The calls that the baseline commit's benchmarks and tests make into the scope."""

import ast
import base64
import contextlib
import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from upnotch import __version__
from upnotch.core import secrets
from upnotch.core.errors import EnvironmentChangedError, ReasonError
from upnotch.core.home import replace_file
from upnotch.execution.side import Side
from upnotch.languages.python.calls.capture import record_calls, scope_files
from upnotch.languages.python.calls.replayer import ReplayProbe
from upnotch.languages.python.toolchain import python_of
from upnotch.measure.selection import fresh_seed, in_focus
from upnotch.oracle import compare
from upnotch.oracle.cases import Case, parse_answer
from upnotch.oracle.portable.outcomes import Answer
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.portable.variation import TOKEN

_TEST_SECONDS = 10
_CALIBRATION_SECONDS = 5
# To find how inputs may vary: for all benchmarks, and for one.
_VARYING_SECONDS, _MOST_VARYING_SECONDS = 60, 10
# Pickles and code are stored in base64.
_PACKED = re.compile(r'"((?:[A-Za-z\d+/]{4}){3,}(?:[A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?)"')


@dataclass
class Benchmark:
    steps: list[Step]
    # How its input may vary, and in which argument alone. None where it cannot.
    way: list[str] | None
    only: int | None
    # Whether the baseline itself remembers its results.
    caches: bool
    # Whether most of the texts in it come round again, however it varies.
    recurs: bool
    # To build, play and look at one case.
    seconds: float
    view_seconds: float

    @property
    def stride(self) -> int:
        """Where looking at a result is most of the cost, only one timed call in so many is looked at."""
        return 5 if self.view_seconds > max(self.seconds / 2, 0.001) else 1


@dataclass
class Recording:
    benchmarks: dict[str, Benchmark] = field(default_factory=dict)
    # For each benchmark whose answers cannot be compared: why.
    unchecked: dict[str, str] = field(default_factory=dict)
    # By the name of the last function that each case calls.
    tests: dict[str, list[list[Step]]] = field(default_factory=dict)
    path: list[str] = field(default_factory=list)
    vocabulary: list[str] = field(default_factory=list)

    def varies(self, benchmark: str) -> bool:
        return benchmark in self.benchmarks and bool(self.benchmarks[benchmark].way)


def load(side: Side) -> Recording:
    """`side` holds the baseline commit. The stored copy only saves time: unless it is intact, it is made again."""
    file = side.path.with_name("calls.json")
    digest, _, content = (file.read_bytes() if file.exists() else b"").partition(b"\n")
    if digest != _digest(side, content):
        recorded = _without_secret_tests(_record(side))
        content = json.dumps(recorded, default=vars).encode()
        # A benchmark cannot do without its arguments, so with a secret among them it is recorded anew each time.
        if _holds_secret(recorded.benchmarks):
            file.unlink(missing_ok=True)
        else:
            replace_file(file, _digest(side, content) + b"\n" + content)
    found = Recording(**json.loads(content))
    stored: dict[str, Any] = found.benchmarks
    found.benchmarks = {name: Benchmark(**fields) for name, fields in stored.items()}
    return found


def _holds_secret(recorded: object) -> bool:
    text = json.dumps(recorded, default=vars)
    text = "\n".join([text, *(base64.b64decode(packed).decode(errors="replace") for packed in _PACKED.findall(text))])
    return secrets.hide(text) != text


def _without_secret_tests(recorded: Recording) -> Recording:
    """Drop the tests' calls that were given a secret. The test gate still covers them."""
    for name, cases in list(recorded.tests.items()):
        if _holds_secret(cases):
            recorded.tests[name] = [steps for steps in cases if not _holds_secret(steps)]
            if not recorded.tests[name]:
                del recorded.tests[name]
    recorded.unchecked = {name: secrets.hide(why) for name, why in recorded.unchecked.items()}
    return recorded


def _digest(side: Side, content: bytes) -> bytes:
    return hashlib.sha256(f"{__version__} {side.context.machine}".encode() + content).hexdigest().encode()


def _record(side: Side) -> Recording:
    python = python_of(side.context)
    ids = side.facts.survey.ids
    tests = [test for suite in side.facts.suites.values() for test in suite.passing]
    files = dict.fromkeys(test.partition("::")[0] for test in (*ids.values(), *tests))
    sources = scope_files(side)
    if not (sources and files and python and (ids or "pytest" in python.has)):
        return Recording(unchecked=dict.fromkeys(ids, "the scope holds no Python code"))
    side.transcript.step("recording calls")
    try:
        raw = record_calls(side, files, sources, list(ids.values()), tests, _TEST_SECONDS, _TEST_SECONDS / 5)
        if "benchmarks" not in raw:
            return Recording(unchecked=dict.fromkeys(ids, "the tests did not finish with their calls recorded"))
        found = Recording(tests=raw["tests"], path=raw["path"], vocabulary=_vocabulary(side, sources))
        why_not = "it fails when its calls are recorded"
        found.unchecked = {
            n: raw["unrecorded"].get(test, why_not) for n, test in ids.items() if test not in raw["benchmarks"]
        }
        _calibrate(
            side, found, {name: raw["benchmarks"][test] for name, test in ids.items() if test in raw["benchmarks"]}
        )
    except EnvironmentChangedError:
        raise
    except ReasonError as error:
        side.transcript.write(error.message)
        return Recording(unchecked=dict.fromkeys(ids, "recording its calls failed"))
    finally:
        side.sweep()
    return found


def _vocabulary(side: Side, sources: Sequence[str]) -> list[str]:
    """The words in the source's string literals. In an input these are keywords, not data."""
    literals: list[str] = []
    for path in sources:
        with contextlib.suppress(SyntaxError, ValueError, OSError, RecursionError):
            nodes = list(ast.walk(ast.parse((side.path / path).read_bytes())))
            prose = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
            prose |= {id(part) for node in nodes if isinstance(node, ast.Raise) for part in ast.walk(node)}
            for node in nodes:
                if isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in prose:
                    literals.append(node.value)
    text = secrets.hide("\n".join(literals)).replace(secrets.HIDDEN, " ")
    return sorted({word for word in TOKEN.findall(text.lower()) if not word.isdigit()})


def _calibrate(side: Side, found: Recording, recorded: dict[str, list[Step]]) -> None:
    if not recorded:
        return
    side.transcript.step("deriving inputs")
    # Only a benchmark in the score is ever timed on unseen inputs.
    focus = in_focus(side.config, side.facts.survey)
    budgets = dict.fromkeys(focus, min(_MOST_VARYING_SECONDS, max(2, _VARYING_SECONDS / max(len(focus), 1))))
    cases = [
        Case(
            name,
            steps,
            _CALIBRATION_SECONDS + budgets.get(name, 0) + 10 * sum(step.get("seconds", 0) for step in steps),
        )
        for name, steps in recorded.items()
    ]
    with ReplayProbe(side, found.path, fresh_seed()) as replayer:
        replayer.submit("calibrate", cases, fresh_seed(), vocabulary=found.vocabulary, budgets=budgets)
        answers = [parse_answer(line) for line in replayer.lines()]
    found.unchecked |= dict.fromkeys(recorded, "its replay does not end")
    for case, answer in zip(cases, answers, strict=False):
        if "first" not in answer:
            continue
        if not answer["effect"]:
            found.benchmarks[case.name] = Benchmark(
                case.steps, *(answer[key] for key in ("way", "only", "caches", "recurs", "seconds", "view_seconds"))
            )
        if why := answer["effect"] or _why_unchecked(side, case, answer):
            found.unchecked[case.name] = why
        else:
            del found.unchecked[case.name]


def _why_unchecked(side: Side, case: Case, answer: Answer) -> str:
    first, second = ({"outcomes": answer[key]} for key in ("first", "second"))
    if compare.difference(case.steps, first, second, side.config.oracle):
        return "its answer differs from call to call"
    return "" if compare.shows_something(answer["first"]) else "its result shows nothing in public"
