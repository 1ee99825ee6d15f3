"""A C++ project with Google Benchmark, built by CMake or else by make."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterator

from upnotch import languages
from upnotch.core.config import Config, Gates, Measure
from upnotch.languages.cpp import gbench
from upnotch.repo.git import Git
from upnotch.repo.patterns import Patterns
from upnotch.setup import layout
from upnotch.setup.ecosystems.setup import Setup, inside, nearest

_FOLDER, _LISTS = "upnotch-build", "CMakeLists.txt"
# Where every function starts a cache line, an edit to one does not shift the speed of the others.
_ALIGNED = "-falign-functions=64"
_JOBS = '-j "$(getconf _NPROCESSORS_ONLN)"'
_TEST_NAMES = Patterns(["test[-_.]*", "tests.*", "*[-_]test.*", "*[-_]tests.*", "*unittest*", "*Test.*", "*Tests.*"])
_TEST_FOLDERS = Patterns(["*tests/", "Test/", "Tests/"])
_TESTS_SOMETHING = re.compile(r'#\s*include\s*[<"](gtest/gtest\.h|gmock/|catch2?[/.]|doctest|boost/test/)')
_SWITCHES = (r"(?i)(bench(mark)?(s|ing)?|perf(ormance)?_?tests?)$", r"(?i)(?<!la)test(s|ing)?$")
_FILLERS = {"BUILD", "ENABLE", "WITH", "UNIT"}
_NEGATIVE = {"DISABLE", "SKIP", "NO", "WITHOUT"}
_NO_SWITCH = {"HAVE", "HAS", "DOWNLOAD", "FETCH", "INSTALL", "SYSTEM", "EXTERNAL", "GTEST", "GOOGLETEST", "FUZZ"}
_DOWNLOADS = (
    "The build downloads with {}, and the sandbox has no network. Set `sandbox_network = true` in upnotch.toml, "
    "or add `-DFETCHCONTENT_SOURCE_DIR_<NAME>=FOLDER` to `build` for a copy that you have."
)


def detect(git: Git, tracked: Collection[str], start: str) -> Setup | None:
    def text(path: str) -> str:
        return (git.root / path).read_text("utf-8-sig", "replace")

    every = list(gbench.benchmark_files(git))
    if not (files := [file for file in every if file.startswith(start)]):
        return None
    config = Config(scope=["*"], measure=Measure(kind="gbench"))
    sources = [path for path in tracked if path.endswith(gbench.SOURCE) and path not in gbench.VENDORED]
    tests = [p for p in sources if p in _TEST_NAMES or p in _TEST_FOLDERS or _TESTS_SOMETHING.search(text(p))]
    usual = languages.paths(config)
    config.frozen = [layout.pattern(path) for path in sorted({*every, *tests}) if not usual.frozen(path)]
    setup = Setup(config, "C++", files)
    scripts = {
        path: re.sub(r"(?m)^\s*#.*", "", text(path))
        for path in sorted(tracked)
        if (posixpath.basename(path) == _LISTS or path.endswith(".cmake")) and path not in gbench.VENDORED
    }
    if (root := _cmake_root(files[0], scripts)) is not None:
        judges = [text(path) for path in filter(languages.paths(config).frozen, sources) if path not in every]
        asserts = any(re.search(r"\bassert\(", one) and "undef NDEBUG" not in one for one in judges)
        _cmake(setup, root, "\n".join(script for path, script in scripts.items() if path.startswith(root)), asserts)
    elif made := [m for name in ("Makefile", "makefile") if (m := _makefile(files[0], name, tracked))]:
        _make(setup, made[0], text(made[0]))
    else:
        config.measure.command = "."
        setup.notes.append("Set `build` under [gates], and name the programs that it makes in `measure.command`.")
    config.scope = layout.source_scope(sorted(filter(languages.paths(config).editable, sources)))
    if config.scope == ["*"]:
        config.scope = sorted({f"*{posixpath.splitext(path)[1]}" for path in sources})
    scope = Patterns(config.scope)
    borrowed = (path for path in tracked if path in gbench.VENDORED and path in scope)
    config.scope += sorted({f"!{layout.pattern(next(_vendored(path)))}**" for path in borrowed})
    return setup


def _vendored(path: str) -> Iterator[str]:
    folders = (path[: slash.end()] for slash in re.finditer("/", path))
    return (folder for folder in folders if folder in gbench.VENDORED)


def _makefile(file: str, name: str, tracked: Collection[str]) -> str:
    return "" if (folder := nearest(file, name, tracked)) is None else folder + name


def _cmake_root(file: str, scripts: dict[str, str]) -> str | None:
    """The topmost project that takes in the file's own."""
    root = nearest(file, _LISTS, scripts)
    while root and (above := nearest(root.rstrip("/"), _LISTS, scripts)) is not None:
        is_added = re.search(
            rf"(?i)add_subdirectory\s*\([^)]*{re.escape(root[len(above) : -1])}", scripts[above + _LISTS]
        )
        if not is_added and re.search(r"(?im)^\s*project\s*\(", scripts[root + _LISTS]):
            break
        root = above
    return root


