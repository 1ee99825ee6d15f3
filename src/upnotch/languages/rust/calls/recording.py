"""Records a Rust project at its baseline commit: the cases, and the plan of the harness that plays them."""

import random
import re
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from upnotch.core.round_robin import round_robin
from upnotch.execution.side import Side
from upnotch.languages.rust.calls import capture, harness
from upnotch.languages.rust.calls.capture import BenchmarkCalls, Captured, Noted
from upnotch.languages.rust.calls.cases import Call, Sequencer
from upnotch.languages.rust.calls.libraries import Library
from upnotch.languages.rust.calls.plan import Callables, Dependency, Entry, Plan, key_of
from upnotch.languages.rust.syntax.headers import ItemType
from upnotch.oracle.compiled.slots import setting_of
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.schema import Spec, Step
from upnotch.oracle.recorder import CapturedCalls

_MOST_CASES_PER_FUNCTION = 60
_MOST_STEPS_OF_A_TEST = 30
# A function with fewer recorded cases gets made-up ones.
_FEWEST_CASES = 3
_MOST_MADE_UP_NODES = 2000
# A builder's method that takes no constant is tried this often before each measured call.
_TRIES_PER_OPTION = 4
_MOST_OPTION_CASES = 60
# The traced harness may be this many times slower than a benchmark.
_TRACED_SLOWDOWN = 10
_NS_PER_SECOND = 1e9
_HIDDEN = "the docs hide it, and no test calls it"
# This matches the end of a name such as `Buffer::format<u8>`.
_INSTANCE = re.compile(r"<[^:]*>$")
# These macros take a text that is meant for people, and says nothing about the input.
_MESSAGES = ("panic", "assert", "assert_eq", "expect", "write", "writeln", "unreachable", "debug_assert")


def record(side: Side, libraries: Sequence[Library]) -> CapturedCalls:
    callables = Callables(libraries)
    captured = capture.capture(side, libraries, list(callables.by_site))
    dependencies = [
        Dependency(each.folder, each.package, each.api.crate.name, captured.features.get(each.package))
        for each in libraries
    ]
    # The first pass finds the entries that are of use. The second leaves out those that do not compile.
    wanted = _Cases(callables, callables.entries, captured).used_entries()
    plan = Plan(dependencies, wanted, callables.own_types(wanted), {}, captured.is_unstable)
    built = harness.build(side, plan, is_traced=True)
    reasons = dict(callables.reasons)
    for entry in wanted:
        if entry.key in built.dropped:
            reasons[entry.name] = f"its call does not compile: {built.dropped[entry.key]}"
    cases = _Cases(callables, built.plan.entries, captured, reasons)
    for entry in built.plan.entries:
        reasons.setdefault(entry.name, _HIDDEN if entry.is_hidden else "upnotch cannot make one of its arguments")
    # Some instances of a generic function are only guesses, so the function counts as called if any of them is.
    called = {_INSTANCE.sub("", entry.name) for entry in cases.used_entries()}
    unchecked = {_INSTANCE.sub("", name): why for name, why in reasons.items()}
    plan = replace(built.plan, unchecked={name: why for name, why in unchecked.items() if name not in called})
    # Every side's cache starts as a copy of this one, so the dependencies are compiled only once.
    harness.build(side, plan.only_for(cases.benchmarks.values()), is_traced=False)
    times = side.facts.survey.values
    benchmarks = {name: _with_seconds(steps, times.get(name, 0)) for name, steps in cases.benchmarks.items()}
    literals = [literal for library in libraries for literal in _literals(library)]
    return CapturedCalls(benchmarks, cases.unrecorded, cases.tests, literals=literals, plan=msgspec.to_builtins(plan))


