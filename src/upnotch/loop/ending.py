"""The exception that ends a lane or a night, and what each of its codes means for the other lanes.

A night is one `upnotch run`, and a lane is one of the agents that work in it at the same time. In a turn, an agent
makes one change, which then gets a verdict.
"""

# These end one lane, and the night only if that lane was the last.
_OF_ONE_LANE = ("exhausted", "agent_unusable", "usage_limit", "no_verdicts")
# These end the night, but the other lanes still finish their turn and get its verdict.
_GRACEFUL = ("stop_requested", "hours", "cost", "plateau")


class Ending(Exception):
    """A reason to stop.

    `code` is the `ended` field of the JSON output, and `why` completes the sentence "The run ended: ...". With
    `failed`, the command exits with an error.
    """

    def __init__(self, code: str, why: str, failed: bool = False) -> None:
        self.code = code
        self.why = why
        self.failed = failed

    @property
    def is_of_one_lane(self) -> bool:
        return self.code in _OF_ONE_LANE

    @property
    def cuts_off_other_lanes(self) -> bool:
        """Whether the night ends at once, without the verdicts of the turns that are under way."""
        return self.code not in (*_OF_ONE_LANE, *_GRACEFUL)
