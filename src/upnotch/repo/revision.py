"""A commit together with the files that are run for it."""

from msgspec import Struct


class Revision(Struct, frozen=True):
    commit: str
    # This is the commit's tree, with the baseline commit's frozen files laid over it.
    tree: str
