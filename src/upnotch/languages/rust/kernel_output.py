"""Reads and checks what a kernel's harness reports.

A *kernel* is one hot function. Its *harness* is the program that checks the function's answers and times it, and it
runs in a checkout (a *side*). It prints a *block* of five lines, where `byte` stands for any operation:

    correctness: pass
    geomean_ns_per_byte: 1.25
    worst_ns_per_byte: 3.5
    peak_mem_mb: 12
    total_seconds: 4.2
"""

import re

from upnotch.core.config import PEAK_MEMORY
from upnotch.core.text import plain, quote, trouble
from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.measure import reader
from upnotch.measure.figures import Figure, printed_figure
from upnotch.measure.reader import UnreadableError
from upnotch.verdict.checks import Check, passed, unchecked

GEOMEAN_PREFIX = "geomean_ns_per_"
WORST_PREFIX = "worst_ns_per_"
_CORRECTNESS = "correctness"
_FALLBACK = "fallback"
_TOTAL_SECONDS = "total_seconds"
_WRONG_ANSWER_EXIT_CODE = 2
_OUT_OF_TIME_EXIT_CODE = 3
_TIME_LIMIT_SECONDS = 600
# `reader` gives this rank to a name at the start of its line.
_RANK_AT_LINE_START = 2
# The harness's explanation of a wrong answer is looked for in this many characters at the end of its output.
_EXPLANATION_CHARACTERS = 20_000
# This finds `byte` in `geomean_ns_per_byte: 1.25`.
_OPERATION = re.compile(rf"(?im)^[^\S\n]*{GEOMEAN_PREFIX}([\w/-]{{1,80}})[^\S\n]*[:=]")
# This matches any of the block's lines that has a number.
_FIGURE_LINE = re.compile(rf"(?im)^\s*(\w+_ns_per_|{PEAK_MEMORY}|{_TOTAL_SECONDS}).*")
# Such as `pairing small/sorted: 1.5 ns`.
_PAIRING_LINE = re.compile(r"(?im)^[^\S\n]*pairing ([^:\n]{1,200}):[^\S\n]*(\d+(?:\.\d+)?) ?ns\b")


def check_run(side: Side, done: Finished, seed: int, waited_seconds: float = 0) -> None:
    """Raise an error for a wrong answer, a crash or a run that took too long.

    `waited_seconds` is how long the harness paused while the other side ran. Its own total time includes that wait.
    `seed` is the number that the harness drew its inputs from. A word such as `timeout` is the reason code under which
    the change is refused.
    """
    output = _output(done)
    says_fail = any(line.text.lower().startswith("fail") for line in _lines(output, _CORRECTNESS))
    if done.code == _WRONG_ANSWER_EXIT_CODE or says_fail:
        explanation = quote(_FIGURE_LINE.sub("", output[-_EXPLANATION_CHARACTERS:]))
        message = f"With UPNOTCH_SEED={seed}, the harness found a wrong answer.{explanation}"
        raise side.failure("output_mismatch", message)
    if done.code == _OUT_OF_TIME_EXIT_CODE:
        message = f"The harness ran out of time, and exited with {_OUT_OF_TIME_EXIT_CODE}.{quote(output)}"
        raise side.failure("timeout", message)
    if not done.ok:
        # The command may be `cargo run`, which compiles first.
        reason = "typecheck_failed" if "\nerror: could not compile " in output else "measurement_failed"
        raise side.failed(reason, "The harness", done, trouble(output))
    seconds = max(done.seconds, _reported_seconds(output) - waited_seconds)
    if seconds > _TIME_LIMIT_SECONDS:
        raise side.failure("timeout", f"The harness took {seconds:g} s, and a kernel has {_TIME_LIMIT_SECONDS} s.")


def _reported_seconds(output: str) -> float:
    """Return the harness's own total time, or 0 if it cannot be read. `read_block` says what is wrong then."""
    lines = _lines(output, _TOTAL_SECONDS)
    try:
        return reader.read(lines[-1]).value if lines else 0
    except UnreadableError:
        return 0


