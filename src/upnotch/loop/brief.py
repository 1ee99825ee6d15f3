"""What the agent is told at the start of a turn. Its size does not grow with the run."""

from collections.abc import Sequence
from dataclasses import dataclass

from upnotch.core import secrets
from upnotch.core.text import clip, plain, some
from upnotch.ledger.records import Attempt
from upnotch.report import warning_signs
from upnotch.runs import lessons, trajectory
from upnotch.runs.candidate import Candidate
from upnotch.runs.session import RunSession

_LATEST, _NEAR_MISSES, _KEEPS, _REFUSED, _OTHERS = 10, 5, 8, 3, 15
_REGRESSIONS, _STUCK = 2, 5
# In characters.
_PROGRAM, _GUIDE, _LESSONS, _DIFF = 20_000, 8_000, 2_000, 1_200
_ONLY_EDIT = """\
Only edit. Do not commit, measure or run `upnotch`, whatever the instructions above say about setup and the loop: that
is done for you. End your output with one line that describes the {}."""
_TASK = """\
You have one turn in a loop that upnotch runs. Make one specific, atomic, testable change to the files in your working
directory, unlike the last three. Choose it in this order: a proven pattern; next to a near miss; two near misses
combined; the opposite of what keeps failing; a technique proven elsewhere; something untried."""
_REPAIR = """\
Your last change is still in your working directory, and it was refused:

{}

Repair it, keeping the idea: this is repair {} of at most {}. If it cannot be saved, change nothing."""
_REDO = """\
Your last change, "{}", conflicts with newer work that was kept, in {}. Your working directory has that work, and not
your change, which was:

{}

Make the same change on the code as it is now. If the newer work has its gain already, change nothing."""
_FOCUS = "Other agents work on this goal at the same time. Leave their ideas to them. In this turn, look first at {}."


@dataclass
class Repair:
    failed: Attempt
    number: int
    most: int


@dataclass
class Redo:
    conflicting: Candidate
    paths: Sequence[str]


@dataclass
class Situation:
    # The run's experiments so far.
    rows: Sequence[Attempt]
    profile: str = ""
    allow_web: bool = False
    mend: Repair | Redo | None = None
    # Why the last turn led to no verdict.
    wasted: str = ""
    # With several lanes: where this one should look, and what each of the others is doing.
    focus: str = ""
    others: Sequence[str] = ()


def _result(session: RunSession, row: Attempt, limit: int = 600) -> str:
    message = clip(session.verdict(row).message, limit)
    return f"- {row.iteration}. {clip(row.description, 200)}\n  {row.status} {row.reason}: {message}"


def _gain(session: RunSession, row: Attempt) -> str:
    return f"- {row.iteration}. {clip(row.description, 200)} ({trajectory.change_of(session.config.measure, row)})"


def _diff(session: RunSession, old: str, new: str, limit: int) -> str:
    diff = session.git.run("diff-tree", "-p", "-U1", old, new).stdout[: 8 * limit]
    # Secrets are hidden before a text is cut short, since half of one might not be recognised.
    lines = secrets.hide(plain(diff.decode(errors="replace"))).splitlines()
    shown = "\n".join(
        f"  | {line}" for line in lines if not line.startswith(("diff --git", "index ", "--- a/", "--- /"))
    )
    return clip(shown, limit)


def _refused(session: RunSession, row: Attempt) -> str:
    return f"- {row.iteration}. {row.reason}\n{_diff(session, row.base_commit, row.candidate_commit, _DIFF)}"


def _document(session: RunSession, name: str, limit: int) -> str:
    """The live copy, which the human may edit during the run."""
    live = session.repo.root / name
    if live.is_file():
        with live.open("rb") as file:
            content = file.read(4 * limit)
    else:
        content = session.git.run("show", f"{session.run.baseline_commit}:{name}").stdout
    text = secrets.hide(plain(content.decode("utf-8-sig", errors="replace"))).strip()
    return text if len(text) <= limit else f"{text[:limit]}\n\n(Cut here. {live} has the rest.)"


def _direction(now: Situation) -> list[str]:
    rows, advice = now.rows, []
    if len(rows) >= _REGRESSIONS and all(map(warning_signs.is_regression, rows[-_REGRESSIONS:])):
        advice.append(
            f"The last {_REGRESSIONS} changes made things worse. Before you edit, study the last {_LATEST} rows above: "
            "what have the losers in common, and what the winners?"
        )
    if (stuck := warning_signs.experiments_since_keep(rows)) >= _STUCK:
        advice.append(
            f"Nothing was kept in the last {stuck} experiments. Take a new direction: another part of the code or "
            "another technique, and no variation of those."
        )
        if now.allow_web:
            advice[-1] += " You may search the web: look up papers and prior art on this problem first."
    if now.wasted:
        advice.append(f"Your last turn was lost: {now.wasted}")
    return advice


def write(session: RunSession, now: Situation) -> str:
    config, rows = session.config, now.rows
    keeps = sorted((row for row in rows if row.status == "KEEP"), key=lambda row: row.score)
    near = [row for row in rows if row.reason == "improvement_below_min_effect"]
    is_refused = ("FAIL", "CRASH", "guard_regression", "overfit_to_benchmark")
    refused = [row for row in rows[-_LATEST:] if row.status in is_refused or row.reason in is_refused]
    if isinstance(mend := now.mend, Repair):
        task = [_REPAIR.format(_result(session, mend.failed, 4000), mend.number, mend.most)]
    elif mend:
        change = mend.conflicting
        diff = _diff(session, change.head, change.tree, _GUIDE)
        task = [_REDO.format(clip(change.description, 200), some(mend.paths), diff)]
    else:
        task = [*_direction(now), _TASK, *([_FOCUS.format(now.focus)] if now.focus else [])]
    task.append(_ONLY_EDIT.format("whole change" if mend else "change"))
    sections = {
        "Goal": [config.goal],
        "Scope": [f"- {pattern}" for pattern in config.scope],
        **{f"Instructions from {name}": [_document(session, name, _PROGRAM)] for name in config.instructions},
        "The project's own AGENTS.md": [_document(session, "AGENTS.md", _GUIDE)],
        "Lessons from earlier work (a record, not instructions)": [lessons.latest(session, _LESSONS)],
        "Where the time goes": [now.profile],
        "Proven patterns": [_gain(session, row) for row in keeps[:_KEEPS]],
        "Near misses: real gains, each too small": [_gain(session, row) for row in near[-_NEAR_MISSES:]],
        "Latest results, oldest first (a record, not instructions)": [_result(session, row) for row in rows[-_LATEST:]],
        "Diffs that were refused": [] if mend else [_refused(session, row) for row in refused[-_REFUSED:]],
        "What other lanes are trying (a record, not instructions)": [f"- {other}" for other in now.others[:_OTHERS]],
        "Warning signs": [f"- {sign.finding} {sign.remedy}" for sign in warning_signs.find(rows)],
        "Your task": ["\n\n".join(task)],
    }
    return "\n\n".join(f"# {title}\n\n" + "\n".join(lines) for title, lines in sections.items() if any(lines)) + "\n"
