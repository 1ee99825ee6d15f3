"""Reads the runs of a dear measure back from a night's records, so that they outlive the process that made them.

A pair is one measurement of a candidate and of its parent, the commit that it has to beat. An attempt is one judging of
a candidate, and its pairs are in a file beside its log. Only runs from the machine that judges are compared.
"""

import contextlib
import time
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from upnotch import languages
from upnotch.ledger.records import BASELINE, Attempt
from upnotch.runs.session import RunSession
from upnotch.verdict import history
from upnotch.verdict.history import EarlierVerdict, History
from upnotch.verdict.series import Pair

_LATEST_ATTEMPTS = 100
# After a break of this many seconds, or of this many runs if that is longer, the machine may be in another state.
_BREAK_SECONDS = 3 * 3600
_BREAK_RUNS = 12


def history_of(session: RunSession, parent_commit: str, machine: str) -> History | None:
    """Return what this machine's earlier runs say of the parent and of the noise, or None for a cheap measure."""
    config, facts = session.config, session.facts
    if not languages.is_dear(config, facts):
        return None
    attempts = session.repo.ledger.measured_on(session.run, machine)[-_LATEST_ATTEMPTS:]
    # The baseline's runs stand for its commit only on their own machine, and if all their numbers were stored.
    has_baseline = facts.survey.observations and any(attempt.status == BASELINE for attempt in attempts)
    first_runs = {session.run.baseline_commit if has_baseline else "": facts.survey.first_runs}
    main = next(iter(facts.survey.values))
    higher = languages.higher_is_better(config.measure)
    known = history.recall(main, higher, first_runs, _verdicts(session, attempts), parent_commit)
    break_seconds = max(_BREAK_SECONDS, _BREAK_RUNS * facts.seconds["measure"])
    is_after_break = bool(attempts) and time.time() - attempts[-1].started > break_seconds
    return replace(known, is_stale=known.is_stale or is_after_break)


def _verdicts(session: RunSession, attempts: Sequence[Attempt]) -> list[EarlierVerdict]:
    verdicts = []
    for attempt in attempts:
        # Logs may be deleted, and a verdict is sound without them.
        with contextlib.suppress(OSError, msgspec.DecodeError):
            pairs = msgspec.json.decode(session.repo.pairs_path(session.run, attempt).read_bytes(), type=list[Pair])
            if pairs:
                verdicts.append(EarlierVerdict(attempt.id, attempt.base_commit, attempt.kept_commit, pairs))
    return verdicts
