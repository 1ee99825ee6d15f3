"""Finds every place where a command's output gives a number under one name, and says what sort of place each is.

One name often has several meanings in one output: the loss before training and after each epoch, or the score of each
task and their mean. Places with one meaning have one *shape*, which is their label without what changes from line to
line. `choice.py` picks among them.
"""

import bisect
import collections
import enum
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from upnotch.measure import records
from upnotch.measure.reader import Match
from upnotch.measure.records import Leaf, Record

# Tools print these where they have no number.
NO_NUMBER = r"(?i:[-+]?(?:nan|inf(?:inity)?|∞)|null|none|nil|undefined|n/a)(?!\w)"
# This may stand between a name and its colon, as in "RMSE on dev: 2.4" and "accuracy (test set): 0.9".
ON_DATA = r"(?: on(?: [^\W\d][\w-]*){1,3}| \([\w -]{1,30}\))"
_VALUE = re.compile(rf"""(?:[\w.]+\(['"\[]?)?(?:[-+\u2212]?[$€£]?\.?\d|{NO_NUMBER})|\s*$""")
_STEP_WORD = r"(?:global_)?(?:epoch|step|iter(?:ation)?|round|gen(?:eration)?|batch|update)"
_ITEM_WORD = r"(?:task|case|test|question|problem|example|sample|item|fold|seed|trial|benchmark)(?:_?id)?"
_COUNTER = r"""["']?[ \t:=#\[(]*\d"""
# "epoch 3", or the bar of Keras or of tqdm.
_PROGRESS = re.compile(rf"\b{_STEP_WORD}{_COUNTER}|s/step\b|\bETA:|\d%\|", re.IGNORECASE)
_ITEM = re.compile(rf"\b{_ITEM_WORD}{_COUNTER}", re.IGNORECASE)
_STEP_KEY = re.compile(_STEP_WORD, re.IGNORECASE)
_ITEM_KEY = re.compile(rf"{_ITEM_WORD}|id|name|file", re.IGNORECASE)
_START = re.compile(r"\b(?:before|initial|untrained|at start|starting)\b", re.IGNORECASE)
_FINAL = re.compile(r"\b(?:final|overall)\b", re.IGNORECASE)
_SUMMARY = re.compile(r"\b(?:total|mean|average|avg|best|summary|result)\b", re.IGNORECASE)
_NUMBER_WITH_UNIT = re.compile(r"[-+]?\d[\w.,:%/+-]*(?: (?:[nuµμm]?s|[kKMG]i?B|B)\b)?")
_WORD = re.compile(r"[^\W\d]\w*")
_ANOTHER_CELL = re.compile(r"[^|│┃]*[|│┃] *[-+]?\d")
_INDEX = re.compile(r"\[(-?\d+)\]")
# This much of a line is looked at on each side of a number.
_REACH = 200
_MOST_NAMES = 50
_HITS_AT_EACH_END = 2000


class Sort(enum.Enum):
    """What a line says of its number."""

    # `METRIC loss=0.2`
    DECLARED = enum.auto()
    # `final loss: 0.2`
    FINAL = enum.auto()
    # `loss: 0.2`, or a key at the top of a record
    PLAIN = enum.auto()
    # `mean loss: 0.2`
    SUMMARY = enum.auto()
    # `epoch 3 loss: 0.2`
    PROGRESS = enum.auto()
    # `task 3 loss: 0.2`
    ITEM = enum.auto()
    # `loss: 2.3 (before training)`
    START = enum.auto()
    OTHER = enum.auto()


class Place(NamedTuple):
    """One place at which the number is given."""

    match: Match
    # Where the number starts in the output.
    start: int
    shape: str
    sort: Sort
    # The words that follow the number and its unit.
    remark: str = ""
    # The value of `measure.metric` that picks this place, if there is one.
    name: str = ""


