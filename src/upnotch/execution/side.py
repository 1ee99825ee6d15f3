"""The three checkouts that a verdict needs, and how project code is started in one.

A side is one of them: that of the baseline commit that began the run, of the parent (the commit to beat), or of the
candidate. `Side` gives each command its variables, its time limit and its sandbox. A step is the name of what a command
is for, such as "build", "test" or "measure", and the time limits go by it.

A run first proves its baseline commit, by building, testing and measuring it, and the facts are what that has found.
The store is upnotch's copy of the untracked files that checkouts need. A toolchain is one language's compiler or
interpreter, and the transcript is the log.
"""

import enum
import re
import shutil
import socket
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, NamedTuple, Self

from upnotch.core.config import Config
from upnotch.core.errors import ReasonError, Refusal
from upnotch.core.text import quote_failure, some
from upnotch.execution import caches, shell, toolchains
from upnotch.execution.child import Child, Finished
from upnotch.execution.context import Context, Phase
from upnotch.execution.errors import SideError
from upnotch.execution.executor import Access, Confinement, Launch
from upnotch.execution.temporary import folder_for, make_short_folders
from upnotch.execution.transcript import Transcript
from upnotch.repo import manifest, packages
from upnotch.repo.checkout import Checkout
from upnotch.verdict.facts import Facts

# A step may take this many times as long as it did at the baseline.
_TIMEOUT_FACTOR = 10
# A step that was quick at the baseline still gets this long.
_SHORTEST_TIMEOUT_SECONDS = 60
# This matches a shell's complaint, as in "sh: 1: cargo: not found". The group is the program.
_PROGRAM_NOT_FOUND = re.compile(r"sh: (?:line )?(?:\d+: )?([\w.+-]+): (?:command )?not found")


class Role(enum.Enum):
    """What a checkout holds. The values are the words that users read."""

    BASELINE = "baseline commit"
    PARENT = "measure commit"
    CANDIDATE = "candidate"


class Observer(NamedTuple):
    """The functions that are called before and after each command on a side."""

    on_start: Callable[[], None]
    on_finish: Callable[[Finished], None]


