"""Checks that a printed number comes from the judge, and that a time budget holds.

The *judge* is the frozen Python code that computes the number, and the *work* is what a candidate may edit. The probe
in `probes/watch/judge/` reports `events`. `origin` finds the judge in the baseline's events. `number`, `integrity`,
`data` and `time_budget` each hold a candidate's events to one rule, and `watcher` puts them together.
"""
