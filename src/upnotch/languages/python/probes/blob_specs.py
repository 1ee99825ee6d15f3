"""Plain specs for the arguments that were recorded as blobs, so that `init --from-tests` can write them as source."""

from __future__ import annotations

import ast
import contextlib
import datetime
import re
import sys
import types
from typing import Any

from ....oracle.portable import schema
from ....oracle.portable.schema import Spec, Step
from . import builder
from .encoder import Encoder

_NAMED = (type, types.BuiltinFunctionType, types.FunctionType)


def blobs(steps: list[Step]) -> dict[str, Spec]:
    """By each blob's text. Two more tags appear here: "call", and "lambda" with its source."""
    found = {}
    for node in (n for step in steps for spec in (step["f"], *schema.arguments(step)) for n in schema.nodes(spec)):
        with contextlib.suppress(Exception):  # a blob that is left out is not written
            if type(node) is list and node[0] == "pickle":
                found[node[2]] = _encode(builder.build(node, {}))
            elif type(node) is list and node[0] == "function":
                found[node[2][0]] = ["lambda", [], _source(builder.build(node, {}).__code__)]
    return found


def _encode(value: Any) -> Spec:
    return Encoder(_standard, lambda _: False, 1000)(value)


def _standard(value: Any) -> Spec:
    if type(value) is types.MethodDescriptorType:
        return ["attribute", [_standard(value.__objclass__)], value.__name__]
    if isinstance(value, _NAMED):
        name = value.__name__
        for module in (value.__module__.lstrip("_"), value.__module__):  # `operator.add` says `_operator`
            if getattr(sys.modules.get(module), name, None) is value:
                return ["global", [], [module, name]]
        raise LookupError
    if value is datetime.timezone.utc:
        return ["global", [], ["datetime", "timezone.utc"]]
    if type(value) is re.Pattern:
        return _call(re.compile, value.pattern, value.flags & ~re.UNICODE.value)
    if type(value) is datetime.time:
        fields = (value.hour, value.minute, value.second, value.microsecond)
        return _call(datetime.time, *fields, *[value.tzinfo] * bool(value.tzinfo))
    maker, args, *state = value.__reduce__()
    if any(state) or not (maker is type(value) or maker is iter):
        raise LookupError
    return _call(maker, *args)


def _call(*parts: Any) -> Spec:
    return ["call", [_encode(part) for part in parts], None]


def _source(code: types.CodeType) -> str:
    """Of a lambda that uses nothing from around it: alone, it then compiles to the same."""
    with open(code.co_filename, "rb") as file:
        nodes = ast.walk(ast.parse(file.read()))
    for node in nodes:
        if isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno:
            alone = compile(ast.Expression(node), "", "eval").co_consts[0]
            if all(getattr(alone, part) == getattr(code, part) for part in ("co_code", "co_consts", "co_names")):
                return ast.unparse(node)
    raise LookupError
