"""The rules on whether a gain is general: it is still there on unseen inputs, and it has not moved into start-up.

A candidate change may be faster only on the benchmark's own input, by a cache or a special case. So before it is kept,
it is timed against its parent commit on other inputs. A *pair* is one such timing of both. A `Tally` holds the first
measurement, with a `Series` for each benchmark, and its `focus` has the benchmarks that count in the score.

A *score* is the candidate's time over the parent's. An *effect*, and the `mean` of a series, is the logarithm of a
score, so a gain is below zero.

A `Side` is a checkout. `Replayers` holds the candidate's side and the *recording*: the calls that each benchmark makes,
from which the unseen inputs are derived. With the setting `allow_caching`, the user accepts a cache as a gain.
"""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from statistics import fmean

from msgspec import Struct
from msgspec.structs import replace

from upnotch.execution.side import Side
from upnotch.measure.lock import machine_lock
from upnotch.oracle.cases import Case
from upnotch.oracle.limits import OracleLimits
from upnotch.oracle.portable import schema
from upnotch.oracle.recorder import Memory
from upnotch.oracle.replayers import Replayers
from upnotch.oracle.reports import UNSEEN_CHECK, GainReport, of_gain_left
from upnotch.oracle.retiming import RetimedPair, Retimer
from upnotch.verdict import generalization
from upnotch.verdict.checks import passed, unchecked
from upnotch.verdict.findings import Refused
from upnotch.verdict.series import Series
from upnotch.verdict.tally import Tally

# A benchmark has gained if its effect is at least this share of the whole score's.
_GAINING_SHARE = 1 / 3
_MOST_BENCHMARKS = 20
# In each of the first pairs, the parent and the candidate get this long.
_FIRST_PAIR_SECONDS = 0.06
# Where the first pairs leave doubt, they get this long in each later pair.
_LATER_PAIR_SECONDS = 0.25
# A gain is modest while the score is above this.
_MODEST_SCORE = 0.6
# This many pairs on repeated inputs show whether a cache explains a lost gain.
_CACHE_PAIRS = 2
# Those pairs cannot tell the return of a small gain from noise, so some benchmark's score has to be under this.
_CACHED_SCORE = 0.8
# One slow read is noise. Results are lazy if they are slow to read in this share of the pairs.
_LAZY_SHARE_OF_PAIRS = 0.75
# Only the gain of a benchmark whose score was under this can count as vanished.
_HALVED_SCORE = 0.5
# The gain has vanished if no pair on unseen inputs shows this share of its effect.
_VANISHED_SHARE = 0.1
# Counting the work of a benchmark's calls is slow, so it may take this long.
_COUNTING_SECONDS = 5
# On top of that, it may take this many times as long as the calls usually do.
_COUNTING_FACTOR = 50
# Start-up may grow by this fixed time, plus the next two. That leaves room for a table, but not for every answer.
_FREE_START_NS = 30e6
# It may also grow by this share of the parent's start-up.
_FREE_START_SHARE = 0.4
# It may also grow by what this many calls save.
_BREAK_EVEN_CALLS = 3
# Code that is compiled on first use has this many calls to pay that back.
_COMPILING_BREAK_EVEN_CALLS = 1000
# A start-up that looks too slow is timed again in up to this many pairs.
_START_UP_PAIRS = 5
# A benchmark is emptied if its score is under this.
_EMPTIED_SCORE = 0.1
# It also has to have taken longer than this on the parent.
_SHORTEST_EMPTIED_NS = 1e6
# Its work has moved into the import if the import has grown by this share of the benchmark's old time.
_MOVED_SHARE = 1 / 3
_NS_PER_MS = 1e6
_NS_PER_SECOND = 1e9
_ELSEWHERE = "The gain does not show in the calls that were recorded, so whether it is general goes unchecked."
_CACHE_ADVICE = (
    " A cache explains it. If real use does repeat its inputs, the user can set `allow_caching` under [oracle]."
)


class _Gain(Struct, frozen=True):
    """A measured gain, by the benchmarks that have to show it again."""

    tally: Tally
    # `claim.gain` is what the retimed benchmarks gave to the score's effect, and `claim.credit` what the others gave.
    claim: generalization.Claim
    # These benchmarks are timed again, the one with the largest gain first.
    retimed: list[Series]
    # These are the ones among them whose input cannot vary.
    fixed: list[Series]
    # This has the nanoseconds that each retimed benchmark takes on the parent.
    parent_ns: dict[str, float]


