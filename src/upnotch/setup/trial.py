"""Tries a config in a scratch checkout, mends what it can, and finds what a verdict will cost."""

import contextlib
import copy
import re
from collections.abc import Callable, Iterator

from upnotch import languages
from upnotch.core.config import AUTO_BUILD, DRAFT, Config
from upnotch.core.errors import UsageError
from upnotch.core.home import replace_file, state_folder
from upnotch.core.text import quote
from upnotch.execution.errors import SideError
from upnotch.execution.side import Side
from upnotch.execution.transcript import Transcript
from upnotch.judge import advice
from upnotch.judge.checkouts import holding, open_sides
from upnotch.judge.proof import compiling, reach
from upnotch.judge.proof.baseline import prepare, prove_build
from upnotch.judge.proof.compiling import Commands
from upnotch.languages import products as made
from upnotch.languages.python.from_tests import drafting
from upnotch.measure import command
from upnotch.measure.lock import machine_lock
from upnotch.measure.selection import fresh_seed
from upnotch.repo import manifest, trees
from upnotch.repo.artifacts import compiled_in_place
from upnotch.repo.git import Git
from upnotch.repo.revision import Revision
from upnotch.setup import builds, dotenv, drafts, foreign, layout, proposals
from upnotch.setup.costs import Costs
from upnotch.setup.detect import Author, Found

_ATTEMPTS = 4
_COMMAND_SECONDS = 20
_MOST_CARRIED_BYTES = 500 * 2**20
_MISSES_PRODUCT = re.compile(r"(?:Cannot find|No such file).*/(?:dist|build|lib|out)/[\w./-]+\.[cm]?js")


def try_out(git: Git, found: Found, author: Author | None, announce: Callable[[str], None]) -> None:
    """Complete `found`. A fault that an edit of the config may mend is only a warning, so that there is one to edit."""
    state, detected, warnings, notes = state_folder(git.root), found.config, found.warnings, list(found.notes)
    revision = Revision(git.head(), trees.with_files(git, "HEAD", drafts.present(git.root)))
    for _ in range(_ATTEMPTS):
        # What an earlier attempt dropped or noted may only have been for want of the files that are now carried.
        found.config, found.warnings, found.notes = copy.deepcopy(detected), list(warnings), list(notes)
        found.costs, found.outputs, failure, failed_command, is_unreached = None, [], None, "", False
        manifest.remove_folder(state / "init")
        unprepared = open_sides(state / "init", git, found.config, Transcript(state / "init.log", announce)).parent
        commands = Commands(unprepared.context, revision)
        side = prepare(unprepared, commands)
        try:
            with _scratch(side, revision, found) as side:
                if author and found.draft:  # a further attempt needs no new draft
                    replace_file(side.path / DRAFT, found.draft.encode())
                elif author:
                    found.draft, remarks = author(side, found)
                    notes += remarks
                    found.notes += remarks
                elif found.test_files:
                    found.draft, remarks = drafting.draft(side, found.test_files)
                    found.notes += remarks
                found.costs = _run_once(side, commands, found)
        except SideError as error:
            failure, failed_command = error.problem, error.command
            found.outputs.append(error.output)
        except UsageError as error:
            failure, is_unreached = error.message, isinstance(error, reach.NotReachedError)
        finally:
            output = "\n".join([*found.outputs, failure or ""])
            absent = advice.absent_files(side, output)
            remedy = (
                ""
                if is_unreached or not failure
                else reach.advice(side.context, commands) + advice.on_failure(side, output, failed_command)
            )
            manifest.remove_folder(state / "init")
        # A project that commits its products runs the old ones, and one that was never built has none to miss.
        needs_build = is_unreached or bool(failure and _MISSES_PRODUCT.search(output))
        if _add_build(git, detected, commands, absent, needs_build):
            continue
        if not _carry_more(git, detected, found, absent, bool(failure)):
            break
    missing = advice.missing_packages(side.context, output)
    if failure and missing and languages.kind_of(found.config).records_calls:
        raise UsageError(f"{failure}\n{missing} Then run `upnotch init` again.")
    if failure and (author or found.test_files) and not found.draft:
        raise UsageError(failure)
    if failure:
        found.warnings.append(f"`baseline` will refuse this as it is. {failure}{remedy}")
    elif missing:
        found.warnings.append(f"Some tests or benchmarks cannot run. {missing}")


