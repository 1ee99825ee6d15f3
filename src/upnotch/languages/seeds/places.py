"""Finds the expressions that give a random generator its seed, in the tokens of a file of any language."""

import re
from collections.abc import Collection, Iterator, Sequence

from upnotch.languages.seeds.tokens import expression_end, is_line_break, items
from upnotch.verdict.metric_names import words_of

# These two match a name's words, joined by spaces. `seed_fraction` is no seed, and `seed_population` gives none.
_SEED_NAME = re.compile(
    r"(?:.* )?(?:\w*seeds?\d*(?: (?:\d+|value|val|offset|base|init|model|train|data|split|torch|np|numpy))?"
    r"|(?:random|rand|p?rng|lcg) (?:state|key))"
)
_SEEDING_FUNCTION = re.compile(
    r"(?:.* )?(?:(?:re)?seed(?: (?:all|everything|from \w+|sequence|rng|random|torch|numpy))?|seedrandom"
    r"|(?:default|make|create|new|seeded|get|init) (?:p?rng|random)|random state|prngkey|new (?:source|pcg))"
    r"|srand(?:om|48)?|pcg\d+\w*|mt19937(?: 64)?|philox|sfc\d\d|mulberry32|alea|mersenne twister|lcg"
    r"|(?:split ?mix|xor ?shift|xo(?:ro)?shiro).*|default random engine|minstd rand"
)
_GENERATOR_CLASS = re.compile(r"(?:Splittable|Seeded)?Random|\w*(?:Rng|RNG)")
# A name with one of these words counts or limits seeds, as `num_seeds` does.
_COUNTING_WORDS = {
    "n",
    "num",
    "nb",
    "number",
    "count",
    "max",
    "min",
    "total",
    "per",
    "top",
    "use",
    "nseeds",
    "numseeds",
}
_ASSIGNMENTS = ("=", ":=", "<-", "=>", ":-", "??", "||")
_DEFINITIONS = ("def", "function", "fn", "func", "fun")
# A type between a name and its value, as in `seed: int | None = 1`, has at most this many tokens.
_LONGEST_TYPE = 6
# The well-known constants of hand-written generators: those of LCGs, Mulberry32 and SplitMix.
_GENERATOR_CONSTANT = re.compile(
    r"(?i)(?<![\w.])"
    r"(?:1664525|1103515245|16807|48271|22695477|214013|6364136223846793005|0x5DEECE66D|0x6D2B79F5|0x9E3779B9)\w*"
)
_BEHIND_LIBRARY = re.compile(r"\bimport _random\b|\bfrom _random\b|default_generator\.manual_seed|mtrand\._rand")


def bare(token: str) -> str:
    """Return a token without the quotes of a key or the dashes of an option."""
    return token.strip("\"'-")


def is_seed_name(token: str) -> bool:
    words = words_of(token)
    return bool(_SEED_NAME.fullmatch(" ".join(words))) and _COUNTING_WORDS.isdisjoint(words)


def seed_expressions(tokens: Sequence[str], other_names: Collection[str] = ()) -> Iterator[range]:
    """Yield the places of each expression that is a seed. `other_names` are known to hold nothing but a seed."""
    parameters = dict(_seed_parameters(tokens))
    for place, token in enumerate(tokens[:-1]):
        if tokens[place + 1] == "(" and token in parameters and tokens[place - 1] not in _DEFINITIONS:
            yield from list(items(tokens, place + 1))[parameters[token] :][:1]
        elif (opening := _seeding_call(tokens, place)) is not None:
            yield from list(items(tokens, opening))[:1]
        elif is_seed_name(token) or bare(token) in other_names:
            yield from assigned(tokens, place)


