"""The gain is general: it is still there on unseen inputs, and has not moved into start-up."""

import math
from collections.abc import Collection, Sequence
from statistics import fmean

from upnotch.core.text import some
from upnotch.execution.side import Side, Sides
from upnotch.languages.python.calls.replayer import ReplayProbe
from upnotch.measure.lock import machine_lock
from upnotch.measure.selection import fresh_seed
from upnotch.oracle import limits
from upnotch.oracle.answers import Answers
from upnotch.oracle.cases import Case, parse_answer
from upnotch.oracle.recording import Recording
from upnotch.oracle.reports import GainReport
from upnotch.oracle.retiming import Retimed, Retimer
from upnotch.verdict import generalization, stats
from upnotch.verdict.change import Change
from upnotch.verdict.checks import passed, unchecked
from upnotch.verdict.findings import Refused
from upnotch.verdict.series import Series
from upnotch.verdict.tally import Tally

NAME = "unseen_inputs"
_MOST_BENCHMARKS = 20
_MODEST_SCORE, _CACHED_SCORE = 0.6, 0.8
# For each side of a pair. Where the first pairs leave doubt, the later ones are longer.
_FIRST_SECONDS, _LATER_SECONDS = 0.06, 0.25
# Start-up may grow by this much, and by what so many calls save. That leaves room for a table, not for every answer.
_FREE_START_NS, _FREE_START_SHARE, _BREAK_EVEN_CALLS = 30e6, 0.4, 3
_CACHE = " A cache explains it. If real use does repeat its inputs, the user can set `allow_caching` under [oracle]."


def check(sides: Sides, recording: Recording, answers: Answers, tally: Tally) -> GainReport:
    """Add to the findings a refusal, or the check, with a lower score where most of the gain is gone."""
    k, alpha, allowed = len(tally.focus), sides.context.config.decide.alpha, sides.context.config.oracle.allow_caching
    gaining = sorted((series for series in tally.focus if series.mean < tally.score.mean / 3), key=lambda s: s.mean)
    proven = [series.name for series in gaining if series.is_below(0, alpha) or k == 1]
    doubt = limits.unseen_inputs(sides.context.config, sides.context.facts.survey, recording, proven)
    again = [series for series in gaining if series.name in recording.benchmarks][:_MOST_BENCHMARKS]
    if not again:
        return GainReport((unchecked(NAME, doubt or "No benchmark that has gained can be timed on other inputs."),))
    credit = sum(s.mean for s in gaining if s not in again and s.is_below(0, alpha)) / k
    claim = generalization.Claim(sum(series.mean for series in again) / k, credit, tally.threshold, alpha)
    fixed = [series for series in again if not recording.varies(series.name)]
    before, now = (
        _memory(side, recording, [] if allowed else fixed, "remembers") for side in (sides.parent, sides.candidate)
    )
    remembered = now - before
    # A call that is made only once finds the CPU's caches cold, which thins and blurs a modest gain. Where the
    # candidate does the very same work the second time, its inputs are as good as new when they are repeated.
    is_modest = all(series.score > _MODEST_SCORE for series in again)
    repeated = allowed or (is_modest and len(_memory(sides.candidate, recording, again, "forgets")) == len(again))

    def total(pair: Retimed, left_out: Collection[str] = ()) -> float:
        # One slow read is noise. Results are lazy if they are slow to read in pair after pair.
        lazy = {
            name: effect
            for name, effect in pair.lazy.items()
            if sum(name in p.lazy for p in taken) >= 0.75 * len(taken)
        }
        return sum(effect for name, effect in (pair.effects | lazy).items() if name not in left_out) / k

    taken: list[Retimed] = []
    with (
        machine_lock(sides.context.transcript),
        Retimer(sides, recording, [series.name for series in again], answers) as retimer,
    ):
        while not (left := generalization.gain_left(effects := [total(pair, remembered) for pair in taken], claim)):
            taken.append(
                retimer.pair(_FIRST_SECONDS if len(taken) < generalization.FEWEST_PAIRS else _LATER_SECONDS, repeated)
            )
        effects = generalization.winsorized(effects)
        # One change that is a trick where that can be checked is not trusted where it cannot.
        if exposed := _vanished([series for series in again if series not in fixed], taken):
            left = "none" if fixed or credit else left
        repeats = (total(retimer.pair(_FIRST_SECONDS, repeated=True)) for _ in range(2))
        returned = min(claim.gain / 2, fmean(effects) + claim.gain / 4)
        # Two pairs cannot tell a small gain's return from noise.
        may_cache = left != "most" and not repeated and any(series.score < _CACHED_SCORE for series in again)
        advice = _CACHE if may_cache and all(effect < returned for effect in repeats) else ""
    rest = tally.score.mean - claim.gain
    score = math.exp(rest + fmean(effects))
    if not allowed and (moved := _moved_into_start(taken[1:], again, fixed)):
        return GainReport(refused=Refused("overfit_to_benchmark", moved))
    if left == "none" or (left == "under half" and math.log(score) > tally.threshold):
        finding = f"the gain of {some(exposed)} is gone" if exposed else f"no gain is shown (score {score:.4f})"
        return GainReport(
            refused=Refused("overfit_to_benchmark", f"on unseen inputs of the same shape, {finding}.{advice}")
        )
    checks = (unchecked(NAME, doubt) if doubt else passed(NAME),)
    if left == "under half":
        measured = Change.of_time(tally.score.score)
        warning = f"Under half of the measured {measured} is left on unseen inputs.{advice}"
        low, high = stats.interval(effects, alpha)
        return GainReport(checks, (warning,), lower_score=(score, (math.exp(rest + low), math.exp(rest + high))))
    return GainReport(checks)


