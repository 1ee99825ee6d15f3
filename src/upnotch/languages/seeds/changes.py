"""Tells whether a change does nothing but choose another seed.

Both versions of each file are reduced to an *outline*: their tokens without comments, with a mark in place of each
fixed seed. A seed that is no constant stays as it is, since seeding each epoch or each model anew can be a real gain.
`old` and `new` name git trees.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import PurePosixPath

from upnotch.languages.seeds import places
from upnotch.languages.seeds.tokens import line_at, tokens_of
from upnotch.repo.git import Git, split_nul

_MARK = "\0"
# Lexing takes about a second for this much text. A larger file is taken as a real change.
_MOST_CHARACTERS = 300_000
# A name that stands in more files than this is taken to have other uses than seeding.
_MOST_FILES_WITH_NAME = 20
# A change to more values than this is no change of seeds under other names.
_MOST_NAMES = 8
_PROSE_FILE = re.compile(r"(?i)readme|changelog|changes|notes")
# This is a whole number in any notation, or a string of one word.
_LITERAL = re.compile(r"""\d\w*|["'][\w.-]*["']""")
_ARITHMETIC = ("+", "-", "*", "^", "<", "(", ")")
_NO_SEED = ("None", "null", "nil")
# A line with one of these words only shows a name, or passes it between files.
_SHOWING_WORDS = {"print", "println", "printf", "log", "echo", "info", "import", "export", "use"}
# In an outline whose tokens are joined by spaces, these are the ways to add a seed: as a line of its own, with any
# import that it needs, as an entry or a keyword argument, and as an argument.
_ADDED_SEEDS = (
    re.compile(rf"\n(?:[^\n(){{=]*\( {_MARK} \)|[^\n(){{]*{_MARK}) (?:[;,] )?(?=\n)"),
    re.compile(r"\n[ \t]* import (?:random|numpy as np) (?=\n)"),
    re.compile(rf"(?:, )?\S+ [=:] {_MARK} |-- \S+ {_MARK} "),
    re.compile(rf"{_MARK} |, (?=\n|[)}}])|(?<=[({{] ), "),
)

Tokens = Sequence[str]


def only_moves_seeds(git: Git, old: str, new: str) -> bool:
    """Whether the new tree has other or further fixed seeds than the old one, and no other change but to comments."""
    versions: dict[str, tuple[Tokens, Tokens]] = {}
    for path, entries in git.changes(old, new).items():
        if _PROSE_FILE.fullmatch(PurePosixPath(path).stem) and path.endswith((".md", ".rst")):
            continue
        before, after = map(git.text, entries)
        # Text that could not be decoded may differ where it looks the same.
        if len(before) + len(after) > 2 * _MOST_CHARACTERS or "\ufffd" in before + after:
            return False
        versions[path] = (tokens_of(path, before), tokens_of(path, after))
    changed = [(before, after) for before, after in versions.values() if before != after]
    names = {name for before, after in changed for name in _names_of_changed_values(before, after)}
    seeds = {name for name in names if len(names) <= _MOST_NAMES and _is_only_a_seed(name, _files_with(git, new, name))}
    return bool(changed) and all(differ_in_seeds_alone(before, after, seeds) for before, after in changed)


def differ_in_seeds_alone(before: Tokens, after: Tokens, other_names: Collection[str] = ()) -> bool:
    """Whether two versions of a file are the same but for their fixed seeds. To take a seed away is a real change."""
    old, new = _outline(before, other_names), _outline(after, other_names)
    if len(old) == len(new):
        return all(was == now or (was in _NO_SEED and now == _MARK) for was, now in zip(old, new, strict=True))
    remaining = iter(new)
    only_adds = all(token in remaining for token in old)
    return only_adds and new.count(_MARK) > old.count(_MARK) and _without_seeds(old) == _without_seeds(new)


def has_fixed_seed(tokens: Tokens) -> bool:
    """Whether a file gives a constant as a seed, by itself or through a name."""
    constants = {name for name, _ in _constants(tokens)}
    seeds = (tokens[span.start : span.stop] for span in places.seed_expressions(tokens))
    return any(_is_constant(seed) or " ".join(seed) in constants for seed in seeds)


def _outline(tokens: Tokens, other_names: Collection[str]) -> list[str]:
    """Return the tokens with a mark for each fixed seed."""
    outline = list(tokens)
    for span in places.seed_expressions(tokens, other_names):
        expression = tokens[span.start : span.stop]
        if _is_constant(expression):
            outline[span.start : span.stop] = [_MARK, *[""] * (len(span) - 1)]
        elif len(span) > 2 and expression[-2] in ("+", "-", "^", "or", "??", "||") and _is_constant(expression[-1:]):
            # `seed + 1` is as good a seed as `seed`.
            outline[span.stop - 2 : span.stop] = ["", ""]
        elif len(span) > 2 and expression[1] in ("+", "^") and _is_constant(expression[:1]):
            outline[span.start : span.start + 2] = ["", ""]
    return [token for token in outline if token]


def _is_constant(expression: Tokens) -> bool:
    """Whether the expression is made of literals, and of constants such as `SEED`."""
    operands = [token for token in expression if token not in _ARITHMETIC]
    return bool(operands) and all(
        _LITERAL.fullmatch(token) or (token.isupper() and places.is_seed_name(token)) for token in operands
    )


def _without_seeds(outline: Tokens) -> str:
    text = " ".join(outline)
    for added_seed in _ADDED_SEEDS:
        text = added_seed.sub("", text)
    return text


def _names_of_changed_values(before: Tokens, after: Tokens) -> set[str]:
    """Return the names that are given another constant than before, and do not sound like a seed."""
    return {name for name, _ in _constants(after) - _constants(before) if not places.is_seed_name(name)}


def _constants(tokens: Tokens) -> set[tuple[str, str]]:
    """Return each name that is given a constant, with that constant."""
    found = set()
    for place, token in enumerate(tokens[:-1]):
        # The word before the `=` of `LUCKY: int = 7` is a type.
        if places.bare(token).isidentifier() and tokens[place - 1] != ":":
            values = (tokens[span.start : span.stop] for span in places.assigned(tokens, place))
            found |= {(places.bare(token), " ".join(value)) for value in values if _is_constant(value)}
    return found


def _files_with(git: Git, tree: str, name: str) -> Mapping[str, Tokens]:
    """Return the tokens of the tree's files that hold this word. Where they are too many or too large, return none."""
    found = git.run("grep", "-l", "-z", "-w", "-F", "-I", "-e", name, tree).stdout.decode(errors="replace")
    paths = [path.removeprefix(f"{tree}:") for path in split_nul(found) if not path.endswith((".md", ".rst"))]
    if len(paths) > _MOST_FILES_WITH_NAME:
        return {}
    files = git.files(tree)
    texts = {path: git.text(files[path]) for path in paths if path in files}
    if sum(map(len, texts.values())) > _MOST_CHARACTERS:
        return {}
    return {path: tokens_of(path, text) for path, text in texts.items()}


def _is_only_a_seed(name: str, files: Mapping[str, Tokens]) -> bool:
    """Whether the name is the state of a hand-written generator, or is used as a seed and as nothing else."""
    if any(places.is_generator_state(tokens, name) for tokens in files.values()):
        return True
    uses = [is_seed for tokens in files.values() for is_seed in _uses(tokens, name)]
    return bool(uses) and all(uses)


def _uses(tokens: Tokens, name: str) -> Iterable[bool]:
    """Yield for each use of the name whether it is as a seed, or as a term that is added to one."""
    in_seeds: set[int] = set()
    for span in places.seed_expressions(tokens):
        # In `seed = step % PERIOD` or `seed = best_of(TRIES)`, the name does more than choose a seed.
        expression = [token for token in tokens[span.start : span.stop] if token != "int"]
        is_called = "(" in expression[1:]
        if not is_called and {"%", "/", "for"}.isdisjoint(expression):
            in_seeds.update(span)
    for place, token in enumerate(tokens[:-1]):
        if places.bare(token) != name:
            continue
        if place in in_seeds:
            yield True
        elif not any(places.assigned(tokens, place)) and _SHOWING_WORDS.isdisjoint(line_at(tokens, place)[:3]):
            yield False
