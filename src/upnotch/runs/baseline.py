"""Starts a run."""

import datetime
import json
import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath
from secrets import token_hex
from statistics import geometric_mean

import msgspec

from upnotch import languages
from upnotch.core import config_file, secrets
from upnotch.core.config import CONFIG_FILE, Config
from upnotch.core.errors import UsageError
from upnotch.core.text import some
from upnotch.execution.side import Role
from upnotch.execution.transcript import Transcript
from upnotch.judge import pairs
from upnotch.judge.checkouts import open_sides
from upnotch.judge.proof.baseline import prove
from upnotch.languages.source_files import Trait
from upnotch.ledger.records import BASELINE, Conclusion, NewAttempt, NewRun, Run
from upnotch.repo import detached, manifest, trees
from upnotch.repo.artifacts import is_program, stamp
from upnotch.repo.patterns import Paths
from upnotch.repo.revision import Revision
from upnotch.repo.user_tree import UserTree
from upnotch.runs import branch, publishing
from upnotch.runs.interrupts import uninterrupted
from upnotch.runs.repository import Repository
from upnotch.setup import drafts
from upnotch.verdict import guards
from upnotch.verdict.facts import Facts
from upnotch.verdict.findings import unreachable
from upnotch.verdict.terms import Terms

SET_UP = "Set up upnotch for run "


@dataclass
class Started:
    run: Run
    facts: Facts
    metric: float
    terms: Terms
    instructions: list[str]
    warnings: list[str]


def free_tag(repo: Repository) -> str:
    today = datetime.date.today().strftime("%b%d").lower()
    return next(tag for n in range(1, 10_000) if not _in_use(repo, tag := today + (f"-{n}" if n > 1 else "")))


def _in_use(repo: Repository, tag: str) -> bool:
    refs = repo.git("for-each-ref", "--count=1", f"refs/heads/upnotch/{tag}", f"refs/upnotch/{tag}")
    return bool(refs or repo.find_run(tag))


def set_up_files(repo: Repository, config: Config) -> list[str]:
    """What `init` writes. A run starts with these as they are in the working tree."""
    return [CONFIG_FILE, *config.all_instructions, *drafts.present(repo.root), *drafts.kernels(repo.git, config)]


def _check(repo: Repository, tag: str, config: Config) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,63}", tag) or not repo.git.ok("check-ref-format", f"refs/heads/{tag}"):
        raise UsageError(
            f"{tag!r} cannot be a tag. Use up to 64 letters, digits, dots and dashes, like `{free_tag(repo)}`."
        )
    if _in_use(repo, tag):
        raise UsageError(f"The tag {tag} is in use. Choose another, such as `--tag {free_tag(repo)}`.")
    if repo.git.resolve("refs/heads/upnotch"):
        raise UsageError("A branch named `upnotch` blocks the run branches. Rename it: `git branch -m upnotch NEW`.")
    if edited := sorted(set(trees.edited(repo.git)) - set(set_up_files(repo, config))):
        raise UsageError(f"Tracked files have uncommitted changes: {some(edited)}. Commit or stash them first.")
    publishing.check_places(repo, config)


def _is_built(repo: Repository, path: str) -> bool:
    # An interpreter in a virtual environment is a link.
    return is_program(repo.root / path) and not (repo.root / path).is_symlink()


def _check_scripts(repo: Repository, config: Config, files: Collection[str], paths: Paths) -> list[str]:
    """Refuse a run that would measure one stale program against itself, and warn of a judge that may be edited."""
    editable = list(filter(paths.editable, files))
    if not config.gates.build and any(path.endswith(languages.suffixes(Trait.NATIVE)) for path in editable):
        first = config.measure.command.split()[:1]
        if stale := [word for word in first if "/" in word and word[0] != "/" and _is_built(repo, word)]:
            raise UsageError(
                f"The measure runs the compiled program {stale[0]}, and nothing builds it from the candidate's source. "
                "Set `build` under [gates] in upnotch.toml."
            )
    return [
        f"`oracle.command` runs {script}, which experiments may edit. Unless it is the work itself, add it to `frozen`."
        for script in languages.scripts(config.oracle.command, editable)
    ]


def preflight(repo: Repository, config: Config) -> list[str]:
    """What `start` would refuse or warn of before it runs anything."""
    _check(repo, free_tag(repo), config)
    return _check_scripts(repo, config, repo.git.files("HEAD"), languages.paths(config))


def _save_staged(repo: Repository, tree: str) -> None:
    """A set-up file that was staged and then edited again has a version that only the index holds."""
    git, head = repo.git, repo.git.head()
    staged = trees.staged(git)
    if paths := sorted(git.changes(head, staged).keys() & git.changes(staged, tree).keys()):
        ref = detached.save(git, git.commit(staged, "Staged before the baseline", head))
        repo.notices.post(f"What you had staged of {some(paths)} is kept at {ref}.")


