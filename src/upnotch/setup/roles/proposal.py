"""Settles the judge and the scope for `init --verify`, or refuses and proposes a `--scope`. Nothing is run.

The scope is the patterns of the files that experiments may edit. The judge is frozen, even where it lies in the scope.
A folder's path ends with a slash.
"""

import dataclasses
import posixpath
import shlex
from collections.abc import Collection, Sequence

from upnotch import languages
from upnotch.core.config import Config
from upnotch.core.errors import UsageError
from upnotch.core.text import some
from upnotch.languages import layout, scoping
from upnotch.languages.detection import Project, Roles
from upnotch.languages.source_files import Trait
from upnotch.repo.patterns import Patterns
from upnotch.setup.roles import names, references, sorting, statements
from upnotch.setup.roles.references import Files, folder_of
from upnotch.setup.roles.sorting import Evidence, Lean, Sorter
from upnotch.setup.roles.statements import Statements


def find(files: Files) -> Roles:
    """Return the roles of the project's files under the flags of `init`."""
    options = files.project.options
    chosen = {glob.removeprefix("./").removeprefix("/") for glob in options.scope} & set(files)
    started = references.started_by(options.command, files)
    evidence = Evidence(files, Statements({}, {}), chosen, options.metric or "")
    # A first pass finds the files that the command uses, which tells what in the documents is about it.
    evidence = dataclasses.replace(evidence, statements=statements.read(files, Sorter(started, evidence).leans))
    sorter = Sorter(started, evidence)
    editable = _editable(files.project, files)
    work, notes = _given_work(sorter, files, editable) if options.scope else _found_work(sorter, evidence, editable)
    _settle(sorter, set(work))
    judge = sorter.having(Lean.JUDGE, Lean.SEEMS_JUDGE, Lean.UNCLEAR)
    judge += _of_other_commands(evidence, {*chosen, *sorter.having(Lean.WORK)})
    judge += [path for path in evidence.statements.read_only if _is_within(path, work) and path not in chosen]
    judge = _tidied(judge, {*work, *chosen}, sorter, files)
    scope = list(options.scope) or layout.anchored(map(layout.pattern, work), files)
    frozen = set(judge)
    own_work = [*chosen, *(path for path in sorter.leans if not _is_within(path, frozen))]
    return Roles(judge, scope, list(sorter.leans), own_work, _holdout_data(evidence, sorter), notes=notes)


def _settle(sorter: Sorter, work: Collection[str]) -> None:
    """Give each used file its last word. What a script uses directly, and no experiment may edit, counts as judge."""
    beside_scripts = {path for path in sorter.used_by(sorter.scripts) if sorter.is_aside(path)}
    for path in sorter.leans:
        if path in work:
            sorter.leans[path] = Lean.WORK
        elif path in beside_scripts and not _is_within(path, work) and not path.endswith("/"):
            sorter.leans[path] = Lean.JUDGE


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


def _with_folders(path: str) -> list[str]:
    """Return the path and the folders above it, but for the root."""
    return [path, *(path[: place + 1] for place, character in enumerate(path[:-1]) if character == "/")]


def _is_within(path: str, places: Collection[str]) -> bool:
    return any(place in places for place in _with_folders(path))


def _tidied(judge: Sequence[str], work: Collection[str], sorter: Sorter, files: Files) -> list[str]:
    """Return the judge with each file in it once, and without what may not be frozen."""
    # The tests that --scope names are to be edited, but for a script that counts them.
    open_tests = Patterns(scoping.named_tests(files.project))
    # An edit of a locked file is refused, which freezing it would soften.
    is_locked = files.project.paths(Config()).locked
    kept = [path for path in judge if not is_locked(path) and (path in sorter.started or path not in open_tests)]
    holding_work = {place for path in work for place in _with_folders(path)}
    places = dict.fromkeys(kept)
    # A folder cannot be frozen as a whole if some of the work is in it.
    for folder in [path for path in kept if path.endswith("/") and path in holding_work]:
        places.pop(folder, None)
        places |= dict.fromkeys(file for file in files.below(folder) if file not in work)
    return [path for path in places if path in sorter.started or not _is_within(folder_of(path), places)]


