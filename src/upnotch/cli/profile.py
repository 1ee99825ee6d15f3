"""`profile`: shows the hot functions and lines of the measured work."""

from argparse import Namespace

import msgspec

from upnotch.cli.console import Output, progress
from upnotch.report.profile import text as profile_text
from upnotch.runs.profile import profile as take_profile
from upnotch.runs.repository import Repository


def profile(args: Namespace) -> Output:
    taken = take_profile(Repository(args.folder, progress), args.target, args.pattern)
    return Output(msgspec.to_builtins(taken), profile_text(taken))