def _add_build(git: Git, config: Config, commands: Commands, absent: list[str], needs_build: bool) -> bool:
    """Give the config the project's usual build, if the trial has missed its products. Return whether it did."""
    if config.gates.build or languages.kind_of(config).records_calls or not made.can_be_built(commands.editable):
        return False
    products = [path for path in absent if made.holds_product(git.root, path)]
    if needs_build:
        products.append("")
    config.gates.build = builds.first_recipe(git.root, commands.files, products)
    return bool(config.gates.build)


def _carry_more(git: Git, config: Config, found: Found, absent: list[str], has_failed: bool) -> bool:
    """Add to `carry` what the trial has missed. Return whether there was any."""
    before = config.carry
    patterns = dict.fromkeys([*before, *(layout.pattern(path) for path in absent if _may_carry(git, path))])
    # A library may read a variable that the project's own code never names.
    needed = [path for path in found.dotenv_files if has_failed or layout.pattern(path) in before]
    config.carry = dotenv.carry(list(patterns), found.secret_files, needed)
    return set(config.carry) != set(before)


def _may_carry(git: Git, path: str) -> bool:
    """Not settings, which may hold keys, nor what is too large to copy unasked."""
    place = git.root / path
    files = [file for file in (place, *place.rglob("*")) if file.is_file()]
    small = sum(file.stat().st_size for file in files) < _MOST_CARRIED_BYTES
    return small and not place.name.startswith(".") and not layout.is_by_product(path)


@contextlib.contextmanager
def _scratch(side: Side, revision: Revision, found: Found) -> Iterator[Side]:
    """HEAD, built. A guess that there is something to compile is withdrawn where that proves wrong."""
    gates = side.config.gates
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(holding(side, revision))
        except SideError as error:
            if gates.build != AUTO_BUILD or compiled_in_place(side.context.source, side.config):
                raise
            said = quote(error.message.partition("\n")[2].replace("  | ", ""), 3)
            found.warnings.append(f"The compiled parts do not build here, so what is measured runs without them.{said}")
            gates.build = ""
            stack.enter_context(holding(side, revision))
        found.natives = list(prove_build(side).facts.natives)
        if gates.build == AUTO_BUILD and not found.natives:
            gates.build = ""
        yield side


def _run_once(side: Side, commands: Commands, found: Found) -> Costs | None:
    config = found.config
    costs = Costs(build=0 if config.gates.build == AUTO_BUILD else side.transcript.longest_seconds().get("build", 0))
    if languages.kind_of(config).is_command:
        _run_command(side, commands, found, costs)
    else:
        with machine_lock(side.transcript):
            time_benchmarks = (
                proposals.time_benchmarks if languages.kind_of(config).records_calls else foreign.time_benchmarks
            )
            time_benchmarks(side, found, costs)
        if not languages.kind_of(config).records_calls:
            foreign.try_static_gates(side, found, costs)
        proposals.time_tests(side, found, costs)
    return costs if costs.focus else None


def _run_command(side: Side, commands: Commands, found: Found, costs: Costs) -> None:
    """Run the command and the gates, and prove as `baseline` will that they run the checkout's code."""
    compiling.check_steps(side, commands)
    files = reach.find_files(side, commands)
    side = side.with_timeout("measure", _COMMAND_SECONDS)
    with machine_lock(side.transcript), reach.watching(side, files) as (watched, by_measure):
        done = command.run(watched, fresh_seed())
    found.outputs.append(done.output)
    proof = reach.Reach(side, commands, files)
    if done.timed_out:
        proposals.allow_longer(found)
        found.warnings.append(
            f"The command takes over {_COMMAND_SECONDS} s, so it was not run to its end. "
            "`baseline` will say what a verdict costs."
        )
    elif done.ok:
        costs.focus = 2 * done.seconds
        found.warnings += proof.check_measure(by_measure, done)
    else:
        raise side.failed("measurement_failed", "The measured command", done)
    found.notes += compiling.remarks(side)
    foreign.try_static_gates(side, found, costs)
    with reach.watching(side, files) as (watched, by_tests):
        proposals.time_tests(watched, found, costs)
    if not costs.test_is_longer:
        found.warnings += proof.check_tests(by_tests)
