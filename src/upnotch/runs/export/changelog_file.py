"""Adds an item to a file of releases, in Markdown, reStructuredText or plain text, and in that file's own manner.

The item goes into the section on what is not released yet. Where there is none, one is made above the latest release.
"""

import re
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from upnotch.runs.export.prose import Style

_UNDERLINE = re.compile(r"([=~^+*#\"'-])\1{2,}\s*")
_VERSION = re.compile(r"\d+\.\d+")
_UNRELEASED = re.compile(
    r"(?i)unreleased|not (yet )?released|upcoming|next (release|version)|in (development|progress)|\bTBD\b|\d\.?dev"
    r"|^\W*(next|main|master|head|dev|development( version)?|pending|latest changes)\W*$|(\?\?|xx)-(\?\?|xx)"
)
# In plain text, a release starts with a line such as "1.2.0 (2031-01-02)" or "Version 1.2 released".
_PLAIN_HEADING = re.compile(r"(?i)(version |release |v)?\d+\.\d+\S*( .*)?|unreleased:?")
_BULLET = re.compile(r" {0,4}[-*+] +(?=\S)")
# Such a line stands in a section until it has its first item.
_PLACEHOLDER = re.compile(r"(?i)[\W_]*(nothing|none|no (\w+ )?changes|n/a)( (changed|new|here|yet|so far))*[\W_]*")
# This matches an item that starts with the type of its commit, as in "* perf: scan once".
_TYPED_ITEM = re.compile(r"\W+(perf|fix|feat|deps|docs|build|chore|refactor): ")
# These match the titles of the subsections that suit a gain, the best first.
_FOR_SPEED = r"(?i)perf|optimi"
_FOR_ANY_GAIN = (r"(?i)improve|enhance", r"(?i)^\W*change[ds]\W*$", r"(?i)other|misc")
# A subsection with a longer title is about one change, and not about a sort of changes.
_MOST_WORDS = 3
_WIDTH = 79


class _Heading(NamedTuple):
    # These are the indices of its first line, and of the line after it.
    start: int
    end: int
    title: str
    # This is what marks its level: some `#`, the character of its underline, or nothing.
    mark: str

    def retitled(self, title: str) -> list[str]:
        """Return the lines of another heading of this level."""
        if self.end - self.start > 1:
            return [title, self.mark * len(title)]
        return [f"{self.mark} {title}".strip()]


def with_entry(changelog: str, texts: Sequence[str], path: str, is_speed: bool, title: str = "") -> str | None:
    """Return the changelog with an item of each text, or None if it has no releases that can be told apart.

    `title` is the project's own for a new section on what is not released yet.
    """
    bom = "\ufeff" if changelog.startswith("\ufeff") else ""
    newline = "\r\n" if "\r\n" in changelog else "\n"
    lines = changelog.removeprefix(bom).split(newline)
    headings = _headings(lines)
    releases = [each for each in headings if _VERSION.search(each.title) or _UNRELEASED.search(each.title)]
    if not releases or _is_oldest_first(releases):
        return None
    latest = releases[0]
    # These are where the latest section ends, and where the one before it does.
    end, older_end, *_ = [*(each.start for each in releases[1:]), _end_of_last(lines, releases[-1]), len(lines)]
    below = [each for each in headings if each.start > latest.start and each not in releases]
    subsections = [each for each in below if each.mark != latest.mark]
    item = [line for text in texts for line in _item(lines[latest.end :], text, path, is_speed)]
    # A file has a blank line below its headings, or has none.
    gap = [] if "".join(lines[latest.end : latest.end + 1]).strip() else [""]
    # A file that has lately sorted its items into subsections gets one for the new item too.
    subheading = []
    if any(each.start < older_end for each in subsections):
        model = _fitting(subsections, is_speed)
        subheading = [*(model.retitled(model.title) if model else subsections[0].retitled("Changed")), *gap]

    own = [each for each in subsections if each.start < end]
    placeholder = next((index for index in range(latest.end, end) if _PLACEHOLDER.fullmatch(lines[index])), None)
    if _is_released(lines, latest):
        title = "[Unreleased]" if "[unreleased]:" in changelog.lower() else title or "Unreleased"
        lines[latest.start : latest.start] = [*latest.retitled(title), *gap, *subheading, *item, ""]
    elif placeholder and not own:
        lines[placeholder : placeholder + 1] = [*subheading, *item]
    elif fitting := _fitting(own, is_speed):
        end = min([end, *(each.start for each in own if each.start > fitting.start)])
        _append(lines, end, item if _has_items(lines[fitting.end : end]) else [*gap, *item])
    elif own:
        _append(lines, end, ["", *subheading, *item])
    else:
        _append(lines, end, item if _has_items(lines[latest.end : end]) else [*gap, *subheading, *item])
    return bom + newline.join(lines)


