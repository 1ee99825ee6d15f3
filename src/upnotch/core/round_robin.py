"""Lets several groups take turns, so that each has had its share wherever the reader stops."""

import itertools
from collections.abc import Iterable, Iterator
from typing import TypeVar

_Item = TypeVar("_Item")


def round_robin(groups: Iterable[Iterable[_Item]]) -> Iterator[_Item]:
    """Yield the first item of each group, then the second of each, and so on. No item may be None."""
    return (item for turn in itertools.zip_longest(*groups) for item in turn if item is not None)
