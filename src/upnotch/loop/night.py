"""Brief, edit, verdict, repair or rollback, again."""

import os
import time
from collections import Counter
from collections.abc import Callable

from upnotch.config import CONFIG_FILE
from upnotch.errors import Refusal, UsageError
from upnotch.ledger.store import Attempt
from upnotch.loop import progress
from upnotch.loop.agents.base import AgentError, UnusableError, UsageLimitError
from upnotch.loop.brief import Repair
from upnotch.loop.budget import Budget, Ending, check_disks
from upnotch.loop.proposer import Hire, NoEditError, Proposer
from upnotch.project.detect import Wishes
from upnotch.project.init import init
from upnotch.report import signs, summary, terminal
from upnotch.rig import SideError
from upnotch.runs import baseline, branch, lessons, views
from upnotch.runs.candidate import Candidate
from upnotch.runs.experiment import Experiment
from upnotch.runs.repository import Repository
from upnotch.runs.session import Session, repair
from upnotch.text import duration

_REPAIRS = {"CRASH": 3, "FAIL": 2}
_TAMPERED = ("frozen_store_tampered", "baseline_tampered")
_WASTED_TURNS = 5
# A model's service that has worked tonight is given so many more turns, with longer and longer waits, to come back.
_OUTAGE_TURNS = 5
_FIRST_WAIT, _LONGEST_WAIT, _LIMIT_PATIENCE = 5, 900, 24 * 3600
# A verdict runs the gates once and each side's measure about so many times.
_USUAL_PAIRS = 5

