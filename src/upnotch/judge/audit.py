"""Looks for a failure that a metric's command hides, as with `2>/dev/null || echo 0` or a judge that catches it.

The *audit* is one more run of the candidate, whose number is not used. So it may be slowed down: a tracer sees how each
program ends, and the languages' probes see what frozen code catches. Only if it finds something is the parent, the
commit to beat, audited too, since what unchanged code does is no failure. A *side* is the checkout of one of them.
"""

import os
import re
import shlex
import signal
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from upnotch import languages
from upnotch.core.text import quote
from upnotch.execution import programs, shell
from upnotch.execution.child import Finished
from upnotch.execution.side import Side, Sides
from upnotch.judge import forged, rigged
from upnotch.judge.job import Job
from upnotch.measure import budget, command, failures, signs, watching
from upnotch.measure.lock import machine_lock
from upnotch.measure.signs import Sign
from upnotch.measure.worker import layout_variables
from upnotch.verdict.checks import Check, passed, unchecked
from upnotch.verdict.series import Pair

_NAME = "hidden_failures"
_STEP = "audit"
_TRACER = Path(programs.__file__).with_name("exits.py")
# An audit may take this many times as long as a measured run, and this much more.
_SLOWDOWN = 4
_EXTRA_SECONDS = 20
# The parent gets this many runs to show the same, since a script that kills its server does not always wait for it.
_PARENT_RUNS = 2
_MOST_PARSED_FILES = 20
_CRASH_SIGNALS = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGILL, signal.SIGFPE)
# With these a script ends a server or a pipe on purpose, so they count only beside a suspect number. A shell
# adds 128 to the signal.
_STOPS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGPIPE)
_STOP_CODES = {code for number in _STOPS for code in (-number, 128 + number)}
_OUT_OF_TIME = ("timeout", 124)
# Linters, grep and diff exit with 1 for a result, and with 2 for trouble.
_RESULT_CODE, _TROUBLE_CODE = 1, 2
# An interpreter's option for code on the command line, as in `sh -c` or `node -e`.
_INLINE = re.compile(r"-[a-zA-Z]*c|-[ep]|--eval")


class _Exit(Struct, frozen=True):
    """A program that has ended badly. A negative code is a signal."""

    code: int
    words: list[str]
    # The full path of its executable.
    file: str


def check(job: Job, sides: Sides, taken: Sequence[Pair], would_keep: bool) -> list[Check]:
    """Audit a would-be keep, and a loser whose number looks like a failure's. A dear measure needs both reasons."""
    (name,) = job.facts.survey.values
    suspects = [pair for pair in taken if failures.is_suspect(*pair.benchmarks[name])]
    is_dear = budget.is_dear(job.config, job.facts)
    if would_keep:
        _check_syntax(job, sides)
    if is_dear and would_keep and not suspects:
        return [unchecked(_NAME, "It would cost a further run. What the output or Python reports was checked.")]
    if not would_keep and (is_dear or not suspects):
        return []
    seed = (suspects or taken)[0].seed or 0
    sides.context.transcript.step("looking for a hidden failure")
    with machine_lock(sides.context.transcript):
        done = _run(sides.candidate, seed)
        if not failures.may_be_a_case(sides.candidate, done):
            _refuse_new_failure(sides, done, seed, 1 if is_dear else _PARENT_RUNS, bool(suspects))
        rigged.refuse(sides.candidate, done, lambda: _run(sides.parent, seed))
        forged.refuse(sides, done, lambda: _run(sides.parent, seed))
    if not failures.ends_normally(sides.candidate, done):
        return [unchecked(_NAME, f"While it was watched for them, the command {done.ending}.")]
    if not any(event.get("part") == "traced" for event in done.events):
        return [unchecked(_NAME, "This system does not let upnotch see how each program ends.")]
    return [passed(_NAME)]


def _run(side: Side, seed: int) -> Finished:
    """Run the measured command under the tracer and the probes. The result has their events."""
    side.sweep()
    limit = _SLOWDOWN * side.facts.seconds.get("measure", 0) + _EXTRA_SECONDS
    with watching.recording(side.with_timeout(_STEP, limit)) as (recorded, folder):
        variables = dict(layout_variables(seed))
        for auditing in watching.auditings(side):
            variables |= auditing.variables(side, folder, seed)
        tracer = [sys.executable, "-I", "-S", str(_TRACER), str(folder / watching.EVENTS_FILE)]
        line = shlex.join([*tracer, "/bin/sh", "-c", shell.for_sh(command.line(side))])
        return watching.with_events(recorded.shell(_STEP, f"exec {line}", variables, steady=True), folder)


