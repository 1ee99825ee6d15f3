"""The layout of karpathy/autoresearch and its forks.

train.py is the work, prepare.py has the data and the evaluation, program.md instructs the agent, and results.tsv is the
log. Forks rename the scripts and the metric, so what program.md says comes first.
"""

import csv
import math
import os
import re
import shutil
from pathlib import Path

from upnotch.core.config import Direction
from upnotch.languages import layout
from upnotch.repo.artifacts import environments
from upnotch.repo.patterns import Patterns, literal
from upnotch.setup import files
from upnotch.setup.layouts import commands, documents, file_lists, past_results
from upnotch.setup.layouts.base import Folder, Layout, PastResult
from upnotch.verdict.metric_names import topic_of

NAME = "karpathy/autoresearch"
_WORK = "train.py"
_JUDGE = "prepare.py"
_PROGRAM = "program.md"
_RESULTS = "results.tsv"
_METRIC = "val_bpb"
MARKS = "|".join(map(re.escape, (_PROGRAM, _JUDGE)))

# Instructions with several of these words are for a loop of experiments.
_LOOP_WORD = re.compile(r"experiment|baseline|revert|discard|metric|hypothesis|autoresearch")
_FEWEST_LOOP_WORDS = 3
# This matches the label of a printed value, as in `f"val_loss : {loss}"`, also after another one in its line.
_PRINTED_LABEL = re.compile(r"""(?:["'`|,]\s*|\\n|\s\s)(?:METRIC )?([A-Za-z]\w*) *[:=] *(?:[{%$]|["'] ?[,+])""")
_PRINTING = re.compile(r"print|console\.log|\b(?:echo|puts|cat)\b", re.IGNORECASE)
_PYTHON_FILE = re.compile(r"(?<![\w./])\w[\w/-]*\.py\b")
_GREPPED_METRIC = re.compile(r"""grep\s+(?:-\w+\s+)*["']\^?\(?([\w./@]+)""")
_GOAL = re.compile(r"\b(?:lowest|highest|m(?:in|ax)imi[sz]e)\s+(?:the\s+)?[`*]*(\w+)", re.IGNORECASE)
_LAUNCHER = re.compile(r"(?<!\S)(?:uv run(?: --?[\w-]+)*(?: python3?)?|python3?)(?= \S+\.py| -[um])")
_BUDGET = re.compile(r"^\w*TIME_BUDGET\w*\s*(?::\s*\w+\s*)?=[^\d#\n]*(\d[\d_]*(?:\s*\*\s*\d+)*)", re.MULTILINE)
_LIMIT_MINUTES = re.compile(r"(?:exceeds|takes (?:over|\w+ than)|kill if\s*>?)\s*(\d+)\s*min", re.IGNORECASE)
# This matches ".cache/NAME", also where the code joins it from two strings.
_CACHE = re.compile(r"""\.cache(?:/|["']\s*[,/]\s*["'])(\w[\w.-]*)""")
_DATA_VARIABLE = re.compile(r"""(?:environ(?:\.get)?|getenv)[(\[]["'](?!XDG_|HF_)(\w*(?:CACHE|DATA)\w*)""")
# The sandbox has its own rules for these, of which the first holds a token.
_SHARED_CACHES = ("huggingface", "uv", "pip", "torch")
# A run takes its budget, and then some for starting, compiling and evaluating.
_BUDGETS_PER_RUN = 3
_OWN_HEADER = "iteration\tcommit\tmetric\tdelta\t"
_DESCRIPTION_COLUMNS = ("description", "desc", "notes", "note", "change", "idea", "hypothesis")
_STATUS_COLUMNS = ("decision", "outcome", "verdict")


def is_in(folder: Folder) -> bool:
    program = _program(folder)
    if folder.has(_WORK) and folder.has(_JUDGE):
        return _WORK in program or bool(_BUDGET.search(folder.read(_JUDGE))) or _METRIC in folder.read(_WORK)
    is_a_loop = _RESULTS in program or len(set(_LOOP_WORD.findall(program.lower()))) >= _FEWEST_LOOP_WORDS
    return bool(commands.logged(folder, program) or (is_a_loop and commands.usual(folder, program, _JUDGE)))


