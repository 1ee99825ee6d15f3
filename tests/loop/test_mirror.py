"""The copy of the history in an agent's workspace, where the agent can do anything to it."""

import os
import shutil

import pytest

from upnotch.loop.mirror import Mirror


def _link_file(copy, outside):
    (copy / "1.1/log").unlink()
    (copy / "1.1/log").symlink_to(outside / "log")


def _hard_link_file(copy, outside):
    (copy / "1.1/log").unlink()
    os.link(outside / "log", copy / "1.1/log")


def _link_folder(copy, outside):
    shutil.rmtree(copy / "1.1")
    (copy / "1.1").symlink_to(outside)


def _link_all(copy, outside):
    shutil.rmtree(copy)
    copy.symlink_to(outside)


def _rewrite(copy, _):
    (copy / "1.1/log").chmod(0o644)
    (copy / "1.1/log").write_text("lies")


def _litter(copy, _):
    (copy / "9.9").mkdir()
    (copy / "1.1/log").unlink()
    os.mkfifo(copy / "1.1/log")
    (copy / "1.1").chmod(0)


@pytest.mark.parametrize(
    "harm",
    [_link_file, _hard_link_file, _link_folder, _link_all, _rewrite, _litter, lambda copy, _: shutil.rmtree(copy)],
)
def test_it_is_restored_and_nothing_outside_is_touched(tmp_path, harm):
    source, copy, outside = tmp_path / "source", tmp_path / "copy", tmp_path / "outside"
    for file, text in ((source / "1.1/log", "true"), (outside / "log", "mine"), (outside / "other", "mine")):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    mirror = Mirror(source, copy)
    mirror.update()
    harm(copy, outside)
    mirror.update()
    assert sorted(copy.rglob("*")) == [copy / "1.1", copy / "1.1/log"]
    assert (copy / "1.1/log").read_text() == "true"
    assert [file.read_text() for file in outside.iterdir()] == ["mine", "mine"]


def test_only_what_has_changed_is_written(tmp_path):
    source, copy = tmp_path / "source", tmp_path / "copy"
    source.mkdir()
    for name in ("old", "index"):
        (source / name).write_text("1")
    mirror = Mirror(source, copy)
    mirror.update()
    with (copy / "old").open() as held:
        (source / "index").write_text("12")
        mirror.update()
        assert os.fstat(held.fileno()).st_nlink == 1
    assert (copy / "index").read_text() == "12"
