"""Says in a pull request what was checked on the branch and what was not, for a reader who does not know upnotch.

A verdict's checks and warnings speak to upnotch's user, with its terms and with advice. Here they lose both.
"""

import re

from upnotch.core.text import count
from upnotch.judge.linting import findings
from upnotch.report.markdown import code, prose
from upnotch.runs.export import messages
from upnotch.runs.export.branches import Branch, Export
from upnotch.verdict.checks import Check
from upnotch.verdict.facts import Suite

UNSAFE = "unsafe"
_MOST_WARNINGS = 10
_MOST_FILES = 3
# These checks are about the run, or have words of their own.
_SAID_ELSEWHERE = ("policy", "build", "typecheck", "lint", "quick_test", "other_tests", UNSAFE)
_TOPICS = {
    "test": "Tests",
    "answers": "Results against the old code's",
    "unseen_inputs": "The gain on other inputs",
    "judge": "Where the number comes from",
    "guards": "The limits on other figures",
}
# A sentence with one of these tells upnotch's user what to do: a flag, a command, or a key of the config.
_ADVICE = re.compile(r"`--\w|`upnotch |`oracle\.|under \[\w+\]")
_VARIES = "as the old code's output varies between runs"
_REWORDINGS = (
    (r"Some inputs are unchecked, as the baseline does not agree .*: (.+)\.", rf"Some results of \1, {_VARIES}."),
    (r"Unchecked, as the baseline does not agree .*: (.+)\.", rf"The results of \1, {_VARIES}."),
    (
        r"No input can vary for (.+?), so whether a gain there is general goes unchecked",
        r"no input of \1 can be varied",
    ),
    (r"\b([Tt]he) baseline( commit)?", r"\1 old code"),
    (r"\bearlier keep\b", "earlier commit"),
    (r"\bno test gate\b", "no command to run them"),
)


def paragraphs(export: Export, branch: Branch) -> list[str]:
    """Return the lists of what was checked on the branch's last commit, of what was not, and of other findings."""
    said = {check.why for check in branch.verdict.checks}
    warnings = [warning for warning in branch.verdict.warnings if warning not in said]
    gaps = [warning for warning in warnings if "unchecked, as" in warning.lower()]
    noticed = [_for_reader(warning) for warning in warnings if warning not in gaps]
    if len(noticed) > _MOST_WARNINGS:
        noticed[_MOST_WARNINGS:] = [f"And {len(noticed) - _MOST_WARNINGS} more."]
    return [
        *_listed("Checked on the last commit:", _checked(export, branch)),
        *_listed("Not checked:", [*map(_for_reader, gaps), *_unchecked(export, branch)]),
        *_listed("Also noticed:", noticed),
    ]


def _checked(export: Export, branch: Branch) -> list[str]:
    gates, checks = export.config.gates, branch.verdict.checks
    passed = {check.name for check in checks if check.has_passed}
    items = ["The build passes."] if "build" in passed else []
    if "test" in passed:
        items.append(f"{code(gates.test)} passes{_test_counts(export, branch)}.")
    commands = [getattr(gates, name) for name in ("typecheck", "lint") if name in passed]
    items += [f"{code(command)} passes." for command in commands]
    # A linter that one of those commands runs has been named with it.
    others = [each for each in branch.finished.linters if not any(each.linter.name in line for line in commands)]
    if names := findings.passed_names(others):
        items.append(f"No findings from {', '.join(map(code, names))}.")
    for check, clause in messages.assurances(export.config, checks).items():
        limit = _for_reader(check.why) if check.name == "answers" else ""
        items.append(f"{clause[0].upper()}{clause[1:]}. {limit}".rstrip())
    reviews = _reviews(branch)
    if reviews and all(review.has_passed for review in reviews):
        items.append(f"A second model has read {count(len(reviews), 'commit')} for a gamed measure, and found none.")
    return items


def _test_counts(export: Export, branch: Branch) -> str:
    existing, new = len(export.facts.suites.get("test", Suite()).passing), branch.finished.new_test_count
    if not existing:
        return ""
    return f": {count(existing + new, 'test')}" + (f" ({existing} existing, {new} new)" if new else "")


def _unchecked(export: Export, branch: Branch) -> list[str]:
    missed = [check for check in branch.verdict.checks if not check.has_passed and check.name not in _SAID_ELSEWHERE]
    items = [f"{_TOPICS.get(check.name, check.label.capitalize())}: {_for_reader(check.why)}" for check in missed]
    items += _tests_left_out(export.facts.suites.get("test", Suite()))
    # Settings alone do not show that a project uses a tool which its own code does not pass.
    used = [each for each in branch.finished.linters if each.linter.is_enforced or each.quoted]
    items += map(prose, findings.doubts(used))
    if missing := dict.fromkeys(each.linter.name for each in branch.finished.linters if each.outcome == "missing"):
        items.append(f"{', '.join(map(code, missing))}, which could not be run here.")
    if unreviewed := sum(not review.has_passed for review in _reviews(branch)):
        items.append(f"No second model has cleared {count(unreviewed, 'commit')} that upnotch picked for a review.")
    return items


def _reviews(branch: Branch) -> list[Check]:
    """Return the reviews that the run has asked for. The export measures afresh, but does not review again."""
    return [keep.review for keep in branch.keeps if keep.review]


def _tests_left_out(suite: Suite) -> list[str]:
    """Count the tests that the branch was not held to, and name their files where their names have those."""
    groups = {
        "skipped or expected to fail": suite.skipped,
        "failing": suite.failing,
        "flaky": suite.flaky,
        "unable to pass in a sandbox": suite.outside,
    }
    items = []
    for why, tests in groups.items():
        files = sorted({test.partition("::")[0] for test in tests})
        where = f" ({', '.join(map(code, files))})" if len(files) <= _MOST_FILES else ""
        items += [f"{count(len(tests), 'test')}{where}, {why} without this change too."] if tests else []
    return items


def _for_reader(text: str) -> str:
    """Return a check's reason or a warning as prose, with no advice and none of upnotch's terms."""
    finding, *others = re.split(r"(?<=\.) (?=[A-Z`])", text)
    text = " ".join([finding, *(each for each in others if not _ADVICE.search(each))])
    for pattern, replacement in _REWORDINGS:
        text = re.sub(pattern, replacement, text)
    return prose(text)


def _listed(title: str, items: list[str]) -> list[str]:
    lines = "\n".join(f"- {item.rstrip(': ')}" for item in items if item)
    return [title, lines] if lines else []
