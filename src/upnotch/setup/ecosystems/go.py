"""A Go module with benchmarks."""

import itertools
import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Collection

from upnotch import languages
from upnotch.core.config import Config, Gates, Measure
from upnotch.languages.go import benchmarks
from upnotch.repo.git import Git
from upnotch.setup import layout
from upnotch.setup.ecosystems.setup import Setup, inside, nearest

_MODULE = re.compile(r'^\s*module\s+"?([^\s"]+)', re.MULTILINE)
_HELPS_TESTS = re.compile(r"(^|/)(test(ing|utils?|helpers?|support)|assert|require)$")
_QUOTED = re.compile(r'^\s*(?:import\s+)?(?:[\w.]+\s+)?"([^"\s]+)"\s*(?://.*)?$', re.MULTILINE)


def detect(git: Git, tracked: Collection[str], start: str) -> Setup | None:
    modules = {
        file: nearest(file, "go.mod", tracked) for file in benchmarks.benchmark_files(git) if file.startswith(start)
    }
    if (module := min((m for m in modules.values() if m is not None), key=len, default=None)) is None:
        return None
    files = [file for file in modules if modules[file] == module]
    sources = [path for path in tracked if path.endswith(".go") and nearest(path, "go.mod", tracked) == module]
    sources = [path for path in sources if path not in benchmarks.NEVER_BUILT]
    gates = Gates(
        build=inside(module, "go build ./..."),
        lint=inside(module, "go vet ./..."),
        test=inside(module, "go test ./..."),
    )
    config = Config(scope=["*"], gates=gates, measure=Measure(kind="go"))
    editable = list(filter(languages.paths(config).editable, sources))
    measured = _imported(git, module, [*editable, *files], {posixpath.dirname(file) for file in files})
    # A package of helpers for tests is as much the judge as they are.
    helpers = {
        folder for folder in map(posixpath.dirname, editable) if _HELPS_TESTS.search(folder.removeprefix(module))
    }
    helpers = helpers if measured - helpers else set()
    folders = sorted({posixpath.dirname(path) for path in editable} & measured - helpers)
    # With its assembly, and the C that cgo compiles.
    parts = {(posixpath.dirname(path), posixpath.splitext(path)[1]) for path in tracked}
    places = (place for place in itertools.product(folders, (".go", ".s", ".c", ".h")) if place in parts)
    config.scope = [f"{layout.pattern(f'{folder}/') if folder else '/'}*{ending}" for folder, ending in places]
    config.frozen = [layout.pattern(f"{folder}/") for folder in sorted(helpers)]
    config.measure.benchmarks += [f"!{file}" for file in benchmarks.benchmark_files(git) if file not in files]
    packages = sorted({posixpath.relpath(posixpath.dirname(file) or ".", module or ".") for file in files})
    narrower = shlex.join(package if package == "." else f"./{package}" for package in packages)
    others, quick = ([inside(module, f"go test {flag}{narrower}")] for flag in ("", "-short "))
    return Setup(config, "Go", files, others, quick)


def _imported(git: Git, module: str, sources: Collection[str], folders: set[str]) -> set[str]:
    """These folders, and those of the module that their files import, directly or not."""
    named = _MODULE.search((git.root / module / "go.mod").read_text(encoding="utf-8-sig", errors="replace"))
    name, found, unread = f"{named[1] if named else ''}/", set(folders), list(folders)
    by_folder = defaultdict(list)
    for path in sources:
        by_folder[posixpath.dirname(path)].append(path)
    while unread:
        for path in by_folder[unread.pop()]:
            for imported in _QUOTED.findall((git.root / path).read_text(errors="replace")):
                reached = (module + f"{imported}/".removeprefix(name)).rstrip("/")
                if f"{imported}/".startswith(name) and reached not in found:
                    found.add(reached)
                    unread.append(reached)
    return found
