"""Proves that the gates and the measure work in a clean checkout, and returns the facts that verdicts rest on.

This is the work of `upnotch baseline`. A side is one of three checkouts, which later hold the baseline commit, the
parent that a candidate has to beat, and the candidate. Here all three hold the user's own commit.

The gates are the build, the typecheck, the lint and the tests. The survey is a first trial of the measure, which finds
its benchmarks and their values. The oracle is what compares a candidate's answers with the baseline's. Carried data is
untracked files that checkouts need, and the store is upnotch's copy of them.
"""

import contextlib
import dataclasses
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from upnotch import languages
from upnotch.core.errors import Refusal, UsageError
from upnotch.core.text import some
from upnotch.execution import confinement, sandbox
from upnotch.execution.context import Context
from upnotch.execution.errors import SideError
from upnotch.execution.gpus import use
from upnotch.execution.side import Role, Side, Sides
from upnotch.judge import advice, examiner, luck, pairs
from upnotch.judge.cases import Cases
from upnotch.judge.checkouts import holding
from upnotch.judge.gates import checks, recording, suite
from upnotch.judge.gates.recording import RecordedGate
from upnotch.judge.proof import compiling, holdout, reach
from upnotch.judge.proof.commands import Commands
from upnotch.judge.proof.watching import Files, Opened, find_files, watching
from upnotch.measure.lock import machine_lock
from upnotch.measure.selection import in_focus
from upnotch.repo import packages
from upnotch.repo.revision import Revision
from upnotch.verdict.facts import Facts

NO_TEST_GATE_WARNING = "There is no test gate, so little stops a wrong change. Set `test` under [gates]."
_WRITE_REFUSED = re.compile(r"(?i)read-?only|permission denied|resource busy|EROFS|EACCES|EBUSY")


class Proof(NamedTuple):
    """What a baseline has proved, and what the user should know of it."""

    facts: Facts
    warnings: list[str]


class ProofError(UsageError):
    """The proof has failed at this step, which is "build", the name of another gate, "measure" or "holdout"."""

    def __init__(self, step: str, message: str) -> None:
        super().__init__(message)
        self.step = step


class Sharing(NamedTuple):
    """Which carried files the checkouts share as one read-only copy: large data, and large node_modules folders."""

    data: bool = True
    packages: bool = True


class _SharedFilesWrittenError(Exception):
    """The project writes to carried files that the checkouts share. `rest` is what they can still share."""

    def __init__(self, what: str, rest: Sharing) -> None:
        super().__init__(f"starting again with a copy of {what} for each checkout, as the project writes to it")
        self.rest = rest


def prove(sides: Sides, revision: Revision, roles: Collection[Role], is_new: bool = True) -> Proof:
    """Prove the revision in the parent's checkout, and also build it in each checkout whose role is in `roles`.

    If the candidate's role is among them, the tests run in that checkout too, which finds flaky tests. `is_new` is
    false for a config whose run has begun. It is then not checked again which code the commands run.
    """
    sharing = Sharing()
    # Each new start shares less, so there are three at most.
    while True:
        try:
            return _Prover(sides, revision, roles, is_new, sharing).prove()
        except _SharedFilesWrittenError as written:
            sides.context.transcript.step(str(written))
            for side in sides:
                side.checkout.remove()
            sharing = written.rest


def prepare(side: Side, commands: Commands, sharing: Sharing) -> Side:
    """Fill the store, and return the side with all that is known before any of the user's code has run."""
    context = side.context
    context.store.fill(context.source, context.config, sharing.data, sharing.packages)
    # These are the private paths that the sandbox has to let in.
    readable = confinement.find_needs(context.config, context.toolchains, context.source, commands.tree, context.store)
    # If the measured command compiles, that part is split off as a build, so that it is not timed.
    implied = compiling.plan(commands)
    facts = Facts(readable=readable, implied_build=implied.build, implied_command=implied.command)
    side = side.with_facts(replace(facts, shares_data=sharing.data, shares_packages=sharing.packages))
    # `editable` lists the files that an experiment may edit.
    for language in languages.every():
        # A language adds what the names of the files tell it, such as the folders that Python imports from.
        side = side.with_facts(language.read_layout(side.context, commands.files, commands.editable))
    # This code is the user's own, so it may write beside the installed libraries, as Python does to cache bytecode.
    warmable = [folder for toolchain in context.toolchains for folder in toolchain.warmable_folders()]
    return dataclasses.replace(side, writable=warmable)


