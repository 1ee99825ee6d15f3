"""What holds for a whole run, and so is said once in its report and not on every keep."""

from upnotch import languages
from upnotch.core.config import Config
from upnotch.core.text import some
from upnotch.judge import pairs
from upnotch.judge.gates import recording
from upnotch.verdict.facts import Facts

TUNED = "repeats on the data that it was tuned on"


def is_verifiable(config: Config, facts: Facts) -> bool:
    """Whether a fresh measurement verifies a gain. A quality score would need data that no experiment has seen."""
    return languages.nature_of(config, facts.survey) != "estimate"


def of_run(config: Config, facts: Facts) -> list[str]:
    found = []
    if not facts.suites and not languages.kind_of(config).checks_answers:
        found.append("There is no test gate, so little stops a wrong change.")
    found += [check.why for check in (*recording.left_out(facts), *(facts.oracle_limits or ()))]
    if facts.oracle_limits is None and facts.unchecked:
        found.append(f"Beyond the tests, answers are not checked for {some(facts.unchecked)}.")
    return found + facts.survey.warnings + pairs.slow_warning(facts)
