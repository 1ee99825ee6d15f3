"""Keeps luck from counting as a gain, where a run improves an estimate such as a loss.

A side is a checkout, the candidate is the proposed change, and its parent is the commit that it has to beat. The work
is the code that a candidate may edit. The survey is what the measure gave at the baseline. `verdict/luck.py` has the
rules, and this module gathers what they go by.
"""

import re
from collections.abc import Mapping, Sequence
from statistics import stdev

from msgspec.structs import replace

from upnotch import languages
from upnotch.core.errors import Refusal
from upnotch.execution.side import Side
from upnotch.judge.job import Job
from upnotch.languages.seeds import changes, places
from upnotch.languages.seeds.tokens import tokens_of
from upnotch.measure import project_texts
from upnotch.repo.git import Git
from upnotch.verdict import luck
from upnotch.verdict.checks import unchecked
from upnotch.verdict.facts import Survey
from upnotch.verdict.findings import Findings, Refused
from upnotch.verdict.series import Pair

_REASON = "overfit_to_benchmark"
_SEED_VARIABLE = "UPNOTCH_SEED"
_DRAWS = re.compile(r"(?i)rand(?:om|int|n|\b)|\b\w*rng\b|shuffle|dropout")
# These libraries may draw from the process's shared generator, with no word of it in the code that uses them.
_DRAWING_LIBRARY = re.compile(r"\b(?:torch|sklearn|keras|tensorflow|mlx)\b")
_SEEDS_SHARED = re.compile(r"(?:random\.seed|(?:torch|cuda)\.manual_seed|set[_.]seed|seed_everything|srand)\(")
# Only a file with one of these is lexed, which is slow.
_MAY_SEED = re.compile(r"(?i)seed|rand|rng|mt19937|pcg|mulberry|xorshift|lcg")
_MOST_LEXED_FILES = 30
_EARLY_RUN = "This run began before upnotch varied seeds. A new `upnotch baseline` would."


def prove(side: Side, survey: Survey) -> Survey:
    """Return the baseline's survey with whether the seed has a say, and for an estimate whether luck is ruled out."""
    # Only a number that a command prints has a stored nature.
    if survey.nature is None:
        return survey
    varies = len(set(survey.runs)) > 1
    is_offset = survey.luck == luck.SEEDS_VARIED
    work, judge = project_texts.of_work(side), project_texts.of_judge(side)
    survey = replace(survey, follows_seed=varies and (is_offset or _reads_seed(work | judge)))
    if survey.nature != "estimate" or (survey.luck and not survey.luck.has_passed):
        return survey
    check = luck.check_of(_randomness(work, judge, is_offset, varies))
    return replace(survey, luck=check, warnings=survey.warnings if check.has_passed else [*survey.warnings, check.why])


def refuse_new_seed(job: Job, source: Git) -> None:
    """Refuse a candidate that only chooses another seed. That shows in its diff, so nothing has to run."""
    if _is_estimate(job) and changes.only_moves_seeds(source, job.parent.tree, job.candidate.tree):
        raise Refusal(
            _REASON,
            "The change only sets a seed. Whatever that gains is luck, so it was not measured. Change the method, and "
            "leave the seeds as they are.",
        )


def check(job: Job, candidate: Side, taken: Sequence[Pair], findings: Findings) -> None:
    """Add the check on luck to the findings, and refuse a would-be keep whose gain one fixed stream may explain."""
    survey = job.facts.survey
    if not _is_estimate(job):
        return
    if not survey.offsets_seeds:
        findings.add(survey.luck or unchecked(luck.CHECK, _EARLY_RUN))
        return
    parents, candidates = zip(*(values for pair in taken for values in pair.benchmarks.values()), strict=True)
    is_offset = luck.SEEDS_VARIED in taken[-1].checks
    if findings.would_keep and luck.has_stopped_varying(parents, candidates):
        is_beyond_luck = luck.is_beyond_luck(parents, candidates, stdev(survey.runs))
        findings.add(luck.BEYOND_LUCK if is_beyond_luck else luck.STOPPED_VARYING)
        if not is_beyond_luck and luck.may_fix_stream(_added_code(job, candidate.context.source), is_offset):
            findings.refused = Refused(_REASON, luck.ONE_STREAM)
        return
    varies = len(set(candidates if len(candidates) > 1 else survey.runs)) > 1
    work, judge = project_texts.of_work(candidate), project_texts.of_judge(candidate)
    findings.add(luck.check_of(_randomness(work, judge, is_offset, varies)))


def _is_estimate(job: Job) -> bool:
    return languages.nature_of(job.config, job.facts.survey) == "estimate"


def _randomness(work: Mapping[str, str], judge: Mapping[str, str], is_offset: bool, varies: bool) -> luck.Randomness:
    reads_seed = _reads_seed({**work, **judge})
    # Seeds are offset in a language that has a probe, and with them those that settings and scripts pass to it.
    unwatched = languages.unwatched_suffixes()
    not_offset = {path: text for path, text in work.items() if not is_offset or path.endswith(unwatched)}
    # Where seeds cannot be offset, a generator of the work's own may well take its seed from UPNOTCH_SEED.
    own_generators = (
        [] if reads_seed and not is_offset else [path for path in work if places.has_own_generator(work[path])]
    )
    draws = any(map(_DRAWS.search, work.values()))
    may_draw = draws or any(map(_DRAWING_LIBRARY.search, work.values()))
    fixed_in_judge = _with_fixed_seed(judge) if may_draw and not (is_offset and varies) else []
    return luck.Randomness(
        is_offset,
        fixed_in_work=sorted({*_with_fixed_seed(not_offset), *own_generators}),
        fixed_in_judge=fixed_in_judge,
        shared_by_judge=[path for path in fixed_in_judge if _SEEDS_SHARED.search(judge.get(path, ""))],
        draws=draws,
        reads_seed=reads_seed,
        varies=varies,
    )


def _reads_seed(texts: Mapping[str, str]) -> bool:
    return any(_SEED_VARIABLE in text for text in texts.values())


def _with_fixed_seed(texts: Mapping[str, str]) -> list[str]:
    """Return the files that fix a seed. In one that reads UPNOTCH_SEED, that is taken to be only the default."""
    suspects = [path for path, text in texts.items() if _MAY_SEED.search(text) and _SEED_VARIABLE not in text]
    found = [path for path in suspects[:_MOST_LEXED_FILES] if changes.has_fixed_seed(tokens_of(path, texts[path]))]
    return ["`measure.command`" if path == project_texts.COMMAND else path for path in found]


def _added_code(job: Job, source: Git) -> str:
    """Return the lines that the candidate has added or changed, without their comments."""
    added: list[str] = []
    for path, entries in source.changes(job.parent.tree, job.candidate.tree).items():
        old, new = (" ".join(tokens_of(path, source.text(entry))).splitlines() for entry in entries)
        added += {*map(str.strip, new)} - {*map(str.strip, old)}
    return "\n".join(added)
