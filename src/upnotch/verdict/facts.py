"""What `baseline` has proved about a project. Every verdict of the run rests on it.

`upnotch baseline` starts a run by building, testing and measuring the unchanged code. A *gate* is a command that every
candidate change has to pass, such as the build or the tests. The *measure* is what the run tries to improve.

The *oracle* compares a candidate's answers with the unchanged code's. Each measurement gets a random *seed*, by which a
command may choose its input.
"""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct, field

from upnotch.core import secrets
from upnotch.core.config import Config, Nature
from upnotch.verdict.checks import Check
from upnotch.verdict.observation import Observation

_MOST_ERRORS = 20
_ERROR_CHARACTERS = 2000


class Suite(Struct, frozen=True):
    """The names of a test gate's tests, by how they did at the baseline. With none `passing`, the exit code decides."""

    passing: list[str] = []
    failing: list[str] = []
    flaky: list[str] = []
    # The options that make the test runner's plugins draw the same random numbers every time.
    seeds: list[str] = []
    # The tests that pass only outside the sandbox, and those that are skipped everywhere. The gate requires neither.
    outside: list[str] = []
    skipped: list[str] = []


class Source(Struct, frozen=True):
    """Where in a command's output the baseline has printed a number. `measure/choice.py` finds it there again."""

    # The shape of its line, and those of the other lines that gave a number under its name.
    shape: str
    others: list[str] = []
    # Whether the line is one of a log that goes by steps or epochs.
    is_progress: bool = False
    # Whether the number has shown that a comma in it would stand between thousands.
    has_thousands: bool = False
    # The lines of success that were printed beside it, and that therefore do not mean a count of 0.
    successes: list[str] = []


InputChange = Literal["words", "rare words", "numbers", "lines", "foreign letters", "sizes"]


class VariedInput(Struct, frozen=True):
    """How the input of a timed command may vary. With no `changes` it cannot, and `why_not` says why."""

    files: list[str] = []
    changes: list[InputChange] = []
    # Whether the command also takes words with letters beyond ASCII.
    takes_foreign_letters: bool = False
    why_not: str = ""


class Survey(Struct, frozen=True):
    """What the measure gave at the baseline, and how it behaved. Only the fields that apply to it are filled in."""

    # The unit of `values`.
    unit: str = ""
    # Each benchmark's value by its name. A measured command has one benchmark, which is its main number.
    values: dict[str, float] = {}
    # Each benchmark's id in its runner, as `file::name`. A measured command has none.
    ids: dict[str, str] = {}
    # The values of further numbers, such as peak memory.
    metrics: dict[str, float] = {}
    # A measured command's main number in each of its runs.
    runs: list[float] = []
    # All the numbers of each of those runs. It is empty in the runs of releases that did not store them.
    observations: list[Observation] = []
    # The benchmarks and metrics that had one value, whatever the seed.
    exact: list[str] = []
    # The numbers that a command printed only once in each run. A candidate may not print them twice.
    single: list[str] = []
    # The unit of each number that a command printed.
    units: dict[str, str] = {}
    # Where each was printed. It has none that stood alone, and none in the runs of releases that did not store them.
    sources: dict[str, Source] = {}
    # The exit code that a measured command gave in every run.
    exit_code: int = 0
    # The most that a run showed of each sign of a failure. It is None in the runs of releases that did not look.
    signs: dict[str, float] | None = None
    # Whether the seed has a say in a command's result: in the number that it prints, or in a timed command's output.
    follows_seed: bool = False
    # What sort of number a command prints. It is None for a timing, and in the runs of releases that did not store it.
    nature: Nature | None = None
    # Whether the seeds that the code in scope gives are offset in each run.
    offsets_seeds: bool = False
    # For an estimate, whether a lucky random stream is ruled out.
    luck: Check | None = None
    # Whether a timed command writes files. It is None in the runs of releases that did not look.
    writes_files: bool | None = None
    varied_input: VariedInput = field(default_factory=VariedInput)
    # What can be compared of a timed command's output and files.
    checks: list[Check] = []
    # How plainly each printed number was labelled. A candidate is refused if it prints the number with a higher rank,
    # since that new line would be read in place of the true one.
    ranks: dict[str, int] = {}
    # Whether the runs on the two checkouts may be under way together and take short turns, so that load hits both
    # alike. That is so for a command that only computes and needs little memory.
    takes_turns: bool = False
    # The seconds that each benchmark's command takes, where a language's own tool runs it.
    seconds: dict[str, float] = {}
    # For each such benchmark, the nanoseconds of each operation that count as untimed work.
    untimed: dict[str, float] = {}
    # The benchmarks that fail or are skipped.
    left_out: list[str] = []
    # The benchmarks that were seen to run none of the project's source.
    foreign: list[str] = []
    # The seconds that the tool's process takes to start, where one process runs several benchmarks.
    starting: float = 0.0
    # The seconds that it takes to compile the benchmarks again after a change, where the build gate does not.
    compiling: float = 0.0
    # This runs the benchmarks without upnotch, where the project lacks what its kind's usual command needs.
    by_hand: str = ""
    warnings: list[str] = []
    # What the benchmarks that are left out have printed as they failed.
    errors: list[str] = []
    # What each watcher of a measured command has learned, by its name. See `measure/watching.py`.
    watched: dict[str, Any] = {}

    @property
    def scores_answers(self) -> bool:
        """Whether the number itself says how good the answers are, so that other answers are the point of a change."""
        return self.nature in ("estimate", "checked")

    @property
    def times_itself(self) -> bool:
        """Whether the number is a time or a rate that a command has taken itself."""
        return self.nature == "time"

    @property
    def first_runs(self) -> list[Observation]:
        """A measured command's runs. Where only their main number was stored, they have no more than that."""
        return self.observations or [Observation(0, dict.fromkeys(self.values, value)) for value in self.runs]

    @property
    def files(self) -> list[str]:
        """The files that hold the benchmarks, each once."""
        return list(dict.fromkeys(benchmark_id.partition("::")[0] for benchmark_id in self.ids.values()))


