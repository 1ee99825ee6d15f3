"""Not everything that is called a benchmark times something."""

import pytest
from support import FAST_START

from upnotch.languages.python.pytest_benchmark import benchmark_files
from upnotch.repo.git import Git

HANDED_ON = "def test_a(returns, benchmark):\n    check(returns, benchmark)\n"
TIMERS = {
    "called": "def test_a(benchmark):\n    benchmark(f)\n",
    "decorator": "def test_a(gc_benchmark):\n    @gc_benchmark\n    def _(): pass\n",
    "handed_on": HANDED_ON,
    "wrapped": "def aio_benchmark(benchmark): pass\ndef test_a(aio_benchmark):\n    run(aio_benchmark)\n",
}
DATA = {
    "fixture": "def benchmark(request): pass\n" + HANDED_ON,
    "parameter": '@pytest.mark.parametrize(\n    "returns, benchmark", CASES)\n' + HANDED_ON,
    "other_name": "def sample_benchmark(): pass\ndef test_a(sample_benchmark):\n    f(benchmark=sample_benchmark)\n",
    "finance/alias": HANDED_ON,
    "finance/conftest": "benchmark = returns\n",
}


def test_data_named_benchmark_is_not_the_fixture(project):
    for name, text in (TIMERS | DATA).items():
        project.write(f"tests/{name}.py", text)
    project.commit()
    assert benchmark_files(Git(project.root)) == [f"tests/{name}.py" for name in TIMERS]


@pytest.mark.slow
@pytest.mark.parametrize("skip", ["pytest.importorskip('absent_gpu')", "@pytest.mark.skip(reason='absent_gpu')"])
def test_where_every_benchmark_is_skipped_init_says_why_and_how_to_go_on(project, skip):
    project.env |= FAST_START
    project.write("shop.py", "def total(n):\n    return sum(range(n))\n")
    project.write("tests/test_speed.py", f"import pytest, shop\n{skip}\n{TIMERS['called']}")
    project.commit()
    refused = project.run("init")
    refused.expect("FAIL", "usage_error", "was skipped", "absent_gpu", "--from-tests")
    assert "Skipped: " not in str(refused)
    assert not (project.root / "upnotch.toml").exists()
