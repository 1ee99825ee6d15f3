"""Cuts cases out of a journal, which has the calls that one run of tests or of a benchmark has made.

A *case* is a list of steps, each of which is one call. An object is stored as the call that made it and the calls that
have changed it, so a candidate may change its private fields. A journal refers to an object by the index of its maker.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from upnotch.languages.go.calls.journal import Entry, Journal
from upnotch.languages.go.calls.overlay import Report
from upnotch.oracle.editing import renumbered_step
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import Spec, Step

# This is the key of an entry that stands for an object which a test has written out.
_LITERAL = "new"
# A test's case keeps this many of the changes to each object, so that cases stay short.
_MOST_CHANGES_IN_TESTS = 40
_MOST_TIMED_STEPS = 200
_MAJOR_VERSION = re.compile(r"/v\d+$")


def step_for(key: str, arguments: list[Spec], report: Report, instance: Collection[str] = ()) -> Step:
    """Return the step that calls a function. `instance` has the type arguments of a generic one."""
    package, _, name = key.rpartition(" ")
    last_folder = _MAJOR_VERSION.sub("", package).rpartition("/")[2]
    step = {"name": f"{last_folder}.{name}", "args": arguments, "kwargs": {}, "timed": False}
    step["f"] = schema.named_global(package, f"{name}[{';'.join(instance)}]" if instance else name)
    if function := report.functions.get(key):
        step |= {"sorted": True} if function.counts_on_order else {}
        step |= {"takes_runes": True} if function.takes_runes else {}
        step |= {"role": "sets"} if function.sets and "." not in name else {}
    return step


def key_of(step: Step) -> str:
    """Return the key of a step's function, with any type arguments."""
    return " ".join(schema.detail(step["f"]))


class History:
    """The calls of one journal as steps, each of which refers to others by their place in the journal."""

    def __init__(self, journal: Journal, report: Report, with_effects: Collection[str]) -> None:
        """`with_effects` has the functions that may not be replayed, since they may write files or the like."""
        self._journal = journal
        self._steps = [self._step(entry, report) for entry in journal.entries]
        # This says why, for each entry that cannot be replayed.
        self.problems: dict[int, str] = {}
        # These are the entries that have changed an object, by the entry that has made it.
        self._changes: dict[int, list[int]] = defaultdict(list)
        # The scope makes calls of its own as it starts, and will make them again by itself.
        self._is_own = [
            entry.get("caller", "") in report.overlay and not entry["caller"].endswith("_test.go")
            for entry in journal.entries
        ]
        for index, (entry, step) in enumerate(zip(journal.entries, self._steps, strict=True)):
            inherited = (self.problems[each] for each in schema.needed_steps(step) if each in self.problems)
            effect = "it may write files, start programs or use the network" if entry["key"] in with_effects else ""
            if problem := entry.get("problem") or effect or next(inherited, ""):
                self.problems[index] = problem
            elif not entry["timed"]:
                for changed in entry.get("changed", ()):
                    self._changes[schema.referred_step(changed)].append(index)

    @staticmethod
    def _step(entry: Entry, report: Report) -> Step:
        step = step_for(entry["key"], entry.get("args", []), report, entry.get("instance", ()))
        step |= {key: entry[key] for key in ("seconds", "raised", "settings") if key in entry}
        if schema.needed_steps(step) and not entry.get("changed"):
            step.setdefault("role", "reads")
        return step

    def _case(self, wanted: Iterable[int], timed: Collection[int] = (), most_changes: int | None = None) -> list[Step]:
        """Return the case of these entries, with all that has made and changed their objects before."""
        kept: set[int] = set()
        pending = list(wanted)
        last = max(pending)
        seen_makers: set[int] = set()
        while pending:
            kept.add(index := pending.pop())
            for maker in schema.needed_steps(self._steps[index]) - seen_makers:
                seen_makers.add(maker)
                pending += [maker, *[each for each in self._changes[maker][:most_changes] if each < last]]
        places = {old: new for new, old in enumerate(sorted(kept))}
        return [{**renumbered_step(self._steps[index], places), "timed": index in timed} for index in places]

    def calls(self) -> Iterator[tuple[int, Step]]:
        """Yield the index and the step of each call that has come from outside the scope."""
        for index, (entry, step) in enumerate(zip(self._journal.entries, self._steps, strict=True)):
            if entry["key"] != _LITERAL and not self._is_own[index]:
                yield index, step

    def test_case(self, index: int) -> list[Step]:
        return self._case([index], most_changes=_MOST_CHANGES_IN_TESTS)

    def benchmark_case(self) -> tuple[list[Step], str]:
        """Return the steps of a benchmark, and why any of its timed calls is left out."""
        entries, has_loop = self._journal.entries, self._journal.has_loop
        timed = [index for index, _step in self.calls() if entries[index]["timed"] or not has_loop]
        problem = next((self.problems[index] for index in timed if index in self.problems), "")
        rounds: dict[int, list[int]] = defaultdict(list)
        for index in timed:
            if index not in self.problems:
                rounds[entries[index]["round"] if has_loop else index].append(index)
        # A cache would gain from a round that repeats another. The later one stays, as Go makes a trial run first.
        contents = self._contents()
        distinct = {tuple(contents[index] for index in indexes): indexes for indexes in rounds.values()}
        chosen = sorted(index for indexes in distinct.values() for index in indexes)[:_MOST_TIMED_STEPS]
        if not chosen:
            return [], problem
        before = ((index, step) for index, step in self.calls() if index < chosen[0] and index not in self.problems)
        settings = {
            contents[index]: index for index, step in before if step.get("role") == "sets" and index not in timed
        }
        return self._case([*settings.values(), *chosen], timed=set(chosen)), problem

    def _contents(self) -> list[int]:
        """Return a number for each entry, which is the same for like calls on objects that were made alike."""
        contents: list[int] = []

        def content(spec: Spec) -> Spec:
            if schema.tag(spec) == "ref":
                maker, path = schema.detail(spec)
                return contents[maker], path
            return [content(child) for child in schema.children(spec)] if schema.tag(spec) else spec

        for step in self._steps:
            contents.append(hash(repr([step["f"], *map(content, step["args"])])))
        return contents
