"""`show`: prints one experiment's verdict, diff and log.

An experiment is one judged change of a run, and its iteration is its number. Its `row` comes from the ledger, the
database of verdicts, and `base_commit` is the commit that it was compared with.
"""

from argparse import Namespace

import msgspec

from upnotch.cli.console import Output, progress
from upnotch.core.errors import UsageError
from upnotch.core.text import quote_failure
from upnotch.ledger.records import SUPERSEDED, Attempt, Run
from upnotch.repo.git import Git
from upnotch.report import summary, terminal
from upnotch.runs import life, outputs
from upnotch.runs.repository import Repository
from upnotch.runs.run_config import config_of
from upnotch.verdict.result import Verdict

_OUTPUT_LINES = 40
# SQLite takes no longer number.
_MOST_DIGITS = 18


def show(args: Namespace) -> Output:
    repo = Repository(args.folder, progress)
    row = _find_experiment(repo, life.followed(repo, args.tag, args.target), args.iteration)
    # The experiment may belong to an earlier run than the one that was asked for.
    run = next(run for run in repo.ledger.runs() if run.id == row.run)
    diff = _diff(repo.git, row)
    log_path = repo.log_path(run, row)
    log = log_path.read_text(encoding="utf-8") if log_path.exists() else ""
    stored = repo.ledger.verdict(row)
    verdict = Verdict.of_json(stored) if stored else None
    printed = outputs.load(repo, run, row, config_of(repo, run).measure.command)
    output = printed.text if printed else ""
    data = summary.describe(run, row)
    attempts = [
        each.name for each in sorted(repo.ledger.attempts_of(run, row.iteration), key=lambda each: each.attempt)
    ]
    data |= {"attempt": row.attempt, "attempts": attempts}
    data |= {"diff": diff, "verdict": msgspec.to_builtins(verdict), "output": output, "log": log}
    paragraphs = [
        f"Experiment {row.iteration}: {row.description}\n{data['ref']}",
        f"Its attempts: {', '.join(attempts)}. `upnotch show N.A` shows one." if len(attempts) > 1 else "",
        "A later attempt has taken the place of this one." if row.reason == SUPERSEDED else "",
        terminal.verdict(verdict, in_full=True) if verdict else "",
        diff,
        f"The output ends:{quote_failure(output, _OUTPUT_LINES)}" if output else "",
        log,
    ]
    return Output(data, "\n\n".join(paragraph.rstrip("\n") for paragraph in paragraphs if paragraph))


def _find_experiment(repo: Repository, run: Run, name: str) -> Attempt:
    """Return the experiment "7" or its attempt "7.2". Earlier runs whose numbering this one continues count too."""
    rows = repo.ledger.rows(run, whole_series=True)
    iteration, dot, _ = name.partition(".")
    last = next((row for row in rows if str(row.iteration) == iteration), None)
    if last and not dot:
        return last
    its_run = next(each for each in repo.ledger.runs() if each.id == last.run) if last else run
    # An experiment that was cut off has attempts, and no row.
    attempts = (
        repo.ledger.attempts_of(its_run, int(iteration))
        if iteration.isdecimal() and len(iteration) < _MOST_DIGITS
        else []
    )
    ended = {attempt.name: attempt for attempt in sorted(attempts, key=lambda each: each.attempt) if attempt.status}
    if name in ended:
        return ended[name]
    if ended:
        raise UsageError(f"There is no verdict {name}. The attempts of that experiment are {', '.join(ended)}.")
    raise UsageError(f"There is no experiment {name}. Choose one from 0 to {rows[-1].iteration}.")


def _diff(git: Git, row: Attempt) -> str:
    commit = row.candidate_commit
    # A change that is kept is committed anew, as `kept_commit`, with its measured gain in the message. git may since
    # have pruned the commit that was judged.
    if row.kept_commit and not git.resolve(commit):
        commit = row.kept_commit
    if not (git.resolve(commit) and git.resolve(row.base_commit)):
        return ""  # The user has deleted its ref, and git the change with it.
    return git.read("diff-tree", "-p", row.base_commit, commit).decode(errors="replace")