def _given_work(sorter: Sorter, files: Files, editable: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the files of the user's scope that are work, and any notes. Doubt is settled as the user has asked."""
    judge, seeming = set(sorter.having(Lean.JUDGE)), set(sorter.having(Lean.SEEMS_JUDGE))
    used = set(sorter.having(Lean.WORK))
    if not any(_is_within(path, used) for path in editable):
        seeming = {path for path in seeming if path in sorter.scripts or not files.is_code(path)}
    for frozen in (judge | seeming, judge):
        work = [path for path in editable if not _is_within(path, frozen)]
        if any(not names.is_document(path) for path in work):
            return work, []
    note = f"{some(editable)} is all that --scope holds, so experiments may edit it although it scores."
    return list(editable), [note] if editable else []


def _found_work(sorter: Sorter, evidence: Evidence, editable: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the files and folders to put in scope, and any notes."""
    can_be_work = {place for path in editable for place in _with_folders(path)}.__contains__
    if given := list(filter(can_be_work, _stated_work(sorter, evidence))):
        return given, [f"The scope is what {evidence.statements.editable[given[0]]} says may be edited."]
    used, unclear, seeming = (
        list(filter(can_be_work, sorter.having(lean))) for lean in (Lean.WORK, Lean.UNCLEAR, Lean.SEEMS_JUDGE)
    )
    notes = _on_frozen_training(sorter)
    # Of files that use each other, only the one at the top has to be accounted for.
    if not used and len(set(unclear) - sorter.used_by(unclear)) == 1:
        used = unclear
    if not (used or unclear):
        modules = (path for path in seeming if path.endswith(languages.program_suffixes()))
        used = [path for path in modules if path not in sorter.scripts and not sorter.is_aside(path)]
    if not (used or unclear) and (sources := _unused_sources(sorter, evidence, editable)):
        return sources, notes
    # A script that trains and scores cannot be told apart from its helpers.
    if not (used or unclear or notes) and len(seeming) == 1 and not names.says_data(seeming[0]):
        used = seeming
    if not used:
        doubtful = unclear or [path for path in seeming if not names.says_data(path)]
        raise _cannot_tell(sorter, doubtful, [path for path in editable if not evidence.stated(path)])
    sorter.leans |= dict.fromkeys(used, Lean.WORK)
    return _places(used, sorter, evidence, editable), notes


def _stated_work(sorter: Sorter, evidence: Evidence) -> list[str]:
    """Return what the documents give to the agent. Refuse if that takes in the scoring."""
    stated = [path for path in evidence.statements.editable if sorter.leans.get(path) is not Lean.JUDGE]
    used = [path for path in stated if path in sorter.leans]
    is_all_code = all(path in stated for path in sorter.leans if evidence.files.is_code(path))
    starts_only_work = sorter.started and all(path in stated for path in sorter.started)
    if starts_only_work and (is_all_code or any(map(names.says_judge, used))):
        raise _scores_itself(used)
    # An agent's notes are no work.
    return [path for path in stated if path in used or not (used and path.endswith(".md"))]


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
        if path in sorter.leans or not path.endswith(languages.suffixes()):
            return False
        if _is_within(path, evidence.statements.read_only):
            return False
        if "/" in path:
            return not sorting.is_aside(path)
        is_taken_in = not sorter.scripts or path.endswith(languages.suffixes(Trait.COMPILED, Trait.HEADER))
        is_program = path.endswith(languages.program_suffixes())
        return loose and is_taken_in and is_program and not (names.says_judge(path) or names.is_tools_config(path))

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
    # A script that uses nothing but its data and its problem does the work itself.
    uses_code = any(path.endswith(languages.suffixes()) for path in sorter.having(Lean.SEEMS_JUDGE))
    alone = [path for path in scripts if uses_code and not names.says_judge(path)]
    proposed = trains or doubtful or alone or list(filter(names.says_work, unused)) or unused or scripts
    if not proposed:
        return UsageError(scoping.NO_SOURCE)
    if proposed in (trains, scripts):
        return _scores_itself(proposed)
    cause = f"nothing shows what in {some(proposed)} is to be improved, and what only scores"
    if not doubtful:
        cause = f"the command names no file to improve, such as {some(proposed)}"
    return UsageError(
        f"`init` cannot tell the judge from the work: {cause}. Name the work, as in `{_flags(proposed[:1])}`, with one "
        "--scope for each part of it. Leave out whatever scores."
    )


def _scores_itself(paths: Sequence[str]) -> UsageError:
    return UsageError(
        f"`init` cannot tell the judge from the work: the work in {some(paths)} scores itself. Move the scoring into "
        f"a file of its own, such as evaluate{posixpath.splitext(paths[0])[1]}, which is then frozen. Or pass "
        f"`{_flags(paths)}`, and experiments may edit the scoring as well."
    )


def _flags(paths: Sequence[str]) -> str:
    return " ".join(f"--scope {shlex.quote(layout.pattern(path))}" for path in paths)
