"""Writes calls and values as Go, for a message about a wrong answer.

A *spec* is JSON that describes an argument, and a *view* is JSON that shows a result. `probes/player/specs.go` has Go's
own tags, and `signatures` explains a type's description.
"""

import math
import re
from collections.abc import Sequence

from upnotch.core.text import LONGEST_ITEM, clip
from upnotch.languages.go.calls.history import key_of
from upnotch.languages.go.calls.overlay import Package
from upnotch.languages.go.calls.signatures import Description, Signatures, is_public
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.outcomes import View, split_items
from upnotch.oracle.portable.schema import Spec, Step
from upnotch.oracle.recorder import Listing

_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
# The bytes that are no valid UTF-8 are stored as these code points.
_ESCAPED_BYTES = range(0xDC80, 0xDD00)
_UNKNOWN: Description = {"kind": "", "source": "", "pkg": "", "name": ""}
_STREAMS = {
    "*strings.Reader": ("strings", "strings.NewReader({})"),
    "*bytes.Reader": ("bytes", "bytes.NewReader([]byte({}))"),
    "*bytes.Buffer": ("bytes", "bytes.NewBufferString({})"),
    "*strings.Builder": (
        "strings",
        "func() *strings.Builder {{ b := new(strings.Builder); b.WriteString({}); return b }}()",
    ),
}
_STAND_INS = {
    "context.Context": ("context", "context.Background()"),
    "http.ResponseWriter": ("net/http/httptest", "httptest.NewRecorder()"),
}


def quoted(text: str) -> str:
    def escaped(character: str) -> str:
        if ord(character) in _ESCAPED_BYTES or character < " ":
            return _ESCAPES.get(character, f"\\x{ord(character) % 256:02x}")
        return _ESCAPES.get(character, character if character.isprintable() else f"\\U{ord(character):08x}")

    return f'"{"".join(map(escaped, text))}"'


def write_view(view: View) -> str:
    return clip(_view(view), LONGEST_ITEM)


def _view(view: View) -> str:
    match view:
        case None:
            return "nil"
        case bool():
            return str(view).lower()
        case str():
            return quoted(view)
        case ["tuple", items]:
            return f"({', '.join(map(_view, split_items(items)[0]))})"
        case ["list" | "iterator", items]:
            return f"{{{', '.join(map(_view, split_items(items)[0]))}}}"
        case ["dict", _, pairs]:
            return f"{{{', '.join(': '.join(map(_view, pair[1])) for pair in split_items(pairs)[0])}}}"
        case ["object", name, fields]:
            return f"{name}{{{', '.join(f'{field}: {_view(part)}' for field, part in fields.items())}}}"
        case ["value" | "narrow", *_, shown]:
            return str(shown)
        case list():
            return f"<{' '.join(map(str, view))}>"
    return str(view)


def write_code(listing: Listing, signatures: Signatures, packages: Sequence[Package], folder: str) -> list[str]:
    """Return a program that makes the calls. Private names need a test in their package, which lies in `folder`."""
    cases = [*listing.before, listing.steps]
    home = next((each for each in packages if each.import_path == schema.module_of(listing.steps[-1]["f"])), None)
    writer = _Writer(signatures, packages, home=None)
    body = writer.body(cases)
    if home and writer.needs_package:
        writer = _Writer(signatures, packages, home)
        body = writer.body(cases)
        writer.imports.add("testing")
        opening = f"package {home.name} // Save as {folder}input_test.go, and run `go test -run TestInput` there."
        function = "func TestInput(*testing.T) {"
    else:
        opening, function = "package main", "func main() {"
    imports = "; ".join(f'"{path}"' for path in sorted(writer.imports))
    return [opening, f"import ({imports})", function, *body, "}", *(f"// {note}" for note in listing.notes)]


