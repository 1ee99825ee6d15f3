"""`export`."""

import itertools
from argparse import Namespace
from pathlib import Path
from typing import Any

import msgspec

from upnotch.cli.console import Output, progress
from upnotch.core.errors import UsageError
from upnotch.core.home import replace_file
from upnotch.core.text import clip, count
from upnotch.report import customs, pull_request, terminal
from upnotch.runs.export import refs
from upnotch.runs.export.branches import Branch, Export, prepare
from upnotch.runs.export.choice import STAYS
from upnotch.runs.export.history import Keep
from upnotch.runs.interrupts import uninterrupted
from upnotch.runs.repository import Repository


def _publish(repo: Repository, made: Export, asked: customs.Customs) -> list[Path]:
    """Each export has a new folder, since the user may have edited an earlier text."""
    folders = (repo.folder(made.run) / "exports" / str(n) for n in itertools.count(1))
    folder = next(folder for folder in folders if not folder.exists())
    files = [folder / f"{branch.name.rpartition('/')[2]}.md" for branch in made.branches]
    texts = [pull_request.text(repo.git, made, branch, asked) for branch in made.branches]
    with uninterrupted():
        for file, text in zip(files, texts, strict=True):
            replace_file(file, text.encode())
        refs.create(repo.git, {branch.name: branch.commit for branch in made.branches})
    return files


def _keep_data(keep: Keep) -> dict[str, Any]:
    measured = keep.left_out if keep.left_out and keep.left_out.pairs else None
    return {
        "iteration": keep.iteration,
        "description": keep.description,
        "exported": keep.outcome in STAYS,
        "outcome": keep.outcome,
        "score_without": measured and measured.score,
        "interval_without": measured.interval if measured else (None, None),
    }


def _branch_data(made: Export, branch: Branch, file: Path) -> dict[str, Any]:
    return {
        "branch": branch.name,
        "commit": branch.commit[:7],
        "iterations": [keep.iteration for keep in branch.keeps],
        "verified_score": branch.verdict.score,
        "verdict": msgspec.to_builtins(branch.verdict),
        "title": pull_request.title(made, branch),
        "pull_request": str(file),
        "repeat": pull_request.repeat(made, branch),
    }


def _keep_row(keep: Keep) -> tuple[str, ...]:
    cost = f" ({keep.left_out.scored()})" if keep.left_out and keep.outcome == "earns_its_place" else ""
    fate = "stays" if keep.outcome in STAYS else "dropped"
    return str(keep.iteration), clip(keep.subject, 50), fate, pull_request.why(keep) + cost


def _branch_text(made: Export, branch: Branch, file: Path) -> str:
    verdict = branch.verdict
    return (
        f"{branch.name}: {count(len(branch.keeps), 'commit')} on {made.start.commit[:7]}, and the gates pass.\n"
        f"  Measured afresh: {verdict.message}; {terminal.precision(verdict)}\n"
        f"  Pull-request text: {file}"
    )


def _closing(made: Export, asked: customs.Customs) -> list[str]:
    if not made.keeps:
        return [f"Nothing to export: run {made.run.tag} has no keeps. `upnotch report` shows what was tried."]
    if not made.branches:
        return [f"Nothing to export: every keep was dropped. {made.run.branch} still has them."]
    lines = []
    if asked.template_path:
        lines.append(f"The text follows {asked.template_path}; its checkboxes are yours to tick.")
    if asked.ai_policy:
        lines.append("The project has a policy on AI contributions. Read it before you open a pull request:")
        lines += [f"  {found.path}:{found.line}: {found.text}" for found in asked.ai_policy]
    return [*lines, "Nothing was pushed."]


def export(args: Namespace) -> Output:
    repo = Repository(args.folder, progress)
    if (running := repo.running()) and running["command"] == "run":
        raise UsageError(
            f"A run is still going, as process {running['pid']}. `upnotch stop` ends it after the current verdict: "
            "export then. `upnotch report` shows its keeps so far."
        )
    with repo.locked("export"):
        run = repo.run(args.tag, args.target)
        repo.ledger.verify()
        made = prepare(repo, run, args.onto, args.split, args.without)
        asked = customs.read(repo.git, made.start.commit)
        branches = list(zip(made.branches, _publish(repo, made, asked), strict=True))
    found = [*made.warnings, *asked.warnings, *(text for branch in made.branches for text in branch.verdict.warnings)]
    found += [f"{branch.name} shows no general gain." for branch in made.branches if branch.verdict.status != "KEEP"]
    if made.start.copied and branches:
        found.append(
            f"Run {run.tag} began on an earlier run's branch, so {count(made.start.copied, 'commit')} of that work "
            "came along, unmeasured. `--onto` one of your own branches exports this run's keeps alone."
        )
    warnings = list(dict.fromkeys(found))
    data = {
        "run": repo.describe(run),
        "base_commit": made.start.commit[:7],
        "branches": [_branch_data(made, *branch) for branch in branches],
        "keeps": [_keep_data(keep) for keep in made.keeps],
        "template": asked.template_path,
        "ai_policy": [found._asdict() for found in asked.ai_policy],
        "warnings": warnings,
    }
    listing = terminal.table(("#", "keep", "fate", "why"), [_keep_row(keep) for keep in made.keeps], right=(0,))
    parts = [listing] if made.keeps else []
    parts += [_branch_text(made, *branch) for branch in branches]
    parts.append("\n".join([*(f"warning: {warning}" for warning in warnings), *_closing(made, asked)]))
    return Output(data, "\n\n".join(parts))
