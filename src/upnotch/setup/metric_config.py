"""Fits the config of `init --verify` to the number that the trial has read: its name, its direction and the goal."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from upnotch import languages
from upnotch.core import config_file, secrets
from upnotch.core.config import Config, Nature
from upnotch.core.errors import UsageError
from upnotch.core.text import some
from upnotch.languages.detection import InitOptions, with_measure
from upnotch.setup import direction
from upnotch.setup.roles import names
from upnotch.setup.trial.metric import FirstReading
from upnotch.verdict import nature

# These keys say what the project's commands may reach. `init` has no flags for them.
_ACCESS_KEYS = ("sandbox", "sandbox_network", "sandbox_read", "sandbox_write", "sandbox_connect", "pass_env")
# This matches the parts of a regular expression that are no words of the output.
_REGEX_SYNTAX = re.compile(r"\\.|\[[^]]*\]|[^\w/]")


def goal(metric: str, is_higher: bool) -> str:
    return f"Make {metric or 'the metric'} {'higher' if is_higher else 'lower'}"


def fitted(config: Config, options: InitOptions, reading: FirstReading | None, judge: str) -> tuple[Config, list[str]]:
    """Return the config for the number that was read, and a note if its name has decided the direction.

    `judge` is the judge's code. Where nothing could be read, the one label that it prints stands in for the name.
    """
    measure = config.measure
    name, unit = (reading.name, reading.unit) if reading else (measure.metric, "")
    printed = set() if reading else set(names.printed_labels(judge))
    label = name or _REGEX_SYNTAX.sub(" ", measure.pattern).strip() or (printed.pop() if len(printed) == 1 else "")
    is_by_name = measure.direction == "lower" and not options.lower and direction.says_higher(label, unit)
    is_higher = measure.direction == "higher" or is_by_name
    has_own_goal = config.goal != goal(measure.metric, measure.direction == "higher")
    config = replace(config, goal=config.goal if has_own_goal else goal(name, is_higher))
    config = with_measure(config, metric=name, direction="higher" if is_higher else "lower")
    if not is_by_name:
        return config, []
    shown = name or measure.pattern or label or unit
    return config, [
        f"Higher is taken to be better, going by `{shown}`. If it is not, pass --lower, or set "
        '`direction = "lower"` under [measure].'
    ]


def with_earlier_access(config: Config, root: Path) -> tuple[Config, list[str]]:
    """For --force: keep what the user has let the command reach, without which it may give no number."""
    try:
        _, earlier = config_file.load(root, None)
    except UsageError:
        return config, []
    kept = {key: getattr(earlier, key) for key in _ACCESS_KEYS if getattr(earlier, key) != getattr(Config(), key)}
    for key, value in kept.items():
        if isinstance(value, list):
            kept[key] = list(dict.fromkeys([*getattr(config, key), *value]))
    return replace(config, **kept), [f"Kept {some(kept)} from your upnotch.toml."] if kept else []


def likely_nature(config: Config, reading: FirstReading | None, root: Path, judge: Iterable[str]) -> Nature:
    """Return the sort of number that one run suggests, for the wording of program.md. `baseline` settles it."""
    measure = config.measure
    _, value, unit, line, _ = reading or FirstReading("", 0, "", "", 0)
    labels = [measure.metric, measure.pattern, line, measure.command]
    clues = nature.Clues(labels, unit, value, is_exact=True, judge=code_of(root, judge))
    return measure.nature or nature.infer(clues)


def code_of(root: Path, paths: Iterable[str]) -> str:
    files = (root / path for path in paths if path.endswith(languages.suffixes()))
    return "\n".join(file.read_text(errors="replace") for file in files if file.is_file())


def on_withheld_keys(config: Config, root: Path, paths: Iterable[str]) -> list[str]:
    """Warn if these files read a key that the command does not get. It may then print a number that means nothing."""
    withheld = [name for name in os.environ if secrets.is_key(name) and name not in config.pass_env]
    text = code_of(root, paths)
    if not (needed := [name for name in withheld if re.search(rf"\b{re.escape(name)}\b", text)]):
        return []
    return [
        f"The command's code names {some(needed)}, which it does not get. If it needs that, put "
        f"`pass_env = {json.dumps(needed)}` at the top of upnotch.toml, and `sandbox_network = true` for a service "
        "on the network."
    ]
