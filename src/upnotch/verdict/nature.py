"""What kind of number a run improves, and so what a fresh measurement of it proves."""

import re
from typing import Literal

# An estimate is a quality score, such as a loss or an accuracy: it stands for data that was not measured.
Nature = Literal["time", "count", "estimate"]

_QUALITY = re.compile(
    r"loss|acc|accuracy|score|error|err|f\d|auc|auroc|precision|recall|map|ndcg|mrr|bleu|rouge|wer|cer|r?mse|mae|mape|r2"
    r"|ppl|perplexity|bp[bc]|nll|entropy|reward|return|sharpe|profit|pnl|fitness|quality|elo|wins?|correct|solved"
    r"|pass|passed|passes|passing|psnr|ssim|m?iou|fid"
)
_TIME = re.compile(
    r"[nuµμm]?s|secs?|(?:nano|micro|milli)?seconds|minutes|(?:run|wall|cpu)?time|latency|duration|elapsed"
    r"|throughput|[qrtf]ps|speed"
)
_SIZE = re.compile(r"[kmg]i?b|bytes?|size")


def infer(name: str, unit: str, value: float, is_exact: bool) -> Nature:
    """Go by the metric's name, unit and baseline value. What is not plainly a time or a count is an estimate."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    words = re.findall(r"[^\W_]+", f"{spaced} {unit}".lower())
    if any(_TIME.fullmatch(word) for word in words):
        return "time"
    if unit == "%" or any(_QUALITY.fullmatch(word) for word in words):
        return "estimate"
    is_counted = float(value).is_integer() or any(_SIZE.fullmatch(word) for word in words)
    return "count" if is_exact and is_counted else "estimate"
