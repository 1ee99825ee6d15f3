"""Writes the pull request for an exported branch: what it gains, how it was measured, and who wrote it.

`upnotch export` puts a run's keeps, which are its accepted changes, on a clean branch as one commit each. It measures
the branch afresh against `export.start`, the commit that it begins at, and `branch.verdict` is the result.
"""

import os
import platform
import re
import shlex
from pathlib import Path

from upnotch import __version__
from upnotch.core import notify_key, secrets
from upnotch.core.config import CONFIG_FILE, DRAFT, FROM_NODE_TESTS, FROM_SCRIPT, FROM_TESTS
from upnotch.core.text import clip, count, one_line
from upnotch.repo.git import Git
from upnotch.report import caveats, markdown
from upnotch.report.contribution_rules import ContributionRules
from upnotch.report.holdout import HoldoutReport
from upnotch.report.markdown import block, code
from upnotch.report.pull_request_template import fill
from upnotch.runs import reviews
from upnotch.runs.export.branches import Branch, Export
from upnotch.runs.export.choice import OUTCOMES
from upnotch.runs.export.history import Keep

_MOST_KEEPS = 50
_LONGEST_TITLE = 100
# A file of `_MEASURE_FILES` with more characters than this is not printed in the text.
_LONGEST_FILE = 8_000
# The files of upnotch's that a reader needs to repeat the measurement, each with the language of its code block.
_MEASURE_FILES = {
    CONFIG_FILE: "toml",
    FROM_TESTS: "python",
    FROM_SCRIPT: "python",
    DRAFT: "python",
    FROM_NODE_TESTS: "js",
}


def text(
    git: Git, export: Export, branch: Branch, rules: ContributionRules, holdout: HoldoutReport | None = None
) -> str:
    """Return the pull request's body as Markdown, within the project's template if it has one."""
    sections = {
        "Summary": [*_holdout(holdout), *_summary(export, branch)],
        "Measurement": _measurement(git, export, branch),
        "Authorship": _authorship(rules),
    }
    return secrets.hide(fill(rules.template, sections))


def title(export: Export, branch: Branch) -> str:
    """Return the subject of a lone keep. For several keeps, return the run's goal, if it has one."""
    first, *others = branch.keeps
    if not others:
        return first.subject
    goal = clip(secrets.hide(one_line(export.config.goal)), _LONGEST_TITLE)
    return goal or f"{first.subject} and {len(others)} more"


def explain_outcome(keep: Keep) -> str:
    """Say why a keep stays in the export, or why it is dropped."""
    return OUTCOMES[keep.outcome]


def repeat_command(export: Export, branch: Branch) -> str:
    """Return the shell line with which a reviewer can measure the branch again."""
    target = ["--target", export.run.target] if export.run.target else []
    return shlex.join(["upnotch", "compare", export.start.commit[:12], branch.commit[:12], *target])


def _holdout(holdout: HoldoutReport | None) -> list[str]:
    """Return the paragraph on the hold-out, which is data that no experiment was tuned on."""
    if not holdout:
        return []
    figure = f"{code(holdout.result.name)} from {code(holdout.values)}, **{holdout.result.change}**"
    return [" ".join([f"**{holdout.title}:** {figure} ({holdout.precision}).", *holdout.remarks])]


def _summary(export: Export, branch: Branch) -> list[str]:
    """Return the paragraphs on the gain, and on the commits that make it."""
    paragraphs = [markdown.headline(branch.verdict)]
    if branch.verdict.status != "KEEP":
        paragraphs += ["**Measured afresh, this branch shows no general gain.**", block(branch.verdict.message)]
    elif not caveats.is_verifiable(export.config, export.facts):
        # A quality score, such as an accuracy, may have been fitted to the very data that measures it.
        repeats = caveats.repeats(export.config, export.facts)
        is_untried = repeats == caveats.TUNED and not branch.holdout
        paragraphs.append(f"The gain {repeats}." + (" It has not been tried on other data." if is_untried else ""))
    if len(branch.keeps) > 1:
        paragraphs.append("One commit for each idea. Each was tested by leaving it out:")
    else:
        paragraphs.append("One commit, tested by leaving it out:")
    listed = enumerate(branch.keeps[:_MOST_KEEPS], start=1)
    paragraphs.append("\n".join(f"{number}. {code(keep.subject)}: {explain_outcome(keep)}." for number, keep in listed))
    if len(branch.keeps) > _MOST_KEEPS:
        paragraphs.append(f"And {len(branch.keeps) - _MOST_KEEPS} more.")
    # `copied` counts the commits that came along from an earlier run's branch.
    if copied := export.start.copied:
        paragraphs.append(f"Below these, the branch has {count(copied, 'commit')} of earlier work, not measured here.")
    return paragraphs


