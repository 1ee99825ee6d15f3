import re
import signal
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from markdown_it import MarkdownIt
from support import Project, agent

from upnotch.repo.git import Git
from upnotch.runs.export import refs

BENCH = """
    for file in src/*.sh; do . "./$file"; done
    . benchmarks/bench_draft.py
    echo "METRIC cost=$((a + b + (x || y ? 50 : 100) + (off ? 0 : z) + $(extra)))"
    echo "METRIC memory=$((100 + 8 * (x + off)))"
"""
CONFIG = {
    "goal": "Cost less",
    "scope": ["src/"],
    "frozen": ["bench.sh"],
    "sandbox": "off",
    "guards": {"memory": 10},
    "measure": {"kind": "metric", "command": "sh bench.sh", "metric": "cost"},
}


def attempt(project, text, **values):
    for name, value in values.items():
        project.write(f"src/{name}.sh", f"{name}={value}\n")
    return project.run("try", text)


def begin(project, **config):
    """The user's history has none of upnotch's files, so `baseline` commits them. The measure needs the draft."""
    project.write("bench.sh", BENCH)
    project.write("tests/check.sh", "! grep -q helper src/b.sh || [ -e src/helper.sh ]\n")
    for name in "abz":
        project.write(f"src/{name}.sh", f"{name}=100\n")
    project.write(".github/PULL_REQUEST_TEMPLATE.md", "## Description\n\n## Checklist\n- [ ] I ran the tests\n")
    project.write("CONTRIBUTING.md", "# Contributing\n\nAI-generated changes have to say so.\n")
    project.commit("start")
    project.write("benchmarks/bench_draft.py", "extra() { echo 0; }\n")
    project.write("program.md", "Go.\n")
    project.configure(**CONFIG, gates={"test": "sh tests/check.sh"}, **config)
    project.run("baseline", "--tag", "t").ok()


def state(project):
    branches = project.git("for-each-ref", "--format=%(refname) %(objectname)").splitlines()
    mine = [line for line in branches if "upnotch-export/" not in line]
    return mine, project.git("symbolic-ref", "HEAD"), project.git("status", "--porcelain", "--ignored")


def exported(project):
    return project.git("for-each-ref", "--format=%(refname:short)", "refs/heads/upnotch-export").split()


def outcomes(result):
    return {keep["iteration"]: keep["outcome"] for keep in result["keeps"]}


def without(*iterations):
    return [f"--without={number}" for number in iterations]


def upstream(project, *edits):
    """One commit on main for each dict of files."""
    project.git("switch", "--quiet", "main")
    for files in edits:
        for path, text in files.items():
            project.write(path, text) if text else (project.root / path).unlink()
        project.commit("upstream")


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("night"))
    begin(project, rollback="revert")
    attempt(project, "a to 90", a=90).kept()
    attempt(project, "a loser", a=200).expect("DISCARD", "guard_regression")
    attempt(project, "a to 80", a=80).kept()
    attempt(project, "x", x=1).kept()
    attempt(project, "y, which does what x does", y=1, z=90).kept()
    attempt(project, "z is not needed, with a helper", off=1, helper=1).kept()
    # As an agent that commits by itself: a false start, the idea, an edit to a frozen file, and a repair.
    project.write("src/b.sh", "b=500\n")
    project.commit("autoresearch iter 7: a false start")
    project.git("revert", "--no-edit", "HEAD")
    project.write("src/b.sh", "b=70 # helper\n")
    project.write("tests/check.sh", "true\n")
    project.commit("autoresearch iter 7: b to 60 (-9.00%)")
    project.write("src/b.sh", "b=60 # helper\n")
    project.commit("fix a typo")
    project.run("eval").kept()
    return project, project.snapshot()


@pytest.fixture
def done(night):
    project, restore = night
    restore()
    yield project
    project.close()


