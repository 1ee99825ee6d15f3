"""Compares two commits case by case. A *case* is one item that a measured command scores, such as a test question.

`scale` finds out which results are good, `shift` whether one case has moved by more than its noise, and `roster`
whether all cases are still there. `comparison` holds the runs of a verdict, and `must_pass` refuses on them.
"""
