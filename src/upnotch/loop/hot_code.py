"""Profiles the measure commit, so that agents can be told where the time goes.

The measure commit is the last commit that the run has kept. Its profile goes into the brief, which is an agent's task.
"""

from collections.abc import Sequence
from typing import NamedTuple

from upnotch import languages
from upnotch.core.errors import ReasonError
from upnotch.report import profile as profile_text
from upnotch.runs import profile
from upnotch.runs.session import RunSession

# A timed command is profiled only if one run of it takes less than this.
_LONGEST_PROFILED_COMMAND_SECONDS = 10


class HotCode(NamedTuple):
    """Where the time goes. Both fields are empty without a profile."""

    # This is the profile as the brief shows it.
    text: str = ""
    # The file of each hot function, hottest first.
    files: Sequence[str] = ()


class HotCodeCache:
    """Takes one profile of each measure commit, for all lanes."""

    def __init__(self, session: RunSession) -> None:
        self._session = session
        self._profiled_commit = ""
        self.latest = HotCode()

    def refresh(self) -> None:
        """Make `latest` that of the measure commit, where that can be profiled."""
        commit = self._session.run.measure_commit
        if commit != self._profiled_commit and self._can_profile():
            self._profiled_commit = commit
            self.latest = self._take_profile()

    def _can_profile(self) -> bool:
        """Whether the measure is a benchmark, or else a short timed command whose imports are known."""
        # The kind is the way in which the run measures: by a set of benchmarks, or by one command. Of a command, either
        # its running time counts (`times_command`) or a number that it prints.
        kind = languages.kind_of(self._session.config)
        if not kind.is_command:
            return True
        facts = self._session.facts
        # The facts were found at the start of the run. `import_roots` are the folders that code is imported from.
        is_short = facts.seconds.get("measure", 0) < _LONGEST_PROFILED_COMMAND_SECONDS
        return kind.times_command and bool(facts.import_roots) and is_short

    def _take_profile(self) -> HotCode:
        try:
            taken = profile.of_run(self._session)
        except ReasonError:
            # A night can do without a profile.
            return HotCode()
        files = [function.path for function in taken.functions]
        return HotCode(profile_text.text(taken), files)
