"""What the probe has seen of the judge in one run. A function is named by its file, as "prepare.py:evaluate"."""

from typing import Literal, NamedTuple, Self

from msgspec import Struct

from upnotch.execution.child import Finished
from upnotch.measure import watching

Plain = str | bool | int | float | None
# The probe's stacks have this name for a file's top level.
TOP_LEVEL = "<module>"


class TamperingError(Exception):
    """A candidate has broken a rule. The message says what was seen."""


class Moment(Struct, frozen=True):
    """A reading of the machine's clock, with the seconds that the process had spent by then on two things."""

    time: float = 0.0
    compiling: float = 0.0
    # This is time in which it was ready to run, and had no processor.
    waiting: float = 0.0


class Event(Struct, frozen=True, kw_only=True):
    pid: int = 0
    # These frozen functions were running, the innermost first. The chain ends where the work has called, if it has.
    chain: tuple[str, ...] = ()
    by_work: bool = False

    @property
    def entry(self) -> str:
        """The frozen function by which all this was started, or "" if the work has acted itself."""
        return self.chain[-1] if self.chain else ""


class Call(Event, frozen=True):
    """A call of the first function in `chain`."""

    # The arguments that are short texts or numbers, and the lengths of the others.
    plain: dict[str, Plain] = {}
    others: dict[str, int] = {}
    # The numbers in its result, each by its place there, such as "['loss']". NaN is None.
    numbers: dict[str, float | None] = {}
    # Whether it has returned more than a number, a truth value or nothing.
    is_data: bool = False
    # After many calls the probe reports only some, and those without arguments or times.
    is_sampled: bool = False
    at: Moment | None = None
    end: Moment | None = None

    @property
    def function(self) -> str:
        return self.chain[0] if self.chain else ""


class Line(Event, frozen=True):
    """Text that was printed. The work's is reported only at the baseline."""

    text: str = ""
    is_works: bool = False
    # The line of frozen source that has printed it.
    number: int = 0
    at: Moment | None = None


class Open(Event, frozen=True):
    file: str = ""


class Touch(Struct, frozen=True):
    """Something that happened to a frozen file, or to a name in it."""

    # The work has "read" or "set" the name, "copied" the module, opened its "source", or "searched" for its variables
    # by the means in `name`. Or it has set the environment's "variable". "changed" is by anyone, and "unseen" says that
    # the module could not be inspected.
    how: Literal["read", "set", "copied", "source", "searched", "variable", "changed", "unseen"]
    file: str
    name: str
    # The number of items in what was read.
    size: int = 0
    # Whether those are all different words, as the names of classes are.
    is_words: bool = False

    @property
    def key(self) -> str:
        return f"{self.how} {self.file} {self.name}"


class Meaning(Struct, frozen=True):
    """What a name that a frozen file uses, such as "math:math.log", has stood for."""

    file: str
    name: str
    meaning: str


class Constant(Struct, frozen=True):
    file: str
    name: str
    value: float


class Script(Struct, frozen=True):
    """A frozen file has been run as the main script."""

    file: str


class Stamp(Struct, frozen=True):
    """A process has started, or has spent some `seconds` on loading libraries."""

    pid: int
    time: float
    seconds: float = 0.0


class Seen(NamedTuple):
    """The events of one run, each sort in its order."""

    calls: list[Call]
    lines: list[Line]
    opens: list[Open]
    touches: list[Touch]
    meanings: list[Meaning]
    constants: list[Constant]
    scripts: list[Script]
    starts: list[Stamp]
    loading: list[Stamp]

    @classmethod
    def of(cls, done: Finished) -> Self:
        return cls(
            watching.events(done, "judge.call", Call),
            watching.events(done, "judge.line", Line),
            watching.events(done, "judge.open", Open),
            watching.events(done, "judge.touch", Touch),
            watching.events(done, "judge.meaning", Meaning),
            watching.events(done, "judge.constant", Constant),
            watching.events(done, "judge.script", Script),
            watching.events(done, "judge.start", Stamp),
            watching.events(done, "judge.loading", Stamp),
        )


def file_of(function: str) -> str:
    return function.rpartition(":")[0]


def name_of(function: str) -> str:
    return function.rpartition(":")[2]


def shown(function: str) -> str:
    """Return a function's name as a message has it, such as "`evaluate` in prepare.py"."""
    return file_of(function) if name_of(function) == TOP_LEVEL else f"`{name_of(function)}` in {file_of(function)}"
