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

_ADDRESS, _USUAL_PORT = "127.0.0.1", 8642


def _listen(port: int | None) -> socket.socket:
    if port is not None and not 0 <= port < 2**16:
        raise UsageError(f"--port {port} is not a port. Choose one up to 65535, or 0 for any that is free.")
    try:
        return socket.create_server((_ADDRESS, _USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        why = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be used: {os.strerror(error.errno or 0)}"
        raise UsageError(f"Port {port} {why}. Choose another, or leave --port out to get a free one.") from None


def watch(args: Namespace) -> NoReturn:
    repo = Repository(args.folder, console.progress)
    if (args.tag or args.target) and not repo.running() and repo.ledger.runs():
        repo.run(args.tag, args.target)
    listener = _listen(args.port)
    dashboard = Dashboard(repo, args.tag, args.target)
    url = f"http://{_ADDRESS}:{listener.getsockname()[1]}/?token={dashboard.token}"
    app = dashboard.app()
    config = uvicorn.Config(app, log_level="error", lifespan="off", ws="none", timeout_graceful_shutdown=1)
    os.nice(10)  # a measurement comes first
    with contextlib.suppress(KeyboardInterrupt):
        text = f"Watching {repo.root} at {url}\nCtrl+C ends this, and leaves a run going."
        console.finish(Output({"url": url}, text), args.json)
        uvicorn.Server(config).run([listener])
    sys.exit(0)  # with no `Output`, since the one object is printed