def switches(script: str) -> list[str]:
    """The options that have the benchmarks and the tests built. Of several, the plainest: not FMT_CUDA_TEST."""
    project = re.search(r"(?i)\bproject\s*\(\s*\"?([\w-]+)", script)
    script = script.replace("${PROJECT_NAME}", project[1] if project else "")
    asked = " ".join(re.findall(r"(?i)\b(?:else)?if\s*\(([^)]*)", script))
    names = re.findall(r"(?i)option\s*\(\s*([\w-]+)", script) + re.findall(r"\b[A-Z][A-Z\d_]+\b", asked)
    words = {name: set(name.upper().split("_")) for name in names if name != "TEST"}
    found = {}
    for pattern in _SWITCHES:
        fitting = [name for name in words if re.search(pattern, name) and not words[name] & _NO_SWITCH]
        sizes = {name: len(words[name] - _FILLERS - _NEGATIVE) for name in fitting if name != "BUILD_TESTING"}
        for name in fitting:
            if name not in sizes or sizes[name] == min(sizes.values()):
                found[name] = "OFF" if words[name] & _NEGATIVE else "ON"
    return [f"-D{name}={value}" for name, value in found.items()]


def _cmake(setup: Setup, root: str, script: str, tests_assert: bool) -> None:
    options, config = switches(script), setup.config
    if re.search(r"(?i)add_subdirectory\s*\([^)]*/(google)?_?benchmark|google/benchmark", script):
        options.append("-DBENCHMARK_ENABLE_TESTING=OFF")  # the library's own

    def build(folder: str, build_type: str, flags: str) -> str:
        settings = [f"-DCMAKE_BUILD_TYPE={build_type}", f"-DCMAKE_C_FLAGS={flags}", f"-DCMAKE_CXX_FLAGS={flags}"]
        words = ["cmake", "-S", root.rstrip("/") or ".", "-B", folder, "--no-warn-unused-cli", *settings, *options]
        return f"{shlex.join(words)} && cmake --build {folder} {_JOBS}"

    config.gates.build, config.measure.command = build(_FOLDER, "Release", _ALIGNED), _FOLDER
    if apart := re.findall(r"(?i)add_executable\s*\(\s*([\w.-]+)\s+EXCLUDE_FROM_ALL[^)]*(?:bench|perf)", script):
        config.gates.build += f" --target all {' '.join(apart)}"
    if re.search(r"(?i)\b(add_test|\w+_(discover|add)_tests)\s*\(", script):
        folder = f"{_FOLDER}-asserts" if tests_assert else _FOLDER
        config.gates.test = f"ctest --test-dir {folder} --no-tests=error"
        config.gates.test += " -E '[Bb]ench'" * bool(re.search(r"(?i)add_test\s*\([^)]*bench", script))
        if tests_assert:
            config.gates.build = f"{config.gates.build} && {build(folder, 'Debug', '-O1')}"
            setup.notes.append(
                "The tests use `assert`, which a Release build leaves out, so they get a build of their own."
            )
    if downloads := re.search(r"(?i)\b(FetchContent|ExternalProject|CPM)_?(Declare|Add)", script):
        setup.notes.append(_DOWNLOADS.format(downloads[1]))


def _make(setup: Setup, makefile: str, script: str) -> None:
    folder = makefile[: makefile.rfind("/") + 1]
    rules = re.findall(r"(?m)^(\w[\w./-]*)[ \t]*:(?!=)(.*(?:\n\t.*)*)", script.replace("\r", ""))
    # A rule that runs the benchmarks would do so in every build, so only what it needs is made.
    goals = []
    for name, rule in rules:
        if re.search("bench|perf", name) and not name.endswith(".o") and not re.search("clean|install", name):
            needs = [word for word in rule.partition("\n")[0].split() if re.fullmatch(r"[\w./-]+", word)]
            goals += needs if re.search(r"\n\t@?(\./|\$<)", rule) else [name]
    test = next((name for name in ("test", "check", "tests") if name in dict(rules)), "")
    # Not every Makefile knows which headers an object needs, and a stale one would hide the candidate's edit.
    build = " ".join(["make --always-make", _JOBS, *dict.fromkeys(goals)])
    setup.config.gates = Gates(build=inside(folder, build), test=inside(folder, test and f"make --always-make {test}"))
    setup.config.measure.command = "."
    setup.notes.append(f"Check that {makefile} optimises, and add `{_ALIGNED}` to its flags for steadier times.")