def start(repo: Repository, tag: str, target: str | None, switch: bool) -> Started:
    """Nothing in the repository changes until the proof has passed."""
    git, head = repo.git, repo.git.head()
    target, config = config_file.load(repo.root, target, repo.current_target())
    _check(repo, tag, config)
    if (repo.root / CONFIG_FILE).is_symlink():
        raise UsageError(f"{CONFIG_FILE} is a link, and a run has to freeze it. Put a copy in its place.")
    if kernels := drafts.kernels(git, config):
        # A commit of its own: a kernel is the project's code, which `export` keeps when it drops upnotch's set-up.
        head = git.commit(trees.with_files(git, head, kernels), "Add kernels and their harnesses", head)
    tree = trees.with_files(git, head, [name for name in set_up_files(repo, config) if (repo.root / name).is_file()])
    commit = head if tree == git.tree(head) else git.commit(tree, SET_UP + tag, head)

    warnings = _check_scripts(repo, config, git.files(tree), languages.paths(config))
    if (text := git.text(git.files(tree)[CONFIG_FILE])) != secrets.hide(text):
        warnings.append(
            f"{CONFIG_FILE} holds a secret, and is committed on the branch upnotch/{tag}. Do not push that branch; "
            "`upnotch export` makes one without the file. Better, put the secret in a variable or a carried `.env`."
        )
    if others := [name for name in kernels if not name.startswith(f"{PurePosixPath(config.program).parent}/")]:
        warnings.append(
            f"Other targets' files, such as {others[0]}, are now committed on this run's branch alone. "
            "To start their runs without this one's keeps, branch from its baseline commit."
        )
    known = {run.folder for run in repo.ledger.runs()}
    for leftover in repo.state.glob("run-*"):
        if leftover.name not in known:
            manifest.remove_folder(leftover)
    folder = repo.state / f"run-{token_hex(3)}"
    sides = open_sides(
        folder / "checkouts", git, config, Transcript(repo.state / "baseline.log", repo.announce), repo.executor
    )
    try:
        facts, remarks = prove(sides, Revision(commit, tree), list(Role))
        guards.check_baseline(config, facts.survey.metrics)
    except BaseException:
        manifest.remove_folder(folder)
        raise
    warnings += remarks
    policy = languages.policy(git, config, commit, facts.survey.files)
    untracked = {path: stamp(repo.root / path) for path in git.untracked() if policy.paths.taken(path)}
    facts = msgspec.structs.replace(facts, untracked=untracked, hard_links=policy.hard_links(repo.root))
    if not any(map(policy.paths.editable, git.files(tree))):
        warnings.append(f"No file that an experiment may edit matches the scope, {some(config.scope)}. Check `scope`.")
    terms = pairs.terms_of(config, facts)
    warnings += [] if terms.focus[0] in terms.exact else unreachable(terms)
    values = [facts.survey.values[name] for name in terms.focus]
    metric = values[0] if len(values) == 1 else geometric_mean(values)

    with uninterrupted():
        earlier = [run for run in repo.ledger.runs() if run.results == config.results]
        last = earlier[-1] if earlier and os.path.lexists(repo.root / config.results) else None
        UserTree(git).exclude(config.own_files)
        git("update-ref", "-m", "upnotch baseline", f"refs/heads/upnotch/{tag}", commit, "")
        first = repo.ledger.last_iteration(last, whole_series=True) + 1 if last else 0
        with repo.ledger.writing():
            series = last.series if last else len(known) + 1
            new_run = NewRun(tag, target, folder.name, config.results, series, commit, first)
            number = repo.ledger.add_run(new_run, msgspec.json.encode(facts).decode())
            row = repo.ledger.add_attempt(
                NewAttempt(number, first, 1, commit, commit, tree, "baseline"),
                Conclusion(sides.context.machine, BASELINE, metric, 0.0, json.dumps(facts.survey.metrics), commit),
            )
        run = repo.run(tag)
        git("update-ref", branch.ref_name(run, row.name), commit)
        if switch:
            _save_staged(repo, tree)
            trees.move_index(git, trees.staged(git), commit)
            git("switch", "--quiet", run.branch)
        log = repo.log_path(run, row)
        log.parent.mkdir()
        sides.context.transcript.path.replace(log)
        publishing.publish(repo, run, log)
        repo.clear_stop()
    warnings += repo.notices.take()
    return Started(
        run,
        facts,
        metric,
        terms,
        [name for name in config.instructions if name in git.files(tree)] or [config.program],
        warnings,
    )
