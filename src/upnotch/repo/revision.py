"""A commit as it runs."""

from msgspec import Struct


class Revision(Struct, frozen=True):
    commit: str
    # The commit's files with the baseline commit's frozen files laid over them.
    tree: str
