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
from upnotch.runs.detour_steps import Step
from upnotch.runs.repository import Repository
from upnotch.runs.run_config import config_of
from upnotch.verdict.checks import passed, unchecked
from upnotch.verdict.decision import Decision
from upnotch.verdict.facts import Facts
from upnotch.verdict.findings import Findings, Measured, conclude
from upnotch.verdict.result import Verdict
from upnotch.verdict.series import Pair
from upnotch.verdict.tally import Tally

WORDS = ["hoist", "the", "loop", "cache", "inline", "a", "lookup", "in", "<parse>", "&", "skip", "copy"]
LOSSES = {"no_significant_improvement": 70, "guard_regression": 15, "tests_failed": 10, "timeout": 5}
CHECKS = [passed("scope"), passed("test"), passed("guards"), unchecked("lint", "There is no lint gate.")]
WARNING = "The machine's clock is coarse."


def commits(repo, run, reasons):
    """Each rewrites the 30 lines of one file, on top of the last keep."""
    stream, parent = [], run.measure_commit
    for mark, reason in enumerate(reasons, 1):
        source = "".join(f"value_{line} = compute({mark}, {line})  # a line of usual length\n" for line in range(30))
        stream.append(f"commit refs/made-up\nmark :{mark}\ncommitter t <t@example.invalid> 0 +0000\ndata 1\nk\n")
        stream.append(f"from {parent}\nM 644 inline src/made_up.py\ndata {len(source)}\n{source}\n\nget-mark :{mark}\n")
        parent = f":{mark}" if reason == "improved" else parent
    return repo.git("fast-import", "--quiet", "--force", stdin="".join(stream)).split()


def description(number, dice, words):
    """Of every 50 experiments, the last three are a detour."""
    idea = " ".join([f"idea {number}:", *dice.choices(WORDS, k=words)])[:1000]
    step = number % 50 - 46
    return Step(step, number - 1, idea, f"idea {number - 1}").description if step > 0 else idea


def measured(reason, effect, values, terms, unit, dice):
    """The verdict on a change of this size, in log terms, with its pairs and its score's series."""
    sign = -1 if terms.higher else 1
    noise = [math.exp(sign * effect + dice.gauss(0, abs(effect) / 9 or 0.01)) for _ in range(6)]
    pairs = [Pair({name: (value, value * ratio) for name, value in values.items()}) for ratio in noise]
    tally = Tally(pairs, terms)
    findings = Findings(Measured(Decision(reason), tally, len(pairs), unit), warnings=[WARNING])
    findings.add(*CHECKS)
    return msgspec.structs.replace(conclude(findings), seconds=9.0), pairs, tally.score


def extend(root, experiments, keep_rate=0.2, words=10):
    repo, dice = Repository(Path(root), lambda _: None), random.Random(1)
    run, ledger = repo.run(), repo.ledger
    facts = msgspec.json.decode(ledger.facts(run), type=Facts)
    terms, values = terms_of(config_of(repo, run), facts), dict(facts.survey.values)
    reasons = [
        "improved" if dice.random() < keep_rate else dice.choices(list(LOSSES), list(LOSSES.values()))[0]
        for _ in range(experiments)
    ]
    base, first = run.measure_commit, ledger.last_iteration(run) + 1
    made_up = zip(reasons, commits(repo, run, reasons), strict=True)
    with ledger.writing():
        for number, (reason, commit) in enumerate(made_up, first):
            metric = delta = 0.0
            verdict = Verdict.of_error(
                ReasonError(reason, "tests/test_parse.py::test_empty failed.\n  | E   assert 1 == 2")
            )
            if verdict.status in ("KEEP", "DISCARD"):
                effect = {"improved": -dice.expovariate(number + 5), "guard_regression": 0.08}.get(reason, 0)
                verdict, pairs, score = measured(reason, effect, values, terms, facts.survey.unit, dice)
                metric, delta = score.candidate, (score.candidate - score.parent) * (1 if terms.higher else -1)
            attempt = NewAttempt(run.id, number, 1, base, commit, "", description(number, dice, words), lane=1)
            conclusion = Conclusion(
                machine="",
                kept_commit=commit if reason == "improved" else None,
                status=verdict.status,
                reason=reason,
                score=verdict.score,
                metric=metric,
                delta=delta,
                metrics="{}",
                verdict=msgspec.json.encode(verdict).decode(),
            )
            row = ledger.add_attempt(attempt, conclusion)
            if reason == "improved":
                base, values = commit, {found.name: found.candidate for found in verdict.benchmarks}
                repo.pairs_path(run, row).write_bytes(msgspec.json.encode(pairs))
        ledger.set_measure_commit(run, base)
        ledger.set_lessons_upto(run, ledger.last_iteration(run))
    repo.git("merge", "--quiet", "--ff-only", base)
    ledger.close()


if __name__ == "__main__":
    extend(sys.argv[1], *(kind(word) for kind, word in zip((int, float, int), sys.argv[2:], strict=False)))
