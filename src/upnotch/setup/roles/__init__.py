"""Tells the judge from the work, for `init --verify`.

The *judge* is the script that prints the number, what it imports or runs to score, and its cases and data. The *work*
is what experiments may edit. `references` finds the files that a command uses, `statements` and `names` gather evidence
on each, `sorting` weighs it, and `proposal` turns the result into a config.
"""
