"""A JavaScript or TypeScript package with vitest benchmarks."""

import contextlib
import itertools
import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from upnotch import languages
from upnotch.core.config import Config, Gates, Measure
from upnotch.core.errors import UsageError
from upnotch.languages.javascript import node
from upnotch.languages.javascript.package import Package
from upnotch.repo.git import Git
from upnotch.repo.patterns import Patterns
from upnotch.setup import layout
from upnotch.setup.ecosystems.setup import Setup, inside, nearest

_CODE = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs", ".vue", ".svelte")
_CONFIG = re.compile(r"vite(st)?\.(config|workspace|projects)\.\w+")
_USES_BENCH = re.compile(r"\bbench(\.\w+)*\s*\(")
_NAMED_AS_BENCHMARK = re.compile(r"\.bench(mark)?\.[cm]?[jt]sx?$")
_IMPORTED = re.compile(r"""\b(?:from|import|require)\s*\(?\s*["']([^"'\n]+)["']""")
_VITEST = re.compile(r"(?:^|\s)vitest(?= |$)(?: (?:run|watch|dev)\b)?(.*)")
# Coverage only costs time, and the others would wait for a person or rewrite snapshots.
_UNWANTED = re.compile(r" (--coverage\S*( true| false)?|--(no-)?watch\S*|--ui|--run|-w|-u|--update)(?= |$)")
_CHOOSES = re.compile(r"--(config|project|root|dir|mode|environment)(=.*)?|-[cr]")
_REWRITES = re.compile(r" --(fix|write|apply)\S*")
_ASIDE = Patterns(["/.*", "/doc*/", "/example*/", "/scripts/", "/playground*/", "/dist/", "/*.config.*", "*.d.ts"])


class _Tree:
    def __init__(self, git: Git, tracked: Collection[str]) -> None:
        self.root, self.tracked = git.root, tracked
        self.code = sorted(path for path in tracked if path.endswith(_CODE) and "node_modules/" not in path)
        self._tests = Patterns(languages.test_patterns())

    def text(self, path: str) -> str:
        return (self.root / path).read_text(encoding="utf-8-sig", errors="replace")

    def home(self, path: str) -> str | None:
        return nearest(path, "package.json", self.tracked)

    def configs(self, folder: str) -> list[str]:
        names = (path.removeprefix(folder) for path in self.tracked if path.startswith(folder))
        return [folder + name for name in names if _CONFIG.fullmatch(name)]

    def is_test(self, path: str) -> bool:
        return path in self._tests

    def packages(self) -> dict[str, Package]:
        """By name. A fixture's package.json may well be broken."""
        folders = sorted(path[:-12] for path in self.tracked if posixpath.basename(path) == "package.json")
        found: dict[str, Package] = {}
        for folder in (folder for folder in folders if "node_modules/" not in folder):
            with contextlib.suppress(UsageError):
                package = Package.read(self.root, folder)
                found.setdefault(package.name, package)
        return found

    def resolve(self, path: str) -> str | None:
        stem = re.sub(r"\.[cm]?jsx?$", "", path)
        tries = (path, *(base + ending for base in (stem, f"{path}/index".removeprefix("./")) for ending in _CODE))
        return next((path for path in tries if path in self.tracked), None)

    def imports(self, files: Iterable[str]) -> tuple[set[str], set[str], set[str]]:
        """What these files import, directly or not: tracked files, paths that git does not have, and packages."""
        found, absent, names = set(unread := list(files)), set(), set()
        while unread:
            file = unread.pop()
            for imported in _IMPORTED.findall(self.text(file)) if file.endswith(_CODE) else ():
                path = posixpath.normpath(posixpath.join(posixpath.dirname(file), imported.partition("?")[0]))
                if not imported.startswith("."):
                    names.add("/".join(imported.split("/")[: 1 + imported.startswith("@")]))
                elif not (reached := self.resolve(path)):
                    absent.add(path)
                elif reached not in found:
                    found.add(reached)
                    unread.append(reached)
        return found, absent, names


