"""Derives the inputs on which a change to JavaScript in particular goes wrong. The shared oracle derives the others.

Each is a recorded case in which one value is replaced: by a key that every object has, half a surrogate pair, -0, or a
text that matches a regular expression of the changed code. A value of another type, such as `undefined`, is *doubtful*:
it counts only if the baseline commit deals with it, by an error or a branch of its own.
"""

import itertools
import json
import random
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

from upnotch.languages.javascript.calls import patterns
from upnotch.oracle import derivation, inner_edges
from upnotch.oracle.cases import SHORTEST_LIMIT_SECONDS, Case, Derived
from upnotch.oracle.diff_constants import DiffConstants
from upnotch.oracle.editing import is_free, with_argument, with_child
from upnotch.oracle.mutation import mutated
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.domain import Domain
from upnotch.oracle.portable.schema import Spec, Step
from upnotch.oracle.recording import Recording
from upnotch.oracle.trimming import trimmed

_MOST_CASES = 1500
_MOST_CASES_PER_FUNCTION = 500
_MOST_MARKED_CASES = 1600
_MOST_MARKED_NODES = 200
_MOST_ORIGINALS = 6
_MOST_NODES = 2000
_LIMIT_FACTOR = 5
# Of the parts of a list or an object, this many are replaced in turn, and one of each type, down to this depth.
_MOST_PARTS = 3
_MOST_DEPTH = 3
_MOST_PATTERNS = 12
_SAMPLES_PER_PATTERN = 6
_UNDEFINED: Spec = ["undefined", [], None]
_HUGE = (2**31 - 1, 2**32, -(2**31) - 1, 2**53 - 1, 1e21)
# JavaScript has one type of number. It writes 1e21 and 1e-7 with an exponent, and -0 without its sign.
_ODD_NUMBERS: list[Spec] = [["number", [], "-0"], *_HUGE[::-1], 1e-7]
_NOT_FINITE: list[Spec] = [["number", [], "NaN"], ["number", [], "Infinity"]]
# Code that works in words or blocks goes wrong at their ends. A hash's padding needs another block from 56 bytes on.
_BLOCK_LENGTHS = (56, 64, 33, 32, 65, 17, 55, 63, 129, 257)
_INHERITED_KEYS = ("__proto__", "constructor", "toString", "hasOwnProperty")
# These are halves of a surrogate pair, a combining accent, letters whose other case is odd, and rare white space.
_ODD_CHARACTERS = (
    "\ud83d",
    "\udc00",
    "e\u0301",
    "\u0130",
    "\u01c5",
    "\u2028",
    "\ufeff",
    "\0",
    "\x7f",
    "\xff",
    "\u0100",
)
# `String.replace` reads these in its replacement, and a decoder may throw on the last.
_ODD_MARKS = ("$&", "$1", "%", "%41", "%E0%A4%A", "+")
_PAYLOAD = {"polluted": "yes"}
_POLLUTING: list[dict[str, object]] = [{"__proto__": _PAYLOAD}, {"constructor": {"prototype": _PAYLOAD}}]
_POLLUTING_PATHS = (("__proto__", "polluted"), ("constructor", "prototype", "polluted"))
_WORD = re.compile(r"[^\W\d]\w*")

_Item = TypeVar("_Item")


