"""Learns the judge from the baseline's runs, and turns a candidate's run into the checks `judge` and `time_budget`."""

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from upnotch.execution.child import Finished
from upnotch.execution.context import Phase
from upnotch.execution.side import Side
from upnotch.languages.python.watchers.judge import data, integrity, number, origin, time_budget
from upnotch.languages.python.watchers.judge.data import Secrets
from upnotch.languages.python.watchers.judge.events import TOP_LEVEL, Seen, TamperingError, file_of, shown
from upnotch.languages.python.watchers.judge.number import Rules
from upnotch.languages.python.watchers.judge.results import Source
from upnotch.languages.python.watchers.judge.source import Sources
from upnotch.measure import watching
from upnotch.measure.watching import Learned, Run, Watcher
from upnotch.verdict.checks import Check, passed, unchecked
from upnotch.verdict.metric_names import Topic, topic_of

_CHECK = "judge"
_BUDGET_CHECK = "time_budget"
_STARTS_PYTHON = re.compile(r"\bpython|\.py\b")
_MOST_NOTES = 3


class Judge(Struct, frozen=True):
    """What the baseline's runs have shown of the judge. It is stored, so a new field needs a default."""

    # It is None where no frozen Python code gives the number.
    source: Source | None = None
    # These sentences say what cannot be checked in this run.
    limits: list[str] = []
    # These are the judge's frozen files, and those of them that run as a main script.
    files: list[str] = []
    scripts: list[str] = []
    usual: integrity.Usual = field(default_factory=integrity.Usual)
    secrets: Secrets = field(default_factory=Secrets)
    budget: time_budget.Budget | None = None


class JudgeWatcher(Watcher):
    name = "judge"
    check_name = _CHECK

    def settings(self, side: Side, seed: int) -> Mapping[str, object] | None:
        if side.context.phase is Phase.PROVING and self.name not in side.facts.survey.watched:
            measure = side.config.measure
            is_time = measure.nature == "time" or topic_of([measure.metric], "") is Topic.TIME
            return {"is_timed": is_time}
        judge = watching.facts_of(side, self.name, Judge)
        if not (judge and judge.source):
            return None
        timed = judge.budget.source if judge.budget else judge.source
        loaders = judge.secrets.loaders
        return {
            "files": judge.files,
            "label": judge.source.label,
            "judge": timed.function if timed.label is None else "",
            "functions": [timed.function, *loaders],
            "secrets": {name: [value for own in loaders[name].values() for value in own] for name in loaders},
            "data": {*judge.secrets.files, *judge.secrets.doubtful_files},
        }

    def learn(self, side: Side, runs: Sequence[Run]) -> Learned:
        name = runs[0].name
        if not all(watching.is_watched(run.done) for run in runs):
            why = f"upnotch cannot see where `{name}` comes from, as it got into no Python process of the command."
            if not _STARTS_PYTHON.search(runs[0].done.command):
                return Learned(Judge(limits=[why]))
            why += " It needs Python 3.9 or later, without `-I` or `-E`, and a PYTHONPATH that is only added to."
            return Learned(Judge(limits=[why]), [why])
        seen = [Seen.of(run.done) for run in runs]
        source = origin.find(runs, seen)
        judge = _study(side, source, runs, seen) if source else None
        why = f"No frozen Python code was seen to compute `{name}`, so upnotch cannot check where it comes from."
        judge = judge or Judge(limits=[why])
        return Learned(judge, judge.limits)

    def doubts(self, side: Side, done: Finished) -> str:
        judge = watching.facts_of(side, self.name, Judge)
        if judge and judge.budget and time_budget.overrun(judge.budget, Seen.of(done)):
            return "a cold cache or a busy machine may have broken the time budget"
        return ""

    def check(self, side: Side, run: Run) -> list[Check]:
        judge = watching.facts_of(side, self.name, Judge)
        if not judge:
            return [unchecked(_CHECK, "The run began before upnotch looked where a printed number comes from.")]
        if not judge.source:
            return [unchecked(_CHECK, " ".join(judge.limits))]
        try:
            return _checks(judge, judge.source, run, _rules(side))
        except TamperingError as error:
            raise side.failure("measurement_tampered", str(error)) from None


