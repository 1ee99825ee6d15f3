"""Writes recorded calls as Python expressions.

`init --from-tests` writes its benchmarks with this. A step is one recorded call, with its function under "f". A spec
describes a value, as the value itself or as `[tag, children, detail]`. A blob is a pickled value or a function's code,
which can be written only if a plain spec has been found for it.

A recording is data from the project's process. So a value is only ever written as a literal, and a name only ever as
a checked identifier.
"""

import builtins
import datetime
from collections.abc import Callable, Mapping

from upnotch.languages.python.from_tests import literals
from upnotch.languages.python.from_tests.literals import BREAK, comma_separated
from upnotch.languages.python.from_tests.names import FileNamespace, UnwritableError, is_identifier, public
from upnotch.languages.python.probes import builder
from upnotch.languages.python.probes.observed_calls import is_data
from upnotch.oracle.portable import data_specs, schema
from upnotch.oracle.portable.schema import Spec, Step

_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "and": "&", "or": "|"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_BUILTIN_FUNCTIONS = ("len", "str", "bool", "iter", "next", "reversed", "int", "float", "abs")
# How a call of each special method is usually written, by its name without the underscores. The object goes in the
# first place, and its arguments in the others. So `add` has "{} + {}", and `radd` has "{1} + {0}".
_OPERATOR_TEMPLATES = {
    **{name: f"{{}} {sign} {{}}" for name, sign in (_ARITHMETIC | _COMPARISONS).items()},
    **{f"r{name}": f"{{1}} {sign} {{0}}" for name, sign in _ARITHMETIC.items()},
    **{name: f"{name}({{}})" for name in _BUILTIN_FUNCTIONS},
    "getitem": "{}[{}]",
    "setitem": "{}[{}] = {}",
    "delitem": "del {}[{}]",
    "contains": "{1} in {0}",
}
# Each of these tags is the name of a class that is called with the spec's children. The values are their modules.
_MODULE_OF_CLASS = {
    "complex": "builtins",
    "StringIO": "io",
    "BytesIO": "io",
    "Decimal": "decimal",
    "Fraction": "fractions",
}
_COLLECTION_TAGS = (*schema.SEQUENCES, *schema.MAPPINGS, "pair")
_CODE_TAGS = ("ref", "global", "attribute", "name", "record", "partial", "call", "lambda", "pickle", "function")
# A list of up to this many items is written out, even if a `range` would make it.
_SHORT_LIST_ITEMS = 5


