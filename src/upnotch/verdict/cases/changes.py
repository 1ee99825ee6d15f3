"""What a verdict says about cases, in the shape of its JSON. It is stored, so a new field needs a default."""

from msgspec import Struct

from upnotch.core.text import clip, count

# A verdict names at most this many cases in each of its lists, and counts the rest.
MOST_LISTED = 25
LONGEST_NAME = 200
# A sentence names fewer, and cuts their names shorter.
_MOST_IN_SENTENCE = 3
_LONGEST_NAME_IN_SENTENCE = 80


class Case(Struct, frozen=True):
    """One case, with its mean result on each side. That is None where the side gave no number for it."""

    name: str
    base: float | None
    candidate: float | None
    # What the command printed after the candidate's result. The code under test may have had a say in it.
    text: str = ""

    @property
    def move(self) -> str:
        """The two results, as in "1 to 0"."""
        return f"{_worded(self.base)} to {self.result}"

    @property
    def result(self) -> str:
        return _worded(self.candidate)


class Listed(Struct, frozen=True):
    """How many cases of one sort there are, and the first few of them."""

    count: int = 0
    first: list[Case] = []

    @property
    def names(self) -> str:
        """A few of the names, as in "a, b, c and 2 more"."""
        names = [clip(case.name, _LONGEST_NAME_IN_SENTENCE) for case in self.first[:_MOST_IN_SENTENCE]]
        return ", ".join(names) + (f" and {self.count - len(names)} more" if self.count > len(names) else "")


class CaseChanges(Struct, frozen=True):
    """The cases that a candidate has fixed and broken."""

    total: int
    # Whether a case passes or fails. Otherwise it has a number, such as a loss, that only gets better or worse.
    can_fail: bool
    fixed: Listed
    broke: Listed
    # The cases that fail under the candidate, or else those with the worst numbers. The worst comes first.
    failing: Listed
    # How many further cases have moved, but by no more than their noise explains.
    unproven: int = 0

    @property
    def moved(self) -> list[tuple[str, Listed]]:
        """The lists of changed cases that are not empty, each with its verb. The harm comes first."""
        verbs = ("broke", "fixed") if self.can_fail else ("worsened", "improved")
        return [(verb, listed) for verb, listed in zip(verbs, (self.broke, self.fixed), strict=True) if listed.count]

    @property
    def in_brief(self) -> str:
        """A clause such as "broke 1 case: a; fixed 2 cases: b, c". It is empty if none has changed."""
        return "; ".join(f"{verb} {count(listed.count, 'case')}: {listed.names}" for verb, listed in self.moved)

    @property
    def totals(self) -> str:
        """A sentence such as "Of 40 cases: 1 broke, 2 fixed, 5 failing"."""
        counts = [f"{listed.count} {verb}" for verb, listed in self.moved] or ["none shown to have changed"]
        if self.unproven:
            counts.append(f"{self.unproven} moved within the noise")
        if self.can_fail:
            counts.append(f"{self.failing.count} failing")
        return f"Of {count(self.total, 'case')}: {', '.join(counts)}."


def _worded(value: float | None) -> str:
    return "no number" if value is None else f"{value:.6g}"
