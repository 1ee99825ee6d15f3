"""Checks that a printed number comes from the judge, and that a time budget holds.

The *judge* is the frozen Python code that computes the number, and the *work* is what a candidate may edit. The probe
in `probes/watch/judge/` reports `events`. `number`, `integrity`, `data` and `time_budget` each learn one thing from the
baseline's events, and hold a candidate's to it. `watcher` puts them together.
"""
