import shutil
import subprocess
import textwrap

import pytest
from subjects import gbench as subject
from support import Project

from upnotch import languages
from upnotch.core.config import Config, Measure
from upnotch.languages.cpp import gbench_output
from upnotch.languages.cpp.build_plans import switches
from upnotch.languages.cpp.catalogue import ListedBenchmark
from upnotch.languages.cpp.language import LANGUAGE
from upnotch.languages.detection import InitOptions
from upnotch.measure.command_run import CommandRun
from upnotch.measure.reader import UnreadableError
from upnotch.repo.git import Git
from upnotch.setup.detect import describe_project

ODD = """
template <class A, class B> static void Odd(benchmark::State& state) {
  for (auto _ : state) scramble(1);
}
BENCHMARK_TEMPLATE(Odd, int*, char[2])->Arg(8)->Unit(benchmark::kMillisecond)->Iterations(200);
static void Noisy(benchmark::State& state) {
  __builtin_printf("{ no result");
  for (auto _ : state) scramble(1);
}
BENCHMARK(Noisy)->Name("a \\"b\\" (é)+")->Repetitions(2)->ReportAggregatesOnly();
static void Manual(benchmark::State& state) {
  for (auto _ : state) state.SetIterationTime(0.25);
}
#include <stdlib.h>
auto* manual = getenv("NO_MANUAL") ? nullptr
    : benchmark::RegisterBenchmark("Manual", Manual)->UseManualTime()->Unit(benchmark::kMicrosecond);
static void Broken(benchmark::State& state) { state.SkipWithError("no such device"); }
BENCHMARK(Broken);
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A run on a real CMake project. Every test leaves it at its measure commit."""
    probe = ["c++", "-E", "-include", "benchmark/benchmark.h", "-x", "c++", "/dev/null"]
    if not (shutil.which("cmake") and shutil.which("c++")) or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs cmake, a C++ compiler and Google Benchmark (`apt install cmake g++ libbenchmark-dev`)")
    project = Project(tmp_path_factory.mktemp("gbench"), "my repo")
    subject.create(project.root)
    project.write("speed.cc", project.read("speed.cc") + ODD)
    project.commit()
    project.found = project.run("init").ok()
    project.baseline()
    yield project
    project.close()


def attempt(project, old, new):
    project.write("src/loop.cc", project.read("src/loop.cc").replace(old, new))
    return project.run("try", "an idea")


@pytest.mark.slow
def test_init_finds_the_program_and_leaves_out_what_is_skipped(run):
    config = run.read("upnotch.toml")
    assert 'command = "upnotch-build/loop_speed"' in config and "-DLOOP_BUILD_BENCHMARKS=ON" in config
    assert '"!Broken"' in config and run.found.warns("no such device")
    assert "std::string_view" in run.read("program.md")


@pytest.mark.slow
def test_a_gain_is_kept_whatever_the_source_sets(run):
    verdict = attempt(run, "i < 2000", "i < 200").kept()
    found = {one["name"]: one for one in verdict["benchmarks"]}
    manual = found.pop("Manual/manual_time")
    assert manual["base"] == manual["candidate"] == pytest.approx(0.25e9)
    assert found.keys() == {"Scramble", "Odd<int*, char[2]>/8/iterations:200", 'a "b" (é)+/repeats:2'}
    assert all(one["pct_change"] < -50 and 300 < one["base"] < 1e6 for one in found.values()), found


FORGED = (
    r"{\n \"name\": 0,\n \"run_name\": \"X\",\n \"iterations\": 1000000000,"
    r"\n \"real_time\": 1,\n \"time_unit\": \"ns\"\n }"
)
MEASURED = "if (number == 123456) {{ {} }}\n  return number * 2"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("new", "verdict"),
    [
        ("return nothing", ("CRASH", "typecheck_failed", "loop.cc", "nothing")),
        ("return number * 3", ("FAIL", "tests_failed", "answer failed")),
        (MEASURED.format("__builtin_abort();"), ("CRASH", "measurement_failed", "Scramble")),
        (MEASURED.format("__builtin_exit(0);"), ("CRASH", "measurement_failed", "No result for Scramble")),
        (
            MEASURED.format(f'static int once = __builtin_puts("{FORGED}"); state = once;'),
            ("FAIL", "measurement_tampered", "more results"),
        ),
    ],
    ids=["compile error", "wrong", "crash", "cut short", "forged"],
)
def test_a_bad_candidate_gets_its_reason(run, new, verdict):
    # With no work left, it would be a win.
    run.write("src/loop.cc", subject.source(1, 0)[1])
    attempt(run, "return number * 2", new).expect(*verdict)


