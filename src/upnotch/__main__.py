"""Lets `python -m upnotch` run the command line."""

from upnotch.cli.main import main

main()
