"""Finds what a project asks of a pull request: its template, and its policy on AI contributions.

`export` fits its pull-request text into the template, and points the user to the policy, since an agent wrote the
change. Both are found by file names and key words.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from upnotch.core.text import clip, one_line, plain
from upnotch.repo.git import LINK, SUBMODULE, Git

# A template of more characters than this is not followed.
_LONGEST_TEMPLATE = 20_000
# Only this many characters of a file are searched.
_LONGEST_FILE = 500_000
# A quoted line is cut to this many characters.
_LONGEST_QUOTE = 200
_MOST_FILES = 40

_FORGES = r"(?:\.github/|\.gitlab/|\.gitea/|\.forgejo/)"
_TEXT = r"(?:\.(?:md|markdown|rst|txt|adoc))?"
# The path of a template, such as .github/pull_request_template.md or .gitlab/merge_request_templates/bug.md.
_TEMPLATE = re.compile(rf"(?:{_FORGES}|docs/)?(?:pull|merge)_request_templates?(/[^/]+\.md|{_TEXT})", re.IGNORECASE)
# The path of a file that is all about AI contributions, such as AI_POLICY.md or .github/llm-usage.md.
_POLICY_FILE = re.compile(
    rf"(?:.*/)?(?:(?:generative[-_]|gen)?ai|llms?)[-_]?(?:[a-z]+[-_])?(?:polic|contrib|guideline)[a-z_-]*{_TEXT}"
    rf"|{_FORGES}?(?:ai|llm)(?:[-_](?:usage|use))?\.(?:md|rst)",
    re.IGNORECASE,
)
# The path of a general guide that may have a paragraph on AI, such as README.md or docs/dev/contributing.rst.
_GUIDE = re.compile(
    rf"{_FORGES}?(?:readme|agents|code[-_]of[-_]conduct|governance){_TEXT}"
    rf"|(?:{_FORGES}|docs?/(?:.*/)?)?contribut[a-z_-]*(?:/[a-z_-]+)?{_TEXT}",
    re.IGNORECASE,
)

# The words for AI. "AI" itself counts only in capitals.
_NAMES = r"(?-i:A\.?I)|LLMs?|GenAI|large language models?|artificial intelligence|ChatGPT|Copilot|coding agents?"
AI = re.compile(rf"\b(?:{_NAMES})\b", re.IGNORECASE)
# A project that is about AI has the word everywhere. So a mention counts only in a paragraph that also matches this.
_RULE = re.compile(
    rf"contribution|pull request|\bPRs?\b|\bpatch|submi[st]|disclos|(?:{_NAMES})[- ](?:policy|assisted|generated code)",
    re.IGNORECASE,
)
# In a template, or a guide for contributors, a match of this pattern is enough too.
_RULE_FOR_CONTRIBUTORS = re.compile(
    r"polic|generat|assist|\btool|\buse of|accept|allow|permit|forbid|prohibit|\bban|do not|don't", re.IGNORECASE
)
_PARAGRAPH = re.compile(r"(?:.*\S.*\n?)+")


class PolicyMention(NamedTuple):
    """The line at which a file speaks of AI contributions. Lines count from 1."""

    path: str
    line: int
    text: str


class ContributionRules(NamedTuple):
    """What a project asks of a pull request. With no template to follow, its path is None and its text is empty."""

    template_path: str | None
    template: str
    ai_policy: list[PolicyMention]
    warnings: list[str]


def read(git: Git, commit: str) -> ContributionRules:
    """Return the rules that the files of a commit lay down."""
    files = {path: entry for path, entry in git.files(commit).items() if entry.mode not in (LINK, SUBMODULE)}
    template_path = min(filter(_TEMPLATE.fullmatch, files), key=_template_rank, default=None)
    paths = [template_path] if template_path else []
    paths += filter(_POLICY_FILE.fullmatch, files)
    paths += sorted(filter(_GUIDE.fullmatch, files), key=lambda path: path.count("/"))
    texts = {path: plain(git.text(files[path])[:_LONGEST_FILE]).lstrip("\ufeff") for path in paths[:_MOST_FILES]}
    mentions = _mentions(texts)
    if not template_path:
        return ContributionRules(None, "", mentions, [])
    if len(texts[template_path]) > _LONGEST_TEMPLATE:
        problem = f"{template_path} has over {_LONGEST_TEMPLATE:,} characters"
        return ContributionRules(None, "", mentions, [f"{problem}, so the pull-request text does not follow it."])
    return ContributionRules(template_path, texts[template_path], mentions, [])


def _template_rank(path: str) -> tuple[bool, bool, bool, str]:
    """Return a sort key: the project's single template first, then a template for speed, then the default one."""
    name = path.lower().rpartition("/")[2]
    is_the_single_one = "request_template" in name
    is_for_speed = "perf" in name or "optimi" in name
    # False sorts before True, so each test is negated.
    return not is_the_single_one, not is_for_speed, "default" not in name, path


def _mentions(texts: Mapping[str, str]) -> list[PolicyMention]:
    """Return each file's first mention of a policy, starting with the files that hold nothing but a policy."""
    paths = sorted(texts, key=lambda path: not _POLICY_FILE.fullmatch(path))
    mentions = [_first_mention(path, texts[path]) for path in paths]
    return [mention for mention in mentions if mention]


def _first_mention(path: str, text: str) -> PolicyMention | None:
    """Find the first paragraph that states a policy, and return its line that names AI, or else its first line."""
    for paragraph in _PARAGRAPH.finditer(text):
        if _states_a_policy(path, one_line(paragraph[0])):
            word = AI.search(paragraph[0])
            offset = paragraph.start() + (word.start() if word else 0)
            index = text.count("\n", 0, offset)
            return PolicyMention(path, index + 1, clip(one_line(text.split("\n")[index]), _LONGEST_QUOTE))
    return None


def _states_a_policy(path: str, paragraph: str) -> bool:
    if _POLICY_FILE.fullmatch(path):
        return True
    if not AI.search(paragraph):
        return False
    is_for_contributors = "contribut" in path.lower() or _TEMPLATE.fullmatch(path)
    return bool(_RULE.search(paragraph) or (is_for_contributors and _RULE_FOR_CONTRIBUTORS.search(paragraph)))
