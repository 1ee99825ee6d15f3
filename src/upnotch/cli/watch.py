"""`watch`: serves the report as a live page, to this machine only."""

import contextlib
import errno
import os
import socket
import sys
from argparse import Namespace
from typing import NoReturn

import uvicorn

from upnotch.cli import console
from upnotch.cli.console import Output
from upnotch.core.errors import UsageError
from upnotch.report.dashboard import Dashboard
from upnotch.runs.repository import Repository

_ADDRESS = "127.0.0.1"
_USUAL_PORT = 8642
_ANY_FREE_PORT = 0
_HIGHEST_PORT = 65535
# The server runs at a low priority, since a measurement comes first.
_NICENESS = 10


def watch(args: Namespace) -> NoReturn:
    """Print the page's address, and serve it until Ctrl+C."""
    repo = Repository(args.folder, console.progress)
    if (args.tag or args.target) and not repo.running() and repo.ledger.runs():
        # A mistyped tag or target is refused here. That is skipped while a command may still be starting the run.
        repo.run(args.tag, args.target)
    listener = _listen(args.port)
    dashboard = Dashboard(repo, args.tag, args.target)
    _, port = listener.getsockname()
    url = f"http://{_ADDRESS}:{port}/?token={dashboard.token}"
    config = uvicorn.Config(dashboard.app(), log_level="error", lifespan="off", ws="none", timeout_graceful_shutdown=1)
    os.nice(_NICENESS)
    with contextlib.suppress(KeyboardInterrupt):
        text = f"Watching {repo.root} at {url}\nCtrl+C ends this, and leaves a run going."
        console.finish(Output({"url": url}, text), args.json)
        uvicorn.Server(config).run([listener])
    sys.exit(0)  # No `Output` is returned, since it has been printed already.


def _listen(port: int | None) -> socket.socket:
    """Listen on the given port. With none, take the usual port, or any other if that is in use."""
    if port is not None and not 0 <= port <= _HIGHEST_PORT:
        raise UsageError(f"--port {port} is not a port. Choose one up to 65535, or 0 for any that is free.")
    try:
        return socket.create_server((_ADDRESS, _USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(_ANY_FREE_PORT)
        why = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be used: {os.strerror(error.errno or 0)}"
        raise UsageError(f"Port {port} {why}. Choose another, or leave --port out to get a free one.") from None
