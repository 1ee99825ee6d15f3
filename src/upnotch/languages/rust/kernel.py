"""A harness that checks a kernel against its reference, times it, and prints a block of five lines."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator

from msgspec.structs import replace

from upnotch.core.config import Config, Guard
from upnotch.core.text import plain, quote, trouble
from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.languages.kind import Measuring
from upnotch.measure import command, pace, reader, turns
from upnotch.measure.command import PEAK_MEMORY
from upnotch.measure.pace import Pace, ThreadActivity
from upnotch.measure.sampled import Profiled, Sampled, pick
from upnotch.measure.selection import fresh_seed
from upnotch.measure.worker import layout_variables
from upnotch.verdict.checks import Check, passed
from upnotch.verdict.facts import Survey
from upnotch.verdict.series import TakePair

_GEOMEAN, _WORST, _TOTAL = "geomean_ns_per_", "worst_ns_per_", "total_seconds"
_WRONG_CODE, _SLOW_CODE = 2, 3
_MOST_SECONDS = 600
_WORST_PCT = 5.0
_MOST_PARALLEL = 0.15
_WARM_UP_UNDER_SECONDS = 5
_OPERATION = re.compile(rf"(?im)^[^\S\n]*{_GEOMEAN}([\w/-]{{1,80}})[^\S\n]*[:=]")
_PAIRING = re.compile(r"(?im)^[^\S\n]*pairing ([^:\n]{1,200}):[^\S\n]*(\d+(?:\.\d+)?) ?ns\b")


def guards(config: Config, found: Survey) -> dict[str, Guard]:
    """The one that a kernel has without asking."""
    worst = {name.replace(_GEOMEAN, _WORST, 1) for name in found.values}
    return dict.fromkeys(worst - {name.lower() for name in config.guards}, Guard(_WORST_PCT))


def _output(done: Finished) -> str:
    return plain(f"{done.stderr}\n{done.stdout}")


def _lines(output: str, name: str) -> list[reader.Match]:
    """Those that start with the name. Inside a line it belongs to a table or a remark."""
    return [match for match in reader.by_name(output, name) if match.rank == 2]


def _check(side: Side, done: Finished, seed: int, waited: float = 0) -> None:
    """Refuse for what the harness itself has found. `waited` is the time of the other side's turns."""
    output = _output(done)
    if done.code == _WRONG_CODE or any(m.text.lower().startswith("fail") for m in _lines(output, "correctness")):
        why = quote(re.sub(rf"(?im)^\s*(\w+_ns_per_|{PEAK_MEMORY}|{_TOTAL}).*", "", output[-20_000:]))
        raise side.failure("output_mismatch", f"With UPNOTCH_SEED={seed}, the harness found a wrong answer.{why}")
    if done.code == _SLOW_CODE:
        raise side.failure("timeout", f"The harness ran out of time, and exited with {_SLOW_CODE}.{quote(output)}")
    if not done.ok:
        # `cargo run` is its own build.
        reason = "typecheck_failed" if "\nerror: could not compile " in output else "measurement_failed"
        raise side.failed(reason, "The harness", done, trouble(output))
    seconds = done.seconds
    with contextlib.suppress(reader.UnreadableError, IndexError):  # `_read` says what is wrong with the line
        seconds = max(seconds, reader.read(_lines(output, _TOTAL)[-1]).value - waited)
    if seconds > _MOST_SECONDS:
        raise side.failure("timeout", f"The harness took {seconds:g} s, and a kernel has {_MOST_SECONDS} s.")


def _operation(side: Side, output: str) -> str:
    printed = [name.lower() for name in _OPERATION.findall(output)]
    if known := next(iter(side.facts.survey.values), "").removeprefix(_GEOMEAN):
        if printed and known not in printed:
            raise reader.UnreadableError(
                f"The harness timed per {known} at the baseline, and now per {printed[0]}.{quote(output)}"
            )
        return known
    return next((name for name in printed if _lines(output, _WORST + name)), printed[0] if printed else "<op>")


