"""`baseline` proves that the measure and the tests run the checkout's code, and refuses no honest set-up for it."""

import os
import sys

import pytest
from support import FAST_START, PYTEST, either_sandbox, needs

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's inotify")


def configure(project, command, kind="metric", scope=("src/",), **config):
    project.configure(scope=list(scope), measure={"kind": kind, "command": command}, **config)


def refusal(project, *phrases):
    project.commit()
    project.run("baseline").refused(*phrases)


def passes_without_doubt(project):
    started = project.baseline()
    doubts = ("makes no use", "opens no file", "leaves a process", "compil")
    assert not any(map(started.warns, doubts)), started
    return started


@either_sandbox
def test_a_script_that_enters_the_working_tree_is_refused(project, sandbox):
    project.write("src/n.txt", "100")
    project.write("measure.sh", f'cd {project.root}\necho "METRIC cost=$(cat src/n.txt)"')
    configure(project, "sh measure.sh", sandbox=sandbox)
    refusal(project, "measure.sh names your working tree", "write the path from there")


@either_sandbox
def test_one_file_of_the_working_tree_is_enough(project, sandbox):
    project.write("src/a.txt", "1")
    project.write("src/b.txt", "2")
    configure(project, f"cat src/a.txt {project.root}/src/b.txt | wc -c", sandbox=sandbox)
    refusal(project, "src/b.txt in your working tree", "The command names")


@either_sandbox
def test_a_link_into_the_working_tree_is_refused(project, sandbox):
    project.write("src/a.txt", "1")
    project.write("src/more/b.txt", "2")
    (project.root / "more").symlink_to(project.root / "src/more")
    configure(project, "cat src/a.txt more/b.txt | wc -c", sandbox=sandbox)
    refusal(project, "The link more leads there")


def test_a_way_into_the_working_tree_that_nothing_spells_out_is_refused(project):
    project.write("src/a.txt", "1")
    project.write("src/b.txt", "2")
    project.env["PROJECT"] = str(project.root)
    configure(project, 'cat src/a.txt "$PROJECT/src/b.txt" | wc -c', sandbox="off")
    refusal(project, "src/b.txt in your working tree and not in the checkout")


@pytest.mark.slow
@either_sandbox
def test_a_python_path_to_the_working_tree_is_made_to_work(project, sandbox):
    project.write("src/lib/__init__.py", "COST = 100")
    project.write("bench/run.py", "import lib; print(lib.COST)")
    project.env["PYTHONPATH"] = str(project.root / "src")
    configure(project, "python bench/run.py", sandbox=sandbox)
    passes_without_doubt(project)
    project.write("src/lib/__init__.py", "COST = 50")
    assert project.run("try", "halve").kept()["score"] == pytest.approx(0.5)


@either_sandbox
def test_a_benchmark_that_loads_the_working_tree_is_refused(project, sandbox):
    project.env |= FAST_START
    project.write("src/work.py", "def work(): return sum(range(100))")
    project.write(
        "tests/test_speed.py",
        f"""
        import runpy
        def test_work(benchmark):
            benchmark(runpy.run_path("{project.root}/src/work.py")["work"])
        """,
    )
    project.configure(scope=["src/"], sandbox=sandbox)
    refusal(project, "tests/test_speed.py names your working tree")


@either_sandbox
def test_an_installed_copy_is_refused(project, sandbox):
    program = f"#!{sys.executable}\nprint(100)\n"
    project.write("src/tally.py", program)
    project.write("../bin/tally", program).chmod(0o755)
    project.env["PATH"] += f"{os.pathsep}{project.folder}/bin"
    configure(project, "tally", sandbox=sandbox)
    refusal(project, f"the installed {project.folder}/bin/tally")


def test_a_test_gate_that_tests_the_working_tree_is_refused(project):
    project.metric(gates={"test": f"sh {project.root}/src/main.sh"})
    refusal(project, "The test gate does not test the checkout")


@pytest.mark.slow
@needs("node")
def test_a_carried_build_product_is_refused(project):
    project.write(".gitignore", "dist/")
    project.write("src/index.js", "console.log(100)")
    project.write("dist/index.js", "console.log(100)")
    configure(project, "node dist/index.js", carry=["dist/"])
    refusal(project, "dist/index.js, which `carry` copies", "`build`")


@either_sandbox
@pytest.mark.parametrize("line", ["python src/work.py &", "python src/work.py > /dev/null &\necho done"])
def test_work_in_the_background_is_refused(project, sandbox, line):
    project.write("src/work.py", "import time; time.sleep(5)")
    project.write("bench.sh", line)
    configure(project, "sh bench.sh", "time", sandbox=sandbox)
    refusal(project, "still running", "`wait`")


@pytest.mark.slow
@needs("bash")
def test_a_redirection_of_bash_is_waited_for(project):
    project.write("src/work.py", "import time; time.sleep(0.3)")
    configure(project, "python src/work.py &> /dev/null", "time")
    project.baseline()
    project.write("src/work.py", "raise SystemExit(1)")
    project.run("try", "fail").expect("CRASH", "measurement_failed")


@pytest.mark.parametrize(
    "command",
    [
        "cat src/* | wc -c",
        "ls src | wc -l",
        pytest.param("find src -type f -size +0 | wc -l", marks=needs("find")),
        "git grep -c TODO -- src/lazy.py | cut -d: -f2",
        'python -c \'import sys; sys.path.append("src"); print(__import__("lazy").COST)\'',
    ],
)
def test_a_metric_need_only_depend_on_the_files(project, command):
    project.write("src/lazy.py", "COST = 100  # TODO")
    project.write("src/unused.py", "COST = 1")
    configure(project, command)
    passes_without_doubt(project)


def test_settings_that_the_measure_does_not_read_yet_are_only_a_warning(project):
    project.write("settings.toml", "")
    configure(project, "echo 100", scope=["settings.toml"])
    assert project.baseline().warns("makes no use of the files in settings.toml")


@pytest.mark.slow
def test_data_in_scope_is_enough(project):
    project.env |= FAST_START
    project.write("prompt.txt", "Be brief.")
    project.write("score.py", "print(len(open('prompt.txt').read()))")
    project.write("tests/test_nothing.py", "def test_it(): pass")
    configure(project, "python score.py", scope=["prompt.txt"], gates={"test": PYTEST})
    passes_without_doubt(project)


@either_sandbox
def test_a_script_may_start_and_stop_a_server(project, sandbox):
    project.write(
        "src/server.py",
        """
        import os, socket, time
        server = socket.create_server(("127.0.0.1", 0))
        open("port.new", "w").write(str(server.getsockname()[1])); os.rename("port.new", "port")
        server.accept()[0].sendall(b"hello")
        time.sleep(60)
        """,
    )
    project.write(
        "bench/client.py",
        """
        import os, socket, time
        while not os.path.exists("port"): time.sleep(0.01)
        print(socket.create_connection(("127.0.0.1", int(open("port").read()))).recv(5))
        """,
    )
    project.write("bench/run.sh", "python src/server.py &\ntrap 'kill $!' EXIT\npython bench/client.py")
    configure(project, "sh bench/run.sh", "time", sandbox=sandbox)
    passes_without_doubt(project)


def test_the_proof_of_a_metric_that_opens_its_code_costs_no_run(project):
    runs = project.folder / "runs"
    project.metric(sandbox="off").cost(100, f"echo >> {runs}")
    project.baseline()
    assert len(runs.read_text()) == 5
