"""Lets a lane go on for a few steps from a change that has lost, or from an earlier keep, once the run has stalled.

`guide.py` leads one lane through its detours. `starts.py` chooses where to go on from, `wording.py` tells the agent,
and `alone.py` tries a step's edit without the loser beneath it.
"""
