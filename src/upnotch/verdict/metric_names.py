"""Tells from the words around a printed number what it is about.

As in any English compound, the last telling word decides: `loss_time` is a time, and `ms_ssim` is a quality.
"""

import enum
import re
from collections.abc import Sequence


class Topic(enum.Enum):
    # A duration, or a rate per unit of time.
    TIME = enum.auto()
    # A size, or a number of things that can be counted in the code or in its run.
    AMOUNT = enum.auto()
    # A number of errors or failures, with nothing to say whose they are.
    FAULTS = enum.auto()
    # How well a model does on some data.
    QUALITY = enum.auto()
    # The objective of an optimisation problem.
    SOLUTION = enum.auto()
    # A figure of merit that may be a quality or an objective.
    SCORE = enum.auto()


_TIME_UNIT = r"[nuµμm]?s|[nuµμm]?secs?|(?:nano|micro|milli)?seconds?|millis|micros|nanos|minutes?|hours?"
_SIZE_UNIT = r"[kmg]i?b|(?:kilo|mega|giga)?bytes?"
_FAULT = r"errors|errs|failures?|failed|failing|fails|mistakes|misses|problems|issues"
# These settle the topic wherever they stand in a name. Each matches whole words, which are joined by spaces.
_PHRASES = (
    (Topic.TIME, rf"per (?:{_TIME_UNIT}|min)|(?:frame|request|req|message|msg|transfer) rate"),
    (Topic.SOLUTION, r"makespan|tardiness|radii|(?:tour|route) (?:length|len|cost|distance)|(?:cut|clique) size"),
    (Topic.QUALITY, rf"r?mse|mae|mape|bits per|(?:val|valid|dev|holdout|classification) (?:{_FAULT})"),
    (
        Topic.AMOUNT,
        rf"(?:e?s?lint\w*|type\w*|mypy|pyright|tsc?|ruff|clippy|compiler?|build) (?:{_FAULT}|error)(?! rate)",
    ),
    (Topic.AMOUNT, r"(?:failing|failed|passing|passed) tests|tests (?:failing|failed|passing|passed)|test failures"),
    (Topic.AMOUNT, r"(?:coverage|compression) (?:ratio|rate)|cache misses"),
    (Topic.FAULTS, r"(?:error|err) count"),
)
_WORDS = {
    Topic.TIME: (
        rf"{_TIME_UNIT}|(?:run|wall|cpu|real)?time|timing|wall|wallclock|latency|duration|elapsed|throughput|bandwidth"
        r"|[qrtfi]ps|iops|[kmg]bps|[kmg]?hz|[gt]flops|mfu|speed|speedup|ttf[bt]|[lf]cp|tti|hyperfine"
    ),
    Topic.AMOUNT: (
        rf"{_SIZE_UNIT}|size|bundle|mem|memory|[vd]?ram|rss|heap|[sk]?loc|lines|chars|characters|tokens|files|deps"
        r"|dependencies|instructions|instrs?|insns|cycles|gas|allocs?|allocations|mallocs|syscalls|queries|renders"
        r"|params|parameters|warnings?|findings|diagnostics|todos|complexity|coverage|cov|gates|luts"
        r"|wc|du|cloc|gzip|brotli|eslint|pylint|flake8|ruff|mypy|tsc|clippy"
    ),
    Topic.FAULTS: _FAULT,
    Topic.QUALITY: (
        r"(?:log)?loss|acc|accuracy|error|err|rate|f\d|auc|auroc|precision|recall|map|ndcg|mrr|bleu|rouge\w?|wer|cer|r2"
        r"|ppl|perplexity|bp[bcd]|nll|elbo|entropy|reward|returns?|regret|sharpe|profit|pnl|quality|elo|wins?|winrate"
        r"|correct|wrong|misclassified|solved|resolved|match|pass|passed|passes|passing|psnr|ssim|m?iou|dice|fid"
    ),
    Topic.SOLUTION: r"tour|packing|bins|colou?rs|objective|radius",
    Topic.SCORE: r"score|fitness|points",
}
# What follows one of these only qualifies the number, as in `time_to_accuracy` and `loss_at_300_s`.
_PREPOSITIONS = {"to", "at", "after", "in", "on", "per", "for", "until", "with"}
# The place between "val" and "Loss" in "valLoss", but not that in "kB" or "MiB".
_CAMEL_CASE_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])(?!B\b)")
_LETTERS_AND_DIGITS = re.compile(r"[^\W_]+")


def words_of(text: str) -> list[str]:
    """Return the words of a name such as `valLoss` or `total_µs`, in small letters."""
    return _LETTERS_AND_DIGITS.findall(_CAMEL_CASE_JOINT.sub(" ", text).lower())


def topic_of(labels: Sequence[str], unit: str) -> Topic | None:
    """Return the topic of the first label that shows one. The number's unit counts as the first label's last word."""
    name, *others = labels
    words = words_of(name.replace("/", " per "))
    unit_words = words_of(unit.replace("/", " per "))
    topic = _of_phrase([*words, *unit_words]) or _of_last_word(unit_words) or _of_last_word(words)
    for other_words in map(words_of, others):
        topic = topic or _of_phrase(other_words) or _of_last_word(other_words)
    return topic


def _of_phrase(words: Sequence[str]) -> Topic | None:
    text = " ".join(words)
    return next((topic for topic, phrase in _PHRASES if re.search(rf"\b(?:{phrase})\b", text)), None)


def _of_last_word(words: Sequence[str]) -> Topic | None:
    """Return the topic of the last word that has one. A preposition after such a word ends the search."""
    found = None
    for word in words:
        if found and word in _PREPOSITIONS:
            break
        found = next((topic for topic, pattern in _WORDS.items() if re.fullmatch(pattern, word)), found)
    return found
