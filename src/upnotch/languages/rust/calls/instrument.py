"""Edits a scratch copy of the baseline commit, so that each public function writes down its calls.

The code that does so is `probes/note.rs`, which becomes a module of each library.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from upnotch.languages.rust import PROBES, crates
from upnotch.languages.rust.calls import signatures
from upnotch.languages.rust.calls.api import Api
from upnotch.languages.rust.calls.libraries import Library
from upnotch.languages.rust.calls.sites import Site
from upnotch.languages.rust.calls.types import Type
from upnotch.languages.rust.calls.values import Values, member
from upnotch.languages.rust.syntax.tokens import words_of

_MODULE = "crate::upnotch_note"
_PROBES = f"#[allow(unused)] use {_MODULE}::probes::*;"
# The added code is not written to satisfy the project's lints.
_STRICT_LINT = re.compile(r"(#!?\[[^\]]*?)\b(?:deny|forbid)\(")
_STRICT_LINT_IN_MANIFEST = re.compile(r'(?<== )"(?:deny|forbid)"')


class _Edit(NamedTuple):
    file: str
    start: int
    end: int
    text: str


def instrument(root: Path, libraries: Sequence[Library], sites: Sequence[Site]) -> None:
    """Edit the files below `root`. A call is written down with the place of its site in `sites`."""
    edits = [edit for number, site in enumerate(sites) for edit in _site_edits(number, site)]
    edits += (edit for library in libraries for edit in _note_impls(library))
    # What an iterator's `next` calls is the library's own doing, and no call of the user's.
    for site in (site for library in libraries for site in library.api.iterator_sites()):
        edits.append(_Edit(site.file, site.offset, site.offset, f" let _upnotch_entered = {_MODULE}::enter();"))
    for library in libraries:
        crate = library.api.crate
        for file, text in crate.texts.items():
            for edit in sorted((edit for edit in edits if edit.file == file), reverse=True):
                text = text[: edit.start] + edit.text + text[edit.end :]
            _overwrite(root / file, _STRICT_LINT.sub(r"\1allow(", text))
        module = root / library.folder / "upnotch_note.rs"
        features = ", ".join(f'("{name}", cfg!(feature = "{name}"))' for name in library.features)
        module.write_text(f"{(PROBES / 'note.rs').read_text()}const FEATURES: &[(&str, bool)] = &[{features}];\n")
        # A program of the package may compile the library's files a second time, as modules of its own.
        programs = [*(root / library.folder).glob("src/main.rs"), *(root / library.folder).glob("src/bin/*.rs")]
        for crate_root in (root / crate.root.file, *programs):
            text = _STRICT_LINT.sub(r"\1allow(", crate_root.read_text(errors="replace"))
            _overwrite(crate_root, f'{text}\n#[path = r#"{module}"#] mod upnotch_note;\n')
    for folder in {"", *(library.folder for library in libraries)}:
        if (manifest := root / folder / crates.MANIFEST).is_file():
            _overwrite(manifest, _STRICT_LINT_IN_MANIFEST.sub('"allow"', manifest.read_text(errors="replace")))


def _overwrite(file: Path, text: str) -> None:
    """Put a new file in this one's place. It may be a link to something outside the copy."""
    file.unlink()
    file.write_text(text, newline="")


def _spec(expression: str) -> str:
    return f"(&&&&UpnotchProbe(&{expression})).upnotch_spec()"


def _site_edits(number: int, site: Site) -> Iterator[_Edit]:
    specs = ", ".join(_spec(name or "()") for name in site.names)
    noting = f"if upnotch_entered.is_noted {{ {_PROBES} {_MODULE}::write({number}, &[{specs}]); }}"
    yield _Edit(site.file, site.offset, site.offset, f" let upnotch_entered = {_MODULE}::enter(); {noting}")
    if site.const_offset is not None:
        yield _Edit(site.file, site.const_offset, site.const_offset + len("const"), "")


def _note_impls(library: Library) -> Iterator[_Edit]:
    """Yield the edits by which the library's own types can be written down. Each goes after its type."""
    values = Values(library.api)
    for path, definition in library.api.own_types.items():
        own, item = Type(path), definition.item
        body = _of_plain_value(own, library.api, values) if values.plain(own) else _of_constant(own, library.api)
        if body:
            text = library.api.crate.texts[definition.module.file]
            conditions = (each for each in item.attributes if words_of(each[2:3]) == ("cfg",))
            attributes = " ".join(text[each[0].start : each[-1].end] for each in conditions)
            impl = f"impl {_MODULE}::Note for {item.name} {{ fn note(&self) -> {_MODULE}::Spec {{ {body} }} }}"
            yield _Edit(definition.module.file, item.end, item.end, f" {attributes} {impl}")


def _of_plain_value(own: Type, api: Api, values: Values) -> str:
    members = [name for name, _ in values.members(own)]
    if api.variants(own):
        arms = "".join(f'Self::r#{name} {{ .. }} => "{place}", ' for place, name in enumerate(members))
        return f"(match *self {{ {arms}}}).into()"
    is_packed = "packed" in api.own_types[own.name].item.code
    fields = (_spec(f"{{ self.{name} }}" if is_packed else f"self.{name}") for name in map(member, members))
    return f"{_PROBES} {_MODULE}::record(&[{', '.join(fields)}])"


def _of_constant(own: Type, api: Api) -> str:
    """Return the code that tells which of the crate's constants an object is, or "" if its type has none."""
    item = api.own_types[own.name].item
    known = [each.expression for each in api.own_constants if each.type == own and each.is_certain]
    if not known or signatures.declared_generics(item) or signatures.lifetimes(item):
        return ""
    # Another `impl PartialEq` may be for another type on the right, or only in some builds.
    is_same = "PartialEq::eq" if "PartialEq" in signatures.derived_traits(item) else f"{_MODULE}::has_same_bytes"
    tests = []
    for expression in known:
        inside = re.sub(rf"(?<![\w:]){api.crate.name}::", "crate::", expression)
        tests.append(f'if {is_same}(self, &{inside}) {{ return {_MODULE}::constant("{expression}"); }}')
    return f"{' '.join(tests)} {_MODULE}::unknown_value::<Self>()"
