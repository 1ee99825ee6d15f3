"""`init --kernel`: adds a kernel with its harness to the repository, and a target for it to upnotch.toml.

A kernel is one hot function in one file. Its harness checks it against a reference and times it, and no experiment may
edit the harness. A target is a named config in upnotch.toml. The language supplies the files, as a scaffold.
"""

import os
import re
from typing import Any

from upnotch import languages
from upnotch.core import config_file
from upnotch.core.config import CONFIG_FILE, DEFAULT_TARGET, HARNESS_FILE, Config
from upnotch.core.errors import UsageError
from upnotch.languages.scaffolding import ScaffoldRequest
from upnotch.repo.git import Git
from upnotch.setup import files, targets
from upnotch.setup.init import InitResult

_KERNEL_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,39}")
# A target inherits what the top of upnotch.toml sets. For these keys, values that were meant for other targets would
# spoil the kernel's config, so it gets the values here instead.
_NOT_INHERITED: dict[str, Any] = {
    "unfreeze": [],
    "allow_new_tests": False,
    "gates": {"typecheck": "", "lint": "", "test": "", "quick_test": ""},
    "oracle": {"command": ""},
}


def add(git: Git, name: str, goal: str | None, guard: str | None) -> InitResult:
    """Add the kernel as the target of this name. Nothing is written until the new config has been checked.

    `goal` is the aim to tell the agent, and `guard` is a command that has to go on passing.
    """
    if not _KERNEL_NAME.fullmatch(name):
        raise UsageError(f"{name!r} cannot name a kernel. Use up to 40 letters, digits and dashes, a letter first.")
    text, earlier_configs = targets.read(git.root)
    if name.lower() in (target.lower() or DEFAULT_TARGET for target in earlier_configs):
        raise UsageError(f"{CONFIG_FILE} has a target {name} already. Choose another name.")
    request = ScaffoldRequest(git, name, goal, guard, is_frozen=languages.paths(Config()).frozen)
    scaffold = languages.kernel_scaffolding().plan(request)
    # `scaffold.table` has the settings of the new target.
    table = dict(scaffold.table)
    # A file without targets has one config, which has no name. It is about to become a target of its own.
    sole_config = earlier_configs.get("")
    # Its settings then no longer stand at the top of the file, so the user's choice of sandbox is copied to the kernel.
    if sole_config and sole_config.sandbox != Config().sandbox:
        table["sandbox"] = sole_config.sandbox
    text = targets.with_target(text, name, table, _NOT_INHERITED)
    _, config = config_file.parse(text.encode(), name)

    texts = scaffold.files(config)
    notes = []
    if os.path.lexists(git.root / HARNESS_FILE):
        notes.append(f"Kept your {HARNESS_FILE}.")
    else:
        texts[HARNESS_FILE] = files.harness_text()
    texts[CONFIG_FILE] = text
    if sole_config:
        notes.append(f"Your earlier config is now the target `{DEFAULT_TARGET}`, which needs no --target.")
    warnings = files.write(git, texts)
    warnings += scaffold.warnings(config)
    return InitResult(config, list(texts), [scaffold.benchmark_file], [*notes, scaffold.note], warnings)
