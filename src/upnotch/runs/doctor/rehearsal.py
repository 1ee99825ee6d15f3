"""The part of `doctor` that runs the project: it tries the gates, and measures unchanged code against itself.

The gates are the build, the tests and the other checks that a change has to pass. Any difference between two checkouts
(sides) of the same code is noise. To prove a commit is to build, test and measure it, as at the start of a run.
"""

from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from upnotch.core.config import Config
from upnotch.core.errors import ReasonError, UsageError
from upnotch.execution.gpus import use
from upnotch.execution.side import Role, Sides
from upnotch.judge import noise
from upnotch.judge.checkouts import holding
from upnotch.judge.gates import checks
from upnotch.judge.proof.baseline import NO_TEST_GATE_WARNING, ProofError, no_sandbox_warning, prove
from upnotch.repo.revision import Revision
from upnotch.runs import scratch, stored_runs
from upnotch.runs.doctor.diagnosis import Diagnosis, Finding, advice, ok, problem
from upnotch.runs.repository import Repository
from upnotch.runs.session import RunSession
from upnotch.verdict.history import History

# If one of these gates fails, the proof can be repeated without it. Nothing works without the build.
_OPTIONAL_GATES = ("typecheck", "lint", "quick_test", "test")
_GATES = ("build", *_OPTIONAL_GATES)
# A run has passed its gates already. They are tried again only where that is quick.
_RECHECK_UNDER_SECONDS = 60


def of_run(session: RunSession) -> Diagnosis:
    """Try the last commit that a run has kept, in the run's own checkouts. The caller holds `repo.locked`."""
    return _collect(_try_run(session))


def of_commit(repo: Repository, config: Config, revision: Revision) -> Diagnosis:
    """Prove a revision as `baseline` would. The caller holds `repo.locked`."""
    return _collect(_try_commit(repo, config, revision, failed_gates=[]))


def _collect(parts: Iterator[Diagnosis]) -> Diagnosis:
    """Join the parts. An error that ends them becomes one more finding, so that the earlier ones are not lost."""
    findings: list[Finding] = []
    outlook = None
    try:
        for part in parts:
            findings += part.findings
            outlook = part.outlook or outlook
    except ReasonError as error:
        findings.append(problem("run", error.message))
    return Diagnosis(findings, outlook)


def _try_run(session: RunSession) -> Iterator[Diagnosis]:
    """Yield the findings on the gates, if those that every candidate goes through are quick, and then on the noise."""
    session.repo.ledger.verify()
    sides = session.sides(session.repo.state / "doctor.log")
    revision = session.revision(session.run.measure_commit)
    sides.verify()
    yield _gpus(sides)
    with holding(sides.parent, revision), holding(sides.candidate, revision):
        if _gate_names(session.config) and noise.gate_seconds(sides.context).every_candidate < _RECHECK_UNDER_SECONDS:
            yield Diagnosis([_recheck_gates(sides, session.run.measure_commit != session.run.baseline_commit)])
        yield _measure_noise(sides, revision, stored_runs.history_of(session, revision.commit, sides.context.machine))


def _gpus(sides: Sides) -> Diagnosis:
    line = use.describe(sides.context.config, sides.context.facts.gpus)
    return Diagnosis([ok("gpus", line)] if line else [])


def _recheck_gates(sides: Sides, has_keeps: bool) -> Finding:
    try:
        # A keep is formatted only at `export`, and so may fail the lint gate as it is.
        list(checks.before_measuring(sides, has_passed_lint=has_keeps))
    except ReasonError as error:
        return problem(
            "gates",
            f"On unchanged code: {error.message}\nThis passed at the baseline, so something outside the "
            "repository has changed. Mend that, or start a new run with `upnotch baseline`.",
        )
    return ok("gates", _gate_names(sides.context.config))


def _try_commit(repo: Repository, config: Config, revision: Revision, failed_gates: list[str]) -> Iterator[Diagnosis]:
    """Prove the revision. After a gate has failed, prove the rest without that one, so that every failure shows."""
    with scratch.sides(repo, config, "doctor") as sides:
        try:
            proof = prove(sides, revision, [Role.PARENT, Role.CANDIDATE])
        except UsageError as error:
            failed = error.step if isinstance(error, ProofError) else "measure"
            yield Diagnosis([_failure_with_own_log(sides, failed, error)])
        else:
            if gates := _gate_names(config):
                yield Diagnosis([ok("gates", gates)])
            yield _gpus(sides.for_judging(proof.facts))
            yield Diagnosis(_new_advice(proof.warnings, failed_gates))
            yield _measure_noise(sides.for_judging(proof.facts), revision, None)
            return
    if failed in _OPTIONAL_GATES and getattr(config.gates, failed):
        without_gate = replace(config, gates=replace(config.gates, **{failed: ""}))
        yield from _try_commit(repo, without_gate, revision, [*failed_gates, failed])


def _failure_with_own_log(sides: Sides, check: str, error: UsageError) -> Finding:
    """Report the failure, and move its log aside, since the next attempt writes a new one."""
    log = sides.context.transcript.path
    kept_log = log.replace(log.with_stem(f"doctor-{check}"))
    return problem(check, error.message.replace(str(log), str(kept_log)))


def _new_advice(warnings: Sequence[str], failed_gates: Collection[str]) -> list[Finding]:
    """Pass on the proof's warnings. The sandbox has its own check, and a gate that was taken out is not missing."""
    omitted = [no_sandbox_warning()]
    if "test" in failed_gates:
        omitted.append(NO_TEST_GATE_WARNING)
    return [advice("baseline", warning) for warning in warnings if warning not in omitted]


def _gate_names(config: Config) -> str:
    return ", ".join(gate for gate in _GATES if getattr(config.gates, gate))


def _measure_noise(sides: Sides, revision: Revision, earlier_values: History | None) -> Diagnosis:
    try:
        outlook, remarks = noise.outlook(sides, revision, earlier_values)
    except ReasonError as error:
        remedy = f"Mend the measure, so that it works every time. The log is {sides.context.transcript.path}."
        return Diagnosis([problem("measure", f"Unchanged code against itself: {error.message}\n{remedy}")])
    return Diagnosis([advice("noise", remark) for remark in remarks], outlook)
