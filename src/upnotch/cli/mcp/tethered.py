"""The command line, interrupted as by Ctrl+C once stdin closes. That happens however the server ends, `kill -9` too."""

import os
import signal
import threading

from upnotch.cli.main import main


def _watch(thread: int) -> None:
    os.read(0, 1)
    signal.pthread_kill(thread, signal.SIGINT)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # it may have been inherited as ignored
    threading.Thread(target=_watch, args=[threading.get_ident()], daemon=True).start()
    main()
