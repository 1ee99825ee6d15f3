"""What a JavaScript project has installed, and how its tools say that code does not compile.

upnotch measures in checkouts of its own, which lack what git ignores. The config's `carry` lists the ignored files to
bring along, and has to name node_modules.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from upnotch.core.errors import UsageError

# These are the words for a syntax error in vite and in the compilers that it uses.
DOES_NOT_COMPILE = re.compile(r"Transform failed|Failed to parse source|Parse fail(ure|ed)|PARSE_ERROR")
_INSTALLER_BY_LOCK_FILE = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}


def is_installed(root: Path, folder: str, package: str) -> bool:
    """Whether code in this folder of the repository would find the package in a node_modules folder."""
    return any((place / "node_modules" / package / "package.json").is_file() for place in _up_to_root(root, folder))


def require_vitest(root: Path, folder: str, carry: Sequence[str]) -> None:
    """Raise `UsageError` unless vitest is installed for this folder, and `carry` takes it into the checkouts."""
    if is_installed(root, folder, "vitest"):
        if not any("node_modules" in pattern for pattern in carry):
            raise UsageError('The checkouts need vitest. Add "node_modules/" to `carry` in upnotch.toml.')
        return
    places = _up_to_root(root, folder)
    if any((place / ".pnp.cjs").exists() for place in places):
        raise UsageError(
            "This project is installed with Yarn's Plug'n'Play, and upnotch needs a node_modules folder. "
            "Run `YARN_NODE_LINKER=node-modules yarn install`, and try again."
        )
    raise UsageError(
        f"vitest is not installed: no node_modules folder for {root / folder} has it. "
        f"Run `{_installer(places)} install` there, and try again."
    )


def _installer(places: Sequence[Path]) -> str:
    """Return the package manager whose lock file comes first in these folders."""
    for place in places:
        for lock_file, installer in _INSTALLER_BY_LOCK_FILE.items():
            if (place / lock_file).exists():
                return installer
    return "npm"


def _up_to_root(root: Path, folder: str) -> list[Path]:
    """Return a folder of the repository and those above it, the nearest first."""
    return [root / parent for parent in (Path(folder), *Path(folder).parents)]
