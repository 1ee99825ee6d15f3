"""What a project asks of a pull request: its template, and its policy on AI contributions."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from upnotch.core.text import clip, one_line, plain
from upnotch.repo.git import LINK, SUBMODULE, Git

_LONGEST_TEMPLATE, _LONGEST_POLICY, _MOST_FILES = 20_000, 500_000, 40
_FORGES = r"(?:\.github/|\.gitlab/|\.gitea/|\.forgejo/)"
_TEXT = r"(?:\.(?:md|markdown|rst|txt|adoc))?"
_TEMPLATE = re.compile(rf"(?:{_FORGES}|docs/)?(?:pull|merge)_request_templates?(/[^/]+\.md|{_TEXT})", re.IGNORECASE)
_POLICY_FILE = re.compile(
    rf"(?:.*/)?(?:(?:generative[-_]|gen)?ai|llms?)[-_]?(?:[a-z]+[-_])?(?:polic|contrib|guideline)[a-z_-]*{_TEXT}"
    rf"|{_FORGES}?(?:ai|llm)(?:[-_](?:usage|use))?\.(?:md|rst)",
    re.IGNORECASE,
)
_GUIDE = re.compile(
    rf"{_FORGES}?(?:readme|agents|code[-_]of[-_]conduct|governance){_TEXT}"
    rf"|(?:{_FORGES}|docs?/(?:.*/)?)?contribut[a-z_-]*(?:/[a-z_-]+)?{_TEXT}",
    re.IGNORECASE,
)
_NAMES = r"(?-i:A\.?I)|LLMs?|GenAI|large language models?|artificial intelligence|ChatGPT|Copilot|coding agents?"
AI = re.compile(rf"\b(?:{_NAMES})\b", re.IGNORECASE)
# A project that is about AI has the word everywhere, so it counts only near these.
_RULE = re.compile(
    rf"contribution|pull request|\bPRs?\b|\bpatch|submi[st]|disclos|(?:{_NAMES})[- ](?:policy|assisted|generated code)",
    re.IGNORECASE,
)
_RULE_IN_A_GUIDE = re.compile(
    r"polic|generat|assist|\btool|\buse of|accept|allow|permit|forbid|prohibit|\bban|do not|don't", re.IGNORECASE
)


class PolicyMention(NamedTuple):
    path: str
    line: int
    text: str


class ContributionRules(NamedTuple):
    template_path: str | None
    template: str
    ai_policy: list[PolicyMention]
    warnings: list[str]


def read(git: Git, commit: str) -> ContributionRules:
    files = {path: entry for path, entry in git.files(commit).items() if entry.mode not in (LINK, SUBMODULE)}
    template = min(filter(_TEMPLATE.fullmatch, files), key=_preference, default=None)
    named = [path for path in files if _POLICY_FILE.fullmatch(path)]
    guides = sorted(filter(_GUIDE.fullmatch, files), key=lambda path: path.count("/"))
    chosen = [*([template] if template else []), *named, *guides][:_MOST_FILES]
    texts = {path: plain(git.text(files[path])[:_LONGEST_POLICY]).lstrip("\ufeff") for path in chosen}
    if template and len(texts[template]) > _LONGEST_TEMPLATE:
        warning = f"{template} has over {_LONGEST_TEMPLATE:,} characters, so the pull-request text does not follow it."
        return ContributionRules(None, "", _mentions(texts), [warning])
    return ContributionRules(template, texts[template] if template else "", _mentions(texts), [])


def _preference(path: str) -> tuple[bool, bool, bool, str]:
    """The project's one template, else among several that for speed, else the default."""
    name = path.lower().rpartition("/")[2]
    return "request_template" not in name, not re.search("perf|optimi", name), "default" not in name, path


def _mentions(texts: Mapping[str, str]) -> list[PolicyMention]:
    found = []
    for path, text in sorted(texts.items(), key=lambda item: not _POLICY_FILE.fullmatch(item[0])):
        is_guide = "contribut" in path.lower() or _TEMPLATE.fullmatch(path)
        for paragraph in re.finditer(r"(?:.*\S.*\n?)+", text):
            words = one_line(paragraph[0])
            has_rule = _RULE.search(words) or (is_guide and _RULE_IN_A_GUIDE.search(words))
            if _POLICY_FILE.fullmatch(path) or (has_rule and AI.search(words)):
                at = word.start() if (word := AI.search(paragraph[0])) else 0
                number = text.count("\n", 0, paragraph.start() + at)
                found.append(PolicyMention(path, number + 1, clip(one_line(text.split("\n")[number]), 200)))
                break
    return found
