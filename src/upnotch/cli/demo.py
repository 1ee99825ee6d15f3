"""`demo`: copies the bundled example to a new folder, and runs the loop on it with the built-in agent.

The loop is what `upnotch run` does: an agent makes one change after another, and each is judged. The built-in agent,
"rules", applies ruff's fixes and needs no model.
"""

import shlex
from argparse import Namespace

from upnotch.cli import console, run
from upnotch.cli.console import Output
from upnotch.loop import agents
from upnotch.loop.agents.configured import ConfiguredAgent
from upnotch.loop.budget import Budget
from upnotch.setup import example


def demo(args: Namespace) -> Output:
    folder = example.create(args.folder, args.destination)
    intro = f"Copied the example to {folder}. The built-in agent now tries ruff's speed fixes on it."
    console.say(intro, to_stderr=args.json)
    agent = ConfiguredAgent(agents.choose("rules", None), "rules")
    output = run.loop(folder, [agent], Budget(args.iterations), args.json, tag="demo")
    text = f"{output.text}\nLook around: `cd {shlex.quote(str(folder))}`, then `upnotch report` or `upnotch show 1`."
    return Output(output.data | {"folder": str(folder)}, text, output.code)
