"""Writes the pull request for an exported branch: what it gains, what was checked, and how to measure it again.

`upnotch export` puts a run's keeps, which are its accepted changes, on a clean branch as one commit each. It measures
the branch afresh against `export.start`, the commit that it begins at, and `branch.verdict` is the result.
"""

import os
import platform
import re
import textwrap
from pathlib import Path

from upnotch import __version__, languages
from upnotch.core import secrets
from upnotch.core.config import WRITTEN_BENCHMARKS
from upnotch.core.text import count
from upnotch.judge.linting import findings
from upnotch.repo.git import Git
from upnotch.report import caveats, markdown, pull_request_repeat
from upnotch.report.contribution_rules import ContributionRules
from upnotch.report.holdout import HoldoutReport
from upnotch.report.markdown import block, code
from upnotch.report.pull_request_template import fill
from upnotch.report.terminal import quantity
from upnotch.runs import reviews
from upnotch.runs.export import messages, prose
from upnotch.runs.export.branches import Branch, Export
from upnotch.verdict.checks import Check

_MOST_KEEPS = 50
# With more commits than this, the agent's reasons are only in their messages.
_MOST_KEEPS_EXPLAINED = 3
# A table with more rows than this is folded.
_MOST_OPEN_ROWS = 12
# A longer script is not printed in the text, which a forge cuts at 65,536 characters.
_LONGEST_SCRIPT = 30_000
_LONGEST_REMARK = 400
_UNSAFE = "unsafe"
# A reviewer needs no word on these checks: the first is about the run, and the rest are gates, which are named apart.
_SAID_ELSEWHERE = ("policy", "build", "typecheck", "lint", "quick_test", _UNSAFE)
# These are the words for some checks, for a reader who does not know upnotch.
_TOPICS = {
    "test": "Tests",
    "answers": "Results against the old code's",
    "unseen_inputs": "The gain on other inputs",
    "judge": "Where the number comes from",
    "guards": "The limits on other figures",
    "review": "A review for tricks",
}


def text(
    git: Git, export: Export, branch: Branch, rules: ContributionRules, holdout: HoldoutReport | None = None
) -> str:
    """Return the pull request's body as Markdown, within the project's template if it has one."""
    sections = {
        "Summary": [*_holdout(holdout), *_gain(export, branch), *_changes(export, branch)],
        "Measurement": [*_table(export, branch), *_checks(export, branch), *_repeating(git, export, branch)],
        "Authorship": _authorship(rules),
    }
    return secrets.hide(fill(rules.template, sections))


def attachment(git: Git, export: Export, branch: Branch) -> str:
    """Return the script that writes the files for repeating the measurement, if it is too long for the text."""
    script = pull_request_repeat.script_for(pull_request_repeat.missing_files(git, export, branch))
    return f"{script}\n" if len(script) > _LONGEST_SCRIPT else ""


def _holdout(holdout: HoldoutReport | None) -> list[str]:
    """Return the paragraph on the hold-out, which is data that no experiment was tuned on."""
    if not holdout:
        return []
    figure = f"{code(holdout.result.name)} from {code(holdout.values)}, **{holdout.result.change}**"
    return [" ".join([f"**{holdout.title}:** {figure} ({holdout.precision}).", *holdout.remarks])]


def _gain(export: Export, branch: Branch) -> list[str]:
    """Return the paragraph with the fresh figure, and then any on new `unsafe` code."""
    verdict = branch.verdict
    sentences = [markdown.headline(verdict)]
    if len(verdict.benchmarks) == 1:
        (row,) = verdict.benchmarks
        sentences.append(f"It goes from {quantity(row.base, row.unit)} to {quantity(row.candidate, row.unit)}.")
    if verdict.reason == "simpler":
        sentences.append("The branch is offered for having less code.")
    elif not caveats.is_verifiable(export.config, export.facts):
        # A quality score, such as an accuracy, may have been fitted to the very data that measures it.
        repeats = caveats.repeats(export.config, export.facts)
        is_untried = repeats == caveats.TUNED and not branch.holdout
        sentences.append(f"The gain {repeats}." + (" It has not been tried on other data." if is_untried else ""))
    if export.start.laid_over.keys() & set(WRITTEN_BENCHMARKS):
        sentences.append("The benchmarks were generated for this measurement, and are not a part of the change.")
    paragraphs = [" ".join(sentences)]
    for check in verdict.checks:
        if check.name == _UNSAFE:
            _, _, places = check.why.removesuffix(".").partition(": ")
            paragraphs.append(f"**It has new `unsafe` code**, which no check can show to be sound: {_remark(places)}.")
    return paragraphs


def _changes(export: Export, branch: Branch) -> list[str]:
    """Return the list of the commits, with the agent's reasons for a few, and say what else the branch has."""
    keeps, nature = branch.keeps, languages.nature_of(export.config, export.facts.survey)
    items = []
    for keep in keeps[:_MOST_KEEPS]:
        figure = f" ({keep.verdict.scored()} on the code before it)" if keep.verdict and len(keeps) > 1 else ""
        items.append(f"- {code(keep.subject)}{figure}")
        if len(keeps) <= _MOST_KEEPS_EXPLAINED and (claims := messages.claims(keep, nature)):
            items.append(textwrap.indent(block("\n\n".join(map(prose.wrapped, claims))), "  "))
    if len(keeps) > _MOST_KEEPS:
        items.append(f"- And {len(keeps) - _MOST_KEEPS} more.")
    title = "The change" if len(keeps) == 1 else "The changes"
    if len(keeps) > _MOST_KEEPS_EXPLAINED:
        title += ", each explained in its commit"
    elif len(items) > len(keeps):
        title += ", with the agent's own reasons"
    paragraphs = [f"{title}:", "\n".join(items)]
    tests = dict.fromkeys(path for paths in branch.finished.tests.values() for path in paths)
    added = [f"tests in {', '.join(map(code, tests))}"] if tests else []
    added += [f"a changelog entry in {code(branch.finished.changelog)}"] if branch.finished.changelog else []
    if added:
        paragraphs.append(f"It adds {', and '.join(added)}.")
    # `copied` counts the commits that came along from an earlier run's branch.
    if copied := export.start.copied:
        paragraphs.append(f"Below these, the branch has {count(copied, 'commit')} of earlier work, not measured here.")
    return paragraphs


