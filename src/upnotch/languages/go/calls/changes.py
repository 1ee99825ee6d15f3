"""Tells from the instrumenter's reports on two commits what a change has edited, and which calls can run that.

It goes by names, as `Report.callers_of` does. A function's *key* is its package's import path and its name.
"""

from collections.abc import Collection

from msgspec.structs import replace

from upnotch.languages.go.calls.overlay import Report, bare_name
from upnotch.languages.go.calls.signatures import is_public

# The standard library calls these methods, so no caller in the project names them.
_CALLED_BY_LIBRARIES = ("Read", "Write", "Len", "Less", "Swap", "Push", "Pop", "Int63", "Uint64", "Sum", "Sum64")
# These run as the program starts, and may change whatever they name.
_AT_START = ("init", "_")


def without_cases(old: Report, new: Report, called: Collection[str]) -> list[str]:
    """Return the names of the changed functions that no case calls. A private one may be reached through others."""
    changed = [
        key for key, each in old.functions.items() if key in new.functions and new.functions[key].digest != each.digest
    ]
    missed = [key for key in changed if {*([key] if is_public(key) else old.callers_of([key]))}.isdisjoint(called)]
    return [key.partition(" ")[2] for key in missed]


def reaching(old: Report, new: Report) -> set[str]:
    """Return the keys of the functions that may run changed code, or use a changed variable, constant or type."""
    before, after = old.functions | old.declarations, new.functions | new.declarations
    changed = before.keys() ^ after.keys()
    # No report shows what has become of a function's assembly.
    changed |= {key for key in before.keys() & after.keys() if before[key] != after[key] or after[key].is_assembly}
    for key in list(changed):
        if bare_name(key) in _AT_START:
            names = {name for each in (before, after) if key in each for name in each[key].mentions}
            changed |= {other for other in before if bare_name(other) in names}
        elif bare_name(key) in _CALLED_BY_LIBRARIES:
            changed.add(key.removesuffix(f".{bare_name(key)}"))
    return replace(new, functions=after).callers_of(changed)
