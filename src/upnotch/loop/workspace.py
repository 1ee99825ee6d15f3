"""The agent's private clone, so that the user can go on working in theirs."""

from upnotch.repo import trees
from upnotch.repo.checkout import Checkout
from upnotch.repo.git import Git
from upnotch.repo.patterns import CACHES
from upnotch.runs import branch
from upnotch.runs.candidate import Candidate
from upnotch.runs.experiment import Experiment
from upnotch.runs.session import Session
from upnotch.text import some


class Workspace:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.path = session.checkouts / "agent"
        self._checkout = Checkout(self.path, session.git, session.store)
        # Names the commit that a turn began on, for as long as its edits are saved nowhere else.
        self._open_turn = session.checkouts / "agent.turn"

    def begin(self, commit: str) -> None:
        self._checkout.update(commit, commit)
        self._checkout.remember()
        self._open_turn.write_text(commit)

    def candidate(self, description: str) -> Candidate | None:
        """The open turn's edits, whether or not the agent committed them."""
        if not self._open_turn.exists() or not self.path.is_dir():
            return None
        session, commit = self._session, self._open_turn.read_text()
        # Through the user's git folder: the objects belong there, and the agent may have done anything to its own.
        git = Git(
            self.path, {"GIT_DIR": session.git("rev-parse", "--absolute-git-dir"), "GIT_WORK_TREE": str(self.path)}
        )
        tree, others = trees.snapshot(git, session.takes, commit)
        if tree == git.tree(commit):
            return None
        candidate = Candidate(description, commit, tree, self.path)
        carried = session.store.files()
        if others := [path for path in others if path not in CACHES and path not in carried]:
            candidate.warnings.append(f"New files outside the scope were left out: {some(others)}.")
        return candidate

    def save_unfinished(self) -> list[str]:
        """Edits of a turn that failed or was cut off get no verdict, and are not lost."""
        notices = []
        with branch.uninterrupted():
            if candidate := self.candidate("an unfinished turn"):
                experiment = Experiment(self._session, candidate)
                experiment.abandon("stop_forced")
                notices.append(f"The edits of an unfinished turn are kept at {experiment.ref}.")
            self.end()
        return notices

    def end(self) -> None:
        self._open_turn.unlink(missing_ok=True)
