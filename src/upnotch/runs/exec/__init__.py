"""`upnotch exec`: runs an agent's command in the sandbox, on its edits or on the measure commit, and judges nothing.

`runner.py` does the work. During `upnotch run` the night does it for the agent, which asks through `mailbox.py`.
"""
