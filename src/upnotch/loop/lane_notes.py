"""The copy of the run's notes that one lane's agent gets for a turn. `$UPNOTCH_NOTES` names it.

The copy is handed out when a turn starts, and collected when it ends, however it ends. The agent can put anything in
its place, so only a plain text file of a sensible size is taken back.
"""

import contextlib
import os
import stat
from pathlib import Path

from upnotch.core.home import replace_file
from upnotch.core.text import clip
from upnotch.repo import manifest
from upnotch.runs import notes

VARIABLE = "UPNOTCH_NOTES"

# A file counts as binary where more than this share of its characters cannot be decoded.
_MOST_UNDECODED_SHARE = 0.2
# Of longer notes, the brief has the start, where a summary would be, and the end, where the newest lines are.
_START_CHARACTERS = 2_000
_END_CHARACTERS = 4_000

_REQUEST = """\
Your notes are the file {path} (also `${variable}`). It outlives this turn and every rollback, and is never a part of \
your change. Before you finish, add a line or two on what you have learned that the results do not show: where the \
cost is, why an idea won or lost, what to try next. Keep the notes short, and remove what is wrong or out of date."""


class _RefusedError(Exception):
    """The agent's copy cannot be taken back. The message completes the sentence "The file ..."."""


class LaneNotes:
    """One lane's copy. All that it needs is on disk, so that a later process can collect it after a kill."""

    def __init__(self, run_folder: Path, agent_folder: Path) -> None:
        self.path = agent_folder / notes.FILE_NAME
        self._notes = notes.Notes(run_folder)
        workspace = agent_folder.parent
        # These two lie beside the workspace. The first has the notes as they were handed out, and exists until they
        # are collected. The second is a hard link to the copy, which keeps its text if the agent deletes the file.
        self._given_file = workspace.with_suffix(".notes-given")
        self._link = workspace.with_suffix(".notes")
        # `git clean` spares a folder that holds a repository. So the anchor keeps the notes' folder from being removed,
        # and the agent can go on writing there. The witness is removed, and thereby shows that the notes were too.
        self._anchor = agent_folder / ".anchor"
        self._witness = agent_folder / ".gitignore"
        # This says why the last turn's notes were refused, if they were.
        self._refusal = ""

    def hand_out(self) -> None:
        """Put the run's notes into the workspace, whose agent folder has to exist."""
        content = notes.text_of(self._notes.read()).encode()
        for path in (self.path, self._link, self._anchor, self._witness):
            _remove(path)
        self._anchor.mkdir()
        (self._anchor / ".git").write_text("gitdir: ../../.git\n")
        self._witness.write_text(f"/{self._anchor.name}/\n")
        self.path.write_bytes(content)
        os.link(self.path, self._link)
        replace_file(self._given_file, content)

    def collect(self) -> list[str]:
        """Merge what the agent has changed into the run's notes, if a copy is out. Return notices."""
        if not self._given_file.exists():
            return []
        given = self._given_file.read_bytes()
        try:
            notices = self._notes.apply(notes.lines_of(given), self._edited_lines(given))
            self._refusal = ""
        except _RefusedError as error:
            self._refusal = f"the file {error}"
            notices = [f"The agent's notes from this turn were refused, as {self._refusal}. The earlier notes stay."]
            if not self.path.parent.is_symlink():
                # This frees the disk at once.
                with contextlib.suppress(OSError):
                    _remove(self.path)
        self._given_file.unlink()
        self._link.unlink(missing_ok=True)
        return notices

    def for_brief(self) -> str:
        """Return the text of the brief's section on the notes. Its length has a limit."""
        paragraphs = [_REQUEST.format(path=f"{self.path.parent.name}/{self.path.name}", variable=VARIABLE)]
        if self._refusal:
            paragraphs.append(f"What you wrote there in your last turn was refused, as {self._refusal}.")
        text = "\n".join(f"  | {line}".rstrip() for line in self._notes.read())
        if len(text) > _START_CHARACTERS + _END_CHARACTERS:
            paragraphs.append("They are too long to show whole. Read the file, and shorten it.")
            text = f"{clip(text, _START_CHARACTERS)}\n  | …{text[-_END_CHARACTERS:]}"
        paragraphs.append(text or "They are empty so far.")
        return "\n\n".join(paragraphs)

    def _edited_lines(self, given: bytes) -> list[str]:
        if self.path.parent.is_symlink():
            raise _RefusedError("lies behind a link")
        if not os.path.lexists(self.path):
            return self._read(self._link, given) if self._link.exists() else notes.lines_of(given)
        lines = self._read(self.path, given)
        if self._link.exists() and not self._link.samefile(self.path) and not os.path.lexists(self._witness):
            # The agent has cleaned its workspace, and then begun a new file. That was not meant to replace the notes.
            before = self._read(self._link, given)
            known = set(before)
            return before + [line for line in lines if line not in known]
        return lines

    def _read(self, path: Path, given: bytes) -> list[str]:
        """Return the lines of a file that the agent could write. No link is followed, and no FIFO is waited for."""
        most_bytes = len(given) + notes.MOST_NEW_BYTES
        try:
            self._check_is_plain_file(path.lstat())
            with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                content = file.read(most_bytes + 1)
        except OSError as error:
            raise _RefusedError(f"cannot be read ({error.strerror})") from None
        if len(content) > most_bytes:
            raise _RefusedError(f"grew by more than {notes.MOST_NEW_BYTES:,} bytes")
        undecoded = content.decode(errors="replace").count("\N{REPLACEMENT CHARACTER}")
        if b"\0" in content or undecoded > _MOST_UNDECODED_SHARE * len(content):
            raise _RefusedError("is not text")
        lines = notes.lines_of(content)
        if len(lines) > given.count(b"\n") + notes.MOST_NEW_LINES:
            raise _RefusedError(f"grew by more than {notes.MOST_NEW_LINES} lines")
        return lines

    def _check_is_plain_file(self, status: os.stat_result) -> None:
        is_own_link = self._link.exists() and os.path.samestat(status, self._link.stat())
        if stat.S_ISLNK(status.st_mode) or (stat.S_ISREG(status.st_mode) and status.st_nlink > 1 and not is_own_link):
            raise _RefusedError("was replaced by a link")
        if not stat.S_ISREG(status.st_mode):
            raise _RefusedError("was replaced by a folder, a pipe or a device")


def _remove(path: Path) -> None:
    """Remove whatever has this name, without following a link."""
    if path.is_dir() and not path.is_symlink():
        manifest.remove_folder(path)
    else:
        path.unlink(missing_ok=True)
