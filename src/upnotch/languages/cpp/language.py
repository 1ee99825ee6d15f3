"""Declares C and C++ to upnotch: Google Benchmark, their files, and their tools. `Language` explains each member."""

from upnotch.execution.toolchains import Installation, Program
from upnotch.languages.base import Language
from upnotch.languages.cpp import builds, ctest, googletest
from upnotch.languages.detection import Detection, Project
from upnotch.languages.kind import Kind
from upnotch.languages.outcome import Runner
from upnotch.languages.source_files import NATIVE_IDEAS, Sources, Trait

_TRAITS = (Trait.COMPILED, Trait.NATIVE, Trait.BUILT_LIKE_C)
# The build decides what a benchmark measures, so no experiment may edit these files where Google Benchmark is the
# measure. They are not among `locked_patterns`, which always hold, since a timed command's build may well be what is to
# improve. Paths are matched in small letters: `build` and `workspace` are Bazel's files, and the `!` patterns exempt
# folders of those names.
_BUILD_FILES = (
    *("build", "!build/", "workspace", "!workspace/", "*.bazel", "*.bzl", ".bazelrc", "meson.build", "meson*.txt"),
    *("cmakelists.txt", "*.cmake", "*.cmake.in", "cmake*presets.json", "makefile", "gnumakefile", "*.mk"),
    *("meson.options", "*.wrap", "makefile.am", "makefile.in", "configure.ac"),
)


class Cpp(Language):
    name = "C++"
    sources = (
        Sources((".c", ".cc", ".cpp", ".cxx", ".cu"), _TRAITS, NATIVE_IDEAS),
        Sources((".h", ".hh", ".hpp", ".cuh"), (*_TRAITS, Trait.HEADER), NATIVE_IDEAS),
    )
    build_tools = builds.BUILD_TOOLS
    kinds = (
        Kind(
            "gbench",
            f"{__package__}.gbench",
            "Google Benchmark",
            locked=_BUILD_FILES,
            is_prebuilt=True,
            by_hand="",
        ),
    )
    test_runners = (
        Runner(ctest.COMMAND, ctest.ask, ctest.read),
        Runner(googletest.COMMAND, googletest.ask, googletest.read, is_last=True),
    )
    locked_patterns = ("conanfile.*", "vcpkg.json")
    program = Program("c++", "--version", cache_variable="CCACHE_DIR", installer="apt install g++")
    installation = Installation(
        folders=(".conan2/p",),
        variables=(
            *("LIBRARY_PATH", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CC", "CXX", "PKG_CONFIG_PATH"),
            *("CMAKE_PREFIX_PATH", "CUDA_HOME", "CUDA_PATH", "VCPKG_ROOT"),
        ),
    )
    tie_rank = 3

    def detect(self, project: Project) -> Detection | None:
        from upnotch.languages.cpp import detect

        return detect.detect(project)

    def complete_command(self, project: Project, detection: Detection) -> Detection:
        from upnotch.languages.cpp import detect

        return detect.complete(project, detection)


LANGUAGE = Cpp()
