"""Proves the hold-out at the baseline: that it works, prints the measure's metric, and scores other data.

The hold-out is data that no experiment is tuned on. The files that `holdout.files` matches are *withheld* from every
command but its own. No message from here has its figure, since an agent may be the one who runs `baseline`.
"""

import contextlib
import dataclasses
import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from upnotch import languages
from upnotch.core.errors import UsageError
from upnotch.core.text import some
from upnotch.execution import opens
from upnotch.execution.context import Context
from upnotch.execution.errors import SideError
from upnotch.execution.side import Observer, Role, Side
from upnotch.judge.holdout_sides import holding_out, observe
from upnotch.judge.proof import duplicates, watching
from upnotch.judge.proof.commands import Commands
from upnotch.languages.source_files import Trait
from upnotch.measure import budget
from upnotch.measure.lock import machine_lock
from upnotch.repo import packages, withheld
from upnotch.repo.patterns import Patterns
from upnotch.repo.revision import Revision
from upnotch.verdict.facts import HoldoutFacts, Survey

# Two sets of data may well give the same value if it has no more significant digits than this, as 0.5 has.
_ROUND_DIGITS = 3


@dataclass
class Reads:
    """The files of a checkout that a command has opened."""

    paths: set[str] = field(default_factory=set)
    # Whether the system could watch every file. If not, more may have been opened.
    is_complete: bool = True


def files(context: Context, commands: Commands) -> list[str]:
    """Return the paths in the repository that are withheld, tracked or not."""
    return sorted(filter(context.paths().withheld, {*commands.files, *context.store.files()}))


def check_files(context: Context, commands: Commands) -> None:
    """Refuse `holdout.files` that match nothing, that are in scope, or that the measure names. Nothing runs."""
    config = context.config
    paths = files(context, commands)
    for pattern in config.holdout.files:
        alone = replace(config, holdout=replace(config.holdout, files=[pattern]))
        is_found = any(path in Patterns([pattern]) for path in paths) or withheld.outside(context.source.root, alone)
        if not is_found and not pattern.startswith("!"):
            raise UsageError(
                f"`holdout.files` has {pattern!r}, which matches no file. Correct `files` under [holdout]."
            )
    as_usual = languages.paths(replace(config, holdout=replace(config.holdout, files=[])))
    if in_scope := list(filter(as_usual.editable, paths)):
        raise UsageError(
            f"The hold-out's files are in the scope, which the agent edits: {some(in_scope)}. Narrow `scope`, or add "
            f"them to `frozen`: frozen = {json.dumps([*config.frozen, *config.holdout.files])}"
        )
    words = {word.strip("'\"").rpartition("=")[2].removeprefix("./") for word in config.measure.command.split()}
    if named := words.intersection(paths):
        raise UsageError(_measure_needs(sorted(named)))


def _measure_needs(paths: Collection[str]) -> str:
    return (
        f"The measure reads {some(paths)}, so the hold-out would be the tuning data. Give the measure data of its own, "
        "or take that from `files` under [holdout]."
    )


def advice(context: Context, commands: Commands, output: str) -> str:
    """Return what to say of a gate or a measure that has failed with this output, if it may miss a withheld file."""
    if not context.config.holdout.files:
        return ""
    paths = [*files(context, commands), *map(str, withheld.outside(context.source.root, context.config))]
    missed = [path for path in paths if PurePosixPath(path).name in output]
    cause = f"It needs {some(missed)}, which" if missed else "It may need a file that"
    return (
        f"\n{cause} only the hold-out's command gets. Data that another command reads is tuning data: give that "
        "command data of its own, or take the file from `files` under [holdout]."
    )


@contextlib.contextmanager
def reading(side: Side, commands: Commands) -> Iterator[tuple[Side, Reads]]:
    """Yield a copy of the side, and what its commands open in the checkout. Refuse a read of withheld files."""
    context = side.context
    reads = Reads()
    if not context.config.holdout.command:
        yield side, reads
        return
    given = [path for path in {*commands.files, *context.store.files()} if not packages.top(path)]
    # Without a sandbox, an absolute path leads to the user's own copy.
    is_exposed = not context.is_sandboxed and not context.sees_holdout
    originals = {context.source.root / path: path for path in files(context, commands) if is_exposed}
    # Each command is watched by itself, since upnotch reads the checkout's source between them.
    with contextlib.ExitStack() as stack:

        def start() -> None:
            stack.close()
            stack.enter_context(_noting(watching.places(side.path, given) | originals, reads))

        yield dataclasses.replace(side, observer=Observer(start, lambda _: stack.close())), reads
    if opened := reads.paths.intersection(originals.values()):
        raise UsageError(_measure_needs(sorted(opened)))


@contextlib.contextmanager
def _noting(places: dict[Path, str], reads: Reads) -> Iterator[None]:
    """Note which of these files are opened during the block, each by its path in the repository."""
    with opens.Watch(places) as watch:
        watch.start()
        yield
    reads.paths.update(places[file] for file in watch.opened())
    reads.is_complete &= watch.is_complete


