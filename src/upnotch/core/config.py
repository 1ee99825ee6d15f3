"""The settings of upnotch.toml as typed structs, with their defaults, and the names of upnotch's own files.

Each field is a key of the file, and docs/config.md explains them all. `config_file` reads and checks the file.

A run tries candidates one after another, and a keep is a candidate that has won. A target is a `[targets.NAME]` table,
by which one file holds several things to optimise.
"""

import re
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct, field

from upnotch.core import secrets
from upnotch.core.errors import UsageError

CONFIG_FILE = "upnotch.toml"
# The benchmarks that `init --from-tests` and `init --draft` write.
FROM_TESTS = "benchmarks/bench_from_tests.py"
FROM_NODE_TESTS = "benchmarks/bench_from_tests.mjs"
DRAFT = "benchmarks/bench_draft.py"
# The benchmarks that `init --from-script` writes, and their large arguments.
FROM_SCRIPT = "benchmarks/bench_from_script.py"
SCRIPT_DATA = "benchmarks/bench_from_script.data"
WRITTEN_BENCHMARKS = (FROM_TESTS, FROM_NODE_TESTS, DRAFT, FROM_SCRIPT, SCRIPT_DATA)
# The script that `init` writes for an evaluator which has no command of its own.
RUNNER_FILE = "upnotch_evaluate.py"
# The functions for `oracle.accept` and `oracle.inputs` that `init` lifts out of the tests.
ORACLE_FILE = "upnotch_oracle.py"
# The instructions that all targets share, where there are several.
HARNESS_FILE = "HARNESS.md"
DEFAULT_TARGET = "default"
LOG_FILE = "run.log"
LESSONS_FILE = "autoresearch-lessons.md"
# A guard on this name is on the measured command's own time.
WALL_SECONDS = "wall_seconds"
# A guard on this name is on the peak memory of what is measured.
PEAK_MEMORY = "peak_mem_mb"
# As the build gate, this word asks the project's language to find out how to build.
AUTO_BUILD = "auto"

_UNIT_SECONDS = {"ms": 0.001, "s": 1, "sec": 1, "": 1, "m": 60, "min": 60, "h": 3600}
# A number and its unit, such as "1.5h" or "30 min". Only the last part of a duration may lack the unit.
_DURATION_PART = r"(\d+(?:\.\d+)?)\s*(ms|sec|min|s|m|h|$)\s*"
# A guard with no `total_pct` allows the whole run this many times what it allows one keep.
_TOTAL_PER_KEEP_LIMIT = 2

Percent = Annotated[float, Meta(ge=0, le=1e9)]
Port = Annotated[int, Meta(ge=1, le=65535)]
Direction = Literal["lower", "higher"]
# An estimate is a quality score, such as a loss. A checked number is that of a solution which the judge verifies.
Nature = Literal["time", "count", "estimate", "checked"]
Rollback = Literal["reset", "revert"]
Sandbox = Literal["auto", "required", "off"]


class Gates(Struct):
    """The `[gates]` table: shell commands that a candidate has to pass. An empty one is skipped."""

    build: str = ""
    typecheck: str = ""
    lint: str = ""
    test: str = ""
    quick_test: str = ""


class Measure(Struct):
    """The `[measure]` table: what is measured, and how."""

    kind: str = "pytest"
    benchmarks: list[str] = field(default_factory=lambda: ["*"])
    # The benchmarks in the score. The others only must not get worse.
    focus: list[str] = field(default_factory=lambda: ["*"])
    args: list[str] = []
    env: dict[str, str | int | float] = {}
    python: str = "python"
    # Packages that the interpreter lacks, and that upnotch fetches into a folder of its own.
    borrow: list[str] = []
    command: str = ""
    metric: str = ""
    pattern: str = ""
    direction: Direction = "lower"
    # What sort of number a command prints. Where this is not set, it is inferred.
    nature: Nature | None = None
    # Patterns for the names of the cases that may not get worse.
    must_pass: list[str] = []
    # Which way is better for a case. Where this is not set, it is inferred.
    case_direction: Direction | None = None
    # Whether the old and the new code may run at once, suspended and resumed by turns of about a millisecond, so that
    # the machine's drift hits both alike. Otherwise they run one after the other.
    turns: bool = True
    # How many GPUs one verdict takes. Where this is not set, the baseline finds it out.
    gpus: Annotated[int, Meta(ge=0)] | Literal["all"] | None = None
    # Whether a timed command's compiling is meant to count, as in `make && make test`.
    times_build: bool = False


