"""Where the measured work spends its time, in a commit."""

from msgspec import Struct

from upnotch import config as configs
from upnotch import proof
from upnotch.job import Revision
from upnotch.measure import hotspots, kinds, pairs
from upnotch.measure.hotspots import Hotspots
from upnotch.project import layout
from upnotch.repo import trees
from upnotch.repo.patterns import Paths
from upnotch.rig import Rig
from upnotch.runs import scratch
from upnotch.runs.repository import Repository
from upnotch.runs.session import Session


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


def of_run(session: Session, pattern: str | None = None) -> Profile:
    """Of the measure commit. The caller holds the lock."""
    rig = session.rig(session.repo.state / "profile.log")
    rig.verify()
    return _take(rig, session.revision(session.run.measure_commit), pattern)


def profile(repo: Repository, target: str | None, pattern: str | None) -> Profile:
    with repo.locked("profile"):
        if run := repo.find_run(target=target):
            found = of_run(Session(repo, run), pattern)
        else:
            config = configs.load(repo.root, target)[1]
            revision = scratch.revision(repo, repo.git.head(), config)
            with scratch.rig(repo, config, "profile") as rig:
                proof.prepare(rig, revision, rig.base)
                found = _take(rig, revision, pattern)
    if any(path.endswith(layout.SOURCE) for path in trees.edited(repo.git)):
        found.warnings.append(f"Your uncommitted changes are not in this profile: lines are those of {found.commit}.")
    return found


def _take(rig: Rig, revision: Revision, pattern: str | None) -> Profile:
    kind = kinds.named(rig.config.measure.kind)
    with rig.base.holding(revision) as side, pairs.machine_lock(rig):
        sampled, warnings = kind.profile(side, pattern)
        tracked = set(side.checkout.tracked())
        files = rig.facts.survey.files or [one.file for one in sampled if one.file]
        paths = Paths(rig.config, files)

        def read(path: str) -> bytes:
            # The paths come from the project's process, so only the checkout's own files are read.
            file = (side.path / path).resolve()
            return file.read_bytes() if file.is_relative_to(side.path) and file.is_file() else b""

        hot = hotspots.of(sampled, read, lambda path: path in tracked and paths.editable(path))
    operations = [Operation(one.name, round(one.ns), one.allocated, one.peak_mem_mb) for one in sampled]
    return Profile(
        hot.functions, hot.lines, hot.elsewhere_pct, hot.out_of_scope_pct, revision.commit[:7], operations, warnings
    )
