"""`version`: prints upnotch's version."""

from argparse import Namespace

from upnotch import __version__
from upnotch.cli.console import Output


def version(args: Namespace) -> Output:
    return Output({"version": __version__}, f"upnotch {__version__}")
