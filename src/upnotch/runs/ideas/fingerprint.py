"""Tells whether two changes are the same, and whether two descriptions are.

A change is a list of edits, each of which replaces some tokens with others in one place. Layout, comments, the names
of new variables and the rest of the file do not count, so a change is known again on a later commit. Every other token
does count: another value, another operator or another function makes another idea, however large the rest.
"""

import difflib
import functools
import hashlib
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec

from upnotch.repo.git import Entry, EntryChange, Git
from upnotch.runs.ideas import tokens

# A larger file, or a change to more files, is known only by its exact content.
_MOST_CHARACTERS = 300_000
_MOST_FILES = 20
# Files are compared by runs of this many tokens. Those are nearly all different, which keeps the comparison quick.
_RUN_TOKENS = 3
# An edit's place is known by this many names on either side. Values are left out, since other keeps change them.
_NAMES_AROUND = 10
_MOST_PLACES = 20
_DIGEST_BYTES = 6
_NAME = re.compile(r"[^\W\d]\w*")
_DECLARING = ("def", "class", "for", "as", "let", "mut", "const", "var", "val", "fn", "func", "function", "auto")
# These words say nothing of which idea a description has.
_FILLERS = frozenset(["a", "an", "the", "again", "retry", "try", "now", "just", "its", "this", "that", "of", "is"])
_WORD = re.compile(rf"(?<![\w.])-?(?:{tokens.NUMBER.pattern})|\w+|[<>=+*/]")
_ENDING = re.compile(r"(?<=[a-z]{2})(?:ing|ed|es|e|s)$")


class Fingerprint(msgspec.Struct, frozen=True, array_like=True):
    """A change in a few digests. They are empty for a change of nothing but layout and comments."""

    edits: str = ""
    # This stands for the numbers that the change brings in, and is empty if there are none.
    values: str = ""
    # For each edit, these stand for the names before it and the names after it.
    places: tuple[tuple[str, str], ...] = ()

    def matches(self, other: "Fingerprint") -> bool:
        """Whether both make the same edits, each with the same code on one side at least."""
        if not self.edits or self.edits != other.edits:
            return False
        pairs = zip(self.places, other.places, strict=True)
        return all(mine[0] == theirs[0] or mine[1] == theirs[1] for mine, theirs in pairs)


class _Edit(NamedTuple):
    path: str
    removed: Sequence[str]
    added: Sequence[str]
    # These are the nearest names in the old file.
    before: Sequence[str] = ()
    after: Sequence[str] = ()


def of_change(git: Git, changes: Mapping[str, EntryChange]) -> Fingerprint:
    """Return the fingerprint of these changes to files."""
    edits = []
    old_names: set[str] = set()
    for path, (old_entry, new_entry) in sorted(changes.items()):
        old = new = None
        if len(changes) <= _MOST_FILES:
            old, new = _tokens_of(git, path, old_entry), _tokens_of(git, path, new_entry)
        if old is None or new is None:
            edits.append(_Edit(path, [], [new_entry.oid]))
        else:
            edits += _edits(path, old, new)
            old_names.update(old)
    return _fingerprint(edits, old_names) if edits else Fingerprint()


@functools.lru_cache(maxsize=2_000)
def words_of(description: str) -> tuple[str, ...]:
    """Return the words that carry a description's meaning, in order. Near-identical descriptions have the same."""
    words = [word for word in _WORD.findall(description.lower()) if word not in _FILLERS]
    return tuple(_ENDING.sub("", word) for word in words)


# Most changes are made on the same few versions of a file.
@functools.lru_cache(maxsize=2 * _MOST_FILES)
def _tokens_of(git: Git, path: str, entry: Entry) -> list[str] | None:
    """Return a file's tokens, or None for one that is huge or binary."""
    source = git.text(entry)
    return None if len(source) > _MOST_CHARACTERS or "\0" in source else tokens.of_source(path, source)


def _edits(path: str, old: list[str], new: list[str]) -> Iterator[_Edit]:
    matcher = difflib.SequenceMatcher(None, _runs(old), _runs(new))
    for action, start, end, new_start, new_end in matcher.get_opcodes():
        if action == "equal":
            continue
        # A run differs if any of its tokens does, so both stretches may end with tokens that are the same.
        while end > start and new_end > new_start and old[end - 1 : end] == new[new_end - 1 : new_end]:
            end, new_end = end - 1, new_end - 1
        before, after = _first_names(reversed(old[:start])), _first_names(old[end:])
        yield _Edit(path, old[start:end], new[new_start:new_end], before, after)


def _runs(file_tokens: list[str]) -> list[tuple[str, ...]]:
    """Return each token together with those before it, and some more runs for the end of the file."""
    padding = [""] * (_RUN_TOKENS - 1)
    padded = padding + file_tokens + padding
    return list(zip(*(padded[offset:] for offset in range(_RUN_TOKENS)), strict=False))


def _first_names(file_tokens: Iterable[str]) -> list[str]:
    # In a shell script, a name may stand in one string with its value.
    names = (name[0] for token in file_tokens for name in _NAME.finditer(tokens.NUMBER.sub("", token)))
    return list(itertools.islice(names, _NAMES_AROUND))


def _fingerprint(edits: Sequence[_Edit], old_names: set[str]) -> Fingerprint:
    added = [token for edit in edits for token in edit.added]
    aliases = {name: f"<name {number}>" for number, name in enumerate(_new_variables(added, old_names))}
    described = []
    for edit in edits:
        # To set a value to 0.3 is the same change whether it was 0.1 or 0.2.
        removed = [tokens.NUMBER.sub("0", token) for token in edit.removed]
        described.append((edit.path, removed, [aliases.get(token, token) for token in edit.added]))
    values = [number for token in added for number in tokens.NUMBER.findall(token)]
    places = tuple((_digest(edit.before), _digest(edit.after)) for edit in edits[:_MOST_PLACES])
    return Fingerprint(_digest(described), _digest(values) if values else "", places)


def _new_variables(added: Sequence[str], old_names: set[str]) -> list[str]:
    """Return the names that a change both defines and uses, in order. Their spelling makes no difference."""
    uses = Counter(added)
    names = []
    for previous, token, following in zip(["", *added], added, [*added[1:], ""], strict=False):
        # After a dot the name is an attribute, and after a bracket or a comma it may be a keyword argument.
        is_assigned = following in ("=", ":") and previous not in (".", "(", ",")
        is_defined = is_assigned or previous in _DECLARING
        if is_defined and uses[token] > 1 and token not in old_names and _NAME.fullmatch(token):
            names.append(token)
    return list(dict.fromkeys(names))


def _digest(value: object) -> str:
    return hashlib.blake2b(ascii(value).encode(), digest_size=_DIGEST_BYTES).hexdigest()
