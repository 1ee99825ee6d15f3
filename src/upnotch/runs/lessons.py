"""The lessons file: what runs have shown, written from their verdicts. People may edit it, so it is only added to."""

import re
from collections import Counter
from collections.abc import Sequence

from upnotch.core import secrets
from upnotch.core.config import LESSONS_FILE, Measure
from upnotch.core.errors import UsageError
from upnotch.core.text import clip, count, one_line, plain, some
from upnotch.ledger.records import Attempt
from upnotch.repo.user_tree import UserTree
from upnotch.runs import trajectory
from upnotch.runs.repository import Repository
from upnotch.runs.session import RunSession, config_of
from upnotch.verdict.change import Change

EVERY_KEEPS = 5
TITLE = b"# Lessons\n\nupnotch adds to this file, and later runs read the end of it. Edit it as you like.\n"
_SHOWN, _MOST_ENTRIES = 3, 20
_HEADING = re.compile(r"## Run (\S+), iterations (\d+) to (\d+)\n")
_SCORE_AS_DELTA = re.compile(r"(?<=\*\*Metric delta:\*\* )[+-][\d.]+% in the score,")
_PLAIN_MISSES = ("no_significant_improvement", "repeat_experiment")


def read(repo: Repository) -> bytes:
    file = repo.root / LESSONS_FILE
    return file.read_bytes() if file.is_file() and not file.is_symlink() else b""


def parts(repo: Repository, most: int) -> tuple[str, list[str]]:
    """What stands before the first entry, where people put their own notes, and so many of the last entries."""
    text = secrets.hide(plain(read(repo).decode("utf-8-sig", errors="replace")))
    notes, *entries = re.split(r"^(?=## )", text, flags=re.MULTILINE)
    notes = notes.removeprefix(TITLE.decode()).removeprefix("# Lessons\n").strip()
    return notes, [_reworded(repo, entry) for entry in entries[-most:]]


def _reworded(repo: Repository, entry: str) -> str:
    """Earlier releases wrote each score as a percentage, which has the wrong sign where higher is better."""
    heading = _HEADING.match(entry)
    if not (heading and _SCORE_AS_DELTA.search(entry) and (run := repo.find_run(heading[1]))):
        return entry
    try:
        measure = config_of(repo, run).measure
    except UsageError:  # The run's commits are gone.
        return entry
    rows = repo.ledger.rows(run, after=int(heading[2]) - 1)
    keeps = [row for row in rows if row.status == "KEEP" and row.iteration <= int(heading[3])]
    for row in keeps:
        as_written = f"{(row.score - 1) * 100:+.2f}%"
        entry = entry.replace(_idea(row, as_written), _idea(row, str(trajectory.change_of(measure, row))))
    return _SCORE_AS_DELTA.sub(f"{_gain(measure, keeps)},", entry)


def latest(session: RunSession, limit: int) -> str:
    """People's own notes, and the last entries that fit."""
    notes, entries = parts(session.repo, _MOST_ENTRIES)
    kept = [clip(notes, limit), ""]
    for entry in reversed(entries):
        if len(kept) > 2 and sum(map(len, kept[1:])) + len(entry) > limit:
            break
        kept.insert(1, clip(entry.strip(), limit))
    return "\n\n".join(filter(None, kept)).replace("\n## ", "\n### ")


def add(session: RunSession, at_the_end: bool) -> list[str]:
    """Add an entry on the experiments since the last one, if it is due, and return notices."""
    repo, run = session.repo, session.run
    rows = repo.ledger.rows(run, after=run.lessons_upto)
    keeps = [row for row in rows if row.status == "KEEP"]
    if not rows or not (at_the_end or len(keeps) >= EVERY_KEEPS):
        return []
    if repo.git.paths("ls-files", "--", LESSONS_FILE) or (repo.root / LESSONS_FILE).is_dir():
        why = f"No lesson was written, as git tracks {LESSONS_FILE} or a folder has its name."
        return [f"{why} `git rm --cached` it, or move it."] if at_the_end else []
    heading = f"\n## Run {run.tag}, iterations {rows[0].iteration} to {rows[-1].iteration}\n".encode()
    # After a crash the entry may be there already.
    if heading not in (stored := read(repo)):
        entry = heading + _entry(session, rows, keeps).encode()
        UserTree(repo.git).write(LESSONS_FILE, (stored or TITLE) + entry)
    with repo.ledger.writing():
        repo.ledger.set_lessons_upto(run, rows[-1].iteration)
    session.run = run._replace(lessons_upto=rows[-1].iteration)
    return []


def _idea(row: Attempt, remark: str) -> str:
    """As code, so that no description becomes a link or a tag."""
    return f"`{clip(secrets.hide(one_line(row.description)), 120).replace('`', chr(39))}` ({remark})"


def _gain(measure: Measure, keeps: Sequence[Attempt]) -> Change:
    """What these keeps have gained together."""
    changes = [trajectory.change_of(measure, row) for row in sorted(keeps, key=lambda row: row.id)]
    before = after = changes[0].before if changes else 1.0
    for change in changes:
        after = change.applied_to(after)
    return Change(before, after)


def _entry(session: RunSession, rows: Sequence[Attempt], keeps: Sequence[Attempt]) -> str:
    best = sorted(keeps, key=lambda row: row.score)[:_SHOWN]
    lost = [row for row in rows if row.status != "KEEP"]
    # A plain miss teaches less than harm or a broken rule.
    worst = sorted(lost, key=lambda row: (row.reason in _PLAIN_MISSES, -row.iteration))
    reasons = ", ".join(f"{n} {reason}" for reason, n in Counter(row.reason for row in lost).most_common(_SHOWN))
    config = session.config
    goal = clip(secrets.hide(one_line(config.goal)), 150) or "No stated goal"
    patterns = (_idea(row, str(trajectory.change_of(config.measure, row))) for row in best)
    fields = {
        "Pattern": "; ".join(patterns) or "None: nothing was kept.",
        "Why it worked": _why(session, best[0]) if best else "It did not.",
        "Conditions": f"{goal}; kind `{config.measure.kind}`; from commit {rows[0].base_commit[:7]}.",
        "Anti-pattern": "; ".join(_idea(row, row.reason) for row in worst[:_SHOWN]) + f". In all: {reasons}."
        if lost
        else "None seen.",
        "Metric delta": f"{_gain(config.measure, keeps)}, from {count(len(keeps), 'keep')} in {len(rows)}.",
    }
    return "\n" + "".join(f"- **{name}:** {secrets.hide(text)}\n" for name, text in fields.items())


def _why(session: RunSession, keep: Attempt) -> str:
    """What was measured. upnotch does not guess at causes."""
    verdict = session.verdict(keep)
    moved = sorted((row for row in verdict.benchmarks if row.score < 1), key=lambda row: row.score)[:_SHOWN]
    files = some(session.git.changes(keep.base_commit, keep.tree), _SHOWN)
    effect = some(
        f"{row.name} down {row.change.to(row.candidate, 1).removeprefix('-')}"
        if row.unit == "ns"
        else f"{row.name} from {row.base:,.6g} to {row.candidate:,.6g} {row.unit}".rstrip()
        for row in moved
    )
    return f"The best change, in {files}, " + (f"took {effect}." if moved else "was no worse with less code.")