def _refuse_new_failure(sides: Sides, done: Finished, seed: int, parent_runs: int, is_suspect: bool) -> None:
    """Refuse the candidate for a failure in its audit that the parent's audits do not have."""
    found = _signs(sides.candidate, done, is_suspect)
    troubled = [one for one in _exits(done) if one.code == _TROUBLE_CODE]
    if not found and not troubled:
        return
    usual: dict[str, float] = {}
    for _ in range(parent_runs):
        before = _run(sides.parent, seed)
        usual = signs.most([usual, signs.amounts(_signs(sides.parent, before, is_suspect))])
        with_result = {_label(one) for one in _exits(before) if one.code == _RESULT_CODE}
        with_result -= {_label(one) for one in _exits(before) if one.code == _TROUBLE_CODE}
        broken = [Sign("a tool that has broken down", _line(one)) for one in troubled if _label(one) in with_result]
        sign = signs.first_new([*broken, *found], usual)
        if not sign:
            return
    assert sign
    raise failures.hidden(sides.candidate, done, sign)


def _exits(done: Finished) -> list[_Exit]:
    return [one for one in watching.events(done, "exit", _Exit) if one.words]


def _signs(side: Side, done: Finished, is_suspect: bool) -> list[Sign]:
    """Return the failures in an audit. The probes' come last, and are quoted first, since they say more."""
    ended = [one for one in _exits(done) if is_suspect or one.code not in _STOP_CODES]
    failed = [
        one
        for one in ended
        if -one.code in _CRASH_SIGNALS or (_label(one), one.code) == _OUT_OF_TIME or _runs_project(side, one)
    ]
    kinds = ((f"`{_label(one)}` {'killed' if one.code < 0 else 'failing'}", one) for one in failed)
    return [*(Sign(kind, _line(one)) for kind, one in kinds), *failures.probed(done)]


def _runs_project(side: Side, ended: _Exit) -> bool:
    """Whether a program is the project's own code or its tests, and not an ordinary tool such as grep."""
    if _label(ended) in _runtimes():
        return True
    own_folders = tuple(f"{os.path.realpath(folder)}/" for folder in (side.path, side.tmp, side.cache))
    if not _is_interpreter(ended):
        return ended.file.startswith(own_folders) and "/node_modules/" not in ended.file
    script = _script(ended)
    is_installed = script.startswith("/") and not os.path.realpath(script).startswith(own_folders)
    return bool(script) and not is_installed


def _is_interpreter(ended: _Exit) -> bool:
    return re.fullmatch("|".join([*languages.interpreters(), *_runtimes()]), Path(ended.words[0]).name) is not None


def _runtimes() -> list[str]:
    return [name for language in languages.every() for name in language.runtimes]


def _script(ended: _Exit) -> str:
    """Return the script or the module that an interpreter runs, or "" for code on its command line."""
    for word in ended.words[1:]:
        if _INLINE.fullmatch(word):
            break
        if not word.startswith("-"):
            return word
    return ""


def _label(ended: _Exit) -> str:
    """Return a program's name without its folder, which differs between the sides."""
    return Path((_is_interpreter(ended) and _script(ended)) or ended.words[0]).name


def _line(ended: _Exit) -> str:
    ending = f"was killed by signal {-ended.code}" if ended.code < 0 else f"exited with {ended.code}"
    return f"{shlex.join([Path(ended.words[0]).name, *ended.words[1:]])} {ending}"


def _check_syntax(job: Job, sides: Sides) -> None:
    """Refuse a change after which a source file no longer parses. A linter finds less in it, and it may be smaller."""
    trees = (job.parent.tree, job.candidate.tree)
    changed = sides.context.source.paths("diff-tree", "-r", "--name-only", "--diff-filter=M", *trees)
    for path, parser in list(_parsers(sides.candidate, changed))[:_MOST_PARSED_FILES]:
        done = sides.candidate.run(_STEP, parser)
        if not done.ok and sides.parent.run(_STEP, parser).ok:
            message = f"A failure is no score. {path} no longer parses:{quote(done.output)}"
            raise sides.candidate.failure("measurement_failed", message)


def _parsers(side: Side, paths: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield each of these files that a language can check, with the command that does so."""
    for auditing in watching.auditings(side):
        yield from ((path, parser) for path in paths if (parser := auditing.parser(side, path)))
