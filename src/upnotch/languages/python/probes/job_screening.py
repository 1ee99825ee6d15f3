"""Tries whether the calls that a job has made to one function would make a benchmark, and makes them short enough.

This serves `init --from-script`. The argument is the path of a request, with the function's "module" and "name", the
"folder" to import that from, the "files" of its calls, and the "constructions": each is the file of a call to some
`__init__`. The answer is the last line that is printed. `from_script/screen.py` describes it. The pickle of the calls'
arguments goes to the file "out".
"""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib
import inspect
import io
import json
import os
import pathlib
import pickle
import select
import signal
import sys
from typing import Any, Callable

from . import job_arguments
from .job_arguments import Arguments, Construction
from .job_trial import Trial
from .observed_calls import Unfit

# The calls of one benchmark are meant to take this long together, and their pickle is meant to be this large at most.
_WANTED_SECONDS = 0.05
_WANTED_BYTES = 4 * 2**20
# A trial makes the calls three times, and is ended after this long.
_TRIAL_SECONDS = 30
# A call is not cut if it exceeds those by the first factor, and only with good effect up to the second.
_GOOD_EXCESS = 4
_BEARABLE_EXCESS = 10
# A call that was ended for being slow is taken to exceed them by this one.
_EXCESS_IF_SLOW = 100
_MOST_CUTS = 8
# Any cut has to divide the cost by this much.
_LEAST_GAIN = 1.1
_MOST_CONSTRUCTIONS = 12
_LONGEST_LITERAL = 400
_LONGEST_CONSTANT = 80
_TOO_SLOW = {"unfit": "it is too slow, and its arguments cannot be made smaller", "is_slow": True}


class _Function:
    """The function in question, and how to load the calls that the job has made."""

    def __init__(self, request: Any) -> None:
        self._request = request
        self.module = importlib.import_module(request["module"])
        *owners, self.name = request["name"].split(".")
        self.owner = functools.reduce(getattr, owners, self.module)
        self.member = inspect.getattr_static(self.owner, self.name)
        # This says how a caller writes the call. The job's first argument is the object or the class, in some forms.
        self.form = "function"
        if owners and self.name == "__init__":
            self.form = "constructor"
        elif isinstance(self.member, (property, functools.cached_property)):
            self.form = "property"
        elif owners and not isinstance(self.member, staticmethod):
            self.form = "method"

    def load(self, path: str) -> Arguments:
        main_module = self._request["main_module"]

        class Unpickler(pickle.Unpickler):
            def find_class(self, module: str, name: str) -> Any:
                # What the job's script defines can be had only if that is a module of the project too.
                is_main = module in job_arguments.MAIN_MODULES
                return super().find_class(main_module if is_main else module, name)

        with open(path, "rb") as file:
            return {key: _relative(value) for key, value in Unpickler(file).load().items()}

    def calls(self) -> list[Arguments]:
        """Return the calls that can be loaded and have the same parameters, the latest first."""
        calls = []
        for path in reversed(self._request["files"]):
            with contextlib.suppress(Exception):
                calls.append(self._as_written(self.load(path)))
        if not calls:
            raise Unfit("its arguments cannot be stored")
        return [call for call in calls if list(call) == list(calls[0])]

    def _as_written(self, arguments: Arguments) -> Arguments:
        if self.form == "constructor":
            first, *_ = arguments
            return {"cls": type(arguments.pop(first)), **arguments}
        return arguments

    def call(self, arguments: Arguments) -> Any:
        args, kwargs = job_arguments.split(arguments)
        if self.form == "function":
            return getattr(self.owner, self.name)(*args, **kwargs)
        first, *others = args
        if self.form == "property":
            return getattr(first, self.name)
        return (first if self.form == "constructor" else getattr(first, self.name))(*others, **kwargs)

    def constructions(self, calls: list[Arguments]) -> list[Arguments]:
        """Replace each object that is still as a call of its class has made it by that call."""
        classes = {type(value) for call in calls for value in call.values()}
        made: dict[bytes, Construction] = {}
        for path in self._request["constructions"]:
            with contextlib.suppress(Exception):
                (_, instance), *rest = self.load(path).items()
                if type(instance) in classes and len(made) < _MOST_CONSTRUCTIONS:
                    construction = Construction(type(instance), dict(rest))
                    made[job_arguments.state(construction)] = construction
        constructed = {construction.cls for construction in made.values()}

        def replaced(value: Any) -> Any:
            return made.get(job_arguments.state(value), value) if type(value) in constructed else value

        return [{key: replaced(value) for key, value in call.items()} for call in calls]


def _relative(value: Any) -> Any:
    """Return a path into the checkout as one from its root, since a benchmark runs in other checkouts."""
    checkout = os.path.join(os.getcwd(), "")
    if (type(value) is str or isinstance(value, pathlib.PurePath)) and str(value).startswith(checkout):
        return type(value)(str(value)[len(checkout) :])
    return value


