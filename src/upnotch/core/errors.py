"""The reason codes of verdicts and failures, their statuses and exit codes, and the exceptions that carry one.

A verdict is the judgement on one candidate change. KEEP means that it is better, and DISCARD that it was not shown to
be. FAIL means that it broke a rule or a test, and CRASH that it could not be built or measured. ABORTED means that it
was stopped before it had a verdict.
"""

# The reason codes of each status.
REASONS = {
    "KEEP": ("improved", "simpler", "carried_over"),
    "DISCARD": (
        "no_significant_improvement",
        "improvement_below_min_effect",
        "guard_regression",
        "overfit_to_benchmark",
        "repeat_experiment",
        "not_measured",
        "dropped",
    ),
    "FAIL": (
        "scope_violation",
        "config_changed",
        "new_test_file",
        "missing_test_file",
        "symlink_swap",
        "hardlink_swap",
        "frozen_store_tampered",
        "baseline_tampered",
        "lint_failed",
        "tests_failed",
        "output_mismatch",
        "measurement_tampered",
        "review_rejected",
        "usage_error",
        "internal_error",
    ),
    "CRASH": ("typecheck_failed", "measurement_failed", "timeout"),
    "ABORTED": ("stop_forced",),
}
# The status of each reason code.
STATUS = {reason: status for status, reasons in REASONS.items() for reason in reasons}
EXIT_CODE = {"KEEP": 0, "DISCARD": 1, "FAIL": 2, "CRASH": 3, "ABORTED": 2}
# The advice that ends every message about a full disk.
DISK_IS_FULL = "Nothing was lost. Free some space on that disk, and run the command again."


class ReasonError(Exception):
    """An error that ends a command with a reason code and a message for the user."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message


class Refusal(ReasonError):
    """A check that the code under test did not pass. It becomes the verdict."""


class UsageError(ReasonError):
    """Something the user has to mend. It says nothing about the candidate."""

    def __init__(self, message: str) -> None:
        super().__init__("usage_error", message)


class EnvironmentChangedError(UsageError):
    """What worked at the baseline now fails on unchanged code, so no verdict can be trusted. It ends a run."""
