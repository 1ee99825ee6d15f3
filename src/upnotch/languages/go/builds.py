"""How the go command builds: which of its verbs compile, and how to take the compiling out of `go run`.

upnotch uses this to move the compiling out of a measured command, so that it is not timed. A *step* is one simple
command of a shell line. A *product* is a file that git lacks and that a build may make.
"""

import shlex

from upnotch.execution.shell import Step
from upnotch.languages.build_tools import BuildAndRun, BuildTools, Compiler, Product

_BUILT_PROGRAM = "./.go-program"
_OPTIONS_WITH_VALUE = ("-tags", "-ldflags", "-gcflags", "-mod", "-pgo", "-p")


def _separate(step: Step) -> BuildAndRun:
    """Turn `go run` into a `go build`, and a run of the program that it makes."""
    go, _, *arguments = step.words
    count = _count_build_arguments(arguments)
    return BuildAndRun([go, "build", "-o", _BUILT_PROGRAM, *arguments[:count]], [_BUILT_PROGRAM, *arguments[count:]])


def _count_build_arguments(arguments: list[str]) -> int:
    """Return how many arguments of `go run` are its own: the options, and then one package or several files."""
    count = 0
    while count < len(arguments) and arguments[count].startswith("-"):
        count += 2 if arguments[count] in _OPTIONS_WITH_VALUE else 1
    count += 1
    while count < len(arguments) and arguments[count - 1].endswith(".go") and arguments[count].endswith(".go"):
        count += 1
    return count


def _recipe(product: Product) -> str:
    """Return the command that builds the product as a Go program, or an empty string if it cannot be one.

    The program `NAME` is built from the package `cmd/NAME` if the module has that folder, and else from the module's
    root. `product.path` is given from a folder above the product, and `has_manifest` and `in_folder` look in that
    folder.
    """
    name = product.path.name
    if not name or not product.has_manifest("go.mod") or product.in_folder(product.path).is_dir():
        return ""
    package = f"./cmd/{name}" if product.in_folder(f"cmd/{name}").is_dir() else "."
    return shlex.join(["go", "build", "-o", str(product.path), package])


BUILD_TOOLS = BuildTools(
    compilers=(
        Compiler((".go",), is_incremental=True, builds="go (build|install|generate)", builds_and_runs="go test"),
        Compiler((".go",), is_incremental=False, builds_and_runs="go run", separate=_separate),
    ),
    dependency_trackers=("go",),
    recipe=_recipe,
    cached_answers={
        r"\bok\s+\S+\s+\(cached\)": (
            "`go test` answers from its cache, so no test is timed. Add `-count=1` to the command."
        )
    },
)
