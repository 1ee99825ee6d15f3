"""Finds, for `upnotch init`, the scripts that run benchmarks with a library such as benchmark.js.

A *launch* is how one of a package's own scripts, such as `npm run bench`, starts a file.
"""

import posixpath
import re
from collections import Counter

from upnotch.core.config import Measure
from upnotch.core.errors import UsageError
from upnotch.languages.javascript import launches, node, remedies
from upnotch.languages.javascript.found import Found
from upnotch.languages.javascript.launches import ABOUT_BENCHMARKS, Launch
from upnotch.languages.javascript.modules import Modules

KIND = "node"
_RUNNERS = frozenset({"benchmark", "tinybench", "mitata", "cronometro", "fastbench"})
# cronometro and fastbench are each one function, which a script may import under any name.
_STARTS_A_RUN = re.compile(r"\b(run|runSync|runConcurrently|measure|invoke)\s*\(|\b(cronometro|fastbench)\b")
_TYPESCRIPT_SUFFIXES = (".ts", ".tsx", ".mts", ".cts")


def find(modules: Modules) -> Found | None:
    """Return the scripts below the folder where `init` was started, of the package that has the most."""
    all_launches = [launch for package in modules.packages() for launch in launches.launches(package)]
    launch_by_file: dict[str, Launch] = {}
    for each in all_launches:
        if not _is_built(modules, each):
            launch_by_file.setdefault(modules.resolve(each.path) or each.path, each)
    folder_of = {file: modules.package_folder(file) or "" for file in _entries(modules, list(launch_by_file))}
    if not folder_of:
        return None
    [(folder, _)] = Counter(folder_of.values()).most_common(1)
    sources = [file for file in folder_of if folder_of[file] == folder]
    other_folders = sorted(set(folder_of.values()) - {folder})
    package = modules.package(folder)

    own = [launch for file, launch in launch_by_file.items() if file in sources]
    built = [] if own else _built_launches(modules, all_launches, sources)
    launch = next(iter(own or built), None)
    files = list(dict.fromkeys(each.path for each in built)) or sources
    options = list(launch.options) if launch else []
    if not built and any(path.endswith(_TYPESCRIPT_SUFFIXES) for path in modules.imports(sources).files):
        options += launches.typescript_options(package, launch)
    run_folder = launch.folder if launch else folder
    args = ["--root", run_folder.removesuffix("/")] if run_folder else []
    args += [*options, *(posixpath.relpath(file, run_folder or ".") for file in files)]
    if launch and launch.arguments and len(files) == 1:
        args += ["--", *launch.arguments]
    measure = Measure(kind=KIND, args=args, env=dict(launch.env) if launch else {})
    build = " && ".join(built[0].earlier) if built else ""
    return Found(measure, package, sources, [], other_folders, build)


def require_runners(modules: Modules, found: Found) -> None:
    """Raise `UsageError` if none of the benchmark libraries that the scripts import is installed."""
    root, folder = modules.project.root, found.package.folder
    used = sorted(modules.imports(found.files).package_names & _RUNNERS)
    if used and not any(node.is_installed(root, folder, name) for name in used):
        raise UsageError(remedies.how_to_get(root, folder, used[0]))


def _entries(modules: Modules, launched: list[str]) -> list[str]:
    """Return the files to start, so that each benchmark below the folder where `init` was started runs once."""
    named = [path for path in modules.code if ABOUT_BENCHMARKS.search(path) or path in launched]
    named = [path for path in named if path.startswith(modules.project.start)]
    imports = {path: modules.imports([path]) for path in named if modules.package_folder(path) is not None}
    texts = {path: modules.project.read(path) for path in imports}
    users = [path for path in imports if imports[path].package_names & _RUNNERS]
    users = [path for path in users if "vitest" not in imports[path].package_names]
    entries: set[str] = set()
    for path in users:
        if any(path in imports[other].files and other not in imports[path].files for other in users):
            continue
        if not any(_STARTS_A_RUN.search(texts[file]) for file in imports[path].files if file in users):
            # It only exports a suite, to a script that finds such files by itself.
            entries.update(file for file in launched if file in texts and _STARTS_A_RUN.search(texts[file]))
        elif "workerData" in texts[path] and "isMainThread" not in texts[path]:
            # It runs in a thread, which another script starts.
            stem = posixpath.splitext(posixpath.basename(path))[0]
            entries.update(file for file, text in texts.items() if stem in text and "new Worker" in text)
        else:
            entries.add(path)
    return sorted(entries)


def _built_launches(modules: Modules, all_launches: list[Launch], sources: list[str]) -> list[Launch]:
    """Return the launches of what an earlier step of their script makes of these sources, as `tsc` does."""
    stems = {posixpath.basename(path).partition(".")[0] for path in sources}
    return [
        launch
        for launch in all_launches
        if _is_built(modules, launch)
        if posixpath.basename(launch.path).partition(".")[0] in stems
    ]


def _is_built(modules: Modules, launch: Launch) -> bool:
    """Whether the script first makes the file that it starts. `tsc bench.ts` leaves `bench.js` beside its source."""
    source = modules.resolve(launch.path)
    is_compiled = launch.program == "node" and launch.path.endswith("js") and source != launch.path
    return bool(launch.earlier) and (not source or is_compiled)
