"""`report` and `show`."""

import contextlib
import os
from argparse import Namespace
from pathlib import Path

import msgspec

from upnotch.cli.console import Output, progress
from upnotch.core.errors import ReasonError, UsageError
from upnotch.ledger.records import Run
from upnotch.repo.user_tree import UserTree
from upnotch.report import caveats, summary, terminal
from upnotch.runs import branch, publishing, verification
from upnotch.runs.repository import Repository
from upnotch.runs.session import config_of
from upnotch.verdict.facts import Facts
from upnotch.verdict.result import Verdict


def _destination(repo: Repository, folder: Path, name: str) -> Path:
    """Checked first, so that a slip costs neither a measurement nor a file of the project."""
    file = folder / os.path.expanduser(name)
    if os.path.islink(file) or (os.path.exists(file) and not file.is_file()):
        raise UsageError(f"{file} is not a plain file. Name one, such as `--html report.html`.")
    if not os.access(next(filter(os.path.exists, file.parents)), os.W_OK | os.X_OK):
        raise UsageError(f"{file.parent} is not a folder that you can write to. Name another place.")
    is_tracked = repo.git.ok("ls-files", "--error-unmatch", "--", str(file.resolve()))
    if is_tracked and file.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"git tracks {name}, and the page would replace it. Name another file, such as report.html.")
    return file


def _verify_for_page(repo: Repository, run: Run) -> str:
    """Measure the gain unless that is done. A page is written either way, so a failure is only returned."""
    try:
        if run.measure_commit != run.baseline_commit and not verification.stored(repo, run):
            verification.make(repo, run)
    except ReasonError as error:
        return f"The gain could not be verified. {error.message}"
    return ""


def _write_page(repo: Repository, run: Run, file: Path, problem: str) -> None:
    from upnotch.report.page import Page

    UserTree(repo.git).write(file.resolve(), Page(repo).render(run, problem).encode())


def _afresh(verdict: Verdict, is_verifiable: bool) -> str:
    figure = f"{verdict.score:.4f} ({verdict.scored()}; {terminal.precision(verdict)})"
    if is_verifiable:
        return f"Verified score {figure}. Quote this one."
    if verdict.score < 1 and verdict.scored().is_proven:
        return f"Measured afresh: score {figure}. The gain {caveats.TUNED}. Try other data before you quote it."
    return f"Measured afresh: score {figure}. No gain is shown."


def report(args: Namespace) -> Output:
    repo = Repository(args.folder, progress)
    file = None if args.html is None else _destination(repo, args.folder, args.html)
    problem = ""
    warnings: list[str] = []
    # While another command is at work it keeps the files up to date, and a report only reads.
    writes = args.verify or not repo.running()
    with repo.locked("report") if writes else contextlib.nullcontext():
        run = repo.run(args.tag, args.target)
        if writes:
            repo.ledger.verify()
            warnings += branch.recover(repo)
            publishing.rebuild(repo, run)
        if args.verify:
            verification.make(repo, run)
        elif file and writes and not args.no_verify:
            problem = _verify_for_page(repo, run)
    with repo.ledger.reading():
        run = repo.run(run.tag)
        found = verification.stored(repo, run) if args.verify or file else None
        rows = summary.experiments(repo, run)
        data = summary.data(repo, run)
        config, facts = config_of(repo, run), msgspec.json.decode(repo.ledger.facts(run), type=Facts)
        parts = [summary.listing(rows, config.measure)] if rows else []
        parts.append("\n".join([summary.headline(run, rows), *summary.remarks(repo, run, rows, not found)]))
        if file:
            _write_page(repo, run, file, problem)
    if found:
        verified = found.verdict
        data |= {
            "verified_score": verified.score,
            "verified_interval": verified.interval,
            "verified_benchmarks": msgspec.to_builtins(verified.benchmarks),
        }
        parts.append(_afresh(verified, caveats.is_verifiable(config, facts)))
    data["caveats"] = caveats.of_run(config, facts)
    if data["caveats"]:
        parts.append("\n".join(["For the whole run:", *(f"- {caveat}" for caveat in data["caveats"])]))
    warnings += repo.notices.take()
    if problem:
        warnings.append(problem)
    if warnings:
        parts.append("\n".join(f"warning: {warning}" for warning in warnings))
    data["warnings"] = warnings
    if file:
        data["html"] = str(file)
        parts.append(f"Wrote {file}.")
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
    path = repo.log_path(run, row)
    log = path.read_text(encoding="utf-8") if path.exists() else ""
    verdict = Verdict.of_json(stored) if (stored := repo.ledger.verdict(row)) else None
    data = summary.describe(run, row) | {"diff": diff, "verdict": msgspec.to_builtins(verdict), "log": log}
    parts = [
        f"Experiment {row.iteration}: {row.description}\n{data['ref']}",
        verdict and terminal.verdict(verdict, in_full=True),
        diff,
        log,
    ]
    return Output(data, "\n\n".join(part.rstrip("\n") for part in parts if part))
