"""Everything that changes a run, and the commands that judge without one.

A run is a sequence of experiments on one branch, each of which is kept only if it beats the last kept commit.

`baseline` starts a run. `experiment` saves a candidate and has it judged, and `promotion` acts on the verdict. `branch`
makes the moves of the run's branch survive a crash. `repository` has the lock that all of them need.
"""
