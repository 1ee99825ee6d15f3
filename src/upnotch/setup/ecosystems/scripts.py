"""A package.json, and its scripts as commands that need no package manager: those check or fetch on the network."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from upnotch.core.errors import UsageError

_CALLS = re.compile(
    r"(?:npm run(?:-script)?|(?:pnpm|yarn|bun)(?: run)?|node --run|npm(?= test))(?: -s| --silent)? (\S+)(?: --)?(.*)"
)
_EXECUTES = re.compile(r"^(?:npx|(?:pnpm|yarn|npm) exec)(?: --)? (?!-)")
_DEEPEST = 5


@dataclass
class Package:
    # With a final slash. Empty for the repository's root.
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
        found = self.fields.get(key)
        return {name: str(value) for name, value in found.items()} if isinstance(found, dict) else {}

    @property
    def needs(self) -> set[str]:
        return {name for key in ("dependencies", "devDependencies", "peerDependencies") for name in self.table(key)}

    @property
    def entries(self) -> list[str]:
        """The files that an import of the package may load, from the repository's root."""
        text = json.dumps([self.fields.get(key) for key in ("exports", "main", "module")])
        files = re.findall(r'"(?:\./)?([^"]+\.[cm]?[jt]sx?)"(?!:)', text)
        return [self.folder + file for file in files if not re.search(r"\.d\.[cm]?ts$", file)]

    def steps(self, script: str, depth: int = 0) -> list[str]:
        """The commands that a script joins with `&&`, with those of the scripts that it calls in their place."""
        scripts, found = self.table("scripts"), list[str]()
        for step in filter(None, map(str.strip, scripts.get(script, "").split("&&"))):
            called = _CALLS.fullmatch(step)
            if called and scripts.get(called[1], "").strip() and depth < _DEEPEST:
                found += self.steps(called[1], depth + 1)
                found[-1] += called[2]
            else:
                found.append(_EXECUTES.sub("", step))
        return found

    def command(self, *scripts: str) -> str:
        """Of the first of these that the package has."""
        return " && ".join(next(filter(None, map(self.steps, scripts)), []))
