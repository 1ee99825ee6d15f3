"""Makes text from users, agents and candidates safe and short enough to show."""

import re
from collections.abc import Iterable

_ESCAPES = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|\([A-Z])"
_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
_ERROR = re.compile(
    r": (?:fatal )?error\b|^error(?:\[|:)|^\S+\.go:\d+:\d+: |^vet: |^panic: |^fatal error: |panicked at |^\[ERROR\] "
    r"|^terminate called|^Exception in thread |^(?:[a-z]\w*\.)+\w*(?:Exception|Error)\b|^\s*--- (?:FAIL|SKIP): "
    r"|^\w*Error: (?:Transform failed|Failed to parse|Parse fail)"
)


def plain(text: str) -> str:
    """Drop colour codes and control characters, and end every line with a line feed."""
    return re.sub(_CONTROLS, "", re.sub(r"\r\n?", "\n", re.sub(_ESCAPES, "", text)))


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def one_line(text: str) -> str:
    return " ".join(plain(text).split())


def quote(output: str, lines: int = 12) -> str:
    """The last lines of some output, marked as quoted so that no reader takes them for upnotch's words."""
    kept = [line.rstrip() for line in plain(output[-20_000:]).splitlines() if line.strip()][-lines:]
    return "".join(f"\n  | {clip(line, 200)}" for line in kept)


def trouble(output: str, most: int = 12) -> str:
    """From the first error of a compiler or a crash, which a stack trace or a build tool's own words would push out."""
    lines = plain(output[-200_000:]).splitlines()
    first = next((n for n, line in enumerate(lines) if _ERROR.search(line)), None)
    return quote(output if first is None else "\n".join(lines[first : first + most]), most)


def some(names: Iterable[str], limit: int = 5) -> str:
    listed = [clip(one_line(name), 200) for name in names]
    more = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + more


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def figure(value: float) -> str:
    return repr(float(f"{value:.12g}") + 0.0)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.{2 if seconds < 1 else 1 if seconds < 10 else 0}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
