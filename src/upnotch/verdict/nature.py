"""Infers what sort of number a run improves, which is its *nature*.

A time or a count is itself the thing to improve. An estimate, such as a loss, is only a sign of it, so a gain may be
luck. A checked number belongs to a solution that the *judge*, the frozen code that scores, has verified.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from upnotch.core.config import Nature
from upnotch.verdict.metric_names import Topic, topic_of, words_of

# The judge scores a model against data, or averages over trials.
_SAMPLES = re.compile(
    r"\b(?:predict\w*|accuracy|y_(?:true|test|val)|(?:val|validation|test|train)_(?:set|data|loader|split)|dataset"
    r"|held_?out|ground_truth|(?:n|num)_(?:trials|episodes|games|instances)|UPNOTCH_SEED)\b"
)
# The judge can reject an answer.
_REJECTS = re.compile(r"(?i)\b(?:assert|raise|throw|panic)|valid|verif|feasib|illegal|exit ?\(?(?:1|f?[\"'])")
# The judge speaks of the rules that a solution has to obey, or has a function that holds it to them.
_CONSTRAINTS = re.compile(
    r"(?i)feasib|overlap|constraint|permutation|precedence|capacity|exactly once|(?<![a-z])tour"
    r"|\b(?:def|fn|func|function) (?:verify|(?:check|validate|is_?valid)_?(?:solution|inside|bounds|schedule|route))"
)
# These words are common in the judges of models and prompts. They outweigh the rules where the name says little.
_ANSWERS = re.compile(r"(?i)\b(?:prompt|question|answer|label|reference|epoch|episode|sample)s?\b|\.fit\(|test.?cases")
_MEANS = {"mean", "avg", "average", "median", "expected"}


class Clues(NamedTuple):
    """What the baseline shows of a printed number."""

    # The texts that may say what the number is, the most telling first: its name, its pattern, its line, the command.
    labels: Sequence[str]
    unit: str
    value: float
    # Whether it had one value in all runs.
    is_exact: bool
    # The text of the judge's files.
    judge: str = ""
    has_cases: bool = False


def infer(clues: Clues) -> Nature:
    """Return the number's nature. What is not plainly something else is an estimate, for which the rules are strictest.

    `is_exact` can only turn an estimate into a count. So one run is enough to tell whether it may be an estimate.
    """
    topic = topic_of(clues.labels, clues.unit)
    if topic is Topic.TIME:
        return "time"
    if topic is Topic.AMOUNT:
        return "count"
    if topic is not Topic.QUALITY and _is_verified_solution(clues, topic):
        return "checked"
    if topic not in (Topic.FAULTS, None):
        return "estimate"
    # Errors may be a linter's or a model's, and a number with no telling name may be anything.
    is_countable = clues.is_exact and float(clues.value).is_integer() and clues.unit != "%"
    return "count" if is_countable and not _SAMPLES.search(clues.judge) else "estimate"


def _is_verified_solution(clues: Clues, topic: Topic | None) -> bool:
    """Whether the judge scores one solution to one fixed problem, and rejects a solution that breaks the rules."""
    is_mean = not _MEANS.isdisjoint(words_of(clues.labels[0]))
    if is_mean or clues.has_cases or topic is Topic.FAULTS or _SAMPLES.search(clues.judge):
        return False
    is_about_solution = topic is Topic.SOLUTION or (
        _CONSTRAINTS.search(clues.judge) and not _ANSWERS.search(clues.judge)
    )
    return bool(is_about_solution and _REJECTS.search(clues.judge))


# Each of these three matches one whole word of a metric's name or unit, such as "f1", "ms" or "kib".
_EARLY_QUALITY_WORD = re.compile(
    r"loss|acc|accuracy|score|error|err|f\d|auc|auroc|precision|recall|map|ndcg|mrr|bleu|rouge|wer|cer|r?mse|mae|mape|r2"
    r"|ppl|perplexity|bp[bc]|nll|entropy|reward|return|sharpe|profit|pnl|fitness|quality|elo|wins?|correct|solved"
    r"|pass|passed|passes|passing|psnr|ssim|m?iou|fid"
)
_EARLY_TIME_WORD = re.compile(
    r"[nuµμm]?s|secs?|(?:nano|micro|milli)?seconds|minutes|(?:run|wall|cpu)?time|latency|duration|elapsed"
    r"|throughput|[qrtf]ps|speed"
)
_EARLY_SIZE_WORD = re.compile(r"[kmg]i?b|bytes?|size")


def of_early_run(name: str, unit: str, value: float, is_exact: bool) -> Nature:
    """Return the nature for a run that has not stored one. This rule is fixed, so that such a run's nature stays."""
    words = words_of(f"{name} {unit.lower()}")
    if any(_EARLY_TIME_WORD.fullmatch(word) for word in words):
        return "time"
    if unit == "%" or any(_EARLY_QUALITY_WORD.fullmatch(word) for word in words):
        return "estimate"
    is_countable = float(value).is_integer() or any(_EARLY_SIZE_WORD.fullmatch(word) for word in words)
    return "count" if is_exact and is_countable else "estimate"
