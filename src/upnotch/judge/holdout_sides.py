"""Gives the hold-out's command checkouts of its own, from which nothing gets out but its number.

The hold-out is data that no experiment is tuned on. A candidate's code meets that data here, and could print it or
store it. So nothing is logged, and no other command ever sees these checkouts, their temporary folders or their caches.
"""

import contextlib
import dataclasses
from collections.abc import Iterator

from msgspec.structs import replace

from upnotch import languages
from upnotch.execution.context import Context
from upnotch.execution.side import Role, Side
from upnotch.execution.transcript import Transcript
from upnotch.judge.checkouts import holding
from upnotch.repo import manifest
from upnotch.repo.revision import Revision
from upnotch.verdict.facts import HoldoutFacts
from upnotch.verdict.observation import Observation

# One checkout is for the newer commit of a comparison, and one for the older. The names are as long as those of the
# other checkouts.
_FOLDER_NAMES = {Role.BASELINE: "h", Role.PARENT: "i", Role.CANDIDATE: "i"}


@contextlib.contextmanager
def holding_out(beside: Side, role: Role, revision: Revision, facts: HoldoutFacts) -> Iterator[tuple[Side, list[str]]]:
    """Yield a side whose measure is the hold-out, with the revision built in it, and the hold-out's files there.

    `beside` is any of the usual sides. The files come only after the build.
    """
    context = _closed(beside.context, facts)
    side = Side(context, role, beside.checkout.sibling(_FOLDER_NAMES[role]))
    try:
        with holding(side, revision), side.checkout.revealing(revision.tree) as files:
            yield dataclasses.replace(side, context=_measuring_holdout(context, facts)), files
    finally:
        manifest.remove_folder(side.tool_caches)


def observe(side: Side, seed: int) -> Observation:
    """Run the hold-out once, and read and check that run like one of the measure."""
    # Only a verdict on a command should pay for loading the readers of its output.
    from upnotch.measure import command
    from upnotch.measure.figures import take

    read = languages.kind_of(side.config).measuring.read_alone
    assert read
    return replace(take(side, command.run(side, seed), read), seed=seed).observation


def _closed(context: Context, facts: HoldoutFacts) -> Context:
    """Return the context with no log, and with the folders of `sandbox_write` read-only unless the hold-out writes."""
    config = context.config
    if context.is_sandboxed and not facts.writes_outside:
        config = replace(config, sandbox_read=[*config.sandbox_read, *config.sandbox_write], sandbox_write=[])
    return dataclasses.replace(context, config=config, transcript=Transcript(None, lambda _: None))


def _measuring_holdout(context: Context, facts: HoldoutFacts) -> Context:
    """Return the context in which the hold-out's command and its facts stand in for the measure's."""
    config = context.config
    nature = languages.nature_of(config, context.facts.survey)
    # Guards and `must_pass` name numbers and cases of the measure, which the hold-out need not print.
    measure = replace(config.measure, command=config.holdout.command, nature=nature, must_pass=[])
    seconds = {step: limit for step, limit in context.facts.seconds.items() if step != "measure"}
    if facts.seconds:
        seconds["measure"] = facts.seconds
    return dataclasses.replace(
        context,
        config=replace(config, measure=measure, guards={}),
        facts=replace(context.facts, survey=facts.survey, seconds=seconds, implied_command=""),
        sees_holdout=True,
    )
