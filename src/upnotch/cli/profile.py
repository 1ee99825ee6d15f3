"""`profile`: shows the hot functions and lines of the measured work.

The measured work is the config's command, or its benchmarks. `args.pattern` chooses among the benchmarks, and
`args.target` among the named configs in upnotch.toml.
"""

from argparse import Namespace

import msgspec

from upnotch.cli.console import Output, progress
from upnotch.report.profile import text as profile_text
from upnotch.runs.profile import profile as take_profile
from upnotch.runs.repository import Repository


def profile(args: Namespace) -> Output:
    taken = take_profile(Repository(args.folder, progress), args.target, args.pattern)
    return Output(msgspec.to_builtins(taken), profile_text(taken))
