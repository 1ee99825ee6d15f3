"""Declares Rust to upnotch: its kinds, its files, and how cargo is run. `Language` explains each member.

A *kind* is a way to measure. `criterion`, `divan` and `libtest` run the project's benchmarks, and `kernel` runs a
harness that checks and times one hot function.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from upnotch.core.config import Config
from upnotch.execution.context import Context
from upnotch.execution.toolchains import Installation, Site, Toolchain
from upnotch.languages.base import Language, Search
from upnotch.languages.detection import Detection, Project
from upnotch.languages.kind import Kind
from upnotch.languages.linting.project import LintedProject
from upnotch.languages.linting.tools import Linter
from upnotch.languages.outcome import Runner
from upnotch.languages.rust import builds, cargo_test
from upnotch.languages.rust.inline_tests import RustInlineTests
from upnotch.languages.scaffolding import Scaffolding
from upnotch.languages.source_files import NATIVE_IDEAS, Sources, Trait
from upnotch.oracle.recorder import Recorder
from upnotch.repo.git import Git
from upnotch.verdict.checks import Check


def _kernel_scaffolding() -> Scaffolding:
    """Load the code behind `init --kernel`, which a verdict has no use for."""
    from upnotch.languages.rust import scaffold

    return scaffold.SCAFFOLDING


_MEASURING = f"{__package__}.benches.measuring"
_BENCHMARK_KINDS = (
    Kind("criterion", _MEASURING, "criterion", records_calls=True, by_hand="cargo bench {args}"),
    Kind("divan", _MEASURING, "divan", records_calls=True, by_hand="cargo bench {args}"),
    Kind("libtest", _MEASURING, "`#[bench]`", records_calls=True, by_hand="RUSTC_BOOTSTRAP=1 cargo bench {args}"),
)
_KERNEL = Kind(
    "kernel",
    f"{__package__}.kernel",
    scaffolding=_kernel_scaffolding,
    is_command=True,
    checks_answers=True,
)


@dataclass(frozen=True)
class _Cargo(Toolchain):
    """Rust as it is found on this machine."""

    def adjust(self, env: dict[str, str], site: Site) -> dict[str, str]:
        """Give each checkout a target folder of its own. In a shared folder, both would run the same build.

        Cargo's default is inside the checkout already. It is set outright where the user's variables name a folder, and
        for benchmarks.
        """
        if "CARGO_TARGET_DIR" in env or any(kind.name == site.config.measure.kind for kind in _BENCHMARK_KINDS):
            return env | {"CARGO_TARGET_DIR": str(site.checkout / "target")}
        return env


class Rust(Language):
    name = "Rust"
    sources = (Sources((".rs",), (Trait.COMPILED, Trait.NATIVE, Trait.HAS_UNSAFE), NATIVE_IDEAS),)
    build_tools = builds.BUILD_TOOLS
    kinds = (_KERNEL, *_BENCHMARK_KINDS)
    test_runners = (Runner(cargo_test.COMMAND, cargo_test.ask, cargo_test.read),)
    test_patterns = ("benches/",)
    locked_patterns = (
        *("cargo.toml", ".cargo/", ".cargo-checksum.json", "rust-toolchain", "rust-toolchain.toml"),
        *("clippy.toml", ".clippy.toml", "rustfmt.toml", ".rustfmt.toml", "**/.config/nextest.toml"),
    )
    program = builds.CARGO
    installation = Installation(
        folders=(".cargo/bin", ".cargo/registry", ".cargo/git", ".cargo/env", ".rustup"),
        settings_files=(".cargo/config.toml", ".cargo/config"),
        variables=("RUSTUP_HOME", "CARGO_HOME"),
    )
    without_benchmarks = (
        'Run `cargo add --dev criterion`, add `[[bench]]` with `name = "speed"` and `harness = false` to Cargo.toml, '
        'and write benches/speed.rs around `c.bench_function("parse", |b| b.iter(|| parse(black_box(input))))`. '
        "Commit that, and run `upnotch init` again."
    )
    tie_rank = 2

    def detect(self, project: Project) -> Detection | None:
        from upnotch.languages.rust import detect

        return detect.detect(project)

    def complete_command(self, project: Project, detection: Detection) -> Detection:
        from upnotch.languages.rust import command_gates

        return command_gates.complete(project, detection)

    def unusable_benchmarks(self, project: Project) -> list[str]:
        from upnotch.languages.rust.benches import targets

        return targets.Sources(project.root, project.tracked).undeclared()

    def missing_packages(self, context: Context, output: str) -> str:
        return builds.remedies(output)

    def find_toolchain(self, search: Search) -> Toolchain:
        """Return cargo. Under one of Rust's own kinds, a checkout keeps its `target` from one build to the next."""
        toolchain = super().find_toolchain(search)
        # `own_kind` is None unless the config measures benchmarks or a kernel. A cached folder is a link into the
        # checkout's build cache.
        cached_folders = ["target"] if toolchain.program and self.own_kind(search.config) else []
        return _Cargo(toolchain.installation, toolchain.program, toolchain.version, cached_folders)

    def linters(self, project: LintedProject, config: Config, paths: Collection[str]) -> list[Linter]:
        from upnotch.languages.rust import linters

        return linters.find(project, paths)

    def recorder(self, context: Context) -> Recorder | None:
        if self.own_kind(context.config) not in _BENCHMARK_KINDS:
            return None
        from upnotch.languages.rust.calls.recorder import RustRecorder

        return RustRecorder()

    def cautions(self, before: Mapping[str, str], after: Mapping[str, str]) -> list[Check]:
        from upnotch.languages.rust import unsafe_code

        return unsafe_code.check(before, after)

    def inline_tests(self, git: Git) -> RustInlineTests:
        return RustInlineTests(git)


LANGUAGE = Rust()