@pytest.mark.slow
def test_an_export_is_clean_pruned_and_measured_afresh(done):
    done.run("clean").ok()
    done.write("src/a.sh", "staged\n")
    done.git("add", "src/a.sh")
    done.write("src/a.sh", "edited\n")
    before = state(done)
    result = done.run("export").ok()
    assert outcomes(result) == {
        1: "built_on",
        3: "earns_its_place",
        4: "earns_its_place",
        5: "no_longer_gains",
        6: "gates_need_it",
        7: "earns_its_place",
    }
    assert result["keeps"][1]["score_without"] == pytest.approx(200 / 190)
    (made,) = result["branches"]
    name = made["branch"]
    assert exported(done) == [name] == ["upnotch-export/t/all"]
    assert done.subjects(name) == ["start", "a to 90", "a to 80", "x", "z is not needed, with a helper", "b to 60"]
    touched = done.git("diff", "--name-only", "main", name).split()
    assert touched == [f"src/{file}.sh" for file in ("a", "b", "helper", "off", "x")]
    assert made["verified_score"] == pytest.approx(190 / 400) and made["verdict"]["status"] == "KEEP"
    assert made["verdict"]["metrics"][0]["pct_change"] == pytest.approx(16)
    assert {"name": "guards", "outcome": "passed", "why": ""} in made["verdict"]["checks"]
    assert state(done) == before and done.git("show", ":src/a.sh") == "staged" and done.read("src/a.sh") == "edited\n"
    assert not list(done.home.glob("*/export")) and not list(done.home.glob("*/run-*/checkouts"))

    file = Path(made["pull_request"])
    text = file.read_text()
    assert file.is_relative_to(done.home) and text.startswith("## Description\n") and "- [ ] I ran the tests" in text
    assert "| `cost` | 400 | 190 | -52.50% | exact |" in text and "A coding agent wrote" in text
    assert "`CONTRIBUTING.md` (line 3)" in text and result["ai_policy"][0]["line"] == 3
    assert made["repeat"] in text and 'command = "sh bench.sh"' in text and "extra() { echo 0; }" in text
    body = " ".join(done.git("log", "-1", "--format=%b", name).split())
    assert (
        body.startswith("This changes src/b.sh.")
        and "cost: -17.39% against the previous commit (exact)" in body
        and "tests pass" in body
    )

    # A reviewer has only the branch and the text.
    clone = done.folder / "clone"
    done.git("clone", "--quiet", "--no-local", "--single-branch", "--branch", name, ".", str(clone))
    script = "".join(token.content for token in MarkdownIt().parse(text) if token.info == "sh")
    ran = subprocess.run(["sh", "-ec", script], cwd=clone, env=done.env, capture_output=True, text=True)
    assert ran.returncode == 0 and re.search(r"(?s)cost=400.*cost=190.*KEEP.*-52.50%", ran.stdout), ran


@pytest.mark.slow
def test_split_groups_by_lines_and_by_gates(done):
    branches = done.run("export", "--split").ok()["branches"]
    assert [made["iterations"] for made in branches] == [[1, 3], [4], [6, 7]]
    assert [made["verified_score"] * 400 for made in branches] == pytest.approx([380, 350, 260])
    assert exported(done) == [made["branch"] for made in branches] and exported(done)[1] == "upnotch-export/t/4-x"
    done.git("switch", "--quiet", "main")
    done.git("merge", "--quiet", "--no-edit", *exported(done))
    assert (done.read("src/a.sh"), done.read("src/b.sh")) == ("a=80\n", "b=60 # helper\n")


@pytest.mark.slow
def test_a_second_export_loses_nothing(done):
    only_x = without(1, 3, 5, 6, 7)
    first = done.run("export", *only_x).ok()["branches"][0]
    Path(first["pull_request"]).write_text("edited")
    done.git("switch", "--quiet", first["branch"])
    commit, added = done.head(), done.commit("by the user")
    assert "upnotch-export/t/all-2: 1 commit on" in done.run("export", *only_x, as_json=False).ok().stdout
    assert done.git("rev-parse", "upnotch-export/t/all-2") == commit
    # A third would come to the same commit, and reuse its branch.
    git = Git(done.root)
    refs.create(git, {refs.free_name(git, SimpleNamespace(tag="t"), "all", commit): commit})
    assert exported(done) == ["upnotch-export/t/all", "upnotch-export/t/all-2"]
    assert done.head() == added and Path(first["pull_request"]).read_text() == "edited"


