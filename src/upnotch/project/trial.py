"""Tries a config in a scratch checkout, mends what it can, and finds what a verdict will cost."""

import contextlib
import copy
from collections.abc import Callable, Iterator

from upnotch import advice, build, proof
from upnotch.config import DRAFT
from upnotch.errors import UsageError
from upnotch.home import replace_file, state_folder
from upnotch.job import Facts, Revision
from upnotch.measure import command, pairs
from upnotch.measure.selection import fresh_seed
from upnotch.project import drafts, foreign, from_tests, layout, proposals
from upnotch.project.costs import Costs
from upnotch.project.detect import Author, Found
from upnotch.repo import manifest, trees
from upnotch.repo.git import Git
from upnotch.repo.store import compiled_in_place
from upnotch.rig import Rig, Side, SideError, Transcript
from upnotch.text import quote

_ATTEMPTS = 3
_COMMAND_SECONDS = 20
_MOST_CARRIED_BYTES = 500 * 2**20


def try_out(git: Git, found: Found, author: Author | None, announce: Callable[[str], None]) -> None:
    """Complete `found`. A fault that an edit of the config may mend is only a warning, so that there is one to edit."""
    state, detected, warnings, notes = state_folder(git.root), found.config, found.warnings, list(found.notes)
    for _ in range(_ATTEMPTS):
        # What an earlier attempt dropped or noted may only have been for want of the files that are now carried.
        found.config, found.warnings, found.notes = copy.deepcopy(detected), list(warnings), list(notes)
        found.costs, failure = None, None
        rig = Rig(state / "init", git, found.config, Facts(), Transcript(state / "init.log", announce))
        try:
            with _scratch(rig, found) as side:
                if author and found.draft:  # a further attempt needs no new draft
                    replace_file(side.path / DRAFT, found.draft.encode())
                elif author:
                    found.draft, remarks = author(side, found)
                    notes += remarks
                    found.notes += remarks
                elif found.test_files:
                    found.draft, remarks = from_tests.draft(side, found.test_files)
                    found.notes += remarks
                found.costs = _run_once(side, found)
        except SideError as error:
            failure = error.message.removeprefix(f"On the {rig.base.label}: ")
        except UsageError as error:
            failure = error.message
        finally:
            absent = [path for path in advice.absent_files(rig) if _may_carry(git, path)]
            remedy = advice.on_failure(rig) if failure else ""
            manifest.remove_folder(state / "init")
        if not (new := [pattern for pattern in map(layout.pattern, absent) if pattern not in found.config.carry]):
            break
        found.config.carry = detected.carry = [*detected.carry, *new]
    missing = advice.missing_packages(rig)
    if failure and missing and found.config.measure.is_live:
        raise UsageError(f"{failure}\n{missing} Then run `upnotch init` again.")
    if failure and (author or found.test_files) and not found.draft:
        raise UsageError(failure)
    if failure:
        found.warnings.append(f"`baseline` will refuse this as it is. {failure}{remedy}")
    elif missing:
        found.warnings.append(f"Some tests or benchmarks cannot run. {missing}")


def _may_carry(git: Git, path: str) -> bool:
    """Not settings, which may hold keys, nor what is too large to copy unasked."""
    place = git.root / path
    files = [file for file in (place, *place.rglob("*")) if file.is_file()]
    small = sum(file.stat().st_size for file in files) < _MOST_CARRIED_BYTES
    return small and not place.name.startswith(".") and not layout.is_by_product(path)


@contextlib.contextmanager
def _scratch(rig: Rig, found: Found) -> Iterator[Side]:
    """HEAD, built. A guess that there is something to compile is withdrawn where that proves wrong."""
    side, gates = rig.base, rig.config.gates
    loose = drafts.present(rig.source.root)
    revision = Revision(rig.source.head(), trees.with_files(rig.source, "HEAD", loose))
    manifest.remove_folder(side.path.parent)
    proof.prepare(rig, revision, side)
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(side.holding(revision))
        except SideError as error:
            if gates.build != build.AUTO or compiled_in_place(rig.source, rig.config):
                raise
            said = quote(error.message.partition("\n")[2].replace("  | ", ""), 3)
            found.warnings.append(f"The compiled parts do not build here, so what is measured runs without them.{said}")
            gates.build = ""
            stack.enter_context(side.holding(revision))
        proof.check_imports(side)
        found.natives = list(build.natives(side))
        if gates.build == build.AUTO and not found.natives:
            gates.build = ""
        yield side


def _run_once(side: Side, found: Found) -> Costs | None:
    config = found.config
    costs = Costs(build=0 if config.gates.build == build.AUTO else side.rig.seconds.get("build", 0))
    with pairs.machine_lock(side.rig):
        if config.measure.is_live:
            proposals.time_benchmarks(side, found, costs)
        elif not config.measure.is_command:
            foreign.time_benchmarks(side, found, costs)
        else:
            side.limits["measure"] = _COMMAND_SECONDS
            done = command.run(side, fresh_seed())
            if done.timed_out:
                proposals.allow_longer(found)
                found.warnings.append(
                    f"The command takes over {_COMMAND_SECONDS} s, so it was not run to its end. "
                    "`baseline` will say what a verdict costs."
                )
            elif not done.ok:
                raise side.failed("measurement_failed", "The measured command", done)
            costs.focus = 2 * done.seconds * (not done.timed_out)
    if not config.measure.is_live:
        foreign.try_static_gates(side, found, costs)
    proposals.time_tests(side, found, costs)
    return costs if costs.focus else None
