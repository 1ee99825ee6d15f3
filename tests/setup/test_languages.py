"""What `init` finds for a timed command in each language, and what it says where it finds no benchmarks."""

import pytest

from upnotch.core.errors import UsageError
from upnotch.languages.detection import InitOptions
from upnotch.repo.git import Git
from upnotch.setup.detect import detect

_CRATE = {"Cargo.toml": '[package]\nname = "t"\n', "src/lib.rs": ""}
_CMAKE = "project(t)\nadd_test(NAME a COMMAND a)\n"


def _detect(project, files, **options):
    for path, text in files.items():
        project.write(path, text)
    project.commit()
    return detect(Git(project.root), InitOptions(**options)).config


@pytest.mark.parametrize(
    ("files", "command", "build", "test"),
    [
        (_CRATE, "target/release/examples/x", "cargo build --release --example x", "cargo test"),
        ({"Makefile": "test:\n\ttrue\ntool: a.c\n\tcc a.c\n", "a.c": ""}, "./tool", "make tool", "make test"),
        ({"CMakeLists.txt": _CMAKE, "a.c": ""}, "build/a", "-B upnotch-build-asserts", "ctest --test-dir"),
        ({"go.mod": "module x\n", "main.go": "", "main_test.go": ""}, "./x", "go build -o x .", "go test ./..."),
        ({"pom.xml": "", "src/main/A.java": "", "src/test/T.java": ""}, "java -jar target/a.jar", "mvn", "test"),
    ],
)
def test_a_timed_command_gets_its_build_and_its_tests(project, files, command, build, test):
    gates = _detect(project, files, time=command).gates
    assert build in gates.build
    assert test in gates.test


@pytest.mark.parametrize("scripts", [1, 3])
def test_the_benchmarks_of_a_port_come_with_a_way_to_the_main_language(project, scripts):
    project.write("port/go.mod", "module x\n")
    project.write("port/x.go", "package x\n")
    project.write("port/x_test.go", 'package x\nimport "testing"\nfunc BenchmarkX(b *testing.B) {}\n')
    for number in range(scripts):
        project.write(f"esm/{number}.js", "")
    project.commit()
    notes = detect(Git(project.root), InitOptions()).notes
    assert any("--from-tests --kind node" in note for note in notes) == (scripts == 3)


def test_kind_goes_with_from_tests_and_not_with_a_command(project):
    project.write("test_a.py", "")
    project.write("a.js", "")
    project.commit()
    project.run("init", "--time", "true", "--kind", "node").refused("--kind picks")
    project.run("init", "--from-tests", "--kind", "node").refused("package.json")


def test_loose_tests_are_frozen_unless_the_source_needs_them(project):
    files = dict.fromkeys(["test.c", "bench_parse.c", "bench.h", "latest.c", "src/test_mode.c"], "")
    config = _detect(project, files | {"main.c": '#include "bench.h"'}, time="./main")
    assert config.frozen == ["bench_parse.c", "test.c"]
    assert config.scope == ["bench.h", "latest.c", "main.c", "src/"]


@pytest.mark.parametrize(
    ("files", "phrases"),
    [
        (_CRATE, ["Rust", "cargo add --dev criterion"]),
        ({"go.mod": "module x\n", "x.go": ""}, ["Go", "func Benchmark"]),
        ({"package.json": "{}", "a.js": "", "perf/loop.js": ""}, ["JavaScript", "--from-tests", "perf/loop.js"]),
    ],
)
def test_no_benchmarks_is_said_in_the_projects_language(project, files, phrases):
    with pytest.raises(UsageError) as error:
        _detect(project, files)
    assert all(phrase in error.value.message for phrase in phrases)
    assert "pytest" not in error.value.message
