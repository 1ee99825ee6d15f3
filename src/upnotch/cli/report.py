"""`report`: sums up a run so far. It can measure the total gain afresh, and write the report as an HTML page.

The gain that the kept changes add up to is only an estimate, which may flatter. To verify it is to measure the latest
kept commit, `measure_commit`, against the baseline commit afresh. The ledger is the database of the run's verdicts.
"""

import os
from argparse import Namespace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from upnotch.cli.console import Output, progress
from upnotch.core.errors import ReasonError, UsageError
from upnotch.core.text import some
from upnotch.ledger.records import Run
from upnotch.repo.user_tree import UserTree
from upnotch.report import caveats, holdout, summary, terminal
from upnotch.report.cases import of_run as cases_paragraph
from upnotch.report.keep_findings import KeepFindings
from upnotch.runs import branch, cases, life, publishing, verification
from upnotch.runs.repository import Repository
from upnotch.runs.run_config import config_of
from upnotch.verdict.facts import Facts
from upnotch.verdict.result import Verdict


class _UpdatedRun(NamedTuple):
    """A run that is ready to be reported on."""

    run: Run
    # What was finished or undone of an interrupted command.
    notices: list[str]
    # Why the gain could not be verified for the page, if it could not.
    problem: str = ""


def report(args: Namespace) -> Output:
    repo = Repository(args.folder, progress)
    page_file = None if args.html is None else _page_destination(repo, args.folder, args.html)
    if repo.running() and not args.verify:
        # While another command is at work it keeps the files up to date, and a report only reads.
        updated = _UpdatedRun(life.followed(repo, args.tag, args.target), [])
    else:
        updated = _update(repo, args)
    with repo.ledger.reading():
        run = repo.run(updated.run.tag)
        data, paragraphs = _describe(repo, run, verification.stored(repo, run), args.no_holdout)
        fields, paragraph = _describe_state(repo, run)
        data |= fields
        paragraphs.append(paragraph)
        if page_file:
            _write_page(repo, run, page_file, updated.problem)
    warnings = [*updated.notices, *repo.notices.take()]
    if updated.problem:
        warnings.append(updated.problem)
    data["warnings"] = warnings
    if warnings:
        paragraphs.append("\n".join(f"warning: {warning}" for warning in warnings))
    if page_file:
        data["html"] = str(page_file)
        paragraphs.append(f"Wrote {page_file}.")
    return Output(data, "\n\n".join(paragraphs))


def _page_destination(repo: Repository, folder: Path, name: str) -> Path:
    """Return the path for --html.

    It is checked before any other work, so that a mistyped name neither wastes a measurement nor replaces a file of the
    project.
    """
    file = folder / os.path.expanduser(name)
    if os.path.islink(file) or (os.path.exists(file) and not file.is_file()):
        raise UsageError(f"{file} is not a plain file. Name one, such as `--html report.html`.")
    nearest_existing = next(parent for parent in file.parents if os.path.exists(parent))
    if not os.access(nearest_existing, os.W_OK | os.X_OK):
        raise UsageError(f"{file.parent} is not a folder that you can write to. Name another place.")
    is_tracked = repo.git.ok("ls-files", "--error-unmatch", "--", str(file.resolve()))
    if is_tracked and file.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"git tracks {name}, and the page would replace it. Name another file, such as report.html.")
    return file


def _update(repo: Repository, args: Namespace) -> _UpdatedRun:
    """Take the lock, recover from any interrupted command, rewrite the results file, and verify if the flags ask it."""
    with repo.locked("report"):
        run = life.followed(repo, args.tag, args.target)
        # This refuses a ledger that something other than upnotch has changed.
        repo.ledger.verify()
        notices = branch.recover(repo)
        publishing.rebuild(repo, run)
        if args.verify:
            verification.make(repo, run)
        elif args.html is not None and not args.no_verify:
            return _UpdatedRun(run, notices, _verify_for_page(repo, run))
    return _UpdatedRun(run, notices)


