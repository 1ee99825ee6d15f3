"""Lines of the combined log format, with the response time in milliseconds at the end."""

import re
from typing import NamedTuple

LINE = re.compile(
    r'(\S+) \S+ \S+ \[(\d+)/\w+/\d+:(\d+):(\d+):(\d+) \S+\] "(\w+) (\S+) \S+" (\d{3}) \S+ ".*?" "(.*?)" (\d+)'
)
ROBOT_MARKS = ("bot", "crawl", "spider", "slurp", "curl", "wget", "python-requests", "headless", "monitor", "preview")


class Hit(NamedTuple):
    client: str
    second: int
    method: str
    path: str
    status: int
    robot: bool
    millis: int


def clean_path(target: str) -> str:
    """The page that a request is for, without its query."""
    path = target.split("?")[0]
    path = re.sub("%20", " ", path)
    path = re.sub("/index%2Ehtml", "/", path)
    path = re.sub("//", "/", path)
    return path.rstrip("/") or "/"


def is_robot(agent: str) -> bool:
    agent = agent.lower()
    return any([mark in agent for mark in ROBOT_MARKS])


def parse_line(line: str) -> Hit:
    match = LINE.match(line)
    if not match:
        raise ValueError(f"not a log line: {line!r}")
    client, day, hour, minute, second, method, target, status, agent, millis = match.groups()
    moment = ((int(day) * 24 + int(hour)) * 60 + int(minute)) * 60 + int(second)
    return Hit(client, moment, method, clean_path(target), int(status), is_robot(agent), int(millis))


def parse_log(text: str) -> list[Hit]:
    return [parse_line(line) for line in text.splitlines() if line.strip()]
