"""What runs on a cluster's node, in a Ray task: it proves the baseline once, and then judges candidates.

The baseline is the commit that the run started from. To prove it is to build, test and measure it, which gives its
`Facts`. A candidate is a proposed change. A `NodeSlot` says where the node keeps the run's files. The sides are
the node's three checkouts, one for each `Role`: the baseline, the commit that a candidate has to beat, and the
candidate.

Arguments and results are MessagePack. The node's checkouts stay there between tasks, so that builds are incremental.
"""

import contextlib
import dataclasses
import fcntl
import os
from collections.abc import Collection, Iterator
from pathlib import Path

import msgspec
from msgspec import msgpack

from upnotch import __version__
from upnotch.core import secrets
from upnotch.core.config import Config, learn_secrets
from upnotch.core.errors import UsageError
from upnotch.core.home import fullness, home, make_private, replace_file, state_folder
from upnotch.core.text import some
from upnotch.execution.side import Role, Sides
from upnotch.execution.transcript import Transcript
from upnotch.judge import control
from upnotch.judge.checkouts import open_sides
from upnotch.judge.proof.baseline import no_sandbox_warning
from upnotch.judge.proof.baseline import prove as prove_baseline
from upnotch.loop.cluster import bundles
from upnotch.loop.cluster.messages import JudgeRequest, JudgeResult, NodeBaseline, NodeSlot, RunInputs, without_secrets
from upnotch.repo import manifest
from upnotch.repo.git import Git
from upnotch.verdict.facts import Facts


def prove(encoded_slot: bytes, encoded_inputs: bytes) -> bytes:
    """Run the baseline, and return a `NodeBaseline`. Refuse if less works here than on the user's machine."""
    slot = msgpack.decode(encoded_slot, type=NodeSlot)
    inputs = msgpack.decode(encoded_inputs, type=RunInputs)
    if inputs.version != __version__:
        raise UsageError(f"It has upnotch {__version__}. Install {inputs.version} there.")
    with _locked_repository(slot) as git:
        _create_repository(git, inputs)
        sides = _open_sides_on_node(slot, git, inputs.config)
        # The carried files are those that the checkouts need and git does not have.
        sides.context.store.unpack(inputs.carried)
        # This builds all three sides. `is_new=False` skips the checks of the config that the user's machine has made.
        proved = prove_baseline(sides, inputs.baseline, list(Role), is_new=False).facts
    if shortfall := _shortfall(inputs.facts, proved):
        raise UsageError(f"{shortfall}. Its log is {sides.context.transcript.path}.")
    # Times and compiled files are this node's own. Which tests have to pass is the run's to say.
    facts = msgspec.structs.replace(proved, suites=inputs.facts.suites)
    warnings = []
    if inputs.config.sandbox == "auto" and not sides.context.is_sandboxed:
        warnings.append(no_sandbox_warning())
    return msgpack.encode(NodeBaseline(sides.for_judging(facts).context.machine, facts, warnings))


def judge(encoded_request: bytes) -> bytes:
    """Judge the candidate of a `JudgeRequest`, and return a `JudgeResult`."""
    request = msgpack.decode(encoded_request, type=JudgeRequest)
    with _locked_repository(request.place) as git:
        bundles.unpack(git, request.bundle)
        sides = _open_sides_on_node(request.place, git, request.job.config).for_judging(request.job.facts)
        # This raises if the checkouts were tampered with before this candidate came. That is then reported as the
        # node's failure, and not held against the candidate.
        sides.verify()
        evidence = without_secrets(control.judge(request.job, sides))
        log = sides.context.transcript.path.read_text(encoding="utf-8")
        return msgpack.encode(JudgeResult(evidence, log))


def clean(run: str) -> None:
    """Remove the git repositories that nodes on this machine have for a run. Their checkouts are among the run's."""
    for folder in (home() / "nodes").glob(f"{run}-*"):
        manifest.remove_folder(folder)


def _create_repository(git: Git, inputs: RunInputs) -> None:
    """Give the node's repository the baseline's history, with the baseline as its HEAD."""
    git("init", "--quiet", "--template=", f"--object-format={inputs.object_format}")
    if inputs.shallow:
        replace_file(git.path("shallow"), inputs.shallow)
    bundles.unpack(git, inputs.bundle)
    git("update-ref", "--no-deref", "HEAD", inputs.baseline.commit)


def _shortfall(of_run: Facts, of_node: Facts) -> str:
    """Return a sentence on the first thing that works for the run's baseline and not on this node, if any does."""
    # `suites` has the tests of each test command, and `survey.values` the value of each benchmark, by name.
    passing = {(step, test) for step, suite in of_node.suites.items() for test in suite.passing}
    failing = [test for step, suite in of_run.suites.items() for test in suite.passing if (step, test) not in passing]
    unshared_benchmarks = set(of_run.survey.values).symmetric_difference(of_node.survey.values)
    names_by_problem: dict[str, Collection[str]] = {
        "These tests of the baseline do not pass there": failing,
        "These benchmarks run on one of the two machines only": unshared_benchmarks,
        "These modules are not compiled there": set(of_run.natives) - set(of_node.natives),
        "The answers of these cannot be checked there": set(of_node.unchecked) - set(of_run.unchecked),
    }
    for problem, names in names_by_problem.items():
        if names:
            return f"{problem}: {some(sorted(names))}"
    return ""


@contextlib.contextmanager
def _locked_repository(slot: NodeSlot) -> Iterator[Git]:
    """Hold the lock on the folder where this node keeps the run's commits, and give its git."""
    folder = home() / "nodes" / f"{slot.run}-{slot.slot}"
    make_private(home())
    folder.mkdir(parents=True, exist_ok=True)
    if full := fullness(folder):
        raise UsageError(f"There, {full}.")
    with (folder / "lock").open("w") as lock:
        # A task of an earlier `upnotch run` may still be ending.
        fcntl.flock(lock, fcntl.LOCK_EX)
        # Git LFS has no server to download from here. Its files are sent with the others that git does not have.
        yield Git(folder, {"GIT_LFS_SKIP_SMUDGE": "1"})


def _open_sides_on_node(slot: NodeSlot, git: Git, config: Config) -> Sides:
    """Open this node's three checkouts.

    Where the node can see the user's working tree, project code is kept from that tree and from its secrets, as it is
    on the user's machine.
    """
    sees_users_tree = os.access(slot.origin, os.R_OK | os.X_OK)
    root = Path(slot.origin) if sees_users_tree else git.root
    # These two have the secrets in the config and in the tree's dotenv files hidden from all output.
    learn_secrets(config)
    secrets.learn_repository(str(root))
    folder = state_folder(root) / slot.run / "checkouts" / f"node{slot.slot}"
    sides = open_sides(folder, git, config, Transcript(folder / "latest.log", lambda _: None))
    # The source stands for the user's repository. Here it has the user's tree, if visible, and the node's commits.
    source = Git(root, {"GIT_DIR": str(git.root / ".git")})
    return sides.with_context(dataclasses.replace(sides.context, source=source))
