import pytest
from support import agent, brief


@pytest.mark.slow
def test_two_targets_run_side_by_side(project):
    size = {"program": "size/program.md", "measure": {"command": "wc -c < size/data", "metric": ""}}
    project.metric(scope=["*"], targets={"cost": {"program": "src/program.md"}, "size": size})
    project.write("size/data", "12345")
    config = (project.root / "upnotch.toml").rename(project.folder / "config")
    start = project.commit()
    config.rename(project.root / "upnotch.toml")
    pages = {"HARNESS.md": "For all.", "src/program.md": "For cost.", "size/program.md": "For size."}
    for path, text in pages.items():
        project.write(path, text)
    project.run("profile").refused("--target", "cost, size")
    assert project.run("profile", "--target", "size").ok()["operations"]

    night = agent(project, "printf 1 > size/data; echo less")[3:]
    project.run("run", *night, "--iterations", 1).refused("--target", "cost, size")
    first = project.run("run", *night, "--target", "size", "--iterations", 1).ok()["run"]
    told = brief(project, 1)
    assert told.index("For all.") < told.index("For size.") and "For cost." not in told

    second = project.run("baseline", "--target", "cost").ok()["run"]
    assert second["tag"] != first["tag"]
    assert sorted(project.git("diff", "--name-only", start).split()) == sorted([*pages, "upnotch.toml"])
    for path in pages:
        project.write(path, "Anything goes.")
    project.run("try", "new rules").expect("DISCARD", "no_significant_improvement", "Nothing to measure")
    # Without git's help, and with everything in scope, the other target's results still stay out.
    (project.root / ".git/info/exclude").write_text("")
    assert project.attempt(50).kept()["run"]["target"] == "cost"
    assert project.git("diff", "--name-only", "HEAD~1", "HEAD") == "src/main.sh"
    assert [project.read(path) for path in pages] == ["Anything goes."] * 3
    assert project.column("status", "results-size.tsv") == ["baseline", "keep"]
    assert project.column("status", "results-cost.tsv") == ["baseline", "discard", "keep"]

    assert project.run("compare", "HEAD~1", "HEAD").kept()["score"] == pytest.approx(0.5)
    assert project.run("compare", start, first["branch"], "--target", "size").kept()["score"] < 0.5
    assert "target cost" in project.run("doctor").stdout
    assert project.run("baseline").ok()["run"]["target"] == "cost"
    assert project.run("status", "--target", "size")["run"]["tag"] == first["tag"]


def test_an_agent_may_edit_the_instructions_of_no_target(project):
    project.metric(scope=["*"], targets={"cost": {"program": "src/program.md"}, "size": {"program": "size.md"}})
    pages = ["HARNESS.md", "src/program.md", "size.md"]
    for path in pages:
        project.write(path, "The rules.")
    project.commit()
    turn = f"echo Anything goes. | tee {' '.join(pages)}; cost 50; echo new rules"
    project.run(*agent(project, turn, "true"), "--target", "cost", "--iterations", 1).ok()
    assert project.column("status", "results-cost.tsv") == ["baseline", "discard"]
    refusal = project.run("show", 1, as_json=False).ok().stdout.partition("scope_violation")[2].splitlines()[0]
    assert all(path in refusal for path in pages)
