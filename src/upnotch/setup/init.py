"""The course of `upnotch init`: detect a config, try it out, and write upnotch.toml and program.md.

The trial runs the detected config in a scratch checkout, and mends what it can. program.md has the instructions for the
agent. `carry` is the config's list of untracked files that checkouts get, which may include a dotenv file.
"""

import dataclasses
import os
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from upnotch import languages
from upnotch.core import config_file
from upnotch.core.config import CONFIG_FILE, ORACLE_FILE, SCRIPT_DATA, Config
from upnotch.core.errors import UsageError
from upnotch.core.text import some
from upnotch.languages import layout
from upnotch.languages.detection import Detection, InitOptions, Roles
from upnotch.languages.source_files import GENERAL_IDEAS
from upnotch.repo.git import Git
from upnotch.repo.patterns import Patterns
from upnotch.setup import dotenv, drafts, files, metric_config
from upnotch.setup.costs import Costs
from upnotch.setup.detect import describe_project
from upnotch.setup.layouts import inheritance
from upnotch.setup.layouts.takeover import detect_with_layouts
from upnotch.setup.project_language import in_project_language
from upnotch.setup.trial.metric import FirstReading
from upnotch.setup.trial.retries import Author, TrialResult, try_out


@dataclasses.dataclass(frozen=True)
class InitResult:
    """What `init` has written, and what it has to tell the user."""

    config: Config
    written: Sequence[str]
    benchmark_files: Sequence[str]
    notes: Sequence[str]
    warnings: Sequence[str]
    # Only a trial shows what a verdict costs, and which compiled modules the build makes.
    costs: Costs | None = None
    natives: Sequence[str] = ()
    # This is the number that the command of --verify has printed.
    reading: FirstReading | None = None
    # These are the patterns of the files that score it.
    judge: Sequence[str] = ()


def init(
    git: Git, options: InitOptions, force: bool, announce: Callable[[str], None] | None, author: Author | None = None
) -> InitResult:
    """Set the repository up.

    `announce` is told each step of the trial; if it is None, the trial is skipped. `author` has an agent write the
    benchmark file for --draft. `force` allows overwriting the files of an earlier `init`.
    """
    if os.path.lexists(git.root / CONFIG_FILE) and not force:
        raise UsageError(f"{CONFIG_FILE} exists already. Edit it, or pass --force to write it again.")
    # `new_file` is the path of the benchmark file that a flag such as --from-tests asks for.
    if options.new_file:
        options = in_project_language(describe_project(git, options))
        drafts.check_place(git.root, options.new_file, force)
    if options.from_script:
        drafts.check_place(git.root, SCRIPT_DATA, force)
    options, detection = detect_with_layouts(git, options)
    if detection.roles:
        config, kept = metric_config.with_earlier_access(detection.config, git.root)
        detection = replace(detection, config=config, notes=[*detection.notes, *kept])
    secret_files = dotenv.find(git, detection.config)
    # Of all the secret files, only those stay in `carry` that the project loads and whose variables it names.
    carry = dotenv.carry(detection.config.carry, secret_files.paths, secret_files.used)
    detection = replace(detection, config=_as_read_back(replace(detection.config, carry=carry)))
    if announce:
        trial = try_out(git, detection, options, secret_files, author, announce)
    else:
        trial = TrialResult(detection.config)

    if detection.roles:
        trial = _fitted_to_metric(git, trial, options, detection.roles)

    notes = [*detection.notes, *trial.notes, *_notes_on_dotenv(trial.config, secret_files.loaded)]
    texts: dict[str, str | bytes] = {**_texts(git, detection, trial, force)}
    if trial.draft:
        texts |= {options.new_file: trial.draft.text, **trial.draft.data}
        if git.using(GIT_LITERAL_PATHSPECS="0").ok("check-ignore", "--quiet", options.new_file):
            notes.append(f"git ignores {options.new_file}. `baseline` commits it all the same.")
    warnings = [*trial.warnings, *files.write(git, texts)]
    inheritance.add_lesson(git, detection.lesson)
    result = InitResult(
        trial.config, list(texts), detection.benchmark_files, notes, warnings, trial.costs, trial.natives
    )
    return dataclasses.replace(result, reading=trial.reading, judge=_judge(detection.roles, trial.config))


def _judge(roles: Roles | None, config: Config) -> list[str]:
    """Return the patterns of the judge. `frozen` leaves out its files among the tests, which are frozen in any case."""
    if not roles:
        return []
    tests = Patterns(languages.test_patterns())
    return [*layout.grouped_patterns(path for path in roles.judge if path in tests), *config.frozen]


def _fitted_to_metric(git: Git, trial: TrialResult, options: InitOptions, roles: Roles) -> TrialResult:
    """Write the number's name and direction into the config of --verify, and add the remarks on it."""
    judge = metric_config.code_of(git.root, roles.judge)
    config, notes = metric_config.fitted(trial.config, options, trial.reading, judge)
    warnings = [*trial.warnings, *metric_config.on_withheld_keys(config, git.root, roles.used)]
    if trial.warnings and not trial.reading:
        warnings.append(
            "No number was read, so its name and direction are unchecked. Add what the command needs to upnotch.toml, "
            "and run this `init` again with --force. That keeps the lines on the sandbox and on keys."
        )
    return dataclasses.replace(trial, config=config, notes=[*roles.notes, *trial.notes, *notes], warnings=warnings)


def _as_read_back(config: Config) -> Config:
    """Return the config as `baseline` will read it from its file, checked and with its patterns in their usual form."""
    _, parsed = config_file.parse(files.config_text(config).encode())
    return parsed


def _notes_on_dotenv(config: Config, loaded_files: Sequence[str]) -> list[str]:
    """Return a note that names the carried ones among the dotenv files that the project loads, if there are any."""
    carry = Patterns(config.carry)
    carried = [path for path in loaded_files if path in carry]
    if not carried:
        return []
    return [
        f"The project loads {some(carried)}, so `carry` gives that to the tests and the measure. "
        "The agent's clone does not get it."
    ]


def _is_users_program(git: Git, path: str) -> bool:
    """Whether the instructions were there before upnotch, and are no edit of those that it has written."""
    file = git.root / path
    if file.is_file() and files.is_own_program(file.read_text(errors="replace")):
        return False
    return path in git.files(git.head()) or not os.path.lexists(git.root / CONFIG_FILE)


def _texts(git: Git, detection: Detection, trial: TrialResult, force: bool) -> dict[str, str]:
    """Return the files to write, by path: the config, and program.md unless there is one that has to stay."""
    config, roles = trial.config, detection.roles
    texts = {CONFIG_FILE: files.config_text(config), **detection.new_files}
    # The trial may have dropped the functions that were lifted out of the tests.
    if ORACLE_FILE not in config.oracle.accept + config.oracle.inputs:
        texts.pop(ORACLE_FILE, None)
    may_replace = force and not (roles and _is_users_program(git, config.program))
    if may_replace or not os.path.lexists(git.root / config.program):
        nature = metric_config.likely_nature(config, trial.reading, git.root, roles.judge) if roles else "time"
        ideas = detection.ideas or GENERAL_IDEAS
        program = files.program_text(config, detection.benchmark_files, ideas, nature) + detection.inherited
        texts[config.program] = files.exempt_from_checks(program, git.root)
    return texts
