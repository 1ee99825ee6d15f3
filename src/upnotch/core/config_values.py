"""Turns a table from upnotch.toml into a `Config`, and refuses values that have the right type but cannot work."""

import math
import re
from pathlib import PurePosixPath
from typing import Any

import msgspec
import pathspec
from msgspec.structs import replace

from upnotch.core.config import (
    CONFIG_FILE,
    LESSONS_FILE,
    Config,
    config_error,
    learn_secrets,
    parse_duration,
)
from upnotch.core.config_keys import CHOICES

_HIGHEST_PORT = 65535
# A port of this machine as text: "5432", ":5432" or "localhost:5432".
_LOCAL_PORT = r"(?:(?:localhost|127\.0\.0\.1|\[::1\])?:)?(\d{1,5})"
# The start of "./src" or "!./src". A gitignore pattern says "from the root" with the slash alone.
_LEADING_DOT = r"^(!?)\./(?=.)"


def to_config(table: dict[str, Any]) -> Config:
    """Return the config for a table whose keys `config_keys.normalise` has checked, with its paths in one spelling."""
    config = _convert(table)
    # From here on, the secrets in the config are hidden in all output. An error below may quote a value.
    learn_secrets(config)
    services = [_service(entry) for entry in config.sandbox_connect]
    _check_limits(config)
    if any(not name or "=" in name for name in config.measure.env):
        raise config_error('`measure.env` has a name that no variable can have. Write it like {NAME = "value"}')
    if len(set(config.scope_markers)) == 1:
        raise config_error('`scope_markers` takes two different words. Write it like ["EDIT-START", "EDIT-END"]')
    # `program` is the agent's instruction file, and `results` the log of verdicts. Neither may be another of upnotch's
    # files.
    log = _own_file("log", config.log, {CONFIG_FILE, LESSONS_FILE})
    taken = {CONFIG_FILE, log, LESSONS_FILE}
    program = _own_file("program", config.program, taken)
    config = replace(
        config,
        sandbox_connect=services,
        program=program,
        log=log,
        results=_own_file("results", config.results, taken | {program}),
        scope=_gitignore_patterns("scope", config.scope),
        frozen=_gitignore_patterns("frozen", config.frozen),
        unfreeze=_gitignore_patterns("unfreeze", config.unfreeze),
        carry=_gitignore_patterns("carry", config.carry),
        holdout=replace(config.holdout, files=_gitignore_patterns("holdout.files", config.holdout.files)),
        leave_alone=_gitignore_patterns("leave_alone", config.leave_alone),
    )
    _check_metric_pattern(config.measure.pattern)
    _check_holdout(config)
    return config


def _convert(table: dict[str, Any]) -> Config:
    """Check the type and the range of each value."""
    try:
        return msgspec.convert(table, Config)
    except msgspec.ValidationError as error:
        # msgspec words it like: Expected `str`, got `int` - at `$.gates.test`
        problem, _, place = str(error).partition(" - at `$.")
        key = place.rstrip("`")
        choices = ", ".join(sorted(CHOICES.get(key.rpartition(".")[2], ())))
        advice = f"Use one of: {choices}" if choices else "docs/config.md lists what each key takes"
        raise config_error(f"`{key}`: {problem}. {advice}") from None


def _service(entry: int | str) -> int | str:
    """Return the port's number or the socket's path that an entry of `sandbox_connect` names."""
    if isinstance(entry, int) or entry.startswith(("/", "~")):
        return entry
    match = re.fullmatch(_LOCAL_PORT, entry.strip().lower())
    if match and 1 <= int(match[1]) <= _HIGHEST_PORT:
        return int(match[1])
    raise config_error(
        f"`sandbox_connect` has {entry!r}, which is no port or socket of this machine. Write it like "
        '[5432, "/run/redis/redis.sock"], or set `sandbox_network = true` to reach other machines'
    )


def _check_limits(config: Config) -> None:
    """Refuse durations that cannot be read, guards that make no sense, and a goal that cannot be reached."""
    parse_duration(config.timeout)
    for name, guard in config.guard_limits.items():
        # A guard limits how much worse a number may get. `limit_in_all` comes from its `pct` or `total_pct`, and
        # `bounds` from its `max` and `min`.
        if guard.limit_in_all is None and not guard.bounds:
            raise config_error(f"`guards.{name}` sets no limit. Give it `pct`, `total_pct`, `max` or `min`")
        if guard.max is not None and guard.min is not None and guard.min > guard.max:
            raise config_error(f"`guards.{name}` has a `min` above its `max`. Correct one of them")
    if config.decide.max_time is not None:
        parse_duration(config.decide.max_time, "decide.max_time")
    if config.goal_value is not None and not math.isfinite(config.goal_value):
        raise config_error("`goal_value` is not a finite number. Correct or remove it")


def _check_holdout(config: Config) -> None:
    """Refuse a hold-out that has no command of its own."""
    command = config.holdout.command.split()
    if config.holdout.files and not command:
        raise config_error('[holdout] has `files`, and nothing that reads them. Add `command = "..."` under [holdout]')
    if command and command == config.measure.command.split():
        raise config_error(
            "`holdout.command` is the same as `measure.command`, so the hold-out would be the tuning data. "
            "Set `command` under [holdout] to one that scores other data"
        )


def _own_file(key: str, written: str, taken: set[str]) -> str:
    """Return the plain spelling of the path `written`. It has to be in the repository, and not among `taken`."""
    path = PurePosixPath(written)
    is_outside = path.is_absolute() or ".." in path.parts or ".git" in path.parts
    if is_outside or not path.name or str(path) in taken:
        raise config_error(f"`{key}` must name a file of its own inside the repository")
    return str(path)


def _gitignore_patterns(key: str, written: list[str]) -> list[str]:
    """Check patterns, and return them with "./src" as "/src" and "." as "*", which is what people mean by those."""
    patterns = [re.sub(_LEADING_DOT, r"\1/", pattern) for pattern in written]
    try:
        pathspec.GitIgnoreSpec.from_lines(patterns)
    except ValueError as error:
        raise config_error(f"`{key}`: {error}. Write a gitignore pattern") from None
    return ["*" if pattern in (".", "./") else pattern for pattern in patterns]


def _check_metric_pattern(pattern: str) -> None:
    """Check the regular expression whose first group finds the number in the measured command's output."""
    try:
        if pattern and not re.compile(pattern).groups:
            raise config_error("`measure.pattern` has no group. Put brackets around the number")
    except re.error as error:
        raise config_error(f"`measure.pattern`: {error}. Correct the regular expression") from None