def read(folder: Folder) -> Layout:
    program = _program(folder)
    command = commands.logged(folder, program) or commands.usual(folder, program, _JUDGE) or f"uv run {_WORK}"
    scripts = commands.scripts(folder, command)
    scope, off_limits = _scope(folder, program)
    # A script that is run is the judge, unless it is the work. With no scope to go by, `init` has yet to find that out.
    may_judge = [*scripts, _JUDGE] if scope else [_JUDGE]
    judge = [name for name in dict.fromkeys(may_judge) if folder.path(name) not in Patterns(scope)]
    code = "\n".join(map(folder.read, dict.fromkeys([_JUDGE, *scripts])))
    stated_metric = _metric(folder, program, code)
    metric = stated_metric or _most_mentioned(program, f"{code}\n{_named_code(folder, program)}")
    is_guessed = metric and not (stated_metric or folder.options.metric or folder.options.pattern)
    on_metric = [f"`{metric}` is the printed number that {_PROGRAM} names most. `--metric NAME` takes another."]
    results, log_notes = _past_results(folder, metric)
    caches, on_data = _caches(folder, code)
    command, on_environment = _runnable(folder, command)
    return Layout(
        command=layout.inside(folder.prefix, command),
        entry_points=[folder.path(name) for name in scripts],
        judge=[folder.path(name) for name in judge if folder.has(name)],
        their_files=[literal(folder.path(name)) for name in ([_PROGRAM] if program else []) + [_RESULTS, "run.log"]],
        metric=metric,
        direction=_direction(metric, program, results),
        # A fork without the training script may measure anything, such as a time.
        nature="estimate" if _WORK in scripts and folder.has(_JUDGE) else None,
        uses_project_tests=not folder.prefix,
        scope=scope,
        off_limits=off_limits,
        sandbox_read=caches,
        timeout_seconds=_timeout_seconds(program, code),
        instructions={folder.path(_PROGRAM): program},
        past_results=results,
        log=folder.path(_RESULTS),
        notes=[*on_metric, *log_notes] if is_guessed else log_notes,
        remedy=" ".join([*on_environment, *on_data]),
    )


def _program(folder: Folder) -> str:
    text = folder.read(_PROGRAM)
    return "" if files.is_own_program(text) else text


def _scope(folder: Folder, program: str) -> tuple[list[str], list[str]]:
    """Return the patterns for the work, and for what is off limits."""
    allowed, forbidden = file_lists.read(folder, program)
    # The original calls every file that the agent should read "in scope".
    not_the_work = {*forbidden, *(literal(folder.path(name)) for name in (_JUDGE, "README.md"))}
    scope = [pattern for pattern in allowed if pattern not in not_the_work]
    work = literal(folder.path(_WORK))
    if not scope and folder.has(_WORK) and work not in forbidden:
        scope = [work]
    return scope, forbidden


def _runnable(folder: Folder, command: str) -> tuple[str, list[str]]:
    """Return the command as it can run here, and a remedy if uv's environment is missing.

    No checkout may fill an environment, so `uv run` needs one that is there already.
    """
    place = folder.root / folder.prefix
    uses_uv = "uv run " in command and folder.has("uv.lock")
    has_environment = bool(environments(place))
    if uses_uv and has_environment and shutil.which("uv") and not folder.options.python:
        return command, []
    interpreter = folder.interpreter
    notes = []
    if uses_uv and not has_environment and not folder.options.python:
        notes.append(
            f"uv has made no environment yet, so the command uses `{interpreter}`. If that lacks the project's "
            "packages, run `uv sync`, and then `upnotch init` again."
        )
    return _LAUNCHER.sub(lambda _: interpreter, command), notes


def _metric(folder: Folder, program: str, code: str) -> str:
    """Return the first name that the files give to the metric and that the scripts have too, or else an empty name."""
    columns = folder.read(_RESULTS).partition("\n")[0].split("\t")
    logged = columns[1:2] if columns[0].strip().lower() == "commit" else []
    # In "get the lowest validation loss" the word after "lowest" is no name, though the code may well have it.
    goals = [name for name in _GOAL.findall(program) if re.search(rf"""["'`]{name}\s*[:=]""", code)]
    grepped = _GREPPED_METRIC.findall(program)
    primary, _ = documents.primary_metric(program, []) or ("", "")
    names = [*goals, *filter(None, [primary]), *grepped, *map(str.strip, logged), _METRIC]
    # The line may also be printed by a module that the scripts import, or by a task's script.
    unconfirmed = [*grepped, *(name for name in _GOAL.findall(program) if "_" in name)]
    return next((name for name in names if re.search(rf"\b{re.escape(name)}\b", code)), next(iter(unconfirmed), ""))