def _read(side: Side, done: Finished) -> dict[str, command.Figure]:
    if done.truncated:
        raise reader.UnreadableError("The harness printed more than 8 MB. Send its other output to a file.")
    output = _output(done)
    operation = _operation(side, output)
    times = [_GEOMEAN + operation, _WORST + operation]
    block = {name: _lines(output, name) for name in ("correctness", *times, PEAK_MEMORY, _TOTAL)}
    if len(block[times[0]]) > 1:
        lines = quote("\n".join(match.line for match in block[times[0]]))
        raise side.failure("measurement_tampered", f"The block was printed more than once:{lines}")
    if missing := [name for name, matches in block.items() if not matches]:
        shown = f" Its output ends:{quote(output)}" if output.strip() else " In fact it printed nothing."
        raise reader.UnreadableError(f"The harness printed no `{missing[0]}:` line.{shown}")
    if not (said := block["correctness"][-1]).text.lower().startswith("pass"):
        raise reader.UnreadableError(f"`correctness` has to be pass or fail:{quote(said.line)}")
    reader.read(block[_TOTAL][-1])
    figures = {}
    for name in (*times, PEAK_MEMORY):
        figures[name] = command.printed_figure(side, name, block[name])
        if name in times and figures[name].value <= 0:
            raise reader.UnreadableError(f"A time has to be above zero:{quote(block[name][-1].line)}")
    return figures


class _Turns:
    """Runs the harness on these sides at once. Each turn lasts until the harness offers it, or to its end."""

    def __init__(self, *sides: Side) -> None:
        self._sides, self._habits = sides, [ThreadActivity() for _ in sides]
        self.were_offered = False

    def __call__(self, seed: int) -> dict[Side, Finished]:
        context, line = self._sides[0].context, command.line(self._sides[0])
        is_known = len(self._sides) > 1 and self._habits[0].looks
        used = pace.choose(self._habits, _MOST_PARALLEL) if is_known else Pace.APART
        env = layout_variables(seed) | ({"UPNOTCH_TURN": "3"} if context.config.measure.turns else {})
        # All output goes to stderr, so that upnotch's channel carries nothing but the offers.
        with turns.start_shells({side: [f"exec >&2; {line}"] for side in self._sides}, env) as players:
            played = turns.run_next(players, used, self._habits, seed, by_yields=True)
        self.were_offered = all(ran.marks for ran in played)
        done = {}
        for player, ran in zip(players, played, strict=True):
            ended = dataclasses.replace(player.child.end(), seconds=ran.seconds)
            context.transcript.write(f"[{player.side.label}] $ {line}  (it offered {len(ran.marks)} turns)")
            done[player.side] = player.side.record("measure", ended)
        return done


def survey(side: Side) -> Survey:
    alone = _Turns(side)

    def run(_: Side, seed: int) -> Finished:
        _check(side, done := alone(seed)[side], seed)
        return done

    found = command.survey(command.first_samples(side, _read, iter(fresh_seed, None), run), can_be_exact=True)
    return replace(found, unit=found.unit or "ns", takes_turns=alone.were_offered)


@contextlib.contextmanager
def sampler(parent: Side, candidate: Side) -> Iterator[TakePair]:
    facts = parent.facts
    both = _Turns(parent, candidate) if facts.survey.takes_turns else None

    def check(done: dict[Side, Finished], seed: int) -> list[Check]:
        for side, other in ((parent, candidate), (candidate, parent)):
            _check(side, done[side], seed, waited=done[other].seconds if both else 0)
        return [passed("output", "The harness found every answer right.")]

    pair = command.pairs(parent, candidate, _read, check, both)
    # The first pair shows whether the two may share one core, and is the noisier for not doing so.
    if both and facts.seconds["measure"] < _WARM_UP_UNDER_SECONDS:
        pair(list(facts.survey.values), fresh_seed())
    yield pair


def profile(side: Side, pattern: str | None) -> Profiled | None:
    """The time of each pairing, where the harness lists them."""
    done = command.run(side, seed := fresh_seed())
    _check(side, done, seed)
    times = {name: float(ns) for name, ns in _PAIRING.findall(_output(done))}
    if not times:
        return None
    return [Sampled(name, [], times[name]) for name in pick(side, dict.fromkeys(times, ""), pattern or "*")], []


MEASURING = Measuring(survey, sampler, profile, guards=guards)
