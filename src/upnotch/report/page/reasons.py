"""The heading under which the page lists the refusals of each reason code, for a reader who does not know upnotch.

The page is a run's HTML report. A refusal is an experiment that was not kept, and its verdict has one of these codes.
"""

HEADINGS = {
    "no_significant_improvement": "No gain could be shown",
    "improvement_below_min_effect": "A real gain, but too small to keep",
    "guard_regression": "Made something worse",
    "overfit_to_benchmark": "The gain was luck, or vanished on unseen inputs",
    "repeat_experiment": "Repeated a discarded change",
    "not_measured": "Changed only code that no benchmark runs",
    "dropped": "Was kept, until you dropped it",
    "scope_violation": "Edited a file out of scope",
    "config_changed": "Edited upnotch's config",
    "new_test_file": "Added a test or a benchmark",
    "missing_test_file": "Deleted a test or a benchmark",
    "symlink_swap": "Put a link in a frozen file's place",
    "hardlink_swap": "Put a hard link in a frozen file's place",
    "frozen_store_tampered": "upnotch's stored files were changed",
    "baseline_tampered": "The code to compare with was changed",
    "lint_failed": "Failed the linter",
    "tests_failed": "Failed the tests",
    "output_mismatch": "Gave different answers",
    "measurement_tampered": "Interfered with the measurement",
    "review_rejected": "The review found a trick",
    "typecheck_failed": "Did not build or type-check",
    "measurement_failed": "Crashed while it was measured",
    "timeout": "Ran out of time",
}
