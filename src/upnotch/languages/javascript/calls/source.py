"""Writes recorded calls, and the views of their results, as JavaScript. The package's docstring lists the specs."""

import json
import math
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePosixPath

from upnotch.oracle.portable import schema
from upnotch.oracle.portable.outcomes import View
from upnotch.oracle.portable.schema import Spec, Step
from upnotch.oracle.recorder import Listing

_IDENTIFIER = re.compile(r"[A-Za-z_$][\w$]*", re.ASCII)
# The source of a method, such as `get(key) { ... }`, is no expression by itself.
_METHOD = re.compile(r"(?!(async\s+)?function\b|async\s*\()(async\s+)?\*?\s*[\w$]+\s*\(")
_MICROSECONDS_PER_MS = 1000
# A view holds an integer that is too large to be exact as a multiple of this.
_LARGE_UNIT = 2**64
_TYPESCRIPT = (".ts", ".tsx", ".mts", ".cts")


def modules_of(steps: Iterable[Step]) -> list[str]:
    """Return the files that these steps import, in their order."""
    nodes = (node for step in steps for spec in (step["f"], *step["args"]) for node in schema.nodes(spec))
    return list(dict.fromkeys(schema.module_of(node) for node in nodes if schema.tag(node) == "global"))


class Writer:
    """Writes expressions. `name_module` gives the variable that holds what `import()` gives for a file."""

    def __init__(self, name_module: Callable[[str], str]) -> None:
        self._name_module = name_module

    def call(self, step: Step) -> str:
        """Write a step as one expression. It expects the result of the step at the index 2 in `result2`."""
        function, arguments = self.value(step["f"]), self._listed(step["args"])
        nodes = (node for spec in step["args"] for node in schema.nodes(spec))
        if shells := [self._shell(node) for node in nodes if schema.tag(node) == "labelled"]:
            listed = f"(({', '.join(dict.fromkeys(shells))}) => [{arguments}])()"
            arguments = f"{listed}[0]" if step.get("assign") else f"...{listed}"
        if step.get("assign"):
            return f"{function} = {arguments}"
        return f"{'new ' if step.get('new') else ''}{function}({arguments})"

    def _shell(self, labelled: Spec) -> str:
        """Write the declaration of the empty object that a "labelled" spec fills, so that it can hold itself."""
        (value,) = schema.children(labelled)
        return f"shared{schema.detail(labelled)} = {self.value(schema.with_children(value, []))}"

    def value(self, spec: Spec) -> str:
        if type(spec) is not list:
            return _literal(spec)
        tag, children, detail = spec
        match tag:
            case "global":
                return self._name_module(detail[0]) + "".join(map(_lookup, detail[1]))
            case "ref":
                return f"result{detail[0]}" + "".join(map(_lookup, detail[1]))
            case "list" | "bytes" | "set" | "dict":
                return self._collection(spec)
            case "number":
                return str(detail)
            case "BigInt":
                return f"{detail or int(children[0])}n"
            case "datetime":
                return f"new Date({detail // _MICROSECONDS_PER_MS})"
            case "Symbol":
                return f"Symbol.for({self.value(detail)})"
            case "RegExp":
                return f"/{detail[0]}/{detail[1]}"
            case "made":
                return f"new {detail}({self._listed(children)})"
            case "instance":
                return f"Object.setPrototypeOf({self._listed(children)}, ({detail}).prototype)"
            case "labelled":
                return f"Object.assign(shared{detail}, {self._listed(children)})"
            case "again":
                return f"shared{detail}"
            case "code":
                parameters = ", ".join(f"${place}" for place in range(len(children)))
                return f"(({parameters}) => {detail})({self._listed(children)})" if children else str(detail)
            case "function":
                code: str = detail["source"]
                return f"Object.values({{ {code} }})[0]" if _METHOD.match(code) else code
        return "undefined"

    def _collection(self, spec: Spec) -> str:
        tag, children, sort = spec
        if tag == "dict":
            pairs = [schema.children(pair) for pair in children]
            if sort == "Map":
                return f"new Map([{', '.join(f'[{self._listed(pair)}]' for pair in pairs)}])"
            fields = [f"{self._key(key)}: {self.value(item)}" for key, item in pairs]
            return _braced(["__proto__: null", *fields] if sort == "bare" else fields)
        items = self._listed(children)
        if tag == "set":
            return f"new Set([{items}])"
        if tag == "bytes":
            return f"Buffer.from({items})" if sort == "Buffer" else f"new TextEncoder().encode({items})"
        if sort == "DataView":
            return f"new DataView(Uint8Array.from([{items}]).buffer)"
        if sort == "ArrayBuffer":
            return f"Uint8Array.from([{items}]).buffer"
        return f"{sort}.from([{items}])" if sort else f"[{items}]"

    def _key(self, key: Spec) -> str:
        return f"[{self.value(key)}]" if type(key) is list else _key(str(key))

    def _listed(self, specs: Sequence[Spec]) -> str:
        return ", ".join(map(self.value, specs))


