"""Words a difference between two answers, with code that shows it, so that an agent can repair its change.

The answers are those of the baseline commit and of a candidate change. A case's `steps` are the calls that both were
given, and a difference's `aspect` says what differs. A `Recorder` writes calls and values in the project's language.
"""

from collections.abc import Sequence
from typing import NamedTuple

from upnotch.core.text import LONGEST_ITEM, clip, count, one_line, quote
from upnotch.oracle import remedies
from upnotch.oracle.cases import Case
from upnotch.oracle.compare import Difference, Mismatch
from upnotch.oracle.portable.outcomes import COLLECTIONS, Outcome, View, error_name, split_items, view_tag
from upnotch.oracle.recorder import Listing, Recorder
from upnotch.oracle.replayers import Replayers

# Longer code goes to a file, and the message has its first lines and its last.
_MOST_LINES = 16
_FIRST_LINES = 4
_LAST_LINES = 6
_MOST_PATH_CHARACTERS = 80
_FINDINGS = {
    "polluted": "The call pollutes a built-in prototype otherwise than on the baseline commit",
    "arguments": "What the call leaves in its arguments differs from the baseline commit's",
    "printed": "What the call prints differs from the baseline commit's",
    "objects": "The state of the objects after these calls differs from the baseline commit's",
    "order": "The order of a dict's keys differs from the baseline commit's",
    "shares": "The result now shares a list, dict or array with the arguments, so changing one changes the other",
    "overwrites": "This call changes the result of the call before it",
    "rejected": "`oracle.accept` rejects the answer",
    "undefined": "`unsafe` code has undefined behaviour, where the baseline commit has none",
    "stale": "A call that empties the baseline commit's cache no longer does so",
}
_ORIGINS = {
    "recorded": "a recorded input",
    "derived": "a derived input",
    "made": "an input made by `oracle.inputs`",
}


class Evidence(NamedTuple):
    """A confirmed wrong answer."""

    # This is the case on which it was found, and `smallest` is what is left of that after shrinking.
    found: Case
    smallest: Mismatch
    # The other cases on which the same function has given a wrong answer.
    others: Sequence[Mismatch]
    # The answer is wrong only once these cases have been through the same process.
    before: Sequence[Case] = ()


def refusal(replayers: Replayers, evidence: Evidence) -> str:
    """Return the message about a wrong answer: what differs, the input as code, and the key that would allow it."""
    difference = evidence.smallest.difference
    side = replayers.sides.candidate
    finding = _FINDINGS.get(difference.aspect, "The answer differs from the baseline commit's")
    where = f", at {clip(difference.path, _MOST_PATH_CHARACTERS)}" if difference.path else ""
    when = f", once {len(evidence.before)} other inputs have been through the same process" if evidence.before else ""
    listing = _listing(evidence.smallest, evidence.before, _answers(replayers.recorder, difference))
    lines = replayers.recorder.write_code(side, replayers.recording, listing, for_file=False)
    notes = []
    if len(lines) > _MOST_LINES or any(len(line) > LONGEST_ITEM for line in lines[: len(lines) - len(listing.notes)]):
        whole = replayers.recorder.write_code(side, replayers.recording, listing, for_file=True)
        if file := side.transcript.save_input("\n".join([*whole, ""]), replayers.recorder.suffix):
            notes.append(
                f"That is cut short. Run {file} from the repository's root for all of it. Under `run`, it is also "
                f"`input{file.suffix}` in this attempt's folder of .upnotch/history."
            )
    is_derived = evidence.found.origin == "derived"
    valid = next((other.case for other in evidence.others if other.case.origin != "derived"), None)
    if is_derived and valid:
        notes.append(f"The same function differs on {_ORIGINS[valid.origin]} too.")
    may_be_outside = is_derived and not valid and not evidence.found.is_sequence
    has_functions = not replayers.recorder.is_compiled
    notes.append(remedies.advice(side.config.oracle, evidence.smallest, evidence.others, may_be_outside, has_functions))
    return f"{finding}{where}, {_origin(evidence)}{when}:{_quoted(lines)}\n{' '.join(notes)}"


