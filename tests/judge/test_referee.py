"""The checks in a verdict say what ran, and what did not."""

import pytest
from outcomes import passed, unchecked


@pytest.mark.slow
def test_only_what_has_run_is_passed(project):
    gates = {"lint": "! grep ugly src/main.sh", "quick_test": "true", "test": "! grep wrong src/main.sh"}
    started = project.metric(gates=gates, oracle={"command": "echo 1"}).baseline()
    assert started.warns("whether a gain is general")

    assert passed(project.attempt(50, "# ugly").expect("FAIL", "lint_failed")) == ["policy"]
    wrong = project.attempt(50, "# wrong").expect("FAIL", "tests_failed")
    assert passed(wrong) == ["policy", "lint", "quick_test", "hidden_failures"]

    loser = project.attempt(101).expect("DISCARD", "no_significant_improvement")
    assert passed(loser) == ["policy", "lint", "quick_test"] and loser["oracle"] == {"checked": 0, "of": 1}
    assert list(unchecked(loser)) == ["build", "typecheck", "judge", "test", "answers", "unseen_inputs", "guards"]

    keep = project.attempt(50).kept()
    assert list(unchecked(keep)) == ["build", "typecheck", "judge", "unseen_inputs"] and all(unchecked(keep).values())
    assert keep["oracle"] == {"checked": 1, "of": 1} and keep["warnings"] == []
    assert project.run("show", 4)["verdict"]["checks"] == keep["checks"]
    assert "policy" in unchecked(project.run("compare", "HEAD~", "HEAD").kept())
