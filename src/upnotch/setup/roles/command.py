"""Makes the command of `init --verify` fit to run in a clean checkout, and reads how long it means to take.

A checkout has only what is committed, and the untracked files that the config's `carry` names.
"""

import os
import posixpath
import re
import shlex
from collections.abc import Iterable
from difflib import get_close_matches

from msgspec.structs import replace

from upnotch import languages
from upnotch.core.config import RUNNER_FILE
from upnotch.core.errors import UsageError
from upnotch.core.text import some
from upnotch.execution import shell
from upnotch.languages import layout, products
from upnotch.languages.detection import InitOptions, Project, Roles
from upnotch.repo import trees
from upnotch.repo.patterns import Patterns
from upnotch.setup.roles import names, references, statements
from upnotch.setup.roles.references import Files

_EXECUTABLE = "100755"
# This matches a constant such as `TIME_BUDGET = 300` or `MAX_WALLCLOCK_SECONDS: int = 600`.
_BUDGET_CONSTANT = re.compile(
    r"^\s*(?:\w+\s+)?(?:\w*(?:TIME_BUDGET|TIME_LIMIT)(?:_S|_SECS?|_SECONDS)?|\w*(?:BUDGET|TRAIN|MAX)\w*_SECONDS)"
    r"(?:: \w+)?\s*=\s*(?P<number>\d+(?:\.\d+)?)(?:\s*\*\s*(?P<factor>\d+))?",
    re.MULTILINE | re.IGNORECASE,
)
# This matches words such as "time budget of 5 minutes".
_BUDGET_WORDS = re.compile(r"budget\W+(?:of |is )?(?P<number>\d+)[ -](?P<unit>sec|min|hour)", re.IGNORECASE)
_PRINTS = re.compile(r"^\s*(?:\w+\.)*(?:print|echo|log|puts)", re.IGNORECASE)
_MOST_LABELS = 12
_UNIT_SECONDS = {"sec": 1, "min": 60, "hour": 3600}


def with_interpreters(project: Project) -> InitOptions:
    """Return the options, with commands that can be started from the root of a checkout."""
    options = project.options
    commands = {"verify": options.verify, "guard": options.guard, "holdout": options.holdout}
    return replace(
        options, **{flag: line and _runnable(_from_root(line, project), project) for flag, line in commands.items()}
    )


def files_for(project: Project) -> Files:
    """Return the project's files, once it is clear that the commands' scripts are among them."""
    options, files = project.options, Files(project)
    if options.holdout and options.holdout.split() == options.command.split():
        raise UsageError(
            "--holdout is the command of --verify, so the hold-out would be the tuning data. Give it a command that "
            "scores other data, or leave it out."
        )
    for command in filter(None, (options.verify, options.guard, options.holdout)):
        _add_ignored_scripts(command, files)
        _check_exists(command, files)
    return files


def _from_root(command: str, project: Project) -> str:
    """Have the command change to the folder where `init` was started, if it names files there and none at the root."""
    words = [shell.unquoted(word) for step in shell.steps(command) for word in step.words if re.search(r"\w\.\w", word)]
    is_there = any(os.path.isfile(project.root / project.start / word) for word in words if word[0] != "/")
    is_at_root = any(os.path.isfile(project.root / word) for word in words if word[0] != "/")
    changes_folder = any(step.program == "cd" for step in shell.steps(command))
    return layout.inside(project.start, command) if is_there and not (is_at_root or changes_folder) else command


def _runnable(command: str, project: Project) -> str:
    """Return the command, with an interpreter before each script that a checkout could not start by its name."""
    for step in shell.steps(command):
        word = step.words[0] if step.words else ""
        path = posixpath.normpath(shell.unquoted(word))
        if path.startswith(("/", "..")) or not (project.root / path).is_file():
            continue
        entry = project.git.files(project.git.head()).get(path)
        is_executable = entry.mode == _EXECUTABLE if entry else os.access(project.root / path, os.X_OK)
        # A name with neither a slash nor a suffix is that of a program on the PATH.
        if ("/" in word and is_executable) or not re.search("[/.]", word):
            continue
        first_line = project.read(path).partition("\n")[0].strip()
        interpreter = re.sub(r"^#!\s*(?:\S*/env\s+(?:-S\s+)?)?", "", first_line) if first_line[:2] == "#!" else ""
        if interpreter := interpreter or ("sh" if path.endswith(".sh") else ""):
            # The word counts only where a step starts with it.
            place = re.search(rf"(?:^|[;&|(])\s*(?:\w+=\S*\s+)*(?={re.escape(word)}(?![^\s;&|]))", command)
            command = f"{command[: place.end()]}{interpreter} {command[place.end() :]}" if place else command
    return command


