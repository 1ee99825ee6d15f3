"""What upnotch and a language's probe agree on, so that the seeds of the code in scope vary from run to run.

Each run of a measured command has a random number in UPNOTCH_SEED. The *offset* follows from that, so the two runs of a
pair have the same one.
"""

from upnotch.execution.child import Finished
from upnotch.measure.selection import fresh_seed

# This names the part of a probe that offsets seeds. It reports an event when the code in scope gives a seed.
PART = "seeds"
_OFFSETS = 1_000_000


def offset_of(seed: int) -> int:
    """Return the offset of the run with this UPNOTCH_SEED. With 0, the seeds stay as they are written."""
    return seed % _OFFSETS


def seed_without_offset() -> int:
    """Return a random UPNOTCH_SEED whose offset is 0."""
    seed = fresh_seed()
    return seed - offset_of(seed)


def gave_seeds(done: Finished) -> bool:
    """Whether the code in scope gave a seed in this run, to a generator whose seeds can be offset."""
    return any(event.get("part") == PART for event in done.events)
