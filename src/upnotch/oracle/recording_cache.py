"""Stores the recording beside the checkouts, so that it is made once for a run. No secret is ever stored.

The recording holds the calls that the baseline commit's benchmarks and tests make, on which every candidate change is
checked. A side is one of upnotch's checkouts. The file's first line is a digest, and the rest is the recording as JSON.
"""

import base64
import hashlib
import json
import re
from dataclasses import replace

from upnotch import __version__
from upnotch.core import secrets
from upnotch.core.home import replace_file
from upnotch.execution.side import Side
from upnotch.oracle import calibration, packed_arguments
from upnotch.oracle.recorder import Recorder
from upnotch.oracle.recording import RecordedBenchmark, Recording, TypeCheck

_FILE_NAME = "calls.json"
# This matches a JSON string in base64, such as "c2VjcmV0IGtleQ==". Serialised objects and code are stored that way.
_BASE64_STRING = re.compile(r'"((?:[A-Za-z\d+/]{4}){3,}(?:[A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?)"')


def load(recorder: Recorder, side: Side) -> Recording:
    """Return the recording of the baseline commit, which `side` holds. Unless the file is intact, record anew."""
    file = side.path.with_name(_FILE_NAME)
    stored = file.read_bytes() if file.exists() else b""
    digest, _, content = stored.partition(b"\n")
    if digest == _digest(side, content):
        recording = _from_json(content)
        made = (steps for cases in recording.made.values() for steps in cases)
        if packed_arguments.are_present(side, [*(each.steps for each in recording.benchmarks.values()), *made]):
            return recording
    recording = _without_secret_tests(calibration.record(recorder, side))
    content = _to_json(recording).encode()
    # A benchmark cannot do without its arguments, so with a secret among them it is recorded anew each time.
    if _holds_secret(recording.benchmarks):
        file.unlink(missing_ok=True)
    else:
        replace_file(file, _digest(side, content) + b"\n" + content)
    return _from_json(content)


def _digest(side: Side, content: bytes) -> bytes:
    """Return a digest that changes with the content, the machine and upnotch's release."""
    return hashlib.sha256(f"{__version__} {side.context.machine}".encode() + content).hexdigest().encode()


def _to_json(value: object) -> str:
    """Return `value` as JSON, with each dataclass as the dict of its fields."""
    return json.dumps(value, default=vars)


def _from_json(content: bytes) -> Recording:
    fields = json.loads(content)
    fields["benchmarks"] = {name: RecordedBenchmark(**stored) for name, stored in fields["benchmarks"].items()}
    checks = fields.get("type_checks", {})
    fields["type_checks"] = {name: [TypeCheck(*stored) for stored in each] for name, each in checks.items()}
    return Recording(**fields)


def _holds_secret(value: object) -> bool:
    """Whether a secret would be stored with this value, in the clear or in base64."""
    stored = _to_json(value)
    decoded = [base64.b64decode(packed).decode(errors="replace") for packed in _BASE64_STRING.findall(stored)]
    text = "\n".join([stored, *decoded])
    # `secrets.hide` masks each secret in a text, so the text changes only if it holds one.
    return secrets.hide(text) != text


def _without_secret_tests(recording: Recording) -> Recording:
    """Drop the tests' calls that were given a secret. The tests themselves still run on each candidate."""
    tests = {}
    for name, cases in recording.tests.items():
        clean = [steps for steps in cases if not _holds_secret(steps)] if _holds_secret(cases) else cases
        if clean:
            tests[name] = clean
    # `unchecked` says why a benchmark's answers cannot be compared, and such a message may quote a secret.
    unchecked = {name: secrets.hide(why) for name, why in recording.unchecked.items()}
    made = {name: cases for name, cases in recording.made.items() if not _holds_secret(cases)}
    sequences = [steps for steps in recording.sequences if not _holds_secret(steps)]
    return replace(recording, sequences=sequences, tests=tests, unchecked=unchecked, made=made)
