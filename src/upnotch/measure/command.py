"""Measures a whole command: runs it, reads its numbers, and makes a survey or pairs of such runs.

A *side* is a checkout in which the command runs. The *survey* sums up a few runs of the baseline commit. A *pair* is
one run of a candidate change and one of its parent commit. Each *kind* of measurement brings its own way to read the
main number, such as the wall time or a printed metric. The other numbers are read here.

`side.failure` makes the error for a fault on a side. On the candidate's side it refuses the change, with the reason
code given. On any other it is for the user to mend.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from secrets import choice
from statistics import fmean, median, pstdev

from msgspec import Struct

from upnotch.core.config import PEAK_MEMORY, WALL_SECONDS
from upnotch.core.errors import UsageError
from upnotch.core.text import quote
from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.measure import reader
from upnotch.measure.worker import layout_variables
from upnotch.verdict.checks import Check
from upnotch.verdict.facts import Survey
from upnotch.verdict.series import Pair, TakePair

# A survey takes more runs of a command that ends within this time.
_QUICK_SECONDS = 2
_SURVEY_RUNS_IF_QUICK = 5
_SURVEY_RUNS = 3
# The user is warned if the main number's standard deviation is over this share of its mean.
_NOISY_SHARE = 0.05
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


class Sample(Struct, frozen=True):
    """One run of the command, with its numbers by name. The main number comes first."""

    figures: dict[str, Figure]
    done: Finished


# Returns the kind's own numbers in one run, by name, the main one first. It may raise `reader.UnreadableError`.
ReadFigures = Callable[[Side, Finished], dict[str, Figure]]


def line(side: Side) -> str:
    """Return the shell command that is measured."""
    measure = side.config.measure
    if not measure.command:
        raise UsageError(f'upnotch.toml: kind = "{measure.kind}" needs a `command` under [measure].')
    # `implied_command` is the command without a build step that it had. It is empty if it had none.
    return side.facts.implied_command or measure.command


def run(side: Side, seed: int) -> Finished:
    """Run the measured command once, in a checkout that holds nothing from earlier runs."""
    side.sweep()
    # The variables pass the seed on, and make the memory layout depend on it. `steady` turns address randomisation off.
    return side.shell("measure", line(side), layout_variables(seed), steady=True)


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
    return Figure(reader.in_unit(reading, unit, last.line), unit, last.rank, is_single=len(matches) == 1)


def take(side: Side, done: Finished, read: ReadFigures) -> Sample:
    """Read a finished run: the kind's own numbers, the guarded ones, and those on any other `METRIC` line."""
    if not done.ok:
        raise side.failed("measurement_failed", "The measured command", done)
    output = f"{done.stderr}\n{done.stdout}"
    try:
        figures = dict(read(side, done))
        for name in side.config.guards:
            if name not in figures:
                figures[name] = _guarded_figure(side, done, name, output)
    except reader.UnreadableError as error:
        raise side.failure("measurement_failed", str(error), done.output) from None
    known_names = {name.lower() for name in figures}
    for name, matches in reader.metric_lines(output).items():
        if name.lower() not in known_names:
            # Nothing is decided by these, so one that cannot be read is only left out.
            with contextlib.suppress(reader.UnreadableError):
                figures[name] = printed_figure(side, name, matches[-1:])
    return Sample(figures, done)


def _guarded_figure(side: Side, done: Finished, name: str, output: str) -> Figure:
    """Return a number that [guards] names, from upnotch's own measurement or else from the output.

    [guards] is the part of the user's config that limits how much worse other numbers than the main one may get.
    """
    survey = side.facts.survey
    matches = reader.by_name(output, name)
    own_measurements = {PEAK_MEMORY: done.peak_mem_mb, WALL_SECONDS: done.seconds}
    # A script may know of memory that upnotch cannot see, such as a GPU's. The baseline settles whose figure counts.
    prints_memory = name == PEAK_MEMORY and bool(matches)
    # `survey.values` is empty while the baseline itself is measured. After that, `survey.units` names what it printed.
    is_printed = name in survey.units if survey.values else prints_memory
    if name in own_measurements and not is_printed:
        return Figure(own_measurements[name])
    if not matches:
        raise reader.UnreadableError(f"[guards] names `{name}`, but no `METRIC {name}=…` line was printed.")
    return printed_figure(side, name, matches)