def _measurement(git: Git, export: Export, branch: Branch) -> list[str]:
    """Return the paragraphs with the figures, the checks, and all that it takes to repeat them."""
    return [
        markdown.benchmarks(branch.verdict),
        f"Each pair is a fresh process of {code(export.start.commit[:12])} and of {code(branch.commit[:12])}. "
        f"Intervals are at {100 * (1 - export.config.decide.alpha):g}%. "
        f"Measured by upnotch {__version__} on {code(_machine(export))}.",
        _checks(export, branch),
        *markdown.warnings(branch.verdict.warnings),
        "To repeat the measurement:",
        block(repeat_command(export, branch), "sh"),
        *_files_to_save(git, export, branch),
    ]


def _machine(export: Export) -> str:
    """Describe this machine: its processor, its system, and the project's Python if it has one."""
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"^model name\s*: (.+)", cpuinfo.read_text() if cpuinfo.exists() else "", re.MULTILINE)
    details = [
        model[1] if model else "",
        platform.machine(),
        count(os.cpu_count() or 1, "core"),
        f"{platform.system()} {platform.release()}",
        f"Python {export.python_version}" if export.python_version else "",
    ]
    return ", ".join(detail for detail in details if detail)


def _checks(export: Export, branch: Branch) -> str:
    """List the verdict's checks, with the command of each gate that has passed."""
    gates = export.config.gates
    verdict = branch.verdict
    lines = []
    other_checks = []
    for check in verdict.checks:
        # A gate is a command that a change has to pass. Its check has the name of its key under [gates].
        if check.has_passed and check.name in gates.__struct_fields__:
            suite = export.facts.suites.get(check.name)
            tests = f" ({count(len(suite.passing), 'test')})" if suite and suite.passing else ""
            lines.append(f"- The {check.label} gate passes: {code(getattr(gates, check.name))}{tests}.")
        else:
            other_checks.append(check)
    # The export has measured afresh, but the reviews are those of the run.
    if review := reviews.summed_up({keep.iteration: keep.review for keep in branch.keeps if keep.review}):
        other_checks.append(review)
    if not export.facts.suites:
        lines.append("- No tests were run.")
    # The oracle is the check that a benchmark's calls give the same answers on the new code as on the old.
    compared = f"{verdict.oracle.checked} of {count(verdict.oracle.of, 'benchmark')}"
    lines.append(f"- Answers were compared with the old code's for {compared}.")
    if other_checks:
        lines.append(markdown.checks(other_checks))
    return "\n".join(lines)


def _files_to_save(git: Git, export: Export, branch: Branch) -> list[str]:
    """Return a folded block for each file of upnotch's that the measurement used, and that the branch does not hold."""
    on_branch = git.files(branch.commit)
    paragraphs = []
    for path, language in _MEASURE_FILES.items():
        # The config and any generated benchmark were added to the checkouts that were measured, and not to the branch.
        # `laid_over` has their git entries by path.
        used = export.start.laid_over.get(path)
        if not used or used == on_branch.get(path):
            continue
        content = git.text(used).lstrip("\ufeff")
        if path == CONFIG_FILE:
            content = notify_key.removed_from(content)
        fits = len(content) <= _LONGEST_FILE
        body = block(content, language) if fits else "It is too long for this page. Ask for it."
        paragraphs += [f"<details><summary>Save this as <code>{path}</code> first</summary>", body, "</details>"]
    return paragraphs


def _authorship(rules: ContributionRules) -> list[str]:
    paragraphs = ["A coding agent wrote this change. The checks and the figures are upnotch's, not the agent's."]
    if rules.ai_policy:
        places = ", ".join(f"{code(mention.path)} (line {mention.line})" for mention in rules.ai_policy)
        paragraphs.append(f"This project's policy on AI contributions applies to it: see {places}.")
    return paragraphs
