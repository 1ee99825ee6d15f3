import pytest
from support import FAST_START, agent, brief

FILE = "benchmarks/bench_draft.py"


def write(call):
    return f"mkdir -p benchmarks; printf 'import shop\\ndef test_it(benchmark): benchmark({call})\\n' > {FILE}"


def draft(project, *turns):
    project.env |= FAST_START
    project.write("shop.py", "def total(n):\n    return sum(range(n))\n")
    project.commit()
    return project.run("init", "--draft", *agent(project, *turns)[3:])


@pytest.mark.slow
def test_the_agent_mends_its_benchmark_until_it_runs_and_reaches_the_scope(project):
    cheat = "echo 'def extra(): pass' >> shop.py; " + write("shop.extra")
    assert FILE in draft(project, cheat, write("sum, [1]"), write("shop.total, 9")).ok()["written"]
    assert "no attribute 'extra'" in brief(project, 2) and "runs no code in shop.py" in brief(project, 3)
    assert "extra" not in project.read("shop.py") and project.git("branch", "--list", "upnotch/*") == ""
    project.write(FILE, project.read(FILE).replace("test_it", "test_edited"))
    assert project.run("profile").ok()["operations"][0]["name"] == "test_edited"
    assert project.run("baseline").ok()["focus"] == ["test_edited"] and project.changes() == []


def test_where_no_draft_works_nothing_is_written(project):
    draft(project).refused("After 4 turns", "--from-tests")
    assert project.changes() == []
