"""Settles the judge and the scope for `init --verify`, or refuses and proposes a `--scope`. Nothing is run.

The scope is the patterns of the files that experiments may edit. The judge is frozen, even where it lies in the scope.
A folder's path ends with a slash.
"""

import shlex
from collections.abc import Sequence

from upnotch import languages
from upnotch.core.config import Config
from upnotch.core.errors import UsageError
from upnotch.core.text import some
from upnotch.languages import layout, scoping
from upnotch.languages.detection import Project, Roles
from upnotch.languages.source_files import Trait
from upnotch.repo.patterns import Patterns
from upnotch.setup.roles import names, references, sorting, statements
from upnotch.setup.roles.references import Files
from upnotch.setup.roles.sorting import Evidence, Lean, Sorter

# A refusal proposes at most this many files.
_MOST_PROPOSED = 4


def find(files: Files) -> Roles:
    """Return the roles of the project's files under the flags of `init`."""
    options = files.project.options
    chosen = {glob.removeprefix("./").removeprefix("/") for glob in options.scope} & set(files)
    evidence = Evidence(files, statements.read(files), chosen, options.metric or "")
    sorter = Sorter(references.started_by(options.command, files), evidence)
    editable = _editable(files.project, files)
    work, notes = _given_work(sorter, editable) if options.scope else _found_work(sorter, evidence, editable)
    judge = [path for path in sorter.having(Lean.JUDGE, Lean.SEEMS_JUDGE, Lean.UNCLEAR) if path not in work]
    judge += _of_other_commands(evidence, {*work, *sorter.having(Lean.WORK)})
    judge += [path for path in evidence.statements.read_only if _is_within(path, work) and path not in chosen]
    judge = [path for path in dict.fromkeys(judge) if not _may_stay_open(path, sorter, files.project)]
    # A folder cannot be frozen as a whole if some of the work is in it.
    judge = [file for path in judge for file in _without(path, [*work, *chosen], files)]
    scope = list(options.scope) or [layout.pattern(path) for path in work]
    own_work = [*chosen, *(path for path in sorter.leans if not _is_within(path, judge))]
    return Roles(judge, scope, list(sorter.leans), own_work, _holdout_data(evidence, sorter), notes=notes)


def _holdout_data(evidence: Evidence, tuning: Sorter) -> list[str]:
    """Return the data that the hold-out's command names, and the measured command does not."""
    files = evidence.files
    held = Sorter(references.started_by(files.project.options.holdout or "", files), evidence)
    data = (path for path in held.having(Lean.JUDGE, Lean.SEEMS_JUDGE) if not files.is_code(path))
    shared = list(tuning.leans)
    return [path for path in data if path not in shared and not any(_is_within(used, [path]) for used in shared)]


def _editable(project: Project, files: Files) -> list[str]:
    """Return the files that could be work: those in the user's scope, or in any, that are not always frozen."""
    scope = list(project.options.scope)
    paths = project.paths(Config(scope=scope or ["*"], unfreeze=scoping.named_tests(project)))
    return [path for path in files if paths.editable(path) and (scope or not names.is_document(path))]


def _is_within(path: str, places: Sequence[str]) -> bool:
    return any(path == place or (place.endswith("/") and path.startswith(place)) for place in places)


def _without(path: str, work: Sequence[str], files: Files) -> list[str]:
    if not path.endswith("/") or not any(_is_within(place, [path]) for place in work):
        return [path]
    return [file for file in files.below(path) if not _is_within(file, work)]


def _may_stay_open(path: str, sorter: Sorter, project: Project) -> bool:
    """Whether this is one of the tests that --scope asks to have edited, and no script that counts them."""
    is_started = path in sorter.scripts or (path in project.tracked and path.endswith(languages.suffixes(Trait.GLUE)))
    return path in Patterns(scoping.named_tests(project)) and not is_started


