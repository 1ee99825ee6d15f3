"""Reads Rust source as far as its items, and takes any text without an error. No I/O."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

_TOKEN = re.compile(
    r"""//[^\n]*|/\*|[bc]?r(\#*)".*?"\1|[bc]?"(?:[^"\\]|\\.)*"|b?'(?:[^'\\]|\\.[^'\n]*)'|'?(?:r\#)?\w+|::|=>|->|\S""",
    re.DOTALL,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")
_DOC = re.compile(r"///(?!/)|//!|/\*\*(?![*/])|/\*!")
_OPENERS, _CLOSERS = ("(", "[", "{"), (")", "]", "}")
_NAMED = ("fn", "mod", "struct", "enum", "union", "trait", "type", "const", "static", "macro")
_UNTIL_SEMICOLON = ("const", "static", "type", "use")
_QUALIFIERS = ("pub", "unsafe", "async", "default", "extern", "auto")
_RUNS = re.compile(r"# \[ (?::: )?(?:\w+ :: )*(?:\w*test|bench|test_case|test_matrix|quickcheck) [](]")
_DEEPEST = 50

Words = tuple[str, ...]


@dataclass(eq=False)
class Item:
    # The keyword; `!` for the call of a macro, and `#!` for an inner attribute.
    kind: str
    name: str
    parent: "Item | None" = None
    # With its attributes and doc comments.
    start: int = 0
    end: int = 0
    attributes: list[Words] = field(default_factory=list)
    # What follows the attributes. For a module, a trait or an `impl`, only up to its body, which starts at `body`.
    words: Words = ()
    body: int | None = None
    # Whether only tests are compiled with it.
    is_for_tests: bool = False
    # Whether it is a test or a benchmark, or a macro's call that holds some.
    runs: bool = False

    @property
    def ancestors(self) -> list["Item"]:
        return [self.parent, *self.parent.ancestors] if self.parent else []

    @cached_property
    def key(self) -> tuple[tuple[str, str], ...]:
        return tuple((item.kind, item.name) for item in (self, *self.ancestors))

    @property
    def all_words(self) -> Words:
        return *(word for attribute in self.attributes for word in attribute), *self.words

    @cached_property
    def code(self) -> Words:
        """The same however it is formatted or commented."""
        return unformatted(self.all_words)


class Source:
    def __init__(self, text: str) -> None:
        self.text = text
        self.words: list[str] = []
        self._spans: list[tuple[int, int]] = []
        # The doc comments ahead of a word: where each starts, and its text.
        self.docs: dict[int, list[tuple[int, str]]] = {}
        self._scan()
        self._partners = partners(self.words)
        # The file itself comes first, and each item before those that it holds.
        self.items = [Item("mod", "", end=len(text), body=0)]
        self._read(self.items[0], 0, len(self.words))

    def _scan(self) -> None:
        at = int(self.text.startswith("\ufeff"))
        while token := _TOKEN.search(self.text, at):
            start, at = token.span()
            if token[0] == "/*":
                depth = 1
                while depth and (mark := _COMMENT_MARK.search(self.text, at)):
                    depth, at = depth + (1 if mark[0] == "/*" else -1), mark.end()
            if not token[0].startswith(("//", "/*")):
                self.words.append(re.sub(r"^r#(?=\w)", "", token[0]).replace("\r\n", "\n"))
                self._spans.append((start, at))
            elif _DOC.match(self.text, start):
                self.docs.setdefault(len(self.words), []).append((start, self.text[start:at]))

    def _after(self, n: int) -> int:
        return self._partners.get(n, n) + 1

    def _read(self, parent: Item, n: int, stop: int) -> None:
        words = self.words
        while n < stop:
            outer = (start for start, doc in self.docs.get(n, []) if doc[2] != "!")
            item = Item("#!", "", parent, next(outer, self._spans[n][0]))
            if words[n : n + 3] == ["#", "!", "["]:
                first, n = n, min(self._after(n + 2), stop)
                parent.is_for_tests |= _needs_test(words[first + 3 : n - 1])
            else:
                while words[n : n + 2] == ["#", "["] and self._after(n + 1) < stop:
                    first, n = n, self._after(n + 1)
                    item.attributes.append(tuple(words[first:n]))
                first, n = n, self._find_end(item, n, stop)
            opening = next((m for m in self._outermost(first, n) if words[m] == "{"), None)
            if item.kind not in ("mod", "impl", "trait") or len(item.ancestors) > _DEEPEST:
                opening = None
            item.words, item.end = tuple(words[first : opening or n]), self._spans[n - 1][1]
            if item.kind == "impl":
                item.name = implemented(item.words)
            runnable = item.attributes if item.kind == "fn" else [item.words] * (item.kind == "!")
            item.runs = any(_RUNS.search(" ".join(part)) for part in runnable)
            item.is_for_tests = parent.is_for_tests or item.runs or any(_needs_test(a[2:-1]) for a in item.attributes)
            self.items.append(item)
            if opening:
                item.body = self._spans[opening][1]
                self._read(item, opening + 1, n - 1)

    def _outermost(self, n: int, stop: int) -> Iterator[int]:
        while n < stop:
            yield n
            n = self._after(n)

    def _find_end(self, item: Item, n: int, stop: int) -> int:
        """Also gives the item its kind and name."""
        words, item.kind = self.words, ""
        for m in self._outermost(n, stop):
            word, (second, third) = words[m], [*words[m + 1 : m + 3], "", ""][:2]
            is_qualifier = word in _QUALIFIERS or (word == "const" and second in ("fn", *_QUALIFIERS))
            if not item.kind and not is_qualifier and word != "(" and not word.startswith('"'):
                if word == "macro_rules":
                    item.kind, item.name = "macro", third
                elif word in (*_NAMED, "crate") and second != "::":
                    item.kind, item.name = word, third if second == "mut" else second
                elif word in ("impl", "use"):
                    item.kind = word
                elif second == "!":
                    item.kind, item.name = "!", word
            end = min(self._after(m), stop)
            # A brace may also be a constant among generic arguments.
            if word == ";" or (
                word == "{" and item.kind not in _UNTIL_SEMICOLON and words[end : end + 1] not in ([">"], [","])
            ):
                return end
        return stop


