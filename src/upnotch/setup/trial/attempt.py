"""One attempt of the trial: builds the project in a scratch checkout, and runs its measure and its gates once.

The trial is how `init` finds out whether a detected config works, and what a verdict will cost. A gate is a command
that every change has to pass, such as the tests. A side is the checkout together with the config that its commands run
under. Each step may change the config, and `retries.py` decides whether another attempt follows.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from upnotch import languages
from upnotch.core.config import AUTO_BUILD, Config
from upnotch.core.errors import UsageError
from upnotch.core.home import state_folder
from upnotch.core.text import quote
from upnotch.execution.errors import SideError
from upnotch.execution.side import Side
from upnotch.execution.transcript import Transcript
from upnotch.judge import advice
from upnotch.judge.checkouts import holding, open_sides
from upnotch.judge.proof import compiling, reach
from upnotch.judge.proof.baseline import Sharing, prepare, prove_build
from upnotch.judge.proof.commands import Commands
from upnotch.judge.proof.watching import Files, find_files, watching
from upnotch.languages.detection import Detection, Draft, NoBenchmarksError, Roles, with_gates
from upnotch.measure import command, failures
from upnotch.measure.lock import machine_lock
from upnotch.measure.selection import fresh_seed
from upnotch.repo import manifest, packages
from upnotch.repo.artifacts import compiled_in_place
from upnotch.repo.git import Git
from upnotch.repo.revision import Revision
from upnotch.setup.costs import Costs
from upnotch.setup.trial import benchmarks, gates, linters, metric, oracle
from upnotch.setup.trial.step import StepResult, allowing_longer, with_config

# `init` waits this long for a timed command.
_COMMAND_LIMIT_SECONDS = 20
_QUOTED_LINES = 3

# A `WriteDraft` function is given the built project, and adds a new benchmark file to its checkout.
WriteDraft = Callable[[Side], Draft]


@dataclasses.dataclass(frozen=True)
class AttemptReport:
    """What one attempt has shown. After a failure, it has what was found up to there."""

    config: Config
    # There are no costs where the attempt has failed, or where the measure was not run to its end.
    costs: Costs | None
    draft: Draft | None
    # These are the compiled modules that the build makes.
    natives: Sequence[str]
    notes: Sequence[str]
    warnings: Sequence[str]
    # This is the message of the error that ended the attempt. It is empty if all went well.
    failure: str
    # This is the advice to print after the failure.
    remedy: str
    # Whether the failure is that a command does not run the checkout's code.
    is_unreached: bool
    # This is all that the project has printed.
    output: str
    # These are the untracked files that the output shows to be missing from the checkout.
    absent_files: Sequence[str]
    # This names the packages that the output shows to be missing, and says how to install them.
    missing_packages: str
    # This tells which files the commit has, and which of them are editable.
    commands: Commands
    # This is the number that the command of --verify has printed.
    reading: metric.FirstReading | None
    # Whether the failure is that such a command has run and given no number.
    is_unread: bool
    # Whether the failure is that there is no benchmark to run.
    has_no_benchmarks: bool


def run(
    git: Git, revision: Revision, detection: Detection, write_draft: WriteDraft | None, announce: Callable[[str], None]
) -> AttemptReport:
    """Try the detection's config on the revision. `announce` hears of each step."""
    state = state_folder(git.root)

    def attempt(sharing: Sharing) -> AttemptReport:
        with _scratch_folder(state / "init") as folder:
            # A verdict has several checkouts. The trial needs one, and takes the parent's.
            side = open_sides(folder, git, detection.config, Transcript(state / "init.log", announce)).parent
            return _Attempt(side, revision, detection, sharing).run(write_draft)

    report = attempt(Sharing(data=False))
    # `baseline` will give such a project a copy of node_modules too.
    if packages.shows_refused_write(report.output):
        return attempt(Sharing(data=False, packages=False))
    return report


@contextlib.contextmanager
def _scratch_folder(folder: Path) -> Iterator[Path]:
    manifest.remove_folder(folder)
    try:
        yield folder
    finally:
        manifest.remove_folder(folder)