def detect(git: Git, tracked: Collection[str], start: str) -> Setup | None:
    tree = _Tree(git, tracked)
    named = [path for path in tree.code if path.startswith(start) and re.search("bench|perf", path, re.IGNORECASE)]
    files = [path for path in named if _is_benchmark(path, tree.text(path)) and tree.home(path) is not None]
    if not files:
        return None
    folders = {file: _project(tree, file) for file in files}
    folder = Counter(folders.values()).most_common(1)[0][0]
    files, package = [file for file in files if folders[file] == folder], Package.read(git.root, folder)
    args = ["--root", folder[:-1]] * bool(folder) + _bench_arguments(package)
    config = Config(scope=["*"], carry=["node_modules/"], measure=Measure(kind="vitest", args=args))
    node.require_vitest(git.root, folder, config.carry)

    configs = [*tree.configs(folder), *(folder + word for word in args if folder + word in tracked)]
    # The benchmarks may be a package of their own, which measures others.
    homes = [Package.read(git.root, home) for home in sorted({tree.home(file) or "" for file in files})]
    reached, absent, names = tree.imports(files)
    measured = _with_dependencies(tree, homes, names, {tree.home(path) or "" for path in reached})
    config.scope = _scope(tree, measured, reached, files)
    config.frozen = _helpers(tree, config, configs, files)

    scope = Patterns(config.scope)
    owners = [one for one in measured if any(p in scope and tree.home(p) == one.folder for p in tree.code)]
    tests = [path for path in tree.code if tree.is_test(path) and tree.home(path) in [one.folder for one in measured]]
    _, lacked, used = tree.imports(tests)
    aliases = "".join(map(tree.text, configs))
    by_name = {name for name in names | used if not re.search(rf"[\"'^]{re.escape(name)}[\"'/$]", aliases)}
    built = [one for one in measured if _is_built(tree, one, absent | lacked, by_name, measured)]
    has_tests = any(re.search(r"\.(test|spec)\.", path) for path in tests if path.startswith(folder))
    judges = [package] if has_tests else owners
    config.gates = Gates(
        build=_in_each((one, one.command("build")) for one in built),
        typecheck=_in_each((one, _typecheck(tree, one)) for one in owners) or inside(folder, _typecheck(tree, package)),
        lint=_in_each((one, _REWRITES.sub("", one.command("lint"))) for one in judges),
        test=_in_each((one, _test(one)) for one in judges),
    )
    related = shlex.join(
        posixpath.relpath(path, folder or ".") for path in sorted(reached) if path in scope and not tree.is_test(path)
    )
    quick = [inside(folder, f"vitest related --run {related}")] * (0 < len(related) < 400)
    others = [inside(folder, "npm test")] * (has_tests and "test" in package.table("scripts"))
    notes = [
        f"There are benchmarks in {other or './'} too. Run `upnotch init --force` in that folder to take those."
        for other in sorted({*folders.values()} - {folder})[:3]
    ]
    return Setup(config, "JavaScript", files, others, quick, notes)


def _is_benchmark(path: str, text: str) -> bool:
    """Not one for mitata or tinybench, which have a `bench` too."""
    has_own = re.search(
        r"""import\b[^;]*?\bbench\b[^;]*?from\s*["'](?!vitest)""", re.sub(r"""(["'])\s*\n""", r"\1;", text), re.I
    )
    is_vitest = re.search(r"""["']vitest["']""", text) or (_NAMED_AS_BENCHMARK.search(path) and not has_own)
    return bool(is_vitest and _USES_BENCH.search(text))


def _project(tree: _Tree, file: str) -> str:
    """The folder where the project runs this file's `vitest bench`."""
    parents = (f"{parent}/".removeprefix("./") for parent in PurePosixPath(file).parents)
    folders = [folder for folder in parents if f"{folder}package.json" in tree.tracked]
    for folder in folders:
        if tree.configs(folder) or "vitest" in " ".join(Package.read(tree.root, folder).table("scripts").values()):
            return folder
    return folders[0]


def _bench_arguments(package: Package) -> list[str]:
    """Those of the project's own script that choose its config."""
    for script in sorted(package.table("scripts"), key=len):
        for step in package.steps(script):
            if (found := _VITEST.search(step)) and found[1].split()[:1] == ["bench"]:
                with contextlib.suppress(ValueError):
                    words = [part for word in shlex.split(found[1]) for part in word.split("=", 1)]
                    pairs = itertools.pairwise(words)
                    return [word for pair in pairs if _CHOOSES.fullmatch(pair[0]) for word in pair]
    return []


