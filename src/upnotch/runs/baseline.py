"""Starts a run: commits its set-up, proves that commit, and only then gives the run a branch and a ledger entry.

A run is a sequence of experiments on one branch, and its baseline is the commit that they start from. The set-up is the
files that `upnotch init` has written. To prove the baseline is to build, test and measure it, which gives the `Facts`
that every later verdict relies on. A run's tag is its name, and its target is the part of the config that it uses.
The ledger is the database of all runs, and an attempt is its row for one judged commit.
"""

import json
import os
from pathlib import Path, PurePosixPath
from secrets import token_hex
from statistics import geometric_mean
from typing import NamedTuple

import msgspec

from upnotch import languages
from upnotch.core import config_file, secrets
from upnotch.core.config import CONFIG_FILE, Config
from upnotch.core.text import some
from upnotch.execution.gpus import use
from upnotch.execution.printed import Printed
from upnotch.execution.side import Role
from upnotch.execution.transcript import Transcript
from upnotch.judge import pairs
from upnotch.judge.checkouts import open_sides
from upnotch.judge.proof.baseline import prove
from upnotch.ledger.records import BASELINE, Attempt, Conclusion, NewAttempt, NewRun, Run
from upnotch.repo import detached, manifest, trees
from upnotch.repo.artifacts import stamp
from upnotch.repo.revision import Revision
from upnotch.repo.user_tree import UserTree
from upnotch.runs import branch, outputs, preflight, publishing
from upnotch.runs.interrupts import uninterrupted
from upnotch.runs.repository import Repository
from upnotch.setup import drafts
from upnotch.verdict import guards
from upnotch.verdict.facts import Facts
from upnotch.verdict.findings import unreachable
from upnotch.verdict.terms import Terms

# The commit that holds upnotch's own files has this text, followed by the run's tag, as its subject.
SET_UP = "Set up upnotch for run "


class Started(NamedTuple):
    """A new run, with what the user is told about it."""

    run: Run
    config: Config
    facts: Facts
    # The baseline's value: the geometric mean of the benchmarks that count towards the score.
    metric: float
    # The benchmarks and the limits by which candidates will be judged.
    terms: Terms
    # The files that an agent should read first.
    instructions: list[str]
    warnings: list[str]
    # This says which GPUs the run uses. It is empty on a machine with none.
    gpus: str


class Proved(NamedTuple):
    """A baseline that has passed its proof, and is not yet a run."""

    config: Config
    revision: Revision
    facts: Facts
    terms: Terms
    # The run's folder, which holds the checkouts of the proof.
    folder: Path
    machine: str
    log: Path
    output: Printed | None
    warnings: list[str]

    @property
    def metric(self) -> float:
        # The survey is the proof's measurement. `focus` names the benchmarks that count towards the score.
        values = [self.facts.survey.values[name] for name in self.terms.focus]
        return values[0] if len(values) == 1 else geometric_mean(values)

    @property
    def conclusion(self) -> Conclusion:
        metrics = json.dumps(self.facts.survey.metrics)
        return Conclusion(
            self.machine, BASELINE, self.metric, delta=0.0, metrics=metrics, kept_commit=self.revision.commit
        )


