"""What the kinds that run a whole command have in common."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from secrets import randbits
from statistics import fmean, median, pstdev

from upnotch.core.config import WALL_SECONDS
from upnotch.core.errors import UsageError
from upnotch.core.text import quote
from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.measure import reader
from upnotch.measure.worker import layout_variables
from upnotch.verdict.checks import Check
from upnotch.verdict.facts import Survey
from upnotch.verdict.series import Pair, TakePair

PEAK_MEMORY = "peak_mem_mb"
_QUICK_SECONDS = 2


@dataclass
class Sample:
    """One run of the command: the main number first."""

    values: dict[str, float]
    units: dict[str, str]
    single: set[str]
    done: Finished
    ranks: dict[str, int] = field(default_factory=dict)

    def put(self, name: str, figure: "Figure") -> None:
        self.values[name], self.ranks[name] = figure.value, figure.rank
        if figure.unit is not None:
            self.units[name] = figure.unit
        if figure.is_single:
            self.single.add(name)


@dataclass(frozen=True)
class Figure:
    value: float
    unit: str | None = None
    rank: int = 0
    is_single: bool = False


def printed_figure(side: Side, name: str, matches: Sequence[reader.Match], alone: bool = False) -> Figure:
    survey = side.facts.survey
    if len(matches) > 1 and name in survey.single:
        lines = quote("\n".join(match.line for match in matches[-4:]))
        raise side.failure("measurement_tampered", f"`{name}` was printed once at the baseline, and now:{lines}")
    rank = matches[-1].rank
    if rank > survey.ranks.get(name, rank):
        line = quote(matches[-1].line)
        raise side.failure("measurement_tampered", f"A new line hides the one that gave `{name}` before:{line}")
    reading = reader.read(matches[-1], alone)
    unit = survey.units.get(name, reading.unit)
    return Figure(reader.in_unit(reading, unit, matches[-1].line), unit, rank, len(matches) == 1)


# Returns the kind's own numbers in one run, by name, the main one first.
ReadFigures = Callable[[Side, Finished], dict[str, Figure]]


def line(side: Side) -> str:
    measure = side.config.measure
    if not measure.command:
        raise UsageError(f'upnotch.toml: kind = "{measure.kind}" needs a `command` under [measure].')
    return side.facts.implied_command or measure.command


def run(side: Side, seed: int) -> Finished:
    side.sweep()
    return side.shell("measure", line(side), layout_variables(seed), steady=True)


def take(side: Side, done: Finished, read: ReadFigures) -> Sample:
    if not done.ok:
        raise side.failed("measurement_failed", "The measured command", done)
    sample = Sample({}, {}, set(), done)
    output = f"{done.stderr}\n{done.stdout}"
    try:
        for name, figure in read(side, done).items():
            sample.put(name, figure)
        for name in side.config.guards:
            if name not in sample.values:
                _read_guarded(side, sample, name, output)
    except reader.UnreadableError as error:
        raise side.failure("measurement_failed", str(error), done.output) from None
    known = {name.lower() for name in sample.values}
    for name, matches in reader.metric_lines(output).items():
        if name.lower() not in known:
            with contextlib.suppress(reader.UnreadableError):
                sample.put(name, printed_figure(side, name, matches[-1:]))
    return sample


def _read_guarded(side: Side, sample: Sample, name: str, output: str) -> None:
    survey, matches = side.facts.survey, reader.by_name(output, name)
    measured = {PEAK_MEMORY: sample.done.peak_mem_mb, WALL_SECONDS: sample.done.seconds}
    # A script may know of memory that upnotch cannot see, such as a GPU's. The baseline settles whose figure counts.
    is_printed = name in survey.units if survey.values else bool(matches) and name == PEAK_MEMORY
    if name in measured and not is_printed:
        sample.values[name] = measured[name]
    elif matches:
        sample.put(name, printed_figure(side, name, matches))
    else:
        raise reader.UnreadableError(f"[guards] names `{name}`, but no `METRIC {name}=…` line was printed.")


def first_samples(
    side: Side, read: ReadFigures, seeds: Iterator[int], run: Callable[[Side, int], Finished] = run
) -> list[Sample]:
    samples = [take(side, run(side, next(seeds)), read)]
    more = 4 if samples[0].done.seconds < _QUICK_SECONDS else 2
    return samples + [take(side, run(side, next(seeds)), read) for _ in range(more)]


def survey(samples: Sequence[Sample], can_be_exact: bool) -> Survey:
    main, *others = columns = {
        name: [sample.values[name] for sample in samples]
        for name in samples[0].values
        if all(name in sample.values for sample in samples)
    }
    printed = samples[0].units
    exact = [name for name in printed if len(set(columns.get(name, ()))) == 1 and (can_be_exact or name != main)]
    warnings = _spread_warning(columns[main])
    if main in exact:
        warnings.append(
            f"`{main}` is exact: it had one value under {len(samples)} seeds, so it is compared with no statistics. If "
            "the command fixes a seed of its own, make it use UPNOTCH_SEED, or a lucky seed will count as a gain."
        )
    return Survey(
        unit=printed.get(main, "ns"),
        values={main: median(columns[main])},
        runs=columns[main],
        metrics={name: median(columns[name]) for name in others},
        exact=exact,
        single=sorted(set.intersection(*(sample.single for sample in samples))),
        units=printed,
        ranks={name: max(sample.ranks.get(name, 0) for sample in samples) for name in printed},
        warnings=warnings,
    )


def _spread_warning(values: Sequence[float]) -> list[str]:
    spread = pstdev(values) / (abs(fmean(values)) or 1)
    if spread <= 0.05:
        return []
    return [f"The metric varies by {spread:.0%} on unchanged code, so small gains need many pairs or go unseen."]


def _orders() -> Iterator[bool]:
    """Whether the candidate goes first: by lot, but once in every two pairs, so that a steady drift cancels."""
    while True:
        first = bool(randbits(1))
        yield from (first, not first)


def pairs(
    parent: Side,
    candidate: Side,
    read: ReadFigures,
    inspect: Callable[[dict[Side, Finished], int], list[Check]] | None = None,
    run_both: Callable[[int], dict[Side, Finished]] | None = None,
) -> TakePair:
    """`inspect` checks the two runs of a pair. `run_both` makes them; without it, they go one after the other."""
    orders = _orders()

    def apart(seed: int) -> dict[Side, Finished]:
        done: dict[Side, Finished] = {}
        for side in (candidate, parent) if next(orders) else (parent, candidate):
            done[side] = run(side, seed)
            if done[side].killed:
                raise side.failed("measurement_failed", "The measured command", done[side])
        return done

    def pair(names: Sequence[str], seed: int) -> Pair:
        done = (run_both or apart)(seed)
        checks = inspect(done, seed) if inspect else []
        old, new = (take(side, done[side], read).values for side in (parent, candidate))
        both = {name: (old[name], new[name]) for name in old if name in new}
        return Pair({names[0]: both.pop(names[0])}, metrics=both, checks=checks)

    return pair
