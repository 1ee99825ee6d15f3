"""Gathers what a cluster's nodes need from the user's machine to run the baseline.

The baseline is the commit that the run started from. Each node of the Ray cluster builds, tests and measures it once,
before it may judge a change.
"""

from pathlib import Path

from msgspec.structs import replace

from upnotch import __version__
from upnotch.core.config import Config
from upnotch.loop.cluster import bundles
from upnotch.loop.cluster.messages import RunInputs
from upnotch.runs.session import RunSession


def config_for_nodes(session: RunSession) -> Config:
    """Return the run's config, with a relative path to the interpreter made absolute, since nodes work elsewhere."""
    config = session.config
    python = config.measure.python
    if "/" not in python or python.startswith("~"):
        return config
    return replace(config, measure=replace(config.measure, python=str(Path(session.repo.root, python))))


def run_inputs(session: RunSession) -> RunInputs:
    """Pack the baseline's commits, and the files that its checkouts need and git does not have."""
    git = session.git
    # The store has the files that git lacks. Refuse to send them if they have been changed.
    session.store.verify()
    baseline = session.revision(session.run.baseline_commit)
    shallow_file = git.path("shallow")
    # A node lacks the user's git filters, such as LFS. So for these files, which no experiment may edit, the archive
    # also holds what the filters make of them.
    fixed_paths = [path for path in git.files(baseline.tree) if not session.policy.paths.editable(path)]
    return RunInputs(
        version=__version__,
        config=config_for_nodes(session),
        facts=session.facts,
        baseline=baseline,
        bundle=bundles.pack(git, [baseline], None),
        object_format=git("rev-parse", "--show-object-format"),
        shallow=shallow_file.read_bytes() if shallow_file.exists() else b"",
        carried=session.store.pack(git, baseline.tree, fixed_paths),
    )
