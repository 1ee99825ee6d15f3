"""upnotch.toml as typed structs."""

import re
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct, field

from upnotch.core import secrets
from upnotch.core.errors import UsageError

CONFIG_FILE = "upnotch.toml"
FROM_TESTS = "benchmarks/bench_from_tests.py"
DRAFT = "benchmarks/bench_draft.py"
HARNESS_FILE = "HARNESS.md"
DEFAULT_TARGET = "default"
LOG_FILE = "run.log"
LESSONS_FILE = "autoresearch-lessons.md"
# A guard on this name is on the measured command's own time.
WALL_SECONDS = "wall_seconds"
# As the build gate, this word asks the project's language to find out how to build.
AUTO_BUILD = "auto"

Percent = Annotated[float, Meta(ge=0, le=1e9)]
Port = Annotated[int, Meta(ge=1, le=65535)]
Direction = Literal["lower", "higher"]
Rollback = Literal["reset", "revert"]
Sandbox = Literal["auto", "required", "off"]


class Gates(Struct):
    build: str = ""
    typecheck: str = ""
    lint: str = ""
    test: str = ""
    quick_test: str = ""


class Measure(Struct):
    kind: str = "pytest"
    benchmarks: list[str] = field(default_factory=lambda: ["*"])
    focus: list[str] = field(default_factory=lambda: ["*"])
    args: list[str] = []
    env: dict[str, str | int | float] = {}
    python: str = "python"
    borrow: list[str] = []
    command: str = ""
    metric: str = ""
    pattern: str = ""
    direction: Direction = "lower"
    turns: bool = True
    # Whether a timed command's compiling is meant to count, as in `make && make test`.
    times_build: bool = False


class Decide(Struct):
    min_effect_pct: Annotated[float, Meta(ge=0, lt=100)] | None = None
    max_regress_pct: Percent = 5.0
    max_total_regress_pct: Percent = 10.0
    alpha: Annotated[float, Meta(ge=1e-9, lt=1)] = 0.05
    max_pairs: Annotated[int, Meta(ge=1, le=1000)] = 30
    max_time: str | float | None = None
    tie_pct: Percent = 0.0


class Guard(Struct, forbid_unknown_fields=True):
    """The limits of a further number. Percentages are in the number's own direction."""

    # How much worse one keep may make it.
    pct: Percent | None = None
    direction: Direction | None = None
    # How much worse than at the baseline commit it may get.
    total_pct: Percent | None = None
    max: float | None = None
    min: float | None = None

    @property
    def higher(self) -> bool:
        """Whether higher is better. A number that has only a floor is taken to be such a one."""
        return self.direction == "higher" if self.direction else self.min is not None and self.max is None

    @property
    def limit_in_all(self) -> float | None:
        if self.total_pct is None and self.pct is not None:
            return 2 * self.pct
        return self.total_pct

    @property
    def bounds(self) -> dict[str, float]:
        """The absolute limits that are set, by their keys."""
        return {key: limit for key, limit in (("max", self.max), ("min", self.min)) if limit is not None}

    def broken_by(self, value: float) -> str | None:
        """The key of the absolute limit that this value is outside of."""
        if self.max is not None and value > self.max:
            return "max"
        return "min" if self.min is not None and value < self.min else None


class Oracle(Struct):
    enabled: bool = True
    allow_caching: bool = False
    abs_tol: Annotated[float, Meta(ge=0)] = 0.0
    rel_tol: Annotated[float, Meta(ge=0)] = 1e-9
    command: str = ""


class Target(Struct):
    program: str
    results: str


class Config(Struct):
    goal: str = ""
    goal_value: float | None = None
    scope: list[str] = field(default_factory=lambda: ["src/"])
    frozen: list[str] = []
    unfreeze: list[str] = []
    allow_new_tests: bool = False
    carry: list[str] = []
    results: str = "results.tsv"
    program: str = "program.md"
    rollback: Rollback = "reset"
    timeout: str | float = "10m"
    sandbox: Sandbox = "auto"
    sandbox_network: bool = False
    sandbox_read: list[str] = []
    sandbox_write: list[str] = []
    # Ports and Unix sockets of this machine.
    sandbox_connect: list[Port | str] = []
    pass_env: list[str] = []
    gates: Gates = field(default_factory=Gates)
    measure: Measure = field(default_factory=Measure)
    decide: Decide = field(default_factory=Decide)
    guards: dict[str, Percent | Guard] = {}
    oracle: Oracle = field(default_factory=Oracle)
    # The files of every target in upnotch.toml, this one included.
    targets: dict[str, Target] = {}

    @property
    def timeout_seconds(self) -> float:
        return parse_duration(self.timeout)

    @property
    def reaches_outside(self) -> bool:
        """Whether two sandboxed commands that run at once could meet, at a service or in a folder."""
        return bool(self.sandbox_network or self.sandbox_write or self.sandbox_connect)

    @property
    def guard_limits(self) -> dict[str, Guard]:
        return {name: limit if isinstance(limit, Guard) else Guard(limit) for name, limit in self.guards.items()}

    @property
    def own_files(self) -> list[str]:
        """The files that upnotch writes in the repository and keeps out of git."""
        results = [target.results for target in self.targets.values()] or [self.results]
        return [*results, LOG_FILE, LESSONS_FILE]

    @property
    def instructions(self) -> list[str]:
        """What an agent on this target reads, the shared part first."""
        return [HARNESS_FILE, self.program] if self.targets and self.program != HARNESS_FILE else [self.program]

    @property
    def all_instructions(self) -> list[str]:
        """Those of every target. They are upnotch's files and the human's, and no part of the project."""
        return list(dict.fromkeys([*self.instructions, *(target.program for target in self.targets.values())]))


def parse_duration(duration: str | float, key: str = "timeout") -> float:
    """Read `90`, `"90s"` or `"1h 30m"`."""
    units = {"ms": 0.001, "s": 1, "sec": 1, "": 1, "m": 60, "min": 60, "h": 3600}
    text = str(duration).lower().strip()
    part = r"(\d+(?:\.\d+)?)\s*(ms|sec|min|s|m|h|$)\s*"
    total = sum(float(number) * units[unit] for number, unit in re.findall(part, text))
    if not re.fullmatch(f"(?:{part})+", text) or total <= 0:
        raise invalid(f'{key} = {duration!r} is not a duration. Write it like "90s" or "10m"')
    return total


def invalid(problem: str) -> UsageError:
    return UsageError(f"{CONFIG_FILE}: {problem}.")


def learn_secrets(config: Config) -> None:
    secrets.learn(config.measure.env)
    # A command line may set a variable, or name a URL with a password.
    for command in (config.measure.command, config.oracle.command, *msgspec.structs.astuple(config.gates)):
        secrets.learn({"command": command})
