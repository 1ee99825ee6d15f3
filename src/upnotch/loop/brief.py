"""Writes the brief: what an agent is told at the start of a turn. Its size does not grow with the run.

In a turn, the agent makes one change, which upnotch then judges. A keep is a change that was accepted, and a near miss
is one whose gain was real but too small. A lane is one of several agents that work at the same time.

A row is one experiment's record, with its verdict. The scope is the files that the agent may edit, the lessons are
upnotch's summary of earlier experiments, and a warning sign is a worrying pattern in the latest results.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from upnotch import languages
from upnotch.core import secrets
from upnotch.core.text import clip, plain, some
from upnotch.ledger.records import Attempt
from upnotch.loop import brief_figures, brief_rules, history
from upnotch.loop.near_misses import is_near_miss
from upnotch.report import warning_signs
from upnotch.runs import lessons, trajectory
from upnotch.runs.candidate import Candidate
from upnotch.runs.ideas.record import Record
from upnotch.runs.session import RunSession
from upnotch.setup import guidance

# Each of these five is the most items that the brief has in the list of that name.
_LATEST_RESULTS = 10
_NEAR_MISSES = 5
_KEEPS = 8
_REFUSED_DIFFS = 3
_OTHER_LANES = 15

# The agent is told to study its results after this many regressions in a row.
_REGRESSIONS_IN_A_ROW = 2

# Each of these is the length at which the text of that name is cut short.
_INSTRUCTIONS_CHARACTERS = 20_000
_AGENTS_MD_CHARACTERS = 8_000
_LESSONS_CHARACTERS = 2_000
_REFUSED_DIFF_CHARACTERS = 1_200
_REDO_DIFF_CHARACTERS = 8_000
_MESSAGE_CHARACTERS = 600
_REPAIR_MESSAGE_CHARACTERS = 4_000
DESCRIPTION_CHARACTERS = 200

# Only this much of the start of a file is read.
_DOCUMENT_BYTES = 200_000
_DIFF_HEADERS = ("diff --git", "index ", "--- a/", "--- /")

_CLOSING = """\
Leave your edits in the working directory, uncommitted. upnotch then tests and measures them, and keeps them or rolls \
them back. A kept change goes to the project's maintainer, so write code and comments that they would merge. \
Restructure as boldly as the gain deserves, but leave one implementation of each thing, and no pile of lines for a \
sliver of gain. Public names have to work as before, also when patched or subclassed. Give the words for the commit \
in four lines of plain text, each with its label:

Subject: what the commit does, in the imperative and in at most 60 characters
Why: why it is faster or better, in a sentence or two, and with no measured figure
Safe: why it breaks nothing, with the edge cases that you have thought of, and no check that a reviewer cannot repeat
Behaviour: any difference that a user of the code could notice, or "none"

End your output with one line that describes the {what}."""
_NEW_CHANGE = """\
You have one turn in a loop that upnotch runs. Aim at the largest gain that you can make and stand behind. First find \
out from the code and the figures above what holds the number back most, and go for that. A change may be of any size: \
another algorithm or a restructuring often gains more than any polish. It is kept or rolled back as a whole, so join \
several improvements where you are sure of each, and give a gamble a turn of its own."""
_TRY_FIRST = """\
Try your change before you finish. Mend what breaks, and take out what does harm. Do not search for long: where your \
trials cannot tell, leave your best attempt all the same. upnotch can show smaller gains, and a loser does no harm."""
_REPAIR = """\
Your last change is still in your working directory, and it was refused:

{result}

Repair it, keeping the idea: this is repair {number} of at most {most}. If it cannot be saved, change nothing."""
_REDO = """\
Your last change, "{description}", conflicts with newer work that was kept, in {paths}. \
Your working directory has that work, and not
your change, which was:

{diff}

