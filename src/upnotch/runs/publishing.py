"""Writes the results file and `run.log` in the user's repository. Both can be made again from upnotch's state.

The results file is a table with a row for each experiment, made from the ledger. `run.log` is a copy of the latest
experiment's log. The ledger is the database of all runs, and runs that share a results file form a series.
"""

import os
from pathlib import Path

from upnotch.core.config import LOG_FILE, Config
from upnotch.core.errors import UsageError
from upnotch.ledger import results
from upnotch.ledger.records import Run
from upnotch.repo.user_tree import UserTree
from upnotch.runs.repository import Repository


def check_places(repo: Repository, config: Config) -> None:
    """Refuse to start a run whose files git tracks, or which cannot be written."""
    if tracked := repo.git.paths("ls-files", "--", config.results, config.log):
        name = tracked[0]
        key = "log" if name == config.log else "results"
        raise UsageError(
            f"upnotch writes {name}, but git tracks a file of that name. "
            f"Rename it with `git mv` and commit, or set `{key}` in upnotch.toml."
        )
    check_writable(repo, config)


def check_writable(repo: Repository, config: Config) -> None:
    """Refuse to go on if the results file or the log cannot be written.

    Call this ahead of an experiment. Afterwards its verdict would be recorded, and the command would still fail.
    """
    for name in (config.results, config.log):
        _writable_path(repo, name)


def _writable_path(repo: Repository, name: str) -> Path:
    path = repo.root / name
    is_behind_link = path.parent.resolve() != path.parent
    if is_behind_link or (path.is_dir() and not path.is_symlink()):
        raise UsageError(f"upnotch cannot write {name}: a folder or a linked folder is in the way. Move it.")
    return path


def rebuild(repo: Repository, run: Run) -> None:
    """Write the results file again, unless a later series of runs has taken it over."""
    with_same_file = [other for other in repo.ledger.runs() if other.results == run.results]
    if with_same_file[-1].series != run.series:
        return
    # A file that is absent may have been moved away, to start afresh.
    if os.path.lexists(_writable_path(repo, run.results)):
        publish(repo, run)


def publish(repo: Repository, run: Run, log: Path | None = None, log_name: str = LOG_FILE) -> None:
    """Write the results file, and copy `log` to `log_name`. A file that git tracks here is the user's, and stays."""
    user_tree = UserTree(repo.git)
    tracked = repo.git.paths("ls-files", "--", run.results, log_name)
    if run.results in tracked:
        repo.notices.post(f"git tracks a {run.results} here, so it was left alone. `upnotch report` has the results.")
    else:
        # `write` sets a file aside that is not upnotch's. Its last argument recognises upnotch's own content.
        table = results.render(repo.ledger.rows(run, whole_series=True)).encode()
        user_tree.write(_writable_path(repo, run.results), table, lambda old: _is_results_file(repo, run.results, old))
    if log and log.exists() and log_name not in tracked:
        user_tree.write(_writable_path(repo, log_name), log.read_bytes(), lambda old: _is_log(repo, old))


def _is_results_file(repo: Repository, name: str, content: bytes) -> bool:
    """Whether this content is upnotch's own: the ledger's rows for the iterations that it lists give the same bytes.

    This test is needed because earlier releases kept no record of the files that they wrote.
    """
    iterations = {line.partition(b"\t")[0] for line in content.splitlines()}
    run_of_each_series = {run.series: run for run in repo.ledger.runs() if run.results == name}
    for run in run_of_each_series.values():
        rows = [row for row in repo.ledger.rows(run, whole_series=True) if str(row.iteration).encode() in iterations]
        if results.render(rows).encode() == content:
            return True
    return False


def _is_log(repo: Repository, content: bytes) -> bool:
    """Whether this content is a copy of one of the experiments' logs.

    A match with the log's start is enough. After a change is kept, its build is added to a log that was copied already.
    """
    logs = (log for run in reversed(repo.ledger.runs()) for log in repo.folder(run).glob("logs/*.log"))
    return any(log.stat().st_size >= len(content) and log.read_bytes().startswith(content) for log in logs)