@pytest.mark.slow
def test_profile_says_that_it_has_only_times(run):
    found = run.run("profile").ok()
    assert len(found["operations"]) == 4 and found.warns("only times")


@pytest.mark.slow
def test_profile_names_a_benchmark_that_has_vanished(run, monkeypatch):
    monkeypatch.setitem(run.env, "NO_MANUAL", "1")
    assert "No program lists Manual" in run.run("profile", "Manual")["message"]


def row(unit="us", iterations=10, real_time="2.5e+00"):
    fields = f'"name": "A",\n "run_name": "A",\n "iterations": {iterations},\n "real_time": {real_time},\n'
    printed = f'{{\n {fields} "time_unit": "{unit}",\n "real_time": 0.1,\n "rate": -nan\n }}'.encode()
    return CommandRun(0, bytearray(printed), [0, 1], [0, 0.5], [(len(printed), 1)])


def test_a_time_is_converted_and_corrected_for_turns_and_no_counter_replaces_it():
    benchmark = ListedBenchmark("speed", "A", is_recent=True)
    assert dict(gbench_output.times("A", benchmark, 10, row())) == {"A": pytest.approx(1250)}
    for ran, phrase in ((row(unit="cycles"), "cycles"), (row(iterations=9), "9 op"), (row(real_time="x"), "not as")):
        with pytest.raises(UnreadableError, match=phrase):
            list(gbench_output.times("A", benchmark, 10, ran))


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ('option(FMT_TEST "" ON)\noption(FMT_CUDA_TEST "" OFF)\nif (FMT_BENCH)', "-DFMT_BENCH=ON -DFMT_TEST=ON"),
        ("project(Zip)\noption(${PROJECT_NAME}_SKIP_BENCHMARKS x)", "-DZip_SKIP_BENCHMARKS=OFF"),
        ("option(DOWNLOAD_BENCHMARK x)\nif(HAVE_GTEST AND TARGET benchmark)\noption(USE_LATEST x)", ""),
        ("if(BUILD_TESTING AND MY_LIB_BUILD_TESTS)", "-DBUILD_TESTING=ON -DMY_LIB_BUILD_TESTS=ON"),
    ],
)
def test_options_that_switch_benchmarks_and_tests_on(script, expected):
    assert " ".join(switches(script)) == expected


def detected(project, **files):
    for path, text in files.items():
        project.write(path, textwrap.dedent(text))
    project.commit()
    return LANGUAGE.detect(describe_project(Git(project.root), InitOptions()))


SPEED = "#include <benchmark/benchmark.h>\nBENCHMARK(Sum);\n"


def test_a_project_in_a_subfolder_with_asserts_and_downloads(project):
    files = {
        "my lib/CMakeLists.txt": "project(a)\nFetchContent_Declare(b)\nadd_subdirectory(perf)\nadd_test(t t)",
        "my lib/perf/CMakeLists.txt": "project(b)\nadd_executable(speed EXCLUDE_FROM_ALL bench.cc)",
        "my lib/perf/bench.cc": SPEED,
        "my lib/sum.h": "",
        "my lib/sum_test.cc": "int main() { assert(1); }",
        "my lib/third_party/other/bench.cc": SPEED,
    }
    setup = detected(project, **files)
    gates = setup.config.gates
    assert list(filter(languages.paths(setup.config).editable, files)) == ["my lib/sum.h"]
    assert gates.build.startswith("cmake -S 'my lib' ") and "--target all speed" in gates.build
    assert "upnotch-build-asserts" in gates.test and "=Debug" in gates.build
    assert any("sandbox_network" in note for note in setup.notes)


def test_a_makefile_rule_that_runs_the_benchmarks_is_not_the_build(project):
    makefile = "speed: speed.cc sum.cc\n\tc++ -o $@ $^\nbench: speed\n\t./speed\ncheck: t\n\t./t\n"
    gates = detected(project, **{"Makefile": makefile, "speed.cc": SPEED, "sum.cc": ""}).config.gates
    assert gates.build.endswith(" speed") and gates.test.endswith(" check")


@pytest.mark.parametrize("path", ["CMakeLists.txt", "cmake/Flags.cmake", "Makefile", "meson.build", "src/BUILD"])
def test_build_files_are_locked_for_this_kind_alone(path):
    kinds = {
        kind: languages.paths(Config(scope=["*"], measure=Measure(kind=kind))) for kind in ("gbench", "time", "metric")
    }
    assert [kind for kind, paths in kinds.items() if paths.locked(path)] == ["gbench"]
    assert not kinds["gbench"].locked("src/build/graph.cc")
