"""The entry point: runs the command that the command line names, and turns any error into a message and a code."""

import errno
import gc
import importlib
import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from upnotch import __version__
from upnotch.cli import console
from upnotch.cli.console import Output
from upnotch.core import secrets
from upnotch.core.errors import DISK_IS_FULL, EXIT_CODE, ReasonError, UsageError
from upnotch.core.home import home
from upnotch.repo import notices


def main() -> NoReturn:
    argv = sys.argv[1:]
    output = _output_of(argv)
    try:
        console.finish(output, _asks_for_json(argv))
        # Notices are stored messages that tell the user where their work has gone. The next command prints them again,
        # unless this one has succeeded and nobody has closed its output, so that they have surely been read.
        if not output.is_error and not console.closed_streams:
            notices.forget_printed()
    except BaseException:
        # Python would exit with 1, which an agent reads as a verdict.
        os._exit(EXIT_CODE["FAIL"])
    # This spares the interpreter a last garbage collection, which is a tenth of the time of `status`.
    gc.freeze()
    sys.exit(output.code)


def _asks_for_json(argv: list[str]) -> bool:
    """Whether `--json` is among the flags. The parser is not asked, since its own errors are printed as JSON too."""
    flags = argv[: argv.index("--")] if "--" in argv else argv
    return "--json" in flags or "-json" in flags


def _output_of(argv: list[str]) -> Output:
    """Run the command, and return its output or that of its failure. This is upnotch's one error handler."""
    try:
        return _run_command(argv)
    except ReasonError as error:
        return console.failure(error.reason, error.message)
    except KeyboardInterrupt:
        return console.failure("stop_forced", "Interrupted.")
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return console.failure("usage_error", f"{error.filename or home()}: {error.strerror}. {DISK_IS_FULL}")
        return _log_bug(error)


def _run_command(argv: list[str]) -> Output:
    if sys.platform == "win32":
        raise UsageError("upnotch runs on Linux and macOS. On Windows, install and run it inside WSL.")
    from upnotch.cli.arguments import parse

    _treat_signals_as_interrupts()
    args = parse(argv)
    return _import_handler(args.handler)(args)


def _treat_signals_as_interrupts() -> None:
    """Make each signal that asks a process to end raise KeyboardInterrupt, so that the command can tidy up."""
    # SIGINT is set outright, since a process started in the background inherits it as ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    is_under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    if not is_under_nohup:
        signal.signal(signal.SIGHUP, signal.default_int_handler)


def _import_handler(name: str) -> Callable[..., Output]:
    """Import the function that a name like "status:stop" stands for."""
    module, _, function = name.partition(":")
    # Imports leave next to no garbage, and the collector's search for it would be a tenth of their time.
    gc.disable()
    handler: Callable[..., Output] = getattr(importlib.import_module(f"upnotch.cli.{module}"), function)
    gc.freeze()
    gc.enable()
    return handler


def _log_bug(error: Exception) -> Output:
    """Write the traceback of an unforeseen error to a log, and return a failure that points to it."""
    import traceback

    log = home() / "error.log"
    try:
        log.parent.mkdir(parents=True, exist_ok=True)
        log.touch(mode=0o600)
        report = f"upnotch {__version__}, Python {sys.version}\n{traceback.format_exc()}"
        log.write_text(secrets.hide(report), errors="replace")
        advice = f"If that does not name something you can mend, please report it with {log}."
    except OSError:
        advice = f"Check that {log.parent} can be written, or point UPNOTCH_HOME at a folder that can."
    return console.failure("internal_error", f"{type(error).__name__}: {error}. {advice}")
