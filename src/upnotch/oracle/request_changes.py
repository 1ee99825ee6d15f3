"""Proposes small changes to the web request that a benchmark times, to compare the responses to those too.

A change is made relative to the request, whose address may hold an id that is new in every run. It is a list of a
place, a key and a value:

    ["path", -1, "next"]        The last part of the path is edited in the named way.
    ["field", 0, "drop"]        So is the first field of the query.
    ["query", "page", "2"]      A field of the query is set.
    ["header", "Range", "2"]    A header is set.

These change what the benchmark's whole test sends as JSON or as forms, and so the rows that it reads afterwards:

    ["body", 0, "null"]           The first field that is no id is edited in the named way. With "all", every one is.
    ["body", "all", "another"]    Each such request is first made with other texts and ids, for a second row.
    ["member", "active", "true"]  A field is set to this JSON.

The process that makes the request passes over a change that does not apply to it.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterable

Change = list[str | int]

_EDITS = ("zero", "one", "next", "double", "text", "upper")
_FIELD_EDITS = (*_EDITS, "empty", "drop", "repeat")
_MOST_PLACES = 3
_QUERY_VALUES = ("0", "1", "2", "a")
_HEADER_VALUES = ("2", "a")
_MOST_NAMES = 20
_BODY_EDITS = ("another", "text", "upper", "padded", "long", "empty", "zero", "negative")
_BODY_FIELD_EDITS = ("text", "drop", "null")
_MOST_BODY_FIELDS = 4
_MOST_MEMBERS = 8
# This finds an optional field of a class, such as `active: bool = False`, with its type and its default.
_OPTIONAL_MEMBER = re.compile(
    r"^    ([a-z]\w*): (?:Optional\[)?(bool|int|float|str)\b[^=\n]*= (.*[^,\s])$", re.MULTILINE
)
_MEMBER_VALUES = {"bool": "true", "int": "2", "float": "2.5", "str": '"a"'}
# These find `request.args.get("q")`, `request.GET["q"]`, `"q" in params` and the like.
_LOOK_UP = r"""\b{0}(?:\.get\(|\.getlist\(|\[)\s*["']([\w-]+)["']|["']([\w-]+)["'] (?:not )?in (?:\w+\.)*{0}\b"""
_QUERY_LOOK_UP = re.compile(_LOOK_UP.format("(?:args|values|GET|params|query_params)"))
_HEADER_LOOK_UP = re.compile(_LOOK_UP.format("headers"))
# FastAPI fills the parameters of a route that have a default from the query.
_ROUTE_PARAMETERS = re.compile(r"@\w+\.get\(.*?\bdef \w+\((.*?)\)(?: *->[^\n]*)?:\s*$", re.DOTALL | re.MULTILINE)
_WITH_DEFAULT = re.compile(r"(\w+): *[^=,]+= *(?!\s|Depends)")
# Django's list views read this field themselves.
_PAGE = "page"


def propose(sources: Iterable[str]) -> list[Change]:
    """Return the changes to try. `sources` are the project's, and show which fields and headers it reads."""
    fields, headers = Counter([_PAGE]), Counter[str]()
    members: Counter[tuple[str, str]] = Counter()
    for source in sources:
        for name, kind, default in _OPTIONAL_MEMBER.findall(source):
            members[name, "false" if kind == "bool" and "True" in default else _MEMBER_VALUES[kind]] += 1
        fields.update(map("".join, _QUERY_LOOK_UP.findall(source)))
        fields.update(_WITH_DEFAULT.findall(",".join(_ROUTE_PARAMETERS.findall(source))))
        headers.update(map("".join, _HEADER_LOOK_UP.findall(source)))
    changes: Iterable[tuple[str, str | int, str]] = itertools.chain(
        itertools.product(["path"], range(-_MOST_PLACES, 0), _EDITS),
        itertools.product(["field"], range(_MOST_PLACES), _FIELD_EDITS),
        itertools.product(["query"], dict(fields.most_common(_MOST_NAMES)), _QUERY_VALUES),
        itertools.product(["header"], dict(headers.most_common(_MOST_NAMES)), _HEADER_VALUES),
        (("member", name, value) for (name, value), _count in members.most_common(_MOST_MEMBERS)),
        itertools.product(["body"], ["all"], _BODY_EDITS),
        itertools.product(["body"], range(_MOST_BODY_FIELDS), _BODY_FIELD_EDITS),
    )
    return [[place, key, value] for place, key, value in changes]