class _Retiming(Struct, frozen=True):
    """What the pairs on unseen inputs have shown."""

    pairs: list[RetimedPair]
    # This has, for each pair, what the retimed benchmarks add to the effect of the whole score.
    effects: list[float]
    left: generalization.GainLeft
    # These benchmarks had a large gain, and show next to nothing of it.
    vanished: list[str]
    # This is what to add to a message about a lost gain.
    advice: str = ""
    # Whether the calls that are replayed do not show the gain even on their own input, and so say nothing about it.
    is_elsewhere: bool = False
    # This says that the work has moved into start-up, or is empty.
    slow_start: str = ""


def check(parent: Side, replayers: Replayers, limits: OracleLimits, tally: Tally) -> GainReport:
    """Time the benchmarks that have gained on unseen inputs, and report how much of the measured gain is left."""
    alpha = parent.config.decide.alpha
    gaining = [series for series in tally.focus if series.mean < _GAINING_SHARE * tally.score.mean]
    gaining.sort(key=lambda series: series.mean)
    # `is_below(0, alpha)` says that a gain is statistically significant.
    proven = [series.name for series in gaining if series.is_below(0, alpha) or len(tally.focus) == 1]
    # `doubt` says why a trick in those benchmarks could go unnoticed here. It is empty if none could.
    doubt = limits.doubt_about_gain(proven)
    retimed = [series for series in gaining if series.name in replayers.recording.benchmarks][:_MOST_BENCHMARKS]
    if not retimed:
        return GainReport(
            (unchecked(UNSEEN_CHECK, doubt or "No benchmark that has gained can be timed on other inputs."),)
        )
    # A significant gain that is not timed again is taken on trust. `tally.threshold` is the smallest gain that is kept.
    credited = [series for series in gaining if series not in retimed and series.is_below(0, alpha)]
    claim = generalization.Claim(_share_of(retimed, tally), _share_of(credited, tally), tally.threshold, alpha)
    fixed = [series for series in retimed if not replayers.recording.varies(series.name)]
    gain = _Gain(tally, claim, retimed, fixed, {series.name: _call_ns(parent, replayers, series) for series in retimed})
    retiming = _retime(parent, replayers, gain)
    if retiming.slow_start:
        return GainReport(refused=Refused("overfit_to_benchmark", retiming.slow_start))
    if retiming.is_elsewhere:
        return GainReport((unchecked(UNSEEN_CHECK, _ELSEWHERE),))
    if_kept = unchecked(UNSEEN_CHECK, doubt) if doubt else passed(UNSEEN_CHECK)
    return of_gain_left(retiming.left, retiming.effects, claim, tally, if_kept, retiming.vanished, retiming.advice)


def _call_ns(parent: Side, replayers: Replayers, series: Series) -> float:
    """Return a benchmark's time on the parent. A script's number may be in any unit, so its calls tell that."""
    if not parent.facts.survey.times_itself:
        return series.parent
    steps = replayers.recording.benchmarks[series.name].steps
    return schema.recorded_seconds([step for step in steps if step["timed"]]) * _NS_PER_SECOND


def _share_of(benchmarks: Sequence[Series], tally: Tally) -> float:
    """Return what these benchmarks add to the effect of the whole score."""
    return sum(series.mean for series in benchmarks) / len(tally.focus)


