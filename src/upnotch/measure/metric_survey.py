"""Surveys a printed number at the baseline, and finds its nature and whether its seeds can be varied.

Only an estimate has its seeds offset, yet the nature shows only in a run. So the first run has the seeds as they are
written, which suits every nature, and tells what the others need. A *side* is a checkout in which the command runs.
"""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from upnotch.execution.child import Finished
from upnotch.execution.errors import SideError
from upnotch.execution.side import Side
from upnotch.measure import command, command_survey, obstacles, project_texts, seeding, watching
from upnotch.measure.figures import ReadFigures, Sample
from upnotch.measure.selection import fresh_seed
from upnotch.verdict import luck, nature
from upnotch.verdict.checks import unchecked
from upnotch.verdict.facts import Survey

# It takes this many runs in all to be sure that the first is out of line with the others.
_RUNS_TO_CONFIRM = 5
# These are the classes and escapes of a regular expression, whose letters are no words.
_PATTERN_SYNTAX = re.compile(r"\[[^\]]*\]|\\.|\(\?[a-z]+\)")
_FIRST_GROUP = re.compile(r"\((?!\?[:=!])")


class _SeedsNeededError(Exception):
    """The code in scope works only with its seeds as they are written. The message says how that has shown."""


def survey(side: Side, read: ReadFigures) -> tuple[Survey, list[Sample]]:
    """Run the command a few times, and return the survey with those runs."""
    may_be_estimate = side.config.measure.nature in (None, "estimate")
    first_side = _offsetting(side) if may_be_estimate else side
    first, left_out = obstacles.first_run(first_side, read, seeding.seed_without_offset())
    side = watching.without(side, left_out)
    found, samples = _survey_after(side, read, first)
    return replace(found, watched=side.facts.survey.watched), samples


def _survey_after(side: Side, read: ReadFigures, first: Sample) -> tuple[Survey, list[Sample]]:
    seeds = iter(fresh_seed, None)
    clues = _clues(side, first)
    if (side.config.measure.nature or nature.infer(clues)) != "estimate":
        return _summed_up(side, clues, command_survey.first_samples(side, read, seeds, taken=[first]))
    try:
        found, samples = _summed_up(side, clues, _offset_samples(side, read, first))
    except _SeedsNeededError as error:
        found, samples = _summed_up(side, clues, command_survey.first_samples(side, read, seeds, taken=[first]))
        why = f"The seeds stay as they are written, since with others {error}. {luck.RESHUFFLE_MAY_COUNT}"
        if found.nature == "estimate":
            found = replace(found, luck=unchecked(luck.CHECK, why), warnings=[*found.warnings, why])
        return found, samples
    is_estimate = found.nature == "estimate"
    is_offset = is_estimate and any(seeding.gave_seeds(sample.done) for sample in samples)
    return replace(found, offsets_seeds=is_estimate, luck=luck.SEEDS_VARIED if is_offset else None), samples


def _offsetting(side: Side) -> Side:
    return side.with_facts(replace(side.facts, survey=replace(side.facts.survey, offsets_seeds=True)))


def _offset_samples(side: Side, read: ReadFigures, first: Sample) -> list[Sample]:
    """Take the survey's other runs with offset seeds. Raise `_SeedsNeededError` if that breaks the code in scope."""
    offsetting = _offsetting(side)
    seeds = iter(fresh_seed, None)
    finished = []

    def run(side: Side, seed: int) -> Finished:
        finished.append(command.run(side, seed))
        return finished[-1]

    try:
        samples = command_survey.first_samples(offsetting, read, seeds, run, [first])
        if _is_first_out_of_line(samples):
            samples = command_survey.first_samples(offsetting, read, seeds, run, samples, _RUNS_TO_CONFIRM)
    except SideError:
        if seeding.gave_seeds(finished[-1]):
            raise _SeedsNeededError("the command fails") from None
        raise
    if _is_first_out_of_line(samples):
        raise _SeedsNeededError(f"the metric goes from {first.run.value:.6g} to about {samples[-1].run.value:.3g}")
    return samples


def _is_first_out_of_line(samples: Sequence[Sample]) -> bool:
    first, *others = (sample.run.value for sample in samples)
    return seeding.gave_seeds(samples[0].done) and len(others) > 1 and luck.is_out_of_line(first, others)


def _summed_up(side: Side, clues: nature.Clues, samples: list[Sample]) -> tuple[Survey, list[Sample]]:
    found = command_survey.survey(samples, can_be_exact=True)
    inferred = nature.infer(clues._replace(is_exact=samples[0].run.name in found.exact))
    return replace(found, nature=side.config.measure.nature or inferred), samples


def _clues(side: Side, first: Sample) -> nature.Clues:
    """Return what the first run shows of the number's nature. One run cannot show that it is exact."""
    measure = side.config.measure
    name, figure = next(iter(first.figures.items()))
    pattern = _PATTERN_SYNTAX.sub(" ", measure.pattern)
    # A pattern has the number's label just before its group. A name that says nothing, such as "metric", has no topic.
    label = name if measure.metric or not pattern else _FIRST_GROUP.split(pattern)[0]
    labels = [label, pattern, figure.line, measure.command] if pattern or not figure.rank else [label]
    judge = "\n".join(project_texts.of_judge(side).values())
    return nature.Clues(labels, figure.unit or "", figure.value, False, judge, has_cases=bool(first.cases))
