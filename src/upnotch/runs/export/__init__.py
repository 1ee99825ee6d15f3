"""Turns a run's keeps into clean branches, each gated and measured afresh. `branches.prepare` is the way in.

A keep is a change that the run has accepted. An exported branch has one commit for each keep that is still worth
having, and none of upnotch's own files, so that it can be reviewed and merged.
"""