class _Values(NamedTuple):
    """Makes the replacements for one value."""

    rng: random.Random
    # These are texts that match the regular expressions of the changed code.
    matches: list[str]

    def of(self, spec: Spec, depth: int = 0) -> Iterator[Spec]:
        """Yield values of the same type."""
        if type(spec) is str:
            yield from self._texts(spec)
        elif schema.tag(spec) == "dict" and schema.detail(spec) != "Map":
            yield from self._with_inherited_keys(spec)
        elif schema.tag(spec) == "list" and {type(item) for item in schema.children(spec)} == {str}:
            yield from (schema.with_children(spec, list(path)) for path in _POLLUTING_PATHS)
        # The parts take turns, since a text alone has enough variants to use up a function's cases.
        yield from _in_turns([self._of_part(spec, place, depth) for place in self._places(spec, depth)])

    def _of_part(self, spec: Spec, place: int, depth: int) -> Iterator[Spec]:
        return (with_child(spec, place, part) for part in self.of(schema.children(spec)[place], depth + 1))

    def with_odd_numbers(self, spec: Spec, depth: int = 0) -> Iterator[Spec]:
        """Yield copies with an odd number in place of the value, or of one of its fields."""
        if type(spec) in (int, float):
            yield from _ODD_NUMBERS
        for place in self._places(spec, depth):
            child = schema.children(spec)[place]
            # A row of numbers may be summed, where one vast term makes two correct programs differ.
            if type(child) is list or schema.tag(spec) == "pair":
                yield from (with_child(spec, place, part) for part in self.with_odd_numbers(child, depth + 1))

    def of_other_types(self, spec: Spec, depth: int = 0) -> Iterator[Spec]:
        yield from (_UNDEFINED, None)
        if not depth or type(spec) is not list:
            yield from (
                other for other in (7, 2.5, "7", "", True, _spec_of([]), _spec_of({})) if type(other) is not type(spec)
            )
            yield from _NOT_FINITE
        for place in self._places(spec, depth)[-1:] if schema.tag(spec) == "pair" else self._places(spec, depth):
            child = schema.children(spec)[place]
            parts = self.of_other_types(child, depth + 1)
            # A pair has to stay one, and only its value may change.
            yield from (
                with_child(spec, place, part)
                for part in parts
                if schema.tag(child) != "pair" or schema.tag(part) == "pair"
            )

    def _places(self, spec: Spec, depth: int) -> list[int]:
        if type(spec) is not list or not is_free(spec) or depth > _MOST_DEPTH:
            return []
        children = schema.children(spec)
        shuffled = self.rng.sample(range(len(children)), len(children))
        one_of_each_type = {_type_of(children[place]): place for place in shuffled}.values()
        return sorted({*shuffled[:_MOST_PARTS], *one_of_each_type})

    def _texts(self, text: str) -> Iterator[str]:
        words = list(_WORD.finditer(text))
        for key in _INHERITED_KEYS:
            yield key
            yield from (_replaced(text, word, key) for word in [*words[:2], *self.rng.choices(words, k=bool(words))])
        yield from _polluting_texts(text)
        for match in self.matches:
            yield from (match, self._inserted(text, match), *_as_json_key(text, match))
            yield from (_replaced(text, word, match) for word in self.rng.choices(words, k=bool(words)))
        for odd in (*_ODD_CHARACTERS, *_ODD_MARKS):
            yield from (text + odd, self._inserted(text, odd))

    def _inserted(self, text: str, extra: str) -> str:
        place = self.rng.randint(0, len(text))
        return text[:place] + extra + text[place:]

    def _with_inherited_keys(self, mapping: Spec) -> Iterator[Spec]:
        pairs = schema.children(mapping)
        added = [schema.children(_spec_of(each))[0] for each in _POLLUTING]
        added += [with_child(pair, 0, key) for pair in pairs[:1] for key in _INHERITED_KEYS]
        return (schema.with_children(mapping, [*pairs, pair]) for pair in added)


def _type_of(part: Spec) -> object:
    """Return what tells the types of parts apart. A pair has the type of its value."""
    value = schema.children(part)[-1] if schema.tag(part) == "pair" else part
    return schema.tag(value) or type(value)


def _in_turns(sources: Iterable[Iterator[_Item]]) -> Iterator[_Item]:
    return (item for turn in itertools.zip_longest(*sources) for item in turn if item is not None)


def _of_block_lengths(spec: Spec) -> Iterator[Spec]:
    if type(spec) is str and spec:
        yield from ("".join(itertools.islice(itertools.cycle(spec), length)) for length in _BLOCK_LENGTHS)


def _replaced(text: str, word: re.Match[str], new: str) -> str:
    return text[: word.start()] + new + text[word.end() :]


def _polluting_texts(text: str) -> Iterator[str]:
    """Yield the known ways to reach a prototype, in JSON, in a path and in a query."""
    if text.lstrip().startswith(("{", "[")):
        for each in (*_POLLUTING, *({"a": inner} for inner in _POLLUTING), [_POLLUTING[0]]):
            plain = json.dumps(each)
            escaped = plain.replace("_p", r"\u005fp").replace("con", r"\u0063on")
            yield from (plain, escaped, plain.replace('":', '" :'), plain.replace("_p", r"\u005Fp"))
        return
    value = "=yes" if "=" in text else ""
    for first, *rest in _POLLUTING_PATHS:
        yield ".".join([first, *rest]) + value
        yield first + "".join(f"[{key}]" for key in rest) + value


def _as_json_key(text: str, match: str) -> list[str]:
    """Return JSON that has a text as a key, if the recorded text is an object and the other looks like a key."""
    is_key = text.lstrip().startswith("{") and match.startswith('"') and match.rstrip().endswith(":")
    return [f"{{{match}{json.dumps(value)}}}" for value in (_PAYLOAD, {"prototype": _PAYLOAD})] if is_key else []


def _spec_of(value: object) -> Spec:
    if isinstance(value, dict):
        return ["dict", [["pair", [key, _spec_of(item)], None] for key, item in value.items()], ""]
    return ["list", list(map(_spec_of, value)), None] if isinstance(value, list) else value


