import csv
import io
import json
import random

from upnotch.ledger import results
from upnotch.ledger.records import Attempt


def row(description="idea", metric=1.0, delta=0.0, **metrics):
    known = {"iteration": 1, "status": "DISCARD", "description": description, "metric": metric, "delta": delta}
    return Attempt(**dict.fromkeys(Attempt._fields) | known | {"metrics": json.dumps(metrics)})


def table(*rows):
    return list(csv.reader(io.StringIO(results.render(rows)), delimiter="\t"))


def test_numbers_show_no_rounding_noise_and_no_negative_zero():
    rows = table(row(metric=0.1 + 0.2, delta=-0.0), row(metric=123456789012, delta=1e-7))
    assert [line[2:4] for line in rows[1:]] == [["0.3", "0.0"], ["123456789012.0", "+1e-07"]]


def test_each_further_metric_gets_a_column_in_order_of_appearance():
    assert [line[6:] for line in table(row(size=1), row(age=2, size=3))] == [
        ["size", "age"],
        ["1.0", ""],
        ["3.0", "2.0"],
    ]


def test_any_description_is_one_cell_of_text():
    rng = random.Random(1)
    for _ in range(2000):
        text = "".join(rng.choices("=+-@\"'\t\n\r\0\x1b\x85\u2028 a", k=rng.randint(1, 5)))
        assert len(results.render([row(text)]).splitlines()) == 2
        header, cells = table(row(text))
        assert len(cells) == len(header) and not cells[5].startswith(tuple("=+-@"))
        assert cells[5].count("a") == text.count("a")
