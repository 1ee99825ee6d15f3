"""The checks on a new run that need none of the project's code to be run.

A run is a sequence of experiments on one branch, and its tag is its name. `baseline` makes these checks before it
starts a run, and `doctor` reports them.
"""

import datetime
import re
from collections.abc import Collection

from upnotch import languages
from upnotch.core.config import CONFIG_FILE, ORACLE_FILE, RUNNER_FILE, Config
from upnotch.core.errors import UsageError
from upnotch.core.text import count, some
from upnotch.languages.source_files import Trait
from upnotch.repo import merge, trees
from upnotch.repo.artifacts import is_program
from upnotch.runs import publishing
from upnotch.runs.repository import Repository
from upnotch.setup import drafts

_TAG = re.compile(r"\w[\w.-]{0,63}")


def free_tag(repo: Repository) -> str:
    """Return a tag that is not in use, from today's date: "mar05", or else "mar05-2" and so on."""
    today = datetime.date.today().strftime("%b%d").lower()
    tag, number = today, 1
    while _is_in_use(repo, tag):
        number += 1
        tag = f"{today}-{number}"
    return tag


def _is_in_use(repo: Repository, tag: str) -> bool:
    refs = repo.git("for-each-ref", "--count=1", f"refs/heads/upnotch/{tag}", f"refs/upnotch/{tag}")
    return bool(refs or repo.find_run(tag))


def set_up_files(repo: Repository, config: Config) -> list[str]:
    """Return the files that `init` writes. A run starts with these as they are in the working tree."""
    # `drafts` finds the benchmark files of `init`, and the uncommitted compute kernels of `init --kernel`.
    written = [*drafts.present(repo.root), *drafts.kernels(repo.git, config)]
    return [CONFIG_FILE, RUNNER_FILE, ORACLE_FILE, *config.all_instructions, *written]


def check_repository(repo: Repository, tag: str, config: Config) -> None:
    """Refuse a tag that cannot be used, and a working tree in which no run can start."""
    if not _TAG.fullmatch(tag) or not repo.git.ok("check-ref-format", f"refs/heads/{tag}"):
        raise UsageError(
            f"{tag!r} cannot be a tag. Use up to 64 letters, digits, dots and dashes, like `{free_tag(repo)}`."
        )
    if _is_in_use(repo, tag):
        raise UsageError(f"The tag {tag} is in use. Choose another, such as `--tag {free_tag(repo)}`.")
    if repo.git.resolve("refs/heads/upnotch"):
        raise UsageError("A branch named `upnotch` blocks the run branches. Rename it: `git branch -m upnotch NEW`.")
    is_left_alone = languages.paths(config).is_left_alone
    edited_by_user = {path for path in trees.edited(repo.git) if not is_left_alone(path)}
    if edited := sorted(edited_by_user - set(set_up_files(repo, config))):
        raise UsageError(f"Tracked files have uncommitted changes: {some(edited)}. Commit or stash them first.")
    # This refuses a results file or a run.log that git tracks, or that cannot be written.
    publishing.check_places(repo, config)


def check_config_is_no_link(repo: Repository) -> None:
    if (repo.root / CONFIG_FILE).is_symlink():
        raise UsageError(f"{CONFIG_FILE} is a link, and a run has to freeze it. Put a copy in its place.")


def wins_left_behind(repo: Repository, head: str, target: str) -> list[str]:
    """Warn if the target's last run has keeps that a new run from this commit would lack."""
    runs = [run for run in repo.ledger.runs() if run.target == target and run.measure_commit != run.baseline_commit]
    if not runs or not repo.git.resolve(runs[-1].measure_commit):
        return []
    run, git = runs[-1], repo.git
    keeps = [keep for keep in repo.ledger.keeps(run) if keep.kept_commit]
    if git.is_ancestor(run.measure_commit, head) or merge.has_change(git, head, run.baseline_commit, keeps[-1].tree):
        return []
    return [
        f"This run starts without the {count(len(keeps), 'keep')} on {run.branch}. "
        f"`upnotch amend --tag {run.tag}` goes on with those under your new config, and `--onto HEAD` on your new code."
    ]


def check_commands(repo: Repository, config: Config, files: Collection[str]) -> list[str]:
    """Refuse a run that would measure one stale program against itself. Warn of an oracle that may be edited.

    The oracle checks a candidate's answers, so a candidate that may edit the oracle's script could cheat it.
    """
    editable = list(filter(languages.paths(config).editable, files))
    # These are the suffixes of systems languages, such as ".c". Without a build command, an edit to such a file would
    # never reach the program that is measured.
    native_suffixes = languages.suffixes(Trait.NATIVE)
    has_unbuilt_source = not config.gates.build and any(path.endswith(native_suffixes) for path in editable)
    if has_unbuilt_source and (program := _compiled_program(repo, config.measure.command)):
        raise UsageError(
            f"The measure runs the compiled program {program}, and nothing builds it from the candidate's source. "
            "Set `build` under [gates] in upnotch.toml."
        )
    return [
        f"`oracle.command` runs {script}, which experiments may edit. Unless it is the work itself, add it to `frozen`."
        for script in languages.scripts(config.oracle.command, editable)
    ]


def _compiled_program(repo: Repository, command: str) -> str | None:
    """Return the command's first word, if that is a relative path to a compiled program."""
    words = command.split()
    if not words or "/" not in words[0] or words[0].startswith("/"):
        return None
    path = repo.root / words[0]
    # An interpreter in a virtual environment is a link.
    return words[0] if is_program(path) and not path.is_symlink() else None