def partners(words: Sequence[str]) -> dict[int, int]:
    """Where each bracket closes."""
    found, unclosed = {}, []
    for n, word in enumerate(words):
        if word in _OPENERS:
            unclosed.append(n)
        elif word in _CLOSERS and unclosed:
            found[unclosed.pop()] = n
    return found


def _needs_test(attribute: Sequence[str]) -> bool:
    """`cfg(test)`, or `test` as one of the terms of `cfg(all(…))`."""
    text = " ".join(attribute)
    while (shorter := re.sub(r"\b(?:any|not) \( [^()]*\)", "", text)) != text:
        text = shorter
    return bool(re.match(r"cfg \( (?!.*\b(?:any|not) \()(?:.* )?(?:doc)?test [,)]", text))


def implemented(header: Sequence[str]) -> str:
    """`Type`, or `Trait for Type`, without paths and generic arguments."""
    depth, names = 0, [""]
    for word in header[header.index("impl") + 1 :]:
        depth += (word == "<") - (word == ">")
        if not depth and word == "where":
            break
        if not depth and word.isidentifier():
            names[-1:] = [names[-1], word, ""] if word == "for" else [word]
    return " ".join(names)


def unformatted(words: Sequence[str]) -> Words:
    """Without the commas, and the braces around an arm or a closure, that rustfmt adds and removes."""
    changed = list(words)
    for opening, closing in partners(words).items():
        is_body = opening and words[opening] == "{" and words[opening - 1] in ("=>", "|")
        if is_body and ";" not in words[opening:closing]:
            changed[opening], changed[closing] = "", ","
    kept = list(filter(None, changed))
    kept = [word for word, after in pairwise([*kept, ""]) if word != "," or after not in (*_CLOSERS, ",", ";", ">")]
    return tuple(word for before, word in pairwise(["", *kept]) if (before, word) != ("}", ","))


def imports(item: Item) -> list[tuple[str, str]]:
    """Each path that a `use` names, and the name that it binds."""
    found, path, prefixes = [], list[str](), [list[str]()]
    for word in item.words[item.words.index("use") + 1 :]:
        if word == "{":
            prefixes.append(prefixes[-1] + path)
        elif word not in (",", "}", ";"):
            path.append(word)
            continue
        elif path:
            whole = " ".join(prefixes[-1] + path).replace(" :: self", "")
            found.append((whole.replace(":: ", "::").replace(" ::", "::"), whole.rpartition(" ")[2]))
        prefixes, path = prefixes[:-1] if word == "}" and prefixes[1:] else prefixes, []
    return found
