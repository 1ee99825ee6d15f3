"""Finds the files that a Rust item names: those of `mod x;`, and those that it includes.

upnotch asks this of the items that are compiled only for tests. Their files belong to the tests, so no change may edit
them.
"""

import posixpath
import re
from collections.abc import Collection, Iterator

from upnotch.languages.rust.syntax.headers import ItemType
from upnotch.languages.rust.syntax.items import Item, attribute_content
from upnotch.languages.rust.syntax.tokens import words_of

# Such as `include_str ! ( "data.txt"`, in words with spaces between them.
_INCLUDE_CALL = re.compile(r'\b(?P<macro>include\w*) ! \( "(?P<path>[^"]+)"')
# The modules of these files are beside them, and not in a folder of the file's name.
_FILES_THAT_OWN_THEIR_FOLDER = ("mod.rs", "lib.rs", "main.rs")


def named_files(path: str, item: Item, existing: Collection[str]) -> Iterator[str]:
    """Yield the files among `existing` that an item of the file at `path` names, and the folder of a `mod x;`.

    A folder ends in a slash.
    """
    for call in _INCLUDE_CALL.finditer(" ".join(item.words)):
        included = posixpath.normpath(posixpath.join(posixpath.dirname(path), call["path"]))
        # A test may read source code as mere text, which does not make that a file of the tests.
        is_source_as_text = call["macro"] != "include" and call["path"].endswith(".rs")
        if included in existing and not is_source_as_text:
            yield included
    # A module with no body in braces is a `mod x;`.
    if item.type is ItemType.MODULE and item.body_start is None:
        yield from _module_files(path, item, existing)


def _module_files(path: str, module: Item, existing: Collection[str]) -> list[str]:
    """Return the file of a `mod x;` in the file at `path`, and the folder that holds the submodules of `x`.

    A module with `#[path]` gets no folder. The list is empty if its file is not among `existing`.
    """
    folder = posixpath.dirname(path)
    written_path = _path_attribute(module)
    has_path = written_path is not None
    if (has_path and not module.enclosing_names) or posixpath.basename(path) in _FILES_THAT_OWN_THEIR_FOLDER:
        starts = [folder]
    else:
        # The root of a crate may have any name, and keeps its modules beside it as `mod.rs` does.
        starts = [path.removesuffix(".rs"), folder]
    last_part = module.name if written_path is None else written_path
    for start in starts:
        # `enclosing_names` are the modules around it in this file. `mod a { mod x; }` is looked for at `a/x.rs`.
        place = posixpath.normpath(posixpath.join(start, *module.enclosing_names, last_part))
        files = [file for file in (place, f"{place}.rs", f"{place}/mod.rs") if file in existing]
        if files:
            return files if has_path else [*files, f"{place}/"]
    return []


def _path_attribute(module: Item) -> str | None:
    """Return `x.rs` for a module with `#[path = "x.rs"]`."""
    for attribute in module.attributes:
        match words_of(attribute_content(attribute)):
            case ("path", "=", literal, *_):
                return literal.strip('"')
    return None