def _verify_for_page(repo: Repository, run: Run) -> str:
    """Measure the total gain, unless nothing was kept or a measurement is stored. Return why that failed, if it did.

    A failure is not raised, since the page is written either way.
    """
    try:
        if run.measure_commit != run.baseline_commit and not verification.stored(repo, run):
            verification.make(repo, run)
    except ReasonError as error:
        return f"The gain could not be verified. {error.message}"
    return ""


def _describe(
    repo: Repository, run: Run, measured: verification.Verification | None, for_agent: bool
) -> tuple[dict[str, Any], list[str]]:
    """Return the report's JSON and its paragraphs. `measured` has the total gain, measured afresh."""
    fresh = measured.verdict if measured else None
    rows = summary.experiments(repo, run)
    data = summary.data(repo, run, rows)
    config = config_of(repo, run)
    # The facts are what was learned of the project at the baseline. The caveats say what the run cannot check.
    facts = msgspec.json.decode(repo.ledger.facts(run), type=Facts)
    paragraphs = [summary.listing(rows, config.measure)] if rows else []
    if not for_agent and (lead := holdout.of_run(repo, run, config, facts, measured.holdout if measured else None)):
        data = {"holdout": lead.data(), **data}
        paragraphs.insert(0, lead.text())
    remarks = summary.remarks(repo, run, rows, offer_verify=not fresh)
    paragraphs.append("\n".join([summary.headline(run, rows), *remarks]))
    if fresh:
        data["verified_score"] = fresh.score
        data["verified_interval"] = fresh.interval
        data["verified_benchmarks"] = msgspec.to_builtins(fresh.benchmarks)
        data["verifiable"] = caveats.is_verifiable(config, facts)
        caveat = f"The gain {caveats.repeats(config, facts)}. {caveats.advice(config, facts)}"
        paragraphs.append(_fresh_score_line(fresh, data["verifiable"], caveat))
    if latest := cases.of_measure_commit(repo.ledger, run, config, facts):
        by_keep = cases.by_keep(repo.ledger, run, facts)
        kept = [{"iteration": iteration, "cases": changes} for iteration, changes in by_keep.items()]
        data["cases"] = msgspec.to_builtins({"failing": latest.failing, "keeps": kept})
        paragraphs.append(cases_paragraph(by_keep, latest))
    of_baseline = caveats.of_run(config, facts)
    data["caveats"] = of_baseline + KeepFindings(repo.ledger, rows, of_baseline).common_warnings
    if data["caveats"]:
        paragraphs.append("\n".join(["For the whole run:", *(f"- {caveat}" for caveat in data["caveats"])]))
    return data, paragraphs


def _describe_state(repo: Repository, run: Run) -> tuple[dict[str, Any], str]:
    """Return the JSON and the paragraph on where this run and the others stand."""
    stands, others = life.of(repo, run), life.of_others(repo, run)
    lines = [stands.text()]
    if failed_start := life.failed_start(repo):
        lines.append(failed_start)
    if others:
        listed = some(f"{other.tag} ({its.state})" for other, its in others)
        lines.append(f"Other runs: {listed}. `upnotch report --tag TAG` shows one, and `upnotch runs` lists all.")
    other_runs = [{"tag": other.tag, "state": its.state} for other, its in others]
    return {"life": stands.data(), "other_runs": other_runs}, "\n".join(lines)


def _fresh_score_line(verdict: Verdict, is_verifiable: bool, caveat: str = "") -> str:
    """State the score that was measured afresh, and whether it is fit to quote. Below 1 is a gain.

    `is_verifiable` is false for a quality score, such as an accuracy, and `caveat` then says what it is worth.
    """
    # `scored()` is the same change as a percentage. It is proven if its interval leaves out "no change".
    figure = f"{verdict.score:.4f} ({verdict.scored()}; {terminal.precision(verdict)})"
    if not (verdict.score < 1 and verdict.scored().is_proven):
        return f"Measured afresh: score {figure}. No gain is shown."
    if is_verifiable:
        return f"Verified score {figure}. Quote this one."
    return f"Measured afresh: score {figure}. {caveat}"


def _write_page(repo: Repository, run: Run, file: Path, problem: str) -> None:
    # A report without a page need not import the template engine.
    from upnotch.report.page.render import Page

    UserTree(repo.git).write(file.resolve(), Page(repo).render(run, problem).encode())