def named(output: str, name: str) -> list[Place]:
    """Return the places in plain output where this name, or this dotted path, labels a number, in their order."""
    path = _INDEX.sub(r".\1", name).strip(".$").lower()
    # Most outputs are not parsed at all.
    may_be_key = path.rpartition(".")[2] in output.lower() or path[-1:].isdigit()
    found = list(records.find(output)) if may_be_key else []
    in_records = [place for record in found for place in _in_record(output, record, path)]
    in_text = _in_text(output, name) or _in_text(output, name, rf"{ON_DATA}(?=[ \t]*[:=])")
    if in_records:
        starts = [record.start for record in found]
        in_text = [place for place in in_text if not _is_inside(place.start, found, starts)]
    return sorted(in_records + in_text, key=lambda place: place.start)


def names(output: str) -> list[str]:
    """Return the names and paths that label a number, the last printed first. They are offered to the user."""
    found = list(records.find(output))
    starts = [record.start for record in found]
    labels = re.finditer(rf"(?<![\w./-])([^\W\d][\w./@^-]{{0,79}}){ON_DATA}?[ \t]*[:=][ \t]*[-+]?\.?\d", output)
    by_start = {label.start(): label[1] for label in labels if not _is_inside(label.start(), found, starts)}
    for record in found:
        by_start |= {leaf.start: _dotted(leaf.path) for leaf in record.leaves if leaf.text and _VALUE.match(leaf.text)}
    return list(dict.fromkeys(by_start[start] for start in sorted(by_start, reverse=True)))[:_MOST_NAMES]


def _is_inside(position: int, found: list[Record], starts: list[int]) -> bool:
    index = bisect.bisect(starts, position) - 1
    return index >= 0 and position < found[index].end


def _in_text(output: str, name: str, suffix: str = "") -> list[Place]:
    """Find `name: 1` and `name=1`, and at rank 0 also `name 1`, `name....: 1` and a table's `name | 1`."""
    label = rf"""(?<![\w./-])["']?(?P<name>{re.escape(name)})["']?{suffix}"""
    joint = r"""(?:(?P<sign>[^\S\n]*[:=][^\S\n]*["']?)|(?:\.+:|[^\S\n]*[|│┃])[^\S\n]*|[^\S\n]+)"""
    found, wordy = [], []
    for hit in at_both_ends(re.finditer(label + joint, output, re.IGNORECASE)):
        before, after = around(output, hit.end())
        lead = before[: -len(hit[0])].strip()
        is_declared = lead.upper() == "METRIC" and bool(hit["sign"])
        rank = 0 if not hit["sign"] else 2 if is_declared or not lead else 1
        place = at(output, hit.end(), rank, lead)
        if not rank and re.search("[|│┃]", hit[0]) and _ANOTHER_CELL.match(after):
            # Nothing says which column of this table is meant.
            continue
        if is_declared:
            found.append(place._replace(shape="METRIC", sort=Sort.DECLARED))
        elif _VALUE.match(after) and after.strip():
            qualifier = re.search(r"[^\W\d]\w* $", before[: -len(hit[0])])
            found.append(place._replace(name=qualifier[0] + name if qualifier else ""))
        elif rank:
            wordy.append(place)
    # A line such as "cost: unknown" counts only where there is no other, so that a message can quote it.
    return found or wordy


def at_both_ends(hits: Iterator[re.Match[str]]) -> list[re.Match[str]]:
    """Return the first and the last of very many matches. The middle of a long log has nothing to add."""
    return [*itertools.islice(hits, _HITS_AT_EACH_END), *collections.deque(hits, _HITS_AT_EACH_END)]


def around(output: str, position: int) -> tuple[str, str]:
    """Return the text of a line before and after this position."""
    before = output[max(0, position - _REACH) : position].rpartition("\n")[2]
    return before, output[position : position + _REACH].partition("\n")[0]


