"""The loop of the vitest subject, in a script for tinybench."""

from subjects import node_script
from subjects.vitest import source  # noqa: F401

_SCRIPT = """\
import { Bench } from "tinybench";
const bench = new Bench().add("scramble", () => void scramble(123456));
await bench.run();
console.table(bench.table());
"""


def create(root):
    return node_script.create(root, {"tinybench": "^6.0.0"}, _SCRIPT)