class _Writer:
    """Writes statements, and notes what they import."""

    def __init__(self, signatures: Signatures, packages: Sequence[Package], home: Package | None) -> None:
        self._signatures = signatures
        self._names = {each.import_path: each.name for each in packages}
        self._home = home
        self.imports: set[str] = set()
        # These are the types of the results so far, by the names of their variables.
        self._variables: dict[str, Description] = {}
        # Whether the code names something that only its own package can.
        self.needs_package = False

    def body(self, cases: Sequence[list[Step]]) -> list[str]:
        *before, steps = cases
        earlier = [f"func() {{ defer func() {{ recover() }}(); {'; '.join(self._case(each))} }}()" for each in before]
        return [f"    {line}" for line in (*earlier, *self._case(steps, prints=True))]

    def _case(self, steps: list[Step], prints: bool = False) -> list[str]:
        used = {(index, path[0][1]) for step in steps for index, path in map(schema.detail, schema.references(step))}
        lines: list[str] = []
        for index, step in enumerate(steps):
            if not step["name"]:
                continue
            results = self._signatures.get(key_of(step), {"results": [_UNKNOWN]})["results"]
            names = [_variable(index, place) if (index, place) in used else "_" for place in range(len(results))]
            lines += (self._assignment(step, *setting) for setting in step.get("settings", ()))
            call = self.call(step)
            self._variables.update(zip(names, results, strict=True))
            if set(names) - {"_"}:
                lines.append(f"{', '.join(names)} := {call}")
            elif results and prints:
                self.imports.add("fmt")
                lines.append(f"fmt.Println({call})")
            else:
                lines.append(call)
        return lines

    def _assignment(self, step: Step, owner: str | int, name: str, spec: Spec) -> str:
        """Write a setting. Its owner is a package, or the place of the argument that has the field."""
        if isinstance(owner, str):
            return f"{self._qualified(owner, name)} = {_view(spec)}"
        return f"{self._value(step['args'][owner], _UNKNOWN)}.{name} = {_view(spec)}"

    def call(self, step: Step) -> str:
        package, name = schema.detail(step["f"])
        if not package:
            return self._value(step["args"][0], _UNKNOWN)
        signature = self._signatures.get(key_of(step), {"parameters": [_UNKNOWN] * len(step["args"])})
        name, bracket, instance = name.partition("[")
        owner, _, method = name.rpartition(".")
        first = 1 if owner else 0
        arguments = ", ".join(map(self._value, step["args"][first:], signature["parameters"][first:]))
        spread = "..." if signature.get("variadic") else ""
        if not owner:
            callee = self._qualified(package, name) + bracket + instance.replace(";", ", ")
            return f"{callee}({arguments}{spread})"
        self.needs_package |= not method[0].isupper()
        if schema.tag(step["args"][0]) in ("ref", "global"):
            receiver = self._value(step["args"][0], _UNKNOWN)
        else:
            receiver = f"({self._typed(step['args'][0], signature['parameters'][0])})"
        return f"{receiver}.{method}({arguments}{spread})"

    def _qualified(self, package: str, name: str) -> str:
        if self._home and package == self._home.import_path:
            return name
        self.needs_package |= not is_public(f"{package} {name}") or self._names.get(package) == "main"
        self.imports.add(package)
        return f"{self._names.get(package, package.rpartition('/')[2])}.{name}"

    def _type(self, described: Description) -> str:
        kind, name = described["kind"], described["name"]
        if described["pkg"]:
            return self._qualified(described["pkg"], name)
        if kind in ("ptr", "slice", "array"):
            prefix = "*" if kind == "ptr" else f"[{described.get('length', '')}]"
            return prefix + self._type(described["elem"])
        if kind == "map":
            return f"map[{self._type(described['key'])}]{self._type(described['elem'])}"
        if kind == "struct":
            fields = (
                f"{each['name']} {self._type(each['type'])} {quoted(each['tag'])}" for each in described["fields"]
            )
            return f"struct{{{'; '.join(fields)}}}"
        return re.sub(r"\buint8\b", "byte", described["source"])

    def _typed(self, spec: Spec, described: Description) -> str:
        """Write a value so that it has its type where nothing else says which that is."""
        value = self._value(spec, described)
        has_type = schema.tag(spec) or (type(spec) is str and described["kind"] != "string")
        return value if has_type else f"({self._type(described)})({value})"

    def _value(self, spec: Spec, described: Description) -> str:
        if type(spec) is list:
            return self._compound(spec, described)
        if type(spec) is str and described["kind"] == "array":
            return f"{self._type(described)}{{{', '.join(map(str, spec.encode(errors='surrogateescape')))}}}"
        if type(spec) is str and described["kind"] == "slice":
            return f"{self._type(described)}({quoted(spec)})"
        if type(spec) is float and not math.isfinite(spec):
            self.imports.add("math")
            special = "math.NaN()" if math.isnan(spec) else f"math.Inf({1 if spec > 0 else -1})"
            return f"{self._type(described)}({special})"
        return _view(spec)

    def _compound(self, spec: Spec, described: Description) -> str:
        tag, parts, detail = spec
        if tag == "ref":
            index, ((_, place), *path) = detail
            inner = "".join(f".{key}" if is_field else f"[{key}]" for is_field, key in path)
            name = _variable(index, place)
            # A test may have passed a result's address, or what it points to.
            kinds = ("" if path else self._variables.get(name, _UNKNOWN)["kind"], described["kind"])
            return {("struct", "ptr"): "&", ("ptr", "struct"): "*"}.get(kinds, "") + name + inner
        if tag == "global":
            return self._qualified(*detail)
        if tag == "boxed":
            return self._typed(parts[0], detail)
        if tag == "stream" and described["source"] == "io.Writer":
            self.imports.add("os")
            return "os.Stdout"
        if tag == "stream" and detail == "*rand.Rand":
            self.imports.add("math/rand")
            return f"rand.New(rand.NewSource({sum(parts[0].encode(errors='surrogateescape'))}))"
        if tag in ("stream", "name"):
            package, source = (_STREAMS | _STAND_INS)[detail]
            self.imports.add(package)
            return source.format(*map(quoted, parts))
        if tag == "function":
            return self._callback(described)
        if tag == "marshaled":
            return self._parsed(parts[0], described)
        return self._literal(spec, described)

    def _callback(self, described: Description) -> str:
        parameters = {f"a{place}": self._type(each) for place, each in enumerate(described.get("parameters", ()))}
        declared = ", ".join(f"{name} {source}" for name, source in parameters.items())
        self.imports.add("fmt")
        result, ending = (" error", "; return nil") if described.get("results") else ("", "")
        return f"func({declared}){result} {{ fmt.Println({', '.join(parameters)}){ending} }}"

    def _parsed(self, text: str, described: Description) -> str:
        if described["kind"] == "interface":
            self.imports.add("errors")
            return f"errors.New({quoted(text)})"
        held = self._type(described.get("elem", described))
        pointer = f"func() *{held} {{ v := new({held}); v.UnmarshalText([]byte({quoted(text)})); return v }}()"
        return pointer if described["kind"] == "ptr" else f"*{pointer}"

    def _literal(self, spec: Spec, described: Description) -> str:
        tag, parts, names = spec
        inner = described.get("elem", _UNKNOWN)
        if tag == "list":
            return f"{self._type(described)}{{{', '.join(self._value(part, inner) for part in parts)}}}"
        if tag == "dict":
            key = described.get("key", _UNKNOWN)
            pairs = (f"{self._value(pair[1][0], key)}: {self._value(pair[1][1], inner)}" for pair in parts)
            return f"{self._type(described)}{{{', '.join(pairs)}}}"
        if names is None:
            return f"&[]{self._type(inner)}{{{self._value(parts[0], inner)}}}[0]"
        if described["kind"] == "ptr":
            return f"&{self._literal(spec, inner)}"
        types = {field["name"]: field["type"] for field in described.get("fields", ())}
        given = ((name, part) for name, part in zip(names, parts, strict=True) if part)
        fields = ", ".join(f"{name}: {self._value(part, types.get(name, _UNKNOWN))}" for name, part in given)
        return f"{self._type(described)}{{{fields}}}"


def _variable(index: int, place: int) -> str:
    return f"v{index}_{place}" if place else f"v{index}"


def write_call(step: Step) -> str:
    """Write a call without its types, which only a built program knows."""
    return _Writer({}, (), None).call(step)
