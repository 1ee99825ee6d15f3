"""Real database servers, from the system's packages."""

import contextlib
import glob
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest
from support import wait_until

# Debian keeps the server's programs off the PATH.
INITDB = max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None) or shutil.which("initdb")
needs_postgres = pytest.mark.skipif(not INITDB, reason="needs PostgreSQL's initdb")


class Server(NamedTuple):
    port: int
    socket: Path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def _serving(argv, ready, **options):
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as server:
        try:
            wait_until(lambda: server.poll() is not None or subprocess.run(ready, capture_output=True).returncode == 0)
            assert server.poll() is None
            yield
        finally:
            server.terminate()


@contextlib.contextmanager
def postgres():
    # PostgreSQL does not run as root.
    user = "nobody" if os.geteuid() == 0 else None
    programs, port = Path(INITDB).parent, free_port()
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        shutil.chown(folder, user or os.geteuid())
        os.chmod(folder, 0o755)
        create = [INITDB, "--no-sync", "--auth=trust", "--username=app", "data"]
        subprocess.run(create, cwd=folder, user=user, check=True, capture_output=True)
        serve = [programs / "postgres", "-D", "data", "-p", str(port), "-k", folder]
        ready = [programs / "pg_isready", "--host=127.0.0.1", f"--port={port}", "--username=app"]
        with _serving(serve, ready, cwd=folder, user=user):
            yield Server(port, Path(folder, f".s.PGSQL.{port}"))


@contextlib.contextmanager
def redis():
    port = free_port()
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        path = Path(folder, "redis.sock")
        serve = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--unixsocket", path, "--save", ""]
        with _serving(serve, ["redis-cli", "-p", str(port), "ping"], cwd=folder):
            yield Server(port, path)
