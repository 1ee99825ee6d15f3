"""Installed JavaScript packages: a node_modules folder has to work in any checkout, and is too large to copy often."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

# What vite, vitest, TypeScript and others write there. It is never carried, and never lasts.
SCRATCH = (".cache", ".tmp", ".vite", ".vite-temp", ".vitest", ".vitest-cache", ".experimental-vitest-cache")
_SCRATCH = re.compile(rf"(?:^|/)node_modules/(?:{'|'.join(map(re.escape, SCRATCH))})/")
_TOP = re.compile(r"(?:.*?/)??node_modules/")
# Each mount costs every command a little, and a workspace has many folders that hold only a few links.
_LARGE = 200


def top(path: str) -> str:
    """The outermost node_modules folder that a path is in, with its slash. Empty if there is none."""
    return found[0] if "node_modules/" in path and (found := _TOP.match(path)) else ""


def is_scratch(path: str) -> bool:
    return "node_modules/." in path and bool((found := _SCRATCH.search(path)) and found.start() < len(top(path)))


def large(paths: Iterable[str]) -> list[str]:
    return [folder for folder, files in Counter(map(top, paths)).items() if folder and files > _LARGE]


def relocate(root: Path, path: str, copy: Path) -> None:
    """Make the copy of an installed file lead to the checkout that it is in, where it led to the tree at `root`."""
    source = root / path
    if copy.is_symlink():
        target = Path(os.path.realpath(source))
        copy.unlink()
        copy.symlink_to(os.path.relpath(target, source.parent) if target.is_relative_to(root) else target)
    elif source.parent.name == ".bin" and b"\nbasedir=" in (script := copy.read_bytes()):
        # pnpm's launchers spell out NODE_PATH.
        up = os.path.relpath(root, source.parent)
        copy.write_bytes(script.replace(os.fsencode(f"{root}/"), f"$basedir/{up}/".encode()))
