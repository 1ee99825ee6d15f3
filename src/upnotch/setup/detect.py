"""Works out a config from the repository and the flags of `init`, without running any of the project.

This is the first stage of `init`, and the languages do most of it. In the config, the kind is the way to measure, the
scope is what experiments may edit, and the gates are commands that a change has to pass. `carry` lists the ignored
files that upnotch's checkouts need.
"""

import functools
from collections.abc import Sequence

from msgspec.structs import replace

from upnotch import languages
from upnotch.core.config import RUNNER_FILE, Config, Holdout, Measure
from upnotch.core.errors import UsageError
from upnotch.core.text import some
from upnotch.languages import carrying, layout, loose_tests, scoping, source_files
from upnotch.languages.base import Language
from upnotch.languages.detection import Detection, InitOptions, Project, Roles, with_gates, with_measure
from upnotch.measure.budget import LONG_SECONDS
from upnotch.repo.git import Git
from upnotch.repo.patterns import Patterns
from upnotch.setup import builds, drafts, metric_config, project_language
from upnotch.setup.roles import command, proposal
from upnotch.setup.trial.metric import with_room_for


def describe_project(git: Git, options: InitOptions) -> Project:
    """Return the repository as the languages get to see it.

    `start` is the folder in which `init` was started. `drafts` are the benchmark files that an earlier `init` wrote.
    """
    return Project(
        git=git,
        # A dict serves as a set that keeps its order.
        tracked=dict.fromkeys(path for path in git.files(git.head()) if (git.root / path).is_file()),
        start=f"{options.folder}/".removeprefix("./"),
        options=options,
        drafts=drafts.present(git.root),
        test_patterns=languages.test_patterns(),
        path_rules=languages.path_rules,
        sources=languages.sources(),
        interpreters=languages.interpreters(),
    )


def detect(git: Git, options: InitOptions) -> Detection:
    """Return a config for the command that the options name, or else for the project's benchmarks."""
    project = describe_project(git, options)
    if options.command:
        return loose_tests.frozen(project, _for_command(project))
    detection = _find_benchmarks(project)
    # A complete detection is one in which the language has followed the flags itself.
    return loose_tests.frozen(project, detection if detection.is_complete else _following_options(project, detection))


def _for_command(project: Project) -> Detection:
    """Return the config for --time or --verify. Each language may add what its own sources call for."""
    roles = None
    if project.options.verify:
        project, config, roles = with_roles(project)
    else:
        propose_scope = functools.partial(layout.source_scope, suffixes=project.suffixes())
        # The empty list says that there are no benchmark files. `propose_scope` is used unless the user gave --scope.
        config = scoping.with_scope(project, _command_config(project.options), [], propose_scope)
    sources = project.editable(config)
    config = with_gates(config, build=builds.for_command(project.root, config, project.tracked, sources))
    # `ideas` is the file of hints for the agent that suits most of these sources.
    detection = Detection(config, ideas=source_files.ideas_for(project.sources, sources), roles=roles)
    for language in languages.every():
        detection = language.complete_command(project, detection)
    return replace(detection, config=scoping.with_carried_files(project, detection.config))


def with_roles(project: Project) -> tuple[Project, Config, Roles]:
    """For --verify: return the project with commands that a checkout can start, its config, and its files' roles."""
    project = replace(project, options=command.with_interpreters(project))
    files = command.files_for(project)
    roles = proposal.find(files)
    config = scoping.with_scope(project, _command_config(project.options), [], lambda _: list(roles.scope), roles.judge)
    config = replace(config, frozen=layout.anchored(config.frozen, files))
    # `baseline` commits the runner that `init` writes.
    uncommitted = [path for path in command.uncommitted_judge(roles, files) if path != RUNNER_FILE]
    data = [path for path in command.ignored_data(roles.used, files) if carrying.may_carry(project.root, path)]
    notes = list(roles.notes)
    if uncommitted:
        notes.append(f"git does not track {some(uncommitted)}, so `carry` gives that to the checkouts.")
    budget = command.stated_budget(roles.used, files)
    if budget > LONG_SECONDS:
        command.check_one_metric(roles.used, files)
    config = replace(with_room_for(config, budget), carry=layout.grouped_patterns([*uncommitted, *data]))
    roles = replace(roles, budget_seconds=budget, has_own_timeout=bool(project.options.timeout), notes=notes)
    return project, config, roles


