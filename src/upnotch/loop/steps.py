"""How lanes wait without threads.

A lane is the loop of one of the agents that `upnotch run` drives, and is written as a generator. When it has to wait,
for its agent or for a cluster's node, it yields a `Condition`: a function that tells whether the wait is over. The
scheduler then runs other lanes, and resumes this lane once the condition holds:

    def turn(self) -> Steps[Candidate]:
        proposer.start(...)
        yield proposer.is_done
        return proposer.finish(...)

A function that may wait returns `Steps[Result]`, and is called as `result = yield from function()`.

All lanes thus run in the main thread, which alone writes the ledger and hears signals. No other lane runs between two
yields, so their shared state needs no lock, and a condition that held for the scheduler still holds for the lane.
"""

import time
from collections.abc import Callable, Generator
from typing import TypeVar

Result = TypeVar("Result")
Condition = Callable[[], bool]
Steps = Generator[Condition, None, Result]


def after(seconds: float) -> Condition:
    """Return a condition that holds once this many seconds have passed."""
    end = time.monotonic() + seconds
    return lambda: time.monotonic() >= end
