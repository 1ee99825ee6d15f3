"""How `node_modules` folders are stored.

Such a folder has to work in any checkout, and is too large to copy often. This module knows its layout as files, and
the names of the caches that tools keep in it. It knows nothing else of JavaScript.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

# Vite, vitest, TypeScript and others keep caches in these folders of node_modules. They are never copied from the
# user's tree, and never outlast a use of a checkout.
SCRATCH = (".cache", ".tmp", ".vite", ".vite-temp", ".vitest", ".vitest-cache", ".experimental-vitest-cache")
# This finds "/node_modules/.vite/" in "app/node_modules/.vite/deps.json".
_SCRATCH_FOLDER = re.compile(rf"(?:^|/)node_modules/(?:{'|'.join(map(re.escape, SCRATCH))})/")
# This matches "app/node_modules/" in "app/node_modules/a/node_modules/b/index.js".
_OUTERMOST_FOLDER = re.compile(r"(?:.*?/)??node_modules/")
_REFUSED_WRITE = re.compile(r"(?im)^(?=.*node_modules/).*(EROFS|read-only file system)")
# A folder with more files than this is worth a mount. Each mount costs every command a little, and a workspace has
# many folders that hold only a few links.
_MOST_FILES_TO_COPY = 200


def top(path: str) -> str:
    """Return the outermost node_modules folder that a path is in, with its slash. It is empty if there is none."""
    # Most paths are ruled out by this, which is quicker than the pattern.
    if "node_modules/" not in path:
        return ""
    match = _OUTERMOST_FOLDER.match(path)
    return match[0] if match else ""


def is_scratch(path: str) -> bool:
    """Whether the path is in a tool's cache, right inside the outermost node_modules folder."""
    if "node_modules/." not in path:
        return False
    match = _SCRATCH_FOLDER.search(path)
    return match is not None and match.start() < len(top(path))


def large(paths: Iterable[str]) -> list[str]:
    """Return the node_modules folders that hold so many of these `paths` that a mount is better than a copy."""
    file_counts = Counter(map(top, paths))
    return [folder for folder, files in file_counts.items() if folder and files > _MOST_FILES_TO_COPY]


def shows_refused_write(output: str) -> bool:
    """Whether a command has tried to write into a mounted node_modules folder, as `vitest --typecheck` does."""
    return bool(_REFUSED_WRITE.search(output))


def relocate(root: Path, path: str, copy: Path) -> None:
    """Mend `copy`, a copy of the installed file `root / path`, so that it no longer leads into the tree at `root`.

    A link or a launcher script that leads there gets a relative path, which works in whichever checkout it is put in.
    """
    source = root / path
    if copy.is_symlink():
        target = Path(os.path.realpath(source))
        copy.unlink()
        copy.symlink_to(os.path.relpath(target, source.parent) if target.is_relative_to(root) else target)
    elif source.parent.name == ".bin":
        script = copy.read_bytes()
        # pnpm's launchers spell out NODE_PATH. They also set `basedir` to the folder that they are in.
        if b"\nbasedir=" in script:
            way_to_root = os.path.relpath(root, source.parent)
            copy.write_bytes(script.replace(os.fsencode(f"{root}/"), f"$basedir/{way_to_root}/".encode()))