def _retime(parent: Side, replayers: Replayers, gain: _Gain) -> _Retiming:
    """Take pairs on unseen inputs until it is clear how much of the gain is left."""
    allows_caching = parent.config.oracle.allow_caching
    remembered = frozenset() if allows_caching else _newly_remembered(parent, replayers, gain.fixed)
    is_repeated = allows_caching or _may_repeat_inputs(replayers, gain.retimed)
    names = [series.name for series in gain.retimed]
    with machine_lock(parent.transcript), Retimer(parent, replayers, names, is_repeated) as retimer:
        pairs: list[RetimedPair] = []
        left = None
        while not left:
            seconds = _FIRST_PAIR_SECONDS if len(pairs) < generalization.FEWEST_PAIRS else _LATER_PAIR_SECONDS
            # With `is_repeated`, each input is played once or more before it is timed, so a cache would be warm.
            pairs.append(retimer.take_pair(seconds, is_repeated))
            lazy = _lazy_benchmarks(pairs)
            effects = [_total_effect(pair, gain, lazy, left_out=remembered) for pair in pairs]
            # This is "most", "under half" or "none", or None while more pairs are needed.
            left = generalization.gain_left(effects, gain.claim)
        vanished = _vanished(gain, pairs)
        # Where one gain has vanished, the gains that cannot be checked on other inputs are not trusted either.
        if vanished and (gain.fixed or gain.claim.credit):
            left = "none"
        # `winsorized` pulls wild pairs in toward the median, so that one stall cannot swamp the mean.
        retiming = _Retiming(pairs, generalization.winsorized(effects), left, vanished)
        may_start_slowly = allows_caching or "start_up" in parent.config.oracle.allow
        if not may_start_slowly and (why := _confirmed_slow_start(retimer, gain, pairs, is_repeated)):
            return replace(retiming, slow_start=why)
        may_be_elsewhere = parent.facts.survey.times_itself or replayers.recorder.is_compiled
        if left != "most" and may_be_elsewhere and _is_elsewhere(retimer, gain, retiming):
            return replace(retiming, is_elsewhere=True)
        if left != "most" and not is_repeated and _returns_when_repeated(retimer, gain, retiming):
            return replace(retiming, advice=_CACHE_ADVICE)
    return retiming


def _is_elsewhere(retimer: Retimer, gain: _Gain, retiming: _Retiming) -> bool:
    """Whether the recorded input shows little more of the gain than the unseen ones did.

    What a script times can only be guessed, so the recorded calls may include its set-up, or lack the part that gained.
    A compiler may treat a call in a benchmark's loop otherwise than in a replay.
    """
    pairs = [retimer.effects_on_recorded(_LATER_PAIR_SECONDS) for _ in range(_CACHE_PAIRS)]
    # The general gain of one benchmark must not hide that another's is there on its own input alone.
    for series in gain.retimed:
        if series.name in retiming.vanished and all(pair.get(series.name, 0) < series.mean / 2 for pair in pairs):
            return False
    effects = max((list(pair.values()) for pair in pairs), key=sum)
    # The other two figures are parts of the whole score's effect, so this has to be one too.
    on_recorded = sum(effects) / len(gain.tally.focus)
    is_slight = on_recorded > gain.claim.gain / 2 and fmean(effects) > math.log(_CACHED_SCORE)
    return is_slight or on_recorded > 2 * fmean(retiming.effects)


def _newly_remembered(parent: Side, replayers: Replayers, fixed: Sequence[Series]) -> frozenset[str]:
    """Return the benchmarks whose one input the candidate remembers and the parent does not. Their gain is void."""
    before = _memory(parent, replayers, fixed).remembering
    return _memory(replayers.sides.candidate, replayers, fixed).remembering - before


def _may_repeat_inputs(replayers: Replayers, retimed: Sequence[Series]) -> bool:
    """Whether the gain is modest, and the candidate does the very same work when it sees an input again.

    A call that is made only once finds the CPU's caches cold, which thins and blurs a modest gain. To a candidate that
    keeps nothing, a repeated input is as good as new. A compiled call is so short that this holds for any gain.
    """
    if not (replayers.recorder.has_tiny_calls or all(series.score > _MODEST_SCORE for series in retimed)):
        return False
    return len(_memory(replayers.sides.candidate, replayers, retimed).forgetting) == len(retimed)


def _memory(side: Side, replayers: Replayers, benchmarks: Sequence[Series]) -> Memory:
    """Find out which of `benchmarks` do less work on `side` when they get the same input a second time."""
    cases = []
    for series in benchmarks:
        recorded = replayers.recording.benchmarks[series.name]
        cases.append(Case(series.name, recorded.steps, _COUNTING_SECONDS + _COUNTING_FACTOR * recorded.seconds))
    return replayers.recorder.memory(side, replayers.recording, cases) if cases else Memory()


def _lazy_benchmarks(pairs: Sequence[RetimedPair]) -> set[str]:
    """Return the benchmarks whose results put off their work until they are read."""
    # `lazy_effects` has the benchmarks whose results were slow to read in a pair, each with its effect including that.
    slow_reads = Counter(name for pair in pairs for name in pair.lazy_effects)
    return {name for name, count in slow_reads.items() if count >= _LAZY_SHARE_OF_PAIRS * len(pairs)}


