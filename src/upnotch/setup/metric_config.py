"""Fits the config of `init --verify` to the number that the trial has read: its name, its direction and the goal."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from upnotch import languages
from upnotch.core import secrets
from upnotch.core.config import Config, Nature
from upnotch.core.text import some
from upnotch.languages.detection import InitOptions, with_measure
from upnotch.setup import direction
from upnotch.setup.trial.metric import FirstReading
from upnotch.verdict import nature


def goal(metric: str, is_higher: bool) -> str:
    return f"Make {metric or 'the metric'} {'higher' if is_higher else 'lower'}"


def fitted(config: Config, options: InitOptions, name: str, unit: str) -> tuple[Config, list[str]]:
    """Return the config for a number with this name and unit, and a note if the name has decided the direction."""
    measure = config.measure
    is_by_name = measure.direction == "lower" and not options.lower and direction.says_higher(name, unit)
    is_higher = measure.direction == "higher" or is_by_name
    has_own_goal = config.goal != goal(measure.metric, measure.direction == "higher")
    config = replace(config, goal=config.goal if has_own_goal else goal(name, is_higher))
    config = with_measure(config, metric=name, direction="higher" if is_higher else "lower")
    if not is_by_name:
        return config, []
    return config, [
        f"Higher is taken to be better, going by `{name or unit}`. If it is not, pass --lower, or set "
        '`direction = "lower"` under [measure].'
    ]


def likely_nature(config: Config, reading: FirstReading | None, root: Path, judge: Iterable[str]) -> Nature:
    """Return the sort of number that one run suggests, for the wording of program.md. `baseline` settles it."""
    measure = config.measure
    _, value, unit, line, _ = reading or FirstReading("", 0, "", "", 0)
    labels = [measure.metric, measure.pattern, line, measure.command]
    clues = nature.Clues(labels, unit, value, is_exact=True, judge=_code_of(root, judge))
    return measure.nature or nature.infer(clues)


def _code_of(root: Path, paths: Iterable[str]) -> str:
    files = (root / path for path in paths if path.endswith(languages.suffixes()))
    return "\n".join(file.read_text(errors="replace") for file in files if file.is_file())


def on_withheld_keys(config: Config, root: Path, paths: Iterable[str]) -> list[str]:
    """Warn if these files read a key that the command does not get. It may then print a number that means nothing."""
    withheld = [name for name in os.environ if secrets.is_key(name) and name not in config.pass_env]
    text = _code_of(root, paths)
    if not (needed := [name for name in withheld if re.search(rf"\b{re.escape(name)}\b", text)]):
        return []
    return [
        f"The command's code names {some(needed)}, which it does not get. If it needs that, put "
        f"`pass_env = {json.dumps(needed)}` at the top of upnotch.toml, and `sandbox_network = true` for a service "
        "on the network."
    ]
