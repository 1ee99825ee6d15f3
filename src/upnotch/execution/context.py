"""All that stays the same while a baseline is proved or a candidate is judged."""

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
from upnotch.execution.sandbox import Sandbox
from upnotch.execution.toolchains import Site, Toolchain
from upnotch.execution.transcript import Transcript
from upnotch.repo.git import Git
from upnotch.repo.patterns import PathRules, Paths
from upnotch.repo.store import Store
from upnotch.verdict.facts import Facts

SomeToolchain = TypeVar("SomeToolchain", bound=Toolchain)


class Phase(enum.Enum):
    # Every checkout holds the user's own code, so a failure is theirs to mend.
    PROVING = enum.auto()
    # The baseline is proved, and a failure of the candidate is a verdict.
    JUDGING = enum.auto()


@dataclass(frozen=True)
class Context:
    config: Config
    # While the baseline is being proved, these are the facts that are known so far.
    facts: Facts
    phase: Phase
    # The user's repository, and upnotch's copy of the files that checkouts need and git does not have.
    source: Git
    store: Store
    path_rules: PathRules
    # There is one for each language.
    toolchains: tuple[Toolchain, ...]
    # A measured command may well be `go run` or the like. A benchmark has no business in the compiler's cache.
    measure_may_compile: bool
    is_sandboxed: bool
    executor: Executor
    transcript: Transcript

    def paths(self, benchmark_files: Iterable[str] = ()) -> Paths:
        return Paths(self.config, self.path_rules, benchmark_files)

    def toolchain(self, wanted: type[SomeToolchain]) -> SomeToolchain:
        """Return the toolchain of this class. A language finds its own this way."""
        return next(toolchain for toolchain in self.toolchains if isinstance(toolchain, wanted))

    @property
    def compiler_versions(self) -> str:
        """The versions of the programs that the config needs, in one line."""
        return "; ".join(toolchain.version for toolchain in self.toolchains if toolchain.program)

    @property
    def machine(self) -> str:
        """A short digest that changes with the machine, the interpreter or a compiler."""
        tools = [part for toolchain in self.toolchains for part in toolchain.identity()]
        if self.compiler_versions:
            tools.append(self.compiler_versions)
        description = repr((tuple(os.uname()), os.cpu_count(), tuple(tools)))
        return hashlib.sha256(description.encode()).hexdigest()[:16]

    def environment(self, checkout: Path) -> dict[str, str]:
        """Return the variables under which project code uses the code in this checkout."""
        return toolchains.environment(self.toolchains, Site(self.config, self.facts, self.source.root, checkout))

    @functools.cached_property
    def sandbox(self) -> Sandbox:
        return confinement.sandbox(self.config, self.toolchains, self.source, self.facts.readable)
