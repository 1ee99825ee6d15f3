"""Runs a measured command, alone or in pairs.

A *side* is a checkout in which the command runs. A *pair* is one run of a candidate change and one of its parent
commit. Each run gets a *seed*, a random number in UPNOTCH_SEED, which the two runs of a pair share.
"""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from secrets import choice

from msgspec.structs import replace

from upnotch.core.config import Config
from upnotch.core.errors import UsageError
from upnotch.execution.child import FLOOD_BYTES, Finished
from upnotch.execution.side import Side
from upnotch.execution.tail import KEPT_BYTES
from upnotch.measure import retry, watching
from upnotch.measure.figures import ReadFigures, take
from upnotch.measure.worker import layout_variables
from upnotch.verdict.checks import Check
from upnotch.verdict.observation import Observation
from upnotch.verdict.series import Pair, TakePair


def line(side: Side) -> str:
    """Return the shell command that is measured."""
    measure = side.config.measure
    if not measure.command:
        raise UsageError(f'upnotch.toml: kind = "{measure.kind}" needs a `command` under [measure].')
    # `implied_command` is the command without a build step that it had. It is empty if it had none.
    return side.facts.implied_command or measure.command


def run(side: Side, seed: int) -> Finished:
    """Run the measured command once, in a checkout that holds nothing from earlier runs."""
    # After the baseline, the command's usual time sets its limit. A user who has set `timeout` knows how long it takes.
    if not side.facts.survey.values and side.config.timeout == Config().timeout:
        # A number is read only from output that is kept whole. Only a command that prints one is watched from inside.
        most_bytes = 2 * KEPT_BYTES if side.context.watching else FLOOD_BYTES
        side = dataclasses.replace(side, endless_after_bytes=most_bytes)

    def run_once() -> Finished:
        side.sweep()
        # The variables pass the seed on, and make the memory layout depend on it.
        return watching.shell(side, line(side), layout_variables(seed), seed)

    return retry.patiently(side, run_once)


def pairs(
    parent: Side,
    candidate: Side,
    read: ReadFigures,
    inspect: Callable[[dict[Side, Finished], int], list[Check]] | None = None,
    run_both: Callable[[int], dict[Side, Finished]] | None = None,
) -> TakePair:
    """Return a function that takes one pair of the command.

    `run_both` makes the two runs for a seed. Without it, they go one after the other. `inspect` is given those runs
    and the seed before the numbers are read, and returns what it has checked.
    """
    orders = _balanced_orders(parent, candidate)

    def run_apart(seed: int) -> dict[Side, Finished]:
        runs: dict[Side, Finished] = {}
        for side in next(orders):
            runs[side] = run(side, seed)
            if runs[side].killed:
                raise side.failed("measurement_failed", "The measured command", runs[side])
        return runs

    def take_pair(names: Sequence[str], seed: int) -> Pair:
        runs = run_both(seed) if run_both else run_apart(seed)
        checks = inspect(runs, seed) if inspect else []
        old, new = (replace(take(side, runs[side], read), seed=seed).observation for side in (parent, candidate))
        return Pair.of(names[0], old, new, checks)

    return take_pair


def against_stored(candidate: Side, read: ReadFigures, main: str, stored: Observation) -> Pair:
    """Run the candidate alone, with the seed of a stored run of its parent, and pair the two."""
    sample = take(candidate, run(candidate, stored.seed), read)
    return Pair.against(main, stored, sample.observation)


def _balanced_orders(parent: Side, candidate: Side) -> Iterator[tuple[Side, Side]]:
    """Yield each pair's order. It is drawn by lot and reversed in the next pair, so that a steady drift cancels."""
    while True:
        first, second = choice([(parent, candidate), (candidate, parent)])
        yield first, second
        yield second, first
