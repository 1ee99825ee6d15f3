"""A commit together with the files that are run for it.

Tests and benchmarks are frozen: whatever a commit does to them, they run as they were at the run's baseline commit. So
the files that run may differ from the commit's own.
"""

from msgspec import Struct


class Revision(Struct, frozen=True):
    commit: str
    # The id of the git tree that runs. It is the commit's tree, with the baseline commit's frozen files laid over it.
    tree: str
