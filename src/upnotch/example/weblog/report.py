"""The daily summary."""

from collections import Counter

from weblog.parse import Hit


def first_error(hits: list[Hit]) -> Hit | None:
    errors = [hit for hit in hits if hit.status >= 500]
    return sorted(errors, key=lambda hit: hit.second)[0] if errors else None


def slowest(hits: list[Hit]) -> Hit:
    """The hit that took longest. Of several, the last in the log, which is the likeliest to be still traceable."""
    return sorted(hits, key=lambda hit: hit.millis)[-1]


def summarise(hits: list[Hit]) -> dict[str, object]:
    return dict(
        hits=len(hits),
        robots=sum(hit.robot for hit in hits),
        top_pages=Counter(hit.path for hit in hits if hit.status == 200).most_common(3),
        first_error=first_error(hits),
        slowest=slowest(hits) if hits else None,
    )