def write_call(step: Step) -> str:
    return Writer(_variable).call(step)


def write_code(listing: Listing, for_file: bool) -> list[str]:
    """Return the lines of an ES module that makes the calls, and prints the last result."""
    files = modules_of(step for steps in (*listing.before, listing.steps) for step in steps)
    names: dict[str, str] = {}
    for file in files:
        names[file] = _variable(file) + (str(len(names)) if _variable(file) in names.values() else "")
    writer = Writer(names.__getitem__)
    # A file that is kept outside the repository has to import from the folder in which it is run.
    folder = "process.cwd() + " if for_file else ""
    lines = [
        f"const {names[file]} = await import({folder}{_literal(('/' if for_file else './') + file)});" for file in files
    ]
    if any(file.endswith(_TYPESCRIPT) for file in files):
        lines[0] += " // Run this with `npx tsx`."
    for steps in listing.before:
        lines.append(f"try {{ {' '.join(_statements(writer, steps, set()))} }} catch {{}}")
    lines += _statements(writer, listing.steps, listing.raising, prints=True)
    code = "\n".join(lines).split("\n")
    return code + [f"// {note}" for note in listing.notes]


def _statements(writer: Writer, steps: list[Step], raising: set[int], prints: bool = False) -> list[str]:
    """Write a statement for each step. With `prints`, the last one prints its result."""
    needed = {index for step in steps for index in schema.needed_steps(step)}
    statements = []
    for index, step in enumerate(steps):
        call = f"await {writer.call(step)}" if step.get("awaited") else writer.call(step)
        if not step["name"]:
            continue
        if index in needed:
            statements.append(f"const result{index} = {call};")
        elif prints and index == len(steps) - 1:
            statements.append(f"console.log({call});")
        else:
            statements.append(f"try {{ {call}; }} catch {{}}" if index in raising else f"{call};")
    return statements


def write_view(view: View) -> str:
    """Write the view of a value as source, as far as that can be done. `probes/calls/views.mjs` makes the views."""
    if type(view) is not list:
        return "undefined" if view is None else _literal(view)
    match view:
        case ["value", str(code)]:
            return code
        case ["large", int() | float() as multiple]:
            return repr(float(multiple) * _LARGE_UNIT)
        case ["list" | "tuple" | "iterator" | "array", *_, list(items)]:
            return f"[{', '.join(map(write_view, items))}]"
        case ["dict", list(order), list(pairs)]:
            ordered = [pair[-1] for _place, pair in sorted(zip(order, pairs, strict=False), key=lambda each: each[0])]
            return _braced(
                [f"{_key(key) if type(key) is str else write_view(key)}: {write_view(item)}" for key, item in ordered]
            )
        case ["object" | "data", str(name), dict(parts)]:
            fields = [f"{label.lstrip('.')}: {write_view(part)}" for label, part in parts.items() if label]
            whole = [write_view(parts[""])] if "" in parts else []
            return " ".join([name, *whole, *([_braced(fields)] if fields or not whole else [])]).strip()
        case ["missing"]:
            return "(missing)"
    return "…"


def _variable(file: str) -> str:
    """Return a name for a module. Its ending keeps it from being a reserved word."""
    return re.sub(r"\W|^(?=\d)", "_", PurePosixPath(file).stem, flags=re.ASCII) + "Module"


def _literal(value: Spec) -> str:
    if type(value) is str:
        # A character that cannot be printed is escaped, and so is half of a surrogate pair.
        quoted = json.dumps(value, ensure_ascii=False)
        return "".join(each if each.isprintable() else json.dumps(each)[1:-1] for each in quoted)
    is_whole = type(value) is float and math.isfinite(value) and value and value.is_integer()
    return json.dumps(value).removesuffix(".0") if is_whole else json.dumps(value)


def _lookup(key: str) -> str:
    return f".{key}" if _IDENTIFIER.fullmatch(key) else f"[{_literal(key)}]"


def _key(key: str) -> str:
    # Only in brackets is `__proto__` a key like any other.
    if key == "__proto__":
        return f"[{_literal(key)}]"
    return key if _IDENTIFIER.fullmatch(key) else _literal(key)


def _braced(fields: Sequence[str]) -> str:
    return f"{{ {', '.join(fields)} }}" if fields else "{}"
