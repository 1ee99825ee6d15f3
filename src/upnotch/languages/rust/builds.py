"""How cargo builds: which of its commands compile, and how to have one do nothing else.

upnotch uses this to move the compiling out of a measured command, so that it is not timed. A *step* is one simple
command of a shell line. A *product* is a file that git lacks and that a build may make.
"""

import contextlib
import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from upnotch.execution.shell import Step
from upnotch.execution.toolchains import Program
from upnotch.languages.build_tools import BuildAndRun, BuildTools, Compiler, Product
from upnotch.languages.source_files import Trait

CARGO = Program(
    "cargo",
    "--version",
    manifest="Cargo.toml",
    fetch_arguments="fetch",
    offline_variables={"CARGO_NET_OFFLINE": "true"},
    installer="apt install cargo",
)
_OPTION_WITH_VALUE = re.compile(r"--(bin|example|package|features|profile|target|target-dir|manifest-path|jobs)|-[pFj]")

# Each of these errors of cargo or rustc has a remedy on the user's machine.
_REMEDY_BY_ERROR = {
    r"no matching package named|failed to (download|get) `|but --offline was specified": (
        "A dependency has not been downloaded. Run `cargo fetch` in the package's folder, and mend what it reports."
    ),
    r"`#!\[feature\]` may not be used on the (stable|beta)": (
        "This needs a nightly compiler. Run `rustup toolchain install nightly`, and commit a file rust-toolchain that "
        "says `nightly`."
    ),
    r"requires rustc \d|feature `edition\d+` is required": "This needs a newer compiler. Run `rustup update`.",
    r"linker `cc` not found": "Rust needs a linker. Install a C compiler, as by `apt install gcc`.",
}


def remedies(output: str) -> str:
    """Say how to get what a failed build has shown to be missing."""
    return " ".join(remedy for error, remedy in _REMEDY_BY_ERROR.items() if re.search(error, output))


def cargo_reports(file: Path) -> Iterator[dict[str, Any]]:
    """Yield the messages of `--message-format=json`. A procedural macro may print other lines between them."""
    for line in file.read_text(errors="replace").split("\n") if file.is_file() else ():
        with contextlib.suppress(ValueError, TypeError):
            yield dict(json.loads(line))


def _separate(step: Step) -> BuildAndRun:
    """Split `cargo run`, `test` or `bench` into a command that only builds, and the unchanged step that then runs."""
    words = step.words
    # A toolchain may come before the verb, as in `cargo +nightly run`.
    verb_index = 2 if words[1].startswith("+") else 1
    cargo, verb = words[:verb_index], words[verb_index]
    end = words.index("--") if "--" in words else len(words)
    arguments = words[verb_index + 1 : end]
    if verb in ("test", "bench"):
        return BuildAndRun([*cargo, verb, "--no-run", *arguments], words)
    return BuildAndRun([*cargo, "build", *_cargo_options(arguments)], words)


def _cargo_options(arguments: list[str]) -> list[str]:
    """Return cargo's own arguments in a `cargo run`. They end before the first word that is no option or value."""
    options: list[str] = []
    for word in arguments:
        is_value = bool(options and _OPTION_WITH_VALUE.fullmatch(options[-1]))
        if not word.startswith("-") and not is_value:
            break
        options.append(word)
    return options


def _recipe(product: Product) -> str:
    """Return the cargo command that makes a product below `target`, or an empty string for any other product.

    `product.top` is the first part of its path. `target/release/examples/x` gives `cargo build --release --example x`.
    """
    if product.top != "target" or not product.has_manifest("Cargo.toml"):
        return ""
    words = ["cargo", "build"]
    if "debug" not in product.path.parts:
        words.append("--release")
    if product.path.parent.name == "examples":
        words += ["--example", product.path.name]
    return shlex.join(words)


BUILD_TOOLS = BuildTools(
    compilers=(
        Compiler(
            (".rs",),
            is_incremental=True,
            builds=r"cargo (\+\S+ )?(build|b|clean)",
            builds_and_runs=r"cargo (\+\S+ )?(run|r|test|bench)",
            build_only_option="--no-run",
            separate=_separate,
        ),
        Compiler(Trait.COMPILED, is_incremental=False, builds="rustc"),
    ),
    dependency_trackers=("cargo",),
    recipe=_recipe,
)
