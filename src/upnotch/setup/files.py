"""Makes the text of upnotch.toml, program.md and HARNESS.md, and puts files into the user's working tree.

upnotch.toml is the config, and program.md has the instructions for the agent. Where a config has several targets, each
a thing to improve, HARNESS.md has the instructions that they share.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import tomlkit
from tomlkit.items import Array

from upnotch import languages
from upnotch.core.config import Config, Measure, Nature
from upnotch.languages.scaffolding import render
from upnotch.repo.git import Git
from upnotch.repo.user_tree import UserTree

_TEMPLATES = Path(__file__).with_name("templates")
# A list of more characters than this gets a line for each of its items.
_LONGEST_LIST_CHARACTERS = 100
# Each of these tools for Markdown skips what stands between its two comments.
_SKIP_COMMENTS = {
    "prettier": ("prettier-ignore-start", "prettier-ignore-end"),
    "dprint": ("dprint-ignore-start", "dprint-ignore-end"),
    "markdownlint": ("markdownlint-disable", "markdownlint-enable"),
}


def config_text(config: Config) -> str:
    """Return the config as TOML, without the keys that have their default values."""
    # The scope and the kind are written even where they are the defaults, since a reader looks for them first.
    defaults = msgspec.to_builtins(Config(scope=[], measure=Measure(kind="")))
    document = tomlkit.parse(tomlkit.dumps(_differing(msgspec.to_builtins(config), defaults)))
    tables: list[Any] = [document, document["measure"]]
    for table in tables:
        for value in table.values():
            if isinstance(value, Array) and len(value.as_string()) > _LONGEST_LIST_CHARACTERS:
                value.multiline(True)
    return document.as_string()


def _differing(table: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """Return the table without the values, at any depth, that the defaults have too."""
    return {
        key: _differing(value, defaults[key]) if isinstance(value, dict) else value
        for key, value in table.items()
        if value != defaults.get(key)
    }


def program_text(config: Config, benchmark_files: Sequence[str], ideas: Path, nature: Nature = "time") -> str:
    """Return the agent's instructions for this config. `ideas` is a Markdown list of hints for its language.

    `nature` is the sort of number that is improved. The hints are on speed, and so are given only for a time.
    """
    return render(
        _TEMPLATES / "program.md.jinja",
        config=config,
        kind=languages.kind_of(config),
        nature=nature,
        benchmark_files=benchmark_files,
        ideas=ideas.read_text(encoding="utf-8"),
    )


def exempt_from_checks(markdown: str, root: Path) -> str:
    """Mark the text for the project's formatters and linters to skip. A gate that runs one would otherwise fail."""
    manifests = (root / "package.json", root / ".pre-commit-config.yaml")
    settings = "".join(file.read_text(errors="replace") for file in manifests if file.is_file())
    for tool, (start, end) in _SKIP_COMMENTS.items():
        if tool in settings or any(root.glob(f"*{tool}*")):
            markdown = f"<!-- {start} -->\n\n{markdown.strip()}\n\n<!-- {end} -->\n"
    return markdown


def is_own_program(text: str) -> bool:
    """Whether `init` has written these instructions, whatever has been added to them since."""
    return "upnotch judges each one" in text


def harness_text() -> str:
    """Return the instructions that all the targets of a config share."""
    return render(_TEMPLATES / "HARNESS.md.jinja", nature="time")


def write(git: Git, texts: Mapping[str, str | bytes]) -> list[str]:
    """Write each text to its path. A file of the user's that is replaced is saved, and the warnings say where."""
    tree = UserTree(git)
    for path, text in texts.items():
        tree.write(path, text.encode() if isinstance(text, str) else text)
    return list(tree.notices.take())
