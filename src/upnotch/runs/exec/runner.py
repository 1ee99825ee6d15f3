"""Runs one command of `upnotch exec`: it waits for the machine, builds the code, runs the command, and tidies up.

Each agent has two checkouts for this, one for its edits and one for the measure commit, so that both build
incrementally. No verdict uses them or their caches.
"""

import contextlib
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from msgspec import structs

from upnotch.core import secrets
from upnotch.core.config import Config
from upnotch.core.errors import UsageError
from upnotch.execution import sandbox
from upnotch.execution.child import Finished
from upnotch.execution.context import Context
from upnotch.execution.gpus import lease
from upnotch.execution.side import Role, Side
from upnotch.execution.transcript import Transcript
from upnotch.judge.checkouts import holding, open_sides
from upnotch.measure import lock
from upnotch.repo import withheld
from upnotch.repo.checkout import Checkout
from upnotch.repo.revision import Revision
from upnotch.runs.exec import command, edits, stdin
from upnotch.runs.exec.edits import Edits
from upnotch.runs.exec.messages import Request, Result
from upnotch.runs.session import RunSession

# By default a command may take twice as long as the slowest step of the baseline, and this many seconds more.
_SPARE_SECONDS = 60
# These are the exit codes of `timeout`, and what a shell adds to the number of a signal.
_TIMED_OUT = 124
_SIGNALLED = 128
_NOT_FOUND = 127


def between_verdicts(session: RunSession, announce: Callable[[str], None]) -> contextlib.AbstractContextManager[None]:
    """Wait for the repository's verdict, if one is under way, and have the next wait for the end of the block."""
    return lock.verdict_lock(session.repo.state, Transcript(None, announce), is_verdict=False)


class Runner:
    """Runs the commands of one agent, one after the other. Make it and use it `between_verdicts`."""

    def __init__(self, session: RunSession, lane: int, announce: Callable[[str], None]) -> None:
        """`lane` is the agent's number under `upnotch run`, or 0 for the user's own checkout."""
        self._session = session
        self._lane = lane
        self._context = _context(session, Transcript(None, announce))

    def run(
        self,
        request: Request,
        read_edits: Callable[[], Edits],
        measure_commit: str,
        chunks: stdin.Chunks,
        on_start: Callable[[], None] = lambda: None,
        most_seconds: float | None = None,
    ) -> Result:
        """Run the command, for no longer than `most_seconds`. `on_start` is called when all waiting is over."""
        session = self._session
        _check(request, session.config)
        seconds = request.seconds or 2 * round(max(session.facts.seconds.values(), default=0)) + _SPARE_SECONDS
        seconds = min(seconds, most_seconds or seconds)
        with self._machine():
            on_start()
            made = read_edits()
            side = self._side(request.is_old)
            if request.is_old:
                revision, warnings = session.revision(measure_commit), []
            else:
                revision = Revision(made.head, session.policy.judged(made.tree))
                warnings = edits.remarks(session, made)
            scratch = edits.scratch_files(session, made, request.words, request.folder)
            # The agent knows its files by their paths in its own folder, and the command by those in the checkout.
            words = [_moved(word, made.folder, side.path) for word in request.words]
            with holding(side, revision):
                warnings += edits.copy_scratch(scratch, made.folder, side.path)
                done = command.run(side, words, request.folder, seconds, chunks)
        stdout, stderr = (_moved(text, side.path, made.folder) for text in (done.stdout, done.stderr))
        warnings += self._explain(done, is_at_most=seconds == most_seconds)
        return Result(_exit_code(done), stdout, stderr, round(done.seconds, 3), done.timed_out, warnings)

    @contextlib.contextmanager
    def _machine(self) -> Iterator[None]:
        """Wait until nothing is measured, and keep it so. A verdict takes the last two locks in the same order."""
        transcript = self._context.transcript
        with (
            lock.checkout_lock(self._session.checkouts / f"x{self._lane}", transcript),
            lease.leased(self._context.gpu_allotments, transcript),
            lock.machine_lock(transcript),
        ):
            yield

    def _side(self, is_old: bool) -> Side:
        context = self._context
        # The two names have one length, since the length of a path moves the timings.
        path = self._session.checkouts / f"{'y' if is_old else 'x'}{self._lane}"
        hidden = withheld.patterns(context.config)
        checkout = Checkout(
            path, context.source, context.store, context.is_sandboxed, with_secrets=False, hidden=hidden
        )
        return Side(context, Role.PARENT if is_old else Role.CANDIDATE, checkout)

    def _explain(self, done: Finished, is_at_most: bool) -> list[str]:
        """Return remarks on a command that upnotch has ended, or that may have failed for where it ran."""
        if done.timed_out:
            advice = "The turn has no more time." if is_at_most else "`--timeout` gives it longer."
            return [f"The command was cut off, as it {done.killed}. {advice}"]
        if done.killed:
            return [f"The command was cut off, as it {done.killed}."]
        if done.code == _NOT_FOUND:
            return ["A program was not found. The command has the project's programs, and none can be installed."]
        if done.code and self._may_need_secrets(done):
            return ["The command ran without the user's secrets. If the project needs one, only a verdict can run it."]
        if done.code and self._context.is_sandboxed and sandbox.may_explain(done.output):
            return ["The command ran in a sandbox, where it can write only to its own copy of the project and TMPDIR."]
        return []

    def _may_need_secrets(self, done: Finished) -> bool:
        has_secret_files = any(map(secrets.is_secret_file, self._context.store.files()))
        return has_secret_files or bool(self._context.config.pass_env) or secrets.HIDDEN in done.output


