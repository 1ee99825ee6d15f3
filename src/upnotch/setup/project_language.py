"""Finds the language that a project is written in, so that `init` can write benchmarks or advice in that language."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from upnotch import languages
from upnotch.core.config import Config
from upnotch.core.errors import UsageError
from upnotch.core.text import some
from upnotch.languages import layout, source_files
from upnotch.languages.base import Language
from upnotch.languages.detection import InitOptions, Project, no_benchmarks
from upnotch.repo.patterns import Patterns

# This matches `bench.js`, `benchmarks/run.c` and `perf/parse.ts`.
_BENCHMARK_PATH = re.compile(r"(?i)(^|[/._-])(bench(es|marks?)?|perf)([/._-]|$)")
_NAMED_FILES = 5
_WITH_A_COMMAND = (
    "Any command can be timed with `upnotch init --time CMD`, and a number that one prints can be improved with "
    "`upnotch init --verify CMD`."
)


def in_project_language(project: Project) -> InitOptions:
    """For a flag that writes benchmarks: return the options with the language's file, or raise if it can have none."""
    options = project.options
    language = _language_to_write(project)
    if language is None or language.is_asked_first:
        return options
    if options.from_tests and language.file_from_tests:
        return replace(options, file_from_tests=language.file_from_tests)
    flag = "--from-tests" if options.from_tests else "--draft" if options.draft else "--from-script"
    lines = [f"This is a {language.name} project, and {flag} writes no {language.name} benchmarks."]
    raise UsageError("\n".join(filter(None, [*lines, language.without_benchmarks, _WITH_A_COMMAND])))


def without_benchmarks(project: Project) -> str:
    """Say what was looked for, which files look like benchmarks all the same, and how to go on."""
    language = _main_language(project)
    if language and (remedies := language.unusable_benchmarks(project)):
        return "\n".join([*remedies, "Commit that, and run `upnotch init` again."])
    if language is None or language.is_asked_first:
        lines = [no_benchmarks([kind.tool for kind in languages.kinds().values() if kind.tool])]
    else:
        tools = ", ".join(kind.tool for kind in language.kinds if kind.tool)
        found_none = f"No benchmarks were found in this {language.name} project. `init` knows those of {tools}."
        lines = [found_none, language.without_benchmarks, _WITH_A_COMMAND]
    if seen := [path for path in project.tracked if path.endswith(project.suffixes()) and _BENCHMARK_PATH.search(path)]:
        lines.insert(
            1,
            f"These look like benchmarks of another sort: {some(seen, _NAMED_FILES)}. If one does a fixed amount of "
            "work, give its command to --time. If it prints its own time, give that to --verify.",
        )
    return "\n".join(filter(None, lines))


def note_on_main_language(project: Project, found: Sequence[Config]) -> list[str]:
    """Say how to measure the main language if no config in `found` does, as where only a port has benchmarks."""
    language = _main_language(project)
    if language is None or not language.kind_from_tests or project.options.kind or any(map(language.own_kind, found)):
        return []
    return [
        f"Most of the source is {language.name}, and these benchmarks run none of it. To make that faster instead, "
        f"run `upnotch init --force --from-tests --kind {language.kind_from_tests}`."
    ]


def _language_to_write(project: Project) -> Language | None:
    """Return the language of --kind, or else Python where that has anything to go on, or else the main language.

    A web application in Python may well have more files of JavaScript.
    """
    options = project.options
    tests = Patterns(project.test_patterns)
    paths = [path for path in _own_files(project) if path in tests or not options.from_tests]
    for language in languages.every():
        if any(kind.name == options.kind for kind in language.kinds):
            return language
    first = (language for language in languages.every() if language.is_asked_first and _count(language, paths))
    return next(first, None) or _main_language(project)


def _main_language(project: Project) -> Language | None:
    """Return the language with the most source files, of those that have a tool for benchmarks."""
    paths = [path for path in _own_files(project) if path not in layout.SIDELINES]
    with_tools = (language for language in languages.every() if any(kind.tool for kind in language.kinds))
    best = max(with_tools, key=lambda language: _count(language, paths))
    return best if _count(best, paths) else None


def _own_files(project: Project) -> list[str]:
    """Return the files below the folder where `init` was started, without installed packages."""
    below = [path for path in project.tracked if path.startswith(project.start)] or project.tracked
    return [path for path in below if "node_modules/" not in path]


def _count(language: Language, paths: list[str]) -> int:
    suffixes = source_files.suffixes(language.sources, ())
    return sum(path.endswith(suffixes) for path in paths)
