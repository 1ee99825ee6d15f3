"""`report` and `show`."""

import contextlib
from argparse import Namespace

import msgspec

from upnotch import referee
from upnotch.cli.console import Output, progress
from upnotch.errors import UsageError
from upnotch.ledger.store import Run
from upnotch.report import summary, terminal
from upnotch.runs import branch, views
from upnotch.runs.repository import Repository
from upnotch.runs.session import Session
from upnotch.text import percent
from upnotch.verdict.result import Verdict


def _verify(repo: Repository, run: Run) -> Verdict:
    session = Session(repo, run)
    rig = session.rig(repo.folder(run) / "logs" / "verify.log")
    rig.verify()
    return referee.verify(rig, session.revision(run.baseline_commit), session.revision(run.measure_commit))


def report(args: Namespace) -> Output:
    repo = Repository(args.folder, progress)
    # While another command is at work it keeps the files up to date, and a report only reads.
    writes = args.verify or not repo.running()
    with repo.locked("report") if writes else contextlib.nullcontext():
        run = repo.run(args.tag, args.target)
        repo.ledger.verify()
        if writes:
            branch.recover(repo)
            views.rebuild(repo, run)
        verified = _verify(repo, run) if args.verify else None
    rows = summary.experiments(repo, run)
    data = summary.data(repo, run)
    parts = [summary.listing(rows)] * bool(rows) + [summary.headline(run, rows, offer_verify=not verified)]
    parts += summary.remarks(repo, run, rows)
    if verified:
        data |= {
            "verified_score": verified.score,
            "verified_interval": verified.interval,
            "verified_benchmarks": msgspec.to_builtins(verified.benchmarks),
        }
        parts.append(
            f"Verified score {verified.score:.4f} ({percent(verified.score)}; {terminal.precision(verified)}). "
            "Quote this one."
        )
    return Output(data, "\n\n".join(parts))


def show(args: Namespace) -> Output:
    repo = Repository(args.folder, progress)
    latest = repo.run(args.tag, args.target)
    rows = repo.ledger.rows(latest, whole_series=True)
    row = next((row for row in rows if row.iteration == args.iteration), None)
    if not row:
        raise UsageError(f"There is no experiment {args.iteration}. Choose one from 0 to {rows[-1].iteration}.")
    run = next(run for run in repo.ledger.runs() if run.id == row.run)
    commits = (row.base_commit, row.candidate_commit)
    # A kept candidate's first commit is replaced by one with the figure in its message, and git may have pruned it.
    if row.kept_commit and not repo.git.resolve(row.candidate_commit):
        commits = (row.base_commit, row.kept_commit)
    diff = repo.git.read("diff-tree", "-p", *commits).decode(errors="replace")
    path = views.log_path(repo, run, row)
    log = path.read_text(encoding="utf-8") if path.exists() else ""
    verdict = msgspec.json.decode(stored, type=Verdict) if (stored := repo.ledger.verdict(row)) else None
    data = summary.describe(run, row) | {"diff": diff, "verdict": msgspec.to_builtins(verdict), "log": log}
    parts = [
        f"Experiment {row.iteration}: {row.description}\n{data['ref']}",
        verdict and terminal.verdict(verdict),
        diff,
        log,
    ]
    return Output(data, "\n\n".join(part.rstrip("\n") for part in parts if part))
