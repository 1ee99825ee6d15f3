"""Finds, for `upnotch init`, the files that call vitest's `bench`, and the package in which the project runs them."""

import re
from collections import Counter

from upnotch.core.config import Measure
from upnotch.languages import layout
from upnotch.languages.javascript import script_gates
from upnotch.languages.javascript.found import Found
from upnotch.languages.javascript.modules import Modules

_CALLS_BENCH = re.compile(r"\bbench(\.\w+)*\s*\(")
_BENCHMARK_FILE_NAME = re.compile(r"\.bench(mark)?\.[cm]?[jt]sx?$")
# This matches `import { bench } from "mitata"`, in a text whose statements all end in a semicolon.
_IMPORTS_OTHER_BENCH = re.compile(r"""import\b[^;]*?\bbench\b[^;]*?from\s*["'](?!vitest)""", re.IGNORECASE)


def find(modules: Modules) -> Found | None:
    """Return the benchmarks below the folder where `init` was started.

    Where several folders have a `vitest bench` of their own, the one that runs the most benchmark files is taken.
    """
    folder_of = {file: _vitest_folder(modules, file) for file in _benchmark_files(modules)}
    if not folder_of:
        return None
    [(folder, _)] = Counter(folder_of.values()).most_common(1)
    package = modules.package(folder)
    args = ["--root", folder.removesuffix("/")] if folder else []
    args += script_gates.bench_arguments(package)
    files = [file for file in folder_of if folder_of[file] == folder]
    # A tracked file among the arguments, as after `--config`, configures vitest too.
    named = [folder + word for word in args if folder + word in modules.project.tracked]
    configs = [*modules.vitest_configs(folder), *named]
    return Found(Measure(kind="vitest", args=args), package, files, configs, sorted(set(folder_of.values()) - {folder}))


def _benchmark_files(modules: Modules) -> list[str]:
    """Return the vitest benchmark files in packages below the folder where `init` was started."""
    project = modules.project
    named = (path for path in modules.code if path.startswith(project.start) and re.search("(?i)bench|perf", path))
    in_packages = (path for path in named if modules.package_folder(path) is not None)
    return [path for path in in_packages if _is_benchmark(path, project.read(path))]


def _is_benchmark(path: str, text: str) -> bool:
    """Whether the file has benchmarks for vitest, and not for mitata or tinybench, which have a `bench` too."""
    if not _CALLS_BENCH.search(text):
        return False
    if re.search(r"""["']vitest["']""", text):
        return True
    with_semicolons = re.sub(r"""(["'])\s*\n""", r"\1;", text)
    return bool(_BENCHMARK_FILE_NAME.search(path)) and not _IMPORTS_OTHER_BENCH.search(with_semicolons)


def _vitest_folder(modules: Modules, file: str) -> str:
    """Return the folder in which the project runs this file's `vitest bench`.

    That is the nearest package above the file with a vitest config or script, or else simply the nearest package.
    """
    folders = list(filter(modules.is_package, layout.folders_above(file)))
    for folder in folders:
        if modules.vitest_configs(folder) or "vitest" in " ".join(modules.package(folder).table("scripts").values()):
            return folder
    return folders[0]