class Decide(Struct):
    """The `[decide]` table: how much evidence a verdict needs, and how long it may look for it."""

    # The smallest gain that is worth keeping.
    min_effect_pct: Annotated[float, Meta(ge=0, lt=100)] | None = None
    # How much worse one benchmark may get in one experiment, and over all keeps.
    max_regress_pct: Percent = 5.0
    max_total_regress_pct: Percent = 10.0
    alpha: Annotated[float, Meta(ge=1e-9, lt=1)] = 0.05
    # A pair is one measurement of the old code and one of the new.
    max_pairs: Annotated[int, Meta(ge=1, le=1000)] = 30
    max_time: str | float | None = None
    # If this is set, a change with less code is kept even if it is up to this many percent worse.
    tie_pct: Percent = 0.0


class Guard(Struct, forbid_unknown_fields=True):
    """An entry of `[guards]`: the limits of a number beside the score.

    Percentages are in the number's own direction.
    """

    # How much worse one keep may make it.
    pct: Percent | None = None
    direction: Direction | None = None
    # How much worse than at the baseline commit it may get.
    total_pct: Percent | None = None
    max: float | None = None
    min: float | None = None

    @property
    def higher(self) -> bool:
        """Whether higher is better. With no `direction`, that is so for a number that has a `min` and no `max`."""
        if self.direction:
            return self.direction == "higher"
        return self.min is not None and self.max is None

    @property
    def limit_in_all(self) -> float | None:
        """The percentage by which the number may get worse than at the baseline commit, if there is such a limit."""
        if self.total_pct is None and self.pct is not None:
            return _TOTAL_PER_KEEP_LIMIT * self.pct
        return self.total_pct

    @property
    def bounds(self) -> dict[str, float]:
        """The absolute limits that are set, by their keys."""
        return {key: limit for key, limit in (("max", self.max), ("min", self.min)) if limit is not None}

    def broken_by(self, value: float) -> str | None:
        """Return the key of the absolute limit that this value is outside of, if any."""
        if self.max is not None and value > self.max:
            return "max"
        if self.min is not None and value < self.min:
            return "min"
        return None


class Oracle(Struct):
    """The `[oracle]` table: how a candidate's answers are compared with those of the old code."""

    enabled: bool = True
    # Whether a gain may come from remembering the answers to repeated inputs, or from a longer start-up.
    allow_caching: bool = False
    abs_tol: Annotated[float, Meta(ge=0)] = 0.0
    rel_tol: Annotated[float, Meta(ge=0)] = 1e-9
    command: str = ""
    # These two name a function, as `path.py:name`. One judges an answer in place of equality, and one makes inputs.
    accept: str = ""
    inputs: str = ""
    # The differences that a caller could see, and that the user does not mind.
    allow: list[Literal["dict_order", "sharing", "start_up"]] = []


class Holdout(Struct):
    """The `[holdout]` table: the metric on data that the agent does not get to tune on."""

    command: str = ""
    # Gitignore patterns for that data, which only this command sees.
    files: list[str] = []


class Target(Struct):
    """The paths of one target's instructions and of its results file."""

    program: str
    results: str


