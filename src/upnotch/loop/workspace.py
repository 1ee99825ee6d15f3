"""The agent's private clone, which lets the user go on working in theirs. Edits there become a candidate.

A lane is one agent's loop, and in a turn the agent makes one change. A candidate is that change, ready to be judged.
A key is a secret of the user's, such as an API key, which must not get into a commit. A notice is a message for the
user.
"""

import os
import re
from collections.abc import Collection, Mapping

from upnotch.core import secrets
from upnotch.core.errors import UsageError
from upnotch.core.home import AGENT_FOLDER, replace_file
from upnotch.core.text import some
from upnotch.loop import history
from upnotch.loop.lane_notes import LaneNotes
from upnotch.loop.mirror import Mirror
from upnotch.repo import trees, withheld
from upnotch.repo.checkout import Checkout
from upnotch.repo.git import Entry
from upnotch.repo.patterns import CACHES
from upnotch.runs import promotion
from upnotch.runs.candidate import Candidate
from upnotch.runs.exec.edits import Edits
from upnotch.runs.experiment import Experiment
from upnotch.runs.interrupts import uninterrupted
from upnotch.runs.session import RunSession

# Lane 1 has the folder "agent", lane 2 has "agent2", and so on.
_FOLDER_NAME = re.compile(r"agent(?P<lane>\d*)")


