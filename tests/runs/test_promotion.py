import pytest

from upnotch.runs import candidate, promotion
from upnotch.runs.experiment import Experiment
from upnotch.runs.repository import Repository
from upnotch.runs.session import on_run_branch


def test_a_win_over_another_parent_than_the_measure_commit_is_not_kept(started, monkeypatch):
    started.cost(50)
    started.run("try", "halve it").kept()
    tip = started.git("rev-parse", "HEAD")
    started.cost(80)
    monkeypatch.setenv("UPNOTCH_HOME", str(started.home))
    repo = Repository(started.root, lambda step: None)
    with on_run_branch(repo, "try", None) as (session, _):
        baseline = session.revision(session.run.baseline_commit)
        experiment = Experiment.save(session, candidate.of_edits(session, "a detour"), parent=baseline)
        evidence = experiment.judge()
        assert (evidence.verdict.status, experiment.row.base_commit) == ("KEEP", baseline.commit)
        with pytest.raises(promotion.StaleKeepError):
            promotion.conclude(experiment, evidence)
        assert experiment.row.status is None
        assert [keep.description for keep in repo.ledger.keeps(session.run)] == ["halve it"]
    repo.ledger.close()
    assert started.git("rev-parse", "HEAD") == tip
