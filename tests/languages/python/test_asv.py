"""Every effect here is a hundredfold or more, far above any machine's noise."""

import tomllib

import pytest

SLOW = "def total(n):\n    return sum(i for i in range(n))\n"
FAST = "def total(n):\n    return max(n, 0) * (n - 1) // 2\n"


def suite(project, benchmarks):
    project.write("perf/asv.conf.json", '{\n  // "benchmark_dir": "old",\n  "benchmark_dir": "suite",\n}\n')
    project.write("perf/suite/__init__.py", "")
    project.write("perf/suite/sizes.py", "LARGE = 20_000\n")
    project.write("perf/suite/speed.py", benchmarks)
    project.write("shop/__init__.py", SLOW)


@pytest.mark.slow
def test_an_asv_suite_goes_through_the_same_gates_and_oracle(project):
    benchmarks = """
        import shop
        from .sizes import LARGE

        class Totals:
            def setup(self):
                self.size = LARGE

            def time_total(self):
                shop.total(self.size)
    """
    suite(project, benchmarks)
    project.commit()
    project.run("init").ok()
    config = tomllib.loads(project.read("upnotch.toml"))
    assert (config["measure"]["kind"], config["scope"], config["frozen"]) == ("asv", ["shop/"], ["perf/suite/"])
    assert project.run("baseline").ok()["oracle"] == {"checked": 1, "of": 1}
    project.write("shop/__init__.py", FAST.replace("max(n, 0)", "n"))
    project.run("try", "wrong below zero").expect("FAIL", "output_mismatch", "shop.total(-")
    project.write("shop/__init__.py", FAST)
    assert project.run("try", "closed form").kept()["benchmarks"][0]["name"] == "Totals.time_total"
    project.write("shop/__init__.py", "def total(n):\n    raise KeyError('gone')\n")
    project.run("try", "break").expect("CRASH", "measurement_failed", "KeyError", "shop/__init__.py")


def test_every_style_of_benchmark_is_set_up_as_asv_would(project):
    benchmarks = """
        import gc

        import shop

        ready = []

        def setup(*_):
            ready.append("module")

        def time_plain():
            assert ready

        def time_one_list(n):
            shop.total(n)
        time_one_list.params = [1, 2]

        class Product:
            params = ([1, 2], [object(), object()])

            def setUp(self, n, thing):
                if n == 2:
                    raise NotImplementedError
                self.n = n

            def time_it(self, n, thing):
                assert self.n == n

            def mem_it(self, n, thing):
                raise AssertionError

        class Fresh:
            number = 5

            def setup(self):
                self.calls = 0

            def time_it(self):
                self.calls += 1
                # An error that no runner would take for the sign of a set-up that is used up.
                if self.calls > 1 or gc.isenabled():
                    raise SystemExit

        class Cached:
            params = ["a", "b"]
            made = []

            def setup_cache(self):
                self.made.append(1)
                return {"a": 1, "b": 2}

            def time_it(self, cache, key):
                assert cache[key] and self.made == [1]

        class UsedUp:
            def setup(self):
                self.rows = [1, 2]

            def time_pop(self):
                self.rows.pop()

        class Once(UsedUp):
            number = 1

            def time_pop(self):
                if self.rows.pop() != 2:
                    raise SystemExit

        def time_broken():
            raise KeyError("always")

        def time_unwanted():
            pass
    """
    suite(project, benchmarks)
    seeded = """
        seeds = []

        def setup(*_):
            seeds.append(1)

        def setup_cache():
            return len(seeds)

        def time_seeded(seeds_before_the_cache):
            assert seeds_before_the_cache
    """
    project.write("perf/suite/with_seed.py", seeded)
    project.write("perf/suite/offline.py", "import a_package_nobody_has\ndef time_it(): pass\n")
    project.configure(scope=["shop/"], measure={"kind": "asv", "benchmarks": ["!time_unwanted"]})
    started = project.baseline()
    assert [row["name"] for row in started["benchmarks"]] == [
        *("time_plain", "time_one_list[1]", "time_one_list[2]"),
        *("Product.time_it[1-<object object>]", "Product.time_it[1-<object object>-2]"),
        *("Fresh.time_it", "Cached.time_it[a]", "Cached.time_it[b]", "UsedUp.time_pop", "Once.time_pop"),
        "time_seeded",
    ]
    assert started.warns("time_broken") and started.warns("a-package-nobody-has")
