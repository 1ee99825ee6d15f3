"""What a night gains, with a real agent: upnotch beside its first release, and beside the agent left to itself.

Usage: python -m end_result play FOLDER COMMAND [--review-command CMD] [--task NAME] [--arm NAME] [--ideas N]
       python -m end_result score FOLDER [--task NAME]

Run it in `benchmarks/`. COMMAND is any agent that reads its brief on stdin, edits the files in its working directory,
and may run commands there. `play` leaves a repository in FOLDER for each task and arm, and playing again adds more.
`score` then judges them all in the same way, on data that no arm has seen. It needs a quiet machine.
"""

import argparse
from pathlib import Path

from end_result import arms, scoring
from end_result.tasks import TASKS


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    steps = parser.add_subparsers(dest="step", required=True)
    play, score = steps.add_parser("play"), steps.add_parser("score")
    for step in (play, score):
        step.add_argument("folder", type=lambda text: Path(text).resolve())
        step.add_argument("--task", action="append", choices=TASKS)
    play.add_argument("command")
    play.add_argument("--review-command")
    play.add_argument("--arm", action="append", choices=arms.ARMS)
    play.add_argument("--ideas", type=int, default=8)
    args = parser.parse_args()
    tasks = [TASKS[name] for name in args.task or TASKS]
    if args.step == "score":
        scoring.print_table(args.folder, tasks)
        return
    agent = arms.Agent(args.command, args.review_command, args.ideas)
    for task in tasks:
        for arm in args.arm or arms.ARMS:
            arms.play(args.folder, task, arm, agent)


main()
