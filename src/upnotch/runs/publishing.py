"""The files that upnotch writes in the user's repository."""

import os
from pathlib import Path

from upnotch.core.config import LOG_FILE, Config
from upnotch.core.errors import UsageError
from upnotch.ledger import results
from upnotch.ledger.records import Run
from upnotch.repo.user_tree import UserTree
from upnotch.runs.repository import Repository


def check_places(repo: Repository, config: Config) -> None:
    if tracked := repo.git.paths("ls-files", "--", config.results, LOG_FILE):
        raise UsageError(
            f"upnotch writes {tracked[0]}, but git tracks a file of that name. Rename it with `git mv` and commit"
            + (", or set `results` in upnotch.toml." if tracked[0] != LOG_FILE else ".")
        )
    check_writable(repo, config.results)


def check_writable(repo: Repository, results: str) -> None:
    """Ahead of an experiment, since afterwards its row would be logged and the command would still fail."""
    for name in (results, LOG_FILE):
        _place(repo, name)


def _place(repo: Repository, name: str) -> Path:
    path = repo.root / name
    if path.parent.resolve() != path.parent or (path.is_dir() and not path.is_symlink()):
        raise UsageError(f"upnotch cannot write {name}: a folder or a linked folder is in the way. Move it.")
    return path


def rebuild(repo: Repository, run: Run) -> None:
    """Mend the results file, unless it belongs to a later series now."""
    if [other for other in repo.ledger.runs() if other.results == run.results][-1].series == run.series:
        path = _place(repo, run.results)
        if os.path.lexists(path):  # a file that is absent may have been moved away, to start afresh
            publish(repo, run)


def publish(repo: Repository, run: Run, log: Path | None = None) -> None:
    """Write the results file and `run.log`. A file of that name that git tracks here is the user's, and stays."""
    tree = UserTree(repo.git)
    tracked = repo.git.paths("ls-files", "--", run.results, LOG_FILE)
    if run.results in tracked:
        repo.notices.post(f"git tracks a {run.results} here, so it was left alone. `upnotch report` has the results.")
    else:
        table = results.render(repo.ledger.rows(run, whole_series=True)).encode()
        tree.write(_place(repo, run.results), table, lambda old: _is_results_file(repo, run.results, old))
    if log and log.exists() and LOG_FILE not in tracked:
        tree.write(_place(repo, LOG_FILE), log.read_bytes(), lambda old: _is_log(repo, old))


def _is_results_file(repo: Repository, name: str, content: bytes) -> bool:
    """Whether the ledger can give this content again. Earlier releases kept no record of what they wrote."""
    iterations = {line.partition(b"\t")[0] for line in content.splitlines()}
    for run in {run.series: run for run in repo.ledger.runs() if run.results == name}.values():
        rows = [row for row in repo.ledger.rows(run, whole_series=True) if b"%d" % row.iteration in iterations]
        if results.render(rows).encode() == content:
            return True
    return False


def _is_log(repo: Repository, content: bytes) -> bool:
    """Whether an attempt's log begins with this content. After a KEEP the log goes on, with the next build."""
    logs = (log for run in reversed(repo.ledger.runs()) for log in repo.folder(run).glob("logs/*.log"))
    return any(log.stat().st_size >= len(content) and log.read_bytes().startswith(content) for log in logs)
