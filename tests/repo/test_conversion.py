"""Filters, line ends and LFS act in every checkout as in the user's."""

import shutil
from pathlib import Path

import pytest
from support import Project, agent, needs

from upnotch.repo.git import Git
from upnotch.repo.store import Store

ROWS = "".join(f"row {number}\n" for number in range(500))
# The agent's own git sees no change before the edit, even in a file that it has had to read again or restore.
TURN = (
    'touch data/*; rm data/rows; git restore data; git status --short > "$here/status"; cp data/rows "$here"; cost 90'
)


def checkouts(project):
    return Path(project.run("status")["run"]["worktree"]).parent


def goes_through_a_night(project, content=ROWS):
    """The measure needs data/rows as the user sees it, and no keep may touch that file."""
    (project.folder / "expected").write_bytes(content.encode())
    project.write("bench.sh", f"cmp data/rows {project.folder}/expected && . src/main.sh\n")
    project.git("add", "bench.sh")
    project.git("commit", "-m", "measure")
    project.run("baseline", "--tag", "t").ok()
    stored = project.git("rev-parse", "HEAD:data")
    (project.root / "data/rows").touch()
    project.attempt(95).kept()
    project.run(*agent(project, TURN), "--iterations", 1).ok()
    assert project.column("status") == ["baseline", "keep", "keep"]
    assert (project.folder / "rows").read_bytes() == content.encode()
    project.run("export").ok()
    assert project.git("rev-parse", "upnotch/t:data", "upnotch-export/t/all:data").split() == [stored, stored]
    return (project.folder / "status").read_text().replace("?? .upnotch/\n", "")


def with_rows(project, attributes):
    project.write(".gitattributes", attributes)
    project.write("data/rows", ROWS)
    project.metric(scope=["src/", "data/"], sandbox_read=[str(project.folder / "expected")]).commit()


@pytest.mark.slow
@needs("git-lfs")
def test_lfs_that_is_set_up_for_this_repository_alone(project):
    project.git("lfs", "install", "--local")
    with_rows(project, "data/* filter=lfs -text\n")
    assert project.git("show", "HEAD:data/rows").startswith("version https://git-lfs")
    assert goes_through_a_night(project) == ""
    assert project.changes() == []


@pytest.mark.slow
@needs("git-crypt")
def test_git_crypt_whose_dotenv_file_stays_out_of_the_agents_clone(project):
    project.git("crypt", "init")
    project.write(".env", "DB_PASSWORD=dummy-Pw-81726354\n")
    with_rows(project, "data/* filter=git-crypt\n.env filter=git-crypt\n")
    assert goes_through_a_night(project) == ""
    assert [(checkouts(project) / name / ".env").exists() for name in ("a", "agent")] == [True, False]


@pytest.mark.slow
def test_a_filter_that_is_an_untracked_script_takes_a_password_and_never_gives_the_same_twice(project):
    project.write(".git/info/exclude", "tools/\n")
    project.write("tools/seal", 'echo "salt $$"; tr a-z n-za-m\n')
    project.write("tools/open", "sed 1d | tr a-z n-za-m\n")
    project.git("config", "filter.seal.clean", "sh tools/seal --password=open-sesame")
    project.git("config", "filter.seal.smudge", "sh tools/open --password=open-sesame")
    project.write(".git/info/attributes", "data/* filter=seal\n")
    project.write("data/rows", ROWS)
    project.metric(scope=["src/", "data/"]).write("bench.sh", "grep -q '^row 1$' data/rows && . src/main.sh\n")
    project.baseline()
    (project.root / "data/rows").touch()
    project.attempt(95).kept()
    project.run(*agent(project, "touch data/rows; cost 90"), "--iterations", 1).ok()
    assert project.column("status") == ["baseline", "keep", "keep"]
    assert project.git("diff", "--name-only", "main", "upnotch/t") == "src/main.sh"
    assert not [file for file in checkouts(project).glob("*/.git/config") if "sesame" in file.read_text()]


@pytest.mark.slow
def test_a_file_that_was_committed_with_crlf_before_its_attribute(project):
    project.write("data/rows", "")
    (project.root / "data/rows").write_bytes(b"one\r\ntwo\r\n")
    project.metric(sandbox_read=[str(project.folder / "expected")]).commit()
    project.write(".gitattributes", "data/* text eol=crlf\n")
    project.git("add", ".gitattributes")
    goes_through_a_night(project, "one\r\ntwo\r\n")


@pytest.mark.slow
def test_autocrlf(project):
    project.git("config", "core.autocrlf", "true")
    with_rows(project, "*.sh -text\n")
    (project.root / "data/rows").unlink()
    project.git("restore", "data")
    assert goes_through_a_night(project, ROWS.replace("\n", "\r\n")) == ""


def test_a_rollback_saves_what_a_filter_strips(started):
    started.git("config", "filter.outputs.clean", "sed /^OUTPUT/d")
    started.write(".git/info/attributes", "*.ipynb filter=outputs\n")
    started.write("src/analysis.ipynb", "cell\nOUTPUT six hours\n")
    verdict = started.attempt(101).expect("DISCARD", "no_significant_improvement")
    (saved,) = started.home.glob("*/saved/*/src/analysis.ipynb")
    assert verdict.warns(str(saved)) and saved.read_text() == "cell\nOUTPUT six hours\n"


def test_a_filter_that_fails_is_named_and_nothing_is_judged(started):
    started.write(".git/info/attributes", "src/* filter=tidy\n")
    for direction in ("clean", "smudge"):
        started.git("config", f"filter.tidy.{direction}", "no-such-program")
        started.attempt(90).refused("A git filter failed", "no-such-program", "Install or mend")
        assert (started.column("status"), "cost=90" in started.read("src/main.sh")) == (["baseline"], True)
        started.git("config", f"filter.tidy.{direction}", "cat")
    started.attempt(90).kept()


def test_a_node_gets_the_filtered_files_with_the_carried_ones(project, tmp_path):
    project.git("config", "filter.capitals.clean", "tr a-z A-Z")
    project.git("config", "filter.capitals.smudge", "tr A-Z a-z")
    with_rows(project, "data/* filter=capitals\n")
    (tmp_path / "here").mkdir()
    packed = Store(tmp_path / "here").pack(Git(project.root), project.head(), ["data/rows", "README.md"])
    (there := Store(tmp_path / "there")).unpack(packed)
    assert (there.files(), (tmp_path / "there/data/rows").read_text()) == ({"data/rows"}, ROWS)


def test_compare_in_a_partial_and_sparse_clone(project, tmp_path):
    project.git("config", "uploadpack.allowFilter", "true")
    project.write("data/rows", ROWS)
    project.metric().write("bench.sh", "test -s data/rows && git describe --tags && . src/main.sh\n")
    project.git("tag", "v1", project.commit())
    project.cost(80)
    project.commit()
    clone = Project(tmp_path / "other")
    shutil.rmtree(clone.root / ".git")
    clone.env.pop("GIT_NO_LAZY_FETCH", None)
    clone.git("clone", "--filter=blob:none", "--sparse", f"file://{project.root}", ".")
    assert "?" in clone.git("rev-list", "--objects", "--missing=print", "HEAD")
    assert clone.run("compare", "HEAD~1", "HEAD").kept()["benchmarks"][0]["candidate"] == 80
    assert not clone.exists("data")
