"""Looks up what a run knows of its cases, which are the items that a measured command scores one by one."""

from upnotch.core.config import Config
from upnotch.judge.cases import Cases
from upnotch.ledger.records import Run
from upnotch.ledger.store import Ledger
from upnotch.verdict.cases.changes import CaseChanges
from upnotch.verdict.cases.comparison import has_cases
from upnotch.verdict.facts import Facts
from upnotch.verdict.result import Verdict


def by_keep(ledger: Ledger, run: Run, facts: Facts) -> dict[int, CaseChanges]:
    """Return what each keep has changed, by its iteration, in the order of the run's branch."""
    keeps = ledger.keeps(run) if has_cases(facts.survey) else []
    verdicts = {keep.iteration: Verdict.of_json(ledger.verdict(keep) or "") for keep in keeps}
    return {iteration: verdict.cases for iteration, verdict in verdicts.items() if verdict.cases}


def of_measure_commit(ledger: Ledger, run: Run, config: Config, facts: Facts) -> CaseChanges | None:
    """Return the cases as the latest keep, or else the baseline, has left them. `failing` has their texts."""
    kept = list(by_keep(ledger, run, facts).values())
    return kept[-1] if kept else Cases(config, facts.survey).changes()
