"""Finds where a function's source deals with arguments of more than one type, so that the oracle can try those types.

A check is a call of `isinstance` or `type`, a `match`, a conversion inside a `try`, or a field that is looked for or
read with a default.

The checked value is followed back to an argument through assignments, subscripts, loops, and calls of the
scope's other functions. Those are found by their names alone, so this is a guide to inputs and no proof.
"""

import ast
import contextlib
from collections.abc import Iterable
from typing import NamedTuple

from upnotch.oracle.recording import TypeCheck

_MOST_CALL_DEPTH = 3
_MOST_PATH_STEPS = 3
_MOST_NAMESAKES = 2
_MOST_CHECKS = 12
_CONVERSIONS = ("int", "float", "Decimal", "Fraction", "complex")
# A conversion takes texts and numbers, and its `try` is there for the rest.
_CONVERTED_TYPES = ("str", "int", "float", "text", "None")
# Code that goes on with a value's class, as in `type(items)(...)`, is meant for any container.
_CONTAINERS = ("list", "tuple", "set", "dict", "dict by pairs")
_CONCRETE = {"Mapping": "dict", "Sequence": "tuple", "Iterable": "tuple", "Set": "set", "Number": "float"}
# These give the same items as their argument has.
_PASSING_ON = ("list", "tuple", "sorted", "reversed", "iter")

_Function = ast.FunctionDef | ast.AsyncFunctionDef


class _Definition(NamedTuple):
    function: _Function
    class_name: str

    @property
    def parameters(self) -> list[str]:
        """The names of the parameters that a caller gives by position."""
        names = [each.arg for each in (*self.function.args.posonlyargs, *self.function.args.args)]
        is_static = any(_name(decorator) == "staticmethod" for decorator in self.function.decorator_list)
        return names[1:] if self.class_name and not is_static else names


class _Origin(NamedTuple):
    """Where in the outermost call's arguments a value is from. In `path`, None stands for any item."""

    position: int | None
    name: str
    path: tuple[str | int | None, ...] = ()

    def part(self, step: str | int | None) -> "_Origin | None":
        return self._replace(path=(*self.path, step)) if len(self.path) < _MOST_PATH_STEPS else None


def find(modules: Iterable[ast.Module], functions: Iterable[str]) -> dict[str, list[TypeCheck]]:
    """Return the checks of those of these functions that have any. A name is such as "load" or "Cart.add"."""
    definitions: dict[str, list[_Definition]] = {}
    for owner in (node for module in modules for node in ast.walk(module)):
        for node in ast.iter_child_nodes(owner):
            if isinstance(node, _Function):
                class_name = owner.name if isinstance(owner, ast.ClassDef) else ""
                definitions.setdefault(node.name, []).append(_Definition(node, class_name))
    found = {name: _checks_of(name, definitions) for name in functions}
    return {name: checks for name, checks in found.items() if checks}


def _checks_of(name: str, definitions: dict[str, list[_Definition]]) -> list[TypeCheck]:
    class_name, _, bare_name = name.rpartition(".")
    namesakes = definitions.get(bare_name, [])
    own = [each for each in namesakes if each.class_name == class_name] or namesakes
    reader = _Reader(definitions)
    for definition in own if len(own) <= _MOST_NAMESAKES else ():
        origins = {each: _Origin(position, each) for position, each in enumerate(definition.parameters)}
        origins |= {each.arg: _Origin(None, each.arg) for each in definition.function.args.kwonlyargs}
        with contextlib.suppress(RecursionError):
            reader.read(definition.function, origins, depth=0)
    checks = [TypeCheck(*origin[:2], list(origin.path), list(types)) for origin, types in reader.types.items()]
    checks += [TypeCheck(*origin[:2], list(origin.path), [], key) for origin, key in reader.optional_keys]
    return checks[:_MOST_CHECKS]


