"""The text of the pull request for an exported branch."""

import itertools
import os
import platform
import re
import shlex
from pathlib import Path

from markdown_it import MarkdownIt

from upnotch import __version__
from upnotch.core import secrets
from upnotch.core.config import CONFIG_FILE, DRAFT, FROM_TESTS
from upnotch.core.text import clip, count, one_line
from upnotch.repo.git import Git
from upnotch.report import caveats, markdown
from upnotch.report.contribution_rules import AI, ContributionRules
from upnotch.report.markdown import block, code
from upnotch.runs.export.branches import Branch, Export
from upnotch.runs.export.choice import OUTCOMES
from upnotch.runs.export.history import Keep

_MOST_KEEPS, _LONGEST_FILE = 50, 8_000
# Our sections, and the headings of a template that ask for each, the best first.
_HEADINGS = {
    "Authorship": (AI.pattern, "disclos|authorship"),
    "Measurement": (r"benchmark|performance|measure", r"\btest(s|ed|ing)?\b(?!.*check ?list)|verif|validat|evidence"),
    "Summary": (
        r"summary|descri|overview",
        r"^\W*what\b(?! (type|kind))|^\W*(proposed )?changes?\b",
        "motivation|purpose",
    ),
}


def title(export: Export, branch: Branch) -> str:
    first, *others = branch.keeps
    if not others:
        return first.subject
    return clip(secrets.hide(one_line(export.config.goal)), 100) or f"{first.subject} and {len(others)} more"


def explain_outcome(keep: Keep) -> str:
    return OUTCOMES[keep.outcome]


def repeat_command(export: Export, branch: Branch) -> str:
    target = ["--target", export.run.target] if export.run.target else []
    return shlex.join(["upnotch", "compare", export.start.commit[:12], branch.commit[:12], *target])


def _summary(export: Export, branch: Branch) -> list[str]:
    parts = [markdown.headline(branch.verdict)]
    if branch.verdict.status != "KEEP":
        parts += ["**Measured afresh, this branch shows no general gain.**", block(branch.verdict.message)]
    elif not caveats.is_verifiable(export.config, export.facts):
        parts.append(f"The gain {caveats.TUNED}. It has not been tried on other data.")
    lines = [
        f"{n}. {code(keep.subject)}: {explain_outcome(keep)}." for n, keep in enumerate(branch.keeps[:_MOST_KEEPS], 1)
    ]
    several = "One commit for each idea. Each was tested by leaving it out:"
    parts += [several if lines[1:] else "One commit, tested by leaving it out:", "\n".join(lines)]
    if len(lines) < len(branch.keeps):
        parts.append(f"And {len(branch.keeps) - len(lines)} more.")
    if copied := export.start.copied:
        parts.append(f"Below these, the branch has {count(copied, 'commit')} of earlier work, not measured here.")
    return parts


def _machine(export: Export) -> str:
    about = Path("/proc/cpuinfo")
    model = re.search(r"^model name\s*: (.+)", about.read_text() if about.exists() else "", re.MULTILINE)
    words = [model and model[1], platform.machine(), count(os.cpu_count() or 1, "core")]
    words += [f"{platform.system()} {platform.release()}", export.python_version and f"Python {export.python_version}"]
    return ", ".join(filter(None, words))


def _checks(export: Export, branch: Branch) -> str:
    """The verdict's checks, with the command of each gate that has passed."""
    gates, verdict = export.config.gates, branch.verdict
    lines, others = [], []
    for check in verdict.checks:
        if check.has_passed and check.name in gates.__struct_fields__:
            suite = export.facts.suites.get(check.name)
            tests = f" ({count(len(suite.passing), 'test')})" if suite and suite.passing else ""
            lines.append(f"- The {check.label} gate passes: {code(getattr(gates, check.name))}{tests}.")
        else:
            others.append(check)
    if not export.facts.suites:
        lines.append("- No tests were run.")
    compared = f"{verdict.oracle.checked} of {count(verdict.oracle.of, 'benchmark')}"
    lines.append(f"- Answers were compared with the old code's for {compared}.")
    return "\n".join(filter(None, [*lines, markdown.checks(others)]))


def _measurement(git: Git, export: Export, branch: Branch) -> list[str]:
    parts = [
        markdown.benchmarks(branch.verdict),
        f"Each pair is a fresh process of {code(export.start.commit[:12])} and of {code(branch.commit[:12])}. "
        f"Intervals are at {100 * (1 - export.config.decide.alpha):g}%. "
        f"Measured by upnotch {__version__} on {code(_machine(export))}.",
        _checks(export, branch),
        *markdown.warnings(branch.verdict.warnings),
        "To repeat the measurement:",
        block(repeat_command(export, branch), "sh"),
    ]
    present = git.files(branch.commit)
    for path, language in ((CONFIG_FILE, "toml"), (FROM_TESTS, "python"), (DRAFT, "python")):
        if (entry := export.start.laid_over.get(path)) and entry != present.get(path):
            text = git.text(entry).lstrip("\ufeff")
            shown = block(text, language) if len(text) <= _LONGEST_FILE else "It is too long for this page. Ask for it."
            parts += [f"<details><summary>Save this as <code>{path}</code> first</summary>", shown, "</details>"]
    return parts


def _authorship(customs: ContributionRules) -> list[str]:
    parts = ["A coding agent wrote this change. The checks and the figures are upnotch's, not the agent's."]
    if customs.ai_policy:
        places = ", ".join(f"{code(found.path)} (line {found.line})" for found in customs.ai_policy)
        parts.append(f"This project's policy on AI contributions applies to it: see {places}.")
    return parts


def _headings(template: str) -> dict[int, str]:
    """By line. Many templates use a line in bold for one."""
    tokens = MarkdownIt().parse(template)
    return {
        token.map[0]: inside.content
        for token, inside in itertools.pairwise(tokens)
        if token.map and not token.level
        if token.type == "heading_open"
        or (token.type == "paragraph_open" and re.fullmatch(r"\*\*[^*]+\*\*:?", inside.content.split("\n")[0]))
    }


def fill(template: str, sections: dict[str, list[str]]) -> str:
    """Put each section at the end of the template's own, where it has one. No box is ticked."""
    template = re.sub(r"\A---\n(?:\w+:.*\n|[ -].*\n)+?---\n", "", template)
    lines, headings = template.split("\n"), _headings(template)
    free, added = {line: text.split("\n")[0] for line, text in headings.items()}, {}
    for name, patterns in _HEADINGS.items():
        fitting = (line for pattern in patterns for line in free if re.search(pattern, free[line], re.IGNORECASE))
        if (line := next(fitting, None)) is not None:
            del free[line]
            added[name] = min((other for other in headings if other > line), default=len(lines))
    for name, end in sorted(added.items(), key=lambda item: -item[1]):
        lines[end:end] = ["", "\n\n".join(sections[name]), ""]
    own = {name: [f"## {name}", *parts] for name, parts in sections.items() if name not in added}
    parts = [*own.pop("Summary", []), "\n".join(lines).strip("\n"), *(part for rest in own.values() for part in rest)]
    return "\n\n".join(filter(None, parts)) + "\n"


def text(git: Git, export: Export, branch: Branch, customs: ContributionRules) -> str:
    sections = {
        "Summary": _summary(export, branch),
        "Measurement": _measurement(git, export, branch),
        "Authorship": _authorship(customs),
    }
    return secrets.hide(fill(customs.template, sections))
