"""Tells the user's own command when a run keeps a change, stalls or ends. The event goes to its stdin, as JSON.

A night is one `upnotch run`. A keep is a change that was accepted, and a run has stalled once several experiments in a
row have brought none. A row is an experiment's record in the ledger.
"""

import contextlib
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from upnotch import languages
from upnotch.core import config_file, notify_key, secrets
from upnotch.core.config import CONFIG_FILE
from upnotch.core.errors import ReasonError, UsageError
from upnotch.core.text import clip, count, one_line, quote
from upnotch.execution.child import Child, Finished
from upnotch.ledger.records import Attempt
from upnotch.loop.ending import Ending
from upnotch.measure.lock import between_measurements
from upnotch.report import summary, warning_signs
from upnotch.runs import trajectory
from upnotch.runs.repository import Repository
from upnotch.runs.session import RunSession
from upnotch.verdict.change import Change

# The night waits for the command, so it has little time.
_TIMEOUT_SECONDS = 15
_MOST_PRINTED_BYTES = 1_000_000
_QUOTED_LINES = 3
_LONGEST_DESCRIPTION = 120
_LONGEST_MESSAGE = 300
# Chat programs take text such as "<!channel>", "<https://...|here>" and "@everyone" for a mention or a link.
_CHAT_MARKUP = re.compile(r"<(?=[!@#]|\w+:)|@(?=everyone|here|channel|all\b)")


