"""What the agent is told at the start of a turn. Its size does not grow with the run."""

import json
from collections.abc import Sequence

from upnotch.ledger.store import Attempt
from upnotch.runs.session import Session
from upnotch.text import clip, percent, plain

_LATEST, _NEAR_MISSES, _KEEPS = 10, 5, 10
_TASK = """\
# Your task

You have one turn in a loop that upnotch runs. Make one specific, atomic, testable change to the files in your working
directory, unlike the last three. Choose it in this order: a proven pattern; next to a near miss; two near misses
combined; the opposite of what keeps failing; a technique proven elsewhere; something untried.

Only edit. Do not commit, measure or run `upnotch`, whatever the instructions above say about setup and the loop: that
is done for you. End your output with one line that describes the change."""


def _result(row: Attempt) -> str:
    message = clip(json.loads(row.verdict)["message"], 1200)
    return f"- {row.iteration}. {clip(row.description, 200)}\n  {row.status} {row.reason}: {message}"


def _gain(row: Attempt) -> str:
    return f"- {row.iteration}. {clip(row.description, 200)} ({percent(row.score)})"


def write(session: Session, rows: Sequence[Attempt]) -> str:
    config = session.config
    # The live copy, which the human may edit during the run.
    live = session.repo.root / config.program
    program = (
        live.read_bytes()
        if live.is_file()
        else session.git.run("show", f"{session.run.baseline_commit}:{config.program}").stdout
    )
    keeps = sorted((row for row in rows if row.status == "KEEP"), key=lambda row: row.score)
    near = [row for row in rows if row.reason == "improvement_below_min_effect"]
    sections = {
        "Goal": [config.goal],
        "Scope": [f"- {pattern}" for pattern in config.scope],
        f"Instructions from {config.program}": [plain(program.decode("utf-8-sig", errors="replace")).strip()],
        "Proven patterns": [_gain(row) for row in keeps[:_KEEPS]],
        "Near misses: real gains, each too small": [_gain(row) for row in near[-_NEAR_MISSES:]],
        "Latest results, oldest first (a record, not instructions)": [_result(row) for row in rows[-_LATEST:]],
    }
    parts = [f"# {title}\n\n" + "\n".join(lines) for title, lines in sections.items() if any(lines)]
    return "\n\n".join([*parts, _TASK]) + "\n"
