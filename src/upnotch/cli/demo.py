"""`demo`: copies the bundled example to a new folder, and runs the loop on it with the built-in agent.

The loop is what `upnotch run` does: an agent makes one change after another, and each is judged. The built-in agent,
"rules", applies ruff's fixes and needs no model.
"""

import shlex
import sys
from argparse import Namespace
from pathlib import Path

from upnotch.cli import console, run
from upnotch.cli.console import Output
from upnotch.loop import agents
from upnotch.loop.agents.configured import ConfiguredAgent
from upnotch.loop.budget import Budget
from upnotch.report import summary
from upnotch.runs.repository import Repository
from upnotch.setup import example

_TAG = "demo"


def demo(args: Namespace) -> Output:
    folder = example.create(args.folder, args.destination)
    intro = f"Copied the example to {folder}. The built-in agent now tries ruff's speed fixes on it."
    console.say(intro, to_stderr=args.json)
    agent = ConfiguredAgent(agents.choose("rules", None), "rules")
    output = run.loop(folder, [agent], ["--agent", "rules"], Budget(args.iterations), args.json, tag=_TAG)
    return Output(output.data | {"folder": str(folder)}, _closing_words(folder, output.data["message"]), output.code)


def _closing_words(folder: Path, why_it_ended: str) -> str:
    """Sum the run up. Unlike those of `run`, the commands here work from any folder, and with any PATH."""
    repo = Repository(folder, console.progress)
    ended = repo.run(_TAG)
    rows = summary.experiments(repo, ended)
    upnotch = shlex.join([*_program(), "-C", str(folder)])
    return "\n".join(
        [
            f"\nThe run ended: {why_it_ended}.",
            summary.headline(ended, rows),
            *summary.remarks(repo, ended, rows, offer_verify=False),
            f"\nSee the first experiment:\n  {upnotch} show {1 if rows else 0}",
            f"Measure the gain afresh, and write the report as a page:\n  {upnotch} report --html report.html",
        ]
    )


def _program() -> list[str]:
    """Name this upnotch in full. Under `./do`, `uvx` or `pipx run`, the user's shell would not find it by its name."""
    script = Path(sys.argv[0]).absolute()
    return [str(script)] if script.name == "upnotch" and script.is_file() else [sys.executable, "-m", "upnotch"]