def _given_work(sorter: Sorter, editable: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the files of the user's scope that are work, and any notes. Doubt is settled as the user has asked."""
    for frozen_leans in ([Lean.JUDGE, Lean.SEEMS_JUDGE], [Lean.JUDGE]):
        frozen = sorter.having(*frozen_leans)
        work = [path for path in editable if not _is_within(path, frozen)]
        if any(not names.is_document(path) for path in work):
            return work, []
    if not editable:
        return [], []
    return list(editable), [
        f"{some(editable)} is all that --scope holds, so experiments may edit it although it scores."
    ]


def _found_work(sorter: Sorter, evidence: Evidence, editable: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the files and folders to put in scope, and any notes."""

    def can_be_work(path: str) -> bool:
        return any(_is_within(file, [path]) for file in editable)

    stated = evidence.statements.editable
    if given := [path for path in stated if can_be_work(path) and sorter.leans.get(path) is not Lean.JUDGE]:
        return given, [f"The scope is what {stated[given[0]]} says may be edited."]
    used = list(filter(can_be_work, sorter.having(Lean.WORK)))
    unclear = list(filter(can_be_work, sorter.having(Lean.UNCLEAR)))
    if used:
        used += [path for path in unclear if path in sorter.used_by(used)]
        return _places(used, sorter, evidence, editable), _on_frozen_training(sorter)
    seeming = list(filter(can_be_work, sorter.having(Lean.SEEMS_JUDGE)))
    # Of files that use each other, only the one at the top has to be accounted for.
    tops = [path for path in unclear if path not in sorter.used_by(unclear)]
    if len(tops) == 1:
        return unclear, _on_frozen_training(sorter)
    if not unclear and (sources := _unused_sources(sorter, evidence, editable)):
        return sources, []
    # A script that trains and scores cannot be told apart from its helpers.
    if not unclear and len(seeming) == 1 and not _on_frozen_training(sorter):
        sorter.leans[seeming[0]] = Lean.WORK
        return _places(seeming, sorter, evidence, editable), []
    raise _cannot_tell(sorter, unclear or seeming, editable)


def _places(used: Sequence[str], sorter: Sorter, evidence: Evidence, editable: Sequence[str]) -> list[str]:
    """Widen the work that the command uses to whole folders, so that experiments may add files there."""
    places = [path if sorting.is_aside(path) else path.partition("/")[0] + "/" for path in used]
    # No import shows what a compiler or a bundler takes in.
    is_built = any(path.endswith(languages.suffixes(Trait.COMPILED)) for path in (*used, *sorter.scripts))
    if is_built or not sorter.scripts:
        places += _unused_sources(sorter, evidence, editable, loose=is_built)
    return sorted(set(places))


def _unused_sources(sorter: Sorter, evidence: Evidence, editable: Sequence[str], loose: bool = True) -> list[str]:
    """Return the top folders and files with source code that a tool may take in, though nothing names it.

    `loose` allows files at the root. Beside a script, they count only if they are compiled: it would have imported any
    other.
    """

    def may_be_work(path: str) -> bool:
        if path in sorter.leans or evidence.stated(path) or not path.endswith(languages.suffixes()):
            return False
        if "/" in path:
            return not sorting.is_aside(path)
        is_taken_in = not sorter.scripts or path.endswith(languages.suffixes(Trait.COMPILED, Trait.HEADER))
        is_program = path.endswith(languages.program_suffixes())
        return loose and is_taken_in and is_program and not (names.says_judge(path) or path.startswith("."))

    sources = filter(may_be_work, editable)
    return sorted({path.partition("/")[0] + "/" if "/" in path else path for path in sources})


def _on_frozen_training(sorter: Sorter) -> list[str]:
    """Return a note on each script that is frozen although its name is that of work."""
    return [
        f"{path} prints the number and nothing else scores, so it is frozen. To let experiments edit it, name it "
        "with --scope."
        for path in sorter.scripts
        if names.says_work(path) and sorter.leans[path] is Lean.JUDGE
    ]


def _of_other_commands(evidence: Evidence, work: set[str]) -> list[str]:
    """Return the judge's part of the test gate and of the hold-out's command. Both also run the work."""
    options = evidence.files.project.options
    judge = []
    for command in filter(None, (options.guard, options.holdout)):
        started = references.started_by(command, evidence.files)
        own = [*started.launchers, *started.scripts]
        for path in Sorter(started, evidence).having(Lean.JUDGE, Lean.SEEMS_JUDGE):
            is_source = evidence.files.is_code(path) and not sorting.is_aside(path)
            if path not in work and (path in own or not is_source):
                judge.append(path)
    return judge


def _cannot_tell(sorter: Sorter, doubtful: Sequence[str], editable: Sequence[str]) -> UsageError:
    scripts = [path for path in sorter.having(Lean.JUDGE) if path in sorter.scripts] or sorter.having(Lean.JUDGE)[:1]
    trains = [path for path in scripts if names.says_work(path)]
    unused = [path for path in editable if path not in sorter.leans and not path.startswith(".")]
    unused = [path for path in unused if sorting.lean_of_data(path) is not Lean.JUDGE]
    proposed = trains or doubtful or list(filter(names.says_work, unused)) or unused or scripts
    if not proposed:
        return UsageError(scoping.NO_SOURCE)
    flags = " ".join(f"--scope {shlex.quote(layout.pattern(path))}" for path in proposed[:_MOST_PROPOSED])
    if proposed in (trains, scripts):
        return UsageError(
            f"`init` cannot tell the judge from the work: {some(proposed)} does the work and scores it too. Move the "
            f"scoring into a file of its own, such as evaluate{_suffix(proposed[0])}, which is then frozen. Or pass "
            f"`{flags}`, and experiments may edit the scoring as well."
        )
    cause = f"nothing shows which of {some(proposed)} is to be improved, and which only scores"
    if not doubtful:
        cause = "the command names no file that is to be improved"
    return UsageError(
        f"`init` cannot tell the judge from the work: {cause}. Name the work, as in `{flags}`, and leave out "
        "whatever scores. The rest is frozen."
    )


def _suffix(path: str) -> str:
    return path.rpartition("/")[2].removeprefix(names.stem(path))
