import random

import pytest
from weblog import common_trails, parse_log, split_visits, summarise

PAGES = ["/", "/docs/", "/docs/getting%20started", "/blog?page=2", "/pricing", "/search?q=logs&lang=en", "/about/"]
AGENTS = ["Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0", "Mozilla/5.0 (iPhone) Safari/605.1", "ExampleBot/2.1"]


def log(lines):
    dice = random.Random(1)
    return "\n".join(
        f"10.0.{dice.randrange(2)}.{dice.randrange(200)} - - [02/Mar/2026:{n * 3 // lines:02}:{dice.randrange(60):02}:"
        f'{dice.randrange(60):02} +0000] "GET {dice.choice(PAGES)} HTTP/1.1" {dice.choice([200] * 18 + [404, 500])} '
        f'{dice.randrange(9000)} "-" "{dice.choice(AGENTS)}" {dice.randrange(5, 900)}'
        for n in range(lines)
    )


@pytest.fixture(scope="module")
def hits():
    return parse_log(log(3000))


def test_parse(benchmark):
    assert len(benchmark(parse_log, log(200))) == 200


def test_trails(benchmark, hits):
    assert benchmark(common_trails, split_visits(hits))


def test_summary(benchmark, hits):
    assert benchmark(summarise, hits)["hits"] == 3000
