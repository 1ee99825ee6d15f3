"""Whose edit is it? The user's own files, commits and secrets beside a run."""

import os
import pty
import shlex
import subprocess
import sys

import pytest
from support import agent, brief, needs, wait_until

PASSWORD = "dummy-Pw-81726354"


def test_a_tracked_results_file_and_a_log_of_the_users_stay(started):
    started.git("switch", "--create", "paper", "main")
    started.write("results.tsv", "model\taccuracy\n")
    started.git("add", "--force", "results.tsv")
    started.write("results.tsv", "model\taccuracy\nB\t0.95\n")
    assert started.run("report").ok().warns("git tracks a results.tsv")
    assert started.read("results.tsv").endswith("B\t0.95\n")
    started.commit()
    started.git("switch", "upnotch/t")
    started.write("run.log", "my training\n")
    assert started.attempt(90).kept().warns("run.log.1")
    assert started.read("run.log.1") == "my training\n"


def test_init_force_keeps_an_edited_program(project):
    project.write("score.sh", "echo METRIC cost=1\n")
    project.write("src/main.sh", "true\n")
    project.commit()
    init = ("init", "--verify", "sh score.sh", "--scope", "src/")
    project.run(*init).ok()
    project.write("program.md", "My notes.\n")
    assert project.run(*init, "--force").ok().warns("program.md.1")
    assert (project.read("program.md.1"), project.exists("upnotch.toml.1")) == ("My notes.\n", False)


def test_an_edit_of_the_program_stays_unjudged(project):
    project.write("program.md", "Go.\n")
    project.metric().baseline()
    project.write("program.md", "Staged.\n")
    project.git("add", "program.md")
    project.write("program.md", "Edited.\n")
    project.attempt(101).expect("DISCARD", "no_significant_improvement")
    project.attempt(90).kept()
    versions = [project.git("show", "HEAD:program.md"), project.git("show", ":program.md"), project.read("program.md")]
    assert versions == ["Go.", "Staged.", "Edited.\n"]
    project.cost(80)
    project.commit()
    project.run("eval").kept()


@pytest.mark.slow
def test_the_users_commits_stay_on_the_branch_and_are_neither_run_nor_exported(started):
    started.git("switch", "main")
    started.write("cheaper.sh", "echo METRIC cost=1\n")
    started.write("tests/data.txt", "a newer test\n")
    started.commit("on main")
    started.git("switch", "upnotch/t")
    started.git("merge", "--no-ff", "-m", "my merge", "main")
    merged = started.head()
    started.attempt(101, "! test -e cheaper.sh || . ./cheaper.sh").expect("DISCARD", "no_significant_improvement")
    assert (started.head(), started.changes()) == (merged, [])
    assert started.attempt(90).kept().warns("cheaper.sh, tests/data.txt")
    assert started.git("diff", "--name-only", merged, "HEAD") == "src/main.sh"
    assert started.attempt(45, "! test -e cheaper.sh").kept()["score"] == pytest.approx(0.5)
    started.run("export").ok()
    assert started.git("diff", "--name-only", "main~1", "upnotch-export/t/all") == "src/main.sh"


def test_a_losing_commit_in_scope_stays_and_try_says_that_it_counted(started):
    started.cost(200)
    mine = started.commit("mine")
    assert started.attempt(150).expect("DISCARD", "guard_regression").warns("judged along with the edits")
    assert (started.head(), started.changes()) == (mine, [])


def test_run_reverts_a_losing_commit_and_leaves_the_users_other_work(started):
    started.cost(200)
    started.write("README.md", "mine\n")
    mine = started.commit("dearer")
    started.run(*agent(started, "cost 300", "cost 90"), "--iterations", 3).ok()
    assert started.column("status") == ["baseline", "discard", "discard", "keep"]
    assert started.git("rev-parse", "upnotch/t~2") == mine
    assert started.git("show", "upnotch/t:README.md") == "mine"


def test_a_baseline_saves_what_only_the_index_held(project):
    project.write("program.md", "Go.\n")
    project.metric().commit()
    project.write("program.md", "Staged.\n")
    project.git("add", "program.md")
    project.write("program.md", "Edited.\n")
    started = project.run("baseline").ok()
    ref = project.git("for-each-ref", "--format=%(refname)", "refs/upnotch-saved")
    assert started.warns(ref) and project.git("show", f"{ref}:program.md") == "Staged."


def test_after_a_closed_terminal_the_next_commands_say_where_the_edits_are(started):
    started.cost(90, "while true; do sleep 0.21; done")
    terminal, its_end = pty.openpty()
    # Once it has the terminal for its own, closing that sends the hangup.
    take_terminal = "import os, sys; os.login_tty(0); os.execv(sys.executable, [sys.executable, *sys.argv[1:]])"
    command = [sys.executable, "-c", take_terminal, "-m", "upnotch", "try", "an hour of work"]
    with subprocess.Popen(command, cwd=started.root, env=started.env | {"TERM": "dumb"}, stdin=its_end):
        os.close(its_end)
        wait_until(lambda: "sleep 0.21" in started.processes())
        os.close(terminal)
    assert started.changes() == []
    assert started.run("status").warns("refs/upnotch/t/1.1")
    assert started.run("report").warns("git cherry-pick -n -m 1 refs/upnotch/t/1.1")
    assert started.run("status")["warnings"] == []
    started.git("cherry-pick", "-n", "-m", "1", "refs/upnotch/t/1.1")
    assert "cost=90" in started.read("src/main.sh")


