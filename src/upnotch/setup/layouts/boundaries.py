"""Draws the lines around a layout's files: what is in scope, what is frozen, and what is left alone."""

import os
import posixpath
import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from upnotch import languages
from upnotch.core.config import Config
from upnotch.languages import layout as paths
from upnotch.languages.detection import Project
from upnotch.repo.patterns import Patterns, literal
from upnotch.setup import files
from upnotch.setup.layouts.base import Layout
from upnotch.setup.roles import names

# upnotch's files get these names where the usual ones are taken.
_OWN_PROGRAM = "program.upnotch.md"
_OWN_RESULTS = "results.upnotch.tsv"
_OWN_LOG = "run.upnotch.log"
_HARNESS_NAME = re.compile(r"bench|eval|scor|measure|check|metric|harness|grade|judge|autoresearch", re.IGNORECASE)

# Such a metric measures the tests, so they are its work.
_ON_TESTS = re.compile(r"(?:^|_)(?:cov|coverage|(?:un)?covered|mutation|mutants)(?:_|$)", re.IGNORECASE)


def scope(project: Project, layout: Layout) -> list[str]:
    """Return the layout's scope, without what judges.

    The other tools let an agent edit its own benchmark and tests, so people list those beside the work. Tests stay only
    where they are all the work there is, or where the metric is their coverage. A tool's settings then judge.
    """
    theirs = Patterns([*layout.their_files, *map(paths.pattern, layout.judge)])
    is_harness = _harness(project, layout).__contains__
    tests = Patterns(project.test_patterns)
    is_locked = project.paths(Config()).locked

    def may_be_work(path: str) -> bool:
        # Documents are listed for notes, and no experiment may edit a list of dependencies.
        return not (path.endswith(".md") or is_locked(path))

    matches = {pattern: _matching(project, pattern) or [pattern.lstrip("/")] for pattern in layout.scope}
    chosen = [pattern for pattern, matched in matches.items() if not all(path in theirs for path in matched)]
    measures_tests = _ON_TESTS.search(project.options.metric or layout.metric)
    for is_judge in (is_harness, names.is_tools_config if measures_tests else tests.__contains__):
        work = [pattern for pattern in chosen if not all(map(is_judge, matches[pattern]))]
        has_other_work = any(may_be_work(path) for pattern in work for path in matches[pattern])
        chosen = work if has_other_work or (work and is_judge is is_harness) else chosen
    return _as_written(chosen)


def _harness(project: Project, layout: Layout) -> list[str]:
    """Return the programs with a harness's name that the layout's scripts name, as a file or as a Python module."""
    scripts = "\n".join(project.read(path) for path in layout.judge if (project.root / path).is_file())

    def is_named(path: str) -> bool:
        module = re.escape(posixpath.basename(path).removesuffix(".py"))
        as_module = re.search(rf"""-m["', ]+(?:\w+\.)*{module}\b(?!\.)""", scripts)
        return posixpath.basename(path) in scripts or bool(as_module)

    programs = (path for path in project.tracked if path.endswith(languages.suffixes()))
    return [path for path in programs if _HARNESS_NAME.search(posixpath.basename(path)) and is_named(path)]


def with_judge(project: Project, config: Config, layout: Layout) -> Config:
    """Return the config with the layout's judge frozen and carried, and without what is off limits."""
    named = {glob.removeprefix("./").removeprefix("/") for glob in project.options.scope}
    # A folder in the scope may hold the program that prints the metric.
    printers = [path for path in _harness(project, layout) if "METRIC " in project.read(path)]
    printers = [path for path in printers if paths.pattern(path) not in config.scope]
    judge = [paths.pattern(path) for path in (*layout.judge, *printers) if path not in named]
    # `baseline` commits the files that `init` writes.
    written = set(map(paths.pattern, layout.new_files))
    untracked_judge = [path for path in layout.judge if path not in project.tracked and (project.root / path).exists()]
    carry = [*config.carry, *_as_written(layout.carry), *map(paths.pattern, untracked_judge)]
    return replace(
        config,
        scope=[*config.scope, *([] if project.options.scope else _exceptions(project, config, layout))],
        frozen=_unique([*config.frozen, *judge]),
        carry=[pattern for pattern in _unique(carry) if pattern not in written],
    )


def _exceptions(project: Project, config: Config, layout: Layout) -> list[str]:
    """Return the patterns that take what is off limits out of the scope.

    In "src/a.py is in scope, and src/ is off limits" the narrower entry is meant, so it comes last.
    """
    entries = {pattern: set(_matching(project, pattern)) for pattern in config.scope}
    editable = set(project.editable(config))
    exceptions, narrower = [], []
    for pattern in layout.off_limits:
        forbidden = set(_matching(project, pattern))
        inside = [entry for entry, matched in entries.items() if matched and matched <= forbidden]
        # Only what the layout itself allows can win. The rest of the scope is `init`'s own proposal.
        stated = inside if layout.scope else []
        spared = {path for entry in stated for path in entries[entry]}
        if forbidden & editable - spared and editable - forbidden | spared:
            exceptions.append(f"!{pattern}")
            narrower += stated
    return [*exceptions, *_unique(narrower)]


def sparing(project: Project, config: Config, layouts: Sequence[Layout]) -> Config:
    """Return the config under which upnotch neither writes, judges nor rolls back any of the layouts' own files."""
    their_files = _unique(pattern for layout in layouts for pattern in layout.their_files)
    theirs = Patterns(their_files)
    # A tracked script is frozen instead, so that `baseline` refuses to measure another version than the user sees.
    scripts = [path for path in project.tracked if path in theirs and path.endswith(languages.suffixes())]
    scripts = [path for path in scripts if not any(path.startswith(f"{layout.log}/") for layout in layouts)]
    named = {glob.removeprefix("./").removeprefix("/") for glob in project.options.scope}
    config = replace(
        config,
        leave_alone=[*their_files, *(f"!{literal(path)}" for path in scripts)],
        frozen=_unique([*config.frozen, *(paths.pattern(path) for path in scripts if path not in named)]),
    )
    is_users_program = (project.root / config.program).is_file() and not files.is_own_program(
        project.read(config.program)
    )
    return replace(
        config,
        program=_OWN_PROGRAM if config.program in theirs or is_users_program else config.program,
        results=_OWN_RESULTS if config.results in theirs or config.results in project.tracked else config.results,
        log=_OWN_LOG if config.log in theirs or os.path.lexists(project.root / config.log) else config.log,
    )


def _matching(project: Project, pattern: str) -> list[str]:
    return list(filter(Patterns([pattern]).__contains__, project.tracked))


def _as_written(patterns: Iterable[str]) -> list[str]:
    """Drop the leading slash where a person would."""
    return [re.sub(r"^/(?=\w)", "", pattern) for pattern in patterns]


def _unique(patterns: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(patterns))
