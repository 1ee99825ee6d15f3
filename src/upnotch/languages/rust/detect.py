"""Works out, for `upnotch init`, the config of a Rust package or workspace that has criterion benchmarks.

The config's *scope* is the files that an experiment may edit, and its *gates* are the commands that a change has to
pass. `carry` lists the files that git ignores and that upnotch's checkouts need all the same. A package is known by its
folder, which has a final slash and is empty for the repository's root.
"""

import posixpath
import shlex
from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from upnotch.core.config import Config, Gates, Measure
from upnotch.languages import layout
from upnotch.languages.detection import Detection, Project, leaving_out
from upnotch.languages.rust import crates
from upnotch.languages.rust.crates import Manifest

_IDEAS = Path(__file__).with_name("ideas.md")


def detect(project: Project) -> Detection | None:
    """Return a config for the benchmarks below the folder where `init` was started, or None if there are none.

    The scope is the source of the packages that the benchmarks use. Benchmarks elsewhere are left out. `init` tries the
    `fallback_tests` if the test gate fails as a whole, and the `quick_tests` as a part to run first if the gate is
    slow.
    """
    benches = crates.criterion_benches(project.root, project.tracked)
    files = [file for file in benches if file.startswith(project.start)]
    if not files:
        return None
    manifests = crates.manifests(project.root, project.tracked)
    config = Config(scope=["*"], measure=Measure(kind="criterion"))
    config = leaving_out(config, [file for file in benches if file not in files])
    with_code = _packages_with_code(project.editable(config, files), manifests)
    used = _used_packages({benches[file].folder for file in files}, with_code, manifests)
    measured = sorted(used & with_code)

    def cargo(verb: str, options: str = "") -> str:
        return _cargo_command(verb, measured, manifests, options)

    gates = Gates(
        build=cargo("build"),
        lint=cargo("clippy", " -- -D warnings"),
        test=_cargo_command("test", measured, manifests, whole_workspaces=True),
    )
    scope = [pattern for folder in measured for pattern in _scope(folder, manifests)]
    return Detection(
        replace(config, scope=scope, gates=gates, carry=_ignored_lock_files(project, used, manifests)),
        files,
        ideas=_IDEAS,
        fallback_tests=[command for command in (cargo("test"), cargo("test", " --tests")) if command != gates.test],
        quick_tests=[cargo("test", " --tests"), cargo("test", " --lib")],
    )


def _source_folder(folder: str, manifests: dict[str, Manifest]) -> str:
    """Return the folder that holds the root of a package's library, which is `src/` as a rule."""
    library = manifests[folder].get("lib", {}).get("path", "src/lib.rs")
    return crates.joined(folder, posixpath.dirname(library))


def _packages_with_code(editable: Collection[str], manifests: dict[str, Manifest]) -> set[str]:
    """Return the packages that have source which an experiment could edit."""
    sources = [path for path in editable if path.endswith(".rs")]
    return {
        folder for folder in manifests if any(path.startswith(_source_folder(folder, manifests)) for path in sources)
    }


def _used_packages(with_benchmarks: set[str], with_code: set[str], manifests: dict[str, Manifest]) -> set[str]:
    """Return the packages that have the benchmarks, and those in the repository that they need, directly or not."""
    used = set(with_benchmarks)
    # A package that only holds benchmarks names what it measures among its dev-dependencies.
    for folder in with_benchmarks - with_code:
        used |= crates.local_dependencies(folder, manifests, "dev-dependencies")
    unread = list(used)
    while unread:
        new = crates.local_dependencies(unread.pop(), manifests, "dependencies") - used
        used |= new
        unread += new
    return used


def _scope(folder: str, manifests: dict[str, Manifest]) -> list[str]:
    """Return the patterns of a package's source, without its build script, which can change how all is compiled."""
    sources = _source_folder(folder, manifests)
    # A library whose root lies beside Cargo.toml shares its folder with build.rs. One in `src/` does not.
    if sources == folder:
        return [f"/{folder}**/*.rs", f"!/{folder}build.rs"]
    # A gitignore pattern with a slash inside holds from the root only. A bare `src/` needs a leading one for that.
    return [layout.pattern(sources) if folder else f"/{sources}"]


def _ignored_lock_files(project: Project, packages: set[str], manifests: dict[str, Manifest]) -> list[str]:
    """Return patterns for the Cargo.lock files that git ignores. Without them, each checkout picks its own versions."""
    locks = sorted({f"{crates.workspace(folder, manifests)}Cargo.lock" for folder in packages})
    untracked = [lock for lock in locks if lock not in project.tracked and (project.root / lock).is_file()]
    # upnotch has git take paths literally, which `check-ignore` refuses to do.
    git = project.git.using(GIT_LITERAL_PATHSPECS="0")
    return [layout.pattern(lock) for lock in untracked if git.ok("check-ignore", "--", lock)]


def _cargo_command(
    verb: str, packages: list[str], manifests: dict[str, Manifest], options: str = "", whole_workspaces: bool = False
) -> str:
    """Return the shell line that runs a verb of cargo on these packages, once in each of their workspaces.

    With `whole_workspaces`, the verb runs on every package of those workspaces.
    """
    members: dict[str, list[str]] = {}
    for folder in packages:
        name = manifests[folder].get("package", {}).get("name", "")
        members.setdefault(crates.workspace(folder, manifests), []).append(name)
    commands = []
    for root, names in members.items():
        if "workspace" not in manifests[root]:
            selection = ""
        elif whole_workspaces:
            selection = " --workspace"
        else:
            selection = "".join(f" -p {shlex.quote(name)}" for name in names)
        commands.append(layout.inside(root, f"cargo {verb}{selection}{options}"))
    return commands[0] if len(commands) == 1 else " && ".join(f"({command})" for command in commands)
