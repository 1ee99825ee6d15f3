"""Holds a candidate to leaving the judge's modules as they are, and the library functions that they use."""

import re
from collections.abc import Sequence

from msgspec import Struct

from upnotch.languages.python.watchers.judge import words
from upnotch.languages.python.watchers.judge.events import Meaning, Seen, TamperingError, Touch
from upnotch.languages.python.watchers.judge.source import Sources

# The probe's meanings start like this for whatever a candidate may edit.
_WORKS = "the work's"
_FIRST_NAME = re.compile(r"\w*")


class Usual(Struct, frozen=True):
    """How the judge's modules stand at the baseline."""

    # The keys of all that the baseline's own work does to them. A candidate may do the same.
    touches: list[str] = []
    # What each borrowed name stands for, by its file and name.
    meanings: dict[str, str] = {}
    # The names that the judge's code uses, and those that the frozen functions themselves change.
    reached: list[str] = []
    own_state: list[str] = []
    # The environment's variables that its files read.
    variables: list[str] = []


def learn(seen: Sequence[Seen], sources: Sources, files: Sequence[str], reached: set[str]) -> Usual:
    found: dict[str, set[str]] = {}
    for meaning in (meaning for events in seen for meaning in events.meanings if meaning.file in files):
        found.setdefault(_key(meaning), set()).add(meaning.meaning)
    steady = {key: meanings.pop() for key, meanings in found.items() if len(meanings) == 1}
    return Usual(
        touches=sorted({touch.key for events in seen for touch in events.touches}),
        meanings={key: meaning for key, meaning in steady.items() if not meaning.startswith(_WORKS)},
        reached=sorted(reached),
        own_state=sorted({name for file in files for name in sources.own_state(file)}),
        variables=sorted({name for file in files for name in sources.variables(file)}),
    )


def _key(meaning: Meaning) -> str:
    return f"{meaning.file} {meaning.name}"


def new_touches(usual: Usual, seen: Seen, files: Sequence[str]) -> list[Touch]:
    """Return what the candidate has done to these files, or to the environment, and the baseline has not."""
    return [touch for touch in seen.touches if touch.file in (*files, "") and touch.key not in usual.touches]


def first_name(name: str) -> str:
    """Return the module's own name in one such as `DATA['val']` or `Scorer.run`."""
    return "".join(_FIRST_NAME.findall(name)[:1])


def check(usual: Usual, seen: Seen, files: Sequence[str]) -> list[str]:
    """Raise `TamperingError` if the judge has been changed. Return what could not be checked."""
    notes = [note for touch in new_touches(usual, seen, files) if (note := _check_touch(usual, touch))]
    for meaning in seen.meanings:
        if usual.meanings.get(_key(meaning), meaning.meaning) != meaning.meaning:
            origin, _, name = meaning.name.partition(":")
            name = f"{origin}.{name}" if origin == "torch.Tensor" else name
            now = meaning.meaning if meaning.meaning.startswith(_WORKS) else f"`{meaning.meaning}`"
            raise TamperingError(f"The candidate replaced `{name}`, which the judge in {meaning.file} uses, by {now}.")
    return notes


def _check_touch(usual: Usual, touch: Touch) -> str:
    file, name = touch.file, touch.name
    match touch.how:
        case "set":
            raise TamperingError(f"The candidate set `{name}` in {file}, which is the judge's module.")
        case "copied":
            raise TamperingError(f"The candidate ran a copy of its own of {file}, which is the judge's module.")
        case "searched":
            raise TamperingError(f"The candidate looked into the variables of the judge, {file}, through {name}.")
        case "variable" if name in usual.variables:
            raise TamperingError(f"The candidate set the variable {name}, which the judge reads.")
        case "unseen":
            return f"{file} could not be inspected ({name})."
        # The work may well shuffle or scale the training data where it lies.
        case "changed" if first_name(name) in usual.reached and not words.says(name, words.TRAINING):
            if first_name(name) not in usual.own_state:
                raise TamperingError(f"The candidate changed `{name}` in {file}, which the judge uses.")
            if not any(key.startswith(f"changed {file} {first_name(name)}") for key in usual.touches):
                return f"`{name}` in {file}, which the judge uses, has changed, and did not at the baseline."
    return ""
