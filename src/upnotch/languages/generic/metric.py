"""Any number that a command prints."""

import contextlib
from collections.abc import Iterator

from upnotch.core.text import quote, some
from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.languages.kind import Measuring
from upnotch.measure import command, reader
from upnotch.measure.selection import fresh_seed
from upnotch.verdict.facts import Survey
from upnotch.verdict.series import TakePair

_UNNAMED = "metric"


def _read(side: Side, done: Finished) -> dict[str, command.Figure]:
    measure = side.config.measure
    if done.truncated:
        raise reader.UnreadableError("The command printed more than 8 MB. Send its other output to a file.")
    output = f"{done.stderr}\n{done.stdout}"
    # Where the config names no metric, the baseline has settled which one it is.
    name = measure.metric or next(iter(side.facts.survey.values), "")
    if not name and not measure.pattern:
        named = [name for name in reader.metric_lines(output) if name not in side.config.guards]
        if len(named) > 1:
            raise reader.UnreadableError(f"The command prints several metrics: {some(named)}. Name one with `metric`.")
        # Beside a number that stands alone, "warning: 3 files skipped" on stderr is only a remark.
        name = named[0] if named else "" if len(reader.bare(done.stdout)) == 1 else reader.only_label(output)
    name = name or _UNNAMED
    if measure.pattern:
        matches, wanted = reader.by_pattern(output, measure.pattern), f"nothing that matches {measure.pattern!r}"
    else:
        matches = reader.by_name(output, name)
        wanted = f"no `METRIC {name}=number` or `{name}: number` line, and not a single number"
    alone = not matches and not measure.pattern
    if alone:
        matches = reader.bare(done.stdout)
        if len(matches) > 1 and not side.facts.survey.values:
            matches = []
    if not matches:
        shown = f". Its output ends:{quote(done.output)}" if done.output else ". In fact it printed nothing."
        raise reader.UnreadableError(f"The command printed {wanted}{shown}")
    return {name: command.printed_figure(side, name, matches, alone)}


def survey(side: Side) -> Survey:
    return command.survey(command.first_samples(side, _read, iter(fresh_seed, None)), can_be_exact=True)


@contextlib.contextmanager
def sampler(parent: Side, candidate: Side) -> Iterator[TakePair]:
    yield command.pairs(parent, candidate, _read)


MEASURING = Measuring(survey, sampler)
