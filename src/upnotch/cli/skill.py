"""`init --skill`: writes the skill file that tells an agent how to use upnotch, after any plain `init` that is due."""

import os
from argparse import Namespace

from upnotch.cli.arguments import parse
from upnotch.cli.console import Output, progress
from upnotch.cli.init import init as plain_init
from upnotch.core.config import CONFIG_FILE
from upnotch.core.errors import UsageError
from upnotch.runs import skill
from upnotch.runs.repository import Repository

# The flags of `init` that say nothing about what the config should hold.
_GENERAL_FLAGS = {"argv", "folder", "json", "target", "force"}


def init(args: Namespace) -> Output:
    """Write the skill. A plain `init` runs first, unless a config exists and no flag describes a new config."""
    repo = Repository(args.folder, progress)
    is_skill_only = os.path.lexists(repo.root / CONFIG_FILE) and not _describes_a_config(args)
    # The output of the plain `init` is extended below. An empty one stands in where only the skill is written.
    of_init = Output({"written": [], "warnings": []}, "") if is_skill_only else plain_init(args)
    written, warnings = skill.install(repo, args.force)
    if is_skill_only and warnings and not written:
        raise UsageError(" ".join(warnings))
    lines = [of_init.text, *(f"warning: {warning}" for warning in warnings)]
    if written:
        lines.append(f"Wrote the skill to {' and '.join(written)}. Ask your agent to use upnotch.")
    data = of_init.data | {
        "written": [*of_init.data["written"], *written],
        "warnings": [*of_init.data["warnings"], *warnings],
    }
    return Output(data, "\n".join(lines).lstrip("\n") or "The skill is up to date.")


def _describes_a_config(args: Namespace) -> bool:
    """Whether any flag that shapes the config differs from its default."""
    defaults = vars(parse(["init", "--skill"]))
    return any(getattr(args, name) != defaults[name] for name in defaults.keys() - _GENERAL_FLAGS)
