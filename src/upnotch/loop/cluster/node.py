"""What runs on a node, in a Ray task. Its checkouts stay there, so that builds are incremental."""

import contextlib
import dataclasses
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import msgpack

from upnotch import __version__
from upnotch.core import secrets
from upnotch.core.config import Config, learn_secrets
from upnotch.core.errors import UsageError
from upnotch.core.home import fullness, home, make_private, replace_file, state_folder
from upnotch.core.text import some
from upnotch.execution import sandbox
from upnotch.execution.side import Role, Sides
from upnotch.execution.transcript import Transcript
from upnotch.judge import control
from upnotch.judge.checkouts import open_sides
from upnotch.judge.proof.baseline import prove as prove_baseline
from upnotch.loop.cluster import bundles
from upnotch.loop.cluster.messages import Cargo, Judged, Order, Place, Proof, hidden
from upnotch.repo import manifest
from upnotch.repo.git import Git
from upnotch.verdict.facts import Facts


def prove(payload: bytes, shipped: bytes) -> bytes:
    """Run the baseline, and refuse unless all works that did on the user's machine."""
    place, cargo = msgpack.decode(payload, type=Place), msgpack.decode(shipped, type=Cargo)
    if cargo.version != __version__:
        raise UsageError(f"It has upnotch {__version__}. Install {cargo.version} there.")
    with _at(place) as git:
        git("init", "--quiet", "--template=", f"--object-format={cargo.object_format}")
        if cargo.shallow:
            replace_file(git.path("shallow"), cargo.shallow)
        bundles.unpack(git, cargo.bundle)
        git("update-ref", "--no-deref", "HEAD", cargo.baseline.commit)
        sides = _open(place, git, cargo.config)
        sides.context.store.unpack(cargo.carried)
        proved = prove_baseline(sides, cargo.baseline, list(Role), is_new=False).facts
    if lack := _lack(cargo.facts, proved):
        raise UsageError(f"{lack}. Its log is {sides.context.transcript.path}.")
    # Times and compiled files are this node's own. Which tests have to pass is the run's to say.
    facts = msgspec.structs.replace(proved, suites=cargo.facts.suites)
    is_bare = cargo.config.sandbox == "auto" and not sides.context.is_sandboxed
    warnings = [f"Candidates run without a sandbox: {sandbox.problem()}."] if is_bare else []
    return msgpack.encode(Proof(sides.context.machine, facts, warnings))


def _lack(run: Facts, here: Facts) -> str:
    passing = {(step, test) for step, suite in here.suites.items() for test in suite.passing}
    tests = [test for step, suite in run.suites.items() for test in suite.passing if (step, test) not in passing]
    for names, problem in (
        (tests, "These tests of the baseline do not pass there"),
        (run.survey.values.keys() ^ here.survey.values.keys(), "These benchmarks run on one of the two machines only"),
        (run.natives.keys() - here.natives.keys(), "These modules are not compiled there"),
        (set(here.unchecked) - set(run.unchecked), "The answers of these cannot be checked there"),
    ):
        if names:
            return f"{problem}: {some(sorted(names))}"
    return ""


def judge(payload: bytes) -> bytes:
    order = msgpack.decode(payload, type=Order)
    with _at(order.place) as git:
        bundles.unpack(git, order.bundle)
        sides = _open(order.place, git, order.job.config).for_judging(order.job.facts)
        # What was changed before this candidate came is the node's failure, and no verdict.
        sides.verify()
        evidence = control.judge(order.job, sides)
        return msgpack.encode(Judged(hidden(evidence), sides.context.transcript.path.read_text(encoding="utf-8")))


def clean(run: str) -> None:
    """Free the commits of nodes on this machine. Their checkouts are among the run's."""
    for folder in (home() / "nodes").glob(f"{run}-*"):
        manifest.remove_folder(folder)


@contextlib.contextmanager
def _at(place: Place) -> Iterator[Git]:
    folder = home() / "nodes" / f"{place.run}-{place.slot}"
    make_private(home())
    folder.mkdir(parents=True, exist_ok=True)
    if full := fullness(folder):
        raise UsageError(f"There, {full}.")
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # a task of an earlier night may still be ending
        # LFS has no server here. Its files come with the carried ones.
        yield Git(folder, {"GIT_LFS_SKIP_SMUDGE": "1"})


def _open(place: Place, git: Git, config: Config) -> Sides:
    """Where the node sees the user's tree, project code is kept from it and from its secrets, as it is at home."""
    root = Path(place.origin) if os.access(place.origin, os.R_OK | os.X_OK) else git.root
    learn_secrets(config)
    secrets.learn_repository(str(root))
    folder = state_folder(root) / place.run / "checkouts" / f"node{place.slot}"
    sides = open_sides(folder, git, config, Transcript(folder / "latest.log", lambda _: None))
    source = Git(root, {"GIT_DIR": str(git.root / ".git")})
    return sides.with_context(dataclasses.replace(sides.context, source=source))
