"""Recorded calls as Python expressions. A value is only ever a literal, and a name only ever a checked identifier."""

import builtins
import datetime
import keyword
import math
import re
from collections.abc import Mapping
from typing import Any

from upnotch.languages.python.patterns import TESTS
from upnotch.languages.python.probes import builder
from upnotch.languages.source_files import TEST_FOLDERS
from upnotch.oracle.portable.schema import Spec, Step
from upnotch.repo.patterns import Patterns

# Marks where a line may be broken. No literal holds it unescaped.
BREAK = "\0"
_COMMA = f",{BREAK}"
_TEXT_WIDTH = 96
_TESTS = Patterns([*TEST_FOLDERS, *TESTS])
_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "and": "&", "or": "|"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_OPERATORS = {
    **{name: f"{{}} {sign} {{}}" for name, sign in (_ARITHMETIC | _COMPARISONS).items()},
    **{f"r{name}": f"{{1}} {sign} {{0}}" for name, sign in _ARITHMETIC.items()},
    **{name: f"{name}({{}})" for name in ("len", "str", "bool", "iter", "next", "reversed", "int", "float", "abs")},
    "getitem": "{}[{}]",
    "setitem": "{}[{}] = {}",
    "delitem": "del {}[{}]",
    "contains": "{1} in {0}",
}
# For the tags that are a call with the spec's children.
_MAKERS = {
    **dict.fromkeys(("complex", "bytearray"), "builtins"),
    **dict.fromkeys(("StringIO", "BytesIO"), "io"),
    **dict.fromkeys(("OrderedDict", "Counter", "defaultdict", "deque"), "collections"),
    "Decimal": "decimal",
    "Fraction": "fractions",
}


class UnwritableError(Exception):
    pass


