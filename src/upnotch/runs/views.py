"""The files that upnotch writes in the user's repository."""

import os
from collections.abc import Iterable
from pathlib import Path

from upnotch.config import LOG_FILE, Config
from upnotch.errors import UsageError
from upnotch.home import replace_file
from upnotch.ledger import results
from upnotch.ledger.store import Attempt, Run
from upnotch.repo.patterns import literal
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


def keep_out_of_git(repo: Repository, names: Iterable[str]) -> None:
    exclude = repo.git.path("info/exclude")
    present = exclude.read_bytes() if exclude.exists() else b""
    if lines := [line for name in names if (line := os.fsencode(literal(name))) not in present.splitlines()]:
        replace_file(exclude, b"\n".join([*present.splitlines(), *lines, b""]))


def set_aside(repo: Repository, name: str) -> list[str]:
    """Rename a file that upnotch did not write and is about to, and return a notice of that."""
    path = repo.root / name
    if path.is_symlink() or not path.is_file():
        return []
    spare = next(new for n in range(1, 10_000) if not (new := path.with_name(f"{path.name}.{n}")).exists())
    path.rename(spare)
    return [f"{name} was there already, and is now {spare.name}."]


def log_path(repo: Repository, run: Run, attempt: Attempt) -> Path:
    return repo.folder(run) / "logs" / f"{attempt.name}.log"


def rebuild(repo: Repository, run: Run) -> None:
    """Mend the results file, unless it belongs to a later series now."""
    if [other for other in repo.ledger.runs() if other.results == run.results][-1].series == run.series:
        path = _place(repo, run.results)
        if os.path.lexists(path):  # a file that is absent may have been moved away, to start afresh
            publish(repo, run)


def publish(repo: Repository, run: Run, log: Path | None = None) -> None:
    replace_file(_place(repo, run.results), results.render(repo.ledger.rows(run, whole_series=True)).encode())
    if log and log.exists():
        replace_file(_place(repo, LOG_FILE), log.read_bytes())
