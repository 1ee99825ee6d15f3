"""Kills a command at a chosen step."""

# Runs upnotch, and kills it before its Nth step: the start of a program, or the renaming or removal of a file.
# The count begins with the first step whose arguments hold the given text.
KILLED_AT_STEP = """
import os, signal, sys
from upnotch.cli.main import main

start, left = sys.argv.pop(1), int(sys.argv.pop(1))

def count(event, arguments):
    global start, left
    if event in ("subprocess.Popen", "os.rename", "os.remove") and start in str(arguments[:2]):
        start, left = "", left - 1
        if left == 0:
            os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(count)
main()
"""
