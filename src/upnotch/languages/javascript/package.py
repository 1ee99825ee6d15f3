"""Reads a package.json, and spells its scripts out as commands that need no package manager.

`upnotch init` puts these commands into the config, and they later run in a sandbox with no network. A package manager
would try to check or fetch something there.
"""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from upnotch.core.errors import UsageError

# This matches a call of another script, such as `npm run -s types -- --pretty`.
_SCRIPT_CALL = re.compile(
    r"(?:npm run(?:-script)?|(?:pnpm|yarn|bun)(?: run)?|node --run|npm(?= test))(?: -s| --silent)? "
    r"(?P<script>\S+)(?: --)?(?P<arguments>.*)"
)
# This matches what stands before an installed program, such as `npx ` or `pnpm exec -- `.
_PROGRAM_LAUNCHER = re.compile(r"^(?:npx|(?:pnpm|yarn|npm) exec)(?: --)? (?!-)")
# This matches a JSON value that names a module, such as "./dist/index.mjs", and no key.
_MODULE_VALUE = re.compile(r'"(?:\./)?([^"]+\.[cm]?[jt]sx?)"(?!:)')
_TYPE_DECLARATIONS = re.compile(r"\.d\.[cm]?ts$")
# Scripts may call each other in a circle, so they are followed only this deep.
_DEEPEST_SCRIPT = 5


class Package(NamedTuple):
    """A folder with a package.json, and what that file holds."""

    # The folder has a final slash, and is empty for the repository's root.
    folder: str
    fields: dict[str, Any]

    @classmethod
    def read(cls, root: Path, folder: str) -> "Package":
        try:
            fields = json.loads((root / folder / "package.json").read_text(encoding="utf-8-sig", errors="replace"))
        except ValueError as error:
            raise UsageError(f"{folder}package.json is not JSON: {error}. Correct it.") from None
        return cls(folder, fields if isinstance(fields, dict) else {})

    @property
    def name(self) -> str:
        return str(self.fields.get("name", ""))

    def table(self, key: str) -> dict[str, str]:
        """Return a table such as `scripts` or `dependencies`. It is empty where the file has no such table."""
        table = self.fields.get(key)
        return {name: str(value) for name, value in table.items()} if isinstance(table, dict) else {}

    @property
    def entries(self) -> list[str]:
        """The files that an import of the package may load, from the repository's root."""
        # `exports` may be nested to any depth, so the paths are picked out of its JSON text.
        text = json.dumps([self.fields.get(key) for key in ("exports", "main", "module")])
        return [self.folder + file for file in _MODULE_VALUE.findall(text) if not _TYPE_DECLARATIONS.search(file)]

    def steps(self, script: str, depth: int = 0) -> list[str]:
        """Return the commands that a script joins with `&&`. A call of another script becomes that script's steps."""
        scripts = self.table("scripts")
        steps: list[str] = []
        for part in scripts.get(script, "").split("&&"):
            step = part.strip()
            call = _SCRIPT_CALL.fullmatch(step)
            if call and scripts.get(call["script"], "").strip() and depth < _DEEPEST_SCRIPT:
                steps += self.steps(call["script"], depth + 1)
                steps[-1] += call["arguments"]
            elif step:
                steps.append(_PROGRAM_LAUNCHER.sub("", step))
        return steps

    def command(self, *scripts: str) -> str:
        """Return the command of the first of these scripts that the package has, or an empty string."""
        for script in scripts:
            if steps := self.steps(script):
                return " && ".join(steps)
        return ""