def _add_ignored_scripts(command: str, files: Files) -> None:
    """Have the scripts that the command names count as the project's files, even if git ignores them."""
    for step in shell.steps(command):
        for path in (posixpath.normpath(shell.unquoted(word)) for word in step.words):
            is_script = path.endswith(languages.suffixes()) and not path.startswith(("/", ".."))
            if is_script and (files.project.root / path).is_file() and not products.is_product_argument(path):
                files.paths.setdefault(path)


def _check_exists(command: str, files: Files) -> None:
    """Refuse a command whose first step starts a script that is not there, which is a slip of the fingers as a rule."""
    steps = shell.steps(command)
    words = [shell.unquoted(word) for word in steps[0].words] if steps else []
    # `init` itself writes the runner.
    sources = [word.removeprefix("./") for word in words if word.endswith(languages.suffixes()) and word != RUNNER_FILE]
    for path in languages.scripts(shlex.join(words), sources):
        if (files.project.root / path).exists() or re.search(r"[$*~]", path) or products.is_product_argument(path):
            continue
        similar = [file for file in files if file.endswith(f"/{path}")] or get_close_matches(path, list(files), n=1)
        hint = f" Did you mean {similar[0]}?" if similar else ""
        raise UsageError(f"`{command}` runs {path}, and there is no such file at the repository's root.{hint}")


def uncommitted_judge(roles: Roles, files: Files) -> list[str]:
    """Return the judge's files that git does not track, so that they can be carried. Refuse untracked work.

    Edits that are not committed are refused too, since the trial would not see them.
    """
    project = files.project
    judge, scope = Patterns(map(layout.pattern, roles.judge)), Patterns(roles.scope)
    untracked = [path for path in files if path not in project.tracked]
    has_tracked_work = any(path in scope and path not in judge for path in project.tracked)
    work = [path for path in untracked if path in scope and path not in judge and not names.is_document(path)]
    needed = [path for path in work if path in roles.used or not has_tracked_work]
    if needed := needed + [path for path in trees.edited(project.git) if path in roles.used]:
        raise UsageError(
            f"Experiments start from a commit, which lacks your {some(needed)}. Run `git add {shlex.join(needed)}` and "
            "`git commit`, and then `upnotch init` again."
        )
    return [path for path in untracked if path in judge]


def ignored_data(paths: Iterable[str], files: Files) -> list[str]:
    """Return the data that these files name and git ignores, such as `data/`."""
    texts = [(path, files.read(path)) for path in paths if files.is_code(path)]
    named = {
        posixpath.normpath(folder + word)
        for path, text in texts
        for word in references.quoted_paths(text)
        for folder in ("", references.folder_of(path))
    }
    ignored = files.project.git.paths("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")

    def is_named(path: str) -> bool:
        places = [path.rstrip("/"), *(folder.rstrip("/") for folder in layout.folders_above(path))]
        return not named.isdisjoint(places) or (path.endswith("/") and any(name.startswith(path) for name in named))

    # Other ignored files, such as checkpoints and results, may be left over from an earlier run of the command.
    return [path for path in ignored if names.says_data(path.partition("/")[0]) and path[0] != "." and is_named(path)]


def check_one_metric(paths: Iterable[str], files: Files) -> None:
    """Refuse, before a long run is spent on it, a command whose code prints several numbers when none is named."""
    options = files.project.options
    lines = [line for path in paths if files.is_code(path) for line in files.read(path).splitlines()]
    printing = [line for line in lines if _PRINTS.search(line)]
    # Beside a `METRIC` line, other numbers do not count.
    printing = [line for line in printing if "METRIC " in line] or printing
    labels = list(dict.fromkeys(names.printed_labels("\n".join(printing))))
    if len(labels) > 1 and not (options.metric or options.pattern):
        raise UsageError(
            f"The command takes long, and its code prints several numbers: {some(labels, _MOST_LABELS)}. Name the one "
            "to improve with `--metric NAME`, which sets `metric` under [measure]."
        )


def stated_budget(paths: Iterable[str], files: Files) -> float:
    """Return the seconds that these files, or else the project's documents, allow one run, or else 0."""
    constants = (
        match for path in paths if files.is_code(path) for match in _BUDGET_CONSTANT.finditer(files.read(path))
    )
    budgets = [float(match["number"]) * int(match["factor"] or 1) for match in constants]
    phrases = (match for path in statements.documents(files) for match in _BUDGET_WORDS.finditer(files.read(path)))
    return max(budgets or [int(match["number"]) * _UNIT_SECONDS[match["unit"].lower()] for match in phrases], default=0)
