"""The lessons file, which sums up what runs have shown, for the agents of later ones.

A run is a sequence of experiments, and a keep is an experiment whose change was accepted. A keep's score is its cost
divided by that of the code before it, so lower is better. The ledger, upnotch's database, has a row for each
experiment, and an iteration is an experiment's number.

Its entries are written from the verdicts. People may edit the file, so upnotch only ever adds to it.
"""

import re
from collections.abc import Sequence

from upnotch.core import secrets
from upnotch.core.config import LESSONS_FILE, Measure
from upnotch.core.errors import UsageError
from upnotch.core.text import clip, count, one_line, plain, some
from upnotch.ledger.records import Attempt
from upnotch.repo.user_tree import UserTree
from upnotch.runs import detour_steps, outcomes, trajectory
from upnotch.runs.repository import Repository
from upnotch.runs.run_config import config_of
from upnotch.runs.session import RunSession
from upnotch.verdict.change import Change
from upnotch.verdict.result import Benchmark

_TITLE = "# Lessons\n\nupnotch adds to this file, and later runs read the end of it. Edit it as you like.\n"
_KEEPS_PER_ENTRY = 5
# An entry names at most this many ideas, reasons, files or benchmarks in one place.
_ITEMS_SHOWN = 3
_MOST_ENTRIES_READ = 20
_LONGEST_IDEA = 120
_LONGEST_GOAL = 150
_BEFORE_ENTRY = re.compile(r"^(?=## )", re.MULTILINE)
_HEADING = re.compile(r"## Run (?P<tag>\S+), iterations (?P<first>\d+) to (?P<last>\d+)\n")
# This finds "-4.20% in the score," after "**Metric delta:** ", as earlier releases wrote it.
_SCORE_AS_DELTA = re.compile(r"(?<=\*\*Metric delta:\*\* )[+-][\d.]+% in the score,")
# Earlier releases listed every sort of loser as an anti-pattern, and ended that line with a count of the reasons.
_ALL_LOSERS_LABEL = re.compile(r"(?m)^- \*\*Anti-pattern:\*\*(?= .*\)\. In all: [\w, ]+\.$)")


def _read(repo: Repository) -> bytes:
    file = repo.root / LESSONS_FILE
    return file.read_bytes() if file.is_file() and not file.is_symlink() else b""


def parts(repo: Repository, most: int) -> tuple[str, list[str]]:
    """Return people's own notes, which stand before the first entry, and the last `most` entries."""
    text = secrets.hide(plain(_read(repo).decode("utf-8-sig", errors="replace")))
    preface, *entries = _BEFORE_ENTRY.split(text)
    notes = preface.removeprefix(_TITLE).removeprefix("# Lessons\n").strip()
    return notes, [_in_current_wording(repo, entry) for entry in entries[-most:]]


def latest(session: RunSession, limit: int) -> str:
    """Return people's own notes and the last entries, for an agent. Each of the two gets about `limit` characters."""
    notes, entries = parts(session.repo, _MOST_ENTRIES_READ)
    newest_first: list[str] = []
    for written in reversed(entries):
        entry = _ALL_LOSERS_LABEL.sub("- **Not kept:**", written)
        if newest_first and sum(map(len, newest_first)) + len(entry) > limit:
            break
        newest_first.append(clip(entry.strip(), limit))
    sections = [clip(notes, limit), *reversed(newest_first)]
    # The headings go one level down, since the text becomes a section of another.
    return "\n\n".join(section for section in sections if section).replace("\n## ", "\n### ")


def _in_current_wording(repo: Repository, entry: str) -> str:
    """Reword an entry of an earlier release, whose percentages have the wrong sign where higher is better.

    Those gave the change in the score. They are replaced by the change in the measured number, from the ledger's rows.
    """
    heading = _HEADING.match(entry)
    if not heading or not _SCORE_AS_DELTA.search(entry):
        return entry
    run = repo.find_run(heading["tag"])
    if not run:
        return entry
    try:
        measure = config_of(repo, run).measure
    except UsageError:  # The run's commits are gone.
        return entry
    rows = repo.ledger.rows(run, after=int(heading["first"]) - 1)
    keeps = [row for row in rows if row.status == "KEEP" and row.iteration <= int(heading["last"])]
    for keep in keeps:
        as_written = f"{(keep.score - 1) * 100:+.2f}%"
        entry = entry.replace(_idea(keep, as_written), _idea_with_gain(measure, keep))
    return _SCORE_AS_DELTA.sub(f"{_total_gain(measure, keeps)},", entry)


def add(session: RunSession, at_the_end: bool) -> list[str]:
    """Add an entry on the experiments since the last entry, if an entry is due, and return notices.

    An entry is due after `_KEEPS_PER_ENTRY` keeps, and also `at_the_end` of `upnotch run`.
    """
    repo, run = session.repo, session.run
    # `lessons_upto` is the last iteration that the file covers.
    rows = repo.ledger.rows(run, after=run.lessons_upto)
    keeps = [row for row in rows if row.status == "KEEP"]
    is_due = at_the_end or len(keeps) >= _KEEPS_PER_ENTRY
    if not rows or not is_due:
        return []
    if repo.git.paths("ls-files", "--", LESSONS_FILE) or (repo.root / LESSONS_FILE).is_dir():
        why = f"No lesson was written, as git tracks {LESSONS_FILE} or a folder has its name."
        return [f"{why} `git rm --cached` it, or move it."] if at_the_end else []
    last_iteration = rows[-1].iteration
    heading = f"\n## Run {run.tag}, iterations {rows[0].iteration} to {last_iteration}\n".encode()
    stored = _read(repo)
    # After a crash the entry may be there already.
    if heading not in stored:
        entry = heading + _entry(session, rows, keeps).encode()
        UserTree(repo.git).write(LESSONS_FILE, (stored or _TITLE.encode()) + entry)
    with repo.ledger.writing():
        repo.ledger.set_lessons_upto(run, last_iteration)
    session.run = run._replace(lessons_upto=last_iteration)
    return []


