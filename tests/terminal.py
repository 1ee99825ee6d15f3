"""Runs upnotch on a pseudo-terminal, and keeps what a terminal would show."""

import contextlib
import os
import subprocess
import sys
import termios

import pyte


class Terminal:
    def __init__(self, folder, env, *args, columns=100, lines=40):
        self.screen, self.raw = pyte.Screen(columns, lines), b""
        self._stream = pyte.ByteStream(self.screen)
        self._ours, theirs = os.openpty()
        termios.tcsetwinsize(theirs, (lines, columns))
        argv = [sys.executable, "-m", "upnotch", *map(str, args)]
        self.process = subprocess.Popen(
            argv, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs
        )
        os.close(theirs)

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    def read(self):
        """False once the command has ended."""
        with contextlib.suppress(OSError):
            if chunk := os.read(self._ours, 65536):
                self.raw += chunk
                self._stream.feed(chunk)
                return True
        return False

    def until(self, *phrases):
        while not all(phrase in self.text for phrase in phrases):
            assert self.read(), self.text
        return self.text

    def finish(self):
        while self.read():
            pass
        os.close(self._ours)
        return self.process.wait()
