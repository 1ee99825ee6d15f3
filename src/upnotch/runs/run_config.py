"""Reads the config of a run, and notices when the working tree has another."""

import msgspec

from upnotch.core import config_file
from upnotch.core.config import CONFIG_FILE, Config
from upnotch.core.errors import UsageError
from upnotch.core.text import some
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


def check_unchanged(repo: Repository, run: Run) -> None:
    """Refuse to resume a run if the working tree's config has other settings. Comments and layout do not count."""
    file = repo.root / CONFIG_FILE
    if not file.is_file():
        return
    # A file that lacks the run's target belongs to another run.
    present = config_file.parse_all(file.read_bytes()).get(run.target)
    old, new = _settings(config_of(repo, run)), _settings(present) if present else None
    if new and (keys := [key for key in old if old[key] != new[key]]):
        raise UsageError(
            f"{CONFIG_FILE} has changed since run {run.tag} began, in {some(keys)}. "
            f"`upnotch amend --tag {run.tag}` goes on under the new one, with the keeps. "
            f"`git show {run.baseline_commit[:12]}:{CONFIG_FILE}` prints the old one, "
            "and `upnotch run --tag NEW` starts afresh."
        )


def _settings(table: msgspec.Struct, prefix: str = "") -> dict[str, object]:
    """Return each setting by its dotted name."""
    settings: dict[str, object] = {}
    for key, value in msgspec.structs.asdict(table).items():
        settings |= _settings(value, f"{prefix}{key}.") if isinstance(value, msgspec.Struct) else {prefix + key: value}
    return settings
