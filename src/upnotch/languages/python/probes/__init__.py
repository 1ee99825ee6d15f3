"""The probes: scripts that upnotch runs in the project's own interpreter, to measure, profile, record and replay.

They have to work from Python 3.9 on. They import only the standard library, each other, `oracle/portable/` and, where
they are a plugin of it, the project's pytest. `launch` starts them.
"""
