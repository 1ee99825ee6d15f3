"""Runs the user's `oracle.command`, which has to succeed and print the same on the baseline commit and a candidate.

The user supplies this command so that a candidate change is held to the answers of the code at which the run began. A
side is a checkout in which the command runs, and the reference is the side that holds the baseline commit.

An `OutputComparison` learns which lines vary by themselves, and compares only the others. `side.failed` and
`side.failure` make the error for a fault: on the candidate's side a refusal, and otherwise an error for the user.
"""

import functools

from upnotch.core.errors import Refusal
from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.measure.output import OutputComparison
from upnotch.measure.selection import fresh_seed
from upnotch.oracle.reports import COMMAND_CHECK
from upnotch.verdict.checks import Check, passed, unchecked

_LABEL = "`oracle.command`"
# A command is quick if it took under this long at the baseline.
_QUICK_SECONDS = 1
# A quick command is compared under this many seeds, and any other under one.
_SEEDS_IF_QUICK = 3


def prove(side: Side) -> Check:
    """Run the command twice on the baseline commit. Raise an error if it fails, or if its output could tell nothing."""
    seed = fresh_seed()
    comparison = OutputComparison(_LABEL, side.config.oracle.command, [side])
    first, second = _run(side, seed), _run(side, seed)
    if not first.ok:
        raise side.failed("output_mismatch", _LABEL, first)
    outputs = [comparison.read(side, first), comparison.read(side, second)]
    comparison.learn(outputs)
    # The first check is that on stdout. It passes if some line was the same in both runs.
    on_printed, *_ = comparison.checks(outputs[0])
    check = _check(on_printed, first.stdout)
    if not check.has_passed:
        raise side.failure("output_mismatch", f"{_LABEL} prints something else each time. Seed it with UPNOTCH_SEED.")
    return check


def compare(reference: Side, candidate: Side) -> Check:
    """Run the command on both sides with fresh seeds. Raise `Refusal` if the candidate's exit or output differs."""
    sides = (reference, candidate)
    comparison = OutputComparison(_LABEL, candidate.config.oracle.command, sides)
    candidate.transcript.step("oracle.command")
    is_quick = candidate.facts.seconds.get("oracle", 0) < _QUICK_SECONDS
    for _ in range(_SEEDS_IF_QUICK if is_quick else 1):
        seed = fresh_seed()
        runs = {side: _run(side, seed) for side in sides}
        if not runs[reference].ok:
            raise reference.failed("output_mismatch", _LABEL, runs[reference])
        # It was ended for passing a limit, such as the timeout. An exit code of its own is compared below.
        if runs[candidate].killed:
            raise candidate.failed("output_mismatch", _LABEL, runs[candidate])
        try:
            # The comparison is given a way to run the command again, since it refuses only a difference that repeats.
            on_printed = comparison.check(runs, functools.partial(_run, seed=seed))[0]
        except Refusal as refusal:
            raise Refusal(refusal.reason, f"With UPNOTCH_SEED={seed}, {refusal.message}") from None
    return _check(on_printed, runs[reference].stdout)


def _run(side: Side, seed: int) -> Finished:
    """Run the command with this seed, after removing the files that earlier runs have left."""
    side.sweep()
    return side.shell("oracle", side.config.oracle.command, {"UPNOTCH_SEED": str(seed)})


def _check(on_printed: Check, printed: str) -> Check:
    """Turn the check on what was printed into the check on the command."""
    if on_printed.has_passed:
        return passed(COMMAND_CHECK, on_printed.why)
    # A command that prints nothing judges by its exit code. Output in which every line varies tells nothing.
    return unchecked(COMMAND_CHECK, on_printed.why) if printed.strip() else passed(COMMAND_CHECK)
