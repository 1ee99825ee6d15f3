"""Tries a would-be keep of a timed command on varied inputs: its answers have to stay, and its gain too.

A *side* is a checkout: that of the candidate change, or of its parent. A *pair* is one run on each. An *effect* is the
logarithm of the candidate's time over the parent's, so a gain is below zero.
"""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import PurePosixPath
from statistics import pstdev

from msgspec.structs import replace

from upnotch.core.errors import Refusal
from upnotch.core.text import some
from upnotch.execution.child import Finished
from upnotch.execution.errors import SideError
from upnotch.execution.side import Side
from upnotch.measure import command, failures
from upnotch.measure.lock import machine_lock
from upnotch.measure.output import OutputComparison
from upnotch.measure.selection import fresh_seed
from upnotch.measure.worker import layout_variables
from upnotch.oracle import reports
from upnotch.oracle.command_input import placing, texts
from upnotch.oracle.reports import UNSEEN_CHECK, GainReport
from upnotch.repo import manifest
from upnotch.repo.patterns import CACHES
from upnotch.verdict import generalization
from upnotch.verdict.checks import passed, unchecked
from upnotch.verdict.facts import VariedInput
from upnotch.verdict.series import TakePair
from upnotch.verdict.tally import Tally

_WHAT = "the timed command"
_MOST_FAILED_INPUTS = 3
# A gain is clear if it is this many times the spread of its pairs. One pair with this share of it then settles it.
_CLEAR_SPREADS = 8
_SETTLING_SHARE = 0.75


def compare(parent: Side, candidate: Side, varied: VariedInput) -> None:
    """Refuse a candidate that gives another answer on a varied input, or a stale one on its own input after that."""
    if varied.takes_foreign_letters:
        varied = replace(varied, changes=[*varied.changes, "foreign letters"])
    seed = fresh_seed()
    contents = placing.read(parent, varied).varied(varied.changes, seed)
    drawing = {side: placing.with_sizes(side, varied) for side in (parent, candidate)}
    parent.transcript.step("comparing answers on a derived input")

    def run_varied(side: Side) -> Finished:
        return command.run(drawing[side], seed)

    def run_own_afterwards(side: Side) -> Finished:
        with placing.placed([side], contents):
            run_varied(side)
        return side.shell("measure", command.line(side), layout_variables(seed))

    with placing.placed(drawing, contents), _naming_input(parent, varied, contents, seed, "On"):
        _compare_runs(parent, candidate, run_varied)
    if _left_behind(candidate) - _left_behind(parent):
        with _naming_input(parent, varied, contents, seed, "With the files that are left from a run on"):
            _compare_runs(parent, candidate, run_own_afterwards)


def _compare_runs(parent: Side, candidate: Side, run: Callable[[Side], Finished]) -> None:
    """Compare one run of each side, unless the parent fails. The input is then none that has to be served."""
    with_files = parent.facts.survey.writes_files is not False
    comparison = OutputComparison(_WHAT, command.line(parent), (parent, candidate), with_files)
    old = run(parent)
    if failures.ends_normally(parent, old):
        new = run(candidate)
        if new.killed:
            raise candidate.failed("output_mismatch", _WHAT, new)
        comparison.check({parent: old, candidate: new}, run)


def _left_behind(side: Side) -> set[str]:
    """Return the files that the last run has made, any of which may be a cache for the next."""
    files = {*side.checkout.touched(), *(path for path, _ in manifest.walk(side.tmp))}
    return {path for path in files if not (path in CACHES and path.endswith((".pyc", "/")))}


@contextlib.contextmanager
def _naming_input(side: Side, varied: VariedInput, contents: Mapping[str, str], seed: int, lead: str) -> Iterator[None]:
    """Turn a refusal within the block into a mismatch that says which input it was, and where that is kept."""
    try:
        yield
    except Refusal as refusal:
        if not contents:
            where = f"The input is that of `UPNOTCH_SEED={seed}; {texts.with_other_sizes(command.line(side))}`."
        else:
            path = max(contents, key=lambda path: len(contents[path]))
            text = contents[path].encode(errors="replace").decode()
            where = f"That {path} is kept as {side.transcript.save_input(text, PurePosixPath(path).suffix)}."
        said = refusal.message[:1].lower() + refusal.message[1:]
        message = f"{lead} a derived input ({described(varied)}), {said}\n{where}"
        raise Refusal("output_mismatch", message) from None


def described(varied: VariedInput) -> str:
    """Return words such as "in.txt with other words and numbers"."""
    if not varied.files:
        return "other sizes on the command line"
    words = {"lines": "fewer lines", "foreign letters": "letters beyond ASCII"}
    return f"{some(varied.files)} with {', '.join(words.get(change, f'other {change}') for change in varied.changes)}"


def check_gain(
    parent: Side, candidate: Side, tally: Tally, sampler: Callable[[Side, Side], AbstractContextManager[TakePair]]
) -> GainReport:
    """Time both sides on a new input in each pair, which no cache can know, and report how much of the gain is left."""
    varied = parent.facts.survey.varied_input
    claim = generalization.Claim(tally.score.mean, 0, tally.threshold, parent.config.decide.alpha)
    is_clear = len(tally.score) > 1 and -claim.gain > _CLEAR_SPREADS * pstdev(tally.score.effects)
    # A dear command has few pairs to spend.
    most_pairs = max(generalization.FEWEST_PAIRS, tally.terms.plan.pairs) if tally.terms.plan else math.inf
    originals = placing.read(parent, varied)
    sides = (placing.with_sizes(parent, varied), placing.with_sizes(candidate, varied))
    effects: list[float] = []
    failed_inputs = 0
    with machine_lock(parent.transcript), sampler(*sides) as take_pair:
        while len(effects) < most_pairs and failed_inputs < _MOST_FAILED_INPUTS:
            parent.transcript.step(f"unseen input {len(effects) + 1}")
            seed = fresh_seed()
            contents = originals.varied(varied.changes, seed)
            take = functools.partial(take_pair, [tally.score.name], seed)
            try:
                with placing.placed(sides, contents), _naming_input(parent, varied, contents, seed, "On"):
                    if parent.config.oracle.allow_caching:
                        take()
                    ((old, new),) = take().benchmarks.values()
            except SideError:
                failed_inputs += 1
                continue
            effects.append(math.log(new / old))
            is_settled = is_clear and max(effects) < _SETTLING_SHARE * claim.gain
            if left := "most" if is_settled else generalization.gain_left(effects, claim):
                check = passed(UNSEEN_CHECK, f"Timed on {described(varied)}.")
                return reports.of_gain_left(left, effects, claim, tally, check)
    return GainReport((unchecked(UNSEEN_CHECK, "Too few runs on other inputs could be had to tell."),))
