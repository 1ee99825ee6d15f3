"""Runs a measured command a few times on the unchanged code, and sums those runs up as the baseline's *survey*.

A *side* is a checkout in which the command runs. Each run gets a *seed*, a random number in UPNOTCH_SEED.
"""

from collections.abc import Callable, Iterator, Sequence
from statistics import fmean, median, pstdev

from msgspec.structs import replace

from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.measure import command, failures, signs
from upnotch.measure.figures import ReadFigures, Sample, take
from upnotch.measure.units import factor_between
from upnotch.verdict.facts import Survey

# A survey takes more runs of a command that ends within this time.
_QUICK_SECONDS = 2
_SURVEY_RUNS_IF_QUICK = 5
_SURVEY_RUNS = 3
# The user is warned if the main number's standard deviation is over this share of its mean.
_NOISY_SHARE = 0.05


def first_samples(
    side: Side,
    read: ReadFigures,
    seeds: Iterator[int],
    run: Callable[[Side, int], Finished] = command.run,
    taken: Sequence[Sample] = (),
    at_least: int = 0,
) -> list[Sample]:
    """Run the command a few times for a survey, each time with the next seed. `taken` are runs made already."""
    samples = list(taken) or [run_once(side, read, next(seeds), run)]
    wanted = _SURVEY_RUNS_IF_QUICK if samples[0].done.seconds < _QUICK_SECONDS else _SURVEY_RUNS
    while len(samples) < max(wanted, at_least):
        samples.append(_in_units_of(samples[0], run_once(side, read, next(seeds), run)))
    failures.check_steady(side, [sample.done for sample in samples])
    return [replace(sample, signs=signs.amounts(failures.signs_of(side, sample.done))) for sample in samples]


def _in_units_of(first: Sample, sample: Sample) -> Sample:
    """Convert a run's numbers to the first run's units. A tool may print "990 ms" once, and "1.01 s" the next time."""
    figures = dict(sample.figures)
    for name in figures.keys() & first.figures.keys():
        figure, unit = figures[name], first.figures[name].unit
        if figure.unit and unit and (factor := factor_between(figure.unit, unit)):
            figures[name] = replace(figure, value=figure.value * factor, unit=unit)
    return replace(sample, figures=figures)


def run_once(side: Side, read: ReadFigures, seed: int, run: Callable[[Side, int], Finished] = command.run) -> Sample:
    """Run the command once with this seed, and read its numbers."""
    return replace(take(side, run(side, seed), read), seed=seed)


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
    if code := samples[0].done.code:
        warnings.append(f"The command exits with {code} in every run, so that is taken as normal.")
    return Survey(
        unit=units.get(main, "ns"),
        values={main: median(values[main])},
        runs=values[main],
        observations=[sample.observation for sample in samples],
        metrics={name: median(values[name]) for name in others},
        exact=exact,
        single=sorted(name for name in values if all(sample.figures[name].is_single for sample in samples)),
        units=units,
        sources={name: figure.source for name, figure in first.items() if figure.source},
        exit_code=samples[0].done.code,
        signs=signs.most([sample.signs for sample in samples]),
        ranks={name: max(sample.figures[name].rank for sample in samples if name in sample.figures) for name in units},
        warnings=warnings,
    )


def _spread_warning(values: Sequence[float]) -> list[str]:
    spread = pstdev(values) / (abs(fmean(values)) or 1)
    if spread <= _NOISY_SHARE:
        return []
    return [f"The metric varies by {spread:.0%} on unchanged code, so small gains need many pairs or go unseen."]
