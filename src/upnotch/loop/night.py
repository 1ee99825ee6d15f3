"""Brief, edit, verdict, rollback, again."""

import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass

from upnotch.config import CONFIG_FILE
from upnotch.errors import Refusal
from upnotch.loop import brief, progress
from upnotch.loop.agents.base import Agent, AgentError, Turn
from upnotch.loop.workspace import Workspace
from upnotch.project.detect import Wishes
from upnotch.project.init import init
from upnotch.repo import git
from upnotch.report import summary, terminal
from upnotch.rig import SideError
from upnotch.runs import baseline, branch, views
from upnotch.runs.candidate import Candidate
from upnotch.runs.experiment import Experiment
from upnotch.runs.repository import Repository
from upnotch.runs.session import Session, repair
from upnotch.text import count

_TURN_SECONDS = 3600
_WASTED_TURNS = 5

Say = Callable[[str], None]


@dataclass
class Budget:
    iterations: float = math.inf
    # On the clock of `time.monotonic`.
    deadline: float = math.inf


class Ending(Exception):
    def __init__(self, code: str, why: str, failed: bool = False) -> None:
        self.code, self.why, self.failed = code, why, failed


def open_run(repo: Repository, tag: str | None, target: str | None, say: Say) -> Session:
    """Resume the run, or do what is missing to start one."""
    for notice in branch.recover(repo):
        say(notice)
    run = repo.find_run(tag, target)
    if run and repo.git.resolve(f"refs/heads/{run.branch}"):
        views.check_writable(repo, run.results)
        say(f"Resuming {run.branch} after iteration {repo.ledger.last_iteration(run)}.")
    else:
        if not os.path.lexists(repo.root / CONFIG_FILE):
            found, written = init(repo.git, Wishes(), force=False, announce=repo.announce)
            say("\n".join([f"Wrote {' and '.join(written)}.", *found.notes]))
        started = baseline.start(repo, tag or baseline.free_tag(repo), target, switch=False)
        run = started.run
        say(f"Started {run.branch}. Baseline: {terminal.quantity(started.metric, started.facts.survey.unit)}.")
        for warning in started.warnings:
            say(f"warning: {warning}")
    for notice in branch.detach(repo.git, run.branch):
        say(notice)
    return Session(repo, run)


class Night:
    def __init__(self, session: Session, agent: Agent, budget: Budget, say: Say) -> None:
        self._session, self._agent, self._budget, self._say = session, agent, budget, say
        self._repo = session.repo
        self._workspace = Workspace(session)
        self._done = 0
        self._wasted = 0

    def run(self) -> Ending:
        self._repo.clear_stop(only_honoured=True)
        if self._repo.stop_requested:
            return Ending("stop_requested", "a stop is requested; `upnotch stop --clear` withdraws it")
        self._save_unfinished()
        try:
            while True:
                self._check_endings()
                self._iterate()
        except KeyboardInterrupt:
            for notice in branch.recover(self._repo):
                self._say(notice)
            ending = Ending("stop_forced", "it was interrupted", failed=True)
        except Ending as reached:
            ending = reached
        self._save_unfinished()
        if self._repo.stop_requested:
            self._repo.request_stop(honoured=True)
        return ending

    def _check_endings(self) -> None:
        session = self._session
        if self._repo.stop_requested:
            raise Ending("stop_requested", "a stop was requested")
        if progress.left_to_goal(session.config, self._repo.ledger.rows(session.run)) <= 0:
            raise Ending("goal_reached", "the metric has reached goal_value")
        if self._done >= self._budget.iterations:
            raise Ending("iterations", f"the budget of {count(self._done, 'iteration')} is used up")
        if time.monotonic() >= self._budget.deadline:
            raise Ending("hours", "the time is up")

    def _iterate(self) -> None:
        try:
            self._judge(self._left_on_branch() or self._ask_agent())
        except (AgentError, SideError) as error:
            self._say(str(error))
            self._save_unfinished()
            self._wasted += 1
            if self._wasted >= _WASTED_TURNS:
                why = f"{self._wasted} turns in a row led to no verdict"
                raise Ending("no_verdicts", why, failed=not self._done) from None
        else:
            self._wasted = 0

    def _tip(self) -> str:
        run = self._session.run
        tip = self._repo.git.resolve(f"refs/heads/{run.branch}")
        if not tip:
            raise Ending(
                "branch_deleted",
                f"`git branch {run.branch} {run.measure_commit[:12]}` restores its deleted branch",
                True,
            )
        try:
            branch.check_descends(self._repo.git, run, tip)
        except Refusal as refusal:
            raise Ending(refusal.reason, refusal.message.rstrip("."), failed=True) from None
        return tip

    def _left_on_branch(self) -> Candidate | None:
        """Commits made by hand get a verdict of their own, so that the agent's next change does not carry them in."""
        session, tip = self._session, self._tip()
        if session.git.tree(tip) == session.git.tree(session.run.measure_commit):
            return None
        return Candidate(session.git.subject(tip), tip, session.git.tree(tip), session.checkouts / "a")

    def _ask_agent(self) -> Candidate:
        session, workspace, tip = self._session, self._workspace, self._tip()
        self._repo.announce(
            "the agent is at work", iteration=self._repo.ledger.last_iteration(session.run, True) + 1, description=None
        )
        rows = summary.experiments(self._repo, session.run)
        rig = session.rig(self._repo.folder(session.run) / "logs" / "agent.log")
        file = session.checkouts / "brief.md"
        file.write_text(brief.write(session, rows), encoding="utf-8")
        workspace.begin(tip)
        # So that what the agent runs to check its work imports its own edits.
        ours = {name: value for name, value in rig.environment(workspace.path).items() if name in ("PYTHONPATH", "PWD")}
        turn = Turn(
            workspace.path,
            file,
            env=git.environment() | ours,
            timeout=min(_TURN_SECONDS, max(1, self._budget.deadline - time.monotonic())),
            rig=rig,
            editable=list(filter(session.policy.paths.editable, session.git.files(tip))),
            tried=[row.description for row in rows],
        )
        if (description := self._agent.take(turn)) is None:
            raise Ending("exhausted", "the agent has nothing left to try")
        if candidate := workspace.candidate(description):
            return candidate
        raise AgentError("The agent made no edit.")

    def _judge(self, candidate: Candidate) -> None:
        session = self._session
        with branch.uninterrupted():
            experiment = Experiment(session, candidate)
            self._workspace.end()
        verdict = experiment.conduct()
        self._say(f"[{experiment.iteration}] {candidate.description}\n    {terminal.headline(verdict)}")
        for warning in verdict.warnings:
            self._say(f"    warning: {warning}")
        if verdict.status == "ABORTED":
            raise KeyboardInterrupt
        self._done += 1
        if experiment.iteration % 10 == 0:
            self._say(progress.block(session.config, self._repo.ledger.rows(session.run, whole_series=True)))
        if verdict.reason in ("frozen_store_tampered", "baseline_tampered"):
            for step in repair(self._repo, session.run.tag, None):
                self._say(f"    {step}")

    def _save_unfinished(self) -> None:
        for notice in self._workspace.save_unfinished():
            self._say(notice)
