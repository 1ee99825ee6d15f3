"""What the kinds have in common whose benchmarks run in a language's own tool. They are measured in turns."""

import math
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from upnotch.core.errors import ReasonError, UsageError
from upnotch.core.text import quote, some, trouble
from upnotch.execution import tree
from upnotch.execution.side import Side
from upnotch.measure import pace, turns
from upnotch.measure.command import PEAK_MEMORY
from upnotch.measure.pace import Pace, ThreadActivity
from upnotch.measure.reader import UnreadableError
from upnotch.measure.sampled import Profiled, Sampled
from upnotch.measure.selection import fresh_seed, matching
from upnotch.measure.turns import CommandRun
from upnotch.measure.worker import layout_variables
from upnotch.verdict.facts import Survey, error_texts
from upnotch.verdict.series import Pair

# A collector or a compiler in the background is no reason to give up the one core.
_MOST_PARALLEL = 0.4


@dataclass
class Batch:
    """One command, and the benchmarks that it measures."""

    names: Sequence[str]
    command: str
    # Gives each result that the runner reported, as nanoseconds per operation that were the side's own: see
    # `CommandRun.share`. It is called after the side's last command, and raises `UnreadableError`.
    read: Callable[[CommandRun], Iterable[tuple[str, float]]]


# The commands that measure these benchmarks on a side, with this seed. Both sides get as many, in the same order.
Plan = Callable[[Side, Sequence[str], int], list[Batch]]


def fresh_copy(side: Side, program: Path, arguments: Sequence[str], folder: str = ".") -> str:
    """The command that runs a built program: a copy for each pair, as the place of its pages shifts its speed."""
    copy = str(side.tmp / program.name)
    copying = f"[ -e {shlex.quote(copy)} ] || {shlex.join(['cp', str(program), copy])}"
    return f"{copying}; cd {shlex.quote(folder)} && exec {shlex.join([copy, *arguments])} 2>&1"


def results(side: Side, batch: Batch, ran: CommandRun) -> dict[str, float]:
    """Exactly one for each benchmark."""
    what, shown = some(batch.names, 3), trouble(ran.text)
    if ran.code:
        side.transcript.write(f"[{side.label}] $ {batch.command}{quote(ran.text, 200)}")
        raise side.failure("measurement_failed", f"{what} failed when measured, with exit code {ran.code}.{shown}")
    try:
        found = list(batch.read(ran))
    except UnreadableError as error:
        raise side.failure("measurement_failed", f"{what}: {error}{shown}") from None
    values = dict(found)
    if gone := [name for name in batch.names if name not in values]:
        how = f"No result for {some(gone)}: a benchmark is gone, renamed or skipped, or the output is cut short."
        raise side.failure("measurement_failed", how + shown)
    if len(found) > len(batch.names):
        raise side.failure("measurement_tampered", f"Measuring {what} gave more results than benchmarks.{shown}")
    if odd := [name for name, value in found if not 0 < value < math.inf]:
        raise side.failure("measurement_failed", f"The time of {some(odd)} is not a positive number.{shown}")
    return values


@dataclass
class SoloRun:
    """A batch at the baseline."""

    ran: CommandRun
    values: dict[str, float]
    problem: str = ""
    peak_mem_mb: float = 0.0


def run_alone(side: Side, batches: Sequence[Batch]) -> list[SoloRun]:
    """Run them on one side. One that fails or hangs does not stop the others."""
    found: list[SoloRun] = []
    while left := batches[len(found) :]:
        seed, done, hung = fresh_seed(), list[CommandRun](), list[SoloRun]()
        try:
            with turns.start_shells({side: [batch.command for batch in left]}, layout_variables(seed)) as (player,):
                for batch in left:
                    side.transcript.step(f"benchmark {len(found) + len(done) + 1} of {len(batches)}")
                    side.transcript.write(f"[{side.label}] $ {batch.command}")
                    done += turns.run_next([player], Pace.APART, [ThreadActivity()], seed)
            peak = player.child.end().peak_mem_mb
        except ReasonError as error:
            hung, peak = [SoloRun(CommandRun(), {}, without_side(error))], 0.0
        for batch, ran in zip(left, done, strict=False):
            side.transcript.took("measure", ran.seconds)
            try:
                found.append(SoloRun(ran, results(side, batch, ran), peak_mem_mb=peak))
            except ReasonError as error:
                found.append(SoloRun(ran, {}, without_side(error)))
        found += hung
    return found


