"""What `baseline` has proved about a project. Every verdict of the run rests on it."""

from collections.abc import Iterable

from msgspec import Struct, field

from upnotch.core import secrets
from upnotch.verdict.checks import Check

_MOST_ERRORS = 20
_ERROR_CHARACTERS = 2000


class Suite(Struct, frozen=True):
    """A test gate at the baseline. With nothing in `passing`, the gate is its exit code."""

    passing: list[str] = []
    failing: list[str] = []
    flaky: list[str] = []
    # What pytest is told, so that its plugins draw the same random numbers every time.
    seeds: list[str] = []
    # The tests that pass only outside the sandbox, and those that are skipped everywhere. Neither are in the gate.
    outside: list[str] = []
    skipped: list[str] = []


class Survey(Struct, frozen=True):
    """The measure at the baseline."""

    unit: str = ""
    # Each benchmark's value, and for a runner that has them, its id there.
    values: dict[str, float] = {}
    ids: dict[str, str] = {}
    metrics: dict[str, float] = {}
    # For a command: the main number in each of its runs.
    runs: list[float] = []
    # Of benchmarks and metrics alike: those that had one value, those printed once, and their units.
    exact: list[str] = []
    single: list[str] = []
    units: dict[str, str] = {}
    # For a timed command: whether what it prints or writes changes with the seed.
    follows_seed: bool = False
    # And whether it writes files. None in the runs of releases that did not look.
    writes_files: bool | None = None
    # What can be compared of its output and its files.
    checks: list[Check] = []
    # How each was labelled in the output: the rank of its match.
    ranks: dict[str, int] = {}
    # For a timed command: whether two may run at once, since it only computes and needs little memory.
    takes_turns: bool = False
    # For a language's own tool: the seconds of each benchmark's command, the nanoseconds of each operation that count
    # as untimed work, and what does not run.
    seconds: dict[str, float] = {}
    untimed: dict[str, float] = {}
    left_out: list[str] = []
    # Those that were seen to run none of the project's source.
    foreign: list[str] = []
    # And the seconds that its process takes to start, where one runs several benchmarks.
    starting: float = 0.0
    warnings: list[str] = []
    # What the benchmarks that are left out have printed as they failed.
    errors: list[str] = []

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(test.partition("::")[0] for test in self.ids.values()))


class Facts(Struct, frozen=True):
    """What `baseline` proved. It is stored in the ledger, so a new field needs a default."""

    import_roots: list[str] = []
    # The top-level packages and modules in scope.
    packages: list[str] = []
    suites: dict[str, Suite] = {}
    survey: Survey = field(default_factory=Survey)
    seconds: dict[str, float] = {}
    # Files that the baseline's own gates or measure write to.
    rewritten: list[str] = []
    # The benchmarks whose answers cannot be compared.
    unchecked: list[str] = []
    # What the oracle cannot check in this run, and why. None in the runs of releases that did not store it.
    oracle_limits: list[Check] | None = None
    # The modules that the build compiles: the file of each.
    natives: dict[str, str] = {}
    compiled_for: str = ""
    # The user's untracked files that an experiment would take: the size and time of each.
    untracked: dict[str, tuple[int, int]] = {}
    # Whether the checkouts share large carried files, read-only. The baseline has then not tried to write to them.
    shares_data: bool = False
    # Frozen files that were hard links from the start.
    hard_links: list[str] = []
    # The private files and folders that the project needs in the sandbox. A run without this list sees them all,
    # less the user's secrets.
    readable: list[str] | None = None
    # What runs after the build gate, since the measured command would otherwise compile on the clock.
    implied_build: str = ""
    # What is left of the measured command without that build. Empty where the command stays as it is.
    implied_command: str = ""


def error_texts(outputs: Iterable[str]) -> list[str]:
    """Make what failing benchmarks have printed fit for `Survey.errors`: short, free of secrets, and each once."""
    ends = (secrets.hide(output)[-_ERROR_CHARACTERS:] for output in outputs)
    return list(dict.fromkeys(ends))[:_MOST_ERRORS]
