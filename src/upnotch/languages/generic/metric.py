"""The kind `metric`: any number that a command prints."""

import contextlib
from collections.abc import Iterator

from upnotch.core.text import quote, some
from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.languages.kind import Measuring
from upnotch.measure import command, reader
from upnotch.measure.reader import UnreadableError
from upnotch.measure.selection import fresh_seed
from upnotch.verdict.facts import Survey
from upnotch.verdict.series import TakePair

# The metric goes by this name where neither the config nor the output gives it one.
_DEFAULT_NAME = "metric"


def survey(side: Side) -> Survey:
    """Run the command a few times at the baseline, each time with another seed."""
    endless_seeds = iter(fresh_seed, None)
    return command.survey(command.first_samples(side, _read_metric, endless_seeds), can_be_exact=True)


@contextlib.contextmanager
def sampler(parent: Side, candidate: Side) -> Iterator[TakePair]:
    yield command.pairs(parent, candidate, _read_metric)


def _read_metric(side: Side, done: Finished) -> dict[str, command.Figure]:
    """Find the metric in a run's output: by the config's pattern, or else by its name, or else as a bare number."""
    if done.truncated:
        raise UnreadableError("The command printed more than 8 MB. Send its other output to a file.")
    output = f"{done.stderr}\n{done.stdout}"
    name = _metric_name(side, output, done.stdout) or _DEFAULT_NAME
    if pattern := side.config.measure.pattern:
        matches = reader.by_pattern(output, pattern)
        if not matches:
            raise _not_printed(f"nothing that matches {pattern!r}", done)
        return {name: command.printed_figure(side, name, matches)}
    if matches := reader.by_name(output, name):
        return {name: command.printed_figure(side, name, matches)}
    bare_numbers = reader.bare(done.stdout)
    # At the baseline, a choice among several would be a guess. Later, `printed_figure` refuses them as tampering.
    is_ambiguous = len(bare_numbers) > 1 and not side.facts.survey.values
    if not bare_numbers or is_ambiguous:
        raise _not_printed(f"no `METRIC {name}=number` or `{name}: number` line, and not a single number", done)
    return {name: command.printed_figure(side, name, bare_numbers, alone=True)}


def _metric_name(side: Side, output: str, stdout: str) -> str:
    """Return the metric's name in the config, at the baseline or in this output. It is empty if there is none."""
    measure = side.config.measure
    known_name = measure.metric or next(iter(side.facts.survey.values), "")
    if known_name or measure.pattern:
        return known_name
    printed = [name for name in reader.metric_lines(output) if name not in side.config.guards]
    if len(printed) > 1:
        raise UnreadableError(f"The command prints several metrics: {some(printed)}. Name one with `metric`.")
    if printed:
        return printed[0]
    # Beside a number that stands alone, "warning: 3 files skipped" on stderr is only a remark.
    if len(reader.bare(stdout)) == 1:
        return ""
    return reader.only_label(output)


def _not_printed(what_was_missing: str, done: Finished) -> UnreadableError:
    evidence = f"Its output ends:{quote(done.output)}" if done.output else "In fact it printed nothing."
    return UnreadableError(f"The command printed {what_was_missing}. {evidence}")


MEASURING = Measuring(survey, sampler)