class _Attempt:
    """Takes the steps in turn, each on a side that has the config which the step before has returned."""

    def __init__(self, side: Side, revision: Revision, detection: Detection, sharing: Sharing) -> None:
        self._revision = revision
        self._detection = detection
        # `Commands` reads the revision's files, to tell what the config's commands do and what is editable.
        self._commands = Commands(side.context, revision)
        # `prepare` copies the untracked files that checkouts need, and notes where the project's packages are.
        self._side = prepare(side, self._commands, sharing)
        self._costs = Costs()
        self._draft: Draft | None = None
        self._results: list[StepResult] = []
        self._reading: metric.FirstReading | None = None
        self._is_unread = False

    def run(self, write_draft: WriteDraft | None) -> AttemptReport:
        try:
            with contextlib.ExitStack() as stack:
                self._build(stack)
                if write_draft:
                    self._draft = write_draft(self._side)
                if languages.kind_of(self._side.config).is_command:
                    self._try_command()
                else:
                    self._try_benchmarks()
                self._remark(*linters.remarks(self._side, self._revision, self._commands.editable))
        except UsageError as error:
            return self._report(error)
        return self._report(None)

    def _take(self, result: StepResult) -> None:
        """Record a step's result, go on with its config and its costs, and raise its error if it has one."""
        self._results.append(result)
        self._side = with_config(self._side, result.config)
        self._costs = result.costs
        if result.error:
            raise result.error

    def _remark(self, notes: Sequence[str] = (), warnings: Sequence[str] = ()) -> None:
        self._take(StepResult(self._side.config, self._costs, notes, warnings))

    def _build(self, stack: contextlib.ExitStack) -> None:
        """Check the revision out and build it. The checkout stays so until `stack` closes.

        A build gate of "auto" is only a guess that there is code to compile. It is dropped if it makes no compiled
        module, or if it fails and the user's working tree has no compiled module either.
        """
        config = self._side.config
        is_a_guess = config.gates.build == AUTO_BUILD
        without_build = with_gates(config, build="")
        try:
            stack.enter_context(holding(self._side, self._revision))
        except SideError as error:
            if not is_a_guess or compiled_in_place(self._side.context.source, config):
                raise
            # Below its first line, the message has the build's output, which is quoted already.
            output = quote(error.message.partition("\n")[2].replace("  | ", ""), _QUOTED_LINES)
            warning = f"The compiled parts do not build here, so what is measured runs without them.{output}"
            self._take(StepResult(without_build, self._costs, warnings=[warning]))
            stack.enter_context(holding(self._side, self._revision))
        # This checks that imports lead to the checkout, and lists the compiled modules in `facts.natives`.
        self._side = prove_build(self._side)
        if is_a_guess and not self._side.facts.natives:
            self._take(StepResult(without_build, self._costs))
        if self._side.config.gates.build != AUTO_BUILD:
            self._costs = Costs(build=self._side.transcript.longest_seconds().get("build", 0))

    def _try_benchmarks(self) -> None:
        """Time the benchmarks, drop the useless ones, choose those for the score, and then try the gates."""
        # The lock keeps upnotch's other measurements on this machine from running at the same time.
        with machine_lock(self._side.transcript):
            self._take(benchmarks.name_programs(self._side, self._costs))
            timings = benchmarks.run_once(self._side, self._detection)
            self._take(benchmarks.leave_out_useless(self._side, self._costs, timings))
            self._take(benchmarks.narrow(self._side, self._costs, timings))
        self._take(oracle.try_functions(self._side, self._costs, timings))
        self._try_static_gates()
        self._try_tests(self._side)

    def _try_command(self) -> None:
        """Run the command and the gates, and prove as `baseline` will that they run the checkout's code."""
        # This refuses a command that would compile while it is being timed.
        compiling.check_steps(self._side, self._commands)
        # These are the editable and the built files. Which of them a command opens shows whose code it runs.
        files = find_files(self._side, self._commands)
        if roles := self._detection.roles:
            self._read_metric(files, roles)
        else:
            self._measure_command(files)
        self._remark(notes=compiling.remarks(self._side))
        self._try_static_gates()
        # `opened` collects those of the files that the commands on the `watched` side open.
        with watching(self._side, files) as (watched, opened):
            self._try_tests(watched)
        if not self._costs.test_was_cut_short:
            self._remark(warnings=reach.Reach(self._side, self._commands, files).check_tests(opened))

    def _measure_command(self, files: Files) -> None:
        """Run the timed command once, and check from which of `files` it opens that it runs the checkout's code."""
        side = self._side.with_timeout("measure", _COMMAND_LIMIT_SECONDS)
        with machine_lock(side.transcript), watching(side, files) as (watched, opened):
            done = command.run(watched, fresh_seed())
        if done.timed_out:
            warning = (
                f"The command takes over {_COMMAND_LIMIT_SECONDS} s, so it was not run to its end. "
                "`baseline` will say what a verdict costs."
            )
            self._take(StepResult(allowing_longer(side.config), self._costs, warnings=[warning], outputs=[done.output]))
            return
        is_normal = failures.ends_normally(side, done)
        error = None if is_normal else side.failed("measurement_failed", "The measured command", done)
        # A pair runs the command twice: on the old code and on the new.
        costs = dataclasses.replace(self._costs, score_pair=2 * done.seconds)
        self._take(StepResult(side.config, costs, outputs=[done.output], error=error))
        self._remark(warnings=reach.Reach(side, self._commands, files).check_measure(opened, done))

    def _read_metric(self, files: Files, roles: Roles) -> None:
        """Run a command that prints a number to its end, read that, and learn from the files that it opens."""
        side, tracked = self._side, self._commands.files
        self._is_unread = True
        with machine_lock(side.transcript):
            with watching(side, files) as (watched, opened):
                run = metric.run(watched, tracked, roles)
            self._take(StepResult(side.config, self._costs, outputs=[run.done.output]))
            self._reading = metric.read(side, run.done)
            config = metric.with_opened_frozen(
                metric.with_room_for(side.config, run.done.seconds), run.data or (), roles
            )
            notes = []
            if config.holdout.command:
                held = metric.find_holdout_files(with_config(side, config), tracked, roles, run)
                frozen = list(dict.fromkeys([*config.frozen, *held]))
                config = replace(config, frozen=frozen, holdout=replace(config.holdout, files=held))
                notes.append(metric.note_on_holdout(held))
        self._is_unread = False
        # A pair runs the command twice: on the old code and on the new.
        self._take(StepResult(config, dataclasses.replace(self._costs, score_pair=2 * run.done.seconds), notes))
        self._remark(warnings=reach.Reach(side, self._commands, files).check_measure(opened, run.done))

    def _try_static_gates(self) -> None:
        for gate in ("typecheck", "lint"):
            self._take(gates.try_static_gate(self._side, self._costs, gate))

    def _try_tests(self, side: Side) -> None:
        """Run the tests on `side`, whose opened files may be watched. Add a quick test if they are slow."""
        self._take(gates.try_tests(side, self._costs, self._detection))
        self._take(gates.add_quick_test(with_config(side, self._side.config), self._costs, self._detection))

    def _report(self, error: UsageError | None) -> AttemptReport:
        """Sum the attempt up. The checkout has to be there still, as the advice looks at what it lacks."""
        side = self._side
        outputs = [output for result in self._results for output in result.outputs]
        failure = error.message if error else ""
        failed_command = ""
        if isinstance(error, SideError):
            failure = error.problem
            failed_command = error.command
            outputs.append(error.output)
        output = "\n".join([*outputs, failure])
        is_unreached = isinstance(error, reach.NotReachedError)
        remedy = ""
        if failure and not is_unreached and not isinstance(error, metric.ChoiceError):
            remedy = reach.advice(side.context, self._commands) + advice.on_failure(side, output, failed_command)
        return AttemptReport(
            config=side.config,
            # `score_pair` is the time to measure the old and the new code once. It is 0 until the measure has run.
            costs=self._costs if self._costs.score_pair and not error else None,
            draft=self._draft,
            natives=list(side.facts.natives),
            notes=[note for result in self._results for note in result.notes],
            warnings=[warning for result in self._results for warning in result.warnings],
            failure=failure,
            remedy=remedy,
            is_unreached=is_unreached,
            output=output,
            absent_files=advice.absent_files(side, output),
            missing_packages=advice.missing_packages(side.context, output),
            commands=self._commands,
            reading=self._reading,
            is_unread=self._is_unread,
            has_no_benchmarks=isinstance(error, NoBenchmarksError),
        )
