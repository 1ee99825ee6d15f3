"""`init --kernel`: adds a Rust kernel with its harness to the repository, and a target for it to upnotch.toml."""

import os
import re
import shlex
import subprocess
import tomllib
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec

from upnotch import languages
from upnotch.core import config_file
from upnotch.core.config import CONFIG_FILE, DEFAULT_TARGET, HARNESS_FILE, Config
from upnotch.core.errors import UsageError
from upnotch.languages.rust.language import CARGO
from upnotch.repo.git import Git
from upnotch.repo.patterns import literal
from upnotch.setup import targets
from upnotch.setup.detect import Found
from upnotch.setup.drafts import RUNNER
from upnotch.setup.init import render, write_files

_FILES = (
    *("kernel.rs", "program.md", "Cargo.toml", "Cargo.lock", ".cargo/config.toml"),
    *("harness/reference.rs", "harness/inputs.rs", RUNNER, "harness/lib.rs", "harness/build.rs"),
)
# Forbidden and not just denied, or the kernel could allow them again.
_LINT = "cargo clippy --lib --quiet -- -F warnings -F clippy::all"
# What another target's settings, inherited from the top of upnotch.toml, would spoil.
_UNSET: dict[str, Any] = {
    "unfreeze": [],
    "allow_new_tests": False,
    "gates": {"typecheck": "", "lint": "", "test": "", "quick_test": ""},
    "oracle": {"command": ""},
}


def add(git: Git, name: str, goal: str | None, guard: str | None) -> tuple[Found, list[str]]:
    """Return the target, and the files written. Nothing is written until all is known to fit."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,39}", name):
        raise UsageError(f"{name!r} cannot name a kernel. Use up to 40 letters, digits and dashes, a letter first.")
    CARGO.version(git.root, os.environ)
    text, earlier = targets.read(git.root)
    if name.lower() in (known.lower() or DEFAULT_TARGET for known in earlier):
        raise UsageError(f"{CONFIG_FILE} has a target {name} already. Choose another name.")
    folder = _place(git, name)
    has_clippy = not subprocess.run(["cargo", "clippy", "--version"], cwd=git.root, capture_output=True).returncode
    table = _table(name, folder, goal, guard, has_clippy)
    if "" in earlier and earlier[""].sandbox != Config().sandbox:
        table["sandbox"] = earlier[""].sandbox
    text = targets.with_target(text, name, table, _UNSET)
    found = Found(config_file.parse(text.encode(), name)[1], "Rust", [f"{folder}/{RUNNER}"])

    names = {"name": name, "folder": folder, "up": "../" * len(folder.parts), "config": found.config}
    files = {str(folder / file): render(f"kernel/{PurePosixPath(file).name}.jinja", **names) for file in _FILES}
    if os.path.lexists(git.root / HARNESS_FILE):
        found.notes.append(f"Kept your {HARNESS_FILE}.")
    else:
        files[HARNESS_FILE] = render("HARNESS.md.jinja")
    files[CONFIG_FILE] = text
    write_files(git, files, found)

    if "" in earlier:
        found.notes.append(f"Your earlier config is now the target `{DEFAULT_TARGET}`, which needs no --target.")
    found.notes.append(
        f"It runs as it is, on a placeholder. For your own kernel, rewrite kernel.rs, harness/reference.rs and "
        f"harness/inputs.rs in {folder} first."
    )
    found.warnings += _warnings(git, found.config, folder)
    return found, list(files)


def _table(name: str, folder: PurePosixPath, goal: str | None, guard: str | None, has_clippy: bool) -> dict[str, Any]:
    there, source = f"cd {shlex.quote(str(folder))} && ", str(folder / "kernel.rs")
    gates = {"build": there + "cargo build --release --quiet", "lint": (there + _LINT) * has_clippy, "test": guard}
    return {
        "goal": goal or f"Make the {name} kernel faster",
        "scope": [literal(source)],
        "frozen": [literal(f"{folder}/harness/")],
        # A folder with a name like `bench` is frozen as a whole.
        **({"unfreeze": [literal(source)]} if languages.paths(Config()).frozen(source) else {}),
        "program": str(folder / "program.md"),
        "gates": {step: command for step, command in gates.items() if command},
        "measure": {"kind": "kernel", "command": f"target/release/kernel-{name}"},
        "decide": {"tie_pct": 3.0},
    }


def _warnings(git: Git, config: Config, folder: PurePosixPath) -> Iterator[str]:
    if not config.gates.lint:
        yield "There is no lint gate, as `cargo clippy` does not run. `rustup component add clippy` installs it."
    if config.guards or config.goal_value is not None:
        yield (
            f"The kernel inherits [guards] or `goal_value` from the top of {CONFIG_FILE}. "
            "Unless they are meant for it, move them into the other targets."
        )
    if git.using(GIT_LITERAL_PATHSPECS="0").ok("check-ignore", "--quiet", str(folder / RUNNER)):
        yield f"git ignores {folder}, so `baseline` will not find it. Add it with `git add --force {folder}`."


def _place(git: Git, name: str) -> PurePosixPath:
    """A new folder that no workspace's `members` takes for its own, which would break the project's build."""
    manifests = [path for path in map(PurePosixPath, git.paths("ls-files")) if path.name == "Cargo.toml"]
    members = [path.parent / pattern for path in manifests for pattern in _members(git.root / path)]

    def is_free(path: PurePosixPath) -> bool:
        if os.path.lexists(git.root / path):
            return (git.root / path).is_dir() and not (git.root / path).is_symlink()
        return not any(_matches(path.parts, member.parts) for member in members)

    for parent in ("kernels", "upnotch-kernels", *(str(path.parent / "kernels") for path in manifests)):
        folder = PurePosixPath(parent, name)
        if (git.root / folder / RUNNER).exists():
            raise UsageError(f"{folder} holds a kernel already. Put its target back in {CONFIG_FILE}, or move it away.")
        new = [*folder.parents[:-1], folder, folder / "harness"]
        if not os.path.lexists(git.root / folder) and all(map(is_free, new)):
            return folder
    raise UsageError(f"kernels/{name} is taken, or a workspace's `members` would claim it. Choose another name.")


def _matches(path: tuple[str, ...], pattern: tuple[str, ...]) -> bool:
    if pattern[:1] == ("**",):
        return any(_matches(path[n:], pattern[1:]) for n in range(len(path) + 1))
    return fnmatch(path[0], pattern[0]) and _matches(path[1:], pattern[1:]) if path and pattern else path == pattern


def _members(manifest: Path) -> list[str]:
    try:
        workspace = tomllib.loads(manifest.read_text(encoding="utf-8-sig")).get("workspace", {})
        return msgspec.convert(workspace.get("members", []), list[str])
    except (OSError, ValueError, AttributeError, msgspec.ValidationError):
        return []  # such as a test's fixture, which no build reads
