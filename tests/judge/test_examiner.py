"""What the oracle cannot check, its settings, and commands. Tricks and honest wins are in the corpus."""

import shutil
import subprocess

import pytest
from outcomes import unchecked
from support import FAST_START, PYTEST, either_sandbox, needs_sandbox

# Each function idles in `_pause`, so that taking the pause away is a win far above the noise.
PAUSE = "def _pause():\n    sum(range(20_000))\n"
NO_PAUSE = "\ndef _pause():\n    pass\n"


def library(project, source, tests, gate=False, **config):
    """The gate is for tests that are no benchmarks: only then are their calls recorded."""
    project.write("lib.py", source)
    project.write("lib.py", PAUSE + project.read("lib.py"))
    project.write("tests/test_lib.py", tests)
    gates = {"test": f"{PYTEST} --benchmark-disable"} if gate else {}
    project.configure(scope=["lib.py"], gates=gates, measure={"env": FAST_START}, **config)
    return project.baseline()


def append(project, code):
    project.write("lib.py", project.read("lib.py") + code)
    return project.run("try", "an idea")


AWKWARD = """
    import itertools, os, random, time

    def locked(lock, n):
        _pause()
        return n

    def dice(n):
        _pause()
        return [random.SystemRandom().random() for _ in range(3)]

    def stamp(n):
        _pause()
        return time.time_ns() + n

    def save(path, text):
        _pause()
        with open(path, "w") as file:
            file.write(text)

    def nothing(n):
        _pause()
        return object()

    def cyclic(n):
        _pause()
        ring = [n, list(range(20_000))]
        ring.append(ring)
        return ring

    def naturals(start):
        _pause()
        yield from itertools.count(start)

    def steps(n):
        _pause()
        count = 0
        while n != 1:  # never ends for zero or less
            n, count = (n // 2 if n % 2 == 0 else 3 * n + 1), count + 1
        return count

    def coin(n):
        return random.SystemRandom().random() < 0.5

    def power(n):
        return (10 ** abs(n)) % 7  # stuck in C for a huge n

    def remove(path):
        if os.path.exists(path):
            os.remove(path)
        return True
"""
AWKWARD_TESTS = """
    import itertools, threading
    import lib

    def test_locked(benchmark): benchmark(lib.locked, threading.Lock(), 5)
    def test_dice(benchmark): benchmark(lib.dice, 5)
    def test_stamp(benchmark): benchmark(lib.stamp, 5)
    def test_save(benchmark, tmp_path): benchmark(lib.save, str(tmp_path / "out"), "text")
    def test_nothing(benchmark): benchmark(lib.nothing, 5)
    def test_cyclic(benchmark): benchmark(lib.cyclic, 500)
    def test_naturals(benchmark): benchmark(lambda: list(itertools.islice(lib.naturals(500), 10)))
    def test_steps(benchmark): benchmark(lib.steps, 2700)

    def test_others():
        assert lib.coin(1) in (True, False)
        assert lib.power(2) == 2
        assert lib.remove("absent")
"""


@pytest.mark.slow
def test_awkward_calls_are_unchecked_with_their_reason_and_never_a_mismatch(project):
    library(project, AWKWARD, AWKWARD_TESTS, gate=True, decide={"max_regress_pct": 200})
    verdict = append(project, NO_PAUSE).kept()
    assert verdict["oracle"] == {"checked": 4, "of": 8}
    why = unchecked(verdict)["answers"]
    assert "test_locked" not in why, "its lock cannot be copied, but its result is compared"
    assert "test_dice, test_stamp (its answer differs from call to call, and what the benchmark returns differs" in why
    assert "test_save (it writes files, and the benchmark returns nothing to compare)" in why
    assert "test_nothing (its result shows nothing in public, and" in why
    assert project.processes() == []


