"""Writes the pull request for an exported branch: what it gains, what was checked, and how to measure it again.

`upnotch export` puts a run's keeps, which are its accepted changes, on a clean branch as one commit each. It measures
the branch afresh against `export.start`, the commit that it begins at, and `branch.verdict` is the result.
"""

import math
import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

from msgspec.structs import replace

from upnotch import __version__
from upnotch.core import secrets
from upnotch.core.config import CONFIG_FILE, ORACLE_FILE, WRITTEN_BENCHMARKS
from upnotch.core.text import count
from upnotch.measure.selection import in_focus
from upnotch.repo.git import Git
from upnotch.report import caveats, markdown, pull_request_checks, pull_request_repeat
from upnotch.report.contribution_rules import ContributionRules
from upnotch.report.holdout import HoldoutReport
from upnotch.report.markdown import block, code, prose
from upnotch.report.pull_request_template import fill
from upnotch.report.terminal import quantity
from upnotch.runs.export import messages
from upnotch.runs.export.branches import Branch, Export
from upnotch.runs.export.prose import sentence
from upnotch.verdict.result import Benchmark

_MOST_KEEPS = 50
# With more commits than this, the agent's reasons are only in their messages.
_MOST_KEEPS_EXPLAINED = 5
_LONGEST_CLAIM = 700
# A table with more rows than this is folded.
_MOST_OPEN_ROWS = 12
# A longer script is not printed in the text, which a forge cuts at 65,536 characters.
_LONGEST_SCRIPT = 30_000
# From this speed-up on, a factor says more than a percentage does.
_FACTOR_FROM = 1.5
# A score that is further than this share from its rows' mean was taken on other inputs.
_SAME_SCORE = 0.02


