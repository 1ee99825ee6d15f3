import pytest
from weblog import Hit, common_trails, parse_line, parse_log, split_visits, summarise

LINE = '10.0.0.7 - - [02/Mar/2026:10:00:05 +0000] "GET {} HTTP/1.1" 200 512 "-" "{}" 31'


def hit(client="a", second=0, path="/", status=200, robot=False, millis=10):
    return Hit(client, second, "GET", path, status, robot, millis)


def test_a_line_is_parsed():
    assert parse_line(LINE.format("/docs/", "Firefox")) == Hit("10.0.0.7", 208805, "GET", "/docs", 200, False, 31)


@pytest.mark.parametrize(("target", "path"), [("/a%20b?x=1?y", "/a b"), ("/a//b/", "/a/b"), ("/index%2Ehtml", "/")])
def test_paths_are_cleaned(target, path):
    assert parse_line(LINE.format(target, "Firefox")).path == path


def test_robots_are_known_by_their_agent():
    assert parse_line(LINE.format("/", "ExampleBot/2.1")).robot


def test_blank_lines_are_skipped_and_others_refused():
    assert parse_log("\n \n") == []
    with pytest.raises(ValueError, match="not a log line"):
        parse_log("hello")


def test_a_long_pause_starts_a_new_visit():
    visits = split_visits([hit(second=4000), hit(second=0), hit("b", 5), hit(second=60)])
    assert [[step.second for step in visit] for visit in visits] == [[0, 60], [5], [4000]]


def test_trails_leave_out_robots():
    visits = [[hit(path="/"), hit(path="/docs")], [hit(path="/", robot=True), hit(path="/feed")]]
    assert common_trails(visits) == [(("/", "/docs"), 1)]


def test_the_first_error_is_the_earliest():
    assert summarise([hit(second=9, status=502), hit(second=3, status=500), hit()])["first_error"].second == 3


def test_of_requests_that_time_out_the_last_is_reported():
    hits = [hit(path="/search", millis=30_000), hit(), hit(path="/export", millis=30_000)]
    assert summarise(hits)["slowest"].path == "/export"


def test_an_empty_log_has_a_summary():
    assert summarise([]) == {"hits": 0, "robots": 0, "top_pages": [], "first_error": None, "slowest": None}
