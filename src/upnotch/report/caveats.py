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

TUNED = "repeats on the data that it was tuned on"


def is_verifiable(config: Config, facts: Facts) -> bool:
    """Whether a fresh measurement verifies a gain. That is so only for a timing and an exact count."""
    survey = facts.survey
    nature = languages.nature_of(config, survey)
    return nature == "time" or (nature == "count" and all(name in survey.exact for name in survey.values))


def repeats(config: Config, facts: Facts) -> str:
    """Complete "The gain ..." for one that a fresh measurement has shown, and cannot verify."""
    nature = languages.nature_of(config, facts.survey)
    if nature == "checked":
        return "repeats, with a solution that the judge accepts"
    return "repeats, in a count that varies from run to run" if nature == "count" else TUNED


def advice(config: Config, facts: Facts) -> str:
    """Say what to mind before quoting a gain that a fresh measurement cannot verify."""
    nature = languages.nature_of(config, facts.survey)
    if facts.holdout:
        return "Only the hold-out can show that it carries over."
    if nature == "checked":
        return "It is as sound as the judge's check."
    return "Quote it with its interval." if nature == "count" else "Try other data before you quote it."


def of_run(config: Config, facts: Facts) -> list[str]:
    """Return a sentence for each check that the run goes without, and the warnings about its measure."""
    caveats = []
    # Some ways of measuring check their own answers in every run, and so need no tests.
    if not (facts.suites or languages.kind_of(config).checks_answers or facts.survey.scores_answers):
        caveats.append("There is no test gate, so little stops a wrong change.")
    # `left_out` names the tests that verdicts are not held to. Each check's `why` is a sentence on what is missing.
    caveats += [check.why for check in (*recording.left_out(facts), *(facts.oracle_limits or ()))]
    # The facts of a run from an earlier release lack the oracle's limits, and only name what it left unchecked.
    if facts.oracle_limits is None and facts.unchecked:
        caveats.append(f"Beyond the tests, answers are not checked for {some(facts.unchecked)}.")
    # The last is a warning that one measurement takes long, if it does.
    return caveats + facts.survey.warnings + pairs.slow_warning(facts)
