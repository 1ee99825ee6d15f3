"""Checks that a candidate's answers are the baseline commit's, and that its gain holds on inputs that it has not seen.

This package is called *the oracle*. It knows no language. It asks a `recorder.Recorder` for the calls that benchmarks
and tests make, for a checkout's answers to them, and for their times. `portable.schema` and `portable.outcomes` define
the data that the two exchange. The *baseline commit* is the original code, and a *candidate* is a change to it.

- `calibration` makes the `recording` of the baseline commit's calls, and `recording_cache` stores it.
- `derivation` derives more cases, `answers` puts them to both sides, and `confirmation` refuses a wrong answer.
- `unseen` has the rules on whether a gain is general, and `retiming` takes the times for them.
- `command` runs the user's `oracle.command`, and `limits` says what cannot be checked.
"""
