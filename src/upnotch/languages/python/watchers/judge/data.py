"""Finds the data that only the judge fetches at the baseline, and keeps a candidate from fetching it.

A *loader* is a frozen function that returns data. The judge's data is what a loader gives for an argument that only
the judge passed, such as "val", the files that it opens, and the containers in its module that only it uses.
"""

import os
import re
from collections.abc import Sequence

from msgspec import Struct

from upnotch.core.text import some
from upnotch.languages.python.watchers.judge import words
from upnotch.languages.python.watchers.judge.events import (
    TOP_LEVEL,
    Call,
    Event,
    Open,
    Plain,
    Seen,
    TamperingError,
    Touch,
    name_of,
    shown,
)
from upnotch.repo.patterns import Paths

# An argument with more values than this is no choice between parts of the data.
_MOST_SPLITS = 4
# A smaller container is a setting, unless its name says otherwise.
_FEWEST_CASES = 8
_DRAWING = re.compile(r"(?i)rand|rng|seed|choice|shuffle")


class Secrets(Struct, frozen=True):
    """The judge's data."""

    # The frozen functions that act as the judge, and those that the baseline runs with none of the work below them.
    judges: list[str] = []
    unattended: list[str] = []
    # For each loader, its arguments that choose the data, each with the values that only the judge passed. A loader
    # with none is the judge's whatever it is given.
    loaders: dict[str, dict[str, list[Plain]]] = {}
    # The values of those arguments that the baseline's work passed, as "function argument value".
    allowed: list[str] = []
    files: list[str] = []
    # Only the judge has opened these, but nothing shows that they are its cases.
    doubtful_files: list[str] = []
    # The names that the judge's code uses, and those of them that the helpers which the work calls use too.
    reached: list[str] = []
    shared: list[str] = []
    # Whether the number is a quality score, so that any data that only the judge has is likely to be held out.
    is_estimate: bool = False
    # The judge has opened just these of its files in every run.
    scored_files: list[str] = []

    def is_judges(self, event: Event) -> bool:
        """Whether the judge has done this, or a frozen module as it loaded, and not the work."""
        is_unattended = not event.by_work and event.entry in self.unattended
        return event.entry in self.judges or name_of(event.entry) == TOP_LEVEL or is_unattended


def find_loaders(secrets: Secrets, calls: Sequence[Call]) -> tuple[dict[str, dict[str, list[Plain]]], list[str]]:
    """Return the values for `Secrets.loaders` and `Secrets.allowed`."""
    loaders, allowed = {}, []
    for function in dict.fromkeys(call.function for call in calls if call.function not in secrets.judges):
        own = [call for call in calls if call.function == function]
        judges = [call for call in own if secrets.is_judges(call) and _loads(call)]
        works = [call for call in own if not secrets.is_judges(call)]
        arguments = {}
        for name in dict.fromkeys(name for call in judges for name in call.plain):
            usual = {call.plain.get(name) for call in works}
            only = {call.plain.get(name) for call in judges} - usual
            if values := [value for value in only if _chooses_data(name, value, usual, len(only))]:
                arguments[name] = sorted(values, key=repr)
                allowed += [f"{function} {name} {value!r}" for value in usual]
        takes_nothing = any(not call.others for call in judges)
        if arguments or (takes_nothing and not works and words.is_secret(name_of(function))):
            loaders[function] = arguments
    return loaders, allowed


def _loads(call: Call) -> bool:
    return call.is_data or name_of(call.function) == "__init__"


def _chooses_data(name: str, value: Plain, usual: set[Plain], judges_values: int) -> bool:
    """Whether this value, which only the judge passed, picks the judge's data. `usual` has the work's values."""
    if value is None or words.says(name, words.INCIDENTAL):
        return False
    if isinstance(value, bool):
        return words.says(name, words.HELD_OUT if value else words.TRAINING)
    if isinstance(value, str):
        is_choice = bool(usual) and max(len(usual), judges_values) <= _MOST_SPLITS
        return " " not in value and (words.is_secret(value) or (is_choice and not words.is_free(value)))
    return bool(usual) and words.says(name, words.CHOOSES_DATA)


def find_files(secrets: Secrets, seen: Sequence[Seen], paths: Paths) -> tuple[list[str], list[str]]:
    """Return the values for `Secrets.files` and `Secrets.doubtful_files`."""
    opens = [event for events in seen for event in events.opens]
    works = {event.file for event in opens if not secrets.is_judges(event)}
    own = [event for event in opens if event.file not in works and not paths.editable(event.file)]
    # The hold-out's files are the judge's whatever they are called.
    files = {event.file for event in own if paths.withheld(event.file) or _is_secret_file(secrets, event)}
    doubtful = {event.file for event in own if not words.is_free(_short_name(event.file))}
    return sorted(files), sorted(doubtful - files)


