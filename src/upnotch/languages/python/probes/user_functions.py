"""Calls the two functions that the user may give the oracle: `accept`, which judges an answer, and `inputs`.

Both run only in the baseline commit's checkout, so that a candidate cannot change them or what they import. A
candidate's answer is brought there as a pickle. A step is one recorded call, and a case is a list of steps.
"""

from __future__ import annotations

import base64
import contextlib
import functools
import importlib
import inspect
import os
import pickle
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from time import process_time
from typing import Any, Callable

from ....oracle.portable import schema
from ....oracle.portable.outcomes import Outcome
from ....oracle.portable.schema import Spec, Step
from . import builder, packer, packing
from .encoder import Encoder

_MOST_PICKLED_BYTES = 8 * 2**20
_MOST_ERROR_CHARACTERS = 300
_MOST_INPUT_NODES = 5_000_000
# Inputs are made until one of these runs out, and yet at least `_FEWEST_INPUTS`.
_MOST_INPUTS = 120
_MAKING_SECONDS = 4
_MAKING_NODES = 1_000_000
_FEWEST_INPUTS = 5
# An argument of more values than this is slow to spell out, and is kept in a file.
_MOST_OPEN_NODES = 3000


def _error(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:_MOST_ERROR_CHARACTERS]


@functools.cache
def _load(address: str) -> Callable[..., Any]:
    """Import the function at `path.py:name` as pytest would: from the first folder above it that is no package."""
    path, _, name = address.rpartition(":")
    file = Path(os.getcwd(), path)
    folder = next(parent for parent in file.parents if not (parent / "__init__.py").exists())
    sys.path.insert(0, str(folder))
    module = importlib.import_module(".".join(file.relative_to(folder).with_suffix("").parts))
    function: Any = functools.reduce(getattr, name.split("."), module)
    return function  # type: ignore[no-any-return]


def about_answer(step: Step, result: Any, results: dict[int, Any]) -> Outcome:
    """Return what a step's outcome gains by its "store" or its "consult". `oracle/acceptance.py` explains those."""
    if step.get("store"):
        try:
            pickled = pickle.dumps(result)
        except Exception:
            return {}
        return {"stored": base64.b64encode(pickled).decode()} if len(pickled) < _MOST_PICKLED_BYTES else {}
    address, offered = step["consult"]
    try:
        accept = _load(address)
    except Exception as error:
        return {"own": f"cannot be loaded ({_error(error)})"}
    verdicts = {"own": _verdict(accept, step, results, result, result)}
    if offered:
        try:
            answer = pickle.loads(base64.b64decode(offered))
        except Exception:
            return verdicts
        verdicts["offered"] = _verdict(accept, step, results, answer, result)
    return verdicts


def _verdict(accept: Callable[..., Any], step: Step, results: dict[int, Any], answer: Any, expected: Any) -> str:
    """Ask `accept` about an answer. It gets the arguments afresh, since the call may have changed its own."""
    parameters = inspect.signature(accept).parameters
    args = [builder.build(spec, results) for spec in step["args"]]
    named = {name: builder.build(spec, results) for name, spec in step["kwargs"].items()}
    # A named argument goes by its name if `accept` has that, and the answer then takes the first place that is free.
    args += [named.pop(name) for name in list(named) if name not in parameters]
    free = [name for name in list(parameters)[len(args) :] if name not in (*named, "expected")]
    if named and free:
        named[free[0]] = answer
    else:
        args.append(answer)
    if "expected" in parameters:
        named["expected"] = expected
    try:
        verdict = accept(*args, **named)
        # A function that only asserts returns None.
        return "passes" if verdict is None else "accepts" if verdict else "rejects"
    except AssertionError:
        return "rejects"
    except Exception as error:
        return f"raises {_error(error)}"


def made_inputs(play: Callable[[list[Step]], Any], steps: list[Step], address: str, seed: int) -> Iterator[Any]:
    """Yield ever longer lists of cases under "made", in which the last step has arguments from `inputs`.

    `play` plays a case. "problem" says why the first input that is left out is no use.
    """
    try:
        make = _load(address)
    except Exception as error:
        yield {"made": [], "problem": f"cannot be loaded ({_error(error)})"}
        return
    made: dict[str, list[Step]] = {}
    problem, nodes, deadline = "", 0, process_time() + _MAKING_SECONDS
    for number in range(_MOST_INPUTS):
        if number >= _FEWEST_INPUTS and (not made or process_time() > deadline or nodes > _MAKING_NODES):
            return
        try:
            # The function may draw from the shared generator, and not look at its seed.
            random.seed(seed + number)
            case = [*steps[:-1], _with_arguments(steps[-1], make(seed + number))]
        except Exception as error:
            problem = problem or f"raises {_error(error)}"
        else:
            started = process_time()
            failures = play(case).outcomes
            case[-1]["seconds"] = process_time() - started
            if failures:
                failure = failures[0].get("unbuilt") or failures[0]["raises"][0]
                problem = problem or f"makes an input on which {steps[-1]['name']} fails ({failure})"
            else:
                made[repr(schema.call_of(case[-1]))] = case
                nodes += schema.size(case)
        yield {"made": list(made.values()), "problem": problem}


def _with_arguments(step: Step, made: Any) -> Step:
    """Return the step with the arguments that were made: a tuple of them, a dict by their names, or the only one."""
    recorded = schema.arguments(step)
    takes_one_tuple = len(recorded) == 1 and schema.tag(recorded[0]) == "tuple"
    if type(made) is dict and len(recorded) > 1:
        return {**step, "args": [], "kwargs": {name: _spec_of(value) for name, value in made.items()}}
    is_several = type(made) is tuple and (len(made) == 1 or not takes_one_tuple)
    specs = [_spec_of(value) for value in (made if is_several else (made,))]
    if len(specs) == len(recorded):
        return schema.with_arguments(step, specs)
    return {**step, "args": specs, "kwargs": {}}


def _spec_of(argument: Any) -> Spec:
    """Return the spec of a made argument. Nothing is cut from it, since its lengths may belong together."""
    if packing.weight(argument) > _MOST_OPEN_NODES:
        with contextlib.suppress(Exception):
            return packer.whole(argument, lambda _: False)
    return Encoder(lambda _: None, lambda _: False, _MOST_INPUT_NODES, may_cut=False)(argument)
