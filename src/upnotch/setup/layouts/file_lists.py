"""Turns the lists of files in a document, such as "Files in Scope" and "Off Limits", into patterns.

People write these lists for a model to read. So an item counts only where it starts with a path, and only the paths
before its explanation do. The rest of the document still reaches the agent as text.
"""

import posixpath
import re
from collections.abc import Iterator

from upnotch.repo.patterns import Patterns, literal
from upnotch.setup.layouts import documents
from upnotch.setup.layouts.base import Folder

_OFF_LIMITS_TITLE = re.compile(
    r"off.?limits|out.of.scope|not in scope|read.?only|frozen|forbidden"
    r"|(?:not|n't|never) (?:be )?(?:touch|modif|edit|do)",
    re.IGNORECASE,
)
_SCOPE_TITLE = re.compile(
    r"\bscope\b|editable|mutable|fair game|(?:can|may|to) (?:modify|edit|change|do)|(?:allowed|target) files",
    re.IGNORECASE,
)
# An item that says this of its files takes them out of the list that it stands in.
_NOT_TO_EDIT = re.compile(
    r"read.?only|(?:not|n't|never) (?:be )?(?:touch|modif|edit|change)\w*(?: it| this(?: file)?)?\W*(?:$|[.;)])",
    re.IGNORECASE,
)
# This makes an item a part of the scope under any heading.
_THE_ONLY_FILE = re.compile(r"\bonly (?:\w+ )?file (?:that )?(?:you|to) (?:\w+ )?(?:edit|modify|change)", re.IGNORECASE)
# This matches what may stand before an item's paths, as in "- You may edit anything under".
_ITEM_START = re.compile(
    r"^\s*(?:[-*+|]|\d+[.)])?\s*(?:(?:you (?:may|can) )?(?:only )?(?:modify|edit|change)(?: only)?\s+)?"
    r"(?:(?:anything|everything|(?:any|all) (?:\w+ )?(?:files?|code)) (?:in|under|below|inside)\s+)?",
    re.IGNORECASE,
)
# An item such as "- Off limits: `a.py`" has a heading of its own.
_LABELLED_ITEM = re.compile(r"(?:[-*+] )?\**([A-Za-z][A-Za-z /'-]*)(?::\**|\**:) +(.+)")
_EXPLANATION = re.compile(r"\s[-\u2013]+\s|[—|(]|:\s|:$|\.\s|\s#")
_PATH = re.compile(r"`([^`]+)`|([\w.*/@{}\[\]-]+)")
_BRACES = re.compile(r"(.*?)\{([^{}]*)\}(.*)")
# A line such as "**What you CAN do:**" serves as a heading.
_LABEL = re.compile(r"(?:\*\*[^`*]+\*\*:?|[A-Z][^`]*:)")


def read(folder: Folder, document: str) -> tuple[list[str], list[str]]:
    """Return the patterns for the files that the document allows to be edited, and for those that it forbids."""
    allowed: list[str] = []
    forbidden: list[str] = []
    for title, line in _titled_lines(document):
        is_forbidden = bool(_OFF_LIMITS_TITLE.search(title))
        if _THE_ONLY_FILE.search(line) and not is_forbidden:
            allowed += _patterns(folder, re.sub(r"(?i)\bread\s+(?=`)", "", line, count=1))[:1]
        elif is_forbidden or _SCOPE_TITLE.search(title):
            chosen = forbidden if is_forbidden or _NOT_TO_EDIT.search(line) else allowed
            chosen += _patterns(folder, line)
    return list(dict.fromkeys(allowed)), list(dict.fromkeys(forbidden))


def _titled_lines(document: str) -> Iterator[tuple[str, str]]:
    """Yield each line with the nearest heading or label above it that says what sort of list this is."""
    for section in documents.sections(document):
        title = next(filter(_names_a_list, [section.title, *reversed(section.parents)]), "")
        item_title = ""
        for line in section.text.splitlines():
            labelled = _LABELLED_ITEM.fullmatch(line)
            # An item's own heading holds for its indented lines too.
            item_title = item_title if line.startswith((" ", "\t")) else ""
            if _LABEL.fullmatch(line.strip()) and _names_a_list(line):
                title = line
            elif labelled and _names_a_list(labelled[1]):
                item_title = labelled[1]
                yield item_title, labelled[2]
            else:
                yield item_title or title, line


def _names_a_list(title: str) -> bool:
    return bool(_OFF_LIMITS_TITLE.search(title) or _SCOPE_TITLE.search(title))


def _patterns(folder: Folder, line: str) -> list[str]:
    """Return the patterns for the paths at the start of a line."""
    item = _ITEM_START.sub("", re.sub(r"(?<!\S)\*\*(?!/)(.+?)\*\*", r"\1", line), count=1)
    # "[name](link)" is reduced to its name.
    head = _EXPLANATION.split(re.sub(r"\[([^\]]+)\]\([^)]*\)", r"\1", item))[0]
    found: list[str] = []
    for quoted, bare in _PATH.findall(head):
        if bare in ("and", "or"):
            continue
        word = quoted or bare.rstrip(".")
        # In "`src/a.py`, `b.py`" the second file lies beside the first.
        beside = f"{posixpath.dirname(found[-1].strip('/'))}/".lstrip("/") if found else folder.prefix
        # A bare word such as "tests" is more likely the start of a sentence, unless it stands alone.
        names = _expand(word) if quoted or re.search(r"[./]", word) or word == head.strip() else []
        patterns = [pattern for name in names if (pattern := _resolve(folder, name, beside))]
        if not patterns and not quoted:
            break
        found += patterns
    return found


def _expand(word: str) -> list[str]:
    """Spell out "src/{a,b}.py", which gitignore patterns lack."""
    match = _BRACES.fullmatch(word)
    if not match:
        return [word]
    return [name for part in match[2].split(",") for name in _expand(match[1] + part.strip() + match[3])]


def _resolve(folder: Folder, name: str, beside: str) -> str | None:
    """Return the pattern for the tracked files that a name stands for, or for a file that is yet to be written."""
    name = re.sub(r"(?:::.*|:\d[\d,-]*)$", "", name).removeprefix(f"{folder.root}/").replace("/...", "/")
    if not name.strip("./") or name.startswith(("/", "~")):
        return None
    for prefix in dict.fromkeys([beside, folder.prefix, ""]):
        path = posixpath.normpath(prefix + name)
        if path in folder.tracked:
            return literal(path)
        if any(file.startswith(f"{path}/") for file in folder.tracked):
            return f"{literal(path)}/"
        if "*" in path and any(map(Patterns([f"/{path}"]).__contains__, folder.tracked)):
            return f"/{path}"
    with_that_ending = [file for file in folder.tracked if file.startswith(folder.prefix) and file.endswith(f"/{name}")]
    if len(with_that_ending) == 1:
        return literal(with_that_ending[0])
    path = folder.path(name)
    is_new_file = "/" in name and posixpath.splitext(name)[1] and (folder.root / path).parent.is_dir()
    return literal(path) if is_new_file and "*" not in path and not path.startswith("..") else None