@dataclass(frozen=True, eq=False)
class Side:
    """One checkout, with the context that commands run under there. To change a setting, make a new side."""

    context: Context
    role: Role
    checkout: Checkout
    # The seconds that some steps may take, in place of the usual limit.
    timeouts: Mapping[str, float] = field(default_factory=dict)
    # The folders that commands may write to besides the side's own.
    writable: Sequence[Path] = ()
    access: Access = Access.CONFIGURED
    observer: Observer | None = None
    # A command that neither prints nor computes for this long is ended.
    stall_seconds: float | None = None
    # If this is set, a command is ended once it shows itself to be endless, or has printed more bytes than this.
    endless_after_bytes: int | None = None

    @property
    def config(self) -> Config:
        return self.context.config

    @property
    def facts(self) -> Facts:
        return self.context.facts

    @property
    def transcript(self) -> Transcript:
        return self.context.transcript

    @property
    def path(self) -> Path:
        return self.checkout.path

    @property
    def tmp(self) -> Path:
        """The folder that commands get as TMPDIR."""
        return folder_for(self.path)

    @property
    def cache(self) -> Path:
        """The folder that a compiler keeps from one build to the next. It exists only where a toolchain needs it."""
        return self.path.with_suffix(".cache")

    @property
    def tool_caches(self) -> Path:
        """The folder for the caches of other tools, such as uv, in place of the user's ~/.cache."""
        return self.path.with_suffix(".tools")

    @property
    def packed_arguments(self) -> Path:
        """The folder with the oracle's large recorded arguments, which all sides may read."""
        return self.path.with_name("packed-arguments")

    @property
    def label(self) -> str:
        """The side's name in messages. While the baseline is proved, every side holds the baseline commit."""
        return self.role.value if self.context.phase is Phase.JUDGING else Role.BASELINE.value

    @property
    def is_on_trial(self) -> bool:
        """Whether a failure on this side is a verdict on the candidate, and not an error for the user to mend."""
        return self.role is Role.CANDIDATE and self.context.phase is Phase.JUDGING

    def with_facts(self, facts: Facts) -> Self:
        return replace(self, context=replace(self.context, facts=facts))

    def with_timeout(self, step: str, seconds: float) -> Self:
        return replace(self, timeouts={**self.timeouts, step: seconds})

    def with_access(self, access: Access) -> Self:
        # Only the user's own code may reach further than its config says.
        assert not self.is_on_trial
        return replace(self, access=access)

    def unlogged(self) -> Self:
        """Return a side whose runs leave no trace in the transcript, and so set no time limit for later ones."""
        return replace(self, context=replace(self.context, transcript=self.transcript.scratch()))

    def failure(self, reason: str, message: str, output: str = "", command: str = "") -> ReasonError:
        """Return the error for a fault on this side.

        For a candidate on trial, that is a `Refusal` with this `reason` code. Otherwise it is a `SideError` for the
        user.
        """
        if self.is_on_trial:
            return Refusal(reason, message)
        return SideError(self.label, message, output, command)

    def failed(self, reason: str, what: str, done: Finished, detail: str | None = None) -> ReasonError:
        """Return the error for the failed command `done`. `what` names it in the message, as in "The build".

        The message ends with `detail`, or else with the end of the output. A missing program is never the candidate's
        fault.
        """
        if program := self._missing_program(done):
            return SideError(self.label, toolchains.missing(program).message)
        message = f"{what} {done.ending}.{quote_failure(done.output) if detail is None else detail}"
        return self.failure("timeout" if done.timed_out else reason, message, done.output, done.command)

    def _missing_program(self, done: Finished) -> str | None:
        """Return the program that the shell could not find, if that is why the command has failed."""
        # A candidate may print such a line too, so the program has to be one that the config names.
        named = toolchains.commands(self.config).split()
        for program in _PROGRAM_NOT_FOUND.findall(done.output):
            if program in named and not shutil.which(program, path=self.environment().get("PATH")):
                return str(program)
        return None

    def environment(self) -> dict[str, str]:
        return self.context.environment(self.path)

    def shell(self, step: str, command: str, env: Mapping[str, str] | None = None, steady: bool = False) -> Finished:
        """Run a shell command to its end, and log it. `steady` turns address randomisation off, so timings repeat."""
        self.transcript.write(f"[{self.label}] $ {command}")
        done = self.run(step, ["/bin/sh", "-c", shell.for_sh(command)], env, steady)
        return self.record(step, replace(done, command=command))

    def run(
        self,
        step: str,
        argv: Sequence[str],
        env: Mapping[str, str] | None = None,
        steady: bool = False,
        readable: Sequence[Path] = (),
    ) -> Finished:
        """Run a program to its end, and log nothing. The sandbox also shows it the paths in `readable`."""
        return self.context.executor.run(self._launch(step, argv, env or {}, steady, readable))

    def start(
        self,
        step: str,
        argv: Sequence[str],
        env: Mapping[str, str],
        stdin: IO[bytes] | socket.socket,
        stdout: socket.socket | None = None,
    ) -> Child:
        """Start a program that upnotch talks to while it runs. It runs with address randomisation off."""
        return self.context.executor.start(self._launch(step, argv, env, steady=True), stdin, stdout)

    def record(self, step: str, done: Finished) -> Finished:
        """Log a finished command, with its time."""
        self.transcript.finished(done)
        self.transcript.took(step, done.seconds)
        self.transcript.note_output(self.label, step, done)
        if self.observer:
            self.observer.on_finish(done)
        return done

    def sweep(self) -> None:
        """Remove the new files in the checkout and in TMPDIR, so that one measurement leaves nothing for the next."""
        self.checkout.sweep()
        manifest.empty_folder(self.tmp)

    def make_folders(self) -> None:
        make_short_folders()
        self.tmp.mkdir(exist_ok=True)
        self.tool_caches.mkdir(parents=True, exist_ok=True)

    def _launch(
        self, step: str, argv: Sequence[str], env: Mapping[str, str], steady: bool, readable: Sequence[Path] = ()
    ) -> Launch:
        """Describe a command for the executor, and tell the observer that it is about to start."""
        self.make_folders()
        variables = self.environment() | self._own_variables() | dict(env)
        confinement = self._confinement(step, readable) if self.context.is_sandboxed else None
        if self.observer:
            self.observer.on_start()
        limits = (self.stall_seconds, self.endless_after_bytes)
        return Launch(step, argv, self.path, variables, self._timeout(step), confinement, steady, *limits)

    def _timeout(self, step: str) -> float:
        """Return the step's time limit. `facts.seconds` has how long each step took at the baseline."""
        if step in self.timeouts:
            return self.timeouts[step]
        if step not in self.facts.seconds:
            return self.config.timeout_seconds
        usual = max(_SHORTEST_TIMEOUT_SECONDS, _TIMEOUT_FACTOR * self.facts.seconds[step])
        return min(self.config.timeout_seconds, usual)

    def _own_variables(self) -> dict[str, str]:
        """Return the variables that point tools at this side's folders, and keep them off a closed network."""
        has_network = self.config.sandbox_network or self.access is Access.EVERYTHING
        is_offline = self.context.is_sandboxed and not has_network
        variables = {"TMPDIR": str(self.tmp)} | caches.variables(self.tool_caches, self.config, self.facts.readable)
        if is_offline:
            variables |= caches.OFFLINE
        for program in (toolchain.program for toolchain in self.context.toolchains if toolchain.program):
            if program.cache_variable:
                variables[program.cache_variable] = str(self.cache / program.name)
            if is_offline:
                variables |= program.offline_variables
        return variables

    def _confinement(self, step: str, also_readable: Sequence[Path]) -> Confinement:
        """Return the sandbox for one command, with the folders that it may read and write."""
        readable = [*also_readable, *(path for tool in self.context.toolchains for path in tool.supplied_folders())]
        if self.packed_arguments.exists():
            readable.append(self.packed_arguments)
        writable = [self.tmp, self.tool_caches, *self.writable]
        # Benchmarks only read the build cache, while a measured command such as `go run` has to write to it.
        if step == "measure" and not self.context.measure_may_compile:
            readable.append(self.cache)
        else:
            writable.append(self.cache)
        return Confinement(self.context.sandbox, self.access, readable, writable, self._mounts(), self.tmp)

    def _mounts(self) -> list[str]:
        """Return bubblewrap's options for the large files that checkouts share through upnotch's store.

        Shared data and node_modules folders are read-only. The tools' caches in node_modules start empty for each
        command.
        """
        store = self.context.store
        options = []
        for place in store.shared_places:
            options += ["--ro-bind-try", str(self.path / place), str(self.path / place)]
        for folder, stored in store.mounts.items():
            options += ["--ro-bind", str(stored), str(self.path / folder)]
            for name in packages.SCRATCH:
                options += ["--tmpfs", str(self.path / folder / name)]
        return options


class Sides(NamedTuple):
    """The checkouts of the baseline commit, of the commit to beat, and of the candidate. They share one context."""

    baseline: Side
    parent: Side
    candidate: Side

    @property
    def context(self) -> Context:
        return self.parent.context

    def with_context(self, context: Context) -> "Sides":
        return Sides(*(replace(side, context=context) for side in self))

    def for_judging(self, facts: Facts) -> "Sides":
        """Return the sides as they are once the baseline has proved these facts."""
        return self.with_context(replace(self.context, facts=facts, phase=Phase.JUDGING))

    def verify(self) -> None:
        """Refuse to judge where something has changed the stored files since the last experiment."""
        self.context.store.verify()
        for side, reason in ((self.baseline, "frozen_store_tampered"), (self.parent, "baseline_tampered")):
            # Only a sealed checkout, whose last use ended in order, has a known state to compare with.
            if side.checkout.sealed_tree and (changed := side.checkout.tampered()):
                message = f"upnotch's checkout of the {side.label} was changed: {some(changed)}. Run `upnotch repair`."
                raise Refusal(reason, message)
