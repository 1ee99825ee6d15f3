"""Turns the arguments that were recorded as opaque blobs into plain specs, which `init --from-tests` can write out.

A spec describes a value as JSON, either as the value itself or as `[tag, children, detail]`. A step is one recorded
call, whose function ("f") and arguments are specs.

A blob is a pickled value, or the marshalled code of a function. The specs here may have two more tags: the children
of a "call" are a function and its arguments, and the detail of a "lambda" is its source.
"""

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

_NAMED_TYPES = (type, types.BuiltinFunctionType, types.FunctionType)
_MOST_NODES = 1000


def by_blob(steps: list[Step]) -> dict[str, Spec]:
    """Return a plain spec for each blob in the steps that can have one, by the blob's text."""
    specs = {}
    for step in steps:
        for spec in (step["f"], *schema.arguments(step)):
            for node in schema.nodes(spec):
                # A call with a blob that is left out here is simply not written.
                with contextlib.suppress(Exception):
                    specs.update(_plain_form(node))
    return specs


def _plain_form(node: Spec) -> dict[str, Spec]:
    """Return the plain spec of a blob under the blob's text. Return nothing for any other node.

    The blob is first built into a live value. The `{}` there says that it needs no result of an earlier step.
    """
    if schema.tag(node) == "pickle":
        return {schema.detail(node): _encode(builder.build(node, {}))}
    if schema.tag(node) == "function":
        marshalled_code = schema.detail(node)[0]
        function = builder.build(node, {})
        return {marshalled_code: ["lambda", [], _lambda_source(function.__code__)]}
    return {}


def _encode(value: Any) -> Spec:
    """Return the spec of a live value, with no blob in it.

    The encoder handles plain data itself, and asks `_encode_special` about any other value. Its second argument says
    that no class is the project's own, and its third is the most values that it may encode.
    """
    return Encoder(_encode_special, lambda _: False, _MOST_NODES)(value)


def _encode_special(value: Any) -> Spec:
    """Return a spec for a value that the encoder would pickle. Raise LookupError if it has no plain spec."""
    if type(value) is types.MethodDescriptorType:
        return ["attribute", [_encode_special(value.__objclass__)], value.__name__]
    if isinstance(value, _NAMED_TYPES):
        return _by_name(value)
    if value is datetime.timezone.utc:
        return schema.named_global("datetime", "timezone.utc")
    if type(value) is re.Pattern:
        # Every pattern of text has the flag UNICODE, without being asked.
        flags_asked_for = value.flags & ~re.UNICODE.value
        return _call(re.compile, value.pattern, flags_asked_for)
    if type(value) is datetime.time:
        zone = [value.tzinfo] if value.tzinfo else []
        return _call(datetime.time, value.hour, value.minute, value.second, value.microsecond, *zone)
    # Any other value has to be one that its own class, or `iter`, makes in a single call.
    maker, args, *state = value.__reduce__()
    if any(state) or not (maker is type(value) or maker is iter):
        raise LookupError
    return _call(maker, *args)


def _by_name(value: Any) -> Spec:
    """Return the spec that imports a class or a function."""
    name = value.__name__
    # The public module is tried first. `operator.add`, for one, says that it is from `_operator`.
    for module in (value.__module__.lstrip("_"), value.__module__):
        if getattr(sys.modules.get(module), name, None) is value:
            return schema.named_global(module, name)
    raise LookupError


def _call(function: Any, *args: Any) -> Spec:
    return ["call", [_encode(part) for part in (function, *args)], None]


def _lambda_source(code: types.CodeType) -> str:
    """Return the source of a lambda that uses nothing from around it. Raise LookupError for any other function."""
    with open(code.co_filename, "rb") as file:
        tree = ast.parse(file.read())
    for node in ast.walk(tree):
        if isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno:
            # A lambda that uses nothing from around it compiles to the same code when it stands alone.
            alone = compile(ast.Expression(node), "", "eval").co_consts[0]
            if (alone.co_code, alone.co_consts, alone.co_names) == (code.co_code, code.co_consts, code.co_names):
                return ast.unparse(node)
    raise LookupError