def read_block(side: Side, done: Finished) -> dict[str, Figure]:
    """Return the mean time, the worst time and the peak memory in a run's block, by name."""
    if done.truncated:
        raise UnreadableError("The harness printed more than 8 MB. Send its other output to a file.")
    output = _output(done)
    operation = _operation(side, output)
    geomean = GEOMEAN_PREFIX + operation
    worst = WORST_PREFIX + operation
    block = {name: _lines(output, name) for name in (_CORRECTNESS, geomean, worst, PEAK_MEMORY, _TOTAL_SECONDS)}
    # The kernel's own code could print a second block with better times.
    if len(block[geomean]) > 1:
        lines = quote("\n".join(match.line for match in block[geomean]))
        raise side.failure("measurement_tampered", f"The block was printed more than once:{lines}")
    _check_block(block, output)
    figures = {}
    for name in (geomean, worst, PEAK_MEMORY):
        # `printed_figure` reads the number on the last of these lines, in the unit that it had on the unchanged code.
        figures[name] = printed_figure(side, name, block[name])
        if name != PEAK_MEMORY and figures[name].value <= 0:
            raise UnreadableError(f"A time has to be above zero:{quote(block[name][-1].line)}")
    return figures


def _check_block(block: dict[str, list[reader.Match]], output: str) -> None:
    """Raise `UnreadableError` unless every line is there, the harness says `pass`, and its total time is a number."""
    for name, lines in block.items():
        if not lines:
            evidence = f"Its output ends:{quote(output)}" if output.strip() else "In fact it printed nothing."
            raise UnreadableError(f"The harness printed no `{name}:` line. {evidence}")
    correctness = block[_CORRECTNESS][-1]
    if not correctness.text.lower().startswith("pass"):
        raise UnreadableError(f"`correctness` has to be pass or fail:{quote(correctness.line)}")
    # This raises `UnreadableError` if the line has no number.
    reader.read(block[_TOTAL_SECONDS][-1])


def _operation(side: Side, output: str) -> str:
    """Return the operation that the times are per, such as `byte`.

    Once the unchanged code (the baseline) has been measured, the operation has to stay the same. Before that, the
    output decides, and `<op>` stands in for the error message if no line names an operation.
    """
    printed: list[str] = [name.lower() for name in _OPERATION.findall(output)]
    # The survey is the baseline's measurement. Its one value has a name such as `geomean_ns_per_byte`.
    at_baseline = next(iter(side.facts.survey.values), "").removeprefix(GEOMEAN_PREFIX)
    if at_baseline:
        if printed and at_baseline not in printed:
            raise UnreadableError(
                f"The harness timed per {at_baseline} at the baseline, and now per {printed[0]}.{quote(output)}"
            )
        return at_baseline
    for operation in printed:
        if _lines(output, WORST_PREFIX + operation):
            return operation
    return printed[0] if printed else "<op>"


def fallback_checks(done: Finished) -> list[Check]:
    """Return what the harness says of the kernel's fallback for an old CPU, if it has a line on that."""
    lines = _lines(_output(done), _FALLBACK)
    if not lines:
        return []
    if lines[0].text.lower().startswith("pass"):
        return [passed(_FALLBACK, "The kernel's answers are right on a CPU without the newer features too.")]
    return [unchecked(_FALLBACK, f"The harness says: {lines[0].text}.")]


def pairing_times(done: Finished) -> dict[str, float]:
    """Return the nanoseconds of each pairing of an input shape and a distribution, if the harness lists them.

    The harness times each shape of input with each distribution of values, and may print one line for each.
    """
    return {name: float(ns) for name, ns in _PAIRING_LINE.findall(_output(done))}


def _output(done: Finished) -> str:
    return plain(f"{done.stderr}\n{done.stdout}")


def _lines(output: str, name: str) -> list[reader.Match]:
    """Return the lines that start with the name. Inside a line, the name belongs to a table or a remark."""
    return [match for match in reader.by_name(output, name) if match.rank == _RANK_AT_LINE_START]