def choose(recording: Recording, source: str, diff: str, seed: int) -> list[Case]:
    """Return the cases. `source` is the baseline commit's text of the files that the `diff` changes."""
    rng = random.Random(seed)
    values = _Values(rng, _matches(source, diff, rng))
    measured = [step["name"] for benchmark in recording.benchmarks.values() for step in benchmark.steps]
    functions = [name for name in dict.fromkeys([*measured, *recording.tests]) if name not in recording.made]
    by_function = [_cases(name, recording, values) for name in functions]
    marked = _in_turns([_with_each_mark(name, recording) for name in functions if name in measured])
    return [*itertools.islice(marked, _MOST_MARKED_CASES), *itertools.islice(_in_turns(by_function), _MOST_CASES)]


def _with_each_mark(function: str, recording: Recording) -> Iterator[Case]:
    originals = derivation.originals_of(recording, function)
    domain = Domain(originals, set(recording.vocabulary))
    small = [steps for steps in originals if schema.size(steps) < _MOST_MARKED_NODES]
    for steps in inner_edges.with_each_mark([[{**step, "timed": False} for step in steps] for steps in small]):
        limit = SHORTEST_LIMIT_SECONDS + _LIMIT_FACTOR * schema.recorded_seconds(steps)
        yield Case(function, steps, limit, is_doubtful=domain.is_structured and not domain.admits(steps))


def _matches(source: str, diff: str, rng: random.Random) -> list[str]:
    """Return texts for the regular expressions that the diff removes or names, and then for others of its files."""
    removed = "\n".join(line[1:] for line in diff.splitlines() if line.startswith("-"))
    found = patterns.find(source)
    rng.shuffle(found)
    found.sort(key=lambda each: not (each[1] in removed or (each[0] and each[0] in removed)))
    sources = list(dict.fromkeys(pattern for _name, pattern in found))[:_MOST_PATTERNS]
    texts = (patterns.sample(pattern, rng) for pattern in sources for _ in range(_SAMPLES_PER_PATTERN))
    return [text for text in dict.fromkeys(texts) if text]


def _cases(function: str, recording: Recording, values: _Values) -> Iterator[Case]:
    originals = derivation.originals_of(recording, function)
    valid = [steps for steps in originals if not any("raised" in step for step in steps)]
    chosen = valid[:1] + values.rng.sample(valid[1:], min(len(valid[1:]), _MOST_ORIGINALS - 1))
    cut = ([{**step, "timed": False} for step in trimmed(steps, values.rng)] for steps in chosen)
    small = [steps for steps in cut if schema.size(steps) < _MOST_NODES]
    domain = Domain(originals, set(recording.vocabulary))
    # The originals take turns, and so do their arguments.
    sources = [each for steps in small for each in _variants(steps, values)]
    sources.append(_two_in_a_row(small, values.rng))
    seen = set()
    for steps, is_doubtful in _in_turns(sources):
        if (key := repr(steps)) not in seen:
            seen.add(key)
            limit = SHORTEST_LIMIT_SECONDS + _LIMIT_FACTOR * schema.recorded_seconds(steps)
            nodes = (node for step in steps for spec in step["args"] for node in schema.nodes(spec))
            is_huge = derivation.has_huge_argument(steps) or any(node in (*_NOT_FINITE, *_HUGE) for node in nodes)
            # The domain knows single calls of a function, so the last of two in a row is put to it alone.
            judged = steps[-1:] if all(schema.standing_alone(steps)) else steps
            is_outside = not domain.admits(judged) and (domain.is_structured or judged != steps)
            yield Case(function, steps, limit, risky=is_huge, is_doubtful=is_doubtful or is_outside)
        if len(seen) >= _MOST_CASES_PER_FUNCTION:
            return


def _two_in_a_row(originals: list[list[Step]], rng: random.Random) -> Iterator[Derived]:
    """Yield cases of two different calls. If the second overwrites the result of the first, this shows it alone."""
    for steps in originals:
        if len(steps) == 1:
            yield Derived([*steps, *mutated(steps, DiffConstants.of(""), rng)])


def _variants(steps: list[Step], values: _Values) -> Iterator[Iterator[Derived]]:
    """Yield the variants of each argument of the case's last call, and of its first call that has any."""
    first = next((index for index, step in enumerate(steps) if step["args"]), len(steps) - 1)
    for index in dict.fromkeys((len(steps) - 1, first)):
        for position, spec in enumerate(steps[index]["args"]):
            if is_free(spec):
                yield _with_each(steps, index, position, values.of(spec), is_doubtful=False)
                yield _with_each(steps, index, position, values.with_odd_numbers(spec), is_doubtful=False)
                yield _with_each(steps, index, position, _of_block_lengths(spec), is_doubtful=False)
                yield _with_each(steps, index, position, values.of_other_types(spec), is_doubtful=True)


def _with_each(
    steps: list[Step], index: int, position: int, specs: Iterator[Spec], is_doubtful: bool
) -> Iterator[Derived]:
    return (Derived(with_argument(steps, index, position, spec), is_doubtful) for spec in specs)