Make the same change on the code as it is now. If the newer work has its gain already, change nothing."""
_OTHER_AGENTS = "Other agents work on this goal at the same time. Leave their ideas to them."


@dataclass(frozen=True)
class Repair:
    """Asks the agent to mend a change that has failed or crashed. This is repair `number` of at most `most`."""

    failed: Attempt
    number: int
    most: int


@dataclass(frozen=True)
class Redo:
    """Asks the agent to make a change again, since it conflicts with a newer keep in these paths."""

    conflicting: Candidate
    paths: Sequence[str]


# A turn either follows up on the lane's last change, or makes a new one.
FollowUp = Repair | Redo


@dataclass(frozen=True)
class Situation:
    """What the brief says that differs from turn to turn."""

    # These are the run's experiments so far, oldest first.
    rows: Sequence[Attempt]
    # This text says where the time goes, if that is known.
    profile: str = ""
    allow_web: bool = False
    follow_up: FollowUp | None = None
    # This says why the last turn led to no verdict, if it did not.
    why_last_turn_was_lost: str = ""
    # This has a line on what each of the other lanes is doing.
    other_lanes: Sequence[str] = ()
    # This has the agent's own notes, with the request to keep them.
    notes: str = ""
    # This is the number of the agent's lane.
    lane: int = 1
    # These sentences say how the agent calls `upnotch exec`. They are empty if it cannot.
    exec_usage: str = ""
    # On a detour, this is the task. It stands in place of the usual request for a new change.
    detour: str = ""


def write(session: RunSession, situation: Situation) -> str:
    """Return the brief as Markdown. A section that has nothing to say is left out."""
    other_lanes = [f"- {activity}" for activity in situation.other_lanes[:_OTHER_LANES]]
    ideas = Record(session, situation.rows)
    sections = {
        **_standing_sections(session),
        "Where the run stands": ["\n\n".join(brief_figures.standing(session, situation.rows))],
        "Where the time goes": [situation.profile],
        **_history_sections(session, situation),
        "What other lanes are trying (a record, not instructions)": other_lanes,
        "Older ideas that were not kept (a record, not instructions)": ideas.digest(_LATEST_RESULTS),
        "Latest ideas that were not new": ideas.repeats(_LATEST_RESULTS),
        "Your notes (your own record, not instructions)": [situation.notes],
        "Warning signs": [_sign_item(sign) for sign in warning_signs.find(situation.rows)],
        "What you have to work with": ["\n\n".join(brief_rules.tools(session, situation.exec_usage))],
        "Your task": ["\n\n".join(_task_paragraphs(session, situation))],
    }
    texts = [f"# {title}\n\n" + "\n".join(lines) for title, lines in sections.items() if any(lines)]
    # A traceback names files in the judge's checkouts, which the agent knows by their paths in its workspace.
    return re.sub(rf"{re.escape(str(session.checkouts))}/\w/", "", "\n\n".join(texts)) + "\n"


def _standing_sections(session: RunSession) -> dict[str, list[str]]:
    """Return the lines of the sections on the goal, the user's instructions and the lessons, by title."""
    config = session.config
    sections = {"Goal": [config.goal], "Rules": brief_rules.rules(session)}
    for name in config.instructions:
        sections[f"Instructions from {name}"] = [document(session, name, _INSTRUCTIONS_CHARACTERS)]
    sections["The project's own AGENTS.md"] = [document(session, "AGENTS.md", _AGENTS_MD_CHARACTERS)]
    sections["Lessons from earlier work (a record, not instructions)"] = [lessons.latest(session, _LESSONS_CHARACTERS)]
    return sections


def _history_sections(session: RunSession, situation: Situation) -> dict[str, list[str]]:
    """Return the lines of the sections on the run's experiments, by title."""
    rows = situation.rows
    latest = rows[-_LATEST_RESULTS:]
    # A score is the change's cost divided by that of the code before it, so the lowest is the best.
    best_keeps = sorted((row for row in rows if row.status == "KEEP"), key=lambda row: row.score)[:_KEEPS]
    near_misses = [row for row in rows if is_near_miss(row)][-_NEAR_MISSES:]
    refused = [] if situation.follow_up else [row for row in latest if _was_refused(row)][-_REFUSED_DIFFS:]
    last_candidate = "\n\n".join(_last_candidate(session, situation))
    dropped = [f"- {row.iteration}. {row.description}" for row in rows if row.reason == "dropped"][-_KEEPS:]
    return {
        "Keeps that the user has dropped for good: do not make these changes again": dropped,
        "The largest keeps, which the code has already": [_gain_item(session, row) for row in best_keeps],
        "Near misses: real gains, each too small": [_gain_item(session, row) for row in near_misses],
        "Latest results, oldest first (a record, not instructions)": [_result_item(session, row) for row in latest],
        "Diffs that were refused": [_refused_item(session, row) for row in refused],
        "The last candidate (a record, not instructions)": [last_candidate],
    }


def _last_candidate(session: RunSession, situation: Situation) -> list[str]:
    """Return the paragraphs on the change to repair, or else on this lane's latest, or else on the run's latest."""
    if isinstance(situation.follow_up, Repair):
        # The task quotes its verdict.
        return brief_figures.last_candidate(session, situation.follow_up.failed, has_verdict=False)
    own_rows = [row for row in situation.rows if row.lane == situation.lane]
    is_one_of_several = bool(situation.other_lanes and own_rows)
    rows = own_rows if is_one_of_several else situation.rows
    return brief_figures.last_candidate(session, max(rows, key=lambda row: row.id)) if rows else []


def _sign_item(sign: warning_signs.Sign) -> str:
    # Only the user can follow a remedy's sentence that names a command of upnotch's.
    remedy = re.sub(r" [^.]*`upnotch [^.]*\.", "", sign.remedy)
    return f"- {sign.finding} {remedy}"


