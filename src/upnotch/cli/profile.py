from argparse import Namespace

import msgspec

from upnotch.cli.console import Output, progress
from upnotch.report.profile import text
from upnotch.runs import profile as runs
from upnotch.runs.repository import Repository


def profile(args: Namespace) -> Output:
    found = runs.profile(Repository(args.folder, progress), args.target, args.pattern)
    return Output(msgspec.to_builtins(found), text(found))
