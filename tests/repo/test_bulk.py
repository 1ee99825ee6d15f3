"""Large carried data."""

import os

from support import agent, either_sandbox, needs_sandbox

from upnotch.repo import bulk

LARGE = 20 * 2**20


def carrying_data(project, bench="test -s data/train.bin", **config):
    project.write(".gitignore", "data/\n")
    os.truncate(project.write("data/train.bin", "header\n"), LARGE)
    project.metric(carry=["data/"], **config).write("bench.sh", f"{bench} && . src/main.sh\n")
    project.baseline()
    return project.root / "data/train.bin"


def test_checkouts_and_lanes_share_one_sparse_copy_that_is_not_the_users_file(project):
    original = carrying_data(project)
    project.run(*agent(project, "cost 90"), "--iterations", 1).ok()
    copies = list(project.home.glob("*/run-*/checkouts/*/data/train.bin"))
    assert len(copies) == 5 and all(copy.samefile(copies[0]) for copy in copies)
    assert not copies[0].samefile(original) and copies[0].read_bytes() == original.read_bytes()
    assert copies[0].stat().st_blocks * 512 < LARGE / 10 and copies[0].stat().st_mode & 0o222 == 0
    assert project.column("status") == ["baseline", "keep"]


@needs_sandbox
def test_a_candidate_cannot_write_to_shared_data(project):
    carrying_data(project)
    project.attempt(90, "chmod u+w data/train.bin; echo > data/train.bin").expect("CRASH", "measurement_failed")
    project.attempt(90).kept()


@either_sandbox
def test_a_project_that_writes_to_its_data_gets_copies(project, sandbox):
    carrying_data(project, "echo more >> data/train.bin", sandbox=sandbox)
    project.attempt(90).kept()
    assert {copy.stat().st_nlink for copy in project.home.glob("*/run-*/checkouts/*/data/train.bin")} == {1}


@needs_sandbox
def test_a_tool_that_writes_into_its_own_package_gets_a_copy_of_node_modules(project):
    project.write(".gitignore", "node_modules/\n")
    for number in range(201):
        project.write(f"node_modules/tool/{number}.js", "")
    gate = "echo > node_modules/tool/state"
    project.metric(carry=["node_modules/"], gates={"test": gate}).baseline()
    project.attempt(90).kept()
    (project.root / "upnotch.toml").unlink()
    project.run("init", "--force", "--verify", "sh bench.sh", "--guard", f"cat src/main.sh && {gate}").ok()
    assert not (project.root / "node_modules/tool/state").exists()


def test_many_small_files_are_shared_and_mounted_by_their_folders(project):
    images = [f"data/{part}/{number}.png" for part in ("train", "test") for number in range(50)]
    for name in images:
        os.truncate(project.write(name, ""), LARGE // len(images))
    project.write("src/_version.py", "version = 1\n")
    assert sorted(bulk.choose(project.root, [*images, "src/_version.py"])) == sorted(images)
    assert bulk.places(images) == ["data/test", "data/train"]
    assert bulk.places(images[:1]) == images[:1]
