"""Tells the user of `init` which formatters, linters and type checkers the project has, and which are not installed."""

from collections.abc import Collection

from upnotch import languages
from upnotch.core.text import some
from upnotch.execution.side import Side
from upnotch.judge.linting import findings, workbench
from upnotch.languages.linting.project import LintedProject
from upnotch.repo.revision import Revision

_MOST_NAMES = 12


def remarks(side: Side, revision: Revision, editable: Collection[str]) -> tuple[list[str], list[str]]:
    """Return a note on the linters that are about the files in scope, and warnings on those that cannot run."""
    linters = languages.linters(LintedProject(side.context.source, revision.tree), side.config, editable)
    missing = [linter for linter in linters if workbench.installed_version(side, linter) is None]
    names = dict.fromkeys(linter.name for linter in linters if linter not in missing)
    notes = (
        [f"Winners and the exported branch may bring no new finding of the project's own {some(names, _MOST_NAMES)}."]
        if names
        else []
    )
    preface = "A linter of the project's cannot run, so that stays unchecked."
    return notes, [f"{preface} {sentence}" for sentence in findings.missing_sentences(missing)]