def _named_code(folder: Folder, program: str) -> str:
    """Return the text of the Python files that the instructions name, one of which may print the number."""
    return "\n".join(map(folder.read, filter(folder.has, dict.fromkeys(_PYTHON_FILE.findall(program)))))


def _most_mentioned(program: str, code: str) -> str:
    """Return the one of the printed labels that the instructions speak of most."""
    printing = "\n".join(line for line in code.splitlines() if _PRINTING.search(line))
    # Only a name such as "score" or "rmse" counts, since a script also prints its settings.
    labels = {label for label in _PRINTED_LABEL.findall(printing) if topic_of([label], "")}
    return commands.most_frequent({label: len(re.findall(rf"\b{label}\b(?!\.\w)", program)) for label in labels})


def _direction(metric: str, program: str, results: list[PastResult]) -> Direction | None:
    if metric == _METRIC:
        return "lower"
    stated = documents.direction_of(metric, program) if metric else None
    return stated or past_results.direction(results)


def _timeout_seconds(program: str, code: str) -> float:
    budgets = [math.prod(int(factor) for factor in budget.split("*")) for budget in _BUDGET.findall(code)]
    limits = [60 * int(minutes) for minutes in _LIMIT_MINUTES.findall(program)]
    return max([0, *limits, *(_BUDGETS_PER_RUN * budget for budget in budgets)])


def _caches(folder: Folder, code: str) -> tuple[list[str], list[str]]:
    """Return the folders in ~/.cache that the scripts name, and a remedy if the data has not been prepared."""
    names = [name.rstrip(".") for name in _CACHE.findall(code)]
    named = [f"~/.cache/{name}" for name in dict.fromkeys(names) if name not in _SHARED_CACHES]
    present = [cache for cache in named if Path(cache).expanduser().is_dir()]
    # A variable may move the data elsewhere.
    present += [place for name in _DATA_VARIABLE.findall(code) if os.path.isdir(place := os.environ.get(name, ""))]
    if present or not named or not folder.has(_JUDGE):
        return present, []
    return [], [f"There is no {named[0]} yet. Run {folder.path(_JUDGE)} first."]


def _past_results(folder: Folder, metric: str) -> tuple[list[PastResult], list[str]]:
    """Return the rows of results.tsv, and a note on those that cannot be read."""
    text = folder.read(_RESULTS)
    if text.startswith(_OWN_HEADER):
        return [], []
    rows = [(number, _cells(line)) for number, line in enumerate(text.split("\n"), 1) if line.strip("\t,; ")]
    header_row = next((row for row in rows if "status" in _column_names(row[1])), None)
    header = _column_names(header_row[1]) if header_row else []
    columns = header or ["commit", metric.lower(), "memory_gb", "status", "description"]
    results, damaged = [], []
    for number, cells in rows:
        row = dict(zip(columns, cells, strict=False))
        if header_row and (number <= header_row[0] or _column_names(cells) == header):
            continue
        if not re.fullmatch(r"[^\W\d][\w -]*", row.get("status", "")):
            damaged.append(number)
            continue
        # Where no column has a usual name, the description is still the last.
        last = "" if columns[len(row) - 1] == "status" else cells[-1]
        description = next((row[name] for name in _DESCRIPTION_COLUMNS if name in row), last)
        results.append(past_results.result(description, row["status"], row.get(metric.lower())))
    return results, past_results.note_on_damage(folder.path(_RESULTS), damaged)


def _column_names(cells: list[str]) -> list[str]:
    names = ["_".join(cell.lower().split()) for cell in cells]
    return names if "status" in names else ["status" if name in _STATUS_COLUMNS else name for name in names]


def _cells(line: str) -> list[str]:
    """Split a row at its tabs, or at what an agent or a spreadsheet has put in their place."""
    line = line.replace("\\t", "\t") if "\t" not in line else line
    if "\t" not in line and re.match(r"\S+ {2,}", line):
        return re.split(r" {2,}", line.strip())
    separator = "\t" if "\t" in line else max(",;", key=line.count)
    return [cell.strip() for cell in next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator))]
