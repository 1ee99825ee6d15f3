"""Summaries of web server access logs."""

from weblog.parse import Hit, parse_line, parse_log
from weblog.report import summarise
from weblog.visits import common_trails, split_visits

__all__ = ["Hit", "common_trails", "parse_line", "parse_log", "split_visits", "summarise"]
