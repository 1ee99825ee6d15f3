"""Finds all that would block a run, and what a verdict can see on this machine. It changes no run."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

import msgspec

from upnotch import __version__, languages
from upnotch.core import config_file
from upnotch.core.config import CONFIG_FILE, Config
from upnotch.core.errors import ReasonError, UsageError
from upnotch.core.home import home
from upnotch.core.text import count
from upnotch.execution import sandbox
from upnotch.execution.side import Role, Sides
from upnotch.judge import noise
from upnotch.judge.checkouts import holding
from upnotch.judge.gates import checks
from upnotch.judge.noise import Outlook
from upnotch.judge.proof.baseline import prove
from upnotch.repo.revision import Revision
from upnotch.runs import baseline, noise_history, scratch
from upnotch.runs.repository import Repository
from upnotch.runs.session import RunSession

_GATES = ("typecheck", "lint", "quick_test", "test")
# A run has passed its gates already. They are tried again only where that is quick.
_RECHECK_UNDER_SECONDS = 60


class Finding(msgspec.Struct):
    check: str
    # A problem blocks a run. The message of a problem or of advice holds its fix.
    level: Literal["ok", "advice", "problem"]
    message: str


class Diagnosis(msgspec.Struct):
    findings: list[Finding] = []
    # None where a problem kept the measure from running.
    outlook: Outlook | None = None

    @property
    def is_healthy(self) -> bool:
        return all(finding.level != "problem" for finding in self.findings)

    def ok(self, check: str, message: str) -> None:
        self.findings.append(Finding(check, "ok", message))

    def advise(self, check: str, *messages: str) -> None:
        self.findings += [Finding(check, "advice", message) for message in messages]

    @contextlib.contextmanager
    def checking(self, check: str) -> Iterator[None]:
        """An error ends this check, and the others go on."""
        try:
            yield
        except ReasonError as error:
            self.findings.append(Finding(check, "problem", error.message))


def diagnose(folder: Path, target: str | None, progress: Callable[[str], None]) -> Diagnosis:
    found, repo, config, session = Diagnosis(), None, None, None
    found.ok("upnotch", f"{__version__}, on Python {sys.version.split()[0]}")
    with found.checking("state"):
        _check_state()
        found.ok("state", str(home()))
    has_state = found.is_healthy
    with found.checking("git"):
        there = Repository(folder, progress)
        found.ok("git", f"{there.git('version').removeprefix('git version ')}; the repository is {there.root}")
        repo = there
    if repo:
        with found.checking("config"):
            name, config = config_file.load(repo.root, target, _running_target(repo))
            languages.kind_of(config)
            found.ok("config", f"{CONFIG_FILE}, kind {config.measure.kind}" + f", target {name}" * bool(name))
    can_run = found.is_healthy
    can_run &= _check_tools(found, repo.root if repo else folder, config)
    if not (repo and config and has_state):
        return found
    with found.checking("run"):
        head = repo.git.head()
        if running := repo.running():
            busy = f"`upnotch {running['command']}` is running here, so the gates and the noise went unchecked."
            found.advise("run", f"{busy} Ask again when it has ended.")
            return found
        with repo.locked("doctor"):
            if not (session := _session(found, repo, name, config)):
                with found.checking("baseline"):
                    found.advise("baseline", *baseline.preflight(repo, config))
            if can_run and session:
                _try_run(found, session)
            elif can_run:
                _try_commit(found, repo, config, scratch.revision(repo, head, config))
    return found


def _running_target(repo: Repository) -> str:
    with contextlib.suppress(ReasonError):  # the check of the run reports a damaged ledger
        return repo.current_target()
    return ""


def _check_state() -> None:
    try:
        home().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=home()).close()
    except OSError as error:
        raise UsageError(f"{home()} cannot be written: {error.strerror}. Point UPNOTCH_HOME elsewhere.") from None


def _check_tools(found: Diagnosis, root: Path, config: Config | None) -> bool:
    """Whether the project's code can be started."""
    before = len(found.findings)
    if config and config.measure.kind in languages.kinds():
        for language in languages.every():
            with found.checking(language.name.lower()):
                if runs_on := language.diagnose(config, root):
                    found.ok(language.name.lower(), runs_on)
    with found.checking("sandbox"):
        if sandbox.is_used(config or Config()):
            found.ok("sandbox", "bubblewrap works")
        elif config and config.sandbox == "off":
            found.advise("sandbox", 'Candidates run unconfined. Set `sandbox = "auto"` to confine them.')
        else:
            found.advise("sandbox", f"Candidates run without one: {sandbox.problem()}. Mend that, or use a container.")
    if (load := os.getloadavg()[0]) > (cores := os.cpu_count() or 1) * 0.75:
        busy = f"The load is {load:.1f} on {count(cores, 'core')}."
        found.advise("machine", f"{busy} End other work, for steadier and quicker verdicts.")
    return all(finding.level != "problem" for finding in found.findings[before:])