def only_times(side: Side, batches: Sequence[Batch], why: str) -> Profiled:
    """The profile of a language that has no profiler."""
    tried = run_alone(side, batches)
    found = [Sampled(name, [], ns) for one in tried for name, ns in one.values.items()]
    return found, [why, *(f"Left out: {one.problem}" for one in tried if one.problem)]


def without_side(error: ReasonError) -> str:
    return error.message.partition(": ")[2]


def chosen(side: Side, ids: Mapping[str, str]) -> dict[str, str]:
    """Of all benchmarks, by name, those that `measure.benchmarks` matches. An id is `file::name`."""
    names = matching(ids, side.config.measure.benchmarks)
    if ids and not names:
        raise UsageError(f"`measure.benchmarks` matches none of {some(ids)}. Correct it in upnotch.toml.")
    return {name: ids[name] for name in names}


def survey(
    side: Side, ids: Mapping[str, str], tried: Sequence[SoloRun], problems: Mapping[str, str], none_found: str
) -> Survey:
    """`tried` has the last run of each benchmark that worked, and `problems` says what is wrong with the others."""
    values = {name: value for one in tried for name, value in one.values.items() if name not in problems}
    if not values:
        if problems:
            raise side.failure("measurement_failed", next(iter(problems.values())), "\n".join(problems.values()))
        raise UsageError(none_found)
    names = [name for name in ids if name in values]
    warnings = []
    if problems:
        first = next(iter(problems.values()))
        warnings.append(f"Left out, as they fail or are skipped at the baseline: {some(problems)}. {first}")
    return Survey(
        unit="ns",
        values={name: values[name] for name in names},
        ids={name: ids[name] for name in names},
        seconds={name: one.ran.seconds / len(one.values) for one in tried for name in one.values},
        metrics={PEAK_MEMORY: max(one.peak_mem_mb for one in tried)} if PEAK_MEMORY in side.config.guards else {},
        left_out=list(problems),
        warnings=warnings,
        errors=error_texts(problems.values()),
    )


class BatchSampler:
    def __init__(self, parent: Side, candidate: Side, plan: Plan, apart: bool = False) -> None:
        """Unless the sides always run `apart`, each benchmark first runs once on each, to see which pace is fair."""
        self._sides, self._plan, self._apart = (parent, candidate), plan, apart
        self._can_take_turns = not apart and tree.IS_VISIBLE and parent.config.measure.turns
        self._habits = defaultdict[str, tuple[ThreadActivity, ThreadActivity]](
            lambda: (ThreadActivity(), ThreadActivity())
        )
        # For each benchmark, on each side: its latest value, and the latest run of its command.
        self.latest: dict[str, list[tuple[float, CommandRun]]] = {}

    def __call__(self, names: Sequence[str], seed: int) -> Pair:
        if not self._apart and (new := [name for name in names if name not in self.latest]):
            self._take(new, fresh_seed())
        pair, unfair = self._take(names, seed)
        if unfair:
            pair.benchmarks.update(self._take(unfair, seed)[0].benchmarks)
        return pair

    def _pace(self, name: str) -> Pace:
        if not self._can_take_turns or name not in self.latest:
            return Pace.APART
        return pace.choose(self._habits[name], _MOST_PARALLEL)

    def _take(self, names: Sequence[str], seed: int) -> tuple[Pair, list[str]]:
        """And the benchmarks that turned out to wait, and so have to be measured apart."""
        plans = {side: self._plan(side, names, seed) for side in self._sides}
        commands = {side: [batch.command for batch in batches] for side, batches in plans.items()}
        played, unfair = [], list[str]()
        with turns.start_shells(commands, layout_variables(seed)) as players:
            for number, batch in enumerate(plans[self._sides[0]]):
                used = self._pace(first := batch.names[0])
                played.append(turns.run_next(players, used, self._habits[first], seed + number))
                self._sides[0].transcript.write(f"{some(batch.names, 3)}: {used.value}")
                if used is not Pace.APART and self._pace(first) is Pace.APART:
                    unfair += batch.names
                for side, ran in zip(self._sides, played[-1], strict=True):
                    if ran.code:
                        results(side, plans[side][number], ran)  # raises, which spares the other benchmarks
        pair = Pair({})
        for number, runs in enumerate(played):
            old, new = (results(s, plans[s][number], ran) for s, ran in zip(self._sides, runs, strict=True))
            pair.benchmarks.update({name: (old[name], new[name]) for name in old})
            self.latest |= {name: [(old[name], runs[0]), (new[name], runs[1])] for name in old}
        if PEAK_MEMORY in self._sides[0].facts.survey.metrics:
            pair.metrics[PEAK_MEMORY] = (players[0].child.end().peak_mem_mb, players[1].child.end().peak_mem_mb)
        return pair, unfair
