import pytest

from upnotch.core.errors import UsageError
from upnotch.repo import trees
from upnotch.repo.git import Git
from upnotch.repo.user_tree import UserTree


@pytest.fixture
def tree(project, monkeypatch):
    for name in ("UPNOTCH_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM"):
        monkeypatch.setenv(name, project.env[name])
    return UserTree(Git(project.root))


def test_only_what_upnotch_wrote_is_replaced(project, tree):
    tree.write("page.html", b"first")
    tree.write("page.html", b"second")
    assert tree.notices.take() == []
    for number in (1, 2):
        project.write("page.html", f"edit {number}")
        tree.write("page.html", b"third")
        assert tree.notices.take() == [f"Your page.html was in the way, and is now page.html.{number}."]
    assert [project.read(f"page.html{end}") for end in ("", ".1", ".2")] == ["third", "edit 1", "edit 2"]


def test_a_file_that_upnotch_has_only_added_to_stays_the_users(project, tree):
    project.write("notes.md", "mine\n")
    tree.write("notes.md", b"mine\nadded\n")
    assert not tree.is_ours("notes.md") and not project.exists("notes.md.1")


def test_a_folder_in_the_way_is_named(project, tree):
    project.write("page.html/inner", "mine")
    with pytest.raises(UsageError, match=r"page\.html: a folder is in the way"):
        tree.write("page.html", b"new")


def test_a_move_is_exact_can_be_repeated_and_spares_later_edits(project, tree):
    content = b"\xef\xbb\xbfone\r\ntwo\n\xff"
    for name in ("changed", "deleted", "edited later"):
        (project.root / name).write_bytes(content)
    old = project.commit()
    for name in ("changed", "edited later", "folder/new"):
        project.write(name, "candidate")
    (project.root / "deleted").unlink()
    candidate, _ = trees.snapshot(Git(project.root), lambda _: True)
    project.write("edited later", "mine")
    for _ in range(2):
        tree.move(candidate, old)
        found = {path.name: path.read_bytes() for path in project.root.iterdir() if path.name != ".git"}
        assert found == {"changed": content, "deleted": content, "edited later": b"mine"}