def _session(found: Diagnosis, repo: Repository, target: str, config: Config) -> RunSession | None:
    """The current run, if it has this config."""
    if not (run := repo.find_run(target=target)):
        return None
    if (session := RunSession(repo, run)).config == config:
        found.ok("run", f"{run.tag}, at the measure commit {run.measure_commit[:7]}")
        return session
    other = f"Run {run.tag} has another {CONFIG_FILE}, which it keeps."
    found.advise("run", f"{other} The one here is checked below: `upnotch baseline` starts a run with it.")
    return None


def _try_run(found: Diagnosis, session: RunSession) -> None:
    session.repo.ledger.verify()
    sides, revision = session.sides(session.repo.state / "doctor.log"), session.revision(session.run.measure_commit)
    sides.verify()
    with holding(sides.parent, revision), holding(sides.candidate, revision):
        if (gates := _names(sides.context.config)) and noise.gate_seconds(
            sides.context
        ).every_candidate < _RECHECK_UNDER_SECONDS:
            with found.checking("gates"):
                try:
                    list(checks.before_measuring(sides))
                except ReasonError as error:
                    raise UsageError(
                        f"On unchanged code: {error.message}\nThis passed at the baseline, so something outside the "
                        "repository has changed. Mend that, or start a new run with `upnotch baseline`."
                    ) from None
                found.ok("gates", gates)
        _measure(found, sides, revision, noise_history.unchanged_values(session, sides.context.machine))


def _try_commit(found: Diagnosis, repo: Repository, config: Config, revision: Revision) -> None:
    """Prove it as `baseline` would. After a red gate, prove the rest without that one."""
    steps: list[str] = []

    def announce(step: str) -> None:
        steps.append(step.split()[0])
        repo.announce(step)

    with scratch.sides(repo, config, "doctor", announce) as sides:
        try:
            facts, warnings = prove(sides, revision, [Role.PARENT, Role.CANDIDATE])
        except UsageError as error:
            red = steps[-1] if steps and steps[-1] in (*_GATES, "build") else "measure"
            # The next attempt writes its own log.
            kept = sides.context.transcript.path.replace(sides.context.transcript.path.with_stem(f"doctor-{red}"))
            found.findings.append(
                Finding(red, "problem", error.message.replace(str(sides.context.transcript.path), str(kept)))
            )
        else:
            if gates := _names(config):
                found.ok("gates", gates)
            # The sandbox has its own check, and a gate that was taken out is not missing.
            said = (
                "Candidates run without",
                *["There is no test gate"] * any(f.check == "test" for f in found.findings),
            )
            found.advise("baseline", *(warning for warning in warnings if not warning.startswith(said)))
            return _measure(found, sides.for_judging(facts), revision, [])
    if red in _GATES and getattr(config.gates, red):
        others = msgspec.structs.replace(config.gates, **{red: ""})
        _try_commit(found, repo, msgspec.structs.replace(config, gates=others), revision)
    return None


def _names(config: Config) -> str:
    return ", ".join(gate for gate in ("build", *_GATES) if getattr(config.gates, gate))


def _measure(found: Diagnosis, sides: Sides, revision: Revision, earlier: list[list[float]]) -> None:
    with found.checking("measure"):
        try:
            found.outlook, advice = noise.outlook(sides, revision, earlier)
        except ReasonError as error:
            how = f"Mend the measure, so that it works every time. The log is {sides.context.transcript.path}."
            raise UsageError(f"Unchanged code against itself: {error.message}\n{how}") from None
        found.advise("noise", *advice)