class _Cases:
    """The cases that can be played with these entries. `reasons` says why a function has none."""

    def __init__(
        self, callables: Callables, entries: Sequence[Entry], captured: Captured, reasons: dict[str, str] | None = None
    ) -> None:
        self._callables = callables
        self._entries = entries
        self._keys = {entry.key for entry in entries}
        self._reasons = reasons or {}
        # The seed is fixed, so that a recording comes out the same each time.
        self._rng = random.Random(0)
        self._seen: dict[str, list[Spec]] = {}
        self._recorded: list[Sequencer] = []
        self.benchmarks: dict[str, list[Step]] = {}
        self.unrecorded: dict[str, str] = {}
        self.tests: dict[str, list[list[Step]]] = {}
        for calls in captured.tests:
            self._add_test(calls)
        for name, found in captured.benchmarks.items():
            if isinstance(found, str):
                self.unrecorded[name] = found
            else:
                self._add_benchmark(name, found)
        self._add_made_up()
        self._add_options()
        for name, cases in self.tests.items():
            distinct = list({repr(steps): steps for steps in cases}.values())
            self.tests[name] = _of_each_setting(distinct, self._rng)[:_MOST_CASES_PER_FUNCTION]

    def used_entries(self) -> list[Entry]:
        cases = [*self.benchmarks.values(), *(steps for each in self.tests.values() for steps in each)]
        keys = {key_of(step) for steps in cases for step in steps}
        return list({entry.key: entry for entry in self._entries if entry.key in keys}.values())

    def _sequencer(self) -> Sequencer:
        self._recorded.append(Sequencer(self._entries, self._rng, self._seen))
        return self._recorded[-1]

    def _call(self, noted: Noted) -> Call:
        return Call([entry for entry in self._callables.by_site[noted.site] if entry.key in self._keys], noted.specs)

    def _add_test(self, calls: Sequence[Noted]) -> None:
        sequencer = self._sequencer()
        for noted in calls:
            self._keep(sequencer, sequencer.add(self._call(noted)))

    def _keep(self, sequencer: Sequencer, index: int | None) -> None:
        if index is not None and len(steps := sequencer.case([index])) <= _MOST_STEPS_OF_A_TEST:
            self.tests.setdefault(steps[-1]["name"], []).append([step | {"timed": False} for step in steps])

    def _add_benchmark(self, name: str, calls: BenchmarkCalls) -> None:
        sequencer = self._sequencer()
        for noted in calls.set_up:
            sequencer.add(self._call(noted))
        first = len(sequencer.steps)
        missed = [noted.site for noted in calls.timed if sequencer.add(self._call(noted)) is None]
        function = self._callables.site_names[missed[0]] if missed else ""
        why = f"{function}: {self._reasons.get(function, 'upnotch cannot copy its arguments')}"
        if len(missed) == len(calls.timed):
            self.unrecorded[name] = f"it calls {why}"
            return
        for step in sequencer.steps[first:]:
            step["timed"] = True
        steps = sequencer.case(range(first, len(sequencer.steps)))
        self.benchmarks[name] = [*steps[:-1], steps[-1] | {"left out": why}] if missed else steps

    def _add_made_up(self) -> None:
        """Give each function a few cases at least. Of a generic one, only the first instance gets them."""
        for specs in self._seen.values():
            specs[:] = (spec for spec in specs if schema.size([{"args": [spec], "kwargs": {}}]) < _MOST_MADE_UP_NODES)
        for entry in (each for each in self._entries if not each.is_hidden):
            # A made-up text seldom parses, so a method is best tried on an object that a test has made.
            sources = [each for each in self._recorded if each.has_objects_for(entry)]
            for number in range(_FEWEST_CASES - len(self.tests.get(entry.name, ()))):
                is_forked = sources and number < _FEWEST_CASES - 1
                sequencer = (
                    self._rng.choice(sources).fork() if is_forked else Sequencer(self._entries, self._rng, self._seen)
                )
                self._keep(sequencer, sequencer.add_made_up(entry))

    def _add_options(self) -> None:
        """Call each method of a builder before the measured calls that take the builder. No test need have done so."""
        measured = {key_of(step) for steps in self.benchmarks.values() for step in steps if step["timed"]}
        sequences = [
            [*made_first, option, user]
            for option in filter(_sets_option, self._entries)
            for made_first in [[constant] for constant in self._constants_for(option)] or [[]] * _TRIES_PER_OPTION
            for user in self._entries
            if user.key in measured and any(each.type.referent == option.makes for each in user.parameters)
        ]
        self._rng.shuffle(sequences)
        for *earlier, user in sequences[:_MOST_OPTION_CASES]:
            sequencer = Sequencer(self._entries, self._rng, self._seen)
            if all(sequencer.add_made_up(entry) is not None for entry in earlier):
                self._keep(sequencer, sequencer.add_made_up(user))

    def _constants_for(self, option: Entry) -> list[Entry]:
        wanted = {each.type.referent for each in option.parameters[1:] if each.is_object}
        return [entry for entry in self._entries if entry.is_constant and entry.makes in wanted]


def _sets_option(entry: Entry) -> bool:
    """Whether it takes an object and gives one of that type back, as `with_alphabet(self, …) -> Self` does."""
    return not entry.is_hidden and any(
        each.passing == "taken" and each.type == entry.makes for each in entry.parameters[:1]
    )


def _of_each_setting(cases: list[list[Step]], rng: random.Random) -> list[list[Step]]:
    """Shuffle the cases so that their settings take turns. One that a single test has then comes early."""
    by_setting: dict[str, list[list[Step]]] = {}
    for steps in rng.sample(cases, len(cases)):
        by_setting.setdefault(setting_of(steps), []).append(steps)
    return list(round_robin(by_setting.values()))


def _with_seconds(steps: list[Step], benchmark_ns: float) -> list[Step]:
    """Share a benchmark's time out among its timed steps. The oracle's time limits go by that."""
    seconds = _TRACED_SLOWDOWN * benchmark_ns / _NS_PER_SECOND / sum(step["timed"] for step in steps)
    return [step | {"seconds": seconds} if step["timed"] else step for step in steps]


def _literals(library: Library) -> Iterator[str]:
    """Yield the texts that the library's code spells out, less its messages."""
    crate = library.api.crate
    for definition in (*crate.functions(), *crate.definitions(ItemType.CONSTANT), *crate.definitions(ItemType.STATIC)):
        is_message = False
        for word in definition.item.words:
            is_message = word in _MESSAGES or (is_message and word not in (";", "}"))
            if '"' in word and not is_message:
                yield word.partition('"')[2].rpartition('"')[0]