def _command_config(options: InitOptions) -> Config:
    """Return a config with the measure and the goal that the options ask for, and with everything in scope.

    --time names a command that upnotch times. --verify names one that prints a number, the metric.
    """
    kind = languages.command_kind(is_timed=bool(options.time))
    config = Config(scope=["*"], measure=Measure(kind=kind.name, command=options.command))
    config = replace(config, timeout=options.timeout or config.timeout)
    if options.time:
        return replace(config, goal=options.goal or f"Make `{options.time}` faster")
    direction = "higher" if options.higher else "lower"
    return replace(
        with_measure(config, metric=options.metric or "", pattern=options.pattern or "", direction=direction),
        goal=options.goal or metric_config.goal(options.metric or "", options.higher),
        holdout=Holdout(command=options.holdout or ""),
        results="autoresearch-results.tsv",
        rollback="revert",
    )


def _find_benchmarks(project: Project) -> Detection:
    """Ask the languages for benchmarks below the folder where `init` was started, or else anywhere."""
    wanted_kind = project.options.kind
    asked = [
        language
        for language in languages.every()
        if not wanted_kind or any(kind.name == wanted_kind for kind in language.kinds)
    ]
    if project.options.from_tests:
        asked = [language for language in asked if language.file_from_tests == project.options.new_file]
    # The benchmarks of a language that `is_asked_first` are taken even where another language has more.
    for language in asked:
        if language.is_asked_first and (detection := language.detect(project)):
            return detection
    others = [language for language in asked if not language.is_asked_first]
    # The empty string is the root. `dict.fromkeys` keeps it from being searched twice.
    for start in dict.fromkeys([project.start, ""]):
        if detection := _with_most_benchmarks(replace(project, start=start), others):
            return detection
    if wanted_kind:
        raise UsageError(f"No {wanted_kind} benchmarks were found. Commit them, or leave out --kind.")
    raise UsageError(project_language.without_benchmarks(project))


def _with_most_benchmarks(project: Project, asked: Sequence[Language]) -> Detection | None:
    """Return the detection with the most benchmark files, with a note on each other language that has some."""
    # Of two languages with as many benchmark files, the one with the lower `tie_rank` wins.
    ranked = sorted(asked, key=lambda language: language.tie_rank)
    detections = list(filter(None, (language.detect(project) for language in ranked)))
    if not detections:
        return None
    best, *others = sorted(detections, key=lambda detection: len(detection.benchmark_files), reverse=True)
    other_kinds = [other.config.measure.kind for other in others]
    notes = [
        f"There are {kind} benchmarks too: `upnotch init --force --kind {kind}` takes those." for kind in other_kinds
    ]
    notes += project_language.note_on_main_language(project, [detection.config for detection in detections])
    return replace(best, notes=[*best.notes, *notes])


def _following_options(project: Project, detection: Detection) -> Detection:
    """Put the user's --scope, --guard and --goal in the place of what was detected, and add the files to carry."""
    options, config = project.options, detection.config
    scope = list(options.scope) or config.scope
    if not scope:
        raise UsageError(scoping.NO_SOURCE)
    config = replace(config, scope=scope, goal=options.goal or "Make the benchmarks faster")
    # These patterns match the files that git ignores in the scope and among the tests.
    ignored = carrying.patterns(project, Patterns([*scope, *project.test_patterns]))
    # node_modules is not added here. A language that needs it has put it into `config.carry` itself.
    carry = [*config.carry, *(pattern for pattern in ignored if pattern != carrying.NODE_MODULES)]
    config = replace(config, carry=list(dict.fromkeys(carry)))
    ideas = detection.ideas or source_files.ideas_for(project.sources, project.editable(config))
    if not options.guard:
        return replace(detection, config=config, ideas=ideas)
    # --guard is the user's test command. The scripts that it runs are frozen, so that no experiment can change them.
    frozen = [*config.frozen, *map(layout.pattern, project.scripts(options.guard))]
    config = replace(with_gates(config, test=options.guard), frozen=frozen)
    # The language's other test commands are dropped, since the user has named the test gate.
    return replace(detection, config=config, ideas=ideas, fallback_tests=(), quick_tests=(), find_quick_tests=None)
