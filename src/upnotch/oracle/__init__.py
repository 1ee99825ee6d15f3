"""Checks that a candidate's answers are the baseline commit's, and that its gain holds on inputs that it has not seen.

This package is called *the oracle*. It knows no language. It asks a `recorder.Recorder` for the calls that benchmarks
and tests make, for a checkout's answers to them, and for their times. `portable.schema` and `portable.outcomes` define
the data that the two exchange. The *baseline commit* is the original code, and a *candidate* is a change to it.

- `calibration` makes the `recording` of the baseline commit's calls, and `recording_cache` stores it.
- `derivation` derives more cases: `edges` and `mutation` for plain arguments, `problems` for those with a structure,
  `other_types` where the code checks a type, and `sequences` for calls on state.
- `answers` puts them to both sides. `compare` finds a difference, `validity` and `conditioning` may excuse it, and
  `confirmation` refuses a wrong answer. `messages` and `remedies` word that.
- `user_functions` proves the user's `accept` and `inputs`, and `acceptance` judges by the first.
- `benchmark_results` and `request_changes` serve where calls cannot be replayed.
- `unseen` has the rules on whether a gain is general, and `retiming` takes the times for them.
- `compiled` serves a language whose cases a generated program plays, and `typed` keeps inputs within their types.
- `command` runs the user's `oracle.command`, and `limits` says what cannot be checked.
"""
