"""The tests inside Rust source files, which are as frozen as a test file."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import pairwise

from upnotch.core.errors import Refusal
from upnotch.core.text import quote, some
from upnotch.languages.rust import doc_tests, syntax
from upnotch.languages.rust.overlay import Comparison
from upnotch.languages.rust.syntax import Item, Source
from upnotch.repo.git import ABSENT, Entry, Git
from upnotch.repo.inline_tests import Changes

# What differs between the build that is checked and the build that is measured. `$` is a macro's argument.
_FORKS = {"test", "doctest", "debug_assertions", "overflow_checks", "ub_checks", "clippy", "$"}
_HARMLESS = ("inline", "cold", "derive", "allow", "expect", "warn", "deny", "doc", "track_caller", "must_use")
_STANDARD_MACROS = re.compile(r"(debug_)?assert(_eq|_ne|_matches)?|panic|unreachable|matches|vec|format|test|cfg")
# Spares most files the reading.
_MAY_NAME_FILES = re.compile(r"\b(?:mod\s+(?:r#)?\w+\s*;|include(?:_str|_bytes)?\s*!)")
_PLAIN_FILES = ("100644", "100755")


def _text(git: Git, entry: Entry) -> str:
    return os.fsdecode(git.read("cat-file", "blob", entry.oid)) if entry.mode in _PLAIN_FILES else ""


def files(git: Git, commit: str, tracked: Mapping[str, Entry]) -> Iterator[str]:
    """The files and folders that only tests use: those of `#[cfg(test)] mod x;`, and what a test includes."""
    if not any(path.endswith(".rs") for path in tracked):
        return
    search = ["grep", "-lzE", r"cfg *\(.*test|\[test\]", commit, "--", "*.rs"]
    for found in os.fsdecode(git.using(GIT_LITERAL_PATHSPECS="0").run(*search).stdout).split("\0")[:-1]:
        path = found.partition(":")[2]
        if _MAY_NAME_FILES.search(text := _text(git, tracked[path])):
            for item in (item for item in Source(text).items if item.is_for_tests):
                yield from _named_files(path, item, tracked)


def _named_files(path: str, item: Item, tracked: Mapping[str, Entry]) -> Iterator[str]:
    folder, stem = posixpath.dirname(path), path.removesuffix(".rs")
    for macro, name in re.findall(r'\b(include\w*) ! \( "([^"]+)"', " ".join(item.words)):
        if macro == "include" or not name.endswith(".rs"):
            yield from {posixpath.normpath(posixpath.join(folder, name))} & tracked.keys()
    if item.kind != "mod" or item.body is not None:
        return
    inside = [parent.name for parent in reversed(item.ancestors[:-1])]
    written = [attribute[4].strip('"') for attribute in item.attributes if attribute[2:4] == ("path", "=")]
    # The root of a crate may have any name, and keeps its modules beside it as `mod.rs` does.
    is_beside = (written and not inside) or posixpath.basename(stem) in ("mod", "lib", "main")
    for start in [folder] if is_beside else [stem, folder]:
        place = posixpath.normpath(posixpath.join(start, *inside, *written[:1] or [item.name]))
        if found := {place, f"{place}.rs", f"{place}/mod.rs"} & tracked.keys():
            yield from found if written else [*found, f"{place}/"]
            return


class RustInlineTests:
    """Every method takes the changes since the baseline commit."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._compared: dict[tuple[Entry, Entry], Comparison] = {}

    def may_hold_tests(self, paths: Collection[str]) -> bool:
        return any(path.endswith(".rs") for path in paths)

    def files(self, commit: str, tracked: Mapping[str, Entry]) -> Iterator[str]:
        return files(self._git, commit, tracked)

    def _comparisons(self, changes: Changes, is_guarded: Callable[[str], bool]) -> Iterator[tuple[str, Comparison]]:
        for path, entries in changes.items():
            if path.endswith(".rs") and is_guarded(path):
                if entries not in self._compared:
                    self._compared[entries] = Comparison(*(_text(self._git, entry) for entry in entries))
                yield path, self._compared[entries]

    def restored(self, changes: Changes, is_guarded: Callable[[str], bool]) -> dict[str, Entry]:
        """The files in which tests were edited, without those edits."""
        found = {}
        for path, comparison in self._comparisons(changes, is_guarded):
            mode = changes[path][1].mode
            if mode in _PLAIN_FILES and (text := comparison.restored()) != comparison.new.text:
                found[path] = Entry(mode, self._git("hash-object", "-w", "--stdin", stdin=text))
        return found

    def check(self, changes: Changes, is_guarded: Callable[[str], bool], allow_new_files: bool) -> None:
        """Refuse what no overlay can undo."""
        comparisons = dict(self._comparisons(changes, is_guarded))
        refuse(comparisons)
        if allow_new_files:
            return
        new = {path: after for path, (before, after) in changes.items() if before.mode == ABSENT}
        for path, comparison in comparisons.items():
            named = (file for item in comparison.added for file in _named_files(path, item, new) if file in new)
            if found := sorted(named):
                raise Refusal("new_test_file", f"New test files: {some(found)}. Put new tests in the source file.")


