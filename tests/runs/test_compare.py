import pytest


def test_compare_measures_two_revisions_and_leaves_no_trace(project):
    old = project.metric().commit()
    project.cost(80)
    project.write("README.md", "scope is not checked\n")
    project.write("bench.sh", "echo METRIC cost=1\n")
    new = project.commit()
    verdict = project.run("compare", old, "main").kept()
    assert verdict["score"] == pytest.approx(0.8) and "run" not in verdict.json
    assert project.git("status", "--porcelain", "--ignored") == ""
    assert project.git("for-each-ref", "--format=%(objectname)") == new
    project.run("status").refused("no run")


@pytest.mark.slow
def test_compares_exit_codes(project):
    project.metric()
    commits = {}
    for name, cost, then in (
        ("old", 100, ""),
        ("same", 101, ""),
        ("worse", 120, ""),
        ("broken", 1, "echo Segmentation fault >&2; exit 139"),
    ):
        project.cost(cost, then)
        commits[name] = project.commit()

    def compare(name, *flags):
        result = project.run("compare", commits["old"], commits[name], *flags)
        return result["reason"], result.code

    assert compare("same", "--fail-on-regression") == ("no_significant_improvement", 0)
    assert compare("worse") == ("guard_regression", 0)
    assert compare("worse", "--fail-on-regression") == ("guard_regression", 1)
    assert compare("broken") == ("measurement_failed", 3)
    project.run("compare", "HEAD", commits["old"]).refused("139")
    project.run("compare", "HEAD", "nowhere").refused("'nowhere'")
