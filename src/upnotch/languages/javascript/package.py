"""Reads a package.json: its entries, its scripts, and the members of its workspace."""

import contextlib
import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from upnotch.core.errors import UsageError
from upnotch.languages.javascript import scripts

# This matches a JSON value that names a module, such as "./dist/index.mjs", and no key.
_MODULE_VALUE = re.compile(r'"(?:\./)?([^"]+\.[cm]?[jt]sx?)"(?!:)')
_TYPE_DECLARATIONS = re.compile(r"\.d\.[cm]?ts$")
# This finds a pattern in the list of packages in pnpm-workspace.yaml, such as `  - "packages/*"`.
_LISTED_PATTERN = re.compile(r"""(?m)^\s*-\s*["']?([\w.*/-]+)["']?\s*(?:#.*)?$""")


class Package(NamedTuple):
    """A folder with a package.json, and what that file holds."""

    # The folder has a final slash, and is empty for the repository's root.
    folder: str
    fields: dict[str, Any]
    # This is the repository's root in the user's working tree.
    root: Path = Path()

    @classmethod
    def read(cls, root: Path, folder: str) -> "Package":
        try:
            fields = json.loads((root / folder / "package.json").read_text(encoding="utf-8-sig", errors="replace"))
        except ValueError as error:
            raise UsageError(f"{folder}package.json is not JSON: {error}. Correct it.") from None
        return cls(folder, fields if isinstance(fields, dict) else {}, root)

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

    @property
    def needs(self) -> set[str]:
        """The names of the packages that it needs, to run or for its development."""
        return {*self.table("dependencies"), *self.table("devDependencies")}

    def members(self) -> list["Package"]:
        """Return the packages of the workspace that this one heads, each after those that it needs."""
        listed = self.fields.get("workspaces") or []
        patterns = listed.get("packages", []) if isinstance(listed, dict) else listed
        if (pnpm_file := self.root / self.folder / "pnpm-workspace.yaml").is_file():
            patterns = _LISTED_PATTERN.findall(pnpm_file.read_text("utf-8-sig", "replace"))
        unsorted: list[Package] = []
        for pattern in patterns:
            # A fixture's package.json may well be broken, and so may a pattern.
            with contextlib.suppress(UsageError, ValueError, NotImplementedError):
                for manifest in sorted((self.root / self.folder).glob(f"{pattern}/package.json")):
                    folder = manifest.parent.relative_to(self.root)
                    if "node_modules" not in folder.parts and manifest.parent != self.root / self.folder:
                        unsorted.append(Package.read(self.root, f"{folder}/"))
        return in_build_order(unsorted)

    def steps(self, script: str) -> list[str]:
        """Return the commands that a script joins with `&&`. A call of another script becomes that script's steps."""
        return [scripts.joined([step], self.folder) for step in scripts.spell_out(self, script)]

    def command(self, *names: str) -> str:
        """Return the command of the first of these scripts that the package has, or an empty string."""
        for name in names:
            if steps := scripts.spell_out(self, name):
                return scripts.joined(steps, self.folder)
        return ""


def in_build_order(packages: list[Package]) -> list[Package]:
    """Return the packages, each after those among them that it needs."""
    unsorted, ordered = list(packages), []
    while unsorted:
        waiting = {package.name for package in unsorted}
        # Packages may need each other in a circle, and then none is ready.
        ready = next((package for package in unsorted if not package.needs & waiting - {package.name}), unsorted[0])
        unsorted.remove(ready)
        ordered.append(ready)
    return ordered
