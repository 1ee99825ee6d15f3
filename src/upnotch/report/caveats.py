"""The limits of a run's evidence. They hold for the whole run, so its report says them once, and not on every keep.

A keep is a change that was accepted. `facts` are what `baseline` proved about the project, such as its test suites and
its first measurement, the `survey`. The oracle is the check that compares new answers with the old code's.
"""

from upnotch import languages
from upnotch.core.config import Config
from upnotch.core.text import some
from upnotch.judge import pairs
from upnotch.judge.gates import recording
from upnotch.verdict.facts import Facts

# This completes "The gain ..." where a fresh measurement cannot verify it.
TUNED = "repeats on the data that it was tuned on"


def is_verifiable(config: Config, facts: Facts) -> bool:
    """Whether a fresh measurement verifies a gain. A quality score would need data that no experiment has seen."""
    # The nature of a number is "time", "count" or "estimate". An estimate is a quality score, such as an accuracy.
    return languages.nature_of(config, facts.survey) != "estimate"


def of_run(config: Config, facts: Facts) -> list[str]:
    """Return a sentence for each check that the run goes without, and the warnings about its measure."""
    caveats = []
    # Some ways of measuring check their own answers in every run, and so need no tests.
    if not facts.suites and not languages.kind_of(config).checks_answers:
        caveats.append("There is no test gate, so little stops a wrong change.")
    # `left_out` names the tests that verdicts are not held to. Each check's `why` is a sentence on what is missing.
    caveats += [check.why for check in (*recording.left_out(facts), *(facts.oracle_limits or ()))]
    # The facts of a run from an earlier release lack the oracle's limits, and only name what it left unchecked.
    if facts.oracle_limits is None and facts.unchecked:
        caveats.append(f"Beyond the tests, answers are not checked for {some(facts.unchecked)}.")
    # The last is a warning that one measurement takes long, if it does.
    return caveats + facts.survey.warnings + pairs.slow_warning(facts)
