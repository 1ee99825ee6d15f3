"""Decides whether a candidate is better than its parent. It knows nothing of runs, branches or the ledger."""
