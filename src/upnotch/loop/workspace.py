"""The agent's private clone, so that the user can go on working in theirs."""

import os
import re

from upnotch.core import secrets
from upnotch.core.home import replace_file
from upnotch.core.text import some
from upnotch.repo import trees
from upnotch.repo.checkout import Checkout
from upnotch.repo.git import Entry
from upnotch.repo.patterns import CACHES
from upnotch.runs import promotion
from upnotch.runs.candidate import Candidate
from upnotch.runs.experiment import Experiment
from upnotch.runs.interrupts import uninterrupted
from upnotch.runs.session import RunSession


class Workspace:
    def __init__(self, session: RunSession, lane: int) -> None:
        self._session, self._lane = session, lane
        self.path = session.checkouts / ("agent" if lane == 1 else f"agent{lane}")
        self._checkout = Checkout(self.path, session.git, session.store, with_secrets=False)
        # Names the commit and the files that a turn began on, for as long as its edits are saved nowhere else.
        self._open_turn = self.path.with_suffix(".turn")

    def begin(self, commit: str, files: str | None = None) -> None:
        """For a repair, `files` is the commit that failed. Its change is then there, uncommitted."""
        self._checkout.update(commit, files or commit)
        self._checkout.remember()
        replace_file(self._open_turn, f"{commit} {files or commit}".encode())

    def candidate(self, description: str) -> Candidate | None:
        """The open turn's edits, whether or not the agent committed them."""
        if not self._open_turn.exists() or not self.path.is_dir():
            return None
        session, (commit, files) = self._session, self._open_turn.read_text().split()
        git, touched = self._checkout.users_git, set(self._checkout.touched())
        unread = [path for path in git.files(files) if path not in touched or secrets.is_secret_file(path)]
        # This comes first, since git keeps whatever it has once been given.
        tracked = git.files(commit)
        taken = [
            path for path in touched if (path in tracked or session.takes(path)) and not secrets.is_secret_file(path)
        ]
        leaks = [path for path in sorted(taken) if self._scrub(path, tracked.get(path))]
        tree, others = trees.snapshot(git, session.takes, files, unread)
        if tree in (git.tree(commit), git.tree(files)):
            return None
        candidate = Candidate(description, commit, tree, self.path, lane=self._lane)
        if leaks:
            candidate.warnings.append(f"The agent wrote one of your keys into {some(leaks)}. It was taken out.")
        carried = session.store.files()
        if secret := sorted(filter(secrets.is_secret_file, touched)):
            candidate.warnings.append(f"Files that may hold secrets were left out: {some(secret)}.")
        if others := [path for path in others if path not in CACHES and path not in carried and path not in secret]:
            candidate.warnings.append(f"New files outside the scope were left out: {some(others)}.")
        return candidate

    def _scrub(self, path: str, before: Entry | None) -> bool:
        """Take the user's keys out of a file. A value that it has held all along is no secret."""
        file = self.path / path
        content = clean = file.read_bytes() if file.is_file() and not file.is_symlink() else b""
        for key in secrets.values():
            if os.fsencode(key) in clean and not (before and key in self._session.git.text(before)):
                clean = clean.replace(os.fsencode(key), secrets.HIDDEN.encode())
        if clean != content:
            file.write_bytes(clean)
        return clean != content

    @classmethod
    def save_all_unfinished(cls, session: RunSession) -> list[str]:
        marks = (re.fullmatch(r"agent(\d*)", mark.stem) for mark in session.checkouts.glob("agent*.turn"))
        lanes = sorted(int(found[1] or 1) for found in marks if found)
        return [notice for lane in lanes for notice in cls(session, lane).save_unfinished()]

    def save_unfinished(self, iteration: int | None = None) -> list[str]:
        """Edits of a turn that failed or was cut off get no verdict, and are not lost."""
        notices = []
        with uninterrupted():
            if candidate := self.candidate("an unfinished turn"):
                experiment = Experiment.save(self._session, candidate, iteration)
                promotion.abandon(experiment, "stop_forced")
                notices.append(f"The edits of an unfinished turn are kept at {experiment.ref}.")
                self._session.repo.notices.post_taken(notices[-1])
            self.end()
        return notices

    def end(self) -> None:
        self._open_turn.unlink(missing_ok=True)
