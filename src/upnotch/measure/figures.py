"""Reads the numbers of one finished run of a measured command.

A *side* is a checkout in which the command runs, and the *survey* sums up a few runs of the baseline commit. Each
*kind* of measurement brings its own way to read the main number, such as the wall time or a printed metric. The other
numbers are read here.

`side.failure` makes the error for a fault on a side. On the candidate's side it refuses the change, with the reason
code given. On any other it is for the user to mend.
"""

import contextlib
from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from upnotch.core.config import PEAK_MEMORY, WALL_SECONDS
from upnotch.core.text import quote
from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.measure import cases, choice, failures, places, reader, watching
from upnotch.measure.places import Place
from upnotch.verdict.checks import Check
from upnotch.verdict.facts import Source
from upnotch.verdict.observation import CaseLine, CaseResults, Observation

_MOST_QUOTED_LINES = 4


class Figure(Struct, frozen=True):
    """One number from one run of the command."""

    value: float
    # It is None for a number that upnotch measured itself, and empty for one that was printed with no unit.
    unit: str | None = None
    # How plainly it was labelled: 2 by a name that starts its line, 1 by a name inside a line, and 0 by no name.
    rank: int = 0
    # Whether it was printed exactly once.
    is_single: bool = False
    # The line that it was read from. It is empty for a number that upnotch measured itself.
    line: str = ""
    # Where later runs will be read. It is None for a number that stands alone, or that was not printed.
    source: Source | None = None


class Sample(Struct, frozen=True):
    """One run of the command, with its numbers by name. The main number comes first."""

    figures: dict[str, Figure]
    done: Finished
    # The result of each case that the command has reported, by the case's name.
    cases: CaseResults = {}
    # The run's UPNOTCH_SEED. Whoever has started the run sets it.
    seed: int = 0
    # What the watchers have checked in a run of a candidate.
    checks: list[Check] = []
    # Some of the lines that report the cases, for the sake of their texts.
    case_lines: list[CaseLine] = []
    # How much a run of the baseline shows of each sign of a failure, such as a logged traceback.
    signs: dict[str, float] = {}

    @property
    def run(self) -> watching.Run:
        """The run as a watcher gets it."""
        name, figure = next(iter(self.figures.items()))
        return watching.Run(self.done, name, figure.value, figure.line)

    @property
    def observation(self) -> Observation:
        """What is kept of this run."""
        return Observation(
            self.seed,
            {name: figure.value for name, figure in self.figures.items()},
            self.cases,
            self.checks,
            self.case_lines,
        )


# Returns the kind's own numbers in one run, by name, the main one first. It may raise `reader.UnreadableError`.
ReadFigures = Callable[[Side, Finished], dict[str, Figure]]


def printed_figure(side: Side, name: str, matches: Sequence[reader.Match], alone: bool = False) -> Figure:
    """Read a number from the last of the places where it was printed, in the unit that it had at the baseline.

    A candidate is refused if it prints a further line that would stand in for the true one. With `alone`, the line
    may hold no other number.
    """
    survey, last = side.facts.survey, matches[-1]
    # `survey.single` names the numbers that the baseline printed once, and `survey.ranks` says how plainly it labelled
    # each.
    if len(matches) > 1 and name in survey.single:
        lines = quote("\n".join(match.line for match in matches[-_MOST_QUOTED_LINES:]))
        raise side.failure("measurement_tampered", f"`{name}` was printed once at the baseline, and now:{lines}")
    if name in survey.ranks and last.rank > survey.ranks[name]:
        message = f"A new line hides the one that gave `{name}` before:{quote(last.line)}"
        raise side.failure("measurement_tampered", message)
    reading = reader.read(last, alone)
    unit = survey.units.get(name, reading.unit)
    return Figure(reader.in_unit(reading, unit, last.line), unit, last.rank, len(matches) == 1, last.line)


def chosen_figure(side: Side, name: str, output: str, found: Sequence[Place]) -> Figure | None:
    """Read the result among the places where plain output gives a number. Return None if it is not among them."""
    survey = side.facts.survey
    if not found:
        return None
    known = survey.sources.get(name)
    if known:
        try:
            chosen = choice.again(output, name, found, known, name in survey.single)
        except choice.HiddenError as error:
            raise side.failure("measurement_tampered", str(error)) from None
    elif survey.values:
        # With no source to go by, the last of the most plainly labelled places counts.
        top_rank = max(place.match.rank for place in found)
        chosen = [place for place in found if place.match.rank == top_rank]
    else:
        chosen = choice.first(output, name, found)
    if not chosen:
        return None
    source = known or choice.source(chosen, found)
    matches = [place.match for place in chosen]
    if known and known.has_thousands:
        matches[-1] = matches[-1]._replace(has_thousands=True)
    figure = printed_figure(side, name, matches)
    # A log of one epoch may come to have more.
    return replace(figure, source=source, is_single=figure.is_single and not source.is_progress)


def output_of(done: Finished) -> str:
    """Return the plain output in which numbers are looked for. CASE lines are no part of it."""
    return cases.without_cases(f"{done.stderr}\n{done.stdout}")


def take(side: Side, done: Finished, read: ReadFigures) -> Sample:
    """Read a finished run: the kind's own numbers, the guarded ones, and those on any other `METRIC` line."""
    failures.check_ending(side, done)
    output = output_of(done)
    try:
        figures = dict(read(side, done))
        for name in side.config.guards:
            if name not in figures:
                figures[name] = _guarded_figure(side, done, name, output)
    except reader.UnreadableError as error:
        if not done.ok and not side.facts.survey.values:
            raise side.failed("measurement_failed", "The measured command", done, f" {error}") from None
        raise side.failure("measurement_failed", str(error), done.output) from None
    known_names = {name.lower() for name in figures}
    for name, matches in reader.metric_lines(output).items():
        if name.lower() not in known_names:
            # Nothing is decided by these, so one that cannot be read is only left out.
            with contextlib.suppress(reader.UnreadableError):
                figures[name] = printed_figure(side, name, matches[-1:])
    printed = f"{done.stderr}\n{done.stdout}"
    usual = next((seen.cases for seen in side.facts.survey.observations), {})
    sample = Sample(figures, done, cases.results(printed, usual), case_lines=cases.worth_quoting(printed, usual))
    return replace(sample, checks=watching.check(side, sample.run))


def _guarded_figure(side: Side, done: Finished, name: str, output: str) -> Figure:
    """Return a number that [guards] names, from upnotch's own measurement or else from the output.

    [guards] is the part of the user's config that limits how much worse other numbers than the main one may get.
    """
    survey = side.facts.survey
    found = places.named(output, name)
    own_measurements = {PEAK_MEMORY: done.peak_mem_mb, WALL_SECONDS: done.seconds}
    # A script may know of memory that upnotch cannot see, such as a GPU's. The baseline settles whose figure counts.
    prints_memory = name == PEAK_MEMORY and any(place.match.rank for place in found)
    # `survey.values` is empty while the baseline itself is measured. After that, `survey.units` names what it printed.
    is_printed = name in survey.units if survey.values else prints_memory
    if name in own_measurements and not is_printed:
        return Figure(own_measurements[name])
    figure = chosen_figure(side, name, output, found)
    if not figure:
        raise reader.UnreadableError(f"[guards] names `{name}`, but no `METRIC {name}=…` line was printed.")
    return figure
