"""Chooses the result among the places where a command's output gives a number.

At the baseline the output alone has to show which place that is, or the user is asked. Later runs are read at the place
of the same *shape*, so that a candidate may add lines, and none of them stands in for the true one.
"""

import itertools
import json
import math
import re
from collections.abc import Sequence
from statistics import fmean

from upnotch.core.text import quote, some
from upnotch.measure import places, reader
from upnotch.measure.places import Place, Sort
from upnotch.measure.reader import UnreadableError
from upnotch.verdict.facts import Source

_MOST_SHAPES = 200
_QUOTED_LINES = 3
# It takes a result and two parts to see that one sums up the others.
_FEWEST_WITH_SUMMARY = 3
# A mean of rounded numbers is this close to the rounded mean.
_ROUNDING = 0.005
# A heading is looked for in this many characters before a number.
_HEADING_REACH = 2000


class HiddenError(UnreadableError):
    """A line that the baseline did not have would be taken for the result."""


def first(output: str, name: str, found: Sequence[Place]) -> list[Place]:
    """Return the places of the result at the baseline. The last of them has its value."""
    # A name that is merely followed by a number counts only where none is followed by a colon or an equals sign.
    if any(place.match.rank and place.sort is not Sort.START for place in found):
        found = [place for place in found if place.match.rank]
    by_shape: dict[str, list[Place]] = {}
    for place in found:
        by_shape.setdefault(place.shape, []).append(place)
    groups = _likeliest(list(by_shape.values()))
    if len(groups) > 1:
        raise _ambiguous(name, [group[-1] for group in groups])
    if not _ends_with_result(output, groups[0]):
        raise _ambiguous(name, groups[0])
    return groups[0]


def source(chosen: Sequence[Place], found: Sequence[Place]) -> Source:
    """Return what later runs need to find the same place again."""
    last = chosen[-1]
    others = [shape for shape in dict.fromkeys(place.shape for place in found) if shape != last.shape]
    has_thousands = re.match(r"\D*\d+[,.]\d", last.match.text) is not None
    return Source(last.shape, others[:_MOST_SHAPES], last.sort is Sort.PROGRESS, has_thousands)


def again(output: str, name: str, found: Sequence[Place], known: Source, is_single: bool) -> list[Place]:
    """Return the places of the result in a later run. `is_single` says that the baseline has printed it once."""
    same = [place for place in found if place.shape == known.shape]
    new = [place for place in found if place.shape != known.shape and place.shape not in known.others]
    if not same:
        # The line may have been reworded. But a log line never stands in for a result that is missing.
        reworded = [place for place in new if known.is_progress or place.sort is not Sort.PROGRESS]
        return first(output, name, reworded) if reworded and known.shape != "METRIC" else []
    last = same[-1]
    for place in new:
        is_plainer = place.match.rank > last.match.rank
        is_second = is_single and not known.others and place.match.rank == last.match.rank
        goes_on = known.is_progress and place.sort is Sort.PROGRESS and place.match.rank == last.match.rank
        # Nobody takes "best loss" for "final loss".
        is_remark = last.sort is Sort.FINAL and place.sort is Sort.SUMMARY
        if place.start > last.start and (is_plainer or is_second or goes_on) and not is_remark:
            lines = quote(f"{last.match.line}\n{place.match.line}")
            raise HiddenError(f"A new line gives `{name}` after the one that counts. Give it another name:{lines}")
    return same


def _likeliest(groups: list[list[Place]]) -> list[list[Place]]:
    """Return the groups of places that may be the result. Each group has one shape."""

    def of(*sorts: Sort) -> list[list[Place]]:
        return [group for group in groups if group[-1].sort in sorts]

    if outright := of(Sort.DECLARED) or of(Sort.FINAL):
        return outright
    if steps := [place.start for group in of(Sort.PROGRESS) for place in group]:
        # A line among the steps of a log, such as "new best loss: 0.2", is only a remark on them.
        remarks = [group for group in of(Sort.SUMMARY, Sort.OTHER) if min(steps) < group[0].start < max(steps)]
        groups = [group for group in groups if group not in remarks]
    plain, summaries = of(Sort.PLAIN), of(Sort.SUMMARY)
    if plain and (not summaries or all(len(group) == 1 for group in plain)):
        likeliest = plain
    else:
        likeliest = summaries or of(Sort.OTHER)
    # What was printed before the work went on is not its result.
    latest = max((group[-1].start for group in likeliest), default=-1)
    later = sorted((group for group in of(Sort.PROGRESS) if group[-1].start > latest), key=lambda one: one[-1].start)
    # Steps and epochs give one number if they label it alike.
    by_label = {group[-1].shape.rpartition("…")[2]: group for group in later}
    return [*likeliest, *by_label.values()] or of(Sort.ITEM) or groups


def _ends_with_result(output: str, group: Sequence[Place]) -> bool:
    """Whether the last of these like places is the result, as in a training log, and not one part among others."""
    *earlier, last = group
    is_total = places.sums_up(last.remark) and not any(places.sums_up(place.remark) for place in earlier)
    if not earlier or last.sort is Sort.PROGRESS or is_total:
        return True
    if last.sort is Sort.ITEM:
        return False
    try:
        values = [reader.read(place.match._replace(has_thousands=True)).value for place in group]
    except UnreadableError:
        return True
    is_long = len(values) >= _FEWEST_WITH_SUMMARY
    starts_with_summary = is_long and _sums_up(values[0], values[1:])
    if last.sort is Sort.DECLARED:
        return not starts_with_summary or _sums_up(values[-1], values[:-1])
    gaps = [output[max(one.start, two.start - _HEADING_REACH) : two.start] for one, two in itertools.pairwise(group)]
    if all(map(places.counts_steps, gaps)):
        return True
    if starts_with_summary:
        return False
    if is_long and _sums_up(values[-1], values[:-1]):
        return True
    if all(map(places.counts_items, gaps)) or len({place.remark for place in group}) == len(group):
        return False
    # A series moves away from where it began, and a summary lies among its parts.
    return not is_long or not min(values[1:]) <= values[0] <= max(values[1:])


def _sums_up(value: float, parts: Sequence[float]) -> bool:
    return any(math.isclose(value, summary, rel_tol=_ROUNDING) for summary in (fmean(parts), sum(parts)))


def _ambiguous(name: str, rivals: Sequence[Place]) -> UnreadableError:
    """Return the error that shows the rival lines, and the line of config that picks one."""
    shown = [*rivals[: _QUOTED_LINES - 1], *rivals[_QUOTED_LINES - 1 :][-1:]]
    lines = quote("\n".join(place.match.line for place in shown))
    candidates = list(dict.fromkeys(place.name for place in rivals if place.name))
    if len(candidates) > 1:
        setting = f"metric = {json.dumps(candidates[0], ensure_ascii=False)}"
        remedy = f"Choose one of {some(candidates)} under [measure], as in `{setting}`."
    else:
        before = rivals[0].match.line.partition(rivals[0].match.text.strip() or "\n")[0]
        label = re.escape(re.split(r"\d", before)[-1].lstrip()).replace("\\ ", " ").replace("'", ".")
        candidates = []
        remedy = (
            f"Print the result as `METRIC {name}=number`. Or, under [measure], take the first with "
            rf"`pattern = '(?s)\A.*?{label}([-\d.]+)'`, or the last with `pattern = '(?s)\A.*{label}([-\d.]+)'`."
        )
    return UnreadableError(f"`{name}` is printed with more than one meaning:{lines}\n{remedy}", candidates)