def at(output: str, start: int, rank: int = 0, lead: str | None = None) -> Place:
    """Describe the place of a number in a line of text. `lead` is what stands before its name, where that is known."""
    before, after = around(output, start)
    match = Match(after, (before + after).strip(), rank)
    if lead is None:
        # The last word is taken for the name.
        lead = re.sub(r"\w+\W*$", "", before).strip()
    remark = _words(_NUMBER_WITH_UNIT.sub(" ", after))
    sort = _sort(lead, before, after)
    shape = _NUMBER_WITH_UNIT.sub("#", " ".join(before.lower().split()))
    if sort is Sort.PROGRESS:
        # Further columns come and go in a log line, so only its first words and the last label count.
        pieces = re.split(r"[#,|;]", shape)
        shape = f"{_words(pieces[0])} … {_words(pieces[-1])}"
    elif sort in (Sort.START, Sort.ITEM):
        shape += f" ({sort.name.lower()})"
    return Place(match, start, shape, sort, remark)


def _sort(lead: str, before: str, after: str) -> Sort:
    if _FINAL.search(lead):
        return Sort.FINAL
    if _PROGRESS.search(before):
        return Sort.PROGRESS
    if _START.search(lead) or re.match(rf"[^(]*\({_START.pattern}", after, re.IGNORECASE):
        return Sort.START
    if _ITEM.search(lead) or re.match(rf"\S+ +[(\[]?(?:for |on )?{_ITEM_WORD}\b", after, re.IGNORECASE):
        return Sort.ITEM
    if _SUMMARY.search(lead):
        return Sort.SUMMARY
    return Sort.OTHER if _WORD.search(lead) else Sort.PLAIN


def _words(text: str) -> str:
    return " ".join(_WORD.findall(text.lower()))


def _in_record(output: str, record: Record, path: str) -> Iterator[Place]:
    """Yield the places of a record's values whose path is `path`, or else ends with it."""
    last_step = path.rpartition(".")[2].lstrip("-")
    near = [leaf for leaf in record.leaves if last_step.isdigit() or str(leaf.path[-1]).lower().endswith(last_step)]
    spelled = [(leaf, _spellings(leaf, record)) for leaf in near]
    whole = [leaf for leaf, spellings in spelled if path in spellings]
    leaves = whole or [leaf for leaf, spellings in spelled if any(one.endswith(f".{path}") for one in spellings)]
    if not leaves:
        return
    lead = around(output, record.start)[0]
    # These are the objects that say which step they are of, and those that say which item.
    steps, items = (_holders(record.leaves, key) for key in (_STEP_KEY, _ITEM_KEY))
    for leaf in leaves:
        before, after = around(output, leaf.start)
        shape = path if whole else _dotted(leaf.path)
        sort = Sort.PLAIN if whole else Sort.OTHER
        if leaf.path[:-1] in steps or counts_steps(lead):
            shape = "… " + (shape if whole else _dotted("#" if isinstance(step, int) else step for step in leaf.path))
            sort = Sort.PROGRESS
        elif leaf.path[:-1] in items and len(leaf.path) == 1:
            shape, sort = f"{shape} (item)", Sort.ITEM
        match = Match(leaf.text, (before + after).strip(), rank=1)
        yield Place(match, leaf.start, f"{_words(lead)}{{{shape}}}", sort, name="" if whole else _dotted(leaf.path))


def _holders(leaves: Iterable[Leaf], key: re.Pattern[str]) -> set[tuple[str | int, ...]]:
    return {leaf.path[:-1] for leaf in leaves if key.fullmatch(str(leaf.path[-1]))}


def _spellings(leaf: Leaf, record: Record) -> tuple[str, str]:
    """Return a value's path with its indexes counted from the start, and from the end as in "epochs.-1.loss"."""
    from_end = (
        step - record.lengths[leaf.path[:depth]] if isinstance(step, int) else step
        for depth, step in enumerate(leaf.path)
    )
    return _dotted(leaf.path).lower(), _dotted(from_end).lower()


def _dotted(path: Iterable[str | int]) -> str:
    return ".".join(map(str, path))


def counts_steps(text: str) -> bool:
    """Whether the text has a counter such as "epoch 3"."""
    return _PROGRESS.search(text) is not None


def counts_items(text: str) -> bool:
    """Whether the text has a counter such as "task 3"."""
    return _ITEM.search(text) is not None


def sums_up(remark: str) -> bool:
    """Whether the words after a number say that it is the result, as "total" does in the last line of `wc`."""
    return bool(_FINAL.search(remark) or _SUMMARY.search(remark))