def _is_released(lines: Sequence[str], release: _Heading) -> bool:
    """Whether a section is that of a release which is out. Its title may say otherwise, or the line below that."""
    below = next((line for line in lines[release.end :] if line.strip()), "")
    is_remark = len(below) < _WIDTH and not (_BULLET.match(below) or below.startswith("#"))
    return not _UNRELEASED.search(release.title) and not (is_remark and _UNRELEASED.search(below))


def _fitting(subsections: Sequence[_Heading], is_speed: bool) -> _Heading | None:
    """Return the subsection whose title suits a gain best, if any does."""
    wanted = [_FOR_SPEED, *_FOR_ANY_GAIN] if is_speed else _FOR_ANY_GAIN
    general = [each for each in subsections if len(each.title.split()) <= _MOST_WORDS]
    return next((each for pattern in wanted for each in general if re.search(pattern, each.title)), None)


def _has_items(lines: Sequence[str]) -> bool:
    return any(map(_BULLET.match, lines))


def _headings(lines: Sequence[str]) -> list[_Heading]:
    marked, plain = [], []
    is_in_code = False
    for index, (line, below) in enumerate(zip(lines, [*lines[1:], ""], strict=True)):
        is_in_code ^= line.startswith("```")
        if is_in_code or not line.strip() or _UNDERLINE.fullmatch(line) or _BULLET.match(line):
            continue
        if hashes := re.match(r"(#+) +(.*)", line):
            marked.append(_Heading(index, index + 1, hashes[2].strip(), hashes[1]))
        elif _UNDERLINE.fullmatch(below):
            marked.append(_Heading(index, index + 2, line.strip(), below[0]))
        elif _PLAIN_HEADING.fullmatch(line):
            plain.append(_Heading(index, index + 1, line.strip(), ""))
    return marked if any(_VERSION.search(each.title) for each in marked) or not plain else plain


def _is_oldest_first(releases: Sequence[_Heading]) -> bool:
    found = (_VERSION.search(release.title) for release in releases)
    versions = [tuple(map(int, version[0].split("."))) for version in found if version]
    return bool(versions) and versions[0] < versions[-1]


def _end_of_last(lines: Sequence[str], heading: _Heading) -> int:
    """Return where the last section ends, which is before the targets of any links."""
    links = (index for index in range(heading.end, len(lines)) if re.match(r"\[[^]]+\]: |\.\. _", lines[index]))
    return next(links, len(lines))


def _item(lines: Sequence[str], text: str, path: str, is_speed: bool) -> list[str]:
    """Return the lines of an item, with the bullet, the type and the full stop of the first one among these lines."""
    first = next((index for index, line in enumerate(lines) if _BULLET.match(line)), None)
    bullet, has_stop = "- ", True
    if first is not None:
        bullet = _BULLET.findall(lines[first])[0]
        ends = (
            index for index in range(first + 1, len(lines)) if not lines[index].strip() or _BULLET.match(lines[index])
        )
        has_stop = lines[next(ends, len(lines)) - 1].rstrip().endswith(".")
        if is_speed and _TYPED_ITEM.match(lines[first]):
            text = Style("perf", is_capital=False).subject(text)
    if path.lower().endswith(".rst"):
        text = text.replace("`", "``")
    text += "." if has_stop else ""
    return textwrap.wrap(text, _WIDTH, initial_indent=bullet, subsequent_indent=" " * len(bullet))


def _append(lines: list[str], end: int, new_lines: Sequence[str]) -> None:
    """Put lines at the end of the section that ends before line `end`, above its blank lines and any anchor."""
    while not lines[end - 1].strip() or (re.match(r"\.\. _|<a |-{3,}$", lines[end - 1]) and not lines[end - 2].strip()):
        end -= 1
    is_tight = end < len(lines) and bool(lines[end].strip())
    lines[end:end] = [*new_lines, ""] if is_tight else new_lines
