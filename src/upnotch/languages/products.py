"""Recognises what a build has made, and finds the usual command that makes it.

Such a file is called a product. It is not tracked as a rule, so a fresh checkout lacks it, and a copy would never show
an edit of its source. So upnotch looks for the build that makes it. A path is `in PRODUCT_FOLDERS` if it lies below a
folder such as dist/ or target/.
"""

import shlex
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from upnotch import languages
from upnotch.languages.build_tools import Product
from upnotch.languages.source_files import PRODUCT_FOLDERS, Trait, is_compiled


def can_be_built(sources: Collection[str]) -> bool:
    """Whether any of the files is of a sort that is compiled or bundled."""
    suffixes = languages.suffixes(Trait.COMPILED, Trait.BUNDLED)
    return any(path.endswith(suffixes) for path in sources)


def looks_built(root: Path, path: str) -> bool:
    """Whether an untracked file is code that a build has made."""
    is_bundle = path.endswith((*languages.suffixes(Trait.BUNDLED), ".wasm")) and path in PRODUCT_FOLDERS
    return is_bundle or is_compiled(root / path)


def holds_product(root: Path, path: str) -> bool:
    """Whether this untracked file, or something in this folder, is code that a build has made."""
    place = root / path
    files = (file for file in (place, *place.rglob("*")) if "node_modules" not in file.parts)
    return any(looks_built(root, str(file.relative_to(root))) for file in files)


def is_product_argument(word: str) -> bool:
    """Whether a command's argument names something that a build makes, as `dist/cli.js` does.

    It has to lie in a product folder, and to end in a suffix that some language builds, such as `.js` or `.jar`.
    """
    return word in PRODUCT_FOLDERS and any(
        word.endswith(tools.product_suffixes) for tools in languages.all_build_tools()
    )


def recipe(root: Path, tracked: Collection[str], path: str) -> str:
    """Return the usual command that makes this file or folder, going by the nearest manifest above it.

    A manifest is a file such as Cargo.toml or package.json.
    An empty path asks for the build of the repository's root. The command is empty where no language knows one.
    """
    folders = PurePosixPath(path).parents if path else [PurePosixPath()]
    for folder in folders:
        prefix = f"{folder}/" if folder.name else ""
        product = Product(root, tracked, prefix, PurePosixPath(path.removeprefix(prefix)))
        for tools in languages.all_build_tools():
            if tools.recipe and (command := tools.recipe(product)):
                return f"cd {shlex.quote(str(folder))} && {command}" if prefix else command
    return ""
