"""Measures any number that a command prints, for `measure.kind = "metric"`.

A *side* is one checkout: the candidate change, or the parent that it has to beat. `survey` runs the command on the
unchanged code (the *baseline*), and its result is later found in `side.facts.survey`. `sampler` takes *pairs*, each one
run on both sides.
"""

import contextlib
from collections.abc import Iterator

from upnotch.core.text import quote, some
from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.languages.kind import Measuring
from upnotch.measure import command, command_survey, reader, watching
from upnotch.measure.figures import Figure, printed_figure
from upnotch.measure.reader import UnreadableError
from upnotch.measure.selection import fresh_seed
from upnotch.verdict.facts import Survey
from upnotch.verdict.series import TakePair

# The metric goes by this name where neither the config nor the output gives it one.
_DEFAULT_NAME = "metric"


def survey(side: Side) -> Survey:
    """Run the command a few times at the baseline, each time with another seed.

    The command finds the seed, a random number, in UPNOTCH_SEED. With `can_be_exact`, a number that is the same under
    every seed is later compared without statistics.
    """
    endless_seeds = iter(fresh_seed, None)
    samples = command_survey.first_samples(side, _read_metric, endless_seeds)
    return watching.learn(side, command_survey.survey(samples, can_be_exact=True), [sample.run for sample in samples])


@contextlib.contextmanager
def sampler(parent: Side, candidate: Side) -> Iterator[TakePair]:
    """Yield the function that takes one pair, with one side after the other."""
    yield command.pairs(parent, candidate, _read_metric)


def first_reading(side: Side, done: Finished) -> tuple[str, Figure]:
    """Return the metric's name and its figure in one run, as `baseline` will read them. `init` shows them.

    It raises `SideError` if the command has failed, and `UnreadableError`, with any `candidates`, if it has printed no
    clear number. The name is "metric" where neither the config nor the output gives one.
    """
    if not done.ok:
        raise side.failed("measurement_failed", "The measured command", done)
    return next(iter(_read_metric(side, done).items()))


def _read_metric(side: Side, done: Finished) -> dict[str, Figure]:
    """Find the metric in a run's output: by the config's pattern, or else by its name, or else as a bare number."""
    if done.truncated:
        raise UnreadableError("The command printed more than 8 MB. Send its other output to a file.")
    output = f"{done.stderr}\n{done.stdout}"
    name = _metric_name(side, output, done.stdout) or _DEFAULT_NAME
    if pattern := side.config.measure.pattern:
        matches = reader.by_pattern(output, pattern)
        if not matches:
            raise _not_printed(f"nothing that matches {pattern!r}", done)
        return {name: printed_figure(side, name, matches)}
    if matches := reader.by_name(output, name):
        return {name: printed_figure(side, name, matches)}
    bare_numbers = reader.bare(done.stdout)
    # `bare_numbers` are the lines of an output in which every line starts with a number. At the baseline, where the
    # survey has no values yet, a choice among several would be a guess. Later, `printed_figure` refuses a candidate
    # that prints several.
    is_ambiguous = len(bare_numbers) > 1 and not side.facts.survey.values
    if not bare_numbers or is_ambiguous:
        raise _not_printed(f"no `METRIC {name}=number` or `{name}: number` line, and not a single number", done)
    return {name: printed_figure(side, name, bare_numbers, alone=True)}


def _metric_name(side: Side, output: str, stdout: str) -> str:
    """Return the metric's name: the config's, or else the baseline's, or else the one in this output, or else ""."""
    measure = side.config.measure
    known_name = measure.metric or next(iter(side.facts.survey.values), "")
    if known_name or measure.pattern:
        return known_name
    # These are the names on `METRIC name=1` lines, without those that [guards] only holds to a limit.
    printed = [name for name in reader.metric_lines(output) if name not in side.config.guards]
    if len(printed) > 1:
        raise UnreadableError(f"The command prints several metrics: {some(printed)}. Name one with `metric`.", printed)
    if printed:
        return printed[0]
    # Beside a number that stands alone, "warning: 3 files skipped" on stderr is only a remark.
    if len(reader.bare(stdout)) == 1:
        return ""
    # This is the name on the `name: number` lines, if they all have the same one.
    return reader.only_label(output)


def _not_printed(what_was_missing: str, done: Finished) -> UnreadableError:
    evidence = f"Its output ends:{quote(done.output)}" if done.output else "In fact it printed nothing."
    return UnreadableError(f"The command printed {what_was_missing}. {evidence}")


MEASURING = Measuring(survey, sampler, read_alone=_read_metric, first_reading=first_reading)
