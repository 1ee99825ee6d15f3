"""Opens the three checkouts, and puts a revision in one."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from upnotch import languages
from upnotch.core import secrets
from upnotch.core.config import Config
from upnotch.execution import sandbox, toolchains
from upnotch.execution.context import Context, Phase
from upnotch.execution.executor import Executor, LocalExecutor
from upnotch.execution.side import Role, Side, Sides
from upnotch.execution.toolchains import Site, Toolchain
from upnotch.execution.transcript import Transcript
from upnotch.judge import build, build_cache
from upnotch.languages.base import Search
from upnotch.repo import manifest
from upnotch.repo.checkout import Checkout
from upnotch.repo.git import Git
from upnotch.repo.revision import Revision
from upnotch.repo.store import Store
from upnotch.verdict.facts import Facts

# The names have one length, since the length of a path moves the memory layout, and with it the timings.
_FOLDER_NAMES = {Role.BASELINE: "o", Role.PARENT: "a", Role.CANDIDATE: "b"}


def open_sides(
    folder: Path, source: Git, config: Config, transcript: Transcript, executor: Executor | None = None
) -> Sides:
    """Return the checkouts in this folder, ready for a baseline to be proved. `Sides.for_judging` comes after that."""
    secrets.learn_files(str(source.root / path.lstrip("/")) for path in config.carry if secrets.is_secret_file(path))
    context = Context(
        config=config,
        facts=Facts(),
        phase=Phase.PROVING,
        source=source,
        store=Store(folder / "carried"),
        path_rules=languages.path_rules(config),
        measure_may_compile=languages.kind_of(config).is_command,
        is_sandboxed=sandbox.is_used(config),
        toolchains=_find_toolchains(folder, source.root, config, transcript),
        executor=executor or LocalExecutor(),
        transcript=transcript,
    )

    def side(role: Role) -> Side:
        checkout = Checkout(folder / _FOLDER_NAMES[role], source, context.store, with_mounts=context.is_sandboxed)
        return Side(context, role, checkout)

    return Sides(side(Role.BASELINE), side(Role.PARENT), side(Role.CANDIDATE))


def _find_toolchains(folder: Path, root: Path, config: Config, transcript: Transcript) -> tuple[Toolchain, ...]:
    found: list[Toolchain] = []
    site = Site(config, Facts(), root, root)
    env = toolchains.environment([], site)
    for language in languages.every():
        found.append(language.find_toolchain(Search(config, root, folder, env, transcript)))
        # One language's environment may bring another's compiler, as conda's does.
        env = found[-1].adjust(env, site)
    return tuple(found)


@contextlib.contextmanager
def holding(side: Side, revision: Revision) -> Iterator[Side]:
    """Have the revision checked out and built. Afterwards, purge what running it has left, and seal the checkout."""
    if side.checkout.is_held:
        yield side
        return
    side.make_folders()
    manifest.empty_folder(side.tmp)
    _check_out_and_build(side, revision)
    try:
        side.checkout.is_held = True
        yield side
        build_cache.share(side)
    finally:
        side.checkout.is_held = False
        manifest.remove_folder(side.tmp)
        side.checkout.seal(revision.tree)


def _check_out_and_build(side: Side, revision: Revision) -> None:
    # The stamp names what the last build was made with. Without it, a newer compiler's gain would be the candidate's.
    stamp = side.path.with_suffix(".toolchain")
    wanted = side.context.compiler_versions
    if side.context.is_sandboxed and side.context.store.mounts:
        wanted += " mounts"
    built_with = stamp.read_text() if stamp.exists() else ""
    if side.checkout.holds(revision.tree) and built_with == wanted:
        return
    changed = side.checkout.update(revision.commit, revision.tree)
    build.run(side, changed)
    side.checkout.remember()
    stamp.write_text(wanted)