class GpuUse(Struct, frozen=True):
    """What the project needs of the machine's GPUs."""

    # How many one verdict takes.
    count: int | Literal["all"] = 0
    # Whether the measure uses them, and not only the gates.
    is_measured: bool = False
    # The model that the baseline ran on. Verdicts keep to it, where the machine has several.
    model: str = ""
    # Why a verdict takes all of several GPUs, unless the config says so.
    why_all: str = ""


class HoldoutFacts(Struct, frozen=True):
    """What the baseline has shown of the hold-out, which is data that no experiment is tuned on."""

    # Its values are never shown to an agent.
    survey: Survey = field(default_factory=Survey)
    # How long one run took, and on which machine.
    seconds: float = 0.0
    machine: str = ""
    # The files in scope that only its command uses. They are frozen.
    scripts: list[str] = []
    # The tracked files that its command writes to.
    rewritten: list[str] = []
    is_sandboxed: bool = False
    # Whether its command fails unless it may write to the folders of `sandbox_write`.
    writes_outside: bool = False
    # Whether its command has opened none of `holdout.files`.
    skips_files: bool = False
    # Whether it has given the measure's own value, which may be chance.
    equals_measure: bool = False

    def exposures(self, config: Config) -> list[str]:
        """Return a clause for each way in which this set-up lets an agent get at the hold-out's data."""
        ways = []
        if not config.holdout.files:
            ways.append("[holdout] names no `files` to hide")
        elif self.skips_files:
            ways.append("its command opens none of the `files` under [holdout], so its data lies elsewhere")
        if not self.is_sandboxed:
            ways.append("the agent's code runs without a sandbox")
        elif self.writes_outside:
            ways.append("its command writes to `sandbox_write`, which other commands read")
        return ways


class Facts(Struct, frozen=True):
    """What `baseline` proved. It is stored in the ledger, so a new field needs a default."""

    # The folders of a checkout from which the project's code is imported.
    import_roots: list[str] = []
    # The top-level packages and modules that a candidate may edit.
    packages: list[str] = []
    # The tests of each test gate, by the gate's name.
    suites: dict[str, Suite] = {}
    survey: Survey = field(default_factory=Survey)
    # How long each step took, such as "build" or "measure".
    seconds: dict[str, float] = {}
    # The tracked files that the baseline's own gates or measure write to.
    rewritten: list[str] = []
    # The benchmarks whose answers cannot be compared.
    unchecked: list[str] = []
    # What the oracle cannot check in this run, and why. It is None in the runs of releases that did not store it.
    oracle_limits: list[Check] | None = None
    # The file of each module that the build compiles, and the version of the interpreter that they are compiled for.
    natives: dict[str, str] = {}
    compiled_for: str = ""
    # The size and time of each untracked file that the user had at the baseline. While those stay the same, the file is
    # no part of a candidate.
    untracked: dict[str, tuple[int, int]] = {}
    # Whether the checkouts share one read-only copy of large files that git does not track. The baseline has then not
    # tried to write to them.
    shares_data: bool = False
    # Whether a sandbox mounts a large node_modules folder read-only. It does unless the baseline wrote there.
    shares_packages: bool = True
    # The files that no candidate may change, and that were hard links from the start. Only new links are refused.
    hard_links: list[str] = []
    # The private files and folders that the project needs in the sandbox. A run without this list sees them all,
    # but for the user's secrets.
    readable: list[str] | None = None
    # This runs after the build gate, since the measured command would otherwise compile on the clock.
    implied_build: str = ""
    # What is left of the measured command without that build. It is empty where the command stays as it is.
    implied_command: str = ""
    # It is None in the runs of releases that did not look.
    gpus: GpuUse | None = None
    # It is None in a run without a hold-out.
    holdout: HoldoutFacts | None = None
    # The files that keeps have changed before `amend` took them out of the scope. Those changes go on running.
    settled: list[str] = []

    @property
    def judging_files(self) -> list[str]:
        """The files that were found to judge, such as the benchmarks'. They are frozen, whatever the scope says."""
        return [*self.survey.files, *(self.holdout.scripts if self.holdout else ())]


def error_texts(outputs: Iterable[str]) -> list[str]:
    """Make what failing benchmarks have printed fit for `Survey.errors`: short, free of secrets, and each once."""
    ends = (secrets.hide(output)[-_ERROR_CHARACTERS:] for output in outputs)
    return list(dict.fromkeys(ends))[:_MOST_ERRORS]
