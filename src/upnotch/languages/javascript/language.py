"""Declares JavaScript and TypeScript to upnotch: vitest, their files, and node. `Language` explains each member."""

import os
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from upnotch.core.config import FROM_NODE_TESTS, Config
from upnotch.execution.context import Context
from upnotch.execution.toolchains import Installation, Program, Site, Toolchain
from upnotch.languages.base import Language, Search
from upnotch.languages.carrying import NODE_MODULES
from upnotch.languages.detection import Detection, Project
from upnotch.languages.javascript import arguments, builds, named_tests, node
from upnotch.languages.kind import Kind
from upnotch.languages.linting.project import LintedProject
from upnotch.languages.linting.tools import Linter
from upnotch.languages.outcome import Runner
from upnotch.languages.source_files import Sources, Trait
from upnotch.oracle.recorder import Recorder

_IDEAS = Path(__file__).with_name("ideas.md")
_MEASURING = f"{__package__}.measuring"


@dataclass(frozen=True)
class _Node(Toolchain):
    """Node as it is found on this machine, for a project that uses it or has packages installed."""

    def adjust(self, env: dict[str, str], site: Site) -> dict[str, str]:
        """Put the programs of installed packages on the PATH, as npm would: the current folder's, then the root's."""
        folders = ["node_modules/.bin", f"{site.checkout}/node_modules/.bin", env.get("PATH", os.defpath)]
        return env | {"PATH": os.pathsep.join(folders)}


class JavaScript(Language):
    name = "JavaScript"
    sources = (
        Sources((".js", ".mjs", ".cjs", ".jsx", ".mts", ".cts"), (Trait.BUNDLED,), _IDEAS),
        Sources((".ts", ".tsx"), (Trait.BUNDLED, Trait.COMPILED), _IDEAS),
    )
    interpreters = ("node", "deno", "bun", "tsx")
    evaluators = dict.fromkeys(("JavaScript", "TypeScript", "JSX", "TSX"), ("eval", "Function"))
    build_tools = builds.BUILD_TOOLS
    kinds = (
        Kind("vitest", _MEASURING, "vitest", records_calls=True, by_hand="npx vitest bench --run {args}"),
        Kind(
            "node",
            _MEASURING,
            "benchmark.js, tinybench, mitata, cronometro, fastbench",
            records_calls=True,
            by_hand=arguments.by_hand,
        ),
    )
    test_runners = (Runner(named_tests.COMMAND, named_tests.ask, named_tests.read),)
    watching = f"{__package__}.watching"
    test_patterns = (
        *("__tests__/", "__snapshots__/", "__mocks__/", "__fixtures__/", "*.test-d.*", "*.spec-d.*", "vitest.setup.*"),
    )
    locked_patterns = (
        *("package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-*.yaml", "*.lockb", "node_modules/"),
        *(".npmrc", ".yarnrc*", ".pnpmfile.*", ".node-version", ".nvmrc", "tsconfig*.json", "jsconfig.json"),
        *("vite.config.*", "vitest.config.*", "vitest.*.config.*", "vitest.workspace.*", "vitest.projects.*"),
        *("ava.config.*", ".taprc", ".borp.y*ml"),
        *("jest.config.*", ".mocharc*", "eslint.config.*", ".eslintrc*", ".eslintignore", "biome.json*"),
        *(".oxlintrc*", ".prettierrc*", "prettier.config.*", ".prettierignore"),
    )
    program = Program("node", "--version", installer="apt install nodejs npm")
    installation = Installation(
        folders=(
            *(".nvm", ".volta", ".fnm", ".local/share/fnm", ".nodenv", ".bun", ".deno/bin", ".local/share/pnpm"),
            *(".cache/node/corepack", ".yarn/berry/cache", ".cache/puppeteer"),
        ),
        variables=("NODE_PATH", "NVM_DIR", "PNPM_HOME", "NODE_EXTRA_CA_CERTS"),
    )
    without_benchmarks = "Build them from the calls that your tests make with `upnotch init --from-tests`."
    file_from_tests = FROM_NODE_TESTS
    kind_from_tests = "node"
    tie_rank = 5

    def detect(self, project: Project) -> Detection | None:
        from upnotch.languages.javascript import detect

        return detect.detect(project)

    def complete_command(self, project: Project, detection: Detection) -> Detection:
        from upnotch.languages.javascript import command_gates

        return command_gates.complete(project, detection)

    def missing_packages(self, context: Context, output: str) -> str:
        manifests = [path for path in context.source.paths("ls-files") if Path(path).name == "package.json"]
        return node.missing_packages(context.source.root, manifests, output)

    def linters(self, project: LintedProject, config: Config, paths: Collection[str]) -> list[Linter]:
        from upnotch.languages.javascript import linters

        return linters.find(project, paths)

    def recorder(self, context: Context) -> Recorder | None:
        """Return the recorder for this language's benchmarks, and for a command whose scope has its code."""
        suffixes = tuple(suffix for sources in self.sources for suffix in sources.suffixes)
        if not (self.own_kind(context.config) or (shutil.which("node") and context.scope_has(suffixes))):
            return None
        from upnotch.languages.javascript.calls.recorder import JavaScriptRecorder

        return JavaScriptRecorder()

    def find_toolchain(self, search: Search) -> Toolchain:
        """Return Node with the packages' programs on its PATH. `program` is None where a command is the measure."""
        toolchain = super().find_toolchain(search)
        if not toolchain.program and NODE_MODULES not in search.config.carry:
            return toolchain
        return _Node(toolchain.installation, toolchain.program, toolchain.version)


LANGUAGE = JavaScript()
