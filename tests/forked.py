"""Runs upnotch's real `main` in a fork of a process that has imported it. Imports are half of a command's time."""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

from upnotch import languages

_FORKS = multiprocessing.get_context("forkserver")
_COMMANDS = ("main", "arguments", "baseline", "init", "judge", "report", "run")
_FORKS.set_forkserver_preload(
    [
        *(f"upnotch.cli.{name}" for name in _COMMANDS),
        *(type(language).__module__ for language in languages.every()),
        *(kind.module for kind in languages.kinds().values()),
    ]
)


def _main(args, cwd, env, outputs):
    from upnotch.cli.main import main

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for descriptor, path in enumerate([os.devnull, *outputs]):
        os.dup2(os.open(path, os.O_RDWR), descriptor)
    sys.argv = ["upnotch", *args]
    main()


def run(args, cwd, env, timeout):
    """Return the exit code, stdout and stderr."""
    with tempfile.NamedTemporaryFile() as stdout, tempfile.NamedTemporaryFile() as stderr:
        process = _FORKS.Process(target=_main, args=(args, cwd, env, [stdout.name, stderr.name]))
        process.start()
        try:
            process.join(timeout)
            assert not process.is_alive(), f"upnotch {args} did not end"
        finally:
            process.kill()
        return process.exitcode, *(Path(file.name).read_text(encoding="utf-8") for file in (stdout, stderr))
