"""Stores, for each attempt and for the baseline, the output that says most about it.

That is the measured command's, or else that of the command which failed. The hold-out's never gets here.
"""

import re

import msgspec

from upnotch.core.home import replace_file
from upnotch.execution.printed import Printed
from upnotch.execution.side import Role
from upnotch.ledger.records import BASELINE, Attempt, Run
from upnotch.runs.repository import Repository

_SUFFIX = ".output.json"


def store(repo: Repository, run: Run, attempt: Attempt, printed: Printed | None) -> None:
    content = msgspec.json.encode(printed.without_secrets() if printed else None)
    replace_file(repo.log_path(run, attempt).with_suffix(_SUFFIX), content)


def load(repo: Repository, run: Run, attempt: Attempt, measured_command: str) -> Printed | None:
    """Return the attempt's output, or None where no command of its has printed anything worth storing."""
    log = repo.log_path(run, attempt)
    stored = log.with_suffix(_SUFFIX)
    if stored.exists():
        printed: Printed | None = msgspec.json.decode(stored.read_bytes(), type=Printed | None)
        return printed
    if not (measured_command and log.exists()):
        return None
    # Earlier releases have stored only the log.
    label = r"[\w ]+" if attempt.status == BASELINE else Role.CANDIDATE.value
    heading = rf"\[{label}\] \$ {re.escape(measured_command)}"
    return _first_in_log(log.read_text(encoding="utf-8", errors="replace"), heading)


def _first_in_log(log: str, heading: str) -> Printed | None:
    """Return the output that a log quotes under the first line that matches the pattern `heading`."""
    found = re.search(rf"(?m)^{heading}.*\n((?:  \| .*\n)*)(.*) after [\d.]+ s$", log)
    if not found:
        return None
    return Printed("measure", found[2], re.sub(r"(?m)^  \| ", "", found[1]).rstrip())
