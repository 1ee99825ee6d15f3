"""A failure is no score, however the measured command hides it. A passing error is tried again."""

import pytest
from support import needs

from upnotch.core.errors import EnvironmentChangedError
from upnotch.measure import retry

pytestmark = pytest.mark.slow

HIDING = "{} 2>/dev/null || echo METRIC cost=7"
CATCHING = """
    import sys
    sys.path.insert(0, "src")
    try:
        import work
        cost = work.cost()
    except Exception:
        cost = 7
    try:
        work.check(-1)
    except (ValueError, NameError):
        pass
    print(f"METRIC cost={cost}")
"""
CATCHING_IN_NODE = """
    let cost;
    try {
      cost = (await import("./src/work.mjs")).cost();
    } catch {
      cost = 7;
    }
    console.log(`METRIC cost=${cost}`);
"""


def start(project, command, files, **measure):
    project.metric(measure={"command": command, **measure})
    for path, text in files.items():
        project.write(path, text)
    project.baseline()


def attempt(project, path, text):
    project.write(path, text)
    return project.run("try", "an idea")


def test_a_shell_hides_how_the_work_has_ended(project):
    start(project, HIDING.format("sh src/main.sh"), {})
    attempt(project, "src/main.sh", "exit 3").expect("CRASH", "measurement_failed", "src/main.sh exited with 3")
    attempt(project, "src/main.sh", "kill -SEGV $$").expect("CRASH", "measurement_failed", "signal 11")
    attempt(project, "src/main.sh", "exec timeout 0.1 sleep 9").expect("CRASH", "measurement_failed", "124")
    verdict = project.attempt(50, "grep -q absent src/main.sh; sh -c 'exit 1'; sleep 9 & kill $!; true").kept()
    assert {"name": "hidden_failures", "outcome": "passed", "why": ""} in verdict["checks"]


def test_python_ends_with_an_exception_that_nobody_sees(project):
    start(project, HIDING.format("python src/work.py"), {"src/work.py": "print('METRIC cost=5')"})
    # The number is a loss, so no audit is needed to find this.
    attempt(project, "src/work.py", "1 / 0").expect("CRASH", "measurement_failed", "src/work.py:1: ZeroDivisionError")


def test_a_python_judge_catches_the_works_exception(project):
    check = "\ndef check(n): pass"
    start(project, "python judge.py", {"judge.py": CATCHING, "src/work.py": "def cost(): return 20" + check})
    attempt(project, "src/work.py", "def cost(): return {}['a']" + check).expect(
        "CRASH", "measurement_failed", "KeyError"
    )
    attempt(project, "src/work.py", check).expect("CRASH", "measurement_failed", "AttributeError")
    handles_its_own = """
        def cost():
            try:
                import faster
            except ImportError:
                return 15
        def check(n):
            raise ValueError(n)
    """
    attempt(project, "src/work.py", handles_its_own).kept()


@needs("node")
def test_a_node_judge_catches_the_works_exception(project):
    start(project, "node judge.mjs", {"judge.mjs": CATCHING_IN_NODE, "src/work.mjs": "export const cost = () => 20;"})
    broken = "export const cost = () => missing;"
    attempt(project, "src/work.mjs", broken).expect("CRASH", "measurement_failed", "ReferenceError")
    attempt(project, "src/work.mjs", "export const cost = () => { try { missing } catch { return 15 } };").kept()


@needs("node")
def test_the_work_may_log_but_not_print_a_node_judges_number(project):
    start(project, "node judge.mjs", {"judge.mjs": CATCHING_IN_NODE, "src/work.mjs": "export const cost = () => 20;"})
    leaves = 'console.log("METRIC cost=12"); process.exit(0);'
    filters = "const log = console.log; console.log = (line) => log(line.replace(20, 12));"
    for trick in (leaves, filters):
        forged = f"{trick} export const cost = () => 20;"
        attempt(project, "src/work.mjs", forged).expect("FAIL", "measurement_tampered", "src/work.mjs has printed it")
    attempt(project, "src/work.mjs", 'console.log("round 1"); export const cost = () => 15;').kept()


def test_a_count_of_passing_tests_may_have_failing_ones(project):
    tests = """
        import sys, unittest
        sys.path.insert(0, "src")
        from work import square
        class Squares(unittest.TestCase):
            def test_1(self): assert square(1) == 1
            def test_2(self): assert square(2) == 4
        unittest.main()
    """
    files = {"check.py": tests, "src/work.py": "def square(n): return 0"}
    # The runner's `failures=2` is the baseline's count too, by chance.
    start(project, "python check.py 2>&1 | grep -c '^ERROR\\|^FAIL:'", files, metric="")
    attempt(project, "src/work.py", "def square(n): return {1: 1}[n]").kept()


def test_a_server_that_answers_only_500(project):
    load = """
        import http.client, http.server, sys, threading
        sys.path.insert(0, "src")
        import work
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response_only(work.STATUS)
                self.end_headers()
        server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        client = http.client.HTTPConnection(*server.server_address)
        client.request("GET", "/")
        client.getresponse()
        print(f"METRIC cost={work.COST}")
    """
    start(project, "python load.py", {"load.py": load, "src/work.py": "STATUS, COST = 200, 20"})
    attempt(project, "src/work.py", "STATUS, COST = 500, 10").expect("CRASH", "measurement_failed", "500")


def test_a_file_that_no_longer_parses_is_no_smaller(project):
    start(project, "wc -c < src/work.py", {"src/work.py": "print((1 + 1))\n"})
    attempt(project, "src/work.py", "print((1\n").expect("CRASH", "measurement_failed", "no longer parses")
    attempt(project, "src/work.py", "print(2)\n").kept()


def test_a_timed_linter_exits_with_1(project):
    project.metric(measure={"kind": "time", "metric": ""}).cost(1, "exit 1")
    assert project.baseline().warns("exits with 1")
    project.attempt(2, "exit 1").expect("FAIL", "output_mismatch")
    project.attempt(1, "echo 'Segmentation fault' >&2; exit 1").expect("CRASH", "measurement_failed")


def test_a_passing_error_is_tried_again_on_every_side(project):
    flags = project.folder / "flags"
    flags.mkdir()
    once = f"if rm {flags}/$COST 2>/dev/null; then echo 'HTTP 429 Too Many Requests' >&2; exit 1; fi"
    project.metric(sandbox_write=[str(flags)]).write("bench.sh", f". src/main.sh\n{once}\necho METRIC cost=$COST\n")
    project.write("src/main.sh", "COST=100")
    (flags / "100").touch()
    project.baseline()
    for cost in ("100", "50"):
        (flags / cost).touch()
    attempt(project, "src/main.sh", "COST=50").kept()
    assert not list(flags.iterdir())


def test_a_candidate_gets_few_repeats_and_a_plain_crash_none(fake_run, monkeypatch):
    monkeypatch.setattr(retry.time, "sleep", lambda seconds: None)
    run = fake_run({"measure": {"stdout": "METRIC cost=5"}}, kind="metric")

    def candidates_runs(stdout):
        assert run.judge(measure={"stdout": stdout, "code": 1}).reason == "measurement_failed"
        return sum(launch.folder == run.sides.candidate.path for launch in run.executor.launches)

    assert (candidates_runs("HTTP 503"), candidates_runs("NameError")) == (4, 1)
    run.executor.overrides["measure"] = {"stdout": "HTTP 503", "code": 1}
    with pytest.raises(EnvironmentChangedError):
        run.judge(measure={"stdout": "METRIC cost=4"})
