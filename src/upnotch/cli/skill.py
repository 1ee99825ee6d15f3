"""`init --skill`."""

import os
from argparse import Namespace

from upnotch.cli import init as plain
from upnotch.cli.arguments import parse
from upnotch.cli.console import Output, progress
from upnotch.core.config import CONFIG_FILE
from upnotch.core.errors import UsageError
from upnotch.runs import skill
from upnotch.runs.repository import Repository


def _describes_a_config(args: Namespace) -> bool:
    unset = vars(parse(["init", "--skill"]))
    return any(getattr(args, name) != unset[name] for name in unset.keys() - {"folder", "json", "target", "force"})


def init(args: Namespace) -> Output:
    repo = Repository(args.folder, progress)
    is_alone = os.path.lexists(repo.root / CONFIG_FILE) and not _describes_a_config(args)
    before = Output({"written": [], "warnings": []}, "") if is_alone else plain.init(args)
    written, warnings = skill.install(repo, args.force)
    if is_alone and warnings and not written:
        raise UsageError(" ".join(warnings))
    lines = [before.text, *(f"warning: {warning}" for warning in warnings)]
    if written:
        lines.append(f"Wrote the skill to {' and '.join(written)}. Ask your agent to use upnotch.")
    data = {"written": before.data["written"] + written, "warnings": before.data["warnings"] + warnings}
    return Output(before.data | data, "\n".join(lines).lstrip("\n") or "The skill is up to date.")
