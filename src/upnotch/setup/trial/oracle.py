"""The step of the trial that tries the `accept` and `inputs` which `init` has found in the tests.

The trial is `init`'s run of a detected config in a scratch checkout, the `side`. `accept` judges an answer in place of
equality, and `inputs` makes a call's arguments from a seed.
"""

from msgspec.structs import replace

from upnotch.execution.side import Side
from upnotch.judge import examiner
from upnotch.languages.timing import BenchmarkTimings
from upnotch.oracle import packed_arguments, user_functions
from upnotch.setup.costs import Costs
from upnotch.setup.trial.step import StepResult, with_config
from upnotch.verdict.facts import Survey


def try_functions(side: Side, costs: Costs, timings: BenchmarkTimings) -> StepResult:
    """Keep the two settings if they work, and say so. An `accept` that takes any answer is dropped too."""
    config, settings = side.config, side.config.oracle
    if not settings.accept:
        return StepResult(config, costs)
    ids = {name: timing.id for name, timing in timings.working.items()}
    side = side.with_facts(replace(side.facts, survey=Survey(ids=ids)))
    recorder = examiner.find_recorder(side.context)
    assert recorder, "Only a language that records calls proposes these."
    side.transcript.step("trying the tests' own check")
    captured = packed_arguments.keep(side, recorder.capture(side))
    for oracle in (settings, replace(settings, inputs="")) if settings.inputs else (settings,):
        trying = with_config(side, replace(config, oracle=oracle))
        try:
            applied = user_functions.apply(recorder, trying, captured)
        except user_functions.SettingError as error:
            side.transcript.write(error.message)
            continue
        if not user_functions.tells_answers_apart(recorder, trying, applied):
            break
        note = f"The tests do not ask for one exact answer, so `oracle.accept` is {oracle.accept}"
        note += f", and `oracle.inputs` is {oracle.inputs}." if oracle.inputs else "."
        return StepResult(trying.config, costs, [f"{note} Take that out if answers have to stay the same."])
    return StepResult(replace(config, oracle=replace(settings, accept="", inputs="")), costs)
