"""What an agent proposes beside its change: the words for its commit, and tests to add.

None of it is a part of the candidate, or bears on its verdict. It is stored by the experiment's number, for `export`.
"""

import re
from pathlib import Path

import msgspec
from msgspec import Struct

from upnotch.core import secrets
from upnotch.core.home import PROPOSED_TESTS, replace_file
from upnotch.core.text import clip, one_line, plain
from upnotch.ledger.records import Run
from upnotch.repo import manifest
from upnotch.runs.repository import Repository

_LONGEST_CLAIM = 700
_MOST_TESTS = 5
_MOST_TEST_BYTES = 50_000
# This matches a line such as "Why: it scans once" or "- **Why it is safe:** the order is kept".
_LABELLED = re.compile(
    r"(?i)^[\s>*#_-]*(?P<label>subject|behaviou?r(?: changes?)?|(?:why (?:it is |it's |is it )?)?safe(?:ty)?"
    r"|why(?: [a-z' ]{1,20})?)[*_]*:[*_]*\s*"
)
_NO_DIFFERENCE = re.compile(
    r"(?i)\W*(none|nothing|n/a|unchanged|identical|(the )?same|no(( \w+)? (change|difference)s?)?)( known)?\W*"
)
_DIFFERENCE = re.compile(r"(?i)\b(no longer|must now|now must|unless|differs|behaviou?r( changes?)?:)")


class Proposal(Struct, frozen=True):
    """It is stored, so a new field needs a default. An empty field is one that the agent has said nothing of."""

    subject: str = ""
    # These say why the change is faster or better, and why it is safe.
    why: str = ""
    safe: str = ""
    # These are the texts of the tests, by their paths in the project.
    tests: dict[str, str] = {}
    # This says what a user of the code could notice. It may be a word such as "none".
    behaviour: str = ""

    def over(self, earlier: "Proposal") -> "Proposal":
        """Return this proposal, with what it leaves unsaid taken from an earlier one for the same change."""
        words = (self.subject or earlier.subject, self.why or earlier.why, self.safe or earlier.safe)
        return Proposal(*words, self.tests or earlier.tests, self.behaviour or earlier.behaviour)

    def safety_and_differences(self) -> tuple[str, str]:
        """Return why the change is safe, and how it behaves otherwise than the old code. Either may be empty."""
        if self.behaviour:
            return self.safe, "" if _NO_DIFFERENCE.fullmatch(self.behaviour) else self.behaviour
        # With no line of their own, differences stand among the reasons, where a reader would miss them.
        sentences = re.split(r"(?<=\.) (?=[A-Za-z])", self.safe)
        differences = list(filter(_DIFFERENCE.search, sentences))
        return " ".join(each for each in sentences if each not in differences), " ".join(differences)


def make(folder: Path, subject: str = "", why: str = "", safe: str = "", behaviour: str = "") -> Proposal:
    """Return a proposal with these words, and with the tests that lie in the working tree `folder`."""
    words = (subject, why, safe, behaviour)
    subject, why, safe, behaviour = (clip(secrets.hide(one_line(text)), _LONGEST_CLAIM) for text in words)
    return Proposal(subject, why, safe, _tests_in(folder), behaviour)


def is_labelled(line: str) -> bool:
    return bool(_LABELLED.match(line))


def words_in(answer: str) -> dict[str, str]:
    """Return the labelled lines of an agent's answer, by the names of a proposal's fields. The last of each counts."""
    words = {}
    for line in plain(answer).splitlines():
        if match := _LABELLED.match(line):
            label = match["label"].lower().replace("behavior", "behaviour")
            words["safe" if "safe" in label else label.split()[0]] = line[match.end() :]
    return words


def _tests_folder(folder: Path) -> Path | None:
    """Return the folder of the proposed tests, unless a link leads there. An agent can put anything in its place."""
    tests = folder / PROPOSED_TESTS
    return tests if tests.is_dir() and not tests.is_symlink() and not tests.parent.is_symlink() else None


def _tests_in(folder: Path) -> dict[str, str]:
    root = _tests_folder(folder)
    tests = {}
    for path, entry in sorted(manifest.walk(root), key=lambda item: item[0]) if root else ():
        if entry.is_file(follow_symlinks=False) and entry.stat().st_size <= _MOST_TEST_BYTES:
            content = Path(entry).read_bytes()
            if content.strip() and b"\0" not in content and path == one_line(path):
                tests[path] = secrets.hide(content.decode("utf-8-sig", errors="replace"))
    return dict(list(tests.items())[:_MOST_TESTS])


def clear_tests(folder: Path) -> None:
    """Remove the proposed tests from a working tree, so that they do not go with the next change too."""
    if root := _tests_folder(folder):
        manifest.remove_folder(root)


def _file(repo: Repository, run: Run, iteration: int) -> Path:
    return repo.folder(run) / "proposals" / f"{iteration}.json"


def load(repo: Repository, run: Run, iteration: int) -> Proposal:
    file = _file(repo, run, iteration)
    return msgspec.json.decode(file.read_bytes(), type=Proposal) if file.exists() else Proposal()


def store(repo: Repository, run: Run, iteration: int, proposal: Proposal) -> None:
    """Store an experiment's proposal. After a repair, it is laid over that of the first try."""
    if proposal != Proposal():
        replace_file(_file(repo, run, iteration), msgspec.json.encode(proposal.over(load(repo, run, iteration))))