def prove_build(side: Side) -> Side:
    """Let each language prove that it loads the code that the side has just built. Return the side with those facts."""
    for language in languages.every():
        side = side.with_facts(language.prove_build(side))
    return side


class _Prover:
    """One attempt at the proof. Each stage takes a side, and returns it with more facts."""

    def __init__(
        self, sides: Sides, revision: Revision, roles: Collection[Role], is_new: bool, sharing: Sharing
    ) -> None:
        self._revision = revision
        self._is_new = is_new
        self._sharing = sharing
        self._commands = Commands(sides.context, revision)
        # The proof runs in the first side. The other sides are only built, and the candidate's repeats the tests.
        self._first = prepare(sides.parent, self._commands, sharing)
        prepared = sides.with_context(self._first.context)
        self._others = [side for side in (prepared.candidate, prepared.baseline) if side.role in roles]
        # What the tests and the measure have printed so far. It may show what the project misses.
        self._outputs: list[str] = []
        # This is the step under way, which a `ProofError` names.
        self._step = "build" if sides.context.config.gates.build else "measure"

    def prove(self) -> Proof:
        if self._is_new:
            # This refuses a measured command that would compile while it is timed.
            compiling.check_steps(self._first, self._commands)
        holdout.check_files(self._first.context, self._commands)
        try:
            side, warnings = self._run()
        except SideError as error:
            self._outputs += [error.problem, error.output]
            self._check_shared_data()
            remedy = advice.on_failure(self._first, "\n".join(self._outputs), error.command)
            remedy += holdout.advice(self._first.context, self._commands, "\n".join(self._outputs))
            message = error.message + reach.advice(self._first.context, self._commands) + remedy
            raise ProofError(self._step, message) from None
        except UsageError as error:
            self._outputs.append(error.message)
            self._check_shared_data()
            raise ProofError(self._step, error.message) from None
        self._check_shared_data()
        _check_config(side.context)
        return Proof(side.facts, [*warnings, *_warnings(side, "\n".join(self._outputs))])

    def _run(self) -> tuple[Side, list[str]]:
        """Return the first side with all the facts, and warnings about which code the commands run."""
        testing = [side for side in self._others if side.role is Role.CANDIDATE]
        with contextlib.ExitStack() as stack:
            for side in (self._first, *self._others):
                # This checks the revision out and builds it, and keeps it there until the block ends.
                stack.enter_context(holding(side, self._revision))
            side = prove_build(self._first)
            files = find_files(side, self._commands)
            # `by_tests` gets the files that the gates open, which show whether they test the checkout's code.
            with watching(side, files) as (watched, by_tests), use.watching(side.config) as gpus_of_gates:
                recorded = self._prove_gates([watched, *(other.with_facts(side.facts) for other in testing)])
            self._outputs += [gate.output for gate in recorded.values()]
            side = side.with_facts(replace(side.facts, suites={step: gate.suite for step, gate in recorded.items()}))
            with use.watching(side.config) as gpus_of_measure, holdout.reading(side, self._commands) as (read, reads):
                surveyed, warnings = self._survey(read, files, by_tests)
            side = side.with_facts(surveyed.facts)
            gpus = use.conclude(side.config, side.context.source, gpus_of_gates, gpus_of_measure)
            side = side.with_facts(replace(side.facts, gpus=gpus))
            if side.config.holdout.command:
                self._step = "holdout"
                proved = holdout.prove(side, self._revision, self._commands, reads)
                side = side.with_facts(replace(side.facts, holdout=proved))
                self._step = "measure"
            # This records the calls that the oracle will replay, and adds what it cannot check to the facts.
            facts = examiner.prove(side)
            # `tampered` lists the files that have changed since the build. The user's own commands did that, so a
            # candidate's may change them too.
            facts = replace(facts, rewritten=side.checkout.tampered(new_files=False))
            for trusted in (side, *testing):
                # Bytecode that the user's own code has left may stay, so that verdicts start warm.
                trusted.checkout.remember_bytecode()
        return side.with_facts(replace(facts, seconds=side.transcript.longest_seconds())), warnings

    def _prove_gates(self, sides: Sequence[Side]) -> dict[str, RecordedGate]:
        """Pass the gates on the first side, and record its tests. Each further side repeats the tests."""
        gates = sides[0].config.gates
        recorded = {}
        for step in ("typecheck", "lint", "quick_test", "test"):
            if not getattr(gates, step):
                continue
            self._step = step
            if step in checks.STATIC_GATES:
                # The second argument is where a candidate's failure is tried on unchanged code. There is no candidate
                # yet, so the same side is given.
                suite.check_command(sides[0], sides[0], step, checks.STATIC_GATES[step])
            else:
                recorded[step] = recording.record(sides, step)
        return recorded

    def _survey(self, side: Side, files: Files, by_tests: Opened) -> tuple[Side, list[str]]:
        """Try the measure. Return the side with its survey, and warnings about which code the commands run."""
        self._step = "measure"
        side.transcript.step("measuring")
        with machine_lock(side.transcript):
            with watching(side, files) as (watched, by_measure):
                survey = languages.kind_of(side.config).measuring.survey(watched)
            self._outputs += [by_measure.output, *survey.errors]
            side = side.with_facts(replace(side.facts, survey=luck.prove(side, survey)))
            if not self._is_new:
                return side, []
            # By the files that they opened, this checks that the measure and the tests run the checkout's code.
            checker = reach.Reach(side, self._commands, files)
            return side, [*compiling.remarks(side), *checker.check_measure(by_measure), *checker.check_tests(by_tests)]

    def _check_shared_data(self) -> None:
        """Raise `_SharedFilesWrittenError` if the project has written to shared files, or seems to have tried."""
        store = self._first.context.store
        if store.mounts and any(map(packages.shows_refused_write, self._outputs)):
            raise _SharedFilesWrittenError("node_modules", self._sharing._replace(packages=False))
        if not store.shared:
            return
        written = _SharedFilesWrittenError("the carried data", self._sharing._replace(data=False))
        try:
            # This raises `Refusal` if a stored file has changed.
            store.verify()
        except Refusal:
            raise written from None
        if any(map(_WRITE_REFUSED.search, self._outputs)):
            raise written


