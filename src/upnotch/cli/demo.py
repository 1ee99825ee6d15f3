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
    console.say(f"Copied the example to {folder}. The built-in agent now tries ruff's speed fixes on it.", args.json)
    output = run.loop(
        folder, [ConfiguredAgent(agents.choose("rules", None), "rules")], Budget(args.iterations), args.json, "demo"
    )
    text = f"{output.text}\nLook around: `cd {shlex.quote(str(folder))}`, then `upnotch report` or `upnotch show 1`."
    return Output(output.data | {"folder": str(folder)}, text, output.code)
