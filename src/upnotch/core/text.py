"""Makes text from users, agents and candidates safe and short enough to show, and words numbers for people."""

import re
import time
from collections.abc import Collection, Iterable

# A terminal's escape sequences: for colour and the cursor, for titles and links, and for the character set.
_ESCAPES = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|\([A-Z])"
# Control characters but tab and line feed, the marks that turn the direction of text, and lone surrogates.
_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"

# The lines with which compilers and runtimes begin to report an error.
_ERROR_LINES = (
    r": (?:fatal )?error\b",  # gcc, clang and javac: "main.c:3:1: error: ..."
    r"^error(?:\[|:)",  # rustc and cargo: "error[E0308]: ..."
    r"^\S+\.go:\d+:\d+: ",  # Go's compiler: "main.go:3:1: ..."
    r"^vet: ",  # go vet
    r"^panic: ",  # Go's runtime
    r"^fatal error: ",  # Go's runtime
    r"^\s*--- (?:FAIL|SKIP): ",  # go test
    r"^\s*not ok \d",  # a test runner that prints TAP
    r"panicked at ",  # Rust's runtime
    r"^terminate called",  # C++, for an exception that nothing catches
    r"^\[ERROR\] ",  # Maven
    r"^Exception in thread ",  # Java's runtime
    r"^(?:[a-z]\w*\.)+\w*(?:Exception|Error)\b",  # an exception by its full name: "java.io.IOException"
    r"^\w*Error: (?:Transform failed|Failed to parse|Parse fail)",  # JavaScript's bundlers
)
_ERROR_LINE = "|".join(_ERROR_LINES)
# The lines in which a test runner, a script or a runtime says what has failed.
_FAILING_LINES = (
    *_ERROR_LINES,
    r"^E {3}",  # pytest
    r"^\s*(?:Uncaught )?[\w.]*(?:Error|Exception)\b(?: \[\w+\])?(?::|$)",  # Python and JavaScript: "KeyError: 'a'"
    r"\b(?:FAIL|FAILED|FAILURE|ERROR|FATAL)\b",
    r"(?i:^\s*(?:error|fatal|fail|failed|failure|mismatch)\b\s*[:!])",
    r"(?i:\bassertion\b.{,200}\bfailed\b)",
    r"^\s*[\u2715-\u2718\xd7] ",  # the crosses of JavaScript's test runners
    r"Segmentation fault",
)
_FAILING_LINE = "|".join(_FAILING_LINES)

# Output may be huge, so only this many characters of its end are quoted from.
_QUOTED_TAIL = 20_000
# Only this many characters of its end are searched for an error.
_SEARCHED_TAIL = 200_000
# In this many characters at the end, each line is cut to what the first group of `_LONG_LINE` matches.
_SHORTENED_TAIL = 2_000_000
_LONG_LINE = r"(?<![^\r\n])([^\r\n]{2000})[^\r\n]+"
_QUOTED_LINES = 12
# Failing lines from further up may take one in this many of the quoted lines.
_EARLIER_ONE_IN = 3
# A quoted line, or a name in a list, is cut to this many characters.
LONGEST_ITEM = 200
# A duration is given in the next larger unit once it would need three digits.
_NEXT_UNIT_FROM = 100


def plain(text: str) -> str:
    """Drop colour codes and control characters, and end every line with a line feed."""
    if text.isprintable():
        return text  # A long run's page has a hundred thousand such texts.
    text = re.sub(_ESCAPES, "", text)
    text = re.sub(r"\r\n?", "\n", text)
    return re.sub(_CONTROLS, "", text)


def clip(text: str, limit: int) -> str:
    """Cut a text to `limit` characters, of which the last is then an ellipsis."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def one_line(text: str) -> str:
    """Return the plain text, with one space for each stretch of white space."""
    return " ".join(plain(text).split())


def _tail(output: str, size: int) -> str:
    """Return the plain end of some output. Long lines are cut first, as one of minified code would fill it alone."""
    return plain(re.sub(_LONG_LINE, r"\1", output[-_SHORTENED_TAIL:])[-size:])


def quote(output: str, lines: int = _QUOTED_LINES) -> str:
    """Return the last lines of some output, to be appended to a message.

    Each starts on a new line with a bar, so that no reader takes it for upnotch's words.
    """
    filled = [line.rstrip() for line in _tail(output, _QUOTED_TAIL).splitlines() if line.strip()]
    return "".join(f"\n  | {clip(line, LONGEST_ITEM)}" for line in filled[-lines:])


def is_failing_line(line: str) -> bool:
    """Whether a line of some output says what has failed."""
    return bool(re.search(_FAILING_LINE, line[:LONGEST_ITEM]))


def quote_failure(output: str, most: int = _QUOTED_LINES) -> str:
    """Quote the last lines of a failed command's output, after the last failing lines from further up.

    A summary, a log or the tidying up often follows the line that says what has failed.
    """
    lines = [line for line in _tail(output, _SEARCHED_TAIL).splitlines() if line.strip()]
    failing = [number for number, line in enumerate(lines) if is_failing_line(line)]
    if not failing or failing[0] >= len(lines) - most:
        return quote(output, most)
    most_earlier = max(1, most // _EARLIER_ONE_IN)
    end_starts = len(lines) - (most - most_earlier)
    earlier = [lines[number] for number in failing if number < end_starts][-most_earlier:]
    return quote("\n".join(clip(line, LONGEST_ITEM) for line in (*earlier, "…", *lines[end_starts:])), most + 1)


def trouble(output: str, most: int = _QUOTED_LINES) -> str:
    """Quote up to `most` lines, starting at the first error of a compiler or a crash. With none, quote the end.

    The last lines alone would often hold only a stack trace, or a build tool's own words.
    """
    lines = _tail(output, _SEARCHED_TAIL).splitlines()
    error_line = re.compile(_ERROR_LINE)
    for number, line in enumerate(lines):
        if error_line.search(line):
            return quote("\n".join(lines[number : number + most]), most)
    return quote_failure(output, most)


def some(names: Iterable[str], limit: int = 5) -> str:
    """List the first few names and count the rest, as in "a, b and 3 more"."""
    listed = [clip(one_line(name), LONGEST_ITEM) for name in names]
    more = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + more


def count(number: int, noun: str) -> str:
    """Return a number with its noun, as in "1 pair" or "2 pairs"."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def numbered(noun: str, numbers: Collection[int]) -> str:
    """Name some things by their numbers, as in "keep 3" or "keeps 3, 5"."""
    return f"{noun}{'' if len(numbers) == 1 else 's'} {some(map(str, numbers))}"


def figure(value: float) -> str:
    """Write a value to 12 digits, which hides the rounding of floats."""
    rounded = float(f"{value:.12g}")
    return repr(rounded + 0.0)  # Adding zero turns -0.0 into 0.0.


def date(unix_time: float) -> str:
    """Write a moment in local time, as in "2026-03-06 07:00 CET"."""
    return time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(unix_time))


def duration(seconds: float) -> str:
    """Word a duration roughly, as in "0.25 s", "42 s", "3 min" or "1.7 h"."""
    if seconds < 1:
        return f"{seconds:.2f} s"
    if seconds < 10:
        return f"{seconds:.1f} s"
    if seconds < _NEXT_UNIT_FROM:
        return f"{seconds:.0f} s"
    if seconds < _NEXT_UNIT_FROM * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"