def start(repo: Repository, tag: str, target: str | None, switch: bool) -> Started:
    """Start a run from HEAD, and with `switch` check out its branch. The caller holds the lock.

    Nothing in the repository changes until the proof has passed.
    """
    head = repo.git.head()
    target, config = config_file.load(repo.root, target, repo.current_target())
    preflight.check_repository(repo, tag, config)
    preflight.check_config_is_no_link(repo)
    # These are the uncommitted files of the compute kernels that `init --kernel` has written.
    kernels = drafts.kernels(repo.git, config)
    revision = _commit_set_up(repo, head, tag, config, kernels)
    files = repo.git.files(revision.tree)
    warnings = preflight.check_commands(repo, config, files)
    warnings += preflight.wins_left_behind(repo, head, target)
    warnings += _set_up_warnings(tag, config, repo.git.text(files[CONFIG_FILE]), kernels)

    # An earlier `upnotch stop` is not meant for this run, but one that comes during the proof is.
    repo.clear_stop()
    repo.announce("starting", tag=tag)
    proved = prove_in_new_folder(repo, config, revision)
    with uninterrupted():
        run = _open_run(repo, tag, target, proved, switch)
    # `config.program` is the path of the instructions for the agent, by default program.md.
    instructions = [name for name in config.instructions if name in files] or [config.program]
    warnings += [*proved.warnings, *repo.notices.take()]
    gpus = use.describe(config, proved.facts.gpus)
    return Started(run, config, proved.facts, proved.metric, proved.terms, instructions, warnings, gpus)


def _commit_set_up(repo: Repository, head: str, tag: str, config: Config, kernels: list[str]) -> Revision:
    """Return the baseline: `head` with the set-up files as the working tree has them. No ref points to it yet."""
    git = repo.git
    if kernels:
        # Kernels get a commit of their own. They are the project's code, which `export` keeps when it drops the set-up.
        head = git.commit(trees.with_files(git, head, kernels), "Add kernels and their harnesses", head)
    set_up_files = [name for name in preflight.set_up_files(repo, config) if (repo.root / name).is_file()]
    tree = trees.with_files(git, head, set_up_files)
    commit = head if tree == git.tree(head) else git.commit(tree, SET_UP + tag, head)
    return Revision(commit, tree)


def _set_up_warnings(tag: str, config: Config, config_text: str, kernels: list[str]) -> list[str]:
    """Warn of what the set-up commits put on the run's branch."""
    warnings = []
    if config_text != secrets.hide(config_text):
        warnings.append(
            f"{CONFIG_FILE} holds a secret, and is committed on the branch upnotch/{tag}. Do not push that branch; "
            "`upnotch export` makes one without the file. Better, put the secret in a variable or a carried `.env`."
        )
    # A target's kernel lies in the same folder as its instructions, `config.program`.
    own_folder = f"{PurePosixPath(config.program).parent}/"
    if others := [name for name in kernels if not name.startswith(own_folder)]:
        warnings.append(
            f"Other targets' files, such as {others[0]}, are now committed on this run's branch alone. "
            "To start their runs without this one's keeps, branch from its baseline commit."
        )
    return warnings


def prove_in_new_folder(repo: Repository, config: Config, revision: Revision) -> Proved:
    """Prove the baseline in a new folder, which becomes the run's if the proof passes."""
    git = repo.git
    _remove_orphaned_folders(repo)
    folder = repo.state / f"run-{token_hex(3)}"
    transcript = Transcript(repo.state / "baseline.log", repo.announce)
    # The sides are three checkouts, one for each `Role`: the baseline, the commit to beat, and the candidate.
    sides = open_sides(folder / "checkouts", git, config, transcript)
    try:
        proof = prove(sides, revision, list(Role))
        # This refuses a baseline that already breaks a limit of the config, such as a `max` for memory.
        guards.check_baseline(config, proof.facts.survey.metrics)
    except BaseException:
        manifest.remove_folder(folder)
        raise
    # The policy says which files a candidate may change. `judging_files` hold the benchmarks, which it may not.
    policy = languages.policy(git, config, revision.commit, proof.facts.judging_files)
    # Note the size and time of each untracked file that a candidate could take in, and which tests and benchmarks are
    # hard links. Both were there before any experiment, so no candidate is to be blamed for them later.
    untracked = {path: stamp(repo.root / path) for path in git.untracked() if policy.paths.taken(path)}
    facts = msgspec.structs.replace(proof.facts, untracked=untracked, hard_links=policy.hard_links(repo.root))

    warnings = list(proof.warnings)
    if not any(map(policy.paths.editable, git.files(revision.tree))):
        warnings.append(f"No file that an experiment may edit matches the scope, {some(config.scope)}. Check `scope`.")
    terms = pairs.terms_of(config, facts)
    # `exact` names the benchmarks that have no noise. Any other has to be measured often enough to show a gain, and
    # `unreachable` warns if the config allows too few measurements for that.
    if terms.focus[0] not in terms.exact:
        warnings += unreachable(terms)
    machine = sides.for_judging(facts).context.machine
    output = transcript.take_output(Role.BASELINE.value)
    return Proved(config, revision, facts, terms, folder, machine, transcript.path, output, warnings)