def text(
    git: Git, export: Export, branch: Branch, rules: ContributionRules, holdout: HoldoutReport | None = None
) -> str:
    """Return the pull request's body as Markdown, within the project's template if it has one."""
    checks = pull_request_checks.paragraphs(export, branch)
    sections = {
        "Summary": [*_holdout(holdout), *_gain(export, branch), *_changes(export, branch), *_differences(branch)],
        "Measurement": [*_table(export, branch), *checks, *_repeating(git, export, branch)],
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
    sentences = (
        _speed_up(export, branch) if messages.is_faster(export.config, verdict) else [markdown.headline(verdict)]
    )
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
        sentences.append("The benchmarks were generated for this measurement, and are not part of the change.")
    paragraphs = [" ".join(sentences)]
    for check in verdict.checks:
        if check.name == pull_request_checks.UNSAFE:
            _, _, places = check.why.removesuffix(".").partition(": ")
            paragraphs.append(
                f"**It has new `unsafe` code**, which no check can show to be sound: {code(places, _LONGEST_CLAIM)}."
            )
    return paragraphs


def _scored(export: Export, branch: Branch) -> list[Benchmark]:
    """Return the benchmarks that count in the score."""
    focus, rows = in_focus(export.config, export.facts.survey), branch.verdict.benchmarks
    return [row for row in rows if row.name in focus] or rows


def _speed_up(export: Export, branch: Branch) -> list[str]:
    """Return the sentences on how much faster the branch is, and on which benchmarks."""
    score, rows, scored = branch.verdict.score, branch.verdict.benchmarks, _scored(export, branch)
    gain = f"**{messages.less_time(score)}**"
    if 1 / score >= _FACTOR_FROM:
        gain += f", which is {1 / score:,.1f} times as fast"
    if len(rows) == 1:
        sentences = [f"{code(rows[0].name)} takes {gain}."]
    elif len(scored) == len(rows):
        files = export.facts.survey.files
        where = f" in {code(files[0])}" if len(files) == 1 and files[0] not in WRITTEN_BENCHMARKS else ""
        sentences = [f"The {len(rows)} benchmarks{where} take {gain} (geometric mean)."]
    else:
        sentences = [
            f"The work aimed at {len(scored)} of the {len(rows)} benchmarks, which are in bold in the table.",
            f"Those take {gain} (geometric mean). All {len(rows)} together take {_mean_time(rows)}.",
        ]
    if not math.isclose(score, geometric_mean(row.score for row in scored), rel_tol=_SAME_SCORE):
        sentences.append(f"The figure in bold is for varied inputs. On the table's own, it is {_mean_time(scored)}.")
    if len(rows) > 1:
        factors = [1 / row.score for row in rows]
        sentences.append(f"One by one, they run {min(factors):,.2f} to {max(factors):,.2f} times as fast.")
    return sentences


def _mean_time(rows: Sequence[Benchmark]) -> str:
    score = geometric_mean(row.score for row in rows)
    return messages.less_time(score) if score < 1 else f"{100 * (score - 1):.1f}% more time"


def _changes(export: Export, branch: Branch) -> list[str]:
    """Return the list of the commits, with the agent's reasons for a few, and say what else the branch has."""
    keeps, items = branch.keeps, []
    for keep in keeps[:_MOST_KEEPS]:
        figure = f" ({messages.step(export.config, keep.verdict)})" if keep.verdict and len(keeps) > 1 else ""
        why = keep.proposal.why if len(keeps) <= _MOST_KEEPS_EXPLAINED else ""
        items.append(f"- {prose(keep.subject)}{figure}. {prose(why and sentence(why), _LONGEST_CLAIM)}".rstrip())
    if len(keeps) > _MOST_KEEPS:
        items.append(f"- And {len(keeps) - _MOST_KEEPS} more.")
    paragraphs = ["\n".join(items)]
    tests = branch.finished.test_files
    added = [f"tests in {', '.join(map(code, tests))}"] if tests else []
    added += [f"a changelog entry in {code(branch.finished.changelog)}"] if branch.finished.changelog else []
    also = f" The branch also adds {', and '.join(added)}." if added else ""
    paragraphs.append(f"{'Each' if len(keeps) > 1 else 'The'} commit's message says why it is safe.{also}")
    # `copied` counts the commits that came along from an earlier run's branch.
    if copied := export.start.copied:
        paragraphs.append(f"Below these, the branch has {count(copied, 'commit')} of earlier work, not measured here.")
    return paragraphs


def _differences(branch: Branch) -> list[str]:
    """Return the paragraphs on where the agent says that the new code behaves otherwise than the old."""
    said = dict.fromkeys(keep.proposal.safety_and_differences()[1] for keep in branch.keeps)
    items = "\n".join(f"- {prose(sentence(text), _LONGEST_CLAIM)}" for text in said if text)
    return ["**Behaviour changes**, as the agent reports them:", items] if items else []


def _table(export: Export, branch: Branch) -> list[str]:
    verdict, scored = branch.verdict, [row.name for row in _scored(export, branch)]
    # A verdict has the scored rows first. A reader looks for them in the order of their files.
    order = {name: index for index, name in enumerate(export.facts.survey.values)}
    rows = sorted(verdict.benchmarks, key=lambda row: order.get(row.name, 0))
    table = [markdown.benchmarks(replace(verdict, benchmarks=rows), scored if len(scored) < len(rows) else ())]
    figures, change = len(rows) + len(verdict.metrics), verdict.scored()
    confidence = f"{100 * (1 - export.config.decide.alpha):g}%"
    precision = f"Intervals are at {confidence}"
    if len(rows) > 1 and change.interval:
        precision += f", and that of the leading figure is {change.interval}"
    return [
        *(_folded(f"All {figures} figures", table) if figures > _MOST_OPEN_ROWS else table),
        f"Measured in {count(verdict.pairs, 'pair')} of runs of {code(export.start.commit[:12])} and "
        f"{code(branch.commit[:12])}, on {code(_machine(export))}. {precision}.",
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


def _repeating(git: Git, export: Export, branch: Branch) -> list[str]:
    """Return the paragraphs on how to measure the branch again: by the project's own command, and with upnotch."""
    files, script_for = pull_request_repeat.missing_files(git, export, branch), pull_request_repeat.script_for
    by_hand = pull_request_repeat.by_hand(export, branch)
    paragraphs = ["To repeat it in a clone with this branch, and with the project's environment active:"]
    if len(script_for(files)) > _LONGEST_SCRIPT:
        paragraphs.append(f"First run the attached script, which writes {', '.join(map(code, files))}.")
        files = {}
    settings = {path: files.pop(path) for path in (CONFIG_FILE, ORACLE_FILE) if path in files}
    if set_up := f"{script_for(files)}\n{pull_request_repeat.definition(export)}".strip():
        paragraphs += _folded("First paste this, which sets up the benchmarks", [block(set_up, "sh")])
    by_upnotch = [block(f"{script_for(settings)}\n{pull_request_repeat.by_upnotch(export, branch)}", "sh")]
    if not by_hand:
        return [*paragraphs, *by_upnotch]
    return [*paragraphs, block(by_hand, "sh"), *_folded("Or with upnotch, which gives the intervals", by_upnotch)]


def _folded(title: str, paragraphs: list[str]) -> list[str]:
    return [f"<details><summary>{title}</summary>", *paragraphs, "</details>"]


def _authorship(rules: ContributionRules) -> list[str]:
    paragraphs = [
        "A coding agent wrote this change and its reasons. The checks and the figures come from "
        f"upnotch {__version__}, a tool that tests and measures an agent's changes independently of it."
    ]
    if rules.ai_policy:
        places = ", ".join(f"{code(mention.path)} (line {mention.line})" for mention in rules.ai_policy)
        paragraphs.append(f"This project's policy on AI contributions applies to it: see {places}.")
    return paragraphs
