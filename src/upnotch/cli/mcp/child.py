"""The program that the MCP server starts for each call: upnotch's command line, tied to the server's life.

Its stdin is a pipe whose other end the server holds. Once that closes, the command is interrupted as by Ctrl+C. That
happens however the server ends, `kill -9` too.
"""

import os
import signal
import threading

from upnotch.cli.main import main


def _interrupt_once_stdin_closes(lifeline: int, main_thread: int) -> None:
    os.read(lifeline, 1)  # Nothing is ever written, so this returns only at the end of the file.
    signal.pthread_kill(main_thread, signal.SIGINT)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # It may have been inherited as ignored.
    threading.Thread(target=_interrupt_once_stdin_closes, args=[os.dup(0), threading.get_ident()], daemon=True).start()
    # `exec` passes its stdin on, and its command must not wait for input on that pipe.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    main()
