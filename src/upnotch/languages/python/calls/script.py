"""Writes recorded calls as a Python script that runs from the repository's root, with nothing left out.

Users and agents run it when a candidate's result differs from the baseline's. A step is one recorded call. A spec
describes its function or an argument, as a plain value or as `[tag, children, detail]`. What `probes/builder.py` builds
of a spec, this module writes.
"""

import builtins
import datetime
import keyword
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from upnotch.core.config import Measure
from upnotch.core.text import one_line
from upnotch.languages.python.calls import notation
from upnotch.languages.python.probes import builder
from upnotch.oracle.portable import data_specs, schema
from upnotch.oracle.portable.schema import Spec, Step
from upnotch.oracle.recorder import Listing

# The source of a value with this tag uses these modules.
_MODULES = {
    **dict.fromkeys(("deque", "OrderedDict", "Counter", "defaultdict"), ("collections",)),
    **dict.fromkeys(("timedelta", "date", "datetime"), ("datetime",)),
    **dict.fromkeys(("StringIO", "BytesIO"), ("io",)),
    **dict.fromkeys(("ndarray", "npscalar"), ("numpy",)),
    **dict.fromkeys(("Path", "file"), ("pathlib",)),
    "Decimal": ("decimal",),
    "Fraction": ("fractions",),
    "array": ("array",),
    "partial": ("functools",),
    "pickle": ("base64", "pickle"),
    "packed": ("pathlib", "pickle"),
    "function": ("base64", "marshal", "types"),
}


def write_call(step: Step) -> str:
    """Write a step as one call, with each name in full and no imports."""
    return _Writer(Path(), spells_out_modules=True).call(step["f"], step["args"], step["kwargs"])


def write(listing: Listing, checkout: Path, path: Sequence[str], for_file: bool) -> list[str]:
    """Return the lines of the script. `path` has the folders of `checkout` that the tests have imported from.

    A script `for_file` is kept outside the repository, and prints its last result.
    """
    writer = _Writer(checkout.with_name(schema.PACKED_FOLDER), spells_out_modules=False)
    calls = [line for steps in listing.before for line in writer.statements(steps, set(range(len(steps))))]
    last = len(listing.steps) - 1
    calls += writer.statements(listing.steps, listing.raising - {last}, printed=last if for_file else None)
    folders = _import_folders(checkout, path, writer.modules)
    finding = ["import sys", f"sys.path[:0] = {folders!r}"] if folders and (for_file or folders != ["."]) else []
    return [*finding, *sorted(writer.imports), *writer.preparations, *calls, *_comments(listing)]


def write_benchmark(listing: Listing, measure: Measure) -> list[str]:
    """Return the lines that run a whole benchmark, which sets up its own input."""
    test = listing.steps[-1]["benchmark"]
    if measure.kind == "asv":
        return [f"# The input is what asv sets up for {one_line(test)}.", *_comments(listing)]
    if sent := listing.steps[-1].get("sent"):
        where = "In the test of" if listing.steps[-1]["change"][0] == "call" else "In place of the request of"
        return [f"# {where} {one_line(test)}:", f"# {one_line(sent)}", *_comments(listing)]
    return ["import pytest", f"pytest.main({[*measure.args, test]!r})", *_comments(listing)]


def _comments(listing: Listing) -> list[str]:
    return [f"# {note}" for note in listing.notes]


def _import_folders(checkout: Path, path: Sequence[str], modules: set[str]) -> list[str]:
    """Return the folders of the checkout that hold one of these modules."""
    packages = {module.partition(".")[0] for module in modules}
    return [
        folder
        for folder in dict.fromkeys((".", *path))
        if any((checkout / folder / name).is_dir() or any((checkout / folder).glob(f"{name}.*")) for name in packages)
    ]


