"""The layout of OpenEvolve: a program, an evaluator with `evaluate(program_path)`, and perhaps a config in YAML.

OpenEvolve is given these three on its command line, so their names are only a custom. The evaluator has no command of
its own, and gets the one in `runner.py`.
"""

import json
import re
import shlex
from pathlib import Path
from typing import Any

import yaml

from upnotch.core.config import RUNNER_FILE, parse_duration
from upnotch.core.errors import UsageError
from upnotch.core.text import one_line, some
from upnotch.repo import blocks
from upnotch.repo.patterns import Patterns, literal
from upnotch.setup.layouts import past_results, runner
from upnotch.setup.layouts.base import Folder, Layout, PastResult

NAME = "OpenEvolve"
MARKS = r"(?!test_|upnotch_)[^/]*eval[^/]*\.py"

_MARKERS = ("EVOLVE-BLOCK-START", "EVOLVE-BLOCK-END")
_EVALUATE = re.compile(r"^(?:(?:async )?def evaluate\(|evaluate\s*=|from \S+ import .*\bevaluate\b)", re.MULTILINE)
_USUAL_EVALUATOR = "evaluator.py"
_USUAL_PROGRAM = re.compile(r"init(?:ial)?_(?:program|prompt|content)\w*\.(?!ya?ml$|json$|md$)\w+")
# These are results or documents, though they have the markers too.
_NOT_A_PROGRAM = re.compile(r"best|^evaluat|\.(?:ya?ml|jsonl?|md|log|html|ipynb|bak|orig)$")
_LARGEST_PROGRAM_BYTES = 2**20
_CONFIG_KEYS = re.compile(r"^(?:llm|prompt|evaluator|max_iterations):", re.MULTILINE)
_OUTPUT = "openevolve_output"
_DEFAULT_TIMEOUT_SECONDS = 300
# The runner may evaluate twice, and needs a moment to start.
_EVALUATIONS_PER_RUN = 3
_SPEED = re.compile(r"speed_?up|throughput", re.IGNORECASE)


def is_in(folder: Folder) -> bool:
    return bool(_evaluators(folder) and _programs(folder))


def read(folder: Folder) -> Layout:
    evaluator = _choose(folder, _evaluators(folder), "evaluator")
    program = _choose(folder, _programs(folder), "program")
    config_name, settings, notes = _settings(folder)
    source = folder.read(evaluator)
    given = folder.options.timeout
    timeout = parse_duration(given) if given else _setting(settings, "evaluator", "timeout")
    timeout = int(timeout) if isinstance(timeout, str) and timeout.isdecimal() else timeout
    seconds = timeout if isinstance(timeout, int | float) and timeout > 0 else _DEFAULT_TIMEOUT_SECONDS
    features = _setting(settings, "database", "feature_dimensions")
    # Only those matter that the evaluator returns itself.
    unscored = [str(name) for name in features if str(name) in source] if isinstance(features, list) else []
    results, log_notes = _past_results(folder, unscored)
    arguments = [RUNNER_FILE, folder.path(program), folder.path(evaluator), f"--timeout={seconds:g}"]
    # An evaluator that spells out its own folder expects to be started from the root.
    if folder.prefix and not re.search(rf"""["'](?:\./)?{re.escape(folder.prefix[:-1])}["'/]""", source):
        arguments.append(f"--folder={folder.prefix[:-1]}")
    if runner.SCORE not in source:
        arguments += [f"--feature={name}" for name in unscored]
    if runner.SCORE not in source and not folder.options.metric:
        notes.append(
            f"{folder.path(evaluator)} has no `{runner.SCORE}`, so the score is the mean of its numbers, but for any "
            "time that it took. `--metric NAME` takes one of them."
        )
    return Layout(
        command=f"{folder.interpreter} {shlex.join(arguments)}",
        entry_points=[RUNNER_FILE, folder.path(evaluator)],
        judge=[RUNNER_FILE, folder.path(evaluator)],
        their_files=[literal(folder.path(name)) for name in (_OUTPUT, *_config_names(folder))],
        metric=runner.SCORE,
        direction="higher",
        # The name `combined_score` does not show that it is a speed. Any other nature is inferred at the baseline.
        nature="time" if _SPEED.search(source) else None,
        goal=f"Raise the score that {folder.path(evaluator)} gives to {folder.path(program)}",
        uses_project_tests=False,
        scope=[literal(folder.path(program))],
        scope_markers=_MARKERS if blocks.has_blocks(folder.read(program), _MARKERS) else (),
        timeout_seconds=_EVALUATIONS_PER_RUN * seconds if timeout else 0,
        new_files={RUNNER_FILE: Path(runner.__file__).read_text(encoding="utf-8")},
        instructions={folder.path(config_name): _system_message(folder, settings)},
        past_results=results,
        log=folder.path(_OUTPUT),
        notes=[*notes, *log_notes],
    )


