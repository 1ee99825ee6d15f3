"""Measures any number that a command prints, for `measure.kind = "metric"`.

A *side* is one checkout: the candidate change, or the parent that it has to beat. `survey` runs the command on the
unchanged code (the *baseline*), and its result is later found in `side.facts.survey`. `sampler` takes *pairs*, each one
run on both sides.
"""

import contextlib
from collections.abc import Iterator

from msgspec.structs import replace

from upnotch.core.text import quote
from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.languages.kind import Measuring
from upnotch.measure import (
    cases,
    command,
    failures,
    metric_survey,
    naming,
    no_findings,
    pattern,
    places,
    reader,
    watching,
)
from upnotch.measure.figures import Figure, chosen_figure, output_of, printed_figure
from upnotch.measure.reader import UnreadableError
from upnotch.verdict.facts import Survey
from upnotch.verdict.series import TakePair

# The metric goes by this name where neither the config nor the output gives it one.
_DEFAULT_NAME = "metric"


def survey(side: Side) -> Survey:
    """Run the command a few times at the baseline, each time with another seed.

    The command finds the seed, a random number, in UPNOTCH_SEED. A number that is the same under every seed is
    later compared without statistics.
    """
    found, samples = metric_survey.survey(side, _read_metric)
    return watching.learn(side, found, [sample.run for sample in samples])


@contextlib.contextmanager
def sampler(parent: Side, candidate: Side) -> Iterator[TakePair]:
    """Yield the function that takes one pair, with one side after the other."""
    yield command.pairs(parent, candidate, _read_metric)


def first_reading(side: Side, done: Finished) -> tuple[str, Figure]:
    """Return the metric's name and its figure in one run, as `baseline` will read them. `init` shows them.

    It raises `SideError` if the command has failed, and `UnreadableError`, with any `candidates`, if it has printed no
    clear number. The name is "metric" where neither the config nor the output gives one.
    """
    failures.check_ending(side, done)
    try:
        return next(iter(_read_metric(side, done).items()))
    except UnreadableError as error:
        if done.ok or error.candidates:
            raise
        raise side.failed("measurement_failed", "The measured command", done, f" {error}") from None


def _read_metric(side: Side, done: Finished) -> dict[str, Figure]:
    """Return the metric in a run's output, under its name."""
    if done.truncated:
        raise UnreadableError("The command printed more than 8 MB. Send its other output to a file.")
    output = output_of(done)
    stdout = cases.without_cases(done.stdout)
    measure = side.config.measure
    name = measure.metric or next(iter(side.facts.survey.values), "")
    if not name and not measure.pattern:
        name = naming.only_name(output, stdout, side.config.guards)
    name = name or _DEFAULT_NAME
    figure = _printed(side, name, output, stdout) or _none_found(side, name, done, output)
    if not figure:
        raise _not_printed(side, name, done, output)
    failures.check_value(side, done, name, figure.value, figure.unit or "", figure.line)
    if figure.source and not side.facts.survey.values and _counts_findings(side, name, figure.unit or ""):
        figure = replace(figure, source=replace(figure.source, successes=no_findings.success_lines(output)))
    return {name: figure}


def _printed(side: Side, name: str, output: str, stdout: str) -> Figure | None:
    """Find the metric by the config's pattern, or else by its name, or else as a bare number."""
    survey = side.facts.survey
    known = survey.sources.get(name)
    if expression := side.config.measure.pattern:
        found = pattern.find(output, expression, survey.unit, known.shape if known else None)
        if survey.values and not known and not survey.unit:
            # An earlier release has read the baseline's number without its unit.
            found = [pattern.without_unit(place) for place in found]
        return chosen_figure(side, name, output, found)
    found = places.named(output, name)
    counted = no_findings.count_pattern(name)
    is_labelled = any(place.match.rank for place in found)
    counts = pattern.find(output, counted, "", known.shape if known else None) if counted else []
    if counts and not is_labelled:
        # The word after such a count is its name, and so no unit.
        return chosen_figure(side, name, output, [pattern.without_unit(place) for place in counts])
    # These are the lines of an output in which every line starts with a number.
    bare_numbers = reader.bare(stdout)
    if known or not bare_numbers or is_labelled:
        return chosen_figure(side, name, output, found)
    if bare_numbers[-1].line.split()[1:] == ["total"] and name not in survey.single:
        # `wc` and `du -c` sum up their lines.
        return replace(printed_figure(side, name, bare_numbers[-1:]), is_single=False)
    # At the baseline, a choice among several would be a guess. Later, `printed_figure` refuses a candidate for them.
    is_ambiguous = len(bare_numbers) > 1 and not survey.values
    if is_ambiguous:
        return None
    try:
        return printed_figure(side, name, bare_numbers, alone=True)
    except UnreadableError as error:
        if survey.values:
            raise
        raise UnreadableError(f"{error}\n{naming.advice([], stdout)}") from None


def _counts_findings(side: Side, name: str, unit: str) -> bool:
    measure = side.config.measure
    may_be_count = measure.direction == "lower" and measure.nature in (None, "count")
    return may_be_count and no_findings.is_counted_in(f"{name} {measure.pattern} {unit}")


def _none_found(side: Side, name: str, done: Finished, output: str) -> Figure | None:
    """Return 0 if the metric is a count of findings, and the tool has ended well with a line of success instead."""
    survey = side.facts.survey
    known = survey.sources.get(name)
    is_whole = all(float(value).is_integer() for value in survey.runs)
    if not (done.ok and known and known.shape != "METRIC" and is_whole and _counts_findings(side, name, survey.unit)):
        return None
    line = no_findings.success_line(output, known.successes)
    return Figure(0, survey.unit, line=line) if line else None


def _not_printed(side: Side, name: str, done: Finished, output: str) -> UnreadableError:
    """Return the error for a run without the metric. At the baseline it says which line of config would find one."""
    measure = side.config.measure
    missing = f"no `METRIC {name}=number` or `{name}: number` line, and not a single number"
    if measure.pattern:
        missing = f"nothing that matches {measure.pattern!r}"
    evidence = f"Its output ends:{quote(done.output)}" if done.output else "In fact it printed nothing."
    message = f"The command printed {missing}. {evidence}"
    if side.facts.survey.values:
        return UnreadableError(message)
    candidates = [] if measure.pattern else places.names(output)
    if not measure.metric and not measure.pattern and any(map(str.isdigit, output)):
        message = f"Nothing says which of the command's numbers is the metric. {evidence}"
    return UnreadableError(f"{message}\n{naming.advice(candidates, output if done.output else '')}", candidates)


MEASURING = Measuring(survey, sampler, read_alone=_read_metric, first_reading=first_reading)
