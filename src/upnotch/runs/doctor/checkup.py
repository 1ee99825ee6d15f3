"""Finds all that would block a run, and what a verdict can see on this machine. It changes no run.

This is `upnotch doctor`. A run is a sequence of experiments on one branch. Its gates are the build, the tests and the
other checks that a change has to pass, and its measure gives the number that is to be improved.

This module checks the machine and the set-up. `rehearsal` then runs the project's gates and its measure.
"""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from upnotch import __version__, languages
from upnotch.core import config_file
from upnotch.core.config import CONFIG_FILE, Config
from upnotch.core.errors import ReasonError
from upnotch.core.home import home
from upnotch.core.text import count
from upnotch.execution import sandbox
from upnotch.runs import preflight, scratch
from upnotch.runs.doctor import rehearsal
from upnotch.runs.doctor.diagnosis import Diagnosis, Finding, advice, ok, problem
from upnotch.runs.repository import Repository
from upnotch.runs.session import RunSession

# With a load above this share of its cores, the machine counts as busy.
_BUSY_LOAD_PER_CORE = 0.75


def diagnose(folder: Path, target: str | None, progress: Callable[[str], None]) -> Diagnosis:
    """Run every check that can be run. A problem ends only the checks that depend on the thing at fault."""
    state = _check_state()
    findings = [ok("upnotch", f"{__version__}, on Python {sys.version.split()[0]}"), state]
    try:
        repo = Repository(folder, progress)
        findings.append(ok("git", f"{repo.git('version').removeprefix('git version ')}; the repository is {repo.root}"))
    except ReasonError as error:
        return Diagnosis([*findings, problem("git", error.message), *_check_machine(None)])
    try:
        target, config = config_file.load(repo.root, target, _running_target(repo))
    except ReasonError as error:
        return Diagnosis([*findings, problem("config", error.message), *_check_machine(None)])
    findings += [_check_kind(target, config), *_check_languages(repo.root, config), *_check_machine(config)]
    if state.is_problem:
        return Diagnosis(findings)
    can_run = not any(finding.is_problem for finding in findings)
    return _check_run(repo, target, config, can_run).after(findings)


def _check_state() -> Finding:
    try:
        home().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=home()).close()
    except OSError as error:
        return problem("state", f"{home()} cannot be written: {error.strerror}. Point UPNOTCH_HOME elsewhere.")
    return ok("state", str(home()))


def _running_target(repo: Repository) -> str:
    try:
        return repo.current_target()
    except ReasonError:  # The check of the run reports a damaged ledger.
        return ""


def _check_kind(target: str, config: Config) -> Finding:
    """Check that upnotch knows the config's kind, which is its way to measure."""
    try:
        languages.kind_of(config)
    except ReasonError as error:
        return problem("config", error.message)
    summary = f"{CONFIG_FILE}, kind {config.measure.kind}"
    return ok("config", f"{summary}, target {target}" if target else summary)


def _check_languages(root: Path, config: Config) -> list[Finding]:
    """Ask each language whether the programs that this config needs of it are there."""
    if config.measure.kind not in languages.kinds():
        return []
    findings = []
    for language in languages.every():
        try:
            if runs_on := language.diagnose(config, root):
                findings.append(ok(language.name.lower(), runs_on))
        except ReasonError as error:
            findings.append(problem(language.name.lower(), error.message))
    return findings


def _check_machine(config: Config | None) -> list[Finding]:
    findings = [_check_sandbox(config or Config())]
    load = os.getloadavg()[0]
    cores = os.cpu_count() or 1
    if load > cores * _BUSY_LOAD_PER_CORE:
        busy = f"The load is {load:.1f} on {count(cores, 'core')}."
        findings.append(advice("machine", f"{busy} End other work, for steadier and quicker verdicts."))
    return findings


def _check_sandbox(config: Config) -> Finding:
    try:
        if sandbox.is_used(config):
            return ok("sandbox", "bubblewrap works")
    except ReasonError as error:
        return problem("sandbox", error.message)
    if config.sandbox == "off":
        return advice("sandbox", 'Candidates run unconfined. Set `sandbox = "auto"` to confine them.')
    return advice("sandbox", f"Candidates run without one: {sandbox.problem()}. Mend that, or use a container.")


def _check_run(repo: Repository, target: str, config: Config, can_run: bool) -> Diagnosis:
    """Check the current run if it has `config`, and else check whether a new run could start.

    The project's code is executed only with `can_run`, which says that no earlier check has found a problem.
    """
    findings: list[Finding] = []
    try:
        head = repo.git.head()
        if running := repo.running():
            busy = f"`upnotch {running['command']}` is running here, so the gates and the noise went unchecked."
            return Diagnosis([advice("run", f"{busy} Ask again when it has ended.")])
        with repo.locked("doctor"):
            run = repo.find_run(target=target)
            session = RunSession(repo, run) if run else None
            if session and session.config == config:
                findings.append(ok("run", f"{session.run.tag}, at the measure commit {session.run.measure_commit[:7]}"))
                return rehearsal.of_run(session).after(findings) if can_run else Diagnosis(findings)
            if run:
                other = f"Run {run.tag} has another {CONFIG_FILE}, which it keeps."
                findings.append(
                    advice("run", f"{other} The one here is checked below: `upnotch baseline` starts a run with it.")
                )
            findings += _check_new_run(repo, config)
            if can_run:
                return rehearsal.of_commit(repo, config, scratch.revision(repo, head, config)).after(findings)
    except ReasonError as error:
        findings.append(problem("run", error.message))
    return Diagnosis(findings)


def _check_new_run(repo: Repository, config: Config) -> list[Finding]:
    """Report what `baseline` would refuse or warn of before it runs anything."""
    try:
        preflight.check_repository(repo, preflight.free_tag(repo), config)
        warnings = preflight.check_commands(repo, config, repo.git.files("HEAD"))
    except ReasonError as error:
        return [problem("baseline", error.message)]
    return [advice("baseline", warning) for warning in warnings]