def _check_config(context: Context) -> None:
    """Refuse a config that names benchmarks or numbers which the measure does not have."""
    survey = context.facts.survey
    if not in_focus(context.config, survey):
        raise UsageError(f"`measure.focus` matches none of {some(survey.values)}. Correct it in upnotch.toml.")
    if unknown := context.config.guards.keys() - survey.metrics.keys():
        raise UsageError(f"[guards] names {some(sorted(unknown))}, but the measure has no such number. Correct it.")
    Cases(context.config, survey).check_patterns()


def no_sandbox_warning() -> str:
    return f"Candidates run without a sandbox: {sandbox.problem()}."


def _warnings(side: Side, output: str) -> list[str]:
    """Return what the user should know of a baseline that has passed. `output` is what the project has printed."""
    config = side.config
    facts = side.facts
    warnings = [warning for language in languages.every() for warning in language.baseline_warnings(side)]
    if config.sandbox == "auto" and not side.context.is_sandboxed:
        warnings.append(no_sandbox_warning())
    if not (facts.suites or languages.kind_of(config).checks_answers or facts.survey.scores_answers):
        warnings.append(NO_TEST_GATE_WARNING)
    warnings += recording.warnings(facts)
    has_failures = any(recorded.failing for recorded in facts.suites.values()) or facts.survey.warnings
    if has_failures and (missing := advice.missing_packages(side.context, output)):
        warnings.append(missing)
    warnings += advice.on_sandbox(side.context, output)
    warnings += facts.survey.warnings
    warnings += holdout.warnings(facts.holdout, side.context)
    warnings += [check.why for check in facts.oracle_limits or ()]
    return warnings + pairs.slow_warning(facts)
