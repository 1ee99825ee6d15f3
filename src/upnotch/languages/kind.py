"""A kind is a way to measure. This is what a language declares for each of its kinds.

The judge compares two checkouts, called sides: the candidate, which has the proposed change, and its parent, which it
has to beat. A pair is one measurement of both, and the judge takes pairs until it can decide.
"""

import importlib
import shlex
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, NamedTuple

from upnotch.core.config import Config, Guard, Measure
from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.languages.scaffolding import Scaffolding
from upnotch.measure.sampled import Profiled
from upnotch.verdict.facts import Survey
from upnotch.verdict.series import TakePair

# Only the kinds that run a command should pay for loading the readers of its output.
if TYPE_CHECKING:
    from upnotch.measure.figures import Figure, ReadFigures

# A sampler is given the parent's side and the candidate's. It holds what the pairs of one verdict share, and yields
# the function that takes one pair.
Sampler = Callable[[Side, Side], AbstractContextManager[TakePair]]


class Measuring(NamedTuple):
    """The functions by which a kind measures. The kind's module holds them as `MEASURING`."""

    # This proves that the measure works at the baseline, and finds what it measures.
    survey: Callable[[Side], Survey]
    sampler: Sampler
    # This runs the benchmarks in the score, or those that match a pattern, under a profiler if the language has one.
    # Where there is no function, or it returns None, the measured command is profiled as a whole.
    profile: Callable[[Side, str | None], Profiled | None] | None = None
    # This stands in for `sampler` where the benchmark tool is slow to load. It starts to load at once, while the gates,
    # such as the tests, are still running.
    early_sampler: Sampler | None = None
    # This returns the guards that hold without being asked for. A guard limits a further number, such as memory.
    guards: Callable[[Config, Survey], dict[str, Guard]] | None = None
    # This reads a run of a command that the candidate makes alone. With it, a dear measure's runs are stored.
    read_alone: "ReadFigures | None" = None
    # This returns the benchmark programs that the build has made, for `init` to write into `measure.command`.
    list_programs: Callable[[Side], list[str]] | None = None
    # This returns, for `init`, the functions in scope that each benchmark times. One that it cannot tell of is absent.
    find_reach: Callable[[Side, Survey], dict[str, set[str]]] | None = None
    # This returns the name and the figure of the number that one run has printed, for `init` to show.
    first_reading: Callable[[Side, Finished], tuple[str, "Figure"]] | None = None
    # This is given the parent's side, its tree and the candidate's tree. It returns the names of the changed functions,
    # if all of the change is inside functions that no benchmark enters.
    unmeasured: Callable[[Side, str, str], list[str]] | None = None


class Kind(NamedTuple):
    """One value of `measure.kind`: a way to measure, and what it can do."""

    name: str
    # The module that measures is imported only when it is used, since a verdict needs one kind of many.
    module: str
    # `init` names the benchmark tool by this when it has looked for its benchmarks in vain.
    tool: str = ""
    # No experiment may change a file that matches one of these patterns, since it decides what is measured.
    locked: Sequence[str] = ()
    # This returns the means by which `init --kernel` writes one hot function with its harness. It is a function, so
    # that a verdict does not import that code.
    scaffolding: Callable[[], Scaffolding] | None = None

    # Whether the measure is one command with one number, and not a set of benchmarks.
    is_command: bool = False
    # Whether that number is the command's own running time, by upnotch's clock.
    times_command: bool = False
    # Whether the number is sure to be a time. Any other has a direction, and may be a count or a quality score.
    is_time: bool = True
    # Whether the measure checks its own answers in every run. It then needs no tests, and no oracle to compare the
    # candidate's answers with the old code's.
    checks_answers: bool = False
    # Whether the oracle can record the benchmarks' calls, replay them, and time them on unseen inputs.
    records_calls: bool = False
    # Whether its language finds any build by itself, so that `init` need not guess one after a failure.
    finds_own_build: bool = False
    # Whether it runs a program that the build gate makes. upnotch reads its source only to name the benchmarks.
    is_prebuilt: bool = False
    # This shell command runs the benchmarks without upnotch. It may name their `{files}`, and the `{command}` and the
    # `{args}` of the config's [measure]. Where that is not enough, a function makes the command of [measure].
    by_hand: str | Callable[[Measure], str] = "{command}"

    @property
    def measuring(self) -> Measuring:
        measuring: Measuring = importlib.import_module(self.module).MEASURING
        return measuring

    def line_by_hand(self, measure: Measure, survey: Survey) -> str:
        """Return the shell command that runs the surveyed benchmarks without upnotch. It may be empty."""
        if survey.by_hand:
            return survey.by_hand
        if callable(self.by_hand):
            return self.by_hand(measure)
        return self.by_hand.format(
            command=measure.command, files=shlex.join(survey.files), args=shlex.join(measure.args)
        ).strip()
