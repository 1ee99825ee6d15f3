"""Says where in the code a change is, in any language that starts a function with a keyword and indents its body."""

import posixpath
import re
from collections.abc import Iterable, Sequence

from upnotch.repo.git import Git

_DEFINITION = re.compile(
    r"\s*(?:(?:export|default|async|unsafe|const|static|pub(?:\([^()]*\))?) +)*"
    r"(?:(?:def|fn|func|function)[ *]+(?:\([^()]*\) *)?(\w+)"
    r"|(?:const|let|var) (\w+) = (?:async )?(?:function|\([^()]*\) =>))"
)
_HUNK = re.compile(r"(?m)^@@ -\S+ \+(\d+)(?:,(\d+))? @@")
# A file with such a name goes by that of its folder.
_NAMELESS = ("__init__", "index", "lib", "mod", "main")
_SOURCE_FOLDERS = ("", "src", "lib", "source")


def functions(git: Git, old: str, new: str) -> dict[str, list[str]]:
    """Return the changed files, each with the functions in it that were there before, and that have changed."""
    found = {}
    for path, change in git.changes(old, new).items():
        lines = git.text(change.after).split("\n")
        names = []
        diff = git.read("diff-tree", "-p", "-U0", old, new, "--", path).decode(errors="replace")
        for first, size in _HUNK.findall(diff):
            names += [_function_at(lines, index) for index in range(int(first) - 1, int(first) + int(size or 1) - 1)]
        known = {
            match[1] or match[2] for line in git.text(change.before).split("\n") if (match := _DEFINITION.match(line))
        }
        found[path] = [name for name in dict.fromkeys(names) if name in known]
    return found


def public_functions(git: Git, tree: str, names: Sequence[str]) -> list[str]:
    """Return those of the names under which the tree defines a public function."""
    if not names:
        return []
    mentions = git.run("grep", "-hIwF", *(f"-e{name}" for name in names), tree, "--").stdout.decode(errors="replace")
    defined = {match[1] or match[2] for line in mentions.split("\n") if (match := _DEFINITION.match(line))}
    return [name for name in names if name in defined and _is_public(name, mentions)]


def _is_public(name: str, source: str) -> bool:
    """Whether some source offers the function to others: by a keyword, an export, or the form of its name."""
    by_keyword = rf"(?:export|pub) [\w *]*\b{name}\b|exports\b.*\b{name}\b"
    by_name = rf"def (?!_){name}\b|func (?:\(.*?\) )?(?=[A-Z]){name}\b"
    return bool(re.search(f"{by_keyword}|{by_name}", source))


def _function_at(lines: Sequence[str], index: int) -> str:
    """Return the name of the outermost function around a line, or an empty text."""
    name = ""
    if index >= len(lines) or not lines[index].strip():
        return name
    depth = len(lines[index])
    for line in reversed(lines[: index + 1]):
        indent = len(line) - len(line.lstrip())
        # A line that starts with a bracket ends a long list of parameters.
        if line.strip() and indent < depth and not line.lstrip().startswith((")", "{", "where")):
            depth = indent
            if match := _DEFINITION.match(line):
                name = match[1] or match[2]
    return name


def modules(paths: Iterable[str]) -> list[str]:
    """Return the names by which people know these files, such as "parser" for src/parser/index.js."""
    names = []
    for path in paths:
        folder, file = posixpath.split(path)
        stem = file.partition(".")[0]
        names.append(posixpath.basename(folder) if stem in _NAMELESS else stem)
    return [name for name in dict.fromkeys(names) if name not in _SOURCE_FOLDERS]


def area(paths: Sequence[str]) -> str:
    """Return the name of the one folder that has these files, or else that of the first file."""
    folder = posixpath.commonpath([posixpath.dirname(path) for path in paths]) if paths else ""
    return next(iter(modules(paths)), "") if folder in _SOURCE_FOLDERS else folder.removeprefix("src/")