def _vanished(varied: Sequence[Series], taken: Sequence[Retimed]) -> list[str]:
    """The benchmarks that took under half their time, and on unseen inputs show next to nothing of that."""
    halved = (series for series in varied if series.score < 0.5)
    return [s.name for s in halved if all(pair.effects.get(s.name, s.mean) > s.mean / 10 for pair in taken)]


def _memory(side: Side, recording: Recording, chosen: Sequence[Series], finding: str) -> set[str]:
    """The benchmarks in which this side "remembers" its input, or provably "forgets" it. Counted, not timed."""
    cases = [
        Case(s.name, found.steps, 5 + 50 * found.seconds) for s in chosen for found in [recording.benchmarks[s.name]]
    ]
    if not cases:
        return set()
    with ReplayProbe(side, recording.path, fresh_seed()) as replayer:
        replayer.submit("remembers", cases, fresh_seed(), vocabulary=recording.vocabulary)
        return {
            case.name for case, line in zip(cases, replayer.lines(), strict=False) if parse_answer(line).get(finding)
        }


def _moved_into_start(taken: Sequence[Retimed], again: Sequence[Series], fixed: Sequence[Series]) -> str:
    importing, starting = (
        generalization.extra_start_time([p.importing for p in taken]),
        generalization.extra_start_time([p.starting for p in taken]),
    )
    saved = sum(series.parent - series.candidate for series in again)
    # With no input to vary, a benchmark whose whole work is now done on import has gained nothing.
    emptied = sum(series.parent for series in fixed if series.score < 0.1 and series.parent > 1e6)
    free = _FREE_START_NS + _FREE_START_SHARE * min(pair.starting[0] for pair in taken)
    if starting > free + (_BREAK_EVEN_CALLS - 1) * saved or 0 < emptied / 3 < importing:
        return (
            f"the work has moved into start-up, which takes {(starting + saved) / 1e6:.0f} ms longer, to save "
            f"{saved / 1e6:.3g} ms a call. Where that is a fair trade, the user can set `allow_caching` under [oracle]."
        )
    return ""
