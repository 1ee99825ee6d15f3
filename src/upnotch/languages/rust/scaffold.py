"""Plans a new Rust kernel for `init --kernel`: its folder, its files, and the settings of its target.

A *kernel* is one hot function in a package of its own, with a harness that checks its answers against a reference and
times it. A *target* is one named set of settings in upnotch.toml. Nothing is written here: the caller writes what the
returned `Scaffold` describes.
"""

import functools
import os
import shlex
import subprocess
import tomllib
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec

from upnotch.core.config import CONFIG_FILE, Config
from upnotch.core.errors import UsageError
from upnotch.languages.rust.builds import CARGO
from upnotch.languages.scaffolding import Scaffold, Scaffolding, ScaffoldRequest, render
from upnotch.repo.git import Git
from upnotch.repo.patterns import literal

_TEMPLATES = Path(__file__).with_name("kernel_templates")
_RUNNER = "harness/runner.rs"
_FILES = (
    *("kernel.rs", "program.md", "Cargo.toml", "Cargo.lock", ".cargo/config.toml"),
    *("harness/reference.rs", "harness/inputs.rs", _RUNNER, "harness/lib.rs", "harness/build.rs"),
    *("harness/checks.rs", "harness/guard_pages.rs", "harness/old_cpu.rs"),
)
# The warnings are forbidden and not just denied, or the kernel could allow them again.
_LINT = "cargo clippy --lib --quiet -- -F warnings -F clippy::all"
# A change whose time is within this many percent of the code before it is kept if it is simpler. The kernel's
# program.md says so.
_TIE_PERCENT = 3.0


def _plan(request: ScaffoldRequest) -> Scaffold:
    """Return the new kernel's settings, with the functions that later give its files and the warnings for the user."""
    git = request.git
    # This refuses a cargo that does not work.
    CARGO.version(git.root, os.environ)
    folder = _choose_folder(git, request.name)
    return Scaffold(
        table=_target_table(request, folder),
        benchmark_file=str(folder / _RUNNER),
        files=functools.partial(_files, request.name, folder),
        note=(
            "It runs as it is, on a placeholder. For your own kernel, rewrite kernel.rs, harness/reference.rs and "
            f"harness/inputs.rs in {folder} first."
        ),
        warnings=functools.partial(_warnings, git, folder),
    )


SCAFFOLDING = Scaffolding(_plan, marker_file=_RUNNER, often_ignored=("Cargo.lock", ".cargo/config.toml"))


def _target_table(request: ScaffoldRequest, folder: PurePosixPath) -> dict[str, Any]:
    """Return the kernel's settings. An experiment may edit only kernel.rs, and the harness is frozen against edits."""
    # `literal` turns a path into a gitignore pattern that matches only that path.
    source = str(folder / "kernel.rs")
    table: dict[str, Any] = {
        "goal": request.goal or f"Make the {request.name} kernel faster",
        "scope": [literal(source)],
        "frozen": [literal(f"{folder}/harness/")],
    }
    # By default a folder with a name like `bench` is frozen as a whole, so kernel.rs then needs an exception.
    if request.is_frozen(source):
        table["unfreeze"] = [literal(source)]
    return table | {
        "program": str(folder / "program.md"),
        "gates": _gates(request, folder),
        "measure": {"kind": "kernel", "command": f"target/release/kernel-{request.name}"},
        "decide": {"tie_pct": _TIE_PERCENT},
    }


def _gates(request: ScaffoldRequest, folder: PurePosixPath) -> dict[str, str]:
    """Return the commands that each change has to pass. `request.guard` is the test command that the user has given."""
    enter = f"cd {shlex.quote(str(folder))}"
    gates = {"build": f"{enter} && cargo build --release --quiet"}
    clippy = subprocess.run(["cargo", "clippy", "--version"], cwd=request.git.root, capture_output=True)
    if clippy.returncode == 0:
        gates["lint"] = f"{enter} && {_LINT}"
    if request.guard:
        gates["test"] = request.guard
    return gates


def _files(name: str, folder: PurePosixPath, config: Config) -> dict[str, str]:
    """Return the text of each of the kernel's files, by its path from the repository's root."""
    variables = {"name": name, "folder": folder, "up": "../" * len(folder.parts), "config": config}
    return {
        str(folder / file): render(_TEMPLATES / f"{PurePosixPath(file).name}.jinja", **variables) for file in _FILES
    }


def _warnings(git: Git, folder: PurePosixPath, config: Config) -> list[str]:
    """Return what the user should know about the new kernel. `config` is its finished target."""
    warnings = []
    if not config.gates.lint:
        warnings.append(
            "There is no lint gate, as `cargo clippy` does not run. `rustup component add clippy` installs it."
        )
    # Guards limit further numbers, and `goal_value` is the value to reach. The kernel's own table sets neither.
    if config.guards or config.goal_value is not None:
        warnings.append(
            f"The kernel inherits [guards] or `goal_value` from the top of {CONFIG_FILE}. "
            "Unless they are meant for it, move them into the other targets."
        )
    # upnotch has git take paths literally, which `check-ignore` refuses to do.
    if git.using(GIT_LITERAL_PATHSPECS="0").ok("check-ignore", "--quiet", str(folder / _RUNNER)):
        warnings.append(
            f"git ignores {folder}, so `baseline` will not find it. Add it with `git add --force {folder}`."
        )
    return warnings


def _choose_folder(git: Git, name: str) -> PurePosixPath:
    """Return a new folder for the kernel that no `members` pattern of a Cargo workspace matches.

    A workspace that took the folder for a member would no longer build.
    """
    manifests = [path for path in map(PurePosixPath, git.paths("ls-files")) if path.name == "Cargo.toml"]
    members = [path.parent / pattern for path in manifests for pattern in _member_patterns(git.root / path)]

    def is_usable(path: PurePosixPath) -> bool:
        """Whether the path is a real folder already, or can be made without matching a workspace's `members`."""
        if os.path.lexists(git.root / path):
            return (git.root / path).is_dir() and not (git.root / path).is_symlink()
        return not any(_matches(path.parts, member.parts) for member in members)

    for parent in ("kernels", "upnotch-kernels", *(str(path.parent / "kernels") for path in manifests)):
        folder = PurePosixPath(parent, name)
        if (git.root / folder / _RUNNER).exists():
            raise UsageError(f"{folder} holds a kernel already. Put its target back in {CONFIG_FILE}, or move it away.")
        needed = [*folder.parents[:-1], folder, folder / "harness"]
        if not os.path.lexists(git.root / folder) and all(map(is_usable, needed)):
            return folder
    raise UsageError(f"kernels/{name} is taken, or a workspace's `members` would claim it. Choose another name.")


def _matches(path: Sequence[str], pattern: Sequence[str]) -> bool:
    """Whether the parts of a path match those of a glob, in which `**` stands for any number of folders."""
    if not pattern:
        return not path
    if pattern[0] == "**":
        return any(_matches(path[skipped:], pattern[1:]) for skipped in range(len(path) + 1))
    return bool(path) and fnmatch(path[0], pattern[0]) and _matches(path[1:], pattern[1:])


def _member_patterns(manifest: Path) -> list[str]:
    """Return the `members` of the workspace that a Cargo.toml declares, if it does."""
    try:
        workspace = tomllib.loads(manifest.read_text(encoding="utf-8-sig")).get("workspace", {})
        return msgspec.convert(workspace.get("members", []), list[str])
    except (OSError, ValueError, AttributeError, msgspec.ValidationError):
        # A broken manifest may be a test's fixture, which no build reads.
        return []