class _Reader:
    """Reads functions in the order in which they run, and notes the checks on values whose origin is known."""

    def __init__(self, definitions: dict[str, list[_Definition]]) -> None:
        self._definitions = definitions
        self._read: set[tuple[_Function, tuple[tuple[str, _Origin], ...]]] = set()
        # The dicts with None for values serve as sets that keep their order.
        self.types: dict[_Origin, dict[str, None]] = {}
        self.optional_keys: dict[tuple[_Origin, str], None] = {}

    def read(self, function: _Function, origins: dict[str, _Origin], depth: int) -> None:
        """`origins` has the origin of each parameter that comes from the outermost call's arguments."""
        key = (function, tuple(origins.items()))
        if origins and depth <= _MOST_CALL_DEPTH and key not in self._read:
            self._read.add(key)
            for statement in function.body:
                self._visit(statement, origins, depth)

    def _visit(self, node: ast.AST, origins: dict[str, _Origin], depth: int) -> None:
        children = list(ast.iter_child_nodes(node))
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda() | ast.Raise():
                return
            case ast.For(target, source) | ast.comprehension(target, source):
                _bind(target, _item_of(source, origins), origins)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                children.sort(key=lambda child: not isinstance(child, ast.comprehension))
            case ast.Try(body, handlers) if handlers:
                for call in (inner for statement in body[:2] for inner in ast.walk(statement)):
                    if isinstance(call, ast.Call) and _name(call.func) in _CONVERSIONS and call.args:
                        self._note(call.args[0], _CONVERTED_TYPES, origins)
            case ast.Match(subject, cases):
                if types := [name for case in cases for name in _pattern_types(case.pattern)]:
                    self._note(subject, types, origins)
            case ast.Compare(ast.Call(ast.Name("type"), [value]), _, [types]):
                self._note(value, _type_names(types), origins)
            case ast.Call(ast.Call(ast.Name("type"), [value])) | ast.Call(ast.Attribute(value, "__class__")):
                self._note(value, _CONTAINERS, origins)
            case ast.Call(ast.Name("isinstance"), [value, types]):
                self._note(value, _type_names(types), origins)
            case ast.Call(ast.Name("type"), [value]):
                self._note(value, (), origins)
            case ast.Call(ast.Attribute(owner, "get"), [ast.Constant(str(key)), _]) | ast.Compare(
                ast.Constant(str(key)), [ast.In() | ast.NotIn()], [owner]
            ):
                if origin := _origin(owner, origins):
                    self.optional_keys[origin, key] = None
            case ast.Call():
                self._follow(node, origins, depth)
        for child in children:
            self._visit(child, origins, depth)
        match node:
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                _bind(target, _origin(value, origins), origins)

    def _note(self, value: ast.expr, types: Iterable[str], origins: dict[str, _Origin]) -> None:
        if origin := _origin(value, origins):
            self.types.setdefault(origin, {}).update(dict.fromkeys(types))

    def _follow(self, call: ast.Call, origins: dict[str, _Origin], depth: int) -> None:
        namesakes = self._definitions.get(_name(call.func), [])
        for definition in namesakes if len(namesakes) <= _MOST_NAMESAKES else ():
            given = dict(zip(definition.parameters, call.args, strict=False))
            given |= {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
            passed = {name: origin for name, value in given.items() if (origin := _origin(value, origins))}
            self.read(definition.function, passed, depth + 1)


def _origin(value: ast.expr, origins: dict[str, _Origin]) -> _Origin | None:
    match value:
        case ast.Name(name):
            return origins.get(name)
        case ast.Subscript(owner, key) | ast.Call(ast.Attribute(owner, "get"), [key, *_]):
            whole = _origin(owner, origins)
            if not whole or isinstance(key, ast.Slice):
                return whole
            is_literal = isinstance(key, ast.Constant) and isinstance(key.value, str | int)
            return whole.part(ast.literal_eval(key) if is_literal else None)
    return None


def _item_of(source: ast.expr, origins: dict[str, _Origin]) -> "_Origin | list[_Origin | None] | None":
    """Return the origin of what a loop over `source` gives, or a list of origins where it gives tuples."""
    match source:
        case ast.Call(ast.Name(name), [inner, *_]) if name in _PASSING_ON:
            return _item_of(inner, origins)
        case ast.Call(ast.Attribute(inner, "values")):
            return _item_of(inner, origins)
        case ast.Call(ast.Attribute(inner, "items")) | ast.Call(ast.Name("enumerate"), [inner, *_]):
            item = _item_of(inner, origins)
            return [None, item if isinstance(item, _Origin) else None]
    whole = _origin(source, origins)
    return whole.part(None) if whole else None


def _bind(target: ast.expr, origin: "_Origin | list[_Origin | None] | None", origins: dict[str, _Origin]) -> None:
    if isinstance(target, ast.Tuple):
        for place, inner in enumerate(target.elts):
            part = origin.part(place) if isinstance(origin, _Origin) else dict(enumerate(origin or ())).get(place)
            _bind(inner, part, origins)
    elif isinstance(target, ast.Name) and isinstance(origin, _Origin):
        origins[target.id] = origin
    elif isinstance(target, ast.Name):
        origins.pop(target.id, None)


def _name(node: ast.AST) -> str:
    """Return the last part of a name such as `numpy.ndarray`, and "" for any other expression."""
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _type_names(types: ast.expr) -> list[str]:
    return [_CONCRETE.get(name, name) for name in map(_name, ast.walk(types)) if name]


def _pattern_types(pattern: ast.pattern) -> list[str]:
    match pattern:
        case ast.MatchClass(cls):
            return _type_names(cls)
        case ast.MatchSequence():
            return ["list", "tuple"]
        case ast.MatchMapping():
            return ["dict"]
        case ast.MatchSingleton(None):
            return ["None"]
        case ast.MatchOr(patterns):
            return [name for each in patterns for name in _pattern_types(each)]
        case ast.MatchAs(ast.pattern() as inner):
            return _pattern_types(inner)
    return []
