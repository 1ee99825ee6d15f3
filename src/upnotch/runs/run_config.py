"""Reads the config under which a run began."""

from upnotch.core import config_file
from upnotch.core.config import CONFIG_FILE, Config
from upnotch.core.errors import UsageError
from upnotch.ledger.records import Run
from upnotch.runs.repository import Repository


def config_of(repo: Repository, run: Run) -> Config:
    """Return the run's config, which is the one in its baseline commit, whatever the working tree has."""
    # The measure commit descends from the baseline, so if git still has it, it has both.
    if not repo.git.resolve(run.measure_commit):
        raise UsageError(f"The commits of run {run.tag} are gone. Start a new run with `upnotch baseline --tag NEW`.")
    content = repo.git.read("cat-file", "blob", f"{run.baseline_commit}:{CONFIG_FILE}")
    # A config file may define several targets, which are things to measure, and a run uses one of them.
    _, config = config_file.parse(content, run.target)
    return config