def refuse(comparisons: Mapping[str, Comparison]) -> None:
    """Lost tests, and code that hides from the tests."""
    for path, comparison in comparisons.items():
        if fault := next(_faults(comparison), None):
            raise Refusal("tests_failed", f"{path}: {fault}")
    # Over all files together, so that code may move.
    before = Counter(fork for comparison in comparisons.values() for fork in _forks(comparison.old))
    for path, comparison in comparisons.items():
        for name, condition in _forks(comparison.new):
            before[name, condition] -= 1
            if before[name, condition] < 0:
                raise Refusal(
                    "tests_failed",
                    f"{path}: a new {some([condition])}{f' at {some([name])}' * bool(name)} would let the tests "
                    "run other code than is measured. Take it out. `debug_assert!` is fine.",
                )


def _faults(comparison: Comparison) -> Iterator[str]:
    for test in (item for item in comparison.old.items if item.runs):
        name = some(["::".join(item.name for item in reversed([test, *test.ancestors[:-1]]))])
        if test not in comparison.became:
            yield f"the test {name} was deleted, renamed or moved. Bring it back."
        for old in (item for item in (test, *test.ancestors) if item in comparison.became):
            for attribute in set(comparison.became[old].attributes) - set(old.attributes):
                if {"ignore", "cfg"} & set(attribute) and _tidy(attribute) not in map(_tidy, old.attributes):
                    yield f"the test {name} is switched off by a new {some([_tidy(attribute)])}. Take that out."
    left = Counter(code for code, _ in doc_tests.of(comparison.new))
    for code, text in doc_tests.of(comparison.old):
        left[code] -= 1
        if left[code] < 0:
            yield f"a doc test was changed, moved or removed. Bring it back:{quote(text, 6)}"
    called = {name for name, mark in pairwise(comparison.old.words) if mark == "!"}
    for name in _macros(comparison.new) - _macros(comparison.old):
        if _STANDARD_MACROS.fullmatch(name) or ("assert" in name and name in called):
            yield f"the macro {some([name])}! is redefined, which changes what the tests check. Give it another name."


def _macros(source: Source) -> Counter[str]:
    """The names that the file gives to macros, or may give by renaming an import."""
    return Counter(re.findall(r"\b(?:macro_rules !|macro|as) (\w+)", " ".join(w for w in source.words if '"' not in w)))


def _tidy(words: syntax.Words) -> str:
    return "".join(syntax.unformatted(words)).replace(",", ", ")


def _forks(source: Source) -> Iterator[tuple[str, str]]:
    """Conditions under which the code differs, each with the name of the item where it stands."""
    for item in source.items:
        words = item.all_words
        if item.kind == "#!" and words[3:4] == ("cfg",):
            yield "", _tidy(words)
        elif not item.is_for_tests or item.kind == "#!":
            yield from ((item.name, condition) for condition in _conditions(words))


def _conditions(words: syntax.Words) -> Iterator[str]:
    closings = syntax.partners(words)
    for n, word in enumerate(words):
        if words[n : n + 2] == ("cfg", "as") and words[n - 1] in ("::", "{", ",", "use"):
            yield "name for cfg!"
        opening = n + 1 + (words[n + 1 : n + 2] == ("!",))
        if word not in ("cfg", "cfg_attr", "cfg_select", "cfg_match") or opening not in closings:
            continue
        end = closings[opening]
        if word == "cfg_attr":
            inner = {m for start in range(opening + 1, end) for m in range(start, closings.get(start, start))}
            commas = (m for m in range(opening, end) if words[m] == "," and m not in inner)
            if all(words[m + 1] in (*_HARMLESS, ")") for m in commas):
                continue
        if _FORKS.intersection(words[opening:end]):
            yield _tidy(words[n : end + 1])
