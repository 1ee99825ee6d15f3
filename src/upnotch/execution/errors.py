"""The errors for project code that fails where no candidate is to blame."""

from upnotch.core.errors import UsageError


class NoVerdictError(UsageError):
    """Something other than the candidate has failed, so the candidate gets no verdict this time."""


class SideError(NoVerdictError):
    """The user's own code has failed in a checkout. The error carries what advice is drawn from."""

    def __init__(self, label: str, problem: str, output: str = "", command: str = "") -> None:
        super().__init__(f"On the {label}: {problem}")
        self.problem = problem
        # All that the project printed as it failed. The problem quotes only a few lines of it.
        self.output = output
        # The shell command that failed, if it was one.
        self.command = command