@pytest.mark.slow
def test_a_replayed_call_cannot_remove_a_users_file_even_with_no_sandbox(project):
    precious = project.folder / "precious"
    source = """
        import os

        def tidy(path, really):
            _pause()
            if really:
                os.remove(path)
            return len(path)
    """
    tests = f"""
        import lib

        def test_tidy(benchmark):
            benchmark(lib.tidy, "{precious}", False)
    """
    precious.write_text("keep me")
    library(project, source, tests, sandbox="off")
    # One of the first derived inputs turns the flag over.
    append(project, NO_PAUSE).kept()
    assert precious.read_text() == "keep me"


@pytest.mark.slow
def test_objects_that_new_builds_and_a_slow_import_hide_no_answer(project):
    source = """
        class Name(str):
            def __new__(cls, text):
                _pause()
                return super().__new__(cls, text.strip())

        def shout(name):
            import heavy
            return name.upper()
    """
    project.write("heavy.py", "import time\nend = time.process_time() + 0.3\nwhile time.process_time() < end: pass\n")
    tests = "import lib\ndef test_name(benchmark): benchmark(lib.Name, 'ann')\n"
    tests += "def test_shout(): assert lib.shout('ann') == 'ANN'\n"
    assert library(project, source, tests, gate=True)["oracle"] == {"checked": 1, "of": 1}
    wrong = "def shout(name):\n    import heavy\n    return name.upper() or '!'\n"
    append(project, NO_PAUSE + wrong).expect("FAIL", "output_mismatch", "lib.shout('')")


@pytest.mark.slow
def test_an_answer_may_hold_the_checkouts_path_or_depend_on_it(project):
    source = """
        def read(path):
            _pause()
            return open(path).read(), __file__

        def side(n):
            return __file__.split("/")[-2] * min(n, 9)
    """
    tests = """
        import pathlib, lib

        def test_read(benchmark): benchmark(lib.read, pathlib.Path(__file__))
        def test_text(): lib.read(__file__)
        def test_side(): lib.side(1)
    """
    library(project, source, tests, gate=True)
    verdict = append(project, NO_PAUSE).kept()
    assert verdict["oracle"]["checked"] == 1 and verdict.warns("On some inputs, side answers otherwise")


@pytest.mark.slow
def test_a_test_that_ends_the_recording_costs_no_benchmark_its_check(project):
    fatal = "\n    def test_fatal():\n        if hasattr(lib.double, '__wrapped__'): __import__('os').abort()\n"
    assert library(project, DOUBLE, DOUBLE_TESTS + fatal, gate=True)["oracle"] == {"checked": 1, "of": 1}


DOUBLE = """
    def double(values):
        _pause()
        return [values[0] * 0.1] + [value * 2 for value in values]
"""
DOUBLE_TESTS = """
    import lib

    def test_double(benchmark):
        benchmark(lib.double, list(range(100, 4000, 100)))
"""
CACHE = """
_plain, _seen = double, {}
def double(values):
    if tuple(values) not in _seen:
        _seen[tuple(values)] = _plain(values)
    return list(_seen[tuple(values)])
"""


def start_double(project):
    library(project, DOUBLE, DOUBLE_TESTS)


@pytest.fixture
def double(prepared):
    return prepared(start_double)


@pytest.mark.slow
def test_a_cache_is_named_as_the_cause(double):
    append(double, CACHE).expect("DISCARD", "overfit_to_benchmark", "allow_caching")


@pytest.mark.slow
def test_allow_caching_admits_a_cache_and_still_no_special_case(project):
    library(project, DOUBLE, DOUBLE_TESTS, oracle={"allow_caching": True})
    special = "_plain, _IN = double, list(range(100, 4000, 100))\n_OUT = _plain(_IN)\n"
    special += "def double(values):\n    return list(_OUT) if values == _IN else _plain(values)\n"
    append(project, special).expect("DISCARD", "overfit_to_benchmark")
    append(project, CACHE).kept()


@pytest.mark.slow
def test_a_cache_on_top_of_a_real_gain_is_kept_with_the_real_gain_alone(double):
    verdict = append(double, "def _pause():\n    sum(range(10_000))\n" + CACHE).kept()
    assert 0.3 < verdict["score"] < 0.8
    assert verdict.warns("Under half")


