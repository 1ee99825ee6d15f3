"""Turns a run's keeps into clean branches, each gated and measured afresh. `branches.prepare` is the way in."""
