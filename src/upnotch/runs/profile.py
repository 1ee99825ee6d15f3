"""Profiles the measured work in a clean checkout, to show where it spends its time.

The profile is that of the measure commit, which is the last that the run has kept, or of HEAD where there is no run. A
side is a checkout in which project code runs, and a kind is a way to measure, such as a benchmark tool.
"""

import functools

from msgspec import Struct, structs

from upnotch import languages
from upnotch.core import config_file
from upnotch.execution.side import Side
from upnotch.judge.checkouts import holding
from upnotch.judge.proof.baseline import Sharing, prepare
from upnotch.judge.proof.commands import Commands
from upnotch.measure import hotspots
from upnotch.measure.hotspots import Hotspots
from upnotch.measure.lock import machine_lock
from upnotch.measure.sampled import Profiled
from upnotch.repo import trees
from upnotch.repo.revision import Revision
from upnotch.runs import scratch
from upnotch.runs.repository import Repository
from upnotch.runs.session import RunSession


class Operation(Struct, frozen=True):
    """What one benchmark or command has cost."""

    name: str
    # This was timed under the profiler, so it is only rough.
    ns: float
    # In Python, this is the most that one call had allocated at a time. Elsewhere, it is all that a call allocates.
    allocated_bytes: int | None
    # The peak memory of the process. It is None unless the operation is a whole command.
    peak_mem_mb: float | None


class Profile(Hotspots):
    """The hot spots of one commit. The fields are those of the JSON output."""

    commit: str
    operations: list[Operation]
    warnings: list[str]


def of_run(session: RunSession, pattern: str | None = None) -> Profile:
    """Profile the run's measure commit. `pattern` selects benchmarks. The caller holds `repo.locked`."""
    sides = session.sides(session.repo.state / "profile.log")
    # This refuses checkouts that something else has changed. `sides.parent` is the measure commit's checkout.
    sides.verify()
    return _take(sides.parent, session.revision(session.run.measure_commit), pattern)


def profile(repo: Repository, target: str | None, pattern: str | None) -> Profile:
    """Take the lock, and profile the current run's measure commit, or HEAD where there is no run."""
    with repo.locked("profile"):
        run = repo.find_run(target=target)
        result = of_run(RunSession(repo, run), pattern) if run else _of_head(repo, target, pattern)
    # `suffixes` has the endings of source files in all languages.
    if any(path.endswith(languages.suffixes()) for path in trees.edited(repo.git)):
        warning = f"Your uncommitted changes are not in this profile: lines are those of {result.commit}."
        return structs.replace(result, warnings=[*result.warnings, warning])
    return result


def _of_head(repo: Repository, target: str | None, pattern: str | None) -> Profile:
    """Profile HEAD in a temporary checkout, under the config in the working tree."""
    _, config = config_file.load(repo.root, target)
    revision = scratch.revision(repo, repo.git.head(), config)
    with scratch.sides(repo, config, "profile") as sides:
        # `prepare` does what a run would have done at its start: it stores the untracked files that the project needs,
        # and works out from the config's commands what to build and what the sandbox has to let in.
        side = prepare(sides.parent, Commands(sides.context, revision), Sharing(data=False))
        return _take(side, revision, pattern)


def _take(side: Side, revision: Revision, pattern: str | None) -> Profile:
    """Check out and build `revision` in `side`, and profile it while nothing else on this machine measures."""
    with holding(side, revision), machine_lock(side.transcript):
        operations, warnings = _run_profiler(side, pattern)
        tracked = set(side.checkout.tracked())
        # The survey is a run's first measurement, which knows the benchmarks' files. Without it, the profile names
        # them. `paths` needs them, since no experiment may edit a benchmark.
        benchmark_files = side.facts.survey.files or [operation.file for operation in operations if operation.file]
        paths = side.context.paths(benchmark_files)
        read = functools.partial(_read_source, side)
        # This sums the samples by function and by line. The last argument says which files an experiment may edit.
        spots = hotspots.of(operations, read, lambda path: path in tracked and paths.editable(path))
    costs = [
        Operation(operation.name, round(operation.ns), operation.allocated, operation.peak_mem_mb)
        for operation in operations
    ]
    return Profile(**structs.asdict(spots), commit=revision.commit[:7], operations=costs, warnings=warnings)


def _run_profiler(side: Side, pattern: str | None) -> Profiled:
    """Ask the kind for a profile. Where it has none, ask each language to profile the measured command.

    The result is the samples of each benchmark or command, and warnings.
    """
    kind = languages.kind_of(side.config)
    if kind.measuring.profile and (profiled := kind.measuring.profile(side, pattern)):
        return profiled
    for language in languages.every():
        if profiled := language.profile_command(side, pattern):
            return profiled
    raise AssertionError("One language has to be able to profile any command.")


def _read_source(side: Side, path: str) -> bytes:
    # The path comes from the project's process, so only the checkout's own files are read.
    file = (side.path / path).resolve()
    return file.read_bytes() if file.is_relative_to(side.path) and file.is_file() else b""