def _in_fork(work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Return the answer of `work`. Whatever that does to its process ends with the fork."""
    read_end, write_end = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            try:
                answer = work()
            except Unfit as unfit:
                answer = {"unfit": str(unfit)}
            with open(write_end, "w") as pipe:
                json.dump(answer, pipe)
        finally:
            os._exit(0)
    os.close(write_end)
    with open(read_end) as pipe:
        is_in_time = select.select([pipe], [], [], _TRIAL_SECONDS)[0]
        text = pipe.read() if is_in_time else json.dumps(_TOO_SLOW)
    os.kill(pid, signal.SIGKILL)
    _, status = os.waitpid(pid, 0)
    if os.waitstatus_to_exitcode(status) == -signal.SIGPROF:
        return _TOO_SLOW
    return dict(json.loads(text or '{"unfit": "it fails outside its job"}'))


def _attempt(trial: Trial, calls: list[Arguments]) -> dict[str, Any]:
    return _in_fork(lambda: trial.run(job_arguments.dumps(calls)))


def _has_failed(answer: dict[str, Any]) -> bool:
    return "unfit" in answer and not answer.get("is_slow")


def _excess(answer: dict[str, Any]) -> float:
    """Return how many times longer or larger than wanted the calls are."""
    if answer.get("is_slow"):
        return _EXCESS_IF_SLOW
    return float(max(answer["seconds"] / _WANTED_SECONDS, answer["bytes"] / _WANTED_BYTES))


def _fitted(trial: Trial, calls: list[Arguments]) -> tuple[list[Arguments], dict[str, Any]]:
    """Return as many calls as fit in a benchmark, or else one with smaller arguments, and what was seen of them."""
    call, answer = calls[0], _attempt(trial, calls[:1])
    # The latest call may have needed a state that only the job was in.
    if _has_failed(answer) and len(calls) > 1:
        call, answer = calls[-1], _attempt(trial, calls[-1:])
    if _has_failed(answer):
        return [call], answer
    room = len(calls) if _excess(answer) * len(calls) <= 1 else int(1 / _excess(answer))
    if room > 1:
        spread = [calls[index * len(calls) // room] for index in range(room)]
        together = _attempt(trial, spread)
        if "unfit" not in together and _excess(together) < _BEARABLE_EXCESS:
            return spread, together
    for shrink in (job_arguments.shortened, job_arguments.with_smaller_count):
        call, answer = _shrunk(trial, call, answer, shrink)
    return [call], answer


def _shrunk(
    trial: Trial, call: Arguments, answer: dict[str, Any], shrink: Callable[[Arguments, float], Arguments | None]
) -> tuple[Arguments, dict[str, Any]]:
    """Make a call smaller until it is quick enough, but no further, since a small input has other hot spots."""
    for _ in range(_MOST_CUTS):
        if _excess(answer) <= _GOOD_EXCESS:
            break
        # The cost may grow faster than the input, so a cut falls short of what a linear cost would need.
        factor = _excess(answer) ** 0.6
        smaller = shrink(call, factor)
        if smaller is None or _has_failed(tried := _attempt(trial, [smaller])):
            break
        # Where fixed costs begin to outweigh the work on the data, a bearable call stays as it is.
        least_gain = factor**0.6 if _excess(answer) < _BEARABLE_EXCESS else _LEAST_GAIN
        if not answer.get("is_slow") and _excess(answer) < least_gain * _excess(tried):
            break
        call, answer = smaller, {**tried, "is_cut": True}
    return call, answer


def _literal(value: Any, longest: int) -> str | None:
    """Return the source of a short plain value, and None for any other."""
    with contextlib.suppress(Exception):
        if len(job_arguments.dumps(value)) < 4 * longest and len(text := repr(value)) <= longest:
            # A subclass may print like its base, and compare equal to it.
            parsed = ast.literal_eval(text)
            return text if job_arguments.state(parsed) == job_arguments.state(value) else None
    return None


def _describe(function: _Function, calls: list[Arguments], request: Any) -> dict[str, Any]:
    """Say how the calls are written, and write the pickle of the arguments that do not stand in the call itself."""
    constants = {}
    for key, value in calls[0].items():
        text = _literal(value, _LONGEST_CONSTANT)
        if text and all(_literal(call[key], _LONGEST_CONSTANT) == text for call in calls):
            constants[key] = text
    first = next(iter(calls[0]), "")
    is_own_class = function.form != "function" and all(call[first] is function.owner for call in calls)
    varying = [key for key in calls[0] if key not in constants and not (is_own_class and key == first)]
    rows = [[call[key] for key in varying] for call in calls]
    with open(request["out"], "wb") as file:
        file.write(job_arguments.dumps(rows))
    return {
        "form": function.form,
        "module": _most_public_module(function, request),
        "parameters": list(calls[0]),
        "constants": constants,
        "varying": varying,
        "calls": len(calls),
        "literal": _literal(rows, _LONGEST_LITERAL),
        "shown": [_shown(value) for value in rows[0]],
    }


def _shown(value: Any) -> str:
    """Describe a stored value in a few words, such as "list of 5,000"."""
    if type(value) is Construction:
        return value.cls.__name__
    with contextlib.suppress(Exception):
        return f"{type(value).__name__} of {len(value):,}"
    return type(value).__name__


def _most_public_module(function: _Function, request: Any) -> str:
    """Return the outermost package that offers the function or its class. That name is likeliest to last."""
    name = request["name"].partition(".")[0]
    parts = request["module"].split(".")
    packages = (".".join(parts[:length]) for length in range(1, len(parts) + 1))
    return next(path for path in packages if getattr(sys.modules[path], name, None) is getattr(function.module, name))


def _screen(request: Any) -> dict[str, Any]:
    try:
        function = _Function(request)
    except (Exception, SystemExit):
        raise Unfit("it cannot be imported") from None
    trial = Trial(function.call, request)
    calls = function.calls()
    # A constructor may do anything, so it is tried in a fork first.
    if _in_fork(lambda: trial.harmless(lambda: function.constructions(calls))) == {}:
        calls = function.constructions(calls)
    calls, answer = _fitted(trial, calls)
    return answer if "unfit" in answer else {**answer, **_describe(function, calls, request)}


def main() -> None:
    with open(sys.argv[1]) as file:
        request = json.load(file)
    sys.path[:0] = [os.getcwd(), os.path.abspath(request["folder"])]
    sys.argv[1:] = []
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            answer = _screen(request)
    except Unfit as unfit:
        answer = {"unfit": str(unfit)}
    print("\n" + json.dumps(answer), flush=True)
    os._exit(0)