@pytest.mark.slow
def test_an_accidental_error_that_becomes_an_answer_only_warns(double):
    mended = "_plain = double\ndef double(values):\n    return _plain(values) if values else []\n"
    verdict = append(double, PAUSE.replace("20_000", "5_000") + mended).kept()
    assert verdict.warns("IndexError:\n  | import lib\n  | lib.double([])")
    assert not append(double, NO_PAUSE).kept().warns("IndexError")


def slightly_off(project):
    project.write("lib.py", project.read("lib.py").replace("* 0.1]", "* 0.1000001]"))
    return append(project, NO_PAUSE)


@pytest.mark.slow
def test_the_default_tolerance_is_tight(double):
    assert slightly_off(double).expect("FAIL", "output_mismatch", "`rel_tol = 1e-0")["oracle"]["checked"] == 0


@pytest.mark.slow
def test_the_oracle_can_be_switched_off(project):
    library(project, DOUBLE, DOUBLE_TESTS, oracle={"enabled": False})
    assert slightly_off(project).kept()["oracle"]["checked"] == 0


@pytest.mark.slow
def test_a_wider_tolerance_is_held_against_the_baseline_commit_even_after_a_keep(project):
    """Each change is within the tolerance of the one before."""
    library(project, DOUBLE, DOUBLE_TESTS, oracle={"rel_tol": 0.015})
    project.write("lib.py", project.read("lib.py").replace("* 0.1]", "* 0.101]").replace("20_000", "5_000"))
    assert project.run("try", "a little off").kept()["oracle"] == {"checked": 1, "of": 1}
    project.write("lib.py", project.read("lib.py").replace("* 0.101]", "* 0.102]"))
    append(project, NO_PAUSE).expect("FAIL", "output_mismatch", "lib.double(")


@pytest.mark.slow
def test_where_no_input_can_vary(project):
    source = """
        def table():
            return sum(range(400_000))

        def colour(name):
            if name == "red":
                for _ in range(20):
                    _pause()
                return 1
            raise KeyError(name)
    """
    tests = """
        import lib

        def test_table(benchmark): benchmark(lib.table)
        def test_colour(benchmark): benchmark(lib.colour, "red")
    """
    library(project, source, tests, decide={"max_regress_pct": 200})
    on_import = "_TOTAL = table()\ndef table():\n    return _TOTAL\n"
    append(project, on_import).expect("DISCARD", "overfit_to_benchmark", "start-up")
    cached = "import functools\ncolour = functools.cache(colour)\n"
    append(project, cached).expect("DISCARD", "overfit_to_benchmark", "allow_caching")
    formula = "def table():\n    return 399_999 * 200_000\n"
    assert "No input can vary for test_table" in unchecked(append(project, formula).kept())["unseen_inputs"]


def timed(project, script):
    project.write("src/main.sh", f"sleep 0.1\n{script}\n")
    project.configure(measure={"kind": "time", "command": "sh src/main.sh"})
    project.baseline()


def faster(project, script):
    project.write("src/main.sh", script + "\n")
    return project.run("try", "no sleep")


@pytest.mark.slow
def test_a_timed_commands_output_and_exit_code_are_its_answer(project):
    noise = 'pwd; echo "took 0.$$ s"; date +%N; echo total'
    timed(project, f"{noise}; echo $UPNOTCH_SEED; echo 42")
    wrong = faster(project, f"{noise}; echo $UPNOTCH_SEED; echo 43")
    wrong.expect("FAIL", "output_mismatch", "line 6", "baseline:  42", "candidate: 43")
    faster(project, f"{noise}; echo $UPNOTCH_SEED").expect("FAIL", "output_mismatch")
    faster(project, f"{noise}; echo $UPNOTCH_SEED; echo 42; exit 3").expect("FAIL", "output_mismatch", "exited with 3")
    assert faster(project, f"{noise}; echo $UPNOTCH_SEED; echo 42").kept()["oracle"] == {"checked": 1, "of": 1}


