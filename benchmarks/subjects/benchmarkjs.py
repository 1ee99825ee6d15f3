"""The loop of the vitest subject, in a script for benchmark.js."""

from subjects import node_script
from subjects.vitest import source  # noqa: F401

_SCRIPT = """\
import Benchmark from "benchmark";
new Benchmark.Suite()
  .add("scramble", () => void scramble(123456))
  .on("cycle", (event) => console.log(String(event.target)))
  .run();
"""


def create(root):
    return node_script.create(root, {"benchmark": "^2.1.4"}, _SCRIPT)
