"""`runs`: lists a repository's runs, with where each stands, what it has gained and the disk that it takes."""

import contextlib
import time
from argparse import Namespace
from typing import Any

from upnotch.cli.console import Output, progress
from upnotch.core.errors import UsageError
from upnotch.ledger.records import Run
from upnotch.repo import manifest
from upnotch.report import summary
from upnotch.report.terminal import table
from upnotch.runs import life, trajectory
from upnotch.runs.repository import Repository
from upnotch.runs.run_config import config_of

_HEADINGS = ("tag", "target", "state", "kept", "gain", "disk", "ended")


def runs(args: Namespace) -> Output:
    repo = Repository(args.folder, progress)
    found = [_describe(repo, run) for run in repo.ledger.runs() if args.target in (None, run.target)]
    if not found:
        return Output({"runs": []}, "There is no run here yet. `upnotch baseline` or `upnotch run` starts one.")
    text = table(_HEADINGS, list(map(_cells, found)), right=(3, 4, 5))
    return Output(
        {"runs": found}, f"{text}\n`upnotch clean --logs --tag TAG` frees a run's disk, and keeps its record."
    )


def _describe(repo: Repository, run: Run) -> dict[str, Any]:
    rows = summary.experiments(repo, run)
    kept = summary.counts(rows)["keep"]
    gain = None
    # The user may have deleted a run's refs, and git its config with them.
    with contextlib.suppress(UsageError):
        gain = str(trajectory.total(config_of(repo, run).measure, repo.ledger.rows(run))) if kept else None
    return {
        "tag": run.tag,
        "target": run.target or None,
        "branch": run.branch,
        "started": run.started,
        **life.of(repo, run).data(),
        "experiments": len(rows),
        "kept": kept,
        "total_score": summary.total_score(rows),
        "gain": gain,
        "disk_bytes": manifest.size_of(repo.folder(run)),
    }


def _cells(run: dict[str, Any]) -> tuple[str, ...]:
    ended = ""
    if run["when"]:
        ended = f"{time.strftime('%Y-%m-%d %H:%M', time.localtime(run['when']))}: {run['why'].splitlines()[0]}"
    kept = f"{run['kept']} of {run['experiments']}"
    return (
        run["tag"],
        run["target"] or "",
        run["state"],
        kept,
        run["gain"] or "",
        f"{run['disk_bytes'] / 1e6:.1f} MB",
        ended,
    )
