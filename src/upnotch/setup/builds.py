"""Finds the build gate of a project that is measured by a command.

The build gate is the command that upnotch runs in each fresh checkout before it measures there. A product is a file
that a build makes. `tracked` are the paths that git tracks, and `sources` are the files that experiments may edit.
"""

import re
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

from upnotch import languages
from upnotch.core.config import Config
from upnotch.execution import shell
from upnotch.languages import compilers, products, step_roles
from upnotch.languages.step_roles import StepRole

# No build of the project makes a path that is absolute, that holds a variable, or that is an installed package's.
_NO_PRODUCT = re.compile(r"^[/~]|\$|venv/|node_modules/")


def for_command(root: Path, config: Config, tracked: Collection[str], sources: Collection[str]) -> str:
    """Return the build gate for the config's measured command, or an empty string if none is needed or known.

    That is the compiling which the command itself contains, as `make` in `make && ./app`. Otherwise it is the usual
    build of an untracked program that the command runs.
    """

    def read(path: str) -> str:
        return (root / path).read_text("utf-8-sig", "replace") if path in tracked else ""

    command = config.measure.command
    # `split.build` is the command's compiling, and `split.command` is what is left to measure.
    split = compilers.split(command, read, sources)
    # `times_command` is true where upnotch times the command. Otherwise the command prints a number, which may come
    # from the compiler's output, so the split is taken only if it leaves the command whole.
    if split and (languages.kind_of(config).times_command or split.command == command):
        return split.build
    # A step is one simple command, in the line itself or in a script that it runs.
    steps = step_roles.all_steps(command, read)
    builds_itself = any(step_roles.role(step, sources) is StepRole.BUILDS for step in steps)
    if builds_itself or not products.can_be_built(sources):
        return ""
    return first_recipe(root, tracked, [path for path in _products_run(steps) if path not in tracked])


def first_recipe(root: Path, tracked: Collection[str], paths: Sequence[str]) -> str:
    """Return the usual build of the first of these products that has one, or an empty string."""
    for path in paths:
        if recipe := products.recipe(root, tracked, path):
            return recipe
    return ""


def _products_run(steps: Sequence[shell.Step]) -> list[str]:
    """Return the paths, from the repository's root, that these steps run and that a build would make."""
    paths = []
    folder = PurePosixPath()
    for step in steps:
        if not step.words:
            continue
        program, *arguments = map(shell.unquoted, step.words)
        if program == "cd" and arguments and "$" not in arguments[0]:
            folder /= arguments[0]
        words = [program] if "/" in program else []
        words += filter(products.is_product_argument, arguments)
        paths += [str(folder / word) for word in words if not _NO_PRODUCT.search(word)]
    return paths
