"""All that stays the same while a baseline is proved or a candidate is judged.

A verdict uses three checkouts, which share one `Context`. To prove a baseline is to show that the user's own commit
builds, passes its tests and can be measured. The facts are what that has found, such as which tests pass.
"""

import enum
import functools
import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from upnotch.core.config import Config
from upnotch.execution import confinement, toolchains
from upnotch.execution.executor import Executor
from upnotch.execution.gpus import lease, use
from upnotch.execution.sandbox import Sandbox
from upnotch.execution.toolchains import Site, Toolchain
from upnotch.execution.transcript import Transcript
from upnotch.repo.git import Git
from upnotch.repo.patterns import PathRules, Paths
from upnotch.repo.store import Store
from upnotch.verdict.facts import Facts, GpuUse

SomeToolchain = TypeVar("SomeToolchain", bound=Toolchain)


class Phase(enum.Enum):
    # Every checkout holds the user's own code, so a failure is theirs to mend.
    PROVING = enum.auto()
    # The baseline is proved, and a failure of the candidate is a verdict.
    JUDGING = enum.auto()


@dataclass(frozen=True)
class Context:
    """The settings, the facts and the tools under which project code is run."""

    config: Config
    # While the baseline is being proved, these are the facts that are known so far.
    facts: Facts
    phase: Phase
    # The user's repository.
    source: Git
    # upnotch's copy of the files that checkouts need and git does not have.
    store: Store
    # The languages' patterns for the files that no experiment may change.
    path_rules: PathRules
    # Each language's compiler or interpreter, as it was found on this machine.
    toolchains: tuple[Toolchain, ...]
    # Whether the measure may write to the compiler's cache. A command such as `go run` has to, and a benchmark does
    # not.
    measure_may_compile: bool
    is_sandboxed: bool
    # Every command is started through this.
    executor: Executor
    # The log of the commands and their output.
    transcript: Transcript
    # Whether this is the context of the hold-out's command, which alone may read the hold-out's files.
    sees_holdout: bool = False
    # The names of the languages' modules that watch the measured command from inside.
    watching: tuple[str, ...] = ()

    def paths(self, benchmark_files: Iterable[str] = ()) -> Paths:
        """Return the object that tells which paths an experiment may edit. It may not edit `benchmark_files`."""
        return Paths(self.config, self.path_rules, benchmark_files)

    def scope_has(self, suffixes: tuple[str, ...]) -> bool:
        """Whether an experiment may edit a file of the user's whose name has one of these endings."""
        paths = self.paths(self.facts.survey.files)
        return any(path.endswith(suffixes) and paths.editable(path) for path in self.source.paths("ls-files"))

    def toolchain(self, wanted: type[SomeToolchain]) -> SomeToolchain:
        """Return the toolchain of this class. A language finds its own this way."""
        return next(toolchain for toolchain in self.toolchains if isinstance(toolchain, wanted))

    @property
    def compiler_versions(self) -> str:
        """The versions of the programs that the config needs, in one line."""
        return "; ".join(toolchain.version for toolchain in self.toolchains if toolchain.program)

    @property
    def gpu_use(self) -> GpuUse:
        """What the project needs of the GPUs. A run of a release that did not look leases none."""
        if self.facts.gpus is not None:
            return self.facts.gpus
        return use.assumed(self.config) if self.phase is Phase.PROVING else GpuUse()

    @property
    def gpu_allotments(self) -> list[lease.Allotment]:
        """The sets of GPUs that a verdict can run on. There are none for a project that uses no GPU."""
        return lease.allotments(self.config, self.gpu_use)

    @property
    def may_take_turns(self) -> bool:
        """Whether two sides may be measured in turns. On a GPU they would share its memory, and no signal stops it."""
        return self.config.measure.turns and not self.gpu_use.is_measured

    @property
    def may_run_beside_gates(self) -> bool:
        """Whether other project code may run during the gates. It must not meet them at a service, folder or GPU."""
        return not self.config.reaches_outside and not self.gpu_use.count

    @property
    def machine(self) -> str:
        """A short digest that changes with the machine, the interpreter, a compiler or the model of the GPUs in use."""
        tools = [part for toolchain in self.toolchains for part in toolchain.identity()]
        if self.compiler_versions:
            tools.append(self.compiler_versions)
        if allotments := self.gpu_allotments:
            tools += allotments[0].identity
        description = repr((tuple(os.uname()), os.cpu_count(), tuple(tools)))
        return hashlib.sha256(description.encode()).hexdigest()[:16]

    def environment(self, checkout: Path) -> dict[str, str]:
        """Return the variables under which project code uses the code in this checkout."""
        site = Site(self.config, self.facts, self.source.root, checkout)
        return {**toolchains.environment(self.toolchains, site), **lease.variables()}

    @functools.cached_property
    def sandbox(self) -> Sandbox:
        """The project's sandbox. `facts.readable` has the private paths that it lets in."""
        return confinement.sandbox(self.config, self.toolchains, self.source, self.facts.readable, self.sees_holdout)
