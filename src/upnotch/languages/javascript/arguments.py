"""Reads `measure.args`, which says where and how JavaScript's benchmarks run."""

import posixpath
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from upnotch.core.config import CONFIG_FILE, Measure
from upnotch.core.errors import UsageError
from upnotch.languages import layout

# These options of Node's, and one of tsx's, may have their value as the next word.
_OPTIONS_WITH_VALUE = (
    *("-r", "--require", "--import", "--loader", "--experimental-loader", "-C", "--conditions", "--env-file"),
    "--tsconfig",
)


class Scripts(NamedTuple):
    """Benchmark scripts, each of which is started as `node OPTIONS FILE ARGUMENTS`."""

    options: list[str]
    files: list[str]
    arguments: list[str]


def split_off_root(args: Sequence[str], options: Sequence[str] = ("--root",)) -> tuple[str, list[str]]:
    """Return the folder that `--root` names, in which the benchmarks run, and the other arguments."""
    words = []
    for arg in args:
        words += arg.split("=", 1) if arg.startswith("--root=") else [arg]
    for index, word in enumerate(words[:-1]):
        if word in options:
            folder, *later_words = words[index + 1 :]
            return folder, words[:index] + later_words
    return ".", words


def split_off_options(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return Node's options at the start of a command line, each as one word, and the words after them."""
    options = []
    rest = list(words)
    while rest and rest[0].startswith("-"):
        option = rest.pop(0)
        if option in _OPTIONS_WITH_VALUE and rest:
            long_option = {"-r": "--require", "-C": "--conditions"}.get(option, option)
            option = f"{long_option}={rest.pop(0)}"
        options.append(option)
    return options, rest


def read_scripts(args: Sequence[str]) -> Scripts:
    """Return the scripts that `args` names: first Node's options, then the files, and after `--` their arguments."""
    options, rest = split_off_options(args)
    end = rest.index("--") if "--" in rest else len(rest)
    if not rest[:end]:
        raise UsageError(
            f'{CONFIG_FILE}: `measure.args` names no benchmark script. Write them as `args = ["bench/parse.js"]`, or '
            "have `upnotch init --force` find them."
        )
    return Scripts(options, rest[:end], rest[end + 1 :])


def by_hand(measure: Measure, only_file: str = "") -> str:
    """Return the shell line that runs the benchmark scripts, or this one of them, without upnotch."""
    folder, args = split_off_root(measure.args)
    scripts = read_scripts(args)
    files = [posixpath.relpath(only_file, folder)] if only_file else scripts.files
    line = " && ".join(shlex.join(["node", *scripts.options, file, *scripts.arguments]) for file in files)
    return line if folder == "." else layout.inside(folder, line)