def _evaluators(folder: Folder) -> list[str]:
    names = [name for name in folder.names() if re.fullmatch(MARKS, name)]
    found = [name for name in names if _EVALUATE.search(folder.read(name))]
    if _USUAL_EVALUATOR in found:
        return [_USUAL_EVALUATOR]
    return [name for name in found if "evaluator" in name] or found


def _programs(folder: Folder) -> list[str]:
    """Return the files that may be the program: those that --scope names, or else those with the usual name."""
    place = folder.root / folder.prefix
    names = [name for name in folder.names() if (place / name).stat().st_size < _LARGEST_PROGRAM_BYTES]
    usual = list(filter(_USUAL_PROGRAM.fullmatch, names))
    marked = [
        name for name in names if not _NOT_A_PROGRAM.search(name) and blocks.has_blocks(folder.read(name), _MARKERS)
    ]
    wanted = Patterns(glob.removeprefix("./") for glob in folder.options.scope)
    named = [name for name in names if folder.path(name) in wanted]
    if len(named) == 1 and (usual or marked):
        return named
    return [name for name in usual if name.startswith("initial_program.")] or usual or marked


def _choose(folder: Folder, names: list[str], role: str) -> str:
    if len(names) == 1:
        return names[0]
    paths = [folder.path(name) for name in names]
    remedy = f"Name one, as in `--scope {paths[0]}`" if role == "program" else f"Name the one in use {_USUAL_EVALUATOR}"
    raise UsageError(f"Each of {some(paths)} could be {NAME}'s {role}. {remedy}.")


def _config_names(folder: Folder) -> list[str]:
    """Return the folder's configs for OpenEvolve, the usual one first."""
    names = [name for name in folder.names() if name.endswith((".yaml", ".yml"))]
    configs = [name for name in names if _CONFIG_KEYS.search(folder.read(name))]
    return sorted(configs, key=lambda name: Path(name).stem != "config")


def _settings(folder: Folder) -> tuple[str, Any, list[str]]:
    """Return the name and the content of the config, and notes."""
    name, *others = _config_names(folder) or [""]
    try:
        settings = yaml.safe_load(folder.read(name))
    except yaml.YAMLError as error:
        # The error's own text quotes the line, which may hold a key.
        mark = getattr(error, "problem_mark", None)
        where = f" in line {mark.line + 1}" if mark else ""
        raise UsageError(f"{folder.path(name)} is not valid YAML{where}. Correct it, or move it aside.") from None
    notes = [f"The instructions and the time limit are those of {name}, and not of {some(others)}."] if others else []
    return name, settings, notes


def _setting(settings: Any, table: str, key: str) -> Any:
    inner = settings.get(table) if isinstance(settings, dict) else None
    return inner.get(key) if isinstance(inner, dict) else None


def _system_message(folder: Folder, settings: Any) -> str:
    """Return the instructions for the model. The setting may also be the name of a template."""
    messages = (_setting(settings, table, "system_message") for table in ("prompt", "llm"))
    message = str(next(filter(None, messages), "system_message"))
    if not re.fullmatch(r"\w+", message):
        return message
    templates = str(_setting(settings, "prompt", "template_dir") or "").removeprefix(folder.prefix)
    return folder.read(f"{templates}/{message}.txt") if templates and not re.match(r"/|.*\.\.", templates) else ""


def _past_results(folder: Folder, unscored: list[str]) -> tuple[list[PastResult], list[str]]:
    """Return the best program of each checkpoint where that has changed, and a note on the best of all."""
    place = folder.root / folder.prefix
    output = place / _OUTPUT
    checkpoints = output.glob("checkpoints/checkpoint_*/best_program_info.json")
    infos = [*sorted(checkpoints, key=lambda file: (len(str(file)), file)), *output.glob("best/best_program_info.json")]
    best_by_score: dict[float, PastResult] = {}
    notes = []
    for file in infos:
        name = str(file.relative_to(place))
        try:
            info = json.loads(folder.read(name))
            score = runner.score_of(info["metrics"], unscored)
        except (ValueError, LookupError, TypeError, AttributeError):
            notes.append(f"{folder.path(name)} could not be read, and did not come along.")
            continue
        programs = [path.relative_to(folder.root) for path in file.parent.glob("best_program.*")]
        where = str(programs[0]) if programs else f"iteration {one_line(str(info.get('iteration')))}"
        best_by_score[score] = past_results.result(f"the best program so far, {where}", "keep", score)
        if programs and file.parent.name == "best":
            notes.append(
                f"{NAME} reports {score:.7g} for {where}. To have that judged, copy its marked code into the "
                "program after `baseline`, and run `upnotch try`."
            )
    return list(best_by_score.values()), notes