def first_samples(
    side: Side, read: ReadFigures, seeds: Iterator[int], run: Callable[[Side, int], Finished] = run
) -> list[Sample]:
    """Run the command a few times for a survey, each time with the next seed."""
    samples = [take(side, run(side, next(seeds)), read)]
    wanted = _SURVEY_RUNS_IF_QUICK if samples[0].done.seconds < _QUICK_SECONDS else _SURVEY_RUNS
    while len(samples) < wanted:
        samples.append(take(side, run(side, next(seeds)), read))
    return samples


def survey(samples: Sequence[Sample], can_be_exact: bool) -> Survey:
    """Sum up the baseline's runs.

    A printed number that never varied, such as a size in bytes, is *exact*: it is later compared with no statistics.
    Without `can_be_exact`, the main number is taken as noisy even then.
    """
    first = samples[0].figures
    values = {
        name: [sample.figures[name].value for sample in samples]
        for name in first
        if all(name in sample.figures for sample in samples)
    }
    main, *others = values
    # Only a number that the command printed has a unit, and only such a number can be exact.
    units = {name: figure.unit for name, figure in first.items() if figure.unit is not None}
    constant = [name for name in units if name in values and len(set(values[name])) == 1]
    exact = [name for name in constant if can_be_exact or name != main]
    warnings = _spread_warning(values[main])
    if main in exact:
        warnings.append(
            f"`{main}` is exact: it had one value under {len(samples)} seeds, so it is compared with no statistics. If "
            "the command fixes a seed of its own, make it use UPNOTCH_SEED, or a lucky seed will count as a gain."
        )
    return Survey(
        unit=units.get(main, "ns"),
        values={main: median(values[main])},
        runs=values[main],
        metrics={name: median(values[name]) for name in others},
        exact=exact,
        single=sorted(name for name in values if all(sample.figures[name].is_single for sample in samples)),
        units=units,
        ranks={name: max(sample.figures[name].rank for sample in samples if name in sample.figures) for name in units},
        warnings=warnings,
    )


def _spread_warning(values: Sequence[float]) -> list[str]:
    spread = pstdev(values) / (abs(fmean(values)) or 1)
    if spread <= _NOISY_SHARE:
        return []
    return [f"The metric varies by {spread:.0%} on unchanged code, so small gains need many pairs or go unseen."]


def pairs(
    parent: Side,
    candidate: Side,
    read: ReadFigures,
    inspect: Callable[[dict[Side, Finished], int], list[Check]] | None = None,
    run_both: Callable[[int], dict[Side, Finished]] | None = None,
) -> TakePair:
    """Return a function that takes one pair of the command.

    `run_both` makes the two runs for a seed. Without it, they go one after the other. `inspect` is given those runs
    and the seed before the numbers are read, and returns what it has checked.
    """
    orders = _balanced_orders(parent, candidate)

    def run_apart(seed: int) -> dict[Side, Finished]:
        runs: dict[Side, Finished] = {}
        for side in next(orders):
            runs[side] = run(side, seed)
            if runs[side].killed:
                raise side.failed("measurement_failed", "The measured command", runs[side])
        return runs

    def take_pair(names: Sequence[str], seed: int) -> Pair:
        runs = run_both(seed) if run_both else run_apart(seed)
        checks = inspect(runs, seed) if inspect else []
        old = take(parent, runs[parent], read).figures
        new = take(candidate, runs[candidate], read).figures
        values = {name: (old[name].value, new[name].value) for name in old if name in new}
        main = names[0]
        return Pair({main: values.pop(main)}, metrics=values, checks=checks)

    return take_pair


def _balanced_orders(parent: Side, candidate: Side) -> Iterator[tuple[Side, Side]]:
    """Yield each pair's order. It is drawn by lot and reversed in the next pair, so that a steady drift cancels."""
    while True:
        first, second = choice([(parent, candidate), (candidate, parent)])
        yield first, second
        yield second, first
