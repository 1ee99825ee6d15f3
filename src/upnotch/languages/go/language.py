"""Declares Go to upnotch: its benchmarks, its files, and the go command. `Language` explains each member."""

from upnotch.execution.toolchains import Installation, Program
from upnotch.languages.base import Language
from upnotch.languages.detection import Detection, Project
from upnotch.languages.go import builds, go_test
from upnotch.languages.kind import Kind
from upnotch.languages.outcome import Runner
from upnotch.languages.source_files import Sources, Trait


class Go(Language):
    name = "Go"
    sources = (Sources((".go",), (Trait.COMPILED, Trait.HAS_UNSAFE)),)
    build_tools = builds.BUILD_TOOLS
    kinds = (Kind("go", f"{__package__}.benchmarks", "Go", by_hand="go test ./... -run=NONE -bench=. {args}"),)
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
    )
    installation = Installation(
        folders=("go/pkg", "go/bin", "sdk", ".goenv"),
        settings_files=(".config/go/env",),
        variables=("GOROOT", "GOPATH", "GOMODCACHE"),
    )
    # `go vet` is the first gate to compile the tests, and it starts a compiler's error with `vet: `.
    compile_error = r"(?m)^vet: "
    tie_rank = 1

    def detect(self, project: Project) -> Detection | None:
        from upnotch.languages.go import detect

        return detect.detect(project)


LANGUAGE = Go()
