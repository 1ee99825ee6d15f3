"""The review: before a doubtful change is kept, a fresh agent that can only read looks through it for a trick.

It can refuse the change, and can never keep one that the measurement would not have kept.

`grounds` says which changes are doubtful. `change` reads one from git, `brief` writes the reviewer's task, `turn` has
the reviewer do it, and `answer` reads what it says. `desk` joins these, and is what the merge queue calls.
"""