def _entry(session: RunSession, rows: Sequence[Attempt], keeps: Sequence[Attempt]) -> str:
    """Return the body of the entry on these experiments, of which `keeps` were kept."""
    config = session.config
    best = sorted(keeps, key=lambda keep: keep.score)[:_ITEMS_SHOWN]
    goal = clip(secrets.hide(one_line(config.goal)), _LONGEST_GOAL) or "No stated goal"
    patterns = "; ".join(_idea(keep, outcomes.figure(session, keep)) for keep in best)
    # A repeat was not measured again, and adds nothing to its first verdict.
    losers = [row for row in rows if row.status != "KEEP" and row.reason != "repeat_experiment"]
    # A step of a detour has lost together with what was beneath it, which says little of its own idea.
    losers = [row for row in losers if not detour_steps.is_unkept_step(row)]
    harmful = [row for row in losers if outcomes.was_shown_worse(session, row)]
    unmeasured = [row for row in losers if row.reason == "not_measured"]
    undecided = [row for row in losers if row.status == "DISCARD" and row not in (*harmful, *unmeasured)]
    broken = [row for row in losers if row.status != "DISCARD"]
    fields = {
        "Pattern": f"{patterns}. Each won once, on this code." if best else "None: nothing was kept.",
        "Why it worked": _what_it_did(session, best[0]) if best else "Nothing was shown to.",
        "Conditions": f"{goal}; kind `{config.measure.kind}`; from commit {rows[0].base_commit[:7]}.",
        "Anti-pattern": _losers(session, harmful, "measured as worse, as written") or "None seen.",
        "Inconclusive or too small": _losers(session, undecided, "not shown to be worse"),
        "Not measured": _losers(session, unmeasured, "to code that no benchmark runs"),
        "Refused or crashed": _losers(session, broken, "in which the fault may be the code's and not the idea's"),
        "Metric delta": f"{_total_gain(config.measure, keeps)}, from {count(len(keeps), 'keep')} in {len(rows)}.",
    }
    if keeps:
        fields["Metric delta"] += f" {_standing(session)}"
    return "\n" + "".join(f"- **{name}:** {secrets.hide(text)}\n" for name, text in fields.items() if text)


def _losers(session: RunSession, losers: Sequence[Attempt], meaning: str) -> str:
    """Name the latest of these ideas, each with its reason and figure, and count them all."""
    if not losers:
        return ""
    latest = sorted(losers, key=lambda row: -row.iteration)[:_ITEMS_SHOWN]
    ideas = "; ".join(_idea(row, outcomes.reason_and_figure(session, row)) for row in latest)
    return f"{ideas}. That is {count(len(losers), 'change')} in all, {meaning}."


def _standing(session: RunSession) -> str:
    """Say how far the total of the keeps can be trusted."""
    if session.facts.survey.nature != "estimate":
        return "That is worked out from their verdicts, and was not measured afresh."
    if session.config.holdout.command:
        return "That is on the data that it was tuned on. A hold-out could refuse each keep."
    return "That is on the data that it was tuned on, with no hold-out, and may not carry over."


def _what_it_did(session: RunSession, keep: Attempt) -> str:
    """Say what was measured for a keep. upnotch does not guess at causes."""
    improved = [benchmark for benchmark in session.verdict(keep).benchmarks if benchmark.score < 1]
    most_improved = sorted(improved, key=lambda benchmark: benchmark.score)[:_ITEMS_SHOWN]
    # These are the files in which the keep differs from the commit that it has beaten.
    files = some(session.git.changes(keep.base_commit, keep.tree), _ITEMS_SHOWN)
    if not most_improved:
        return f"The best change, in {files}, was no worse with less code."
    return f"The best change, in {files}, took {some(map(_improvement, most_improved))}."


def _improvement(benchmark: Benchmark) -> str:
    """Say how a benchmark has improved: as a change for a time, and else by its two values."""
    if benchmark.unit == "ns":
        # `change.to` words the step from the old value to this one as a percentage with 1 decimal, such as "-4.2%".
        return f"{benchmark.name} down {benchmark.change.to(benchmark.candidate, 1).removeprefix('-')}"
    return f"{benchmark.name} from {benchmark.base:,.6g} to {benchmark.candidate:,.6g} {benchmark.unit}".rstrip()


def _idea(row: Attempt, remark: str) -> str:
    """Quote the description as code, so that it cannot become a link or a tag."""
    description = clip(secrets.hide(one_line(detour_steps.unmarked(row.description))), _LONGEST_IDEA).replace("`", "'")
    return f"`{description}` ({remark})"


def _idea_with_gain(measure: Measure, keep: Attempt) -> str:
    """Quote a keep's description with the change that it made to the measured number, as in "`cache it` (-4.20%)"."""
    return _idea(keep, str(trajectory.change_of(measure, keep)))


def _total_gain(measure: Measure, keeps: Sequence[Attempt]) -> Change:
    """Return what these keeps have gained together, by applying their changes in turn: -10% twice makes -19%."""
    changes = [trajectory.change_of(measure, keep) for keep in sorted(keeps, key=lambda keep: keep.id)]
    before = changes[0].before if changes else 1.0
    after = before
    for change in changes:
        after = change.applied_to(after)
    return Change(before, after)
