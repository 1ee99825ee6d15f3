"""What upnotch writes about a run holds none of the user's secrets, and all of its numbers."""

import pytest
from support import agent, brief

STRIPE, PASSWORD, INLINE = "DUMMYstripe91abcdef", "DUMMYtoml91", "DUMMYinline77"


@pytest.mark.slow
def test_no_text_about_a_run_has_a_secret(project):
    env = {"STRIPE_SECRET_KEY": STRIPE, "DATABASE_URL": f"postgres://app:{PASSWORD}@db.invalid/app"}
    env["API_TOKEN"] = "12345678"
    project.metric(20_000_000, {"env": env}, goal=f"Bill {STRIPE}", gates={"test": f"DB_PASSWORD={INLINE} true"})
    project.git("add", "--", ".", ":!upnotch.toml")
    project.git("commit", "-qm", "All but the config")
    project.run("baseline", "--tag", "t").ok()
    turns = (f"cost 12345678; echo use {PASSWORD}", f"echo 'echo {PASSWORD}; exit 1' > src/main.sh", "cost 30000000")
    ran = project.run(*agent(project, *turns), "--iterations", 3, as_json=False).ok()
    report = project.run("report", "--html", "page.html", as_json=False).ok()
    (branch,) = project.run("export").ok()["branches"]
    page, pull_request = project.read("page.html"), project.read(branch["pull_request"])

    texts = [ran.stdout, report.stdout, page, pull_request, project.read("autoresearch-lessons.md"), brief(project, 3)]
    texts.append(project.git("log", "--format=%B", "upnotch/t", branch["branch"]))
    for text in texts:
        assert "DUMMY" not in text and "[key hidden]" in text
    for text in (page, pull_request, project.run("show", 1, as_json=False).stdout):
        assert "12345678" in text.replace(",", "")


def test_a_secret_in_a_keep_that_was_committed_by_hand_is_not_exported(project):
    project.env["MY_API_TOKEN"] = STRIPE
    project.metric().baseline()
    project.cost(50, f"# {STRIPE}")
    project.commit("by hand")
    assert project.run(*agent(project), "--iterations", 1).ok()["experiments"][0]["status"] == "KEEP"
    project.run("export").refused("keep 1", "src/main.sh", "--without 1")
    assert not project.git("for-each-ref", "refs/heads/upnotch-export")
