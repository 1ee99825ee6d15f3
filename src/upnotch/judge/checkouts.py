"""Opens the three checkouts that a verdict needs, and has a revision checked out and built in one of them.

Each checkout is called a side. One is for the baseline commit that began the run, one for the parent, which is the
commit to beat, and one for the candidate. They stay on disk between experiments, so that builds are incremental.

A baseline is proved by building, testing and measuring it, and the facts are what that finds. The store is upnotch's
copy of the untracked files that checkouts need. A revision is a commit with the git tree of files to check out.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from upnotch import languages
from upnotch.core import secrets
from upnotch.core.config import Config
from upnotch.execution import sandbox, toolchains
from upnotch.execution.context import Context, Phase
from upnotch.execution.executor import Executor, LocalExecutor
from upnotch.execution.gpus import lease
from upnotch.execution.side import Role, Side, Sides
from upnotch.execution.toolchains import Site, Toolchain
from upnotch.execution.transcript import Transcript
from upnotch.judge import build, build_cache
from upnotch.languages.base import Search
from upnotch.repo import manifest, withheld
from upnotch.repo.checkout import Checkout
from upnotch.repo.git import Git
from upnotch.repo.revision import Revision
from upnotch.repo.store import Store
from upnotch.verdict.facts import Facts

# The names have one length, since the length of a path moves the memory layout, and with it the timings.
_FOLDER_NAMES = {Role.BASELINE: "o", Role.PARENT: "a", Role.CANDIDATE: "b"}


def open_sides(
    folder: Path,
    source: Git,
    config: Config,
    transcript: Transcript,
    executor: Executor | None = None,
    store: Store | None = None,
) -> Sides:
    """Return the checkouts in this folder, ready for a baseline to be proved. `Sides.for_judging` comes after that."""
    # `carry` names the untracked files that checkouts get. A secret in one, as in `.env`, has to be hidden in all
    # output.
    secrets.learn_files(str(source.root / path.lstrip("/")) for path in config.carry if secrets.is_secret_file(path))
    context = Context(
        config=config,
        facts=Facts(),
        phase=Phase.PROVING,
        source=source,
        store=store or Store(folder / "carried"),
        path_rules=languages.path_rules(config),
        # A measured command, such as `go run`, may have to write to the compiler's cache. Benchmarks do not.
        measure_may_compile=languages.kind_of(config).is_command,
        is_sandboxed=sandbox.is_used(config),
        toolchains=_find_toolchains(folder, source.root, config, transcript),
        executor=executor or LocalExecutor(),
        transcript=transcript,
        watching=languages.watching(config),
    )

    def side(role: Role) -> Side:
        path, hidden = folder / _FOLDER_NAMES[role], withheld.patterns(config)
        return Side(context, role, Checkout(path, source, context.store, context.is_sandboxed, hidden=hidden))

    return Sides(side(Role.BASELINE), side(Role.PARENT), side(Role.CANDIDATE))


def _find_toolchains(folder: Path, root: Path, config: Config, transcript: Transcript) -> tuple[Toolchain, ...]:
    """Find each language's compiler or interpreter. `root` is the user's working tree, and `folder` holds the sides."""
    found: list[Toolchain] = []
    # No checkout exists yet, so the working tree stands in for one.
    site = Site(config, Facts(), root, root)
    env = toolchains.environment([], site)
    for language in languages.every():
        found.append(language.find_toolchain(Search(config, root, folder, env, transcript)))
        # One language's environment may bring another's compiler, as conda's does.
        env = found[-1].adjust(env, site)
    return tuple(found)


@contextlib.contextmanager
def holding(side: Side, revision: Revision) -> Iterator[Side]:
    """Have the revision checked out and built in the side for the length of the block. Such blocks may be nested.

    Afterwards, all that the block's commands have left is removed. The checkout is sealed, which notes that it holds
    this revision, so that the next use needs no build. If the project uses a GPU, the outermost block leases one.
    """
    if side.checkout.is_held:
        yield side
        return
    with lease.leased(side.context.gpu_allotments, side.transcript), _built(side, revision):
        yield side


@contextlib.contextmanager
def _built(side: Side, revision: Revision) -> Iterator[None]:
    side.make_folders()
    manifest.empty_folder(side.tmp)
    _check_out_and_build(side, revision)
    try:
        side.checkout.is_held = True
        yield
        # This acts only while a baseline is proved: its build cache then becomes the starting point of the other
        # sides'.
        build_cache.share(side)
    finally:
        side.checkout.is_held = False
        manifest.remove_folder(side.tmp)
        side.checkout.seal(revision.tree)


def _check_out_and_build(side: Side, revision: Revision) -> None:
    """Check out and build the revision, unless the side holds it already, built with today's compilers."""
    # The stamp names what the last build was made with. Without it, a newer compiler's gain would be the candidate's.
    stamp = side.path.with_suffix(".toolchain")
    wanted = side.context.compiler_versions
    # A sandbox mounts large node_modules folders, so a checkout that was made for it has no copy of them.
    if side.context.is_sandboxed and side.context.store.mounts:
        wanted += " mounts"
    built_with = stamp.read_text() if stamp.exists() else ""
    if side.checkout.holds(revision.tree) and built_with == wanted:
        return
    changed = side.checkout.update(revision.commit, revision.tree)
    build.run(side, changed)
    # Every file is noted as the build left it, so that a later change shows.
    side.checkout.remember()
    stamp.write_text(wanted)
