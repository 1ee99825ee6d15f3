"""Changes the course of a run that has begun: `amend` gives it a new baseline, and `drop` takes keeps out of it.

Both lay the run's keeps onto a new start, and prove each of them again. `steps` reads the branch as changes that can be
laid onto another commit, `proving` judges the keeps there, and `record` stores the result. Until that last step the
ledger, the branch and the user's files are as they were, so a kill or a conflict loses nothing.
"""
