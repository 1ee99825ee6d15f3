"""Chooses a layout, has `init --verify` work out a config for its command, and adds what else the layout knows.

The user's flags win over the layout. Where they ask for another measure, the layout's files are still left alone.
"""

import contextlib
import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from upnotch.core.config import Config
from upnotch.core.errors import UsageError
from upnotch.core.text import count, one_line, some
from upnotch.languages import layout as paths
from upnotch.languages.detection import Detection, InitOptions, Project, with_gates, with_measure
from upnotch.repo.git import Git
from upnotch.setup.detect import describe_project, detect
from upnotch.setup.layouts import boundaries, inheritance, search
from upnotch.setup.layouts.base import Layout
from upnotch.setup.layouts.search import Found

# These flags describe a printed number, so they need --verify or a layout.
FLAGS_FOR_VERIFY = ("metric", "pattern", "higher", "lower", "holdout", "timeout")


def detect_with_layouts(git: Git, options: InitOptions) -> tuple[InitOptions, Detection]:
    """Return the options as a layout completes them, and the detection for those."""
    project = describe_project(git, options)
    around = search.around(project)
    if options.command or options.kind or options.new_file:
        return _for_given_measure(project, around)
    found = around[:1] or _first_of_each_folder(search.below(project))
    if not found:
        _refuse_flags_for_verify(options)
        return options, detect(git, options)
    benchmarks = _benchmarks(project)
    try:
        chosen = _the_only_one(project, found, has_benchmarks=bool(benchmarks))
        layout = chosen.tool.read(chosen.folder)
    except UsageError as error:
        if not benchmarks or _flags_for_verify(options):
            raise
        detection = _sparing(project, detect(git, options), _readable(around))
        return options, replace(detection, notes=[*detection.notes, error.message])
    options, detection = _take_over(project, chosen, layout, _readable(around[1:]))
    if benchmarks:
        kind = benchmarks.config.measure.kind
        note = f"There are {kind} benchmarks too: `upnotch init --force --kind {kind}` takes those."
        detection = replace(detection, notes=[*detection.notes, note])
    return options, detection


def _for_given_measure(project: Project, around: Sequence[Found]) -> tuple[InitOptions, Detection]:
    """Take over the layout whose script --verify names, if there is one."""
    options = project.options
    words = {os.path.normpath(word) for word in re.findall(r"[\w./-]+", options.verify or "")}
    nearby = [*around, *search.below(project)] if options.verify else around
    for found in nearby:
        prefix = found.folder.prefix
        # The command may change to the layout's folder first.
        named = words | ({prefix + word for word in words} if prefix[:-1] in words else set())
        if found in around or any(path.startswith(prefix) for path in named):
            for layout in _readable([found]):
                if named.intersection(layout.entry_points):
                    return _take_over(project, found, layout, _readable(around))
    if not options.verify:
        _refuse_flags_for_verify(options)
    return options, _sparing(project, detect(project.git, options), _readable(around))


def _flags_for_verify(options: InitOptions) -> list[str]:
    return [flag for flag in FLAGS_FOR_VERIFY if getattr(options, flag)]


def _refuse_flags_for_verify(options: InitOptions) -> None:
    if flags := [flag for flag in _flags_for_verify(options) if not (flag == "timeout" and options.from_script)]:
        raise UsageError(f"--{flags[0]} goes with a command that prints a number. Add `--verify CMD`.")


def _first_of_each_folder(found: Sequence[Found]) -> list[Found]:
    return list({each.folder.prefix: each for each in reversed(found)}.values())[::-1]


def _readable(found: Sequence[Found]) -> list[Layout]:
    """Read layouts that the user has not asked for, and that therefore may not stop `init`."""
    layouts = []
    for tool, folder in found:
        with contextlib.suppress(UsageError):
            layouts.append(tool.read(folder))
    return layouts


def _benchmarks(project: Project) -> Detection | None:
    try:
        return detect(project.git, InitOptions(python=project.options.python, folder=project.options.folder))
    except UsageError:
        return None