def assigned(tokens: Sequence[str], place: int) -> Iterator[range]:
    """Yield the places of the value that the name at `place` is given there, or of each value if it gets a list."""
    start = _value_start(tokens, place)
    if start is None or start >= len(tokens):
        return
    if tokens[start] in ("[", "(") and bare(tokens[place]).lower().endswith("seeds"):
        yield from items(tokens, start)
    elif tokens[place - 1] == "--":
        yield range(start, start + 1)
    else:
        yield range(start, expression_end(tokens, start))


def has_own_generator(source: str) -> bool:
    """Whether the source has a well-known constant of hand-written generators, or seeds one behind its library."""
    return bool(_GENERATOR_CONSTANT.search(source) or _BEHIND_LIBRARY.search(source))


def is_generator_state(tokens: Sequence[str], name: str) -> bool:
    """Whether a hand-written generator steps this variable, as in `s = s * 1664525 + 1013904223` or `x ^= x << 13`."""
    for place, token in enumerate(tokens[:-1]):
        if token == name and tokens[place + 1] in ("=", "+=", "^="):
            step = tokens[place + 1 : expression_end(tokens, place + 2)]
            has_constant = any(map(_GENERATOR_CONSTANT.fullmatch, step)) and (name in step or step[0] == "+=")
            if has_constant or list(step[:4]) == ["^=", name, "<", "<"]:
                return True
    return False


def _value_start(tokens: Sequence[str], place: int) -> int | None:
    """Return where the value of the name at `place` begins, or None if it is only used there."""
    after = place + 2 if tokens[place + 1] == "]" else place + 1
    if after >= len(tokens) or is_line_break(tokens[after]):
        return None
    if tokens[after] in _ASSIGNMENTS:
        return after + 1
    # These are `--seed 1` and `#define SEED 1`.
    if tokens[place - 1] in ("--", "define"):
        return after
    is_quoted = tokens[place][0] in "\"'"
    # These are `add_argument("--seed", type=int, default=1)` and `get("seed", 1)`.
    if is_quoted and tokens[after] == "," and after + 1 < len(tokens):
        defaults = (item.start + 2 for item in items(tokens, after) if item and tokens[item.start] == "default")
        return next(defaults, after + 1 if bare(tokens[after + 1])[:1].isdigit() else None)
    # A type may stand before the value, as in `seed: u64 = 1` and `var seed int64 = 1`.
    typed = tokens[after : min(after + _LONGEST_TYPE, expression_end(tokens, after))]
    if "=" in typed and not is_quoted and (tokens[after] == ":" or tokens[place - 1] in ("var", "const")):
        return after + typed.index("=") + 1
    return after + 1 if tokens[after] == ":" else None


def _seeding_call(tokens: Sequence[str], place: int) -> int | None:
    """Return the place of the opening bracket, if the name at `place` seeds or makes a generator."""
    name, following = tokens[place], list(tokens[place + 1 : place + 4])
    is_class = bool(_GENERATOR_CLASS.fullmatch(name))
    # JAX and MLX make a generator with `random.key(1)`.
    is_key = name == "key" and list(tokens[place - 2 : place]) == ["random", "."]
    if not (is_class or is_key or _SEEDING_FUNCTION.fullmatch(" ".join(words_of(name)))):
        return None
    if following[0] == "(":
        return place + 1
    if is_class and following[1:] == ["new", "("]:
        return place + 3
    # C++ declares one as `std::mt19937 engine(1)`.
    is_declaration = following[0].isidentifier() and following[1:2] in (["("], ["{"]) and not is_seed_name(name)
    return place + 2 if is_declaration else None


def _seed_parameters(tokens: Sequence[str]) -> Iterator[tuple[str, int]]:
    """Yield each function of the file that takes a seed, with the position of that parameter."""
    for place, token in enumerate(tokens[:-3]):
        if token in _DEFINITIONS and tokens[place + 2] == "(":
            names = [tokens[item.start] for item in items(tokens, place + 2) if item]
            for position, name in enumerate(name for name in names if name not in ("self", "cls", "&")):
                if is_seed_name(name):
                    yield tokens[place + 1], position
