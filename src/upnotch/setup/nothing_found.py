"""Tells the user of `init` that the project has no benchmarks, in the terms of its own language."""

import re

from upnotch import languages
from upnotch.core.text import some
from upnotch.languages import layout, source_files
from upnotch.languages.base import Language
from upnotch.languages.detection import Project, no_benchmarks

# This matches `bench.js`, `benchmarks/run.c` and `perf/parse.ts`.
_BENCHMARK_PATH = re.compile(r"(?i)(^|[/._-])(bench(es|marks?)?|perf)([/._-]|$)")
_NAMED_FILES = 5


def main_language(project: Project) -> Language | None:
    """Return the language with the most source files below the folder where `init` was started."""
    below = [path for path in project.tracked if path.startswith(project.start)] or project.tracked
    paths = [path for path in below if path not in layout.SIDELINES and "node_modules/" not in path]

    def count(language: Language) -> int:
        suffixes = source_files.suffixes(language.sources, ())
        return sum(path.endswith(suffixes) for path in paths)

    best = max((language for language in languages.every() if any(kind.tool for kind in language.kinds)), key=count)
    return best if count(best) else None


def message(project: Project) -> str:
    """Say what was looked for, which files look like benchmarks all the same, and how to go on."""
    language = main_language(project)
    if language and (remedies := language.unusable_benchmarks(project)):
        return "\n".join([*remedies, "Commit that, and run `upnotch init` again."])
    seen = [path for path in project.tracked if path.endswith(project.suffixes()) and _BENCHMARK_PATH.search(path)]
    if language is None or language.is_asked_first:
        lines = [no_benchmarks([kind.tool for kind in languages.kinds().values() if kind.tool])]
    else:
        tools = " or ".join(kind.tool for kind in language.kinds if kind.tool)
        lines = [
            f"No benchmarks were found: this is a {language.name} project, and no tracked file has any for {tools}."
        ]
        lines.append(language.without_benchmarks)
        lines.append("You can also time a command with `upnotch init --time CMD`, or improve a number that one prints")
        lines[-1] += " with `upnotch init --verify CMD`."
    if seen:
        lines.insert(
            1,
            f"These look like benchmarks of another sort: {some(seen, _NAMED_FILES)}. If one does a fixed amount of "
            "work, give its command to --time. If it prints its own time, give that to --verify.",
        )
    return "\n".join(filter(None, lines))
