"""The errors for project code that fails where no candidate is to blame.

A failure of the candidate is a verdict. A failure of the baseline commit, or of the commit that the candidate has to
beat, is the user's to mend. A side is the checkout of one of those commits, and its label is its name in messages.
"""

from upnotch.core.errors import UsageError


class NoVerdictError(UsageError):
    """Something other than the candidate has failed, so the candidate gets no verdict this time."""


class SideError(NoVerdictError):
    """The user's own code has failed in a checkout. `judge/advice.py` draws its advice from the output and command."""

    def __init__(self, label: str, problem: str, output: str = "", command: str = "") -> None:
        super().__init__(f"On the {label}: {problem}")
        self.problem = problem
        # All that the project printed as it failed. The problem quotes only a few lines of it.
        self.output = output
        # The shell command that failed, if it was one.
        self.command = command
