import pytest

from upnotch.repo.git import Git
from upnotch.repo.merge import Conflict, merge


def test_lines_merge_and_binary_files_conflict_by_name(project):
    def tree(text, data):
        project.write("text", text)
        (project.root / "a tab\tß.bin").write_bytes(data)
        return git.tree(project.commit())

    git = Git(project.root)
    base, ours = tree("1\n2\n3\n", b"\0"), tree("one\n2\n3\n", b"\0ours")
    theirs, clashing, both = tree("1\n2\nthree\n", b"\0"), tree("1\n2\n3\n", b"\0x"), tree("one\n2\nthree\n", b"\0ours")
    assert merge(git, base, ours, theirs) == both
    with pytest.raises(Conflict) as caught:
        merge(git, base, ours, clashing)
    assert caught.value.paths == ["a tab\tß.bin"] and not project.changes()