def _the_only_one(project: Project, found: Sequence[Found], has_benchmarks: bool) -> Found:
    """Refuse to choose among several layouts, or to prefer an example to the project's own benchmarks."""
    prefixes = [each.folder.prefix for each in found]
    is_aside = f"{prefixes[0]}any" in paths.SIDELINES and not project.start.startswith(prefixes[0])
    if len(found) > 1 or (is_aside and has_benchmarks):
        tools = some(dict.fromkeys(each.tool.NAME for each in found))
        raise UsageError(f"{tools} is set up in {some(prefixes)}. Run `upnotch init` in the folder that you want.")
    return found[0]


def _take_over(
    project: Project, found: Found, layout: Layout, others: Sequence[Layout]
) -> tuple[InitOptions, Detection]:
    given = project.options
    options = _completed(project, layout)
    new_files = {path: text for path, text in layout.new_files.items() if path in options.command}
    with _written_for_now(project.root, new_files):
        detection = detect(project.git, options)
    config = boundaries.with_judge(project, detection.config, layout)
    config = _with_settings(config, layout, others, given)
    detection = replace(
        detection,
        config=config,
        notes=[*_notes(found, layout), *detection.notes],
        new_files=new_files,
        remedy=layout.remedy,
        inherited=inheritance.instructions(found.tool.NAME, layout),
        lesson=inheritance.lesson(found.tool.NAME, layout),
    )
    if not (layout.uses_project_tests or options.guard):
        detection = replace(detection, config=with_gates(config, test=""), fallback_tests=(), quick_tests=())
        detection = replace(detection, find_quick_tests=None)
    return options, _sparing(project, detection, [layout, *others])


def _completed(project: Project, layout: Layout) -> InitOptions:
    """Return the user's flags, with those that are missing taken from the layout."""
    given = project.options
    is_their_metric = _is_their_metric(given, layout)
    direction = layout.direction if is_their_metric and not (given.higher or given.lower) else None
    return replace(
        given,
        verify=given.verify or layout.command,
        metric=given.metric or (None if given.pattern else layout.metric or None),
        higher=given.higher or direction == "higher",
        lower=given.lower or direction == "lower",
        guard=given.guard or layout.test or None,
        goal=given.goal or (one_line(layout.goal) if is_their_metric else "") or None,
        scope=given.scope or boundaries.scope(project, layout),
    )


def _is_their_metric(given: InitOptions, layout: Layout) -> bool:
    return not given.metric or given.metric == layout.metric


@contextlib.contextmanager
def _written_for_now(root: Path, texts: Mapping[str, str]) -> Iterator[None]:
    """Have these files exist while the command is examined. `init` writes them for good only when it succeeds."""
    missing = [path for path in texts if not os.path.lexists(root / path)]
    try:
        for path in missing:
            (root / path).write_text(texts[path], encoding="utf-8")
        yield
    finally:
        for path in missing:
            (root / path).unlink(missing_ok=True)


def _with_settings(config: Config, layout: Layout, others: Sequence[Layout], given: InitOptions) -> Config:
    """Add the settings for which `init` has no flag. A layout that this one wraps needs its data and its time too."""
    layouts = [layout, *others]
    readable = [*config.sandbox_read, *(path for each in layouts for path in each.sandbox_read)]
    config = replace(config, sandbox_read=list(dict.fromkeys(readable)), scope_markers=list(layout.scope_markers))
    seconds = max(each.timeout_seconds for each in layouts)
    if seconds > config.timeout_seconds and not given.timeout:
        config = replace(config, timeout=f"{math.ceil(seconds / 60)}m")
    if layout.nature and _is_their_metric(given, layout):
        config = with_measure(config, nature=layout.nature)
    return config


def _sparing(project: Project, detection: Detection, layouts: Sequence[Layout]) -> Detection:
    if not layouts:
        return detection
    return replace(detection, config=boundaries.sparing(project, detection.config, layouts))


def _notes(found: Found, layout: Layout) -> list[str]:
    """Say what was taken over."""
    taken = [path for path, text in layout.instructions.items() if text.strip()]
    if layout.past_results:
        taken.append(f"{count(len(layout.past_results), 'past result')} from {layout.log}")
    place = f" in {found.folder.prefix}" if found.folder.prefix else ""
    with_what = f", with {some(taken)}" if taken else ""
    return [f"Took over the set-up for {found.tool.NAME}{place}{with_what}. Its files stay as they are.", *layout.notes]
