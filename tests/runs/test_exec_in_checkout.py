"""`upnotch exec` in the user's own checkout, for an agent that uses `try`."""

import pytest
from support import needs

from upnotch.core import secrets
from upnotch.runs.exec.command import bounded


def execute(project, *words):
    return project.run("exec", "--json", *words, as_json=False)


def test_a_cut_leaves_no_half_of_a_secret():
    secrets.learn({"EXEC_TEST_TOKEN": "zq8Wv3LmN7pRt5Yx"})
    for length in (30_000, 300_000):
        text = "." * 7_990 + "zq8Wv3LmN7pRt5Yx" + "." * length + "zq8Wv3LmN7pRt5Yx" + "." * 15_990
        shown = bounded(text[: 2**16], text)
        assert "zq8W" not in shown and "t5Yx" not in shown and len(shown) < 25_000


def test_it_says_what_is_missing(project):
    project.metric().commit()
    execute(project, "--", "true").refused("There is no run here yet")
    execute(project).refused("There is no command to run")
    execute(project, "--timeout", "soon", "--", "true").refused("not a duration")


@pytest.mark.slow
@needs("make")
def test_it_builds_what_the_edits_need_and_changes_nothing(project):
    project.metric(gates={"build": "make -s"})
    project.write("Makefile", "built: src/main.sh\n\tsh -n $< && cp $< $@ && date +%s%N > stamp\n")
    project.baseline()
    project.cost(90)
    project.write("src/new.sh", "echo new\n")
    project.write("tests/test_scratch.sh", "echo scratch\n")
    before = project.changes(), project.rows()

    first = execute(project, "sh built; sh src/new.sh; sh tests/test_scratch.sh; cat stamp; rm src/new.sh").ok()
    assert first["stdout"].startswith("METRIC cost=90\nnew\nscratch\n") and first.warns("A verdict would refuse")
    assert execute(project, "--old", "sh built; ls src")["stdout"] == "METRIC cost=100\nmain.sh\n"
    assert execute(project, "A=1", "sh", "src/new.sh")["stdout"] == "new\n"
    assert first["stdout"].endswith(execute(project, "cat", "stamp")["stdout"])
    assert (
        execute(project, "echo", f"{project.root}-data", project.root)["stdout"]
        == f"{project.root}-data {project.root}\n"
    )
    assert (project.changes(), project.rows()) == before

    project.write("src/main.sh", "if\n")
    execute(project, "true").expect("CRASH", "typecheck_failed", "The build exited with 2")