def warning(replayers: Replayers, mismatch: Mismatch, inputs: int) -> str:
    """Return the warning that an accidental error has become an answer. `inputs` counts the inputs that showed it."""
    listing = _listing(mismatch, (), [])
    lines = replayers.recorder.write_code(replayers.sides.candidate, replayers.recording, listing, for_file=False)
    finding = f"the baseline fails by accident, and the candidate answers. This one gave {mismatch.difference.expected}"
    return f"On {count(inputs, 'input')} {finding}:{_quoted(lines)}"


def _origin(evidence: Evidence) -> str:
    found = evidence.found
    if "change" in found.steps[-1]:
        is_call = found.steps[-1]["change"][0] == "call"
        return (
            f"in a variant of the test {found.name}" if is_call else f"on a request derived from that of {found.name}"
        )
    if "benchmark" in found.steps[-1]:
        return f"in what {found.name} returns for its own recorded input"
    if found.is_sequence and found.origin == "derived":
        return "on a sequence derived from recorded calls"
    is_shrunk = evidence.smallest.case is not found and found.origin != "derived"
    return f"on {_ORIGINS[found.origin]}{', which is shrunk here' if is_shrunk else ''}"


def _listing(mismatch: Mismatch, before: Sequence[Case], notes: list[str]) -> Listing:
    """Return the calls up to the one that differs, with those marked that raise on either side."""
    case, difference = mismatch
    outcomes = (outcome for answer in difference.answers for outcome in answer.get("outcomes") or ())
    raising = {outcome["step"] for outcome in outcomes if "raises" in outcome}
    return Listing([other.steps for other in before], case.steps[: difference.step + 1], raising, notes)


def _quoted(lines: list[str]) -> str:
    if len(lines) > _MOST_LINES:
        left_out = len(lines) - _FIRST_LINES - _LAST_LINES
        lines = [*lines[:_FIRST_LINES], f"… {left_out} more lines", *lines[-_LAST_LINES:]]
    return quote("\n".join(clip(line, LONGEST_ITEM) for line in lines), _MOST_LINES)


def _answers(recorder: Recorder, difference: Difference) -> list[str]:
    """Return the lines that say what each side has answered."""
    match difference.aspect:
        case "shares" | "overwrites":
            return []
        case "hang":
            expected, got = "answers", "hangs, runs out of memory or ends the process"
        case "unbuilt" | "undefined":
            # The candidate has given no answer, and `got` says why.
            return [f"candidate: {one_line(str(difference.got))}"]
        case "stale":
            expected, got = f"runs {difference.expected} again", "goes on with what it remembers"
        case "raises":
            expected, got = _outcome(recorder, difference.expected), _outcome(recorder, difference.got)
        case _:
            expected, got = _values(recorder, difference.expected, difference.got)
    # A value's own `repr` may have several lines.
    return [f"baseline:  {' '.join(expected.splitlines())}", f"candidate: {' '.join(got.splitlines())}"]


def _values(recorder: Recorder, expected: View, got: View) -> tuple[str, str]:
    """Write two values. Long ones are cut short and may then look alike, so their lengths come first if they differ."""
    old, new = recorder.write_view(expected), recorder.write_view(got)
    old_length, new_length = _length(expected), _length(got)
    if None in (old_length, new_length) or old_length == new_length or len(old + new) < LONGEST_ITEM:
        return old, new
    return f"length {old_length}: {old}", f"length {new_length}: {new}"


def _length(view: View) -> int | None:
    if view_tag(view) not in COLLECTIONS:
        return None
    items, end = split_items(view[-1])
    return int(end[1]) if end else len(items)


def _outcome(recorder: Recorder, outcome: Outcome) -> str:
    """Write how a call came out: "raises ValueError", say, or else the value that it returned."""
    return f"raises {error_name(outcome)}" if "raises" in outcome else recorder.write_view(outcome.get("value"))
