"""Adds made-up experiments to a real run, with real commits, for what would take days to measure.

Usage: long_run.py REPOSITORY EXPERIMENTS [KEEP_RATE [WORDS]]
"""

import math
import random
import sys
from pathlib import Path

import msgspec

from upnotch.core.errors import ReasonError
from upnotch.judge.pairs import terms_of
from upnotch.ledger.records import Conclusion, NewAttempt
from upnotch.runs.repository import Repository
from upnotch.runs.run_config import config_of
from upnotch.verdict.decision import Decision
from upnotch.verdict.facts import Facts
from upnotch.verdict.findings import Findings, Measured, conclude
from upnotch.verdict.result import Verdict
from upnotch.verdict.series import Pair
from upnotch.verdict.tally import Tally

WORDS = ["hoist", "the", "loop", "cache", "inline", "a", "lookup", "in", "<parse>", "&", "skip", "copy"]


def commits(repo, run, number):
    """Each rewrites the 30 lines of one file."""
    stream = []
    for keep in range(number):
        source = "".join(f"value_{line} = compute({keep}, {line})  # a line of usual length\n" for line in range(30))
        parent = f"from {run.measure_commit}\n" * (not keep)
        stream.append(f"commit refs/made-up\ncommitter t <t@example.invalid> 0 +0000\ndata 1\nk\n{parent}")
        stream.append(f"M 644 inline src/made_up.py\ndata {len(source)}\n{source}\n")
    repo.git("fast-import", "--quiet", "--force", stdin="".join(stream))
    return repo.git("rev-list", "--reverse", f"{run.measure_commit}..refs/made-up").split() if number else []


def extend(root, experiments, keep_rate=0.2, words=10):
    repo, dice = Repository(Path(root), lambda _: None), random.Random(1)
    run, ledger = repo.run(), repo.ledger
    facts = msgspec.json.decode(ledger.facts(run), type=Facts)
    terms, values = terms_of(config_of(repo, run), facts), dict(facts.survey.values)
    losses = {"no_significant_improvement": 70, "guard_regression": 15, "tests_failed": 10, "timeout": 5}
    reasons = [
        "improved" if dice.random() < keep_rate else dice.choices(list(losses), list(losses.values()))[0]
        for _ in range(experiments)
    ]
    kept, base = iter(commits(repo, run, reasons.count("improved"))), run.measure_commit
    with ledger.writing():
        for number, reason in enumerate(reasons, ledger.last_iteration(run) + 1):
            commit, pairs, metric = next(kept) if reason == "improved" else None, [], 0.0
            verdict = Verdict.of_error(
                ReasonError(reason, "tests/test_parse.py::test_empty failed.\n  | assert 1 == 2")
            )
            if verdict.status in ("KEEP", "DISCARD"):
                effect = {"improved": -dice.expovariate(number + 5), "guard_regression": 0.08}.get(reason, 0)
                noise = [math.exp(effect + dice.gauss(0, abs(effect) / 9 or 0.01)) for _ in range(6)]
                pairs = [Pair({name: (value, value * ratio) for name, value in values.items()}) for ratio in noise]
                tally = Tally(pairs, terms)
                verdict = conclude(Findings(Measured(Decision(reason), tally, len(pairs), facts.survey.unit)))
                verdict, metric = msgspec.structs.replace(verdict, seconds=9.0), tally.score.candidate
            attempt = NewAttempt(
                run=run.id,
                iteration=number,
                attempt=1,
                base_commit=base,
                candidate_commit=commit or base,
                tree="",
                description=" ".join([f"idea {number}:", *dice.choices(WORDS, k=words)])[:1000],
            )
            conclusion = Conclusion(
                machine="",
                kept_commit=commit,
                status=verdict.status,
                reason=reason,
                score=verdict.score,
                metric=metric,
                delta=0.0,
                metrics="{}",
                verdict=msgspec.json.encode(verdict).decode(),
            )
            row = ledger.add_attempt(attempt, conclusion)
            if commit:
                base, values = commit, {found.name: found.candidate for found in verdict.benchmarks}
                repo.pairs_path(run, row).write_bytes(msgspec.json.encode(pairs))
        ledger.set_measure_commit(run, base)
        ledger.set_lessons_upto(run, ledger.last_iteration(run))
    repo.git("merge", "--quiet", "--ff-only", base)
    ledger.close()


if __name__ == "__main__":
    extend(sys.argv[1], *(kind(word) for kind, word in zip((int, float, int), sys.argv[2:], strict=False)))