def prove(side: Side, revision: Revision, commands: Commands, by_measure: Reads) -> HoldoutFacts:
    """Run the hold-out on the baseline, whose measure `side` has surveyed, and return its facts."""
    side.transcript.step("measuring the hold-out")
    try:
        try:
            return _prove(side, revision, commands, by_measure, HoldoutFacts())
        except SideError:
            if not (side.context.is_sandboxed and side.config.sandbox_write):
                raise
            return _prove(side, revision, commands, by_measure, HoldoutFacts(writes_outside=True))
    except SideError as error:
        (name,) = side.facts.survey.values
        raise UsageError(
            f"The hold-out gives no `{name}`. {error.problem}\nCorrect `command` under [holdout]. It has to print the "
            "same metric as the measure, and starts in a clean checkout, with nothing that the measure has written."
        ) from None


def _prove(main: Side, revision: Revision, commands: Commands, by_measure: Reads, facts: HoldoutFacts) -> HoldoutFacts:
    with holding_out(main, Role.BASELINE, revision, facts) as (side, revealed), machine_lock(main.transcript):
        duplicates.check(side.path, revealed, {*commands.files, *main.context.store.files()}, by_measure.paths)
        with reading(side, commands) as (watched, by_holdout):
            survey = languages.kind_of(side.config).measuring.survey(watched)
        _check_name(main.facts.survey, survey)
        seconds = side.transcript.longest_seconds()["measure"]
        side = side.with_facts(replace(side.facts, survey=survey))
        reads_own_files = bool(by_holdout.paths.intersection(revealed))
        # Files outside the repository are not watched.
        has_own_data = reads_own_files or bool(withheld.outside(main.context.source.root, main.config))
        equals_measure = not has_own_data and _gives_same_value(main, side, seconds)
        if equals_measure:
            _check_may_differ(main, survey, by_measure, by_holdout)
        return replace(
            facts,
            # Nothing of its output may be shown later.
            survey=replace(survey, warnings=[], errors=[]),
            seconds=seconds,
            machine=main.context.machine,
            scripts=_own_scripts(commands, by_measure, by_holdout),
            rewritten=side.checkout.tampered(new_files=False),
            is_sandboxed=main.context.is_sandboxed,
            skips_files=bool(revealed) and by_holdout.is_complete and not has_own_data,
            equals_measure=equals_measure,
        )


def _check_name(main: Survey, survey: Survey) -> None:
    (wanted,), (found,) = main.values, survey.values
    if wanted.lower() != found.lower():
        raise UsageError(
            f"The hold-out prints `{found}`, and the measure `{wanted}`. Have `command` under [holdout] print "
            f"`{wanted}` too, or set a `pattern` under [measure] that reads both."
        )


def _gives_same_value(main: Side, side: Side, seconds: float) -> bool:
    """Whether the hold-out gives the measure's value. A noisy one that is cheap runs under a seed of the measure's."""
    ours, theirs = side.facts.survey, main.facts.survey
    ((name, value),), ((main_name, main_value),) = ours.values.items(), theirs.values.items()
    if name in ours.exact or main_name in theirs.exact:
        return name in ours.exact and main_name in theirs.exact and value == main_value
    if seconds > budget.LONG_SECONDS or languages.nature_of(main.config, theirs) == "time":
        return False
    # `all` stops at the first difference, so a sound hold-out costs one run.
    return all(observe(side, run.seed).values[name] == run.values[main_name] for run in theirs.observations)


def _check_may_differ(main: Side, survey: Survey, by_measure: Reads, by_holdout: Reads) -> None:
    """Refuse a hold-out that has given the measure's value, unless that may well be chance.

    An untrained model scores 0.5 on any data. Then the verdicts show whether the two go on to agree.
    """
    ((name, value),) = survey.values.items()
    is_round = name in survey.exact and float(f"{value:.{_ROUND_DIGITS}g}") == value
    cases, main_cases = survey.observations[0].cases, main.facts.survey.observations[0].cases
    if cases and main_cases and cases != main_cases and name in survey.exact:
        return
    data, main_data = (
        {path for path in reads.paths if not path.endswith(languages.suffixes())} for reads in (by_holdout, by_measure)
    )
    has_more_signs = bool(data or cases or main.config.holdout.files)
    if data <= main_data and (has_more_signs or not is_round):
        raise UsageError(
            "The hold-out gives the very value that the measure gives, and reads no data of its own, so it scores the "
            "tuning data. Set `command` under [holdout] to one that scores other data."
        )


def _own_scripts(commands: Commands, by_measure: Reads, by_holdout: Reads) -> list[str]:
    """Return the files in scope that the hold-out uses and the measure does not. An edit could only flatter it."""
    config, editable = commands.config, set(commands.editable)
    own, shared = (set(languages.scripts(table.command, editable)) for table in (config.holdout, config.measure))
    # A measure that opens none of the work runs what a build has made of it, and the hold-out may build that itself.
    if by_measure.is_complete and by_measure.paths & editable:
        built = languages.suffixes(Trait.COMPILED, Trait.HEADER, Trait.BUNDLED)
        own |= {path for path in by_holdout.paths & editable if not path.endswith(built)}
    return sorted(own - shared - by_measure.paths)


def warnings(facts: HoldoutFacts | None, context: Context) -> list[str]:
    """Return what `baseline` says of a hold-out that has passed."""
    if not facts:
        return []
    said = [f"An agent could read the hold-out's data: {way}." for way in facts.exposures(context.config)]
    if facts.scripts:
        said.append(f"Only the hold-out uses {some(facts.scripts)}, so edits there are ignored.")
    if facts.equals_measure:
        said.append(
            "The hold-out gives the measure's own value, and counts as unchecked for as long as it does. "
            "See that `command` under [holdout] scores other data."
        )
    return said
