"""Every effect here is a hundredfold or more, far above any machine's noise."""

import pytest
from support import FAST_START

SLOW = "def total(n):\n    return sum(i for i in range(n))\n"
FAST = "def total(n):\n    return max(n, 0) * (n - 1) // 2\n"
BENCHMARK = """
    import shop

    def test_total(benchmark):
        assert benchmark(shop.total, 20_000) == 199_990_000
"""


@pytest.mark.slow
def test_an_editable_install_in_the_projects_own_environment(project):
    project.env |= FAST_START
    project.write(".gitignore", ".venv/\n_version.py\n__pycache__/\n")
    project.write("src/shop/__init__.py", "from ._version import version\nfrom .core import total\n")
    project.write("src/shop/_version.py", "version = 1\n")
    project.write("src/shop/core.py", SLOW)
    project.write("tests/test_speed.py", BENCHMARK)
    project.environment(".venv", "src")
    project.commit()
    project.run("init").ok()
    assert project.run("baseline").ok()["tests"]["passing"] == 1

    project.write("src/shop/core.py", FAST)
    (benchmark,) = project.run("try", "closed form").kept()["benchmarks"]
    assert (benchmark["name"], benchmark["unit"]) == ("test_total", "ns")
    project.write("src/shop/core.py", "import time\n" + FAST.replace("return", "time.sleep(0.002); return"))
    project.run("try", "sleep").expect("DISCARD", "guard_regression", "test_total")
    # The same size as the kept file, which stale bytecode would pass off as it.
    project.write("src/shop/core.py", FAST.replace("// 2", "// 3"))
    project.run("try", "wrong").expect("FAIL", "tests_failed", "test_total")


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["shop", "renamed"])
def test_an_editable_install_that_works_by_an_import_hook(project, folder):
    project.env |= FAST_START
    project.write(".gitignore", ".venv/\n")
    project.write(f"{folder}/__init__.py", "from .core import total\n")
    project.write(f"{folder}/core.py", FAST)
    project.write("tests/test_speed.py", BENCHMARK + "        assert __import__('sys').theirs_ran\n")
    packages = project.environment()
    hook = f"""
        import sys
        from importlib.util import spec_from_file_location

        class Hook:
            def find_spec(self, name, path=None, target=None):
                if name.startswith("shop"):
                    return spec_from_file_location(name, f"{project.root}/{folder}/{{name[5:] or '__init__'}}.py")

        sys.meta_path.insert(0, Hook())
    """
    project.write(packages / "hook.py", hook)
    # Ahead of the standard library, where Debian has a sitecustomize of its own.
    project.write(packages / "hook.pth", f"import hook, sys; sys.path.insert(1, {str(packages)!r})\n")
    project.write(packages / "sitecustomize.py", "import sys\nsys.theirs_ran = True\n")
    project.configure(scope=[f"{folder}/"], measure={"python": ".venv/bin/python"})
    project.baseline()
    project.write(f"{folder}/core.py", SLOW)
    project.run("try", "slow").expect("DISCARD", "guard_regression")


@pytest.mark.slow
def test_every_style_of_benchmark_is_found_whatever_addopts_says(project):
    options = "-n 2 --cov=shop --benchmark-skip --benchmark-disable -W error --strict-markers -m 'not benchmark'"
    project.write("pytest.ini", f"[pytest]\ntestpaths = tests\naddopts = {options}\n")
    project.write("src/shop.py", SLOW)
    project.write(
        "perf/speed.py",
        """
        import sys, warnings
        import pytest, shop

        @pytest.mark.parametrize("n", [1, 100_000])
        def test_sizes(benchmark, n):
            warnings.warn("not an error here")
            assert sys.gettrace() is None
            benchmark(shop.total, n)

        def test_decorator(benchmark):
            @benchmark
            def result():
                return shop.total(4)
            assert result == 6

        def test_pedantic(benchmark):
            benchmark.pedantic(lambda rows: shop.total(rows.pop()), setup=lambda: (([4],), {}), rounds=3)

        @pytest.mark.benchmark
        def test_marker(tmp_path):
            shop.total(4)

        def test_broken(benchmark):
            assert benchmark(shop.total, 4) == 7

        def test_plain():
            pass
        """,
    )
    project.configure()
    started = project.baseline()
    values = {row["name"]: row["value"] for row in started["benchmarks"]}
    assert list(values) == ["test_sizes[1]", "test_sizes[100000]", "test_decorator", "test_pedantic", "test_marker"]
    assert values["test_sizes[100000]"] > values["test_sizes[1]"]
    assert started.warns("test_broken")
    project.write("perf/speed.py", "")
    project.write("src/shop.py", "def total(n):\n    raise KeyError('gone')\n")
    assert project.run("try", "break").expect("CRASH", "measurement_failed", "KeyError").warns("perf/speed.py")


@pytest.mark.slow
def test_benchmarks_with_an_ini_file_and_names_of_their_own(project):
    project.env |= FAST_START
    project.write("src/shop.py", FAST)
    project.write("perf/pytest.ini", "[pytest]\npython_functions = bench_*\n")
    project.write("perf/speed.py", BENCHMARK.replace("test_total", "bench_total"))
    project.write("tests/test_shop.py", "def test_nothing(): pass\n")
    project.configure(gates={"test": "python -m pytest tests"})
    assert project.baseline()["oracle"] == {"checked": 1, "of": 1}


@pytest.mark.slow
def test_a_benchmark_outside_the_focus_still_guards(project):
    project.env |= FAST_START
    other = "def other(n):\n    return {}\n".format
    project.write("src/shop.py", SLOW + other("n"))
    project.write("tests/test_speed.py", BENCHMARK + "\n    def test_other(benchmark): benchmark(shop.other, 20_000)\n")
    project.configure(measure={"focus": ["total"]})
    project.baseline()
    project.write("src/shop.py", FAST + other("len([i for i in range(n)])"))
    verdict = project.run("try", "trade").expect("DISCARD", "guard_regression")
    assert verdict["score"] < 1 and [row["name"] for row in verdict["regressions"]] == ["test_other"]


@pytest.mark.parametrize(
    ("options", "is_on"),
    [("", True), ("--benchmark-disable-gc", False), ("-p pytest_codspeed.plugin --codspeed", False)],
)
def test_the_garbage_collector_is_as_the_benchmarks_own_tool_would_have_it(project, options, is_on):
    project.env |= FAST_START
    project.write("pytest.ini", f"[pytest]\naddopts = {options}\n")
    project.write("shop.py", "import gc\ndef expect(is_on): assert gc.isenabled() is is_on\n")
    benchmarks = f"""
        import pytest, shop

        def test_fixture(benchmark):
            benchmark(shop.expect, {is_on})

        @pytest.mark.benchmark(disable_gc=True)
        def test_told(benchmark):
            benchmark(shop.expect, False)

        def test_codspeeds_fixture(codspeed_benchmark):
            codspeed_benchmark(shop.expect, False)

        @pytest.mark.benchmark
        def test_codspeeds_marker():
            shop.expect(False)
    """
    project.write("bench.py", benchmarks)
    project.configure(scope=["shop.py"], measure={"kind": "pytest"}, oracle={"enabled": False})
    assert len(project.baseline()["benchmarks"]) == 4