class Notifier:
    """Sends the notices of one night. Without a command it does nothing."""

    def __init__(self, command: str | None, folder: Path, tag: str | None, say: Callable[[str], None]) -> None:
        """`command` is the value of `--notify`. Where that is None, `find_command` takes the config's."""
        self._command = command
        self._folder = folder
        self._tag = tag
        self._say = say
        self._session: RunSession | None = None
        self._told_keeps: set[int] = set()
        self._was_stalled = False
        self._ending: Ending | None = None
        notify_key.learn_secrets(command or "")

    def find_command(self, target: str | None) -> None:
        """Read the command from the user's own config, once, before any agent has had a turn.

        Where their working tree has no config, the one in the run's baseline commit stands for it.
        """
        try:
            repo = Repository(self._folder, lambda _: None)
        except UsageError:  # This is no repository. The command says so once it has checked its flags.
            return
        self._folder = repo.root
        if self._command is not None:
            return
        content = b""
        if (repo.root / CONFIG_FILE).is_file():
            with (repo.root / CONFIG_FILE).open("rb") as file:
                content = file.read(config_file.MAX_BYTES)
        elif run := repo.find_run(self._tag, target):
            content = repo.git.run("cat-file", "blob", f"{run.baseline_commit}:{CONFIG_FILE}").stdout
        self._command = config_file.notify_command(content)

    def follow(self, session: RunSession) -> None:
        """From now on, report on this run. What it has done before tonight is no news."""
        self._session = session
        rows = summary.experiments(session.repo, session.run)
        self._told_keeps = {row.id for row in rows if row.status == "KEEP"}
        self._was_stalled = warning_signs.has_stalled(rows)

    def catch_up(self, rows: Sequence[Attempt]) -> None:
        """Send a notice for each new keep among the run's experiments, and one if a stall has begun."""
        if not self._command or not self._session:
            return
        for row in sorted(rows, key=lambda row: row.id):
            if row.status == "KEEP" and row.id not in self._told_keeps:
                self._told_keeps.add(row.id)
                self._send_keep(self._session, row)
        was_stalled, self._was_stalled = self._was_stalled, warning_signs.has_stalled(rows)
        if self._was_stalled and not was_stalled:
            experiments = warning_signs.experiments_since_keep(rows)
            news = f"stalled, with nothing kept in {count(experiments, 'experiment')}"
            self._send("stall", news, {"iteration": rows[-1].iteration, "since_keep": experiments})

    def note_ending(self, ending: Ending) -> None:
        self._ending = ending

    @contextlib.contextmanager
    def telling_of_the_end(self) -> Iterator[None]:
        """Send the last notice when the block is left, with the ending that was noted or the error that was raised."""
        try:
            yield
        except ReasonError as error:
            self._ending = Ending(error.reason, error.message, failed=True)
            raise
        except KeyboardInterrupt:
            self._ending = self._ending or Ending("stop_forced", "it was interrupted", failed=True)
            raise
        except Exception as error:
            self._ending = Ending("internal_error", f"{type(error).__name__}: {error}", failed=True)
            raise
        finally:
            # Ctrl+C gives up the notice, and leaves the night's own result as it is.
            with contextlib.suppress(KeyboardInterrupt):
                if self._command and self._ending:
                    self._send_end(self._ending)

    def _send_keep(self, session: RunSession, row: Attempt) -> None:
        change = trajectory.change_of(session.config.measure, row)
        news = f"kept {row.iteration}, {_shortened(row.description, _LONGEST_DESCRIPTION)} ({change})"
        details = {
            "iteration": row.iteration,
            "description": secrets.hide(row.description),
            "commit": (row.kept_commit or "")[:7],
            "change": str(change),
            "change_pct": _percent(change),
        }
        self._send("keep", news, details)

    def _send_end(self, ending: Ending) -> None:
        if self._session:
            # An interruption may have come between a verdict and its notice.
            with contextlib.suppress(ReasonError, OSError):
                self.catch_up(summary.experiments(self._session.repo, self._session.run))
        message = _shortened(ending.why, _LONGEST_MESSAGE).rstrip(".")
        news = f"{'ended' if self._session else 'did not start'}: {message}"
        self._send("end", news, {"ended": ending.code, "failed": ending.failed, "message": message})

    def _send(self, event: str, news: str, details: dict[str, Any]) -> None:
        tag = self._session.run.tag if self._session else self._tag
        figures = None
        # The night may be ending because its ledger cannot be read.
        with contextlib.suppress(ReasonError, OSError):
            figures = _figures(self._session) if self._session else None
        text = f"upnotch in {self._folder.name}: {f'run {tag}' if tag else 'the run'} {news}."
        if figures:
            text += f" In all {figures['total']}, from {count(figures['keeps'], 'keep')} in {figures['experiments']}."
        notice = {
            "event": event,
            "tag": tag,
            "repository": str(self._folder),
            "text": _CHAT_MARKUP.sub(r"\g<0> ", secrets.hide(one_line(text))),
            "figures": figures,
            **details,
        }
        try:
            finished = self._run_command(json.dumps(notice) + "\n")
            problem = "" if finished.ok else f"{finished.ending}.{quote(secrets.hide(finished.output), _QUOTED_LINES)}"
        except (OSError, UsageError) as error:
            problem = f"could not be started: {error}."
        if problem:
            self._say(f"warning: The `{event}` notice may not have arrived, as the notify command {problem}")

    def _run_command(self, notice: str) -> Finished:
        """Run the command in the user's folder and environment. The notice is never a part of its command line."""
        with tempfile.TemporaryFile() as stdin, between_measurements():
            stdin.write(notice.encode())
            stdin.seek(0)
            argv = ["/bin/sh", "-c", self._command or ""]
            child = Child(argv, self._folder, os.environ, _TIMEOUT_SECONDS, stdin=stdin)

            def end_a_flood() -> None:
                if child.printed_bytes > _MOST_PRINTED_BYTES:
                    child.time_out("printed more than 1 MB")

            return child.wait(end_a_flood)


def _figures(session: RunSession) -> dict[str, Any]:
    """Return where the run stands. The best value and the total are worked out from the keeps, and are estimates."""
    measure = session.config.measure
    rows = session.repo.ledger.rows(session.run)
    total = trajectory.total(measure, rows)
    return {
        "metric": measure.metric or None,
        "unit": session.facts.survey.unit,
        "direction": "higher" if languages.higher_is_better(measure) else "lower",
        "baseline": total.before,
        "best": total.after,
        "total": str(total),
        "total_pct": _percent(total),
        # The first row is the baseline's.
        "experiments": len(rows) - 1,
        "keeps": len([row for row in rows if row.status == "KEEP"]),
    }


def _percent(change: Change) -> float | None:
    """Return a change in percent, in the number's own direction. There is none from zero or a negative number."""
    return float(f"{100 * (change.after / change.before - 1):.6g}") if change.is_relative else None


def _shortened(text: str, limit: int) -> str:
    # Secrets are hidden before the text is cut short, since half of one might not be recognised.
    return clip(secrets.hide(one_line(text)), limit)
