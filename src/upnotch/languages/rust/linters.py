"""rustfmt, to which every crate is held, and clippy."""

import re
from collections.abc import Collection

from upnotch.languages.linting import search
from upnotch.languages.linting.project import LintedProject
from upnotch.languages.linting.tools import Linter, Tool

_SOURCES = (".rs",)
# A command may name a toolchain, as in `cargo +nightly fmt`. The project's usual one is taken in its place.
_CARGO = r"cargo(?: \+\S+)?"
_TOOLS = (
    Tool(
        "cargo fmt",
        _SOURCES,
        check=None,
        fix="",
        arguments="",
        modes="--check",
        spellings=f"{_CARGO} fmt",
        hooks=("fmt", "cargo-fmt", "rustfmt"),
        settings={"Cargo.toml": ""},
        probe="cargo fmt --version",
    ),
    Tool(
        "cargo clippy",
        _SOURCES,
        check="--quiet --message-format=short",
        arguments="",
        modes=r"--(fix|allow-dirty|allow-staged|verbose|quiet)|-[qv]|--message-format[ =]\S+",
        spellings=f"{_CARGO} clippy",
        hooks=("clippy", "cargo-clippy"),
        settings={
            "clippy.toml": "",
            ".clippy.toml": "",
            "Cargo.toml": r"lints\.clippy\]",
            ".github/workflows/*": "clippy",
        },
        probe="cargo clippy --version",
    ),
)


def find(project: LintedProject, paths: Collection[str]) -> list[Linter]:
    return list(map(_completed, search.find(project, paths, _TOOLS)))


def _completed(linter: Linter) -> Linter:
    if linter.fix:
        return linter._replace(install="rustup component add rustfmt")
    # A CI often makes errors of the warnings by a variable, and a maintainer wants no new ones in any case.
    separator = "" if re.search(" --( |$)", linter.check) else " --"
    return linter._replace(check=f"{linter.check}{separator} -D warnings", install="rustup component add clippy")
