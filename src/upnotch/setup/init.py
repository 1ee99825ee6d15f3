"""The course of `upnotch init`: detect a config, try it out, and write upnotch.toml and program.md.

The trial runs the detected config in a scratch checkout, and mends what it can. program.md has the instructions for the
agent. `carry` is the config's list of untracked files that checkouts get, which may include a dotenv file.
"""

import dataclasses
import os
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from upnotch.core import config_file
from upnotch.core.config import CONFIG_FILE, Config
from upnotch.core.errors import UsageError
from upnotch.core.text import some
from upnotch.languages.detection import Detection, InitOptions
from upnotch.languages.source_files import GENERAL_IDEAS
from upnotch.repo.git import Git
from upnotch.repo.patterns import Patterns
from upnotch.setup import dotenv, drafts, files
from upnotch.setup.costs import Costs
from upnotch.setup.detect import detect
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


def init(
    git: Git, options: InitOptions, force: bool, announce: Callable[[str], None] | None, author: Author | None = None
) -> InitResult:
    """Set the repository up.

    `announce` is told each step of the trial; if it is None, the trial is skipped. `author` has an agent write the
    benchmark file for --draft. `force` allows overwriting the files of an earlier `init`.
    """
    if os.path.lexists(git.root / CONFIG_FILE) and not force:
        raise UsageError(f"{CONFIG_FILE} exists already. Edit it, or pass --force to write it again.")
    # `new_file` is the path of the benchmark file that --draft or --from-tests asks for.
    if options.new_file:
        drafts.check_place(git.root, options.new_file, force)
    detection = detect(git, options)
    secret_files = dotenv.find(git, detection.config)
    # Of all the secret files, only those stay in `carry` that the project loads and whose variables it names.
    carry = dotenv.carry(detection.config.carry, secret_files.paths, secret_files.used)
    detection = replace(detection, config=_as_read_back(replace(detection.config, carry=carry)))
    if announce:
        trial = try_out(git, detection, options, secret_files, author, announce)
    else:
        trial = TrialResult(detection.config)

    notes = [*detection.notes, *trial.notes, *_notes_on_dotenv(trial.config, secret_files.loaded)]
    texts = _texts(git, detection, trial.config, force)
    # `trial.draft` is the text of the new benchmark file.
    if trial.draft:
        texts[options.new_file] = trial.draft
        if git.using(GIT_LITERAL_PATHSPECS="0").ok("check-ignore", "--quiet", options.new_file):
            notes.append(f"git ignores {options.new_file}. `baseline` commits it all the same.")
    warnings = [*trial.warnings, *files.write(git, texts)]
    return InitResult(trial.config, list(texts), detection.benchmark_files, notes, warnings, trial.costs, trial.natives)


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


def _texts(git: Git, detection: Detection, config: Config, force: bool) -> dict[str, str]:
    """Return the files to write, by path: the config, and program.md unless the user has one and `force` is off."""
    texts = {CONFIG_FILE: files.config_text(config)}
    if force or not os.path.lexists(git.root / config.program):
        texts[config.program] = files.program_text(config, detection.benchmark_files, detection.ideas or GENERAL_IDEAS)
    return texts
