"""Finds the run that a night works on, or starts one.

A night is one `upnotch run` command. A run is a sequence of experiments on one branch, and may last several nights. Its
tag is its name, and its target is the part of the config that it uses.
"""

import os
from collections.abc import Callable

from upnotch.core.config import CONFIG_FILE
from upnotch.languages.detection import InitOptions
from upnotch.ledger.records import Run
from upnotch.repo import detached
from upnotch.report import terminal
from upnotch.runs import baseline, branch, publishing
from upnotch.runs.amending.drop import drop_reverted
from upnotch.runs.preflight import free_tag
from upnotch.runs.repository import Repository
from upnotch.runs.run_config import check_unchanged, config_of
from upnotch.runs.session import RunSession
from upnotch.setup.init import init


def open_run(repo: Repository, tag: str | None, target: str | None, say: Callable[[str], None]) -> RunSession:
    """Resume the run, or do what is missing to start one."""
    # A command that was killed may have left an experiment without a verdict, or the branch half moved.
    for notice in branch.recover(repo):
        say(notice)
    run = repo.find_run(tag, target)
    if run and repo.git.resolve(f"refs/heads/{run.branch}"):
        check_unchanged(repo, run)
        # Refuse now if the results file cannot be written, and not after the first experiment.
        publishing.check_writable(repo, config_of(repo, run))
        say(f"Resuming {run.branch} after iteration {repo.ledger.last_iteration(run)}.")
    else:
        run = _start_run(repo, tag, target, say)
    session = RunSession(repo, run)
    # The night moves the branch, so the user's working tree may not stay on it.
    for notice in (*drop_reverted(session), *detached.detach(repo.git, run.branch)):
        say(notice)
    return session


def _start_run(repo: Repository, tag: str | None, target: str | None, say: Callable[[str], None]) -> Run:
    """Do what `upnotch init` does if there is no config yet, and then what `upnotch baseline` does."""
    if not os.path.lexists(repo.root / CONFIG_FILE):
        result = init(repo.git, InitOptions(), force=False, announce=repo.announce)
        say("\n".join([f"Wrote {' and '.join(result.written)}.", *result.notes, *result.warnings]))
    started = baseline.start(repo, tag or free_tag(repo), target, switch=False)
    say(f"Started {started.run.branch}. Baseline: {terminal.quantity(started.metric, started.facts.survey.unit)}.")
    if started.gpus:
        say(f"GPUs: {started.gpus}")
    for warning in started.warnings:
        say(f"warning: {warning}")
    return started.run
