"""Reads a project's CMake scripts or its Makefile, to find the commands that build its benchmarks and run its tests.

`upnotch init` writes these commands into the config as *gates*, which every change has to pass. A folder has a final
slash here, and is empty for the repository's root.
"""

import posixpath
import re
import shlex
from collections.abc import Collection, Sequence
from typing import NamedTuple

from upnotch.core.config import Gates
from upnotch.languages.cpp import gbench
from upnotch.languages.detection import Project
from upnotch.languages.layout import inside, nearest

_CMAKE_LISTS = "CMakeLists.txt"
_BUILD_FOLDER = "upnotch-build"
# Where every function starts a cache line, an edit to one does not shift the speed of the others.
_ALIGNED = "-falign-functions=64"
_JOBS = '-j "$(getconf _NPROCESSORS_ONLN)"'

# The first matches an option for benchmarks, such as FMT_BENCHMARKS. The second matches an option for tests, such as
# BUILD_TESTING, and not USE_LATEST.
_SWITCH_ENDINGS = (r"(?i)(bench(mark)?(s|ing)?|perf(ormance)?_?tests?)$", r"(?i)(?<!la)test(s|ing)?$")
# In an option's name, these words say nothing.
_FILLER_WORDS = {"BUILD", "ENABLE", "WITH", "UNIT"}
# These words turn an option's meaning around.
_NEGATING_WORDS = {"DISABLE", "SKIP", "NO", "WITHOUT"}
# These words show that an option is about something else than building the project's own tests or benchmarks.
_UNRELATED_WORDS = {"HAVE", "HAS", "DOWNLOAD", "FETCH", "INSTALL", "SYSTEM", "EXTERNAL", "GTEST", "GOOGLETEST", "FUZZ"}

_BUILDS_GOOGLE_BENCHMARK = re.compile(r"(?i)add_subdirectory\s*\([^)]*/(google)?_?benchmark|google/benchmark")
_BENCHMARK_OUTSIDE_ALL = re.compile(r"(?i)add_executable\s*\(\s*([\w.-]+)\s+EXCLUDE_FROM_ALL[^)]*(?:bench|perf)")
_ADDS_TESTS = re.compile(r"(?i)\b(add_test|\w+_(discover|add)_tests)\s*\(")
_ADDS_BENCHMARK_AS_TEST = re.compile(r"(?i)add_test\s*\([^)]*bench")
_DOWNLOADS = re.compile(r"(?i)\b(FetchContent|ExternalProject|CPM)_?(Declare|Add)")
# This matches a Makefile's rule. Its groups are the target, the prerequisites, and the lines of the recipe.
_MAKE_RULE = re.compile(r"(?m)^(\w[\w./-]*)[ \t]*:(?!=)(.*)((?:\n\t.*)*)")
_TEST_GOALS = ("test", "check", "tests")
_RUNS_A_PROGRAM = re.compile(r"\n\t@?(\./|\$<)")


class BuildPlan(NamedTuple):
    """How to build and test a project, and what to tell the user about that."""

    gates: Gates
    # The benchmark programs are somewhere below this folder once the build has run.
    programs: str
    notes: Sequence[str]


def find(project: Project, benchmark_file: str, test_files: Collection[str]) -> BuildPlan:
    """Return the plan of the CMake project or the Makefile that is nearest to the benchmark file."""
    scripts = _cmake_scripts(project)
    root = _cmake_root(benchmark_file, scripts)
    if root is not None:
        script = "\n".join(text for path, text in scripts.items() if path.startswith(root))
        return _cmake_plan(root, script, any(_relies_on_assert(project.read(path)) for path in test_files))
    for name in ("Makefile", "makefile"):
        folder = nearest(benchmark_file, name, project.tracked)
        if folder is not None:
            return _make_plan(folder, name, project.read(folder + name))
    note = "Set `build` under [gates], and name the programs that it makes in `measure.command`."
    return BuildPlan(Gates(), ".", [note])


