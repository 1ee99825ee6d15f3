"""Has the seeds of the Python code in scope offset in each run of an estimate, and says whether it gave any."""

from collections.abc import Mapping

from upnotch.execution.side import Side
from upnotch.measure import seeding
from upnotch.measure.watching import Run, Watcher
from upnotch.verdict import luck
from upnotch.verdict.checks import Check


class Seeds(Watcher):
    name = seeding.PART
    check_name = luck.CHECK

    def settings(self, side: Side, seed: int) -> Mapping[str, object] | None:
        return {"offset": seeding.offset_of(seed)} if side.facts.survey.offsets_seeds else None

    def check(self, side: Side, run: Run) -> list[Check]:
        return [luck.SEEDS_VARIED] if seeding.gave_seeds(run.done) else []
