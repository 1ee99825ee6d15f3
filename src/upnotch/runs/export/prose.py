"""Makes an agent's words fit for a commit message, and gives a subject the style of the project's own."""

import re
import textwrap
from collections.abc import Sequence
from typing import NamedTuple, Self

from upnotch.core import secrets
from upnotch.core.config import Nature
from upnotch.core.text import one_line
from upnotch.repo.git import Git

WIDTH = 72
_COMMITS_READ = 50
# Fewer subjects than this show no style.
_FEWEST_SUBJECTS = 3
# A subject is not cut down to a first clause that is shorter than this.
_SHORTEST_CLAUSE = 25
_CONVENTIONAL = re.compile(r"(?i)(feat|fix|perf|refactor|docs|test|chore|build|ci|style|revert)(\([^()]*\))?!?: +")
_TYPE_BY_NATURE: dict[Nature, str] = {"time": "perf", "count": "refactor", "estimate": "feat", "checked": "feat"}
# This matches the part of the project that a subject starts with, as in "net/http: ".
_AREA = re.compile(r"[\w./-]{1,30}: +")
# The subjects of bots and of releases say nothing of how people write.
_NOT_BY_HAND = re.compile(r"(?i)bump |\[pre-commit|(release |version )?v?\d+\.\d+|(build|chore)\(deps|revert \"")
# A clause ends at a punctuation mark, or failing that before one of some words.
_CLAUSE_ENDS = (r"[;:,.] | [\u2014\u2013-] ", r" \(| (?:so|and|by|to|with|instead of|rather than|which|when|while) ")
# A forge, a CI or a release tool would act on what each of these patterns matches.
_ACTIVE_TEXTS = (
    (r"\b[a-z]+://\S*[^\s.,;)]|\bwww\.\S*[^\s.,;)]", "(a link)"),
    (r"(?<!\w)@+(?=\w)", ""),
    (r"(?:#+|\bGH-|(?<!\w)!)(?=\d)", " no. "),
    (r"\[((?:skip|no)[ -]\w+|\w+[ -]skip)\]", r"(\1)"),
    (r"(-by|skip-checks|breaking[ -]change|release-as|change-id) *:", r"\1"),
    (r"<(?=[!/]|\w+\s[^<>]*=)|(?<!\w)<(?=\w+/?>)", "< "),
    (r"\](?=[(\[]\S*[/#])|\](?=\(\(a link)", "] "),
    (r"^(?:(?:fixup|squash|amend)!|[#>*+=~|\s-])+", ""),
    (r"`{3,}", "`"),
)


def inert(text: str) -> str:
    """Return a text on one line, with no mention, link, reference to an issue, trailer or markup left in it."""
    text, before = secrets.hide(one_line(text)), ""
    # Taking one thing out may make another of what is left.
    while text != before:
        before = text
        for pattern, replacement in _ACTIVE_TEXTS:
            text = one_line(re.sub(pattern, replacement, text, flags=re.IGNORECASE))
    return text


def sentence(text: str) -> str:
    return text if text.endswith((".", "!", "?", "…")) else f"{text}."


def wrapped(text: str) -> str:
    """Break a text into lines. None but the first starts with a sign that Markdown would take for structure."""
    glued = re.sub(r" (?=[#>*+=~|-]|\d+[.)] )", "\0", text)
    lines = textwrap.wrap(glued, WIDTH, break_long_words=False, break_on_hyphens=False)
    return "\n".join(lines).replace("\0", " ")


class Style(NamedTuple):
    """How most of a project's subjects are written. The defaults leave a subject as it is."""

    # This is the type of a conventional commit, such as "perf", if the project writes those.
    type: str = ""
    # Whether a subject starts with the part of the project that it is about.
    has_area: bool = False
    # Whether its first word has a capital. It is None where that is not known.
    is_capital: bool | None = None

    @classmethod
    def of(cls, git: Git, commit: str, nature: Nature) -> Self:
        log = git("log", f"-{_COMMITS_READ}", "--no-merges", "--no-show-signature", "--format=%s", commit, "--")
        subjects = [subject for subject in log.splitlines() if subject and not _NOT_BY_HAND.match(subject)]
        if len(subjects) < _FEWEST_SUBJECTS:
            return cls()

        def is_usual(answers: Sequence[object]) -> bool:
            return 2 * sum(map(bool, answers)) > len(answers)

        is_conventional = is_usual([_CONVENTIONAL.match(subject) for subject in subjects])
        has_area = not is_conventional and is_usual([_AREA.match(subject) for subject in subjects])
        is_capital = is_usual([_without_prefix(subject)[:1].isupper() for subject in subjects])
        return cls(_TYPE_BY_NATURE[nature] if is_conventional else "", has_area, is_capital)

    def subject(self, text: str, area: str = "") -> str:
        """Return a subject that fits on a line. `area` names the part of the project that has changed."""
        text = inert(_without_type(inert(text))).rstrip(".") or "no description"
        prefix = f"{self.type}: " if self.type else ""
        if self.has_area and (own := _AREA.match(text)):
            prefix, text = own[0], text[own.end() :]
        elif self.has_area and _AREA.fullmatch(f"{area}: "):
            prefix = f"{inert(area)}: "
        # The first word may be a name from the code, whose spelling has to stay.
        if self.is_capital is not None and re.match(r"[A-Za-z][a-z-]+ ", text):
            text = (text[0].upper() if self.is_capital else text[0].lower()) + text[1:]
        return prefix + _shortened(text, WIDTH - len(prefix))


def _without_type(subject: str) -> str:
    while match := _CONVENTIONAL.match(subject):
        subject = subject[match.end() :]
    return subject


def _without_prefix(subject: str) -> str:
    match = _CONVENTIONAL.match(subject) or _AREA.match(subject)
    return subject[match.end() :] if match else subject


def _shortened(text: str, limit: int) -> str:
    """Cut a long text after its last whole clause that fits, or else after a word."""
    if len(text) <= limit:
        return text
    for pattern in _CLAUSE_ENDS:
        for clause in reversed([text[: end.start()] for end in re.finditer(pattern, text)]):
            is_closed = clause.count("(") == clause.count(")") and clause.count("`") % 2 == 0
            if is_closed and _SHORTEST_CLAUSE <= len(clause) <= limit:
                return clause
    return text[:limit].rpartition(" ")[0] or text[:limit]
