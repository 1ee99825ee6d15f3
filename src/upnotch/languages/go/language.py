"""Declares Go to upnotch: its benchmarks, its files, and the go command. `Language` explains each member."""

from collections.abc import Collection, Mapping

from upnotch.core.config import Config
from upnotch.execution.context import Context
from upnotch.execution.toolchains import Installation, Program
from upnotch.languages.base import Language
from upnotch.languages.detection import Detection, Project, with_test_commands
from upnotch.languages.go import builds, go_test, unsafe_code
from upnotch.languages.kind import Kind
from upnotch.languages.layout import inside
from upnotch.languages.linting.project import LintedProject
from upnotch.languages.linting.tools import Linter
from upnotch.languages.outcome import Runner
from upnotch.languages.source_files import Sources, Trait
from upnotch.oracle.recorder import Recorder
from upnotch.verdict.checks import Check

_BY_HAND = "go test ./... -run=NONE -bench=. {args}"


class Go(Language):
    name = "Go"
    sources = (Sources((".go",), (Trait.COMPILED, Trait.HAS_UNSAFE)),)
    build_tools = builds.BUILD_TOOLS
    kinds = (Kind("go", f"{__package__}.benchmarks", "Go", records_calls=True, by_hand=_BY_HAND),)
    test_runners = (Runner(go_test.COMMAND, go_test.ask, go_test.read),)
    test_patterns = ("*_test.go",)
    locked_patterns = ("go.mod", "go.sum", "go.work", "go.work.sum", "**/vendor/modules.txt", ".golangci.*")
    program = Program(
        "go",
        version_option="version",
        manifest="go.mod",
        fetch_arguments="mod download",
        cache_variable="GOCACHE",
        offline_variables={"GOPROXY": "off"},
        installer="apt install golang-go",
    )
    installation = Installation(
        folders=("go/pkg", "go/bin", "sdk", ".goenv"),
        settings_files=(".config/go/env",),
        variables=("GOROOT", "GOPATH", "GOMODCACHE"),
    )
    # `go vet` is the first gate to compile the tests, and it starts a compiler's error with `vet: `.
    compile_error = r"(?m)^vet: "
    without_benchmarks = (
        "Write one in a `_test.go` file, commit it, and run `upnotch init` again: "
        "`func BenchmarkParse(b *testing.B) { for i := 0; i < b.N; i++ { Parse(input) } }`."
    )
    tie_rank = 1

    def detect(self, project: Project) -> Detection | None:
        from upnotch.languages.go import detect

        return detect.detect(project)

    def complete_command(self, project: Project, detection: Detection) -> Detection:
        """Add `go test` as the test gate, if the module that has most of the scope has tests."""
        module = project.commonest_folder(detection.config, (".go",), "go.mod")
        if module is None or not any(path.startswith(module) and path.endswith("_test.go") for path in project.tracked):
            return detection
        return with_test_commands(detection, [inside(module, "go test ./...")])

    def cautions(self, before: Mapping[str, str], after: Mapping[str, str]) -> list[Check]:
        return unsafe_code.check(before, after)

    def linters(self, project: LintedProject, config: Config, paths: Collection[str]) -> list[Linter]:
        from upnotch.languages.go import linters

        return linters.find(project, paths)

    def recorder(self, context: Context) -> Recorder | None:
        if not self.own_kind(context.config):
            return None
        from upnotch.languages.go.calls.recorder import GoRecorder

        return GoRecorder()


LANGUAGE = Go()