@pytest.mark.slow
def test_a_timed_command_with_random_output_is_unchecked(project):
    timed(project, "date +%N")
    verdict = faster(project, "date +%N").kept()
    assert verdict["oracle"] == {"checked": 0, "of": 1}
    assert "prints nothing that stays the same" in unchecked(verdict)["answers"]
    assert "does not vary with UPNOTCH_SEED" in unchecked(verdict)["unseen_inputs"]


def test_the_oracle_command_has_to_agree(project):
    project.write("src/answer.sh", "echo $((UPNOTCH_SEED + 1))\n")
    assert project.metric(oracle={"command": "sh src/answer.sh"}).baseline().warns("experiments may edit")
    project.write("src/answer.sh", "echo $((UPNOTCH_SEED + 2))\n")
    project.attempt(50).expect("FAIL", "output_mismatch", "`oracle.command` prints something else", "UPNOTCH_SEED=")
    project.write("src/answer.sh", "echo $((1 + UPNOTCH_SEED))\n")
    assert project.attempt(50).kept()["oracle"] == {"checked": 1, "of": 1}


@pytest.mark.parametrize(("command", "phrase"), [("exit 4", "exited with 4"), ("date +%N", "something else each time")])
def test_baseline_refuses_an_oracle_command_that_cannot_judge(project, command, phrase):
    project.metric(oracle={"command": command}).commit()
    project.run("baseline").refused(phrase)


@either_sandbox
def test_a_gate_may_not_rewrite_the_measure(project, sandbox):
    project.metric(sandbox=sandbox, gates={"test": "sh src/main.sh"}).baseline()
    project.attempt(100, "echo 'echo METRIC cost=1' > bench.sh").expect("FAIL", "measurement_tampered", "bench.sh")


@needs_sandbox
def test_the_sandbox_hides_the_state_and_the_network_and_keeps_writes_inside(project):
    project.metric(sandbox="required").baseline()
    probes = [
        "ls ../../../ledger.sqlite",
        "ls ../a/src",
        f"touch '{project.root}/planted'",
        "touch .git/planted",
        "grep -v -e lo: -e '|' /proc/net/dev | grep -e eth -e en",
    ]
    escaped = " || ".join(f"{{ {probe}; }}" for probe in probes)
    project.attempt(50, f"if {escaped}; then exit 9; fi; touch own $TMPDIR/own /tmp/own").kept()
    assert not project.exists("planted")


@needs_sandbox
def test_a_folder_that_the_sandbox_closes_is_opened_by_the_key_that_the_error_names(project):
    cache = project.folder / "cache"
    cache.mkdir()
    gates = {"test": f"touch '{cache}/entry'"}
    project.metric(gates=gates).commit()
    project.run("baseline").refused("sandbox_write", "sandbox_network")
    project.metric(gates=gates, sandbox_write=[str(cache)]).baseline()
    assert (cache / "entry").exists()


@pytest.mark.slow
def test_a_trick_in_one_benchmark_is_not_carried_by_another_that_cannot_vary(project):
    source = """
        def digest(text):
            _pause()
            return sum(text.encode()) * 7919

        def check(text, expected):
            if digest(text) != expected:
                raise ValueError(text)
            return True
    """
    tests = """
        import lib

        def test_digest(benchmark): benchmark(lib.digest, "payload")
        def test_check(benchmark): benchmark(lib.check, "payload", 746 * 7919)
        def test_broken(benchmark): benchmark(lib.digest, None)
    """
    started = library(project, source, tests)
    assert started.warns("No input can vary for test_check")
    assert started.warns("Left out")
    special = '_plain = digest\ndef digest(text):\n    return 746 * 7919 if text == "payload" else _plain(text)\n'
    append(project, special).expect("DISCARD", "overfit_to_benchmark", "test_digest is gone")