class Config(Struct):
    """All settings of one target, or of a file that has no targets."""

    goal: str = ""
    goal_value: float | None = None
    # Gitignore patterns for the files that an experiment may edit.
    scope: list[str] = field(default_factory=lambda: ["src/"])
    # The two words that open and close a block. In a file that has such blocks, only they may be edited.
    scope_markers: Annotated[list[Annotated[str, Meta(min_length=1)]], Meta(max_length=2)] = []
    # Edits to tests and benchmarks are ignored. `frozen` adds to those files, and `unfreeze` takes from them.
    frozen: list[str] = []
    unfreeze: list[str] = []
    allow_new_tests: bool = False
    # The untracked files that upnotch's checkouts need.
    carry: list[str] = []
    # The user's own files, such as another tool's log. A change to one is never judged and never rolled back.
    leave_alone: list[str] = []
    # The names of the project's formatters and linters that are not to be run.
    skip_linters: list[str] = []
    results: str = "results.tsv"
    # The copy of the latest experiment's transcript.
    log: str = LOG_FILE
    # The file with the instructions for the agent.
    program: str = "program.md"
    rollback: Rollback = "reset"
    timeout: str | float = "10m"
    sandbox: Sandbox = "auto"
    sandbox_network: bool = False
    sandbox_read: list[str] = []
    sandbox_write: list[str] = []
    # Ports and Unix sockets of this machine.
    sandbox_connect: list[Port | str] = []
    # Variables that project code gets although they may hold keys.
    pass_env: list[str] = []
    gates: Gates = field(default_factory=Gates)
    measure: Measure = field(default_factory=Measure)
    decide: Decide = field(default_factory=Decide)
    guards: dict[str, Percent | Guard] = {}
    oracle: Oracle = field(default_factory=Oracle)
    holdout: Holdout = field(default_factory=Holdout)
    # The files of every target in upnotch.toml, this one included.
    targets: dict[str, Target] = {}

    @property
    def timeout_seconds(self) -> float:
        return parse_duration(self.timeout)

    @property
    def reaches_outside(self) -> bool:
        """Whether two sandboxed commands that run at once could disturb each other, at a service or in a folder."""
        return bool(self.sandbox_network or self.sandbox_write or self.sandbox_connect)

    @property
    def guard_limits(self) -> dict[str, Guard]:
        """Every guard as a table. In the file, a plain number is short for `{ pct = NUMBER }`."""
        return {name: limit if isinstance(limit, Guard) else Guard(pct=limit) for name, limit in self.guards.items()}

    @property
    def own_files(self) -> list[str]:
        """The files that upnotch writes in the repository and keeps out of git."""
        results = [target.results for target in self.targets.values()] or [self.results]
        return [*results, self.log, LESSONS_FILE]

    @property
    def instructions(self) -> list[str]:
        """The files that an agent on this target reads, the shared one first."""
        if self.targets and self.program != HARNESS_FILE:
            return [HARNESS_FILE, self.program]
        return [self.program]

    @property
    def all_instructions(self) -> list[str]:
        """The instruction files of every target. They are upnotch's and the human's, and no part of the project."""
        programs = [target.program for target in self.targets.values()]
        return list(dict.fromkeys([*self.instructions, *programs]))


def config_error(problem: str) -> UsageError:
    """Return the error for a mistake in upnotch.toml. `problem` has no full stop at its end."""
    return UsageError(f"{CONFIG_FILE}: {problem}.")


def parse_duration(duration: str | float, key: str = "timeout") -> float:
    """Return the seconds that `90`, `"90s"` or `"1h 30m"` stand for. An error names the setting as `key`."""
    text = str(duration).lower().strip()
    seconds = sum(float(number) * _UNIT_SECONDS[unit] for number, unit in re.findall(_DURATION_PART, text))
    if not re.fullmatch(f"(?:{_DURATION_PART})+", text) or seconds <= 0:
        raise config_error(f'{key} = {duration!r} is not a duration. Write it like "90s" or "10m"')
    return seconds


def learn_secrets(config: Config) -> None:
    """Have the secrets in this config hidden from all further output."""
    secrets.learn(config.measure.env)
    # A command line may set a variable, or name a URL with a password.
    gates = msgspec.structs.astuple(config.gates)
    for command in (config.measure.command, config.oracle.command, config.holdout.command, *gates):
        secrets.learn({"command": command})