def _is_name(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not keyword.iskeyword(name)


def _public(dotted: str) -> str:
    """A frozen benchmark would pin a private name, which an experiment is free to change."""
    if not all(_is_name(part) and not re.match("_(?!_.*__$)", part) for part in dotted.split(".")):
        raise UnwritableError
    return dotted


def snake_case(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name)
    return "_".join(re.findall(r"[a-z\d]+", spaced.lower()))[:60]


def numbered(name: str, *taken: Any) -> str:
    """The name, or the first of name_2, name_3 … that is in none of `taken`."""
    choices = (name if n == 1 else f"{name}_{n}" for n in range(1, 10_000))
    return next(choice for choice in choices if not any(choice in names for names in taken))


def _text(text: str | bytes) -> str:
    """A long one is cut into adjacent literals, after its own lines where it can be."""
    pieces = [text[:0]]
    for line in text.splitlines(keepends=True):
        width = max(8, _TEXT_WIDTH * len(line) // len(repr(line))) if len(repr(line)) > _TEXT_WIDTH else len(line)
        for part in (line[start : start + width] for start in range(0, len(line), width)):
            joined = pieces[-1] + part  # type: ignore[operator]
            pieces[-1:] = [joined] if len(repr(joined)) <= _TEXT_WIDTH or not pieces[-1] else [pieces[-1], part]
    quoted = [re.sub(r"""^(b?)'([^"]*)'$""", r'\1"\2"', repr(piece)) for piece in pieces]
    return BREAK.join(quoted)


def _operand(value: str) -> str:
    """Outside of a call's brackets, a text of several lines needs its own."""
    return f"({value})" if value.startswith("lambda") or (BREAK in value and value[-1] in "'\"") else value


class Names:
    """What one file imports, under names that clash with nothing else in it."""

    def __init__(self) -> None:
        self.reserved = {*dir(builtins), *keyword.kwlist, "benchmark", "calls"}
        self.variables: set[str] = set()
        self.imports: dict[tuple[str, str], str] = {}

    def of(self, module: str, name: str) -> str:
        first, dot, rest = (name and _public(name)).partition(".")
        if module == "builtins" and name:
            return name
        if not all(map(_is_name, module.split("."))) or f"{module.replace('.', '/')}.py" in _TESTS:
            raise UnwritableError
        # `import a.b` would not do: in `a`, the name `b` may well be a function.
        package, _, last = module.rpartition(".")
        key, tail = ((module, first), dot + rest) if package and name else ((package, last), f".{name}" * bool(name))
        if key not in self.imports:
            self.imports[key] = numbered(key[1], self.reserved, self.variables)
            self.reserved.add(self.imports[key])
        return self.imports[key] + tail

    def statements(self) -> list[str]:
        return [
            f"from {package} " * bool(package) + f"import {name}" + f" as {alias}" * (alias != name)
            for (package, name), alias in self.imports.items()
        ]


class Writer:
    def __init__(self, names: Names, blobs: Mapping[str, Spec] | None) -> None:
        """Without `blobs`, only tells what cannot be written whatever they are."""
        self._names, self._blobs = names, blobs
        # By step.
        self.variables: dict[int, str] = {}

    def call(self, step: Step) -> str:
        callee, args = step["f"], [self._value(spec) for spec in step["args"]]
        if callee[0] == "global" and step["args"][1:] and _is_field(step["args"][1]):
            return f"{args[0]}.{_public(step['args'][1][2])}" + "".join(f" = {_operand(value)}" for value in args[2:])
        function = self._value(callee)
        if callee[0] == "attribute" and callee[2].startswith("__"):
            owner, operator = self._value(callee[1][0]), _OPERATORS.get(callee[2].strip("_"), "")
            if not step["kwargs"] and operator.count("{") == 1 + len(args):
                return operator.format(owner, *map(_operand, args))
            function = owner if callee[2] == "__call__" else function
        return f"{function}({_COMMA.join([*args, *self._keywords(step['kwargs'])])})"

    def _keywords(self, specs: Mapping[str, Spec]) -> list[str]:
        return [
            f"{_public(name)}={self._value(spec)}" if _is_name(name) else f"**{{{_text(name)}: {self._value(spec)}}}"
            for name, spec in specs.items()
        ]

    def _blob(self, blob: str) -> str:
        if self._blobs is not None and blob not in self._blobs:
            raise UnwritableError
        return self._value(self._blobs[blob] if self._blobs else None)

    def _made(self, module: str, name: str, *args: str) -> str:
        return f"{self._names.of(module, name)}({_COMMA.join(args)})"

    def _value(self, spec: Spec) -> str:
        if type(spec) is str:
            return _text(spec)
        if type(spec) is not list:
            return f'float("{spec}")' if type(spec) is float and not math.isfinite(spec) else repr(spec)
        tag, children, detail = spec
        if tag == "list" and len(children) > 5 and (run := _run_of_integers(children)):
            return f"list({run})"
        parts = [self._value(child) for child in children]
        items = _COMMA.join(parts)
        match tag:
            case "ref":
                path = (f".{_public(key)}" if dotted else f"[{self._value(key)}]" for dotted, key in detail[1])
                return self.variables.get(detail[0], "_") + "".join(path)
            case "global":
                return self._names.of(*detail)
            case "attribute":
                return f"{parts[0]}.{_public(detail)}"
            case "name":
                return _text(detail)
            case "list":
                return f"[{items}]"
            case "tuple":
                return f"({items}{',' * (len(parts) == 1)})"
            case "iterator":
                # Still a generator, which the oracle can record as it did this one.
                return f"(item for item in {_run_of_integers(children) or f'[{items}]'})"
            case "set" | "frozenset":
                inside = f"{{{_COMMA.join(sorted(parts))}}}" * bool(parts)
                return inside if tag == "set" and parts else f"{tag}({inside})"
            case "pair":
                return ": ".join(parts)
            case "dict":
                return f"{{{items}}}"
            case "OrderedDict" | "Counter":
                return self._made(_MAKERS[tag], tag, f"{{{items}}}")
            case "defaultdict":
                factory = self._names.of("builtins", detail) if hasattr(builtins, detail) else "None"
                return self._made(_MAKERS[tag], tag, factory, f"{{{items}}}")
            case "deque":
                return self._made(_MAKERS[tag], tag, f"[{items}]", *[f"maxlen={detail!r}"] * (detail is not None))
            case "bytes" | "bytearray":
                data = _text(children[0].encode("latin-1"))
                return data if tag == "bytes" else f"bytearray({data})"
            case "complex" | "StringIO" | "BytesIO" | "Decimal" | "Fraction":
                return self._made(_MAKERS[tag], tag, *parts)
            case "range":
                return repr(range(children[0], children[1], detail)).replace("(0, ", "(", detail == 1)
            case "timedelta" | "date":
                return self._names.of("datetime", "") + repr(builder.build(spec, {})).removeprefix("datetime")
            case "datetime":
                moment = repr(datetime.datetime.min + datetime.timedelta(microseconds=detail))
                zone = [f"tzinfo={parts[0]}"] * (children[0] is not None)
                return self._made("datetime", "datetime", moment.partition("(")[2][:-1], *zone)
            case "array":
                return self._made("array", "array", _text(detail), *parts)
            case "ndarray":
                return self._made("numpy", "array", *parts, f"dtype={_text(detail)}")
            case "record":
                return f"{parts[0]}({_COMMA.join(self._keywords(dict(zip(detail, children[1:], strict=True))))})"
            case "partial":
                given = map(self._value, children[1][1])
                named = self._keywords(dict(pair[1] for pair in children[2][1]))
                return self._made("functools", "partial", parts[0], *given, *named)
            case "call":
                return f"{parts[0]}({_COMMA.join(parts[1:])})"
            case "lambda":
                return str(detail)  # the test's own code
            case "pickle":
                return self._blob(detail)
            case "function" if parts == ["None", "[]"]:
                return self._blob(detail[0])
        raise UnwritableError


def _is_field(spec: Spec) -> bool:
    """As the second argument of `getattr` or `setattr`."""
    return type(spec) is list and bool(spec[0] == "name")


def _run_of_integers(items: list[Spec]) -> str:
    if len(items) < 3 or any(type(item) is not int for item in items) or not (stride := items[1] - items[0]):
        return ""
    run = range(items[0], items[0] + stride * len(items), stride)
    return repr(run).replace("(0, ", "(", stride == 1) if list(run) == items else ""