def tests_beside_command(project: Project, source: str) -> Gates:
    """For a timed command: return the gates that build and run the tests of the project that has this source file."""
    for name in ("GNUmakefile", "makefile", "Makefile"):
        folder = nearest(source, name, project.tracked)
        if folder is not None:
            targets = {target for target, _, _ in _MAKE_RULE.findall(project.read(folder + name))}
            if goal := next((goal for goal in _TEST_GOALS if goal in targets), ""):
                return Gates(test=inside(folder, f"make {goal}"))
    scripts = _cmake_scripts(project)
    root = _cmake_root(source, scripts)
    script = "\n".join(text for path, text in scripts.items() if root is not None and path.startswith(root))
    if not _ADDS_TESTS.search(script):
        return Gates()
    # The tests get a build of their own, in which `assert` works and which leaves the timed program as it is.
    folder = f"{_BUILD_FOLDER}-asserts"
    return Gates(build=_cmake_build(root or "", script, folder, "Debug", "-O1"), test=_ctest(folder, script))


def _ctest(folder: str, script: str) -> str:
    command = f"ctest --test-dir {folder} --no-tests=error"
    return f"{command} -E '[Bb]ench'" if _ADDS_BENCHMARK_AS_TEST.search(script) else command


def _relies_on_assert(source: str) -> bool:
    """Whether a test checks with `assert`, which does nothing in a Release build unless NDEBUG is undefined."""
    return bool(re.search(r"\bassert\(", source)) and "undef NDEBUG" not in source


def _cmake_scripts(project: Project) -> dict[str, str]:
    """Return the text of the project's own CMake scripts, by path and without their lines of comment."""
    return {
        path: re.sub(r"(?m)^\s*#.*", "", project.read(path))
        for path in sorted(project.tracked)
        if (posixpath.basename(path) == _CMAKE_LISTS or path.endswith(".cmake")) and path not in gbench.VENDORED
    }


def _cmake_root(file: str, scripts: dict[str, str]) -> str | None:
    """Return the folder of the topmost CMake project that the file belongs to, or None if it belongs to none.

    The search upwards stops at a folder that declares a `project` and that the folder above does not add.
    """
    root = nearest(file, _CMAKE_LISTS, scripts)
    while root:
        above = nearest(root.rstrip("/"), _CMAKE_LISTS, scripts)
        if above is None:
            break
        subfolder = root.removeprefix(above).rstrip("/")
        is_added = re.search(rf"(?i)add_subdirectory\s*\([^)]*{re.escape(subfolder)}", scripts[above + _CMAKE_LISTS])
        is_a_project = re.search(r"(?im)^\s*project\s*\(", scripts[root + _CMAKE_LISTS])
        if is_a_project and not is_added:
            break
        root = above
    return root


def switches(script: str) -> list[str]:
    """Return the `-D` arguments with which CMake builds the benchmarks and the tests.

    Of several options that fit, only those whose names have the fewest telling words are set: FMT_TEST is set, and
    FMT_CUDA_TEST is not.
    """
    words = {name: set(name.upper().split("_")) for name in _option_names(script)}
    values = {}
    for ending in _SWITCH_ENDINGS:
        fitting = [name for name in words if re.search(ending, name) and words[name].isdisjoint(_UNRELATED_WORDS)]
        # BUILD_TESTING is CMake's own option, and is set along with the project's.
        own = [name for name in fitting if name != "BUILD_TESTING"]
        lengths = {name: len(words[name] - _FILLER_WORDS - _NEGATING_WORDS) for name in own}
        for name in fitting:
            if name not in own or lengths[name] == min(lengths.values()):
                values[name] = "OFF" if words[name] & _NEGATING_WORDS else "ON"
    return [f"-D{name}={value}" for name, value in values.items()]


