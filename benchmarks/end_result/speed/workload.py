"""Benchmarks of parsing, formatting and splitting."""

import json
from pathlib import Path

import sqlparse

STATEMENTS = json.loads((Path(__file__).parent / "files/workload.json").read_text())


def test_parse(benchmark):
    benchmark(lambda: [sqlparse.parse(statement) for statement in STATEMENTS])


def test_format(benchmark):
    benchmark(lambda: [sqlparse.format(statement, reindent=True, keyword_case="upper") for statement in STATEMENTS])


def test_split(benchmark):
    benchmark(sqlparse.split, "\n".join(STATEMENTS))
