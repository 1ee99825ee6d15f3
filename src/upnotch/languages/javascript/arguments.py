"""Reads `measure.args`, which says where and how JavaScript's benchmarks run."""

from collections.abc import Sequence
from typing import NamedTuple

from upnotch.core.config import CONFIG_FILE
from upnotch.core.errors import UsageError

# These options of Node's may have their value as the next word.
_OPTIONS_WITH_VALUE = (
    *("-r", "--require", "--import", "--loader", "--experimental-loader", "-C", "--conditions", "--env-file"),
)


class Scripts(NamedTuple):
    """Benchmark scripts, each of which is started as `node OPTIONS FILE ARGUMENTS`."""

    options: list[str]
    files: list[str]
    arguments: list[str]


def split_off_root(args: Sequence[str]) -> tuple[str, list[str]]:
    """Return the folder that `--root` names, in which the benchmarks run, and the other arguments."""
    words = []
    for arg in args:
        words += arg.split("=", 1) if arg.startswith("--root=") else [arg]
    for index, word in enumerate(words[:-1]):
        if word in ("--root", "-r"):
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