class _Writer:
    """Writes specs as source, and gathers the lines that have to come before that."""

    def __init__(self, packed_folder: Path, spells_out_modules: bool) -> None:
        self._packed_folder = packed_folder
        self._spells_out_modules = spells_out_modules
        self.modules: set[str] = set()
        self.imports: set[str] = set()
        self.preparations: list[str] = []
        # This has the module of each name that is imported by itself.
        self._imported_from: dict[str, str] = {}

    def statements(self, steps: list[Step], raising: set[int], printed: int | None = None) -> list[str]:
        """Write a case. The steps in `raising` may fail, and the result of the step `printed` is printed."""
        used = {index for step in steps for index in schema.needed_steps(step)}
        lines = []
        for index, step in enumerate(steps):
            # A step with no name only keeps a place.
            if not step["name"]:
                continue
            source = self._finished(self.call(step["f"], step["args"], step["kwargs"]), step)
            if index in used:
                source = f"r{index} = {source}"
            if index == printed:
                source = f"print(repr({source}))"
            if index in raising:
                source = f"with {self._global('contextlib', 'suppress')}(Exception): {source}"
            lines.append(source)
        return lines

    def call(self, function: Spec, args: Sequence[Spec], kwargs: Mapping[str, Spec]) -> str:
        written = self._spec(function)
        arguments = [self._spec(spec) for spec in args]
        for name, spec in kwargs.items():
            is_plain_name = name.isidentifier() and not keyword.iskeyword(name)
            arguments.append(f"{name}={self._spec(spec)}" if is_plain_name else f"**{{{name!r}: {self._spec(spec)}}}")
        callee = f"({written})" if schema.tag(function) == "lambda" else written
        return f"{callee}({', '.join(arguments)})"

    def _finished(self, call: str, step: Step) -> str:
        """Add what makes a generator or a coroutine do the work that it has put off."""
        match step.get("lazy"):
            case "coroutine":
                return f"{self._global('asyncio', 'run')}({call})"
            case "async generator":
                if not any(line.startswith("async def") for line in self.preparations):
                    self.preparations.append("async def drained(items): return [item async for item in items]")
                return f"{self._global('asyncio', 'run')}(drained({call}))"
        if "take" in step:
            return f"list({self._global('itertools', 'islice')}({call}, {step['take']}))"
        return f"list({call})" if step.get("lazy") else call

    def _global(self, module: str, name: str) -> str:
        """Return the source of what a module holds, and see to its import."""
        if module == "builtins":
            return name
        self.modules.add(module)
        first = name.partition(".")[0]
        # A package often hides its own module behind a function of the same name, so `a.b.f` might not be found.
        is_free = first not in vars(builtins) and first not in self.modules
        is_by_itself = "." in module and first and is_free and not self._spells_out_modules
        if is_by_itself and self._imported_from.setdefault(first, module) == module:
            self.imports.add(f"from {module} import {first}")
            return name
        self.imports.add(f"import {module}")
        return f"{module}.{name}" if name else module

    def _spec(self, spec: Spec) -> str:
        """Write the value that a spec describes."""
        if type(spec) is not list:
            return notation.write_literal(spec)
        tag, children, detail = spec
        if tag in schema.DATA:
            return self._spec(data_specs.as_call(spec))
        if tag == "syntax":
            return self.call(schema.named_global("ast", "parse"), children, detail)
        if tag == "call":
            function, *arguments = children
            first_named = len(arguments) - len(detail or ())
            return self.call(
                function, arguments[:first_named], dict(zip(detail or (), arguments[first_named:], strict=True))
            )
        self.imports.update(f"import {module}" for module in _MODULES.get(tag, ()))
        parts = [self._spec(child) for child in children]
        written = self._code(spec, parts) or self._stored(spec, parts) or _library_value(spec, parts)
        return written or notation.write_collection(tag, parts, len(parts))

    def _code(self, spec: Spec, parts: list[str]) -> str:
        """Write something that is named or called. Return "" for any other spec."""
        tag, _children, detail = spec
        match tag:
            case "ref":
                # A "ref" is a part of an earlier step's result, such as `r0.rows[2]`.
                step_index, path = detail
                lookups = (f".{key}" if is_attribute else f"[{key!r}]" for is_attribute, key in path)
                return f"r{step_index}{''.join(lookups)}"
            case "global":
                return self._global(*detail)
            case "attribute":
                (owner,) = parts
                return f"{owner}.{detail}"
            case "name":
                # A "name" is the name of a field, as `getattr` is given it.
                return repr(detail)
            case "record":
                record_class, *values = parts
                fields = ", ".join(f"{name}={value}" for name, value in zip(detail, values, strict=False))
                return f"{record_class}({fields})"
            case "partial":
                return "functools.partial({}, *{}, **{})".format(*parts)
            case "lambda":
                return str(detail)
        return ""

    def _stored(self, spec: Spec, parts: list[str]) -> str:
        """Write something that is stored as bytes. Return "" for any other spec."""
        tag, children, detail = spec
        match tag:
            case "function":
                code, global_names = detail
                defaults, cell_values, *global_values = parts
                names = ", ".join(f"{name!r}: {value}" for name, value in zip(global_names, global_values, strict=True))
                namespace = f"{{'__builtins__': __builtins__, {names}}}"
                cells = f"tuple(map(types.CellType, {cell_values}))"
                loaded = f"marshal.loads(base64.b64decode({code!r}))"
                return f"types.FunctionType({loaded}, {namespace}, None, {defaults}, {cells})"
            case "pickle":
                return f"pickle.loads(base64.b64decode({detail!r}))"
            case "packed":
                if "seed" in detail:
                    self.preparations.append("# The floats of the stored value were multiplied by a factor near 1.")
                return f"pickle.loads(pathlib.Path({str(self._packed_folder / detail['file'])!r}).read_bytes())"
            case "file":
                name, is_path_object = detail
                file = f"file_{zlib.crc32(repr([name, children]).encode()):08x}"
                folder = f"{self._global('tempfile', 'mkdtemp')}()"
                line = f"{file} = pathlib.Path({folder}, {name!r}); {file}.write_bytes({parts[0]})"
                if line not in self.preparations:
                    self.preparations.append(line)
                return file if is_path_object else f"str({file})"
        return ""


def _library_value(spec: Spec, parts: list[str]) -> str:
    """Write a value of the standard library or of numpy that is more than a call of its parts, or else return ""."""
    tag, _children, detail = spec
    match tag:
        case "pair":
            return ": ".join(parts)
        case "bytes" | "bytearray" | "timedelta" | "date" | "range":
            # `builder.build` makes the value itself from its spec.
            return repr(builder.build(spec, {}))
        case "Path":
            return f"pathlib.Path({detail!r})"
        case "datetime":
            moment = repr(datetime.datetime.min + datetime.timedelta(microseconds=detail))
            return moment if parts == ["None"] else f"{moment.removesuffix(')')}, tzinfo={parts[0]})"
        case "deque" if detail is not None:
            return f"collections.deque([{', '.join(parts)}], {detail})"
        case "defaultdict":
            factory = detail if detail in vars(builtins) else None
            return f"collections.defaultdict({factory}, {{{', '.join(parts)}}})"
        case "array":
            return f"array.array({detail!r}, {parts[0]})"
        case "ndarray":
            return f"numpy.array({parts[0]}, dtype={data_specs.dtype_of(detail)!r})"
        case "npscalar":
            return f"numpy.dtype({detail!r}).type({parts[0]})"
    return ""
