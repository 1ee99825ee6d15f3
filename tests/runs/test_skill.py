import re

CLAUDE, AGENTS = SKILLS = [".claude/skills/upnotch/SKILL.md", ".agents/skills/upnotch/SKILL.md"]


def test_a_fresh_init_installs_a_skill_that_no_experiment_takes(project):
    project.metric()
    (project.root / "upnotch.toml").unlink()
    # This wins over .git/info/exclude, so git shows one of the two as a new file.
    project.write(".gitignore", "!.claude/**\n")
    project.commit()
    made = project.run("init", "--skill", "--verify", "sh bench.sh", "--metric", "cost", "--scope", "*").ok()
    assert made["written"] == ["upnotch.toml", "program.md", *SKILLS]
    assert re.match(
        r"---\nname: upnotch\ndescription: [^:#\n]{20,1024}\n---\n.*program\.md", project.read(AGENTS), re.S
    )
    project.run("baseline").ok()
    project.attempt(90).kept()
    assert "SKILL" not in project.git("log", "--all", "--name-only")
    assert (project.changes(), project.read(CLAUDE)) == (["?? .claude/"], project.read(AGENTS))


def test_on_its_own_it_changes_only_the_skill(project):
    project.metric().commit()
    assert project.run("init", "--skill").ok()["written"] == SKILLS
    project.write(CLAUDE, "mine\n")
    project.run("init", "--skill").refused(CLAUDE, "--force")
    assert project.read(CLAUDE) == "mine\n"
    assert project.run("init", "--skill", "--force").ok()["written"] == [CLAUDE]
    project.run("init", "--skill", "--time", "true").refused("upnotch.toml exists")
    assert (project.changes(), project.exists("program.md")) == ([], False)


def test_it_writes_through_no_link(project):
    project.metric().commit()
    outside = project.folder / "outside"
    outside.mkdir()
    (outside / "file").write_text("theirs")
    (project.root / ".claude").symlink_to(outside)
    (project.root / AGENTS).parent.mkdir(parents=True)
    (project.root / AGENTS).symlink_to(outside / "file")
    done = project.run("init", "--skill", "--force").ok()
    assert done["written"] == [AGENTS] and done.warns(".claude is a link")
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("file", "theirs")]

    (project.root / ".claude").unlink()
    (project.root / ".claude").symlink_to(".agents")
    assert project.run("init", "--skill").ok()["warnings"] == []
