"""Holds a run's candidates to the project's linters, as they will be once `export` has formatted them.

A keep stays on the run's branch as it was measured, so the parent, which is the last keep, may not be formatted either.
No side may be held when these functions are called.
"""

from upnotch import languages
from upnotch.core.errors import Refusal
from upnotch.execution.side import Sides
from upnotch.judge.checkouts import holding
from upnotch.judge.gates import checks as gates
from upnotch.judge.job import Job
from upnotch.judge.linting import findings
from upnotch.judge.linting.linting import Linting, changed_files
from upnotch.judge.linting.workbench import Workbench
from upnotch.languages.linting.project import LintedProject
from upnotch.languages.linting.tools import Linter
from upnotch.verdict.checks import Check
from upnotch.verdict.findings import Findings, conclude


def pass_lint_gate(job: Job, sides: Sides) -> bool:
    """Run the lint gate, with a second try on the formatted files. Return False if it is left to the other gates."""
    if not (job.config.gates.lint and job.is_formatted_later):
        return False
    project, linters = _linters(job, sides)
    if not any(linter.fix for linter in linters):
        return False
    side, tree = sides.candidate, job.candidate.tree
    with holding(side, job.candidate):
        side.transcript.step("lint")
        if side.shell("lint", job.config.gates.lint).ok:
            return True
        with Workbench(side, job.candidate).opened() as bench:
            linting = Linting(bench, project, job.baseline.tree)
            # The formatters are quick, and are all that most candidates need.
            formatted = linting.mended(tree, only_formatters=True)
            bench.lay(formatted)
            if formatted == tree or not side.shell("lint", job.config.gates.lint).ok:
                bench.lay(linting.mended(tree))
                # Only the baseline commit is known to pass as it is, and so can tell if the environment is to blame.
                with holding(sides.baseline, job.baseline):
                    list(gates.static_checks(side, sides.baseline))
    return True


def before_measuring(job: Job, sides: Sides) -> list[Check]:
    """Run the linters now if the measure is dear, since a repair would have to be measured all over again."""
    return _check(job, sides, "") if job.faces_linters and languages.is_dear(job.config, job.facts) else []


def of_winner(job: Job, sides: Sides, found: Findings) -> list[Check]:
    """Run the linters on a candidate that has passed all else."""
    if not job.faces_linters or languages.is_dear(job.config, job.facts):
        return []
    return _check(job, sides, f"The change gains ({conclude(found).scored()}), and passes all other checks. ")


def stand_in_for_gates(job: Job, found: Findings) -> None:
    """Where the project's linters have run, drop the remarks that there is no lint gate or typecheck gate."""
    for step in gates.STATIC_GATES:
        if findings.CHECK in found.checks and not getattr(job.config.gates, step):
            del found.checks[step]


def _linters(job: Job, sides: Sides) -> tuple[LintedProject, list[Linter]]:
    """Return the linters that are about the files which the candidate and the keeps beneath it have changed."""
    git = sides.context.source
    project = LintedProject(git, job.baseline.tree)
    return project, languages.linters(project, job.config, changed_files(git, job.baseline.tree, job.candidate.tree))


def _check(job: Job, sides: Sides, preface: str) -> list[Check]:
    """Refuse a candidate for new findings that no tool can fix. `preface` starts the message."""
    project, linters = _linters(job, sides)
    if not linters:
        return []
    sides.context.transcript.step("the project's linters")
    with Workbench(sides.candidate, job.candidate).opened() as bench:
        linting = Linting(bench, project, job.baseline.tree)
        results = linting.results(linting.mended(job.candidate.tree), lambda: linting.mended(job.parent.tree))
    if new := findings.quoted(results):
        raise Refusal(
            "lint_failed",
            f"{preface}The project's own linters have new findings that no tool can fix. Mend them, and try the "
            f"change again. Lines are counted after formatting.{new}",
        )
    return [findings.check_of(results)]