class CallWriter:
    """Writes the steps of one case. Each method that returns source may raise `UnwritableError`."""

    def __init__(self, namespace: FileNamespace, blobs: Mapping[str, Spec] | None) -> None:
        """`blobs` has a plain spec for each opaque value. With None, all blobs pass, and are written as `None`."""
        self._namespace = namespace
        self._blobs = blobs
        # The variable that holds each step's result, by the step's index. The caller fills this in.
        self.variables: dict[int, str] = {}
        # The caller may set this to have a frame or an array built ahead. It takes the source, and returns a variable.
        self.build_ahead: Callable[[str], str] = lambda source: source

    def call(self, step: Step) -> str:
        """Return the step's call as one would write it by hand. That may be an operator or an assignment."""
        callee = step["f"]
        write = self._unchanged_value if step.get("keeps_data") else self._value
        args = [write(spec) for spec in step["args"]]
        if origin := step.get("grown"):
            args[0] = self.build_ahead(_call("grown", self._value(origin["from"]), f"{origin['copies']:d}"))
        if _is_field_access(step):
            return _field_access(step, args)
        function = self._value(callee)
        if schema.tag(callee) == "attribute" and schema.detail(callee).startswith("__"):
            method = schema.detail(callee)
            owner = self._value(schema.children(callee)[0])
            template = _OPERATOR_TEMPLATES.get(method.strip("_"), "")
            operands = [owner, *map(_operand, args)]
            # The operator is used only if its template has a place for each operand.
            if not step["kwargs"] and template.count("{") == len(operands):
                return template.format(*operands)
            if method == "__call__":
                function = owner
        return _call(function, *args, *self._keywords(step["kwargs"], write))

    def _unchanged_value(self, spec: Spec) -> str:
        """Return an expression for an argument that its call does not change."""
        return self.build_ahead(self._value(spec)) if is_data(spec) else self._value(spec)

    def _keywords(self, specs: Mapping[str, Spec], write: Callable[[Spec], str] | None = None) -> list[str]:
        """Return the source of named arguments. An argument whose name is no identifier is passed in a dict."""
        write = write or self._value
        arguments = []
        for name, spec in specs.items():
            if is_identifier(name):
                arguments.append(f"{public(name)}={write(spec)}")
            else:
                arguments.append(f"**{{{literals.text(name)}: {write(spec)}}}")
        return arguments

    def _value(self, spec: Spec) -> str:
        """Return an expression that builds the value which a spec describes."""
        if type(spec) is str:
            return literals.text(spec)
        if type(spec) is not list:
            return literals.scalar(spec)
        tag, children, _ = spec
        if tag in schema.DATA:
            return self._value(data_specs.as_call(spec))
        if tag == "list" and len(children) > _SHORT_LIST_ITEMS and (range_call := literals.as_range_call(children)):
            return f"list({range_call})"
        parts = [self._value(child) for child in children]
        if tag in _COLLECTION_TAGS:
            return self._collection(spec, parts)
        if tag in _CODE_TAGS:
            return self._code(spec, parts)
        return self._library_value(spec, parts)

    def _collection(self, spec: Spec, parts: list[str]) -> str:
        """Return a sequence, a mapping or one pair of a mapping. `parts` has the source of the spec's children."""
        tag, children, detail = spec
        items = comma_separated(parts)
        match tag:
            case "list":
                return f"[{items}]"
            case "tuple":
                return f"({items},)" if len(parts) == 1 else f"({items})"
            case "iterator":
                # The argument stays a generator, so that the benchmark's call can be recorded as the test's was.
                iterable = literals.as_range_call(children) or f"[{items}]"
                return f"(item for item in {iterable})"
            case "set" | "frozenset" if not parts:
                return f"{tag}()"
            case "set":
                return f"{{{comma_separated(sorted(parts))}}}"
            case "frozenset":
                return f"frozenset({{{comma_separated(sorted(parts))}}})"
            case "deque" if detail is None:
                return self._library_call("collections", tag, f"[{items}]")
            case "deque":
                return self._library_call("collections", tag, f"[{items}]", f"maxlen={detail!r}")
            case "pair":
                return ": ".join(parts)
            case "dict":
                return f"{{{items}}}"
            case "OrderedDict" | "Counter":
                return self._library_call("collections", tag, f"{{{items}}}")
            case "defaultdict":
                factory = self._namespace.refer_to("builtins", detail) if hasattr(builtins, detail) else "None"
                return self._library_call("collections", tag, factory, f"{{{items}}}")
        raise UnwritableError

    def _code(self, spec: Spec, parts: list[str]) -> str:
        """Return something that is named or called, or the plain form of a blob.

        A "ref" is an earlier step's result, and a "global" is a name in a module. A "name" is the name of a field. A
        "record" is an object that is made by calling its class with its fields.
        """
        tag, children, detail = spec
        match tag:
            case "ref":
                return self._earlier_result(spec)
            case "global":
                return self._namespace.refer_to(*detail)
            case "attribute":
                return f"{parts[0]}.{public(detail)}"
            case "name":
                return literals.text(detail)
            case "record":
                # The first child is the class, and the others are the fields that the detail names.
                fields = dict(zip(detail, children[1:], strict=True))
                return _call(parts[0], *self._keywords(fields))
            case "partial":
                _function, args, kwargs = children
                positional = [self._value(arg) for arg in schema.children(args)]
                named = self._keywords(dict(schema.children(pair) for pair in schema.children(kwargs)))
                return self._library_call("functools", "partial", parts[0], *positional, *named)
            case "call":
                # The last arguments go by the names in the detail.
                first_named = len(parts) - len(detail or ())
                named = self._keywords(dict(zip(detail or (), children[first_named:], strict=True)))
                return _call(*parts[:first_named], *named)
            case "lambda":
                # This is the test's own code.
                return str(detail)
            case "pickle":
                return self._blob(detail)
            case "function" if parts == ["None", "[]"]:
                # The function has no defaults, no closure and no globals, so its code is all there is to it.
                marshalled_code = detail[0]
                return self._blob(marshalled_code)
        raise UnwritableError

    def _library_value(self, spec: Spec, parts: list[str]) -> str:
        """Return bytes, a range, a number of some special sort, a time, a stream, a syntax tree or an array."""
        tag, children, detail = spec
        if tag in _MODULE_OF_CLASS:
            return self._library_call(_MODULE_OF_CLASS[tag], tag, *parts)
        match tag:
            case "bytes":
                return literals.text(children[0].encode("latin-1"))
            case "bytearray":
                return f"bytearray({literals.text(children[0].encode('latin-1'))})"
            case "range":
                return literals.range_call(range(children[0], children[1], detail))
            case "timedelta" | "date":
                # The value's own text is a call, such as `datetime.date(2020, 1, 31)`. The module may have an alias.
                module = self._namespace.refer_to("datetime", "")
                return module + repr(builder.build(spec, {})).removeprefix("datetime")
            case "datetime":
                moment = datetime.datetime.min + datetime.timedelta(microseconds=detail)
                numbers = repr(moment).removeprefix("datetime.datetime(").removesuffix(")")
                zone = [] if children[0] is None else [f"tzinfo={parts[0]}"]
                return self._library_call("datetime", "datetime", numbers, *zone)
            case "syntax":
                return self._library_call("ast", "parse", *parts, *self._keywords(detail))
            case "array":
                return self._library_call("array", "array", literals.text(detail), *parts)
            case "ndarray":
                return self._library_call("numpy", "array", *parts, f"dtype={literals.text(detail)}")
        raise UnwritableError

    def _earlier_result(self, reference: Spec) -> str:
        """Return an earlier step's variable, followed by the attributes and keys that lead to a part of it."""
        step_index, path = schema.detail(reference)
        expression = self.variables.get(step_index, "_")
        for is_attribute, key in path:
            expression += f".{public(key)}" if is_attribute else f"[{self._value(key)}]"
        return expression

    def _blob(self, blob: str) -> str:
        if self._blobs is None:
            return "None"
        if blob not in self._blobs:
            raise UnwritableError
        return self._value(self._blobs[blob])

    def _library_call(self, module: str, name: str, *args: str) -> str:
        return _call(self._namespace.refer_to(module, name), *args)


def _call(function: str, *args: str) -> str:
    return f"{function}({comma_separated(args)})"


def _is_field_access(step: Step) -> bool:
    """Whether the step calls `getattr` or `setattr`, whose second argument is then the name of a field."""
    args = step["args"]
    return schema.tag(step["f"]) == "global" and len(args) > 1 and schema.tag(args[1]) == "name"


def _field_access(step: Step, args: list[str]) -> str:
    """Return `owner.field`, or `owner.field = value`. `args` has the source of the step's arguments."""
    owner, _, *assigned = args
    field = public(schema.detail(step["args"][1]))
    return " = ".join([f"{owner}.{field}", *map(_operand, assigned)])


def _operand(expression: str) -> str:
    """Put brackets around a lambda, or around a text of several literals, which need them outside of a call."""
    is_broken_text = BREAK in expression and expression.endswith(("'", '"'))
    if expression.startswith("lambda") or is_broken_text:
        return f"({expression})"
    return expression
