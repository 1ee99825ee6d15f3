"""Starts the project's code: in a checkout, with its toolchain, inside the sandbox."""
