"""Guesses what sort of number a run improves, and so what a fresh measurement of it proves.

A time or a count is itself the thing to improve. An estimate is only a sign of it, so a gain may not carry over.
"""

import re

from upnotch.core.config import Nature

# Each of these three matches one whole word of a metric's name or unit, such as "f1", "ms" or "kib".
_QUALITY_WORD = re.compile(
    r"loss|acc|accuracy|score|error|err|f\d|auc|auroc|precision|recall|map|ndcg|mrr|bleu|rouge|wer|cer|r?mse|mae|mape|r2"
    r"|ppl|perplexity|bp[bc]|nll|entropy|reward|return|sharpe|profit|pnl|fitness|quality|elo|wins?|correct|solved"
    r"|pass|passed|passes|passing|psnr|ssim|m?iou|fid"
)
_TIME_WORD = re.compile(
    r"[nuµμm]?s|secs?|(?:nano|micro|milli)?seconds|minutes|(?:run|wall|cpu)?time|latency|duration|elapsed"
    r"|throughput|[qrtf]ps|speed"
)
_SIZE_WORD = re.compile(r"[kmg]i?b|bytes?|size")
# The place between "val" and "Loss" in "valLoss".
_CAMEL_CASE_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])")
_LETTERS_AND_DIGITS = re.compile(r"[^\W_]+")


def infer(name: str, unit: str, value: float, is_exact: bool) -> Nature:
    """Return the metric's nature, by its name, unit and baseline value. `is_exact` says that it has no noise.

    What is not plainly a time or a count is an estimate.
    """
    words = _LETTERS_AND_DIGITS.findall(f"{_CAMEL_CASE_JOINT.sub(' ', name)} {unit}".lower())
    if any(_TIME_WORD.fullmatch(word) for word in words):
        return "time"
    if unit == "%" or any(_QUALITY_WORD.fullmatch(word) for word in words):
        return "estimate"
    is_countable = float(value).is_integer() or any(_SIZE_WORD.fullmatch(word) for word in words)
    return "count" if is_exact and is_countable else "estimate"
