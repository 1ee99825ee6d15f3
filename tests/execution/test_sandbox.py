"""What project code can see in the sandbox."""

import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support import needs, needs_sandbox

LOGINS = (
    *(".ssh/id_ed25519", ".netrc", ".git-credentials", ".npmrc", ".kube/config", ".config/gh/hosts.yml", ".env.local"),
    *(".docker/config.json", ".cargo/credentials.toml", ".config/some-new-tool/login", "Documents/taxes.txt"),
    "other-project/notes.txt",
)


@pytest.fixture
def home(project):
    """The user's home folder, with a file of each kind that is private."""
    folder = project.folder / "home"
    for name in LOGINS:
        write(folder / name, "private")
    project.env["HOME"] = str(folder)
    return folder


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"{text}\n")
    return file


def cost_of(project, shell):
    """Return the number that a shell command prints when a candidate runs it."""
    project.attempt(f"$({shell})")
    return float(project.column("metric")[-1])


def count_readable(project, files):
    return cost_of(project, f"echo $((1 + $(cat {' '.join(map(str, files))} 2>/dev/null | wc -l)))") - 1


@needs_sandbox
def test_a_candidate_reads_nothing_private(project, home):
    project.write(".gitignore", ".env.local\n")
    project.write(".env.local", "private\n")
    project.metric().baseline()
    elsewhere = [project.root / ".env.local", project.root / ".git/config", *project.home.rglob("*.sqlite")]
    assert count_readable(project, [*(home / name for name in LOGINS), *elsewhere]) == 0


@pytest.mark.slow
@needs_sandbox
def test_the_toolchain_and_what_the_baseline_names_are_let_in_and_a_candidate_adds_nothing(project, home):
    write(home / "tools/bin/hundred", "#!/bin/sh\ncat ~/tools/lib/number").chmod(0o755)
    write(home / "tools/lib/number", 100)
    project.env["PATH"] += f":{home}/tools/bin"
    project.env["CORPUS"] = str(write(home / "corpus/words", "word").parent)
    project.env["UNUSED"] = str(home / "other-project")
    write(home / "data/rows", "row")
    write(home / "data/.env", "private")
    project.metric().write("bench.sh", 'set -e; hundred; cd ~/data; cat rows "$CORPUS/words"; cd -; . src/main.sh\n')
    assert project.baseline().warns("your toolchain and ~/corpus, ~/data")
    assert count_readable(project, ["~/data/rows", "~/data/.env", "~/other-project/notes.txt"]) == 1
    assert count_readable(project, ["~/other-project/notes.txt", "~/.netrc"]) == 0


@pytest.mark.slow
@needs_sandbox
def test_a_hidden_file_that_the_baseline_misses_is_named_with_the_fix(project, home):
    write(home / ".config/app/settings", "setting")
    project.metric().write("bench.sh", "cat ~/.config/app/settings && . src/main.sh\n")
    project.commit()
    project.run("baseline").refused('sandbox_read = ["~/.config/app/settings"]')
    project.edit("upnotch.toml", "goal", 'sandbox_read = ["~/.config/app"]\ngoal')
    project.baseline()
    assert count_readable(project, ["~/.config/app/settings", "~/.config/gh/hosts.yml"]) == 1


@needs_sandbox
def test_a_folder_that_is_let_in_does_not_bring_the_logins_in_it(project, home):
    project.metric(sandbox_read=["~"]).baseline()
    assert count_readable(project, ["~/other-project/notes.txt", "~/.ssh/id_ed25519", "~/.netrc", "~/.env.local"]) == 1


@needs_sandbox
def test_no_socket_of_the_users_is_in_reach(project):
    project.write(
        "src/connect.py",
        """
        import os, socket
        print(1 + sum(socket.socket(socket.AF_UNIX).connect_ex(path) == 0 for path in os.environ["ALL"].split()))
        """,
    )
    with tempfile.TemporaryDirectory(dir="/tmp") as short, tempfile.TemporaryDirectory(dir="/tmp") as shown:
        paths = [f"{short}/tmux", f"{short}/agent", f"{shown}/editor"]
        listeners = [socket.create_server(path, family=socket.AF_UNIX) for path in paths]
        project.env |= {"TMUX": f"{paths[0]},1,0", "SSH_AUTH_SOCK": paths[1], "ALL": " ".join(paths)}
        project.metric(sandbox_read=[shown]).baseline()
        unconfined = subprocess.check_output([sys.executable, "src/connect.py"], cwd=project.root, env=project.env)
        assert (int(unconfined), cost_of(project, "python src/connect.py")) == (4, 1)
        for listener in listeners:
            listener.close()


@pytest.mark.parametrize("sandbox", [pytest.param("required", marks=needs_sandbox), "off"])
def test_the_temporary_folder_is_short_enough_for_a_socket(project, sandbox):
    long = project.folder / ("long-" * 20)
    long.mkdir()
    project.env |= {"UPNOTCH_HOME": str(long / "state"), "TMPDIR": str(long)}
    manager = "python -c 'import multiprocessing; multiprocessing.Manager().dict()'"
    project.metric(gates={"test": manager}, sandbox=sandbox).baseline()


@pytest.mark.slow
@needs("uv")
@pytest.mark.parametrize("sandbox", [pytest.param("required", marks=needs_sandbox), "off"])
def test_uv_runs_the_checkout_and_changes_nothing_of_the_users(project, home, sandbox):
    project.env |= {"UV_OFFLINE": "1", "UV_PYTHON": sys.executable}
    project.write(".gitignore", ".venv/\n__pycache__/\n")
    project.write(
        "pyproject.toml",
        """
        [project]
        name = "app"
        version = "1"
        requires-python = ">=3.9"
        [build-system]
        requires = ["uv_build"]
        build-backend = "uv_build"
        """,
    )
    project.write("src/app/__init__.py", "COST = 100\n")
    project.write("bench.py", "import app\nprint(f'METRIC cost={app.COST}')\n")
    subprocess.run(["uv", "sync", "--quiet"], cwd=project.root, env=project.env, check=True)
    before = contents(project.root / ".venv", home / ".cache")
    measure = {"kind": "metric", "command": "uv sync && uv run python bench.py", "metric": "cost"}
    project.configure(scope=["src/"], frozen=["bench.py"], measure=measure, sandbox=sandbox)
    project.baseline()
    project.write("src/app/__init__.py", "COST = 50\n")
    assert project.run("try", "half").kept()["score"] == pytest.approx(0.5)
    assert contents(project.root / ".venv", home / ".cache") == before


def contents(*folders):
    files = [file for folder in folders for file in Path(folder).rglob("*") if file.is_file()]
    return {file: file.read_bytes() for file in files if file.suffix != ".pyc" and not file.is_symlink()}


@needs_sandbox
def test_a_file_that_a_command_names_can_be_written_inside_a_folder_that_is_opened_for_writing(project):
    log = project.folder / "logs" / "gate.log"
    log.parent.mkdir()
    log.write_text("")
    project.metric(gates={"test": f"echo ran >> '{log}'"}, sandbox_write=[str(log.parent)]).baseline()
    project.attempt(50).kept()
    assert log.read_text() == "ran\n" * 3
