"""A visit is one client's hits, with no long pause between them."""

from collections import Counter
from itertools import pairwise

from weblog.parse import Hit


def split_visits(hits: list[Hit], pause: int = 1800) -> list[list[Hit]]:
    visits: list[list[Hit]] = []
    current: dict[str, list[Hit]] = {}
    for hit in sorted(hits, key=lambda hit: hit.second):
        visit = current.get(hit.client)
        if visit is None or hit.second - visit[-1].second > pause:
            visit = current[hit.client] = []
            visits.append(visit)
        visit.append(hit)
    return visits


def common_trails(visits: list[list[Hit]], limit: int = 5) -> list[tuple[tuple[str, str], int]]:
    """The steps from one page to the next that people take most."""
    trails = [list(pairwise(hit.path for hit in visit)) for visit in visits if not visit[0].robot]
    steps = sum(trails, [])
    return Counter(steps).most_common(limit)