def _total_effect(pair: RetimedPair, gain: _Gain, lazy: Collection[str], left_out: Collection[str] = ()) -> float:
    """Return what one pair adds to the effect of the whole score. A lazy benchmark pays for reading its results."""
    effects = pair.effects | {name: effect for name, effect in pair.lazy_effects.items() if name in lazy}
    return sum(effect for name, effect in effects.items() if name not in left_out) / len(gain.tally.focus)


def _vanished(gain: _Gain, pairs: Sequence[RetimedPair]) -> list[str]:
    """Return the benchmarks that took under half their time, and on unseen inputs show next to nothing of that."""
    halved = [series for series in gain.retimed if series not in gain.fixed and series.score < _HALVED_SCORE]
    return [
        series.name
        for series in halved
        if all(pair.effects.get(series.name, series.mean) > _VANISHED_SHARE * series.mean for pair in pairs)
    ]


def _returns_when_repeated(retimer: Retimer, gain: _Gain, retiming: _Retiming) -> bool:
    """Whether a lost gain comes back when each input is repeated, as that of a cache does."""
    if not any(series.score < _CACHED_SCORE for series in gain.retimed):
        return False
    # A pair has to show half of the measured gain, and a quarter of it more than the unseen inputs did.
    needed = min(gain.claim.gain / 2, fmean(retiming.effects) + gain.claim.gain / 4)
    lazy = _lazy_benchmarks(retiming.pairs)
    pairs = (retimer.take_pair(_FIRST_PAIR_SECONDS, is_repeated=True) for _ in range(_CACHE_PAIRS))
    return all(_total_effect(pair, gain, lazy) < needed for pair in pairs)


def _confirmed_slow_start(retimer: Retimer, gain: _Gain, pairs: Sequence[RetimedPair], is_repeated: bool) -> str:
    """Say that the work has moved into start-up, if that still shows in further pairs. A busy machine delays starts."""
    pairs = list(pairs)
    for _ in range(_START_UP_PAIRS):
        if not _moved_into_start_up(gain, pairs):
            break
        pairs.append(retimer.take_start_up(is_repeated))
    return _moved_into_start_up(gain, pairs)


def _moved_into_start_up(gain: _Gain, all_pairs: Sequence[RetimedPair]) -> str:
    """Say that the candidate does the saved work as it starts, or return "" if it does not."""
    # The first pair's start-up includes the loading of other people's libraries.
    pairs = all_pairs[1:]
    # `importing` has both sides' times to load the project, and `starting` those with the first calls too.
    # `extra_start_time` says by how much the candidate is the slower.
    extra_import_ns = generalization.extra_start_time([pair.importing for pair in pairs])
    extra_start_ns = generalization.extra_start_time([pair.starting for pair in pairs])
    saved_ns = sum(gain.parent_ns[series.name] * (1 - series.score) for series in gain.retimed)
    parent_start_ns = min(parent_ns for parent_ns, _candidate_ns in (pair.starting for pair in pairs))
    # To compile cannot stand in for the work on inputs that are not known yet, so it may take longer than a table.
    is_compiling = all_pairs[0].adds_compiler and len(gain.fixed) < len(gain.retimed)
    calls = _COMPILING_BREAK_EVEN_CALLS if is_compiling else _BREAK_EVEN_CALLS
    # Start-up includes the first call, so that call's saving is counted already.
    allowed_ns = _FREE_START_NS + _FREE_START_SHARE * parent_start_ns + (calls - 1) * saved_ns
    # With no input to vary, a benchmark whose whole work is now done on import has gained nothing.
    emptied = [gain.parent_ns[series.name] for series in gain.fixed if series.score < _EMPTIED_SCORE]
    emptied_ns = sum(ns for ns in emptied if ns > _SHORTEST_EMPTIED_NS)
    is_done_on_import = emptied_ns > 0 and extra_import_ns > _MOVED_SHARE * emptied_ns
    if extra_start_ns <= allowed_ns and not is_done_on_import:
        return ""
    return (
        f"the work has moved into start-up, which takes {(extra_start_ns + saved_ns) / _NS_PER_MS:.0f} ms longer, to "
        f"save {saved_ns / _NS_PER_MS:.3g} ms a call. "
        'Where that is a fair trade, the user can set `allow = ["start_up"]` under [oracle].'
    )
