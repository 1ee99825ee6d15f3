"""The variables and the scratch folder that an agent gets for a turn.

In a turn, a coding agent makes one change in its workspace, which is a clone of the project.
"""

from pathlib import Path

from upnotch.execution import temporary
from upnotch.execution.context import Context
from upnotch.execution.toolchains import Site
from upnotch.loop.agents.base import Account
from upnotch.repo import git, manifest


def agent_environment(context: Context, workspace: Path, account: Account) -> dict[str, str]:
    """Return the user's variables, API keys included, as changed for the `account` that pays.

    Each language's toolchain adds variables, so that what the agent runs to check its work uses the code in
    `workspace`.
    """
    env = git.environment() | {"PWD": str(workspace)}
    # A site tells a toolchain about the project: its config, what is known of it, its root and this checkout.
    site = Site(context.config, context.facts, context.source.root, workspace)
    for toolchain in context.toolchains:
        env |= toolchain.agent_variables(env, site)
    return account.environment(env)


def new_scratch(workspace: Path) -> Path:
    """Make an empty folder for one turn. Some agents get it as TMPDIR, so it has to leave room for a socket's name."""
    temporary.make_short_folders()
    scratch = temporary.folder_for(workspace)
    manifest.remove_folder(scratch)
    scratch.mkdir()
    return scratch