def _option_names(script: str) -> list[str]:
    """Return the options that the script declares, and the variables that its conditions ask for."""
    declared_project = re.search(r"(?i)\bproject\s*\(\s*\"?([\w-]+)", script)
    script = script.replace("${PROJECT_NAME}", declared_project[1] if declared_project else "")
    conditions = " ".join(re.findall(r"(?i)\b(?:else)?if\s*\(([^)]*)", script))
    names = re.findall(r"(?i)option\s*\(\s*([\w-]+)", script) + re.findall(r"\b[A-Z][A-Z\d_]+\b", conditions)
    # In `if(TEST name)`, that word is an operator.
    return [name for name in names if name != "TEST"]


def _cmake_plan(root: str, script: str, tests_use_assert: bool) -> BuildPlan:
    """Return the plan for the CMake project in the folder `root`. `script` is the text of all its CMake scripts."""
    build = _cmake_build(root, script, _BUILD_FOLDER, "Release", _ALIGNED)
    if left_out_of_all := _BENCHMARK_OUTSIDE_ALL.findall(script):
        build += f" --target all {' '.join(left_out_of_all)}"
    test = ""
    notes = []
    if _ADDS_TESTS.search(script):
        test_folder = _BUILD_FOLDER
        if tests_use_assert:
            test_folder += "-asserts"
            build += f" && {_cmake_build(root, script, test_folder, 'Debug', '-O1')}"
            notes.append("The tests use `assert`, which a Release build leaves out, so they get a build of their own.")
        test = _ctest(test_folder, script)
    if download := _DOWNLOADS.search(script):
        notes.append(
            f"The build downloads with {download[1]}, and the sandbox has no network. Set `sandbox_network = true` in "
            "upnotch.toml, or add `-DFETCHCONTENT_SOURCE_DIR_<NAME>=FOLDER` to `build` for a copy that you have."
        )
    return BuildPlan(Gates(build=build, test=test), _BUILD_FOLDER, notes)


def _cmake_build(root: str, script: str, folder: str, build_type: str, flags: str) -> str:
    """Return the shell line that configures and builds the project in a build folder."""
    words = ["cmake", "-S", root.rstrip("/") or ".", "-B", folder, "--no-warn-unused-cli"]
    words += [f"-DCMAKE_BUILD_TYPE={build_type}", f"-DCMAKE_C_FLAGS={flags}", f"-DCMAKE_CXX_FLAGS={flags}"]
    words += switches(script)
    if _BUILDS_GOOGLE_BENCHMARK.search(script):
        # The library would build its own tests too.
        words.append("-DBENCHMARK_ENABLE_TESTING=OFF")
    return f"{shlex.join(words)} && cmake --build {folder} {_JOBS}"


def _make_plan(folder: str, name: str, script: str) -> BuildPlan:
    """Return the plan for the Makefile of this name in this folder. `script` is its text."""
    goals = []
    targets = set()
    for target, prerequisites, recipe in _MAKE_RULE.findall(script.replace("\r", "")):
        targets.add(target)
        if not re.search("bench|perf", target) or target.endswith(".o") or re.search("clean|install", target):
            continue
        if _RUNS_A_PROGRAM.search(recipe):
            # A rule that runs the benchmarks would do so in every build, so only what it needs is made.
            goals += [word for word in prerequisites.split() if re.fullmatch(r"[\w./-]+", word)]
        else:
            goals.append(target)
    # Make rebuilds everything, since not every Makefile knows which headers an object needs, and a stale object would
    # hide an edit. `dict.fromkeys` drops repeated goals and keeps their order.
    build = " ".join(["make --always-make", _JOBS, *dict.fromkeys(goals)])
    test = next((f"make --always-make {goal}" for goal in _TEST_GOALS if goal in targets), "")
    note = f"Check that {folder}{name} optimises, and add `{_ALIGNED}` to its flags for steadier times."
    return BuildPlan(Gates(build=inside(folder, build), test=inside(folder, test)), ".", [note])