def _remove_orphaned_folders(repo: Repository) -> None:
    """Remove the folders of baselines that were killed before they became runs."""
    known = {run.folder for run in repo.ledger.runs()}
    for folder in repo.state.glob("run-*"):
        if folder.name not in known:
            manifest.remove_folder(folder)


def _open_run(repo: Repository, tag: str, target: str, proved: Proved, switch: bool) -> Run:
    """Make the run's branch, its rows in the ledger, and its files in the user's tree."""
    git, commit = repo.git, proved.revision.commit
    new_run = _new_run(repo, tag, target, proved)
    UserTree(git).exclude(proved.config.own_files)
    # The empty last argument makes git refuse a branch that exists already.
    git("update-ref", "-m", "upnotch baseline", f"refs/heads/upnotch/{tag}", commit, "")
    attempt = _add_to_ledger(repo, new_run, proved)
    run = repo.run(tag)
    git("update-ref", branch.ref_name(run, attempt.name), commit)
    if switch:
        _save_staged(repo, proved.revision.tree)
        # With the baseline commit staged, `git switch` does not take the set-up files for changes in its way.
        trees.move_index(git, trees.staged(git), commit)
        git("switch", "--quiet", run.branch)
    log = repo.log_path(run, attempt)
    log.parent.mkdir()
    proved.log.replace(log)
    outputs.store(repo, run, attempt, proved.output)
    # This writes the results file and run.log.
    publishing.publish(repo, run, log, proved.config.log)
    return run


def _new_run(repo: Repository, tag: str, target: str, proved: Proved) -> NewRun:
    """Return the run's row for the ledger.

    Runs that share a results file form a series, and count their iterations together. The new run continues the series
    that last wrote its results file, if that file is still there.
    """
    results = proved.config.results
    runs = repo.ledger.runs()
    with_same_file = [run for run in runs if run.results == results]
    if with_same_file and os.path.lexists(repo.root / results):
        previous = with_same_file[-1]
        series = previous.series
        first_iteration = repo.ledger.last_iteration(previous, whole_series=True) + 1
    else:
        series = len(runs) + 1
        first_iteration = 0
    return NewRun(tag, target, proved.folder.name, results, series, proved.revision.commit, first_iteration)


def _add_to_ledger(repo: Repository, new_run: NewRun, proved: Proved) -> Attempt:
    """Add the run and its baseline's attempt in one transaction, and return that attempt."""
    commit = proved.revision.commit
    with repo.ledger.writing():
        run_id = repo.ledger.add_run(new_run, msgspec.json.encode(proved.facts).decode())
        attempt = NewAttempt(
            run=run_id,
            iteration=new_run.first_iteration,
            attempt=1,
            base_commit=commit,
            candidate_commit=commit,
            tree=proved.revision.tree,
            description="baseline",
        )
        return repo.ledger.add_attempt(attempt, proved.conclusion)


def _save_staged(repo: Repository, tree: str) -> None:
    """Save any set-up file that was staged and then edited again, since only the index holds that version."""
    git = repo.git
    head = git.head()
    staged = trees.staged(git)
    if paths := sorted(git.changes(head, staged).keys() & git.changes(staged, tree).keys()):
        ref = detached.save(git, git.commit(staged, "Staged before the baseline", head))
        repo.notices.post(f"What you had staged of {some(paths)} is kept at {ref}.")
