"""Where the measured work spends its time, in a commit."""

from msgspec import Struct

from upnotch import languages
from upnotch.core import config_file
from upnotch.execution.side import Side
from upnotch.judge.checkouts import holding
from upnotch.judge.proof.baseline import prepare
from upnotch.judge.proof.compiling import Commands
from upnotch.measure import hotspots
from upnotch.measure.hotspots import Hotspots
from upnotch.measure.lock import machine_lock
from upnotch.measure.sampled import Profiled
from upnotch.repo import trees
from upnotch.repo.revision import Revision
from upnotch.runs import scratch
from upnotch.runs.repository import Repository
from upnotch.runs.session import RunSession


class Operation(Struct):
    name: str
    # Under the profiler, so only roughly.
    ns: float
    # In Python, the most that one call had allocated at a time. Elsewhere, all that it allocates.
    allocated_bytes: int | None
    # For a command.
    peak_mem_mb: float | None


class Profile(Hotspots):
    commit: str
    operations: list[Operation]
    warnings: list[str]


def of_run(session: RunSession, pattern: str | None = None) -> Profile:
    """Of the measure commit. The caller holds the lock."""
    sides = session.sides(session.repo.state / "profile.log")
    sides.verify()
    return _take(sides.parent, session.revision(session.run.measure_commit), pattern)


def profile(repo: Repository, target: str | None, pattern: str | None) -> Profile:
    with repo.locked("profile"):
        if run := repo.find_run(target=target):
            found = of_run(RunSession(repo, run), pattern)
        else:
            config = config_file.load(repo.root, target)[1]
            revision = scratch.revision(repo, repo.git.head(), config)
            with scratch.sides(repo, config, "profile") as sides:
                side = prepare(sides.parent, Commands(sides.context, revision))
                found = _take(side, revision, pattern)
    if any(path.endswith(languages.suffixes()) for path in trees.edited(repo.git)):
        found.warnings.append(f"Your uncommitted changes are not in this profile: lines are those of {found.commit}.")
    return found


def _sample(side: Side, pattern: str | None) -> Profiled:
    """Ask the kind for a profile. Where it has none, ask each language to profile the measured command."""
    kind = languages.kind_of(side.config)
    if kind.profile and (profiled := kind.profile(side, pattern)):
        return profiled
    return next(filter(None, (language.profile_command(side, pattern) for language in languages.every())))


def _take(side: Side, revision: Revision, pattern: str | None) -> Profile:
    with holding(side, revision), machine_lock(side.transcript):
        sampled, warnings = _sample(side, pattern)
        tracked = set(side.checkout.tracked())
        files = side.facts.survey.files or [one.file for one in sampled if one.file]
        paths = side.context.paths(files)

        def read(path: str) -> bytes:
            # The paths come from the project's process, so only the checkout's own files are read.
            file = (side.path / path).resolve()
            return file.read_bytes() if file.is_relative_to(side.path) and file.is_file() else b""

        hot = hotspots.of(sampled, read, lambda path: path in tracked and paths.editable(path))
    operations = [Operation(one.name, round(one.ns), one.allocated, one.peak_mem_mb) for one in sampled]
    return Profile(
        hot.functions, hot.lines, hot.elsewhere_pct, hot.out_of_scope_pct, revision.commit[:7], operations, warnings
    )