def _table(export: Export, branch: Branch) -> list[str]:
    table = [markdown.benchmarks(branch.verdict)]
    rows = len(branch.verdict.benchmarks) + len(branch.verdict.metrics)
    return [
        *(_folded(f"All {rows} figures", table) if rows > _MOST_OPEN_ROWS else table),
        f"Each pair is a fresh run of {code(export.start.commit[:12])} and of {code(branch.commit[:12])}, "
        f"and intervals are at {100 * (1 - export.config.decide.alpha):g}%. "
        f"Measured by upnotch {__version__} on {code(_machine(export))}.",
    ]


def _machine(export: Export) -> str:
    """Describe this machine: its processor, its system, and the project's Python if it has one."""
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"^model name\s*: (.+)", cpuinfo.read_text() if cpuinfo.exists() else "", re.MULTILINE)
    details = [
        model[1] if model else "",
        platform.machine(),
        count(os.cpu_count() or 1, "core"),
        platform.system(),
        export.toolchain,
    ]
    return ", ".join(detail for detail in details if detail)


def _checks(export: Export, branch: Branch) -> list[str]:
    """Return the list of what was checked on the branch's last commit, and the list of what was not."""
    verdict, results = branch.verdict, branch.finished.linters
    # The export has measured afresh, but the reviews are those of the run.
    review = reviews.summed_up({keep.iteration: keep.review for keep in branch.keeps if keep.review})
    checks = [*verdict.checks, *([review] if review else [])]
    gates = (_gate(export, check) for check in checks if check.has_passed)
    passed = [f"{gate} passes." for gate in gates if gate]
    if names := findings.passed_names(results):
        passed.append(f"No findings from {', '.join(map(code, names))}.")
    passed += [f"{clause[0].upper()}{clause[1:]}." for clause in messages.assurances(checks)]
    if review and review.has_passed:
        passed.append("A second model has read the doubtful changes for a trick, and found none.")
    missed = [check for check in checks if not check.has_passed and check.name not in _SAID_ELSEWHERE]
    unchecked = [f"{_TOPICS.get(check.name, check.label.capitalize())}: {_remark(check.why)}" for check in missed]
    unchecked += map(_remark, findings.doubts(results))
    if missing := dict.fromkeys(result.linter.name for result in results if result.outcome == "missing"):
        unchecked.append(f"Not installed on the measuring machine: {', '.join(map(code, missing))}.")
    said = {check.why for check in checks}
    return [
        *_listed("Checked on the last commit:", passed),
        *_listed("Not checked:", unchecked),
        *markdown.warnings([warning for warning in verdict.warnings if warning not in said]),
    ]


def _gate(export: Export, check: Check) -> str:
    """Return the command of a gate that has passed. Its check has the name of its key under [gates]."""
    if check.name not in ("build", "typecheck", "lint", "test"):
        return ""
    command = getattr(export.config.gates, check.name)
    return "The build" if check.name == "build" else code(command) + (f" ({check.why})" if check.why else "")


def _repeating(git: Git, export: Export, branch: Branch) -> list[str]:
    """Return the paragraphs on how to measure the branch again: by the project's own command, and with upnotch."""
    files = pull_request_repeat.missing_files(git, export, branch)
    script = pull_request_repeat.script_for(files)
    by_hand = pull_request_repeat.by_hand(export, branch)
    paragraphs = ["To repeat it in a clone with this branch, and with the project's environment active:"]
    if len(script) > _LONGEST_SCRIPT:
        paragraphs.append(f"First run the attached script, which writes {', '.join(map(code, files))}.")
    elif files:
        paragraphs += _folded(f"First write {' and '.join(files)}, which the branch lacks", [block(script, "sh")])
    paragraphs.append(block(pull_request_repeat.by_upnotch(export, branch), "sh"))
    return [*paragraphs, "Or, without upnotch and its pairing:", block(by_hand, "sh")] if by_hand else paragraphs


def _listed(title: str, items: list[str]) -> list[str]:
    return [title, "\n".join(f"- {item}" for item in items)] if items else []


def _folded(title: str, paragraphs: list[str]) -> list[str]:
    return [f"<details><summary>{title}</summary>", *paragraphs, "</details>"]


def _remark(why: str) -> str:
    """Return a check's reason as code, since it may quote a candidate."""
    return code(why, _LONGEST_REMARK)


def _authorship(rules: ContributionRules) -> list[str]:
    paragraphs = ["A coding agent wrote this change. The checks and the figures are upnotch's, not the agent's."]
    if rules.ai_policy:
        places = ", ".join(f"{code(mention.path)} (line {mention.line})" for mention in rules.ai_policy)
        paragraphs.append(f"This project's policy on AI contributions applies to it: see {places}.")
    return paragraphs