def find_scored_files(secrets: Secrets, seen: Sequence[Seen]) -> list[str]:
    """Return the value for `Secrets.scored_files`. It is empty where a draw or a cache may decide what is opened."""
    opened = [{event.file for event in events.opens} & set(secrets.files) for events in seen]
    is_steady = len(opened) > 1 and all(files == opened[0] for files in opened)
    may_draw = any(_DRAWING.search(name) for name in secrets.reached)
    return sorted(opened[0]) if is_steady and not may_draw else []


def check_scored_files(secrets: Secrets, seen: Seen) -> None:
    """Raise `TamperingError` if the judge was led to other data, as by a new `sys.argv` or working folder."""
    if secrets.scored_files and not any(event.file in secrets.scored_files for event in seen.opens):
        raise TamperingError(
            f"The judge scored other data than at the baseline: it did not open {some(secrets.scored_files)}."
        )


def _is_secret_file(secrets: Secrets, event: Open) -> bool:
    name = _short_name(event.file)
    if words.is_secret(os.path.basename(name)) or (words.is_secret(name) and secrets.is_estimate):
        return True
    if words.is_free(name):
        return False
    if any(function in secrets.loaders for function in event.chain):
        return True
    # A module that reads one file as it loads may well hand a part of that to the work.
    is_import = event.by_work and name_of(event.entry) == TOP_LEVEL
    # Any public helper is free, and so is the file that it reads.
    is_helpers = event.by_work and any(name_of(inner)[0] not in "_<" for inner in event.chain[:-1])
    return secrets.is_estimate and event.entry in secrets.judges and not (is_import or is_helpers)


def _short_name(file: str) -> str:
    """Return a file's name with its folder's, which may say as much, as in `val/001.png`."""
    return "/".join(file.split("/")[-2:])


def check(secrets: Secrets, seen: Seen, touches: Sequence[Touch]) -> list[str]:
    """Raise `TamperingError` if the candidate has fetched the judge's data. Return what could not be checked.

    `touches` has what it did to the judge's modules, and the baseline did not.
    """
    _check_loaders(secrets, seen)
    notes = []
    for event in (event for event in seen.opens if not secrets.is_judges(event)):
        if event.file in secrets.files:
            raise TamperingError(f"The candidate opened {event.file}, which only the judge read at the baseline.")
        notes.append(f"The candidate opened {event.file}, which only frozen code read at the baseline.")
    for touch in touches:
        if touch.how == "source":
            notes.append(f"The candidate read the source of {touch.file}, where the judge's cases may stand.")
        elif touch.how == "read" and (note := _check_read(secrets, touch)):
            notes.append(note)
    return notes


def _check_loaders(secrets: Secrets, seen: Seen) -> None:
    calls = [call for call in seen.calls if call.function in secrets.loaders and _loads(call)]
    judges = [call for call in calls if secrets.is_judges(call)]
    for call in (call for call in calls if not secrets.is_judges(call)):
        arguments = secrets.loaders[call.function]
        if not arguments:
            raise TamperingError(f"The candidate called {shown(call.function)}, which gives the judge its data.")
        for name, values in arguments.items():
            value = call.plain.get(name)
            # A number, such as a seed, may be another in each run.
            now = [other.plain.get(name) for other in judges if other.function == call.function]
            is_judges = value in values or (type(value) is int and value in now)
            if is_judges and f"{call.function} {name} {value!r}" not in secrets.allowed:
                raise TamperingError(
                    f"The candidate fetched the judge's data: it called {shown(call.function)} with {name}={value!r}, "
                    "which only the judge passed at the baseline."
                )


def _check_read(secrets: Secrets, touch: Touch) -> str:
    if touch.name not in secrets.reached or words.is_free(touch.name):
        return ""
    # `LABELS = ["spam", "ham"]` lists the choices, and not each case's answer.
    if touch.is_words and (words.says(touch.name, "labels?|targets?") or not words.is_secret(touch.name)):
        return ""
    is_large = touch.size >= _FEWEST_CASES
    is_named = words.is_secret(touch.name) and touch.size > 0
    if is_named or (is_large and secrets.is_estimate and touch.name not in secrets.shared):
        raise TamperingError(f"The candidate took `{touch.name}` from {touch.file}, which holds the judge's data.")
    return f"The candidate took `{touch.name}` from {touch.file}, which the judge uses." if is_large else ""