def _context(session: RunSession, transcript: Transcript) -> Context:
    """Return a verdict's context, less all by which a command could learn a secret or leave a file for a verdict."""
    config = session.config
    shared = [path for path in config.sandbox_write if (session.repo.root / Path(path).expanduser()).exists()]
    sides = open_sides(session.checkouts, session.git, config, transcript, command.SecretlessExecutor())
    config = structs.replace(config, sandbox_read=[*config.sandbox_read, *shared], sandbox_write=[])
    return replace(sides.for_judging(session.facts).context, config=config)


def _check(request: Request, config: Config) -> None:
    """Refuse a request that names no command, leaves the project, or is for the hold-out's command."""
    if not any(word.strip() for word in request.words):
        raise UsageError("There is no command to run. Give one, as in `upnotch exec -- python -m pytest`.")
    folder = PurePosixPath(request.folder)
    if folder.is_absolute() or ".." in folder.parts or any("\0" in word for word in (request.folder, *request.words)):
        raise UsageError("The command's folder has to be in the project, and no word may have a null character.")
    if request.seconds is not None and not request.seconds > 0:
        raise UsageError("The timeout has to be above zero.")
    holdout, measure, asked = map(_bare, (config.holdout.command, config.measure.command, " ".join(request.words)))
    # The measured command may be the hold-out's with a further flag.
    if holdout in measure:
        asked = asked.replace(measure, " ")
    if config.holdout.command and holdout in asked:
        raise UsageError("That is the hold-out's command, which only a verdict runs. Run the measured command instead.")


def _bare(line: str) -> str:
    """Return a command's words without quotes and operators, each with one space before and after it."""
    words = re.findall(r"""[^\s'"|&;<>()]+""", line)
    return f" {' '.join(words)} "


def _moved(text: str, old: Path, new: Path) -> str:
    """Return the text with one folder's path in place of the other's. A longer name, such as "app-data", stays."""
    return re.sub(rf"(?<![\w./-]){re.escape(str(old))}(?![\w.-])", lambda _: str(new), text)


def _exit_code(done: Finished) -> int:
    if done.timed_out:
        return _TIMED_OUT
    return _SIGNALLED - done.code if done.code < 0 else done.code
