"""`export`: turns a run's keeps into clean branches, and writes the text of a pull request for each.

A keep is a change that the run has accepted. `prepare` tests each keep by leaving it out, gives it an `outcome`, and
measures each new branch afresh. `STAYS` has the outcomes with which a keep is exported. This module creates the
branches and words the result. It pushes nothing.
"""

from argparse import Namespace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from upnotch.cli.console import Output, progress
from upnotch.core.errors import UsageError
from upnotch.core.home import replace_file
from upnotch.core.text import clip, count, some
from upnotch.judge.linting import findings
from upnotch.report import caveats, contribution_rules, holdout, pull_request, pull_request_repeat, terminal
from upnotch.report.contribution_rules import ContributionRules
from upnotch.report.holdout import HoldoutReport
from upnotch.runs import life, reviews
from upnotch.runs.export import refs
from upnotch.runs.export.branches import Branch, Choices, Export, prepare
from upnotch.runs.export.choice import OUTCOMES, STAYS
from upnotch.runs.export.history import Keep
from upnotch.runs.interrupts import uninterrupted
from upnotch.runs.repository import Repository

_LONGEST_SUBJECT = 50


class _PublishedBranch(NamedTuple):
    branch: Branch
    # The file with the text of its pull request.
    text_file: Path
    holdout: HoldoutReport | None


def export(args: Namespace) -> Output:
    repo = Repository(args.folder, progress)
    running = repo.running()
    if running and running["command"] == "run":
        raise UsageError(
            f"A run is still going, as process {running['pid']}. `upnotch stop` ends it after the current verdict: "
            "export then. `upnotch report` shows its keeps so far."
        )
    with repo.locked("export"):
        run = life.followed(repo, args.tag, args.target)
        # This refuses a ledger, the database of verdicts, that something other than upnotch has changed.
        repo.ledger.verify()
        prepared = prepare(repo, run, Choices(args.onto, args.split, args.without, args.allow_findings))
        rules = contribution_rules.read(repo.git, prepared.start.commit)
        published = _publish(repo, prepared, rules)
    warnings = _warnings(prepared, rules)
    data = {
        "run": repo.describe(run),
        "base_commit": prepared.start.commit[:7],
        "branches": [_branch_data(prepared, *each) for each in published],
        "keeps": [_keep_data(keep) for keep in prepared.keeps],
        "template": rules.template_path,
        "ai_policy": [mention._asdict() for mention in rules.ai_policy],
        "warnings": warnings,
    }
    paragraphs = []
    if prepared.keeps:
        rows = [_keep_row(keep) for keep in prepared.keeps]
        paragraphs.append(terminal.table(("#", "keep", "fate", "why"), rows, right=(0,)))
    paragraphs += [_branch_text(prepared, *each) for each in published]
    paragraphs.append("\n".join([*(f"warning: {warning}" for warning in warnings), *_closing_lines(prepared, rules)]))
    return Output(data, "\n\n".join(paragraphs))


def _publish(repo: Repository, prepared: Export, rules: ContributionRules) -> list[_PublishedBranch]:
    """Write each branch's pull-request text, and create the branches. A signal cannot leave that half done."""
    folder = _new_folder(repo.folder(prepared.run) / "exports")
    files = [folder / f"{branch.name.rpartition('/')[2]}.md" for branch in prepared.branches]
    published = []
    for branch, file in zip(prepared.branches, files, strict=True):
        tuned = branch.verdict.scored()
        lead = holdout.of_run(repo, prepared.run, prepared.config, prepared.facts, branch.holdout, tuned)
        published.append(_PublishedBranch(branch, file, lead))
    texts = [pull_request.text(repo.git, prepared, each.branch, rules, each.holdout) for each in published]
    scripts = [pull_request.attachment(repo.git, prepared, branch) for branch in prepared.branches]
    with uninterrupted():
        for file, text in zip(files, texts, strict=True):
            replace_file(file, text.encode())
        for file, script in zip(files, scripts, strict=True):
            if script:
                replace_file(file.with_suffix(".sh"), script.encode())
        refs.create(repo.git, {branch.name: branch.commit for branch in prepared.branches})
    return published


def _new_folder(exports: Path) -> Path:
    """Return the first numbered folder that does not exist yet, since the user may have edited an earlier text."""
    number = 1
    while (exports / str(number)).exists():
        number += 1
    return exports / str(number)


