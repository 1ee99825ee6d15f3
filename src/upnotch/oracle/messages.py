"""Words a difference between two answers, with the calls that show it, so that an agent can repair its change.

The answers are those of the baseline commit and of a candidate change. `steps` are the calls that both were given, and
a difference's `aspect` says what differs. A `Recorder` writes calls and values in the project's language.
"""

from upnotch.core.text import clip, count, quote
from upnotch.oracle.compare import Difference
from upnotch.oracle.portable import schema
from upnotch.oracle.portable.outcomes import Outcome, error_name
from upnotch.oracle.portable.schema import Step
from upnotch.oracle.recorder import Recorder

# Of a long list of calls, this many are shown from the beginning.
_FIRST_CALLS = 3
# This many are shown from the end.
_LAST_CALLS = 4
_MOST_PATH_CHARACTERS = 80
_SUBJECTS = {
    "arguments": "What the call leaves in its arguments differs",
    "printed": "What the call prints differs",
    "objects": "The state of the objects after these calls differs",
}


def refusal(recorder: Recorder, steps: list[Step], difference: Difference, inputs_before: int = 0) -> str:
    """Return the message about a wrong answer. It may be wrong only after `inputs_before` other inputs."""
    calls = _calls(recorder, steps, difference.step)
    if difference.aspect == "overwrites":
        return "This call changes the result of the call before it:" + quote("\n".join(calls))
    if difference.aspect == "rejected":
        return "`oracle.accept` rejects the answer:" + quote("\n".join([*calls, *_answers(recorder, difference)]))
    subject = _SUBJECTS.get(difference.aspect, "The answer differs")
    where = f", at {clip(difference.path, _MOST_PATH_CHARACTERS)}" if difference.path else ""
    when = f", once {inputs_before} other inputs have been through the same process" if inputs_before else ""
    lines = [*calls, *_answers(recorder, difference)]
    return f"{subject} from the baseline commit's{where}{when}:" + quote("\n".join(lines))


def warning(recorder: Recorder, steps: list[Step], difference: Difference, inputs: int) -> str:
    """Return the message about a difference that only warns. `inputs` counts the inputs that showed it.

    `steps` is one of those inputs.

    Its aspect is "mended", where an accidental error has become an answer, or else "shares".
    """
    if difference.aspect == "mended":
        finding = f"the baseline fails by accident, and the candidate answers. This one gave {difference.expected}"
    else:
        finding = "the result now shares a list, dict or array with the arguments, so changing one changes the other"
    return f"On {count(inputs, 'input')} {finding}:" + quote("\n".join(_calls(recorder, steps, difference.step)))


def _calls(recorder: Recorder, steps: list[Step], last: int) -> list[str]:
    """Return the lines of source for the steps up to the one with the index `last`."""
    shown = steps[: last + 1]
    # A step whose result a later step uses is written with a name for that result. A step with no "name" only keeps a
    # place, and is not shown.
    used = {index for step in shown for index in schema.needed_steps(step)}
    lines = [
        recorder.write_call(step, index if index in used else None) for index, step in enumerate(shown) if step["name"]
    ]
    left_out = len(lines) - _FIRST_CALLS - _LAST_CALLS
    if left_out <= 1:
        return lines
    return [*lines[:_FIRST_CALLS], f"… {left_out} more calls", *lines[-_LAST_CALLS:]]


def _answers(recorder: Recorder, difference: Difference) -> list[str]:
    """Return the lines that say what each side has answered."""
    if difference.aspect == "hang":
        return ["baseline:  answers", "candidate: hangs, runs out of memory or ends the process"]
    # "unbuilt" says that the candidate could not build the function or an argument, and `got` says why.
    if difference.aspect == "unbuilt":
        return [f"candidate: {difference.got}"]
    if difference.aspect == "raises":
        expected, got = _outcome(recorder, difference.expected), _outcome(recorder, difference.got)
    else:
        expected, got = recorder.write_view(difference.expected), recorder.write_view(difference.got)
    return [f"baseline:  {expected}", f"candidate: {got}"]


def _outcome(recorder: Recorder, outcome: Outcome) -> str:
    """Write how a call came out: "raises ValueError", say, or else the value that it returned."""
    return f"raises {error_name(outcome)}" if "raises" in outcome else recorder.write_view(outcome.get("value"))