def _with_dependencies(tree: _Tree, homes: list[Package], names: set[str], folders: set[str]) -> list[Package]:
    """The repository's packages that the benchmarks use, each after those that it needs."""
    packages, found = tree.packages(), dict[str, Package]()

    def add(package: Package, needs: Iterable[str], above: set[str]) -> None:
        for name in sorted(set(needs) & packages.keys() - above - {""}):
            if packages[name].folder not in found:
                add(packages[name], packages[name].table("dependencies"), above | {name})
        found.setdefault(package.folder, package)

    for folder in sorted(folders - {home.folder for home in homes}):
        if f"{folder}package.json" in tree.tracked:
            add(package := Package.read(tree.root, folder), package.table("dependencies"), set())
    for home in homes:
        add(home, names, set())
    return list(found.values())


def _scope(tree: _Tree, packages: list[Package], reached: set[str], files: list[str]) -> list[str]:
    """Of each package, the entries of its folder that the benchmarks lead to; else its src, or all its source."""
    is_editable, scope = languages.paths(Config(scope=["*"]), files).editable, []
    for package in packages:
        own = [p for p in tree.code if tree.home(p) == package.folder and p.removeprefix(package.folder) not in _ASIDE]
        own = list(filter(is_editable, own))
        led_to = reached | tree.imports(filter(None, map(tree.resolve, package.entries)))[0]
        sources = [path for path in own if path.startswith(f"{package.folder}src/")]
        tops = layout.folders([path for path in own if path in led_to] or sources or own, package.folder)
        scope += [top if "/" in top[:-1] else f"/{top}" for top in tops]
    return scope


def _helpers(tree: _Tree, config: Config, configs: list[str], files: list[str]) -> list[str]:
    """What judges besides the tests: setup files, the benchmarks' data, and helpers that import vitest."""
    found = set[str]()
    for file in configs:
        for value in re.findall(r"(?:setupFiles|globalSetup)\s*:\s*(\[[^\]]*\]|.*)", tree.text(file)):
            named = re.findall(r"""["']([^"']+)["']""", value)
            found |= {tree.resolve(posixpath.normpath(posixpath.join(posixpath.dirname(file), n))) or "" for n in named}
    paths = languages.paths(config, files)
    sources = list(filter(paths.editable, tree.code))
    found |= {path for path in sources if re.search(r"""from\s*["']vitest["']""", tree.text(path))}
    data = {path for path in tree.imports(files)[0] if not path.endswith(_CODE)}
    found |= data - tree.imports(sources)[0]
    return [layout.pattern(path) for path in sorted(found) if path and paths.editable(path)]


def _is_built(tree: _Tree, package: Package, absent: set[str], names: set[str], others: list[Package]) -> bool:
    """Whether something imports what the package's build makes."""
    if any(tree.home(path) == package.folder and re.search(r"(^|/)(dist|lib|build|out)(/|$)", path) for path in absent):
        return True
    is_named = package.name in names or any(package.name in other.table("dependencies") for other in others)
    return is_named and any("*" not in entry and entry not in tree.tracked for entry in package.entries)


def _in_each(commands: Iterable[tuple[Package, str]]) -> str:
    found = [(package.folder, inside(package.folder, command)) for package, command in commands if command]
    return " && ".join(f"({command})" if folder and found[1:] else command for folder, command in found)


def _typecheck(tree: _Tree, package: Package) -> str:
    own = package.command("typecheck", "type-check", "test:types", "check:types", "types:check", "test:typecheck")
    has_compiler = f"{package.folder}tsconfig.json" in tree.tracked and node.is_installed(
        tree.root, package.folder, "typescript"
    )
    return own or "tsc --noEmit" * has_compiler


def _test(package: Package) -> str:
    """vitest as the project's script runs it, without the lint and the build around it."""
    for script in ("test", "test:unit", "test:run"):
        for step in package.steps(script):
            if (found := _VITEST.search(step)) and "bench" not in found[1].split():
                return f"{step[: found.start()]} vitest run{_UNWANTED.sub('', found[1])}".strip()
    other = package.command("test")
    return other if re.search(r"\b(jest|mocha|ava|uvu|tap|tape|node .*--test)\b", other) else "vitest run"
