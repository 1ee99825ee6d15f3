"""Works out, for `upnotch init`, the config of a Rust package or workspace that has benchmarks.

The config's *scope* is the files that an experiment may edit, and its *gates* are the commands that a change has to
pass. `carry` lists the files that git ignores and that upnotch's checkouts need all the same. A package is known by its
folder, which has a final slash and is empty for the repository's root.
"""

import posixpath
import shlex
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from upnotch.core.config import Config, Gates, Measure
from upnotch.languages import layout
from upnotch.languages.detection import Detection, Project, leaving_out, with_measure
from upnotch.languages.rust import crates
from upnotch.languages.rust.benches.targets import BenchTarget, Sources
from upnotch.languages.rust.crates import Manifest

_IDEAS = Path(__file__).with_name("ideas.md")


def detect(project: Project) -> Detection | None:
    """Return a config for the benchmarks below the folder where `init` was started, or None if there are none.

    The kind is the harness with the most targets. The scope is the source of the packages that the benchmarks use.
    Benchmarks elsewhere are left out. `init` tries the `fallback_tests` if the test gate fails as a whole, and the
    `quick_tests` as a part to run first if the gate is slow.
    """
    sources = Sources(project.root, project.tracked)
    nearby = {file: target for file, target in sources.targets().items() if file.startswith(project.start)}
    harnesses = [harness for harness, _ in Counter(target.harness for target in nearby.values()).most_common()]
    kind = project.options.kind or next(iter(harnesses), "")
    if kind not in harnesses:
        return None
    benches = {file: target for file, target in nearby.items() if target.harness == kind}
    config = Config(scope=["*"], measure=Measure(kind=kind))
    config = leaving_out(config, [file for file in sources.targets(kind) if file not in benches])
    detection = _for_benches(project, config, sources, benches)
    notes = [
        f"There are {other} benchmarks too: `upnotch init --force --kind {other}` takes those."
        for other in harnesses
        if other != kind
    ]
    return replace(detection, notes=[*notes, *sources.undeclared()])


def _for_benches(project: Project, config: Config, sources: Sources, benches: dict[str, BenchTarget]) -> Detection:
    """Add the scope, the gates and the carried files that these targets call for."""
    manifests = sources.manifests
    with_code = _packages_with_code(project.editable(config, benches), manifests)
    used = _used_packages({target.folder for target in benches.values()}, with_code, manifests)
    measured = sorted(used & with_code)
    if any(map(sources.needs_nightly, used)):
        config = with_measure(config, env={"RUSTC_BOOTSTRAP": "1"})
    plain = _Cargo(measured, manifests)
    # The tests are built with the benchmarks' features, or they would check other code than is measured.
    features = {
        folder: sorted({name for target in benches.values() if target.folder == folder for name in target.features})
        for folder in measured
    }
    is_unlocked = any(map(sources.tests_need_nightly, measured))
    testing = _Cargo(measured, manifests, features, "RUSTC_BOOTSTRAP=1 " if is_unlocked else "")
    gates = Gates(
        build=plain.line("build"),
        lint=plain.line("clippy", " -- -D warnings"),
        test=testing.line("test", whole_workspaces=True),
    )
    narrower = dict.fromkeys(cargo.line("test", options) for cargo in (testing, plain) for options in ("", " --tests"))
    scope = [pattern for folder in measured for pattern in _scope(folder, manifests)]
    return Detection(
        replace(config, scope=scope, gates=gates, carry=_ignored_lock_files(project, used, manifests)),
        list(benches),
        ideas=_IDEAS,
        test_build="" if project.options.guard else testing.line("test", " --no-run", whole_workspaces=True),
        fallback_tests=[command for command in narrower if command != gates.test],
        quick_tests=[testing.line("test", " --tests"), testing.line("test", " --lib")],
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


class _Cargo(NamedTuple):
    """Writes the shell lines that run cargo on some packages."""

    packages: list[str]
    manifests: dict[str, Manifest]
    # These are the features to turn on, by package.
    features: Mapping[str, Sequence[str]] = {}
    # This goes in front of each `cargo`.
    variables: str = ""

    def line(self, verb: str, options: str = "", whole_workspaces: bool = False) -> str:
        """Return the line that runs a verb once in each workspace. With `whole_workspaces`, on all of its packages."""
        members: dict[str, list[str]] = {}
        for folder in self.packages:
            members.setdefault(crates.workspace(folder, self.manifests), []).append(folder)
        commands = [
            layout.inside(root, f"{self.variables}cargo {verb}{self._choice(root, folders, whole_workspaces)}{options}")
            for root, folders in members.items()
        ]
        return commands[0] if len(commands) == 1 else " && ".join(f"({command})" for command in commands)

    def _choice(self, root: str, folders: list[str], whole_workspace: bool) -> str:
        """Return the options that choose these packages of one workspace and their features, each after a space."""
        is_workspace = "workspace" in self.manifests[root]
        words = ["--workspace"] if is_workspace and whole_workspace else []
        for folder in folders:
            name = self.manifests[folder].get("package", {}).get("name", "")
            if is_workspace and not whole_workspace:
                words += ["-p", name]
            for feature in self.features.get(folder, ()):
                is_own = "/" not in feature
                words.append(f"--features={name}/{feature}" if is_workspace and is_own else f"--features={feature}")
        return "".join(f" {shlex.quote(word)}" for word in words)