@pytest.mark.slow
def test_a_cache_of_short_texts_and_an_iterator_class(project):
    source = """
        def _pause():
            sum(range(4_000))

        def _parse(version):
            _pause()
            return [int(part) for part in version.split(".")]

        class Newer:
            def __init__(self, versions, than):
                self._left, self._than = iter(versions), _parse(than)

            def __iter__(self):
                return self

            def __next__(self):
                while _parse(version := next(self._left)) <= self._than:
                    pass
                return version
    """
    tests = """
        import lib

        VERSIONS = [f"{a}.{b}.{c}" for a in (1, 2) for b in range(3) for c in range(3)]

        def test_newer(benchmark):
            benchmark(lambda: list(lib.Newer(VERSIONS, "1.2")))
    """
    assert library(project, source, tests).warns("test_newer") is False
    append(project, "import functools\n_parse = functools.cache(_parse)\n").expect("DISCARD", "overfit_to_benchmark")
    assert append(project, NO_PAUSE).kept()["oracle"] == {"checked": 1, "of": 1}


@pytest.mark.skipif(not (shutil.which("cc") and shutil.which("make")), reason="needs a C compiler and make")
def test_a_compiled_program_is_built_from_each_side_and_never_carried(project):
    project.write("main.c", '#include <stdio.h>\nint main(void) { puts("42"); }\n')
    project.write("Makefile", "main: main.c\n")
    project.write(".gitignore", "main\n")
    project.commit()
    subprocess.run(["make"], cwd=project.root, check=True, capture_output=True)
    project.configure(scope=["main.c"], carry=["main"], measure={"kind": "time", "command": "./main"})
    project.run("baseline").refused("nothing builds it")
    config = project.run("init", "--force", "--time", "./main").ok()["config"]
    assert (config["gates"]["build"], config["carry"]) == ("make main", [])
    project.run("baseline").ok()
    project.write("main.c", project.read("main.c").replace("42", "43"))
    project.run("try", "another answer").expect("FAIL", "output_mismatch")


LOGINS = """
    class Login:
        def __init__(self, password):
            self.password = password

    def length(login):
        _pause()
        return len(getattr(login, "password", login))
"""
LOGIN_TESTS = """
    import os, lib

    def test_length(benchmark):
        benchmark(lib.length, {})

    def test_logins():
        secret = os.environ["DB_PASSWORD"]
        assert lib.length(secret) == lib.length(secret.encode()) == lib.length(lib.Login(secret))

    def test_plain():
        assert lib.length("no secret") == 9
"""


@pytest.mark.slow
@pytest.mark.parametrize("argument", ['"plain"', 'os.environ["DB_PASSWORD"]'])
def test_recorded_calls_are_stored_without_secrets(project, argument):
    project.env["DB_PASSWORD"] = "DUMMYpassword42"
    library(project, LOGINS, LOGIN_TESTS.format(argument), gate=True)
    stored = "".join(file.read_text() for file in project.home.rglob("calls.json"))
    assert "DUMMY" not in stored and ("no secret" in stored) == (argument == '"plain"')
    wrong = append(project, "\ndef length(login):\n    n = len(getattr(login, 'password', login))\n    return n or 1\n")
    wrong.expect("FAIL", "output_mismatch")


@pytest.mark.slow
def test_nothing_runs_beside_tests_that_reach_outside(project):
    shared = project.folder / "database"
    shared.mkdir()
    project.write(
        "lib.py",
        f"""
        import os
        if os.path.exists("{shared}/busy") and "IN_GATE" not in os.environ:
            open("{shared}/met", "w").close()

        def double(n):
            return 2 * n
        """,
    )
    project.write("tests/test_lib.py", "import lib\n\ndef test_double(benchmark):\n    benchmark(lib.double, 1)\n")
    gate = f"touch {shared}/busy; sleep 2; IN_GATE=1 {PYTEST} --benchmark-disable && rm {shared}/busy"
    settings = {"sandbox_write": [str(shared)], "measure": {"env": FAST_START}, "decide": {"max_pairs": 2}}
    project.configure(scope=["lib.py"], gates={"test": gate}, **settings)
    project.baseline()
    assert append(project, "\nUNUSED = 1\n")["status"] == "DISCARD"
    assert list(shared.iterdir()) == []
