"""Finds the name of the metric where the config gives none, or says which line of config would give it."""

import json
import re
from collections.abc import Collection, Sequence

from upnotch.core.text import quote, some
from upnotch.measure import no_findings, places, reader, records
from upnotch.measure.reader import UnreadableError

# A line such as "total time: 1.5". The group is the label.
_LABELLED_LINE = re.compile(
    rf"[ \t]*([^\W\d][\w .^-]{{0,79}}?)[ \t]*[:=][ \t]*(?:[-+$€£\u2212]*\.?\d|{places.NO_NUMBER})"
)
# A number that may be a result, unlike the 3 in "Loaded 3 files". A version such as "3.11.7" is none.
_MEASURED = re.compile(r"(?<![\w.])\d+(?:\.\d+(?![.\d])|%| ?(?:[nuµm]?s|[kKMG]i?B|bytes)\b)")
_NUMBER = re.compile(r"(?<![\w.^])\d+(?:[.,]\d+)*")
_MOST_PATTERNS = 3
# A finding starts with its place, as in "main.py:12:5: unused import".
_PLACE_IN_FILE = re.compile(r"\s*(?:--> )?[\w./-]+\.\w+:\d+:")
# A linter may print a few hints after its summary.
_SUMMARY_LINES = 3
# These label what a script was set up with.
_SETTING = re.compile(
    r"(?:\w+[ _])?(?:param(?:eter)?s|seed|epochs|steps|lr|batch.size|device|workers|version|port|pid)"
)


def only_name(output: str, stdout: str, guarded: Collection[str]) -> str:
    """Return the name of the one number that plain output may be about, or "" where no name stands out."""
    # These are the names on `METRIC name=1` lines, without those that [guards] only holds to a limit.
    declared = [name for name in reader.metric_lines(output) if name not in guarded]
    if len(declared) > 1:
        raise UnreadableError(f"The command prints several metrics: {some(declared)}. {_choose(declared)}", declared)
    if declared:
        return declared[0]
    # Beside a number that stands alone, "warning: 3 files skipped" on stderr is only a remark.
    if len(reader.bare(stdout)) == 1:
        return ""
    names = [name for name in places.names(output) if name not in guarded]
    if len(names) == 1 and any(records.find(output)):
        return names[0]
    lines = [line for line in output.splitlines() if not _PLACE_IN_FILE.match(line)]
    return _only_label(lines, names) or _only_count(lines)


def _only_count(lines: Sequence[str]) -> str:
    """Return the word by which a linter's summary counts its findings, unless a line near it may hold the result."""
    last_lines = "\n".join([line for line in lines if line.strip()][-_SUMMARY_LINES:])
    has_rival = _MEASURED.search(last_lines) or any(map(_LABELLED_LINE.match, last_lines.splitlines()))
    return "" if has_rival else no_findings.summed_up_as(last_lines)


def _only_label(lines: Sequence[str], names: Sequence[str]) -> str:
    """Return the label of the `name: number` lines if they have one, and no other line may hold the result."""
    labelled = {number: hit[1] for number, line in enumerate(lines) if (hit := _LABELLED_LINE.match(line))}
    if len(set(labelled.values())) != 1:
        return ""
    last, label = labelled.popitem()
    # A hold-out prints the same name with other data after it.
    label = re.sub(f"{places.ON_DATA}$", "", label)
    rivals = [line for number, line in enumerate(lines) if number != last and label not in line]
    rivals = [line for line in rivals if _MEASURED.search(line)] or [
        line for line in lines[last + 1 :] if re.search(r"\d", line)
    ]
    if rivals or _SETTING.fullmatch(label.lower()):
        shown = quote("\n".join([lines[last], *rivals[-1:]]))
        candidates = list(dict.fromkeys([label, *names]))
        remedy = advice(candidates, lines[last])
        raise UnreadableError(f"It is not plain that `{label}` is the metric:{shown}\n{remedy}", candidates)
    return label


def advice(candidates: Sequence[str], output: str) -> str:
    """Say what would make the metric readable. `candidates` are the names that label a number in the output."""
    if not output:
        return 'Make it print `METRIC name=number`. To time it instead, set `kind = "time"` under [measure].'
    # The last numbers are the likeliest to be the result.
    lines = [line.strip() for line in output.splitlines() if _NUMBER.search(line)]
    numbers = list(_NUMBER.finditer(lines[-1]))[-_MOST_PATTERNS:] if lines else []
    settings = " or ".join(f"`pattern = '{_pattern_for(number)}'` for {number[0]}" for number in numbers)
    if candidates:
        by_pattern = f" Or pick the number out, as with {settings}." if settings else ""
        return f"It has {some(candidates)}. {_choose(candidates)}{by_pattern}"
    if settings:
        return f"Under [measure], pick the number out, as with {settings}."
    return "Make it print `METRIC name=number`."


def _pattern_for(number: re.Match[str]) -> str:
    """Return a pattern that finds this number of a line by the words on each side of it."""
    before = re.search(r"(?:\S+\s+)?\S*$", number.string[: number.start()])
    after = re.match(r"\S*(?:\s+\S+)?", number.string[number.end() :])
    assert before and after
    start = "" if before[0] or after[0] else "^"
    return rf"{start}{_literal(before[0])}([\d.]+){_literal(after[0])}"


def _literal(text: str) -> str:
    """Return a pattern for this text with any numbers in it. It can stand between single quotes."""
    pieces = (re.escape(piece).replace("\\ ", " ").replace("'", ".") for piece in _NUMBER.split(text))
    return re.sub(r"(?: |\\\t){2,}|\\\t", r"\\s+", r"[\d.,]+".join(pieces))


def _choose(candidates: Sequence[str]) -> str:
    return f"Name one under [measure], as in `metric = {json.dumps(candidates[0], ensure_ascii=False)}`."
