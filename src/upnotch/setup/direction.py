"""Tells from the name of a number whether it is plainly meant to rise."""

import re

_HIGHER_WORD = re.compile(
    r"acc|accuracy|scores?|f1|auc|auroc|precision|recall|map|ndcg|mrr|bleu|rouge|r2|reward|sharpe|profit|pnl|fitness"
    r"|quality|elo|wins?|correct|correctness|solved|pass|passed|passing|success|psnr|ssim|m?iou|coverage|throughput"
    r"|[qrtf]ps|speedup|speed|bandwidth|[gt]flops|mfu|efficiency|similarity"
)
# One of these outweighs the others, as in `error_score` and `pass_time`.
_LOWER_WORD = re.compile(
    r"loss|errors?|err|fail(ed|ures?)?|miss(ed|es|ing)?|cost|penalty|regret|risk|gap|drop|complexity|perplexity|distance"
    r"|latency|time|duration|[nuµm]?s|secs?|seconds|size|bytes|[kmg]i?b|count|false|not"
)
_RATE = re.compile(r"(?:/|per[_ -]?)(?:s|sec|second|min|minute)\b", re.IGNORECASE)
_WORD = re.compile(r"[fFrR][12]|[A-Z]+(?![a-z])|[A-Z]?[a-zµ]+")


def says_higher(name: str, unit: str = "") -> bool:
    """Whether the name or the unit is that of a quality or a rate, such as `val_accuracy` or `ops/s`."""
    label = f"{name} {unit}".replace("^2", "2").replace("²", "2")
    words = [word.lower() for word in _WORD.findall(_RATE.sub("", label))]
    if _RATE.search(label):
        return not any(word.startswith(("err", "fail", "cost")) for word in words)
    is_higher = any(map(_HIGHER_WORD.fullmatch, words))
    return is_higher and not any(map(_LOWER_WORD.fullmatch, words))
