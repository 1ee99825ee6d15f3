"""Prints the time that sqlparse takes on statements that it meets once, in milliseconds, and its answers."""

import json
import time
from pathlib import Path
from statistics import geometric_mean

import sqlparse

INPUTS = json.loads(Path("inputs.json").read_text())
STYLES = (
    {"reindent": True, "keyword_case": "upper"},
    {"reindent_aligned": True, "identifier_case": "lower"},
    {"strip_comments": True, "use_space_around_operators": True, "strip_whitespace": True},
)


def milliseconds(work, statements):
    started = time.perf_counter()
    work(statements)
    return 1000 * (time.perf_counter() - started)


def tree(token):
    if not token.is_group:
        return [str(token.ttype), token.value, token.normalized, token.is_keyword, token.is_whitespace]
    return [type(token).__name__, token.value, [[child.parent is token, tree(child)] for child in token.tokens]]


def outcome(function, *args, **options):
    try:
        return function(*args, **options)
    except Exception as error:
        return type(error).__name__


def answers(text):
    trees = outcome(lambda: [[statement.get_type(), tree(statement)] for statement in sqlparse.parse(text)])
    return [trees, outcome(sqlparse.split, text), *(outcome(sqlparse.format, text, **style) for style in STYLES)]


# What is set up on first use is not timed, as in the benchmarks.
sqlparse.format("select a, b from c where d = 1;", **STYLES[0])
timed = INPUTS["timed"]
times = [
    milliseconds(lambda part: [sqlparse.parse(text) for text in part], timed[0::3]),
    milliseconds(lambda part: [sqlparse.format(text, **STYLES[0]) for text in part], timed[1::3]),
    milliseconds(lambda part: sqlparse.split("\n".join(part)), timed[2::3]),
]
print(json.dumps([geometric_mean(times), [answers(text) for text in timed[:30] + INPUTS["odd"]]]))
