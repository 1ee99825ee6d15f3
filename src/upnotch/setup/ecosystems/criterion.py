"""A Rust package or workspace with criterion benchmarks."""

import posixpath
import shlex
from collections.abc import Collection

from upnotch import languages
from upnotch.core.config import Config, Gates, Measure
from upnotch.languages.rust import crates
from upnotch.languages.rust.crates import Manifest
from upnotch.repo.git import Git
from upnotch.setup import layout
from upnotch.setup.ecosystems.setup import Setup, inside


def detect(git: Git, tracked: Collection[str], start: str) -> Setup | None:
    benches = crates.criterion_benches(git.root, tracked)
    if not (files := [file for file in benches if file.startswith(start)]):
        return None
    known = crates.manifests(git.root, tracked)
    config = Config(scope=["*"], measure=Measure(kind="criterion"))
    config.measure.benchmarks += [f"!{file}" for file in benches if file not in files]
    editable = [path for path in filter(languages.paths(config, files).editable, tracked) if path.endswith(".rs")]
    with_code = {folder for folder in known if any(path.startswith(_sources(folder, known)) for path in editable)}
    benched = {benches[file].folder for file in files}
    # A package that only holds benchmarks names what it measures among its dev-dependencies.
    reached = benched.union(*(crates.local_dependencies(f, known, "dev-dependencies") for f in benched - with_code))
    while more := set().union(*(crates.local_dependencies(f, known, "dependencies") for f in reached)) - reached:
        reached |= more
    measured = sorted(reached & with_code)
    config.scope = [pattern for folder in measured for pattern in _scope(folder, _sources(folder, known))]
    config.gates = Gates(
        build=_cargo("build", measured, known),
        lint=_cargo("clippy", measured, known, " -- -D warnings"),
        test=_cargo("test", measured, known, everywhere=True),
    )
    # Without its lock file, each side would choose its own versions.
    locks = sorted({f"{crates.workspace(folder, known)}Cargo.lock" for folder in reached} - set(tracked))
    ignored = git.using(GIT_LITERAL_PATHSPECS="0")
    config.carry = [
        layout.pattern(lock) for lock in locks if (git.root / lock).is_file() and ignored.ok("check-ignore", "--", lock)
    ]
    narrower = [_cargo("test", measured, known), _cargo("test", measured, known, " --tests")]
    others = [command for command in narrower if command != config.gates.test]
    return Setup(config, "Rust", files, others, [narrower[1], _cargo("test", measured, known, " --lib")])


def _sources(folder: str, known: dict[str, Manifest]) -> str:
    return crates.joined(folder, posixpath.dirname(known[folder].get("lib", {}).get("path", "src/lib.rs")))


def _scope(folder: str, sources: str) -> list[str]:
    """A build script can change how everything is compiled, so it stays outside."""
    if sources != folder:
        return [layout.pattern(sources) if folder else f"/{sources}"]
    return [f"/{folder}**/*.rs", f"!/{folder}build.rs"]


def _cargo(verb: str, folders: list[str], known: dict[str, Manifest], rest: str = "", everywhere: bool = False) -> str:
    """For these packages, or with `everywhere` for their whole workspaces."""
    commands = []
    for root in dict.fromkeys(crates.workspace(folder, known) for folder in folders):
        names = [known[f].get("package", {}).get("name", "") for f in folders if crates.workspace(f, known) == root]
        chosen = " --workspace" if everywhere else "".join(f" -p {shlex.quote(name)}" for name in names)
        commands.append(inside(root, f"cargo {verb}{chosen * ('workspace' in known[root])}{rest}"))
    return commands[0] if len(commands) == 1 else " && ".join(f"({command})" for command in commands)
