"""What a JavaScript project has installed, and what its tools say."""

import re
from collections.abc import Sequence
from pathlib import Path

from upnotch.core.errors import UsageError

DOES_NOT_COMPILE = re.compile(r"Transform failed|Failed to parse source|Parse fail(ure|ed)|PARSE_ERROR")
_INSTALLERS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}


def _upwards(root: Path, folder: str) -> list[Path]:
    return [root / parent for parent in (Path(folder), *Path(folder).parents)]


def is_installed(root: Path, folder: str, package: str) -> bool:
    return any((place / "node_modules" / package / "package.json").is_file() for place in _upwards(root, folder))


def require_vitest(root: Path, folder: str, carry: Sequence[str]) -> None:
    places = _upwards(root, folder)
    if is_installed(root, folder, "vitest"):
        if not any("node_modules" in pattern for pattern in carry):
            raise UsageError('The checkouts need vitest. Add "node_modules/" to `carry` in upnotch.toml.')
    elif any((place / ".pnp.cjs").exists() for place in places):
        raise UsageError(
            "This project is installed with Yarn's Plug'n'Play, and upnotch needs a node_modules folder. "
            "Run `YARN_NODE_LINKER=node-modules yarn install`, and try again."
        )
    else:
        tools = (tool for place in places for lock, tool in _INSTALLERS.items() if (place / lock).exists())
        raise UsageError(
            f"vitest is not installed: no node_modules folder for {root / folder} has it. "
            f"Run `{next(tools, 'npm')} install` there, and try again."
        )