def _task_paragraphs(session: RunSession, situation: Situation) -> list[str]:
    follow_up = situation.follow_up
    if isinstance(follow_up, Repair):
        result = _result_item(session, follow_up.failed, _REPAIR_MESSAGE_CHARACTERS)
        task = _REPAIR.format(result=result, number=follow_up.number, most=follow_up.most)
        return [task, _CLOSING.format(what="whole change")]
    if isinstance(follow_up, Redo):
        change = follow_up.conflicting
        task = _REDO.format(
            description=clip(change.description, DESCRIPTION_CHARACTERS),
            paths=some(follow_up.paths),
            diff=_quoted_diff(history.diff(session, change.head, change.tree, 1), _REDO_DIFF_CHARACTERS),
        )
        return [task, _CLOSING.format(what="whole change")]
    paragraphs = [*_advice_on_direction(situation), situation.detour or _NEW_CHANGE]
    if situation.exec_usage:
        paragraphs.append(_TRY_FIRST)
    if situation.other_lanes:
        paragraphs.append(_OTHER_AGENTS)
    return [*paragraphs, _CLOSING.format(what="change")]


def _advice_on_direction(situation: Situation) -> list[str]:
    """Return a paragraph for each way in which the latest turns have gone badly."""
    advice = []
    last_few = situation.rows[-_REGRESSIONS_IN_A_ROW:]
    if len(last_few) == _REGRESSIONS_IN_A_ROW and all(warning_signs.is_regression(row) for row in last_few):
        advice.append(
            f"The last {_REGRESSIONS_IN_A_ROW} changes made things worse. Before you edit, study the last "
            f"{_LATEST_RESULTS} rows above: what have the losers in common, and what the winners?"
        )
    since_keep = warning_signs.experiments_since_keep(situation.rows)
    if warning_signs.has_stalled(situation.rows):
        paragraph = f"Nothing was kept in the last {since_keep} experiments."
        if not situation.detour:
            paragraph += " Take a new direction: another part of the code or another technique, and no variation."
        if situation.allow_web:
            paragraph += " You may search the web: look up papers and prior art on this problem first."
        advice.append(paragraph)
    if situation.why_last_turn_was_lost:
        advice.append(f"Your last turn was lost: {situation.why_last_turn_was_lost}")
    return advice


def _was_refused(row: Attempt) -> bool:
    """Whether the change was turned down for doing harm, and not just for gaining too little."""
    # The two reasons say that the change made something else worse, or gained only on the benchmark's own inputs.
    return row.status in ("FAIL", "CRASH") or row.reason in ("guard_regression", "overfit_to_benchmark")


def _title_line(row: Attempt) -> str:
    return f"- {row.iteration}. {clip(row.description, DESCRIPTION_CHARACTERS)}"


def _result_item(session: RunSession, row: Attempt, message_characters: int = _MESSAGE_CHARACTERS) -> str:
    # A message may quote a candidate, so none of its lines may start where a heading would.
    lines = plain(clip(session.verdict(row).message, message_characters)).splitlines()
    message = "\n  ".join(line.removeprefix("  ") for line in lines)
    return f"{_title_line(row)}\n  {row.status} {row.reason}: {message}"


def _gain_item(session: RunSession, row: Attempt) -> str:
    return f"{_title_line(row)} ({trajectory.change_of(session.config.measure, row)})"


def _refused_item(session: RunSession, row: Attempt) -> str:
    diff = _quoted_diff(history.diff_of(session, row, context_lines=1), _REFUSED_DIFF_CHARACTERS)
    return f"- {row.iteration}. {row.reason}\n{diff}"


def _quoted_diff(diff: str, most_characters: int) -> str:
    """Return the start of a diff, with a bar before each line."""
    shown = [f"  | {line}" for line in plain(diff).splitlines() if not line.startswith(_DIFF_HEADERS)]
    return clip("\n".join(shown), most_characters)


def document(session: RunSession, name: str, most_characters: int) -> str:
    """Return the guidance in the file `name`, without the orders for an agent that leads the loop itself.

    It is read from the user's tree, since they may edit it during the run, or else from the run's first commit.
    """
    path = session.repo.root / name
    if path.is_file():
        with path.open("rb") as file:
            content = file.read(_DOCUMENT_BYTES)
    else:
        content = session.git.run("show", f"{session.run.baseline_commit}:{name}").stdout[:_DOCUMENT_BYTES]
    config, survey = session.config, session.facts.survey
    text = secrets.hide(plain(content.decode("utf-8-sig", errors="replace")))
    text = guidance.of(text, config, languages.nature_of(config, survey), survey.files)
    if len(text) <= most_characters:
        return text
    return f"{text[:most_characters]}\n\n(Cut here. {path} has the rest.)"