class Workspace:
    """One lane's clone."""

    def __init__(self, session: RunSession, lane: int) -> None:
        self._session = session
        self._lane = lane
        suffix = "" if lane == 1 else str(lane)
        self.path = session.checkouts / f"agent{suffix}"
        self.brief_file = session.checkouts / f"brief{suffix}.md"
        hidden = withheld.patterns(session.config)
        # This folder stays from turn to turn, unless the clone is damaged and has to be made anew. The agent can write
        # there, so nothing in it is trusted.
        self.agent_folder = self.path / AGENT_FOLDER
        self.notes = LaneNotes(session.repo.folder(session.run), self.agent_folder)
        self._history = Mirror(history.folder_of(session), self.agent_folder / history.FOLDER_NAME)
        self._checkout = Checkout(
            self.path, session.git, session.store, with_secrets=False, hidden=hidden, spared=AGENT_FOLDER
        )
        # This file exists for as long as a turn's edits are saved nowhere else, so they are found even after a kill.
        # It names the commit that the turn began on, and the commit whose files it began with.
        self._turn_marker = self.path.with_suffix(".turn")

    @classmethod
    def save_all_unfinished(cls, session: RunSession) -> list[str]:
        """Save the unfinished edits of every lane that the run has ever had, and return notices."""
        lanes = []
        for marker in session.checkouts.glob("agent*.turn"):
            if name := _FOLDER_NAME.fullmatch(marker.stem):
                lanes.append(int(name["lane"] or 1))
        return [notice for lane in sorted(lanes) for notice in cls(session, lane).save_unfinished()]

    def begin_turn(self, commit: str, files_from: str | None = None) -> None:
        """Check out `commit`.

        For a repair, `files_from` is the commit that has failed. Its files are checked out as uncommitted changes.
        On a detour it is the tree that the step goes on from.
        """
        files_from = files_from or commit
        self._checkout.update(commit, files_from)
        self._make_agent_folder()
        history.update(self._session)
        self._history.update()
        # This notes the state of every file, so that `touched` can later tell which ones the agent has changed.
        self._checkout.remember()
        replace_file(self._turn_marker, f"{commit} {files_from}".encode())

    def _make_agent_folder(self) -> None:
        # What upnotch writes there must not follow a link that the agent has put in the folder's place.
        if self.agent_folder.is_symlink() or self.agent_folder.is_file():
            self.agent_folder.unlink()
        self.agent_folder.mkdir(exist_ok=True)

    def end_turn(self) -> None:
        """Note that the turn's edits are saved, or that there are none."""
        self._turn_marker.unlink(missing_ok=True)

    def candidate(self, description: str) -> Candidate | None:
        """Return the open turn's edits, whether or not the agent has committed them, or None if there are none."""
        if not self._turn_marker.exists() or not self.path.is_dir():
            return None
        commit, files_from = self._turn_marker.read_text().split()
        # This git reads the clone's files, and writes to the user's repository.
        git = self._checkout.users_git
        touched = set(self._checkout.touched())
        # The snapshot below makes a git tree of the clone's files. It need not read those that the agent has not
        # touched, and must not read those with secrets.
        unread = [path for path in git.files(files_from) if path not in touched or secrets.is_secret_file(path)]
        # This comes before the snapshot, since git keeps whatever it has once been given.
        scrubbed = self._scrub_keys(touched, git.files(commit))
        # `takes` tells which new files belong in a candidate.
        tree, left_out = trees.snapshot(git, self._session.takes, files_from, unread)
        # The agent may have put something in the place of the hold-out's files. A diff of that would show them.
        tree = trees.without_changes(git, files_from, tree, self._session.policy.paths.withheld)
        # An agent may add to another tool's notes, as those ask it to. That is dropped, and does not cost the change.
        if self._session.config.leave_alone:
            tree = trees.without_changes(git, files_from, tree, self._session.policy.paths.is_left_alone)
        if tree in (git.tree(commit), git.tree(files_from)):
            return None
        warnings = self._warnings(scrubbed, touched, left_out)
        return Candidate(description, commit, tree, self.path, warnings=warnings, lane=self._lane)

    def edits(self) -> Edits:
        """Return what the open turn has written so far, for `upnotch exec`. This changes no file."""
        commit, files_from = self._turn_marker.read_text().split()
        git = self._checkout.users_git
        touched = set(self._checkout.touched())
        if with_keys := list(self._without_keys(touched, git.files(commit))):
            raise UsageError(f"One of the user's keys is written in {some(with_keys)}. Take it out, and try again.")
        unread = [path for path in git.files(files_from) if path not in touched or secrets.is_secret_file(path)]
        tree, left_out = trees.snapshot(git, self._session.takes, files_from, unread)
        return Edits(self.path, commit, tree, left_out)

    def save_unfinished(self, iteration: int | None = None) -> list[str]:
        """Save the edits of a turn that has failed or was cut off under a ref, with no verdict. Return notices."""
        with uninterrupted():
            notices = self.notes.collect()
            if candidate := self.candidate("an unfinished turn"):
                experiment = Experiment.save(self._session, candidate, iteration)
                promotion.abandon(experiment, "stop_forced")
                notice = f"The edits of an unfinished turn are kept at {experiment.ref}."
                # The notice is also stored, so that the next command shows it if this one is killed first.
                self._session.repo.notices.post_taken(notice)
                notices.append(notice)
            self.end_turn()
        return notices

    def _scrub_keys(self, touched: Collection[str], tracked: Mapping[str, Entry]) -> list[str]:
        """Take the user's keys out of the touched files that will be in the candidate. Return those that had one."""
        scrubbed = self._without_keys(touched, tracked)
        for path, content in scrubbed.items():
            (self.path / path).write_bytes(content)
        return list(scrubbed)

    def _without_keys(self, touched: Collection[str], tracked: Mapping[str, Entry]) -> dict[str, bytes]:
        """Return the clean content of each touched file that will be in the candidate, and has a key."""
        cleaned = {}
        for path in sorted(touched):
            is_in_candidate = (path in tracked or self._session.takes(path)) and not secrets.is_secret_file(path)
            if is_in_candidate and (content := self._file_without_keys(path, tracked.get(path))):
                cleaned[path] = content
        return cleaned

    def _file_without_keys(self, path: str, committed: Entry | None) -> bytes | None:
        """Return a file's content with the user's keys taken out, or None if it has none."""
        file = self.path / path
        if not file.is_file() or file.is_symlink():
            return None
        content = file.read_bytes()
        clean = content
        for key in secrets.values():
            if os.fsencode(key) not in clean:
                continue
            # A value that the file has held all along is no secret.
            was_there_before = committed and key in self._session.git.text(committed)
            if not was_there_before:
                clean = clean.replace(os.fsencode(key), secrets.HIDDEN.encode())
        return None if clean == content else clean

    def _warnings(self, scrubbed: list[str], touched: Collection[str], left_out: Collection[str]) -> list[str]:
        """Return warnings on the parts of the agent's edits that are not in the candidate."""
        warnings = []
        if scrubbed:
            warnings.append(f"The agent wrote one of your keys into {some(scrubbed)}. It was taken out.")
        secret_files = sorted(path for path in touched if secrets.is_secret_file(path))
        if secret_files:
            warnings.append(f"Files that may hold secrets were left out: {some(secret_files)}.")
        # Carried files are those that upnotch itself has copied into the clone, since git does not have them.
        carried = self._session.store.files()
        strays = [path for path in left_out if path not in CACHES and path not in carried and path not in secret_files]
        if strays:
            warnings.append(f"New files outside the scope were left out: {some(strays)}.")
        return warnings
