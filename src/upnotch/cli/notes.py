"""`notes`: prints the notes that a run's agents keep, or adds to them, as an agent that works by `try` would."""

from argparse import Namespace

from upnotch.cli.console import Output, progress
from upnotch.core.errors import UsageError
from upnotch.runs import life
from upnotch.runs.notes import MOST_NEW_BYTES, MOST_NEW_LINES, Notes, lines_of, text_of
from upnotch.runs.repository import Repository


def notes(args: Namespace) -> Output:
    """This does not take the repository's lock, so it works during a night too."""
    repo = Repository(args.folder, progress)
    stored = Notes(repo.folder(life.followed(repo, args.tag, args.target)))
    notices = []
    if args.text is not None:
        given = stored.read()
        notices = stored.apply(given, given + _new_lines(args.text))
    text = text_of(stored.read())
    if args.text is not None:
        shown = "\n".join([*notices, f"Added to {stored.path}."])
    elif text:
        shown = f"{text}\nThese notes are the file {stored.path}, which you may edit."
    else:
        shown = 'There are no notes yet. `upnotch notes "TEXT"` adds a line.'
    return Output({"path": str(stored.path), "text": text}, shown)


def _new_lines(text: str) -> list[str]:
    content = text.strip().encode(errors="replace")
    lines = lines_of(content)
    if not lines:
        raise UsageError('The note is empty. Say what you have learned: `upnotch notes "TEXT"`.')
    if len(content) > MOST_NEW_BYTES or len(lines) > MOST_NEW_LINES:
        raise UsageError(f"A note may have {MOST_NEW_BYTES:,} bytes and {MOST_NEW_LINES} lines at most. Shorten it.")
    return lines
