"""The loop of the vitest subject, in a script for mitata."""

from subjects import node_script
from subjects.vitest import source  # noqa: F401

_SCRIPT = """\
import { bench, run } from "mitata";
bench("scramble", () => void scramble(123456));
await run();
"""


def create(root):
    return node_script.create(root, {"mitata": "^1.0.34"}, _SCRIPT)
