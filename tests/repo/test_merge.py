"""Carrying a change over to a newer commit."""

import pytest

from upnotch.repo import merge
from upnotch.repo.git import Git


def test_a_change_is_carried_over_unless_it_meets_another(project):
    def commit(files, parent=None):
        if parent:
            project.git("checkout", "--quiet", "--force", parent)
        for path, content in files.items():
            file = project.root / path
            file.parent.mkdir(exist_ok=True)
            file.unlink() if content is None else file.write_bytes(content)
        return project.commit()

    old = commit({"é .txt": b"1\r\n2\r\n3\r\n4\r\n5\r\n", "gone": b"x", "binary": b"\0a"})
    onto = commit({"é .txt": b"one\r\n2\r\n3\r\n4\r\n5\r\n", "gone": None, "binary": b"\0b", "folder/file": b"other"})
    git = Git(project.root)
    new = commit({"é .txt": b"1\r\n2\r\n3\r\n4\r\nfive\r\n", "gone": None, "new": b"n"}, old)
    tree = merge.merge(git, old, onto, new)
    assert git.read("cat-file", "blob", f"{tree}:é .txt") == b"one\r\n2\r\n3\r\n4\r\nfive\r\n"
    assert sorted(git.files(tree)) == ["binary", "folder/file", "new", "é .txt"]
    assert merge.merge(git, old, tree, new) == tree

    for files, paths in [
        ({"é .txt": b"uno\r\n2\r\n3\r\n4\r\n5\r\n", "gone": b"y", "binary": b"\0c"}, ["binary", "gone", "é .txt"]),
        ({"folder": b"now a file"}, ["folder"]),
    ]:
        project.git("checkout", "--quiet", "--force", old)
        with pytest.raises(merge.ConflictError) as conflict:
            merge.merge(git, old, onto, commit(files))
        assert conflict.value.paths == paths
