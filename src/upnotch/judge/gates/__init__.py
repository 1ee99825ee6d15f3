"""The gates are what a candidate has to pass besides the measure: the typecheck, the lint and the tests."""
