"""Which paths are frozen, locked or in scope."""

import re
from collections.abc import Iterable

import pathspec

from upnotch import keys
from upnotch.config import Config
from upnotch.home import DRAFT_SUFFIX

TESTS = (
    *("tests/", "test/", "__tests__/", "__snapshots__/", "testdata/", "test_data/", "/testing/", "/spec/"),
    *("benchmarks/", "benchmark/", "bench/", "benches/", "asv_bench/"),
    *("conftest.py", "test_*.py", "*_test.py", "tests.py", "bench_*.py", "*_bench.py", "bench.py"),
    *("*_test.go", "*.test.*", "*.spec.*", "*.bench.*"),
    *("__mocks__/", "__fixtures__/", "*.test-d.*", "*.spec-d.*", "vitest.setup.*"),
)
LOCKED = (
    # Dependencies
    *("pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt", "requirements*.in", "*-requirements.txt"),
    *("**/requirements/*.txt", "constraints*.txt", "pipfile", "environment.yml", "environment.yaml", "pylock*.toml"),
    *("*.lock", "*.lockb", "package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-*.yaml", ".npmrc"),
    *("cargo.toml", "go.mod", "go.sum", "go.work", "go.work.sum", "pom.xml", "*.gradle", "*.gradle.kts", "gemfile"),
    *("conanfile.*", "vcpkg.json", "composer.json", "uv.toml", "*.dist-info/", "*.egg-info/"),
    # The test runner and the other gates
    *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "tox.toml", "noxfile.py"),
    *(".coveragerc", "asv.conf.json", "vitest.config.*", "vitest.workspace.*", "jest.config.*", ".mocharc*"),
    *("ruff.toml", ".ruff.toml", "mypy.ini", ".mypy.ini", ".flake8", "clippy.toml"),
    *("vite.config.*", "vitest.*.config.*", "vitest.projects.*", "tsconfig*.json", "jsconfig.json", "node_modules/"),
    *("eslint.config.*", ".eslintrc*", ".eslintignore", ".prettierrc*", "prettier.config.*", ".prettierignore"),
    *("biome.json*", ".oxlintrc*", ".yarnrc*", ".pnpmfile.*", ".node-version"),
    # The interpreter or toolchain
    *("sitecustomize*", "usercustomize*", "*.pth", "*.pyc", "pyvenv.cfg", ".python-version", ".nvmrc"),
    *(".tool-versions", "rust-toolchain", "rust-toolchain.toml", ".cargo/"),
    *(".clippy.toml", "rustfmt.toml", ".rustfmt.toml", ".cargo-checksum.json", "**/.config/nextest.toml"),
    *("**/vendor/modules.txt", ".golangci.*"),
    # Git
    *(".gitignore", ".gitattributes", ".gitmodules", ".lfsconfig"),
)
# For some kinds, the build decides what is measured and how. A timed command's build may well be what is to improve.
_LOCKED_FOR = {
    "gbench": (
        *("build", "!build/", "workspace", "!workspace/", "*.bazel", "*.bzl", ".bazelrc", "meson.build", "meson*.txt"),
        *("cmakelists.txt", "*.cmake", "*.cmake.in", "cmake*presets.json", "makefile", "gnumakefile", "*.mk"),
        *("meson.options", "*.wrap", "makefile.am", "makefile.in", "configure.ac"),
    ),
    "jmh": (
        *(".mvn/", "mvnw*", "gradlew*", "gradle.properties", "gradle.lockfile", "*.versions.toml", "buildsrc/"),
        *("gradle-wrapper.*", "junit-platform.properties", "benchmarklist", "compilerhints", "**/org/openjdk/jmh/"),
    ),
}
# Claude Code reads the first; Codex, Gemini CLI and opencode read the second.
SKILL_FILES = (".claude/skills/upnotch/SKILL.md", ".agents/skills/upnotch/SKILL.md")
_CACHES = ("__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/", ".DS_Store")


class Patterns:
    """A list of gitignore patterns, asked with `in`."""

    def __init__(self, patterns: Iterable[str]) -> None:
        # Unlike git, pathspec takes `a/**/` to match the files of `a` too.
        self._spec = pathspec.GitIgnoreSpec.from_lines(re.sub(r"\*\*/$", "*/", pattern) for pattern in patterns)

    def __contains__(self, path: str) -> bool:
        return self._spec.match_file(path)


CACHES = Patterns([*_CACHES, f"*{DRAFT_SUFFIX}"])


def literal(path: str) -> str:
    """The pattern that matches this path alone."""
    return "/" + re.sub(r"([\\*?\[\] ])", r"\\\1", path)


class Paths:
    def __init__(self, config: Config, benchmark_files: Iterable[str] = ()) -> None:
        self._scope = Patterns(config.scope)
        self._frozen = Patterns([*TESTS, *map(literal, benchmark_files), *config.frozen])
        self._unfrozen = Patterns(config.unfreeze)
        self._locked = Patterns([*_LOCKED_FOR.get(config.measure.kind, ()), *LOCKED])
        self._instructions = set(config.all_instructions)
        self._own = {*config.all_instructions, *config.own_files, *SKILL_FILES}

    def frozen(self, path: str) -> bool:
        return path in self._frozen and path not in self._unfrozen

    def guards_inside(self, path: str) -> bool:
        """Whether the tests inside this file are frozen, and the rest of it is not."""
        return path not in self._frozen and path not in self._unfrozen

    def locked(self, path: str) -> bool:
        return path in self._own or path.lower() in self._locked

    def in_scope(self, path: str) -> bool:
        return path in self._scope

    def editable(self, path: str) -> bool:
        return self.in_scope(path) and not self.frozen(path) and not self.locked(path)

    def taken(self, path: str) -> bool:
        """Whether a new file is part of an experiment."""
        is_wanted = (self.in_scope(path) or self.frozen(path)) and path not in CACHES and path not in self._own
        return is_wanted and not keys.is_secret_file(path)

    def is_personal(self, path: str) -> bool:
        """Whether a change to this file is the user's own business, and never part of a candidate."""
        return path in self._instructions or keys.is_secret_file(path)
