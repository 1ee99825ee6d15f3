"""`amend`: goes on with a run under the config and the frozen files as they now are, or on a newer commit.

The new baseline is proved in a new folder, which becomes the run's only if all goes well.
"""

import os
import shutil
from pathlib import Path

import msgspec

from upnotch import languages
from upnotch.core.errors import UsageError
from upnotch.core.text import some
from upnotch.ledger.records import Attempt, NewAttempt
from upnotch.repo import manifest, trees
from upnotch.repo.revision import Revision
from upnotch.runs import baseline, branch, experiment, outputs, preflight, publishing
from upnotch.runs.amending import proving, record, start, steps
from upnotch.runs.amending.proving import Proved
from upnotch.runs.amending.record import Changed
from upnotch.runs.amending.start import Start
from upnotch.runs.amending.steps import Branch, Step
from upnotch.runs.session import RunSession

# These files of a run's folder hold only for its old baseline.
_OUTDATED = ("checkouts", "verified.json", "holdout.json")


def amend(session: RunSession, onto: str | None) -> Changed:
    """Give the run a new baseline, and prove that and every keep again. The caller holds the lock."""
    repo, git, run = session.repo, session.git, session.run

    def advice(step: Step) -> str:
        if not step.keep:
            return "Bring that change to the newer commit, or take it off the run's branch, and amend again."
        ref = branch.ref_name(run, step.keep.name)
        return f"Run `upnotch drop {step.keep.iteration}`, and amend again. Its change stays at {ref}."

    old = steps.read(session, after=run.baseline_commit)
    new = start.make(session, old, onto, advice)
    files = trees.with_files(git, old.tip, new.taken) if git.branch() == run.branch else ""
    steps.check_fits(session, old, new.commit, files or old.tip, advice)
    settled = _settled(session, old, new)
    publishing.check_places(repo, new.config)
    warnings = preflight.check_commands(repo, new.config, git.files(new.commit))

    proof = baseline.prove_in_new_folder(repo, new.config, Revision(new.commit, git.tree(new.commit)))
    facts = msgspec.structs.replace(proof.facts, settled=settled)
    amended = RunSession(
        repo,
        run._replace(
            folder=proof.folder.name, results=new.config.results, baseline_commit=new.commit, measure_commit=new.commit
        ),
        facts,
    )
    try:
        proved = proving.prove(amended, old.keeps, Proved([], new.commit, new.commit), [], advice, must_gain=False)
        tip = steps.copied(git, old.unjudged, proved.head, advice)
        _bring_along(repo.folder(run), proof.folder)
    except BaseException:
        manifest.remove_folder(proof.folder)
        raise
    amended.run = amended.run._replace(measure_commit=proved.measure_commit)
    row = _baseline_files(amended, proof)

    def write_baseline() -> Attempt:
        repo.ledger.set_baseline(amended.run, msgspec.json.encode(facts).decode())
        return repo.ledger.supersede(repo.ledger.baseline(run), row, proof.conclusion)

    move = branch.Move(old.tip, tip, files, git.tree(old.tip) if files else "")
    changed = record.store(amended, proved.retrials, move, write_baseline)
    manifest.remove_folder(repo.folder(run))
    return changed._replace(warnings=[*warnings, *proof.warnings, *changed.warnings])


def _settled(session: RunSession, old: Branch, new: Start) -> list[str]:
    """Return the files that keeps have changed, and that are now out of scope. Refuse any that is now frozen."""
    paths = languages.paths(new.config, session.facts.judging_files)
    settled = set()
    for step in old.keeps:
        assert step.keep
        changed = session.git.changes(step.old, step.new)
        if frozen := [path for path in changed if paths.frozen(path) and not session.policy.paths.frozen(path)]:
            raise UsageError(
                f"{steps.name_of(session.git, step)} changes {some(frozen)}, which is now frozen. Nothing was changed. "
                f"Leave that out of `scope` instead, or run `upnotch drop {step.keep.iteration}` first."
            )
        settled |= {path for path in changed if not (paths.editable(path) or paths.frozen(path))}
    return sorted(settled)


def _bring_along(old_folder: Path, new_folder: Path) -> None:
    """Link the run's logs, notes and exports into its new folder. The old one stays whole meanwhile."""

    def link_if_new(source: str, destination: str) -> None:
        if not os.path.lexists(destination):
            os.link(source, destination)

    def outdated(folder: str, _names: list[str]) -> tuple[str, ...]:
        return _OUTDATED if folder == str(old_folder) else ()

    if old_folder.exists():
        shutil.copytree(old_folder, new_folder, ignore=outdated, copy_function=link_if_new, dirs_exist_ok=True)


def _baseline_files(session: RunSession, proof: baseline.Proved) -> NewAttempt:
    """Give the new baseline its ref, its log and its output, and return its attempt."""
    repo, run, revision = session.repo, session.run, proof.revision
    earlier = repo.ledger.baseline(run)
    named = earlier._replace(attempt=experiment.free_attempt_number(session, earlier.iteration))
    session.git("update-ref", branch.ref_name(run, named.name), revision.commit)
    log = repo.log_path(run, named)
    log.parent.mkdir(exist_ok=True)
    proof.log.replace(log)
    outputs.store(repo, run, named, proof.output)
    return NewAttempt(
        run.id, named.iteration, named.attempt, revision.commit, revision.commit, revision.tree, "baseline"
    )
