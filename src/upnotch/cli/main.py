"""The entry point, and the one error handler."""

import errno
import gc
import importlib
import os
import signal
import sys
from typing import NoReturn

from upnotch import __version__
from upnotch.cli import console
from upnotch.cli.console import Output
from upnotch.core import secrets
from upnotch.core.errors import DISK_IS_FULL, ReasonError, UsageError
from upnotch.core.home import home
from upnotch.repo import notices


def _dispatch(argv: list[str]) -> Output:
    if sys.platform == "win32":
        raise UsageError("upnotch runs on Linux and macOS. On Windows, install and run it inside WSL.")
    from upnotch.cli.arguments import parse

    # Set outright, since a process started in the background inherits an ignored SIGINT. `nohup` is respected.
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if stop != signal.SIGHUP or signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, signal.default_int_handler)
    args = parse(argv)
    module, _, function = args.handler.partition(":")
    # Imports leave next to no garbage, and looking for it is a tenth of their time.
    gc.disable()
    handler = getattr(importlib.import_module(f"upnotch.cli.{module}"), function)
    gc.freeze()
    gc.enable()
    output: Output = handler(args)
    return output


def _bug(error: Exception) -> Output:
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


def main() -> NoReturn:
    argv = sys.argv[1:]
    flags = argv[: argv.index("--")] if "--" in argv else argv
    try:
        output = _dispatch(argv)
    except ReasonError as error:
        output = console.failure(error.reason, error.message)
    except KeyboardInterrupt:
        output = console.failure("stop_forced", "Interrupted.")
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            output = console.failure("usage_error", f"{error.filename or home()}: {error.strerror}. {DISK_IS_FULL}")
        else:
            output = _bug(error)
    try:
        console.finish(output, "--json" in flags or "-json" in flags)
        if not output.is_error and not console.closed_streams:
            notices.forget_printed()
    except BaseException:
        # Python would exit with 1, which an agent reads as a verdict.
        os._exit(2)
    gc.freeze()  # spares the interpreter a last collection, which is a tenth of the time of `status`
    sys.exit(output.code)