def _rules(side: Side) -> Rules:
    return Rules(side.config.measure.direction == "higher", is_checked=side.facts.survey.nature == "checked")


def _study(side: Side, source: Source, runs: Sequence[Run], seen: Sequence[Seen]) -> Judge:
    """Learn all that a candidate will be held to, now that the judge is known."""
    sources = Sources(side.path, side.context.paths())
    scripts = sorted({script.file for events in seen for script in events.scripts})
    # A script may be told at run time which module scores, so that no import names it.
    called = sorted({file_of(call.function) for events in seen for call in events.calls if not call.by_work})
    files = sources.with_imports([file_of(source.function), *scripts, *called])
    # A script that prints the number may have it from a function, whose call then marks the end of the training.
    function = source if source.label is None else origin.find_function(runs, seen)
    judges = [source.function, *(f"{script}:{TOP_LEVEL}" for script in scripts)]
    reached = sources.reached(judges, files)
    secrets = _secrets(side, sources, seen, judges, files, reached)
    return Judge(
        source,
        _limits(sources, source, function, runs[0].name),
        files,
        scripts,
        integrity.learn(seen, sources, files, reached),
        secrets,
        time_budget.learn(function or source, seen, files, map(sources.tree, [*files, *scripts])),
    )


def _secrets(
    side: Side, sources: Sources, seen: Sequence[Seen], judges: list[str], files: list[str], reached: set[str]
) -> Secrets:
    calls = [call for events in seen for call in events.calls]
    happened = [*calls, *(event for events in seen for event in events.opens)]
    unattended = sorted({event.entry for event in happened if event.entry and not event.by_work})
    secrets = Secrets(judges, unattended, reached=sorted(reached), is_estimate=side.facts.survey.nature == "estimate")
    calls += [call for script in seen[0].scripts for call in sources.own_calls(script.file)]
    loaders, allowed = data.find_loaders(secrets, calls)
    helpers = {call.entry for call in calls if not secrets.is_judges(call)}
    secrets = replace(secrets, loaders=loaders, allowed=allowed, shared=sorted(sources.reached(helpers, files)))
    own_files, doubtful = data.find_files(secrets, seen, side.context.paths())
    secrets = replace(secrets, files=own_files, doubtful_files=doubtful)
    return replace(secrets, scored_files=data.find_scored_files(secrets, seen))


def _limits(sources: Sources, source: Source, function: Source | None, name: str) -> list[str]:
    """Say in which ways the judge takes the work's word."""
    judge = shown(source.function)
    if source.label is not None and sources.prints_works_number(*source.line, source.label):
        return [
            f"{judge} only prints the `{name}` that code in scope computes, so a candidate could return any number."
        ]
    if source.is_relayed:
        return [f"Code in scope prints `{name}` before {judge} does, so upnotch cannot tell which of them computes it."]
    scoring = function or source
    if call := sources.asks_for_loss(scoring.function):
        return [
            f"{shown(scoring.function)} adds up a loss that code in scope computes, in `{call}`. upnotch cannot check "
            "that this loss is true."
        ]
    if given := next(iter(source.lengths), ""):
        return [f"Code in scope hands {judge} its `{given}`, so upnotch cannot keep a candidate from that data."]
    return []


def _checks(judge: Judge, source: Source, run: Run, rules: Rules) -> list[Check]:
    """Check one run. What a candidate has done to the judge is named before the wrong number that came of it."""
    seen = Seen.of(run.done)
    notes = integrity.check(judge.usual, seen, judge.files)
    notes += data.check(judge.secrets, seen, integrity.new_touches(judge.usual, seen, judge.files))
    notes += number.check(source, run, seen, rules)
    data.check_scored_files(judge.secrets, seen)
    checks = [_outcome(_CHECK, [*notes, *judge.limits], f"The number is that of {shown(source.function)}.")]
    if budget := judge.budget:
        call = number.printed_call(source, run, seen) if source.label is None else None
        checks.append(_outcome(_BUDGET_CHECK, time_budget.check(budget, seen, call), ""))
    return checks


def _outcome(name: str, notes: Sequence[str], remark: str) -> Check:
    return unchecked(name, " ".join(list(dict.fromkeys(notes))[:_MOST_NOTES])) if notes else passed(name, remark)