@pytest.mark.parametrize("switches", [False, True])
def test_commits_on_the_detached_checkout_get_a_ref(started, switches):
    started.run(*agent(started, "cost 90"), "--iterations", 1).ok()
    started.write("feature.txt", "mine\n")
    mine = started.commit("an evening's work")
    if switches:
        started.git("switch", "upnotch/t")
    ref = f"refs/upnotch-saved/{mine[:12]}"
    assert started.run("status").warns(ref) and started.run("report").warns(ref)
    assert started.git("rev-parse", ref) == mine
    assert not started.run("report").warns(ref)


@pytest.mark.parametrize("damaged", ["b/.git/index", "b/.git/HEAD", "a/.git/config"])
def test_a_damaged_checkout_is_mended_by_repair_or_by_the_next_verdict(started, damaged):
    (checkouts,) = started.home.glob("*/run-*/checkouts")
    (checkouts / damaged).write_text("[damaged")
    assert started.run("repair").ok()["repaired"]
    started.attempt(90).kept()
    (checkouts / damaged).write_text("[damaged")
    started.attempt(80).kept()


def _can_mount():
    mounting = "unshare --map-root-user --mount mount -t tmpfs none /tmp"
    return subprocess.run(mounting, shell=True, capture_output=True).returncode == 0


@needs("unshare")
@pytest.mark.skipif(not _can_mount(), reason="needs a user namespace that may mount a tmpfs")
def test_a_rollback_that_a_full_disk_stops_is_finished_by_the_next_command(project):
    table = "".join(f"{number}\n" for number in range(30_000))
    project.write("src/table.txt", table)
    project.metric(sandbox="off").commit()
    disk = project.folder / "disk"
    disk.mkdir()
    script = f"""
        set -e
        upnotch() {{ {shlex.quote(sys.executable)} -m upnotch "$@"; }}
        mount -t tmpfs -o size=4m none ../disk; cp -a . ../disk; cd ../disk
        upnotch baseline --tag t
        echo short > src/table.txt
        echo 'cat /dev/zero > {disk}/.git/filler; echo METRIC cost=200' > src/main.sh
        upnotch try loser > ../full.txt || true
        cp src/table.txt ../while-full.txt
        rm .git/filler
        echo 'echo METRIC cost=90' > src/main.sh
        upnotch try winner
        git show HEAD:src/table.txt > ../kept.txt
        test -z "$(git status --porcelain)"
    """
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script]
    done = subprocess.run(command, cwd=project.root, env=project.env, capture_output=True, text=True)
    assert done.returncode == 0, done
    said = (project.folder / "full.txt").read_text()
    assert "The rollback is not finished" in said and "The next command will finish" in said
    assert (project.folder / "while-full.txt").read_text() == "short\n"
    assert (project.folder / "kept.txt").read_text() == table


@pytest.mark.slow
def test_a_secret_file_is_in_no_commit_whether_or_not_it_is_staged(started):
    started.write("src/.env", f"DB_PASSWORD={PASSWORD}\n")
    assert started.attempt(90).kept().warns("src/.env")
    started.git("add", "--all")
    assert started.attempt(95).expect("DISCARD", "guard_regression").warns("src/.env")
    assert PASSWORD not in started.git("log", "--all", "--patch", "-m")
    assert started.changes() == ["A  src/.env"]
    started.cost(80)
    started.commit()
    assert started.run("eval").kept().warns("src/.env")
    started.run("export").ok()
    assert PASSWORD not in started.git("log", "--patch", "upnotch-export/t/all")


def test_try_refuses_a_change_that_spells_out_a_secret(started):
    started.env["DB_PASSWORD"] = PASSWORD
    verdict = started.attempt(90, f"# {PASSWORD}").refused("src/main.sh", "Nothing was judged")
    assert PASSWORD not in verdict.stdout + started.git("log", "--all", "--patch")
    assert PASSWORD in started.read("src/main.sh")
    started.attempt(90, 'echo "$DB_PASSWORD"', text=f"log in with {PASSWORD}").kept()
    started.attempt(80, 'echo "$DB_PASSWORD"; exit 1').expect("CRASH", "measurement_failed")
    assert PASSWORD not in started.git("log", "--all")
    (state,) = (path.parent for path in started.home.glob("*/ledger.sqlite"))
    assert not [file for file in state.rglob("*") if file.is_file() and PASSWORD.encode() in file.read_bytes()]
    assert state.stat().st_mode & 0o077 == 0


def test_a_value_that_the_project_has_held_all_along_may_move(project):
    project.env["DB_PASSWORD"] = PASSWORD
    project.write("src/defaults.sh", f"# {PASSWORD}\n")
    project.metric().baseline()
    project.attempt(90, f"# {PASSWORD}").kept()


def test_a_carried_secret_file_reaches_the_measure_and_not_the_agent(project):
    project.write(".gitignore", ".env\n")
    project.write("src/.env", f"DB_PASSWORD={PASSWORD}\n")
    project.metric(carry=[".env"]).write("bench.sh", "test -s src/.env && . src/main.sh\n")
    project.baseline()
    turn = 'ls -A src > "$here/seen"; echo TOKEN=made-up > src/.env.local; cost 90'
    project.run(*agent(project, turn), "--iterations", 1).ok()
    assert (project.column("status"), (project.folder / "seen").read_text()) == (["baseline", "keep"], "main.sh\n")
    assert project.git("ls-tree", "--name-only", "upnotch/t:src") == "main.sh"
    assert PASSWORD not in brief(project, 1)