def _warnings(prepared: Export, rules: ContributionRules) -> list[str]:
    """Return every warning about the export, each once."""
    branches = prepared.branches
    warnings = [*prepared.warnings, *rules.warnings]
    warnings += [warning for branch in branches for warning in branch.verdict.warnings]
    reviewed = [
        reviews.summed_up({keep.iteration: keep.review for keep in each.keeps if keep.review}) for each in branches
    ]
    warnings += [review.why for review in reviewed if review and not review.has_passed]
    for finished in (branch.finished for branch in branches):
        warnings += finished.warnings
        warnings += [f"{each.linter.name} {each.why}{each.quoted}" for each in finished.linters if each.quoted]
        warnings += findings.missing_sentences([each.linter for each in finished.linters if each.outcome == "missing"])
    # `start` is where the branches begin, and `copied` counts the commits that came along from an earlier run.
    if prepared.start.copied and branches:
        warnings.append(
            f"Run {prepared.run.tag} began on an earlier run's branch, so {count(prepared.start.copied, 'commit')} of "
            "that work came along, unmeasured. `--onto` one of your own branches exports this run's keeps alone."
        )
    return list(dict.fromkeys(warnings))


def _keep_data(keep: Keep) -> dict[str, Any]:
    # `left_out` is the verdict on the branch without this keep. It has no measured pairs where a gate, such as the
    # tests, has failed first.
    without = keep.left_out if keep.left_out and keep.left_out.pairs else None
    return {
        "iteration": keep.iteration,
        "description": keep.description,
        "exported": keep.outcome in STAYS,
        "outcome": keep.outcome,
        "score_without": without.score if without else None,
        "interval_without": without.interval if without else (None, None),
    }


def _branch_data(prepared: Export, branch: Branch, text_file: Path, lead: HoldoutReport | None) -> dict[str, Any]:
    return {
        **({"holdout": lead.data()} if lead else {}),
        "branch": branch.name,
        "commit": branch.commit[:7],
        "iterations": [keep.iteration for keep in branch.keeps],
        "verified_score": branch.verdict.score,
        "verifiable": caveats.is_verifiable(prepared.config, prepared.facts),
        "verdict": msgspec.to_builtins(branch.verdict),
        "title": branch.title,
        "pull_request": str(text_file),
        "repeat": pull_request_repeat.by_upnotch(prepared, branch),
        "linters": [_linter_data(result) for result in branch.finished.linters],
        "added_tests": branch.finished.test_files,
        "changelog": branch.finished.changelog,
    }


def _linter_data(result: findings.Result) -> dict[str, str]:
    outcome = "unchecked" if result.outcome == "missing" else result.outcome
    why = findings.missing_sentences([result.linter])[0] if result.outcome == "missing" else result.why
    return {"name": result.linter.name, "outcome": outcome, "why": why}


def _keep_row(keep: Keep) -> tuple[str, ...]:
    """Return a keep's row of the table, which says whether it stays and why."""
    why = OUTCOMES[keep.outcome]
    # This outcome means that the measure is worse without the keep, and `left_out.scored()` says by how much.
    if keep.left_out and keep.outcome == "earns_its_place":
        why += f" ({keep.left_out.scored()})"
    fate = "stays" if keep.outcome in STAYS else "dropped"
    return str(keep.iteration), clip(keep.subject, _LONGEST_SUBJECT), fate, why


def _branch_text(prepared: Export, branch: Branch, text_file: Path, lead: HoldoutReport | None) -> str:
    verdict = branch.verdict
    # Gates are the commands that a change has to pass, such as the tests. One that is not set is an empty string.
    gates = "the gates pass" if any(msgspec.structs.astuple(prepared.config.gates)) else "there are no gates"
    on_holdout = "".join(f"  {line}\n" for line in lead.text().splitlines()) if lead else ""
    commits = count(len(branch.keeps), "commit")
    # A warning names the linters that are not installed.
    linters = [result for result in branch.finished.linters if result.outcome != "missing"]
    script = text_file.with_suffix(".sh")
    details = {
        "Measured afresh": f"{verdict.message}; {terminal.precision(verdict)}",
        "Linters": findings.check_of(linters).why,
        "Added tests": some(branch.finished.test_files),
        "Changelog entry": branch.finished.changelog,
        "Title": branch.title,
        "Pull-request text": text_file,
        "Attach to it": script if script.exists() else "",
    }
    lines = "\n".join(f"  {label}: {detail}" for label, detail in details.items() if detail)
    return f"{branch.name}: {commits} on {prepared.start.commit[:7]}, and {gates}.\n{on_holdout}{lines}"


def _closing_lines(prepared: Export, rules: ContributionRules) -> list[str]:
    """Say why there is nothing to export, or else what to mind before opening a pull request."""
    if not prepared.keeps:
        return [f"Nothing to export: run {prepared.run.tag} has no keeps. `upnotch report` shows what was tried."]
    if not prepared.branches:
        return [f"Nothing to export: every keep was dropped. {prepared.run.branch} still has them."]
    lines = []
    if rules.template_path:
        lines.append(f"The text follows {rules.template_path}; its checkboxes are yours to tick.")
    if rules.ai_policy:
        lines.append("The project has a policy on AI contributions. Read it before you open a pull request:")
        lines += [f"  {mention.path}:{mention.line}: {mention.text}" for mention in rules.ai_policy]
    return [*lines, "Nothing was pushed."]