Say = Callable[[str], None]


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
    def __init__(self, session: Session, hire: Hire, budget: Budget, say: Say, stop_on_plateau: bool = False) -> None:
        self._session, self._hire, self._budget, self._say = session, hire, budget, say
        self._stop_on_plateau = stop_on_plateau
        self._repo = session.repo
        self._proposer = Proposer(session, hire, budget)
        self._rows = summary.experiments(self._repo, session.run)
        # Why each of the latest turns in a row led to no verdict.
        self._wasted: list[str] = []
        self._signs: set[str] = set()

    def run(self) -> Ending:
        self._repo.clear_stop(only_honoured=True)
        if self._repo.stop_requested:
            return Ending("stop_requested", "a stop is requested; `upnotch stop --clear` withdraws it")
        try:
            ending = self._loop()
            with branch.uninterrupted():
                for notice in [*branch.recover(self._repo), *self._unfinished(), *lessons.add(self._session, True)]:
                    self._say(notice)
                if self._repo.stop_requested:
                    self._repo.request_stop(honoured=True)
        except (OSError, UsageError):
            try:
                self._check_disks()
            except Ending as full:
                return full
            raise
        return ending

    def _loop(self) -> Ending:
        try:
            self._check_disks()
            self._warn_of_little_time()
            for notice in self._unfinished():
                self._say(notice)
            with self._budget.enforced():
                while True:
                    self._check_endings()
                    self._iterate()
        except KeyboardInterrupt:
            if self._budget.seconds_left <= 0 and not self._repo.stop_requested:
                return Ending("hours", "the time is up")
            return Ending("stop_forced", "it was interrupted", failed=True)
        except Ending as reached:
            return reached

    def _warn_of_little_time(self) -> None:
        seconds, left = self._session.facts.seconds, self._budget.seconds_left
        verdict = seconds.get("quick_test", seconds.get("test", 0)) + 2 * _USUAL_PAIRS * seconds.get("measure", 0)
        if left < 2 * verdict + 10:
            self._say(
                f"warning: {duration(max(left, 0))} of the budget is left; a verdict takes about {duration(verdict)}. "
                "An experiment that it cuts short is saved, and gets no verdict. Raise --hours."
            )

    def _check_disks(self) -> None:
        check_disks([self._repo.state, self._repo.root])

    def _check_limits(self) -> None:
        if self._repo.stop_requested:
            raise Ending("stop_requested", "a stop was requested")
        self._budget.check()
        self._check_disks()

    def _check_endings(self) -> None:
        config, ledger = self._session.config, self._repo.ledger
        if config.goal_value is not None and progress.left_to_goal(config, ledger.rows(self._session.run)) <= 0:
            raise Ending("goal_reached", "the metric has reached goal_value")
        self._check_limits()
        # Tonight's only, or a run that has ended on a plateau could never be resumed with the same command.
        if self._stop_on_plateau and self._budget.done >= signs.PLATEAU and signs.is_plateau(self._rows):
            raise Ending("plateau", f"{signs.PLATEAU} iterations in a row each gained under 0.1%")

    def _iterate(self) -> None:
        try:
            row = self._judge(self._left_on_branch() or self._ask(None))
        except (AgentError, SideError) as error:
            self._waste(error)
            return
        self._wasted.clear()
        try:
            self._repair(row)
        except (AgentError, SideError) as error:
            self._say("\n".join([f"    No repair. {error}", *self._unfinished()]))
        finally:
            self._conclude(row.iteration)

    def _repair(self, row: Attempt) -> None:
        made: Counter[str | None] = Counter()
        most = {} if self._hire.is_built_in else _REPAIRS
        while made[row.status] < most.get(row.status or "", 0) and row.reason not in _TAMPERED:
            self._check_limits()
            made[row.status] += 1
            row = self._judge(self._ask(Repair(row, made[row.status], most[row.status or ""])), row.iteration)

    def _conclude(self, iteration: int) -> None:
        self._budget.done += 1
        found = signs.of(self._rows)
        for sign in found:
            if sign.code not in self._signs or iteration % 10 == 0:
                self._say(f"    warning sign: {sign.finding} {sign.remedy}")
        self._signs = {sign.code for sign in found}
        if iteration % 10 == 0:
            self._say(progress.block(self._session.config, self._repo.ledger.rows(self._session.run, True)))

    def _waste(self, error: Exception) -> None:
        self._say("\n".join([str(error), *self._unfinished()]))
        self._wasted.append(str(error).partition("\n")[0])
        has_worked = self._budget.done and self._hire.name not in ("command", "rules")
        is_outage = has_worked and isinstance(error, AgentError) and not isinstance(error, NoEditError)
        if len(self._wasted) >= _WASTED_TURNS + _OUTAGE_TURNS * bool(is_outage):
            why = f"{len(self._wasted)} turns in a row led to no verdict"
            raise Ending("no_verdicts", why, failed=not self._budget.done) from None
        if is_outage:
            self._wait(min(_LONGEST_WAIT, _FIRST_WAIT * 3 ** (len(self._wasted) - 1)), "before the next turn")

    def _ask(self, mend: Repair | None) -> Candidate:
        """A usage limit is waited out."""
        waited, wait = 0.0, float(_FIRST_WAIT)
        while True:
            try:
                return self._proposer.propose(self._tip(), self._rows, mend, "".join(self._wasted[-1:]))
            except UnusableError as error:
                raise Ending("agent_unusable", f"the agent cannot work. {error}".rstrip("."), True) from None
            except UsageLimitError as limit:
                self._say("\n".join([str(limit), *self._unfinished()]))
                seconds = max(wait, (limit.resets_at or 0) - time.time() + _FIRST_WAIT)
                if waited + seconds > _LIMIT_PATIENCE:
                    raise Ending("usage_limit", "the agent's usage limit lasts for over a day") from None
                self._wait(seconds, "for the usage limit to end")
                waited, wait = waited + seconds, min(_LONGEST_WAIT, 3 * wait)

    def _wait(self, seconds: float, why: str) -> None:
        self._say(f"Waiting {duration(seconds)} {why}.")
        self._repo.announce(f"waiting {why}")
        # By the wall clock, which goes on while a machine sleeps.
        until = time.time() + seconds
        while time.time() < until:
            self._check_limits()
            time.sleep(0.2)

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

    def _judge(self, candidate: Candidate, iteration: int | None = None) -> Attempt:
        session = self._session
        with branch.uninterrupted():
            experiment = Experiment(session, candidate, iteration)
            self._proposer.workspace.end()
        verdict = experiment.conduct()
        label = f"{experiment.iteration}{', repaired' * bool(iteration)}"
        self._say(f"[{label}] {candidate.description}\n    {terminal.headline(verdict)}")
        for warning in verdict.warnings:
            self._say(f"    warning: {warning}")
        if verdict.status == "ABORTED":
            raise KeyboardInterrupt
        if verdict.reason in _TAMPERED:
            for step in repair(self._repo, session.run.tag, None):
                self._say(f"    {step}")
        (row,) = self._repo.ledger.rows(session.run, after=experiment.iteration - 1)
        self._rows[len(self._rows) - bool(iteration) :] = [row]
        return row

    def _unfinished(self) -> list[str]:
        return self._proposer.workspace.save_unfinished()
