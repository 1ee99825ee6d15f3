"""The loop of the vitest subject, in a script for cronometro."""

from subjects import node_script
from subjects.vitest import source  # noqa: F401

_SCRIPT = """\
import cronometro from "cronometro";
await cronometro({ scramble: () => void scramble(123456) });
"""


def create(root):
    return node_script.create(root, {"cronometro": "^3.0.0"}, _SCRIPT)