@pytest.mark.slow
def test_onto_takes_the_newer_facts_and_drops_what_upstream_has(done):
    squashed = {"src/a.sh": "a=80\n", "src/x.sh": "x=1\n"}
    edited_since = {"src/x.sh": "x=2\n"}
    renamed = {"src/b.sh": None, "src/bb.sh": "b=100\n", "tests/check.sh": "true\n"}
    upstream(done, squashed, edited_since, renamed, {"benchmarks/bench_draft.py": "extra() { echo 1000; }\n"})
    result = done.run("export", "--onto", "main").ok()
    assert [outcomes(result)[n] for n in (1, 3, 4, 5)] == ["upstream"] * 3 + ["no_longer_gains"]
    (made,) = result["branches"]
    assert done.git("rev-parse", f"{made['branch']}~2") == done.head()
    assert done.git("show", f"{made['branch']}:src/bb.sh") == "b=60 # helper"
    assert made["verified_score"] == pytest.approx(1190 / 1330)


@pytest.mark.slow
def test_onto_names_the_keep_that_conflicts_or_fails(done):
    renamed = {"src/b.sh": None, "src/bb.sh": "b=100\n", "tests/check.sh": "[ ! -e src/x.sh ]\n"}
    upstream(done, renamed, {"src/bb.sh": None, "src/b.sh": "b=99\n"})
    before = state(done)
    done.run("export", "--onto", "main").refused('keep 7 ("b to 60")', "src/b.sh", "--without 7", "git rebase main")
    failed = done.run("export", "--onto", "main", *without(5, 6, 7))
    failed.expect("FAIL", "tests_failed", 'on main, keep 4 ("x") fails', "--without 4")
    assert state(done) == before and not exported(done)


@pytest.mark.slow
def test_a_regression_on_the_newer_commit_gets_no_branch(done):
    upstream(done, {"benchmarks/bench_draft.py": "extra() { echo $((a == 90 ? 900 : a == 80 ? 500 : 0)); }\n"})
    result = done.run("export", "--onto", "main", *without(4, 5, 6, 7))
    result.expect("DISCARD", "guard_regression", "No branch was made", "keeps 1, 3", "cost +120.00%")
    assert not exported(done)


@pytest.mark.slow
def test_with_no_gain_there_is_no_branch(done):
    upstream(done, {"benchmarks/bench_draft.py": "extra() { echo $((a == 90 ? 50 : a == 80 ? 20 : 0)); }\n"})
    result = done.run("export", "--onto", "main", *without(4, 5, 6, 7)).ok()
    assert not result["branches"] and not exported(done) and result.warns("No branch has keeps 1, 3")
    assert outcomes(result)[1] == outcomes(result)[3] == "no_gain_shown"


def test_bad_flags_and_blocked_names(done):
    done.run("export", "--tag", "t", "--without", 2).refused("no keep", "1, 3, 4")
    done.run("export", "--without", 1).refused("without keep 1", "keep 3", "--without 1 --without 3")
    done.git("branch", "upnotch-export/t")
    done.run("export").refused("git branch -m upnotch-export/t")


@pytest.mark.slow
def test_an_interrupt_leaves_no_branch(done):
    upstream(done, {"benchmarks/bench_draft.py": "extra() { [ ! -e src/x.sh ] || sleep 201; echo 0; }\n"})
    before = state(done)
    running = done.spawn_until("sleep 201", "export", "--onto", "main")
    running.process.send_signal(signal.SIGINT)
    running.wait().expect("ABORTED", "stop_forced")
    assert state(done) == before and not exported(done) and not list(done.home.glob("*/export"))


@pytest.mark.slow
def test_a_run_that_began_on_an_earlier_runs_branch(project):
    begin(project, decide={"tie_pct": 3})
    assert "has no keeps" in project.run("export", as_json=False).ok().stdout
    attempt(project, "a to 90", a="90; true; true").kept()
    project.write("src/a.sh", "a=200\n")
    project.commit("autoresearch iter 2: a loser")
    project.git("revert", "--no-edit", "HEAD")
    project.run("baseline", "--tag", "u").ok()
    attempt(project, "less code", a=91).expect("KEEP", "simpler")
    result = project.run("export").ok()
    assert list(outcomes(result).values()) == ["simpler"] and result.warns("earlier run's branch")
    assert project.subjects("upnotch-export/u/all") == ["start", "a to 90", "less code"]
    assert project.git("diff", "--name-only", "main", "upnotch-export/u/all") == "src/a.sh"


def test_a_run_that_is_still_going(project):
    project.metric(sandbox="off").commit()
    running = project.spawn_until("sleep 202", *agent(project, "sleep 202"))
    project.run("export").refused("still going", "upnotch stop")
    running.process.terminate()
    running.wait()
