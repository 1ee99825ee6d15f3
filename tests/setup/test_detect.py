"""Which language's benchmarks `init` takes, where a repository has several."""

import pytest

from upnotch.languages.detection import InitOptions
from upnotch.repo.git import Git
from upnotch.setup.detect import detect

GO_BENCHMARK = "package sum\nfunc BenchmarkSum(b *testing.B) {}\n"
CPP_BENCHMARK = "#include <benchmark/benchmark.h>\nBENCHMARK(sum);\n"


@pytest.fixture
def mixed(project):
    project.write("go.mod", "module sum\n")
    project.write("sum.go", "package sum\n")
    project.write("sum_test.go", GO_BENCHMARK)
    project.write("native/sum.cc", "")
    project.write("native/speed.cc", CPP_BENCHMARK)
    return project


def detected(project, **options):
    project.commit()
    return detect(Git(project.root), InitOptions(**options))


def test_a_tie_goes_by_the_rank_of_the_languages_and_the_other_is_named(mixed):
    detection = detected(mixed)
    assert detection.config.measure.kind == "go"
    assert "`upnotch init --force --kind gbench`" in detection.notes[-1]


def test_the_language_with_more_benchmark_files_is_taken(mixed):
    mixed.write("native/more.cc", CPP_BENCHMARK)
    assert detected(mixed).config.measure.kind == "gbench"


@pytest.mark.parametrize("options", [{"kind": "gbench"}, {"folder": "native"}])
def test_the_flag_or_the_start_folder_chooses(mixed, options):
    assert detected(mixed, **options).config.measure.kind == "gbench"


def test_python_is_taken_even_with_fewer_benchmarks(mixed):
    mixed.write("more_test.go", GO_BENCHMARK)
    mixed.write("shop.py", "")
    mixed.write("benchmarks/speed.py", "import shop\ndef time_import(): pass\n")
    assert detected(mixed).config.measure.kind == "asv"
