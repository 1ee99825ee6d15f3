"""Reads and checks upnotch.toml."""

import math
import re
import sys
import tomllib
from pathlib import Path, PurePosixPath
from typing import Any, TypeGuard, get_args, get_origin

import msgspec
import pathspec
from msgspec import Struct

from upnotch.core.config import (
    CONFIG_FILE,
    DEFAULT_TARGET,
    LESSONS_FILE,
    LOG_FILE,
    Config,
    Decide,
    Direction,
    Gates,
    Guard,
    Measure,
    Oracle,
    Rollback,
    Sandbox,
    Target,
    invalid,
    learn_secrets,
    parse_duration,
)
from upnotch.core.errors import UsageError

MAX_BYTES = 1_000_000
_TABLES: dict[str, type[Struct]] = {"gates": Gates, "measure": Measure, "decide": Decide, "oracle": Oracle}
# The kinds are known only further up.
_CHOICES = {"rollback": get_args(Rollback), "sandbox": get_args(Sandbox), "direction": get_args(Direction), "kind": ()}
_KEYS = list(Config.__struct_fields__) + [
    f"{table}.{key}" for table, struct in _TABLES.items() for key in struct.__struct_fields__
]


def load(root: Path, target: str | None, usual: str = "") -> tuple[str, Config]:
    if not (root / CONFIG_FILE).is_file():
        raise UsageError(f"There is no {CONFIG_FILE} in {root}. Run `upnotch init` first, or switch to a run's branch.")
    with (root / CONFIG_FILE).open("rb") as file:
        return parse(file.read(MAX_BYTES + 1), target, usual)


def parse(content: bytes, target: str | None = None, usual: str = "") -> tuple[str, Config]:
    """Return the name of the chosen target (empty where the file has none) and its config.

    With no `target` that is `usual`, else the one named "default", else the only one.
    """
    configs = parse_all(content)
    if not target and len(configs) == 1:
        return next(iter(configs.items()))
    target = target or next((name for name in (usual, DEFAULT_TARGET) if name in configs), None)
    if target is None or target not in configs:
        known = "Leave out --target" if "" in configs else f"Pass --target with one of: {', '.join(configs)}"
        raise invalid(f"there is no target {target!r}. {known}" if target else f"there are several targets. {known}")
    return target, configs[target]


def parse_all(content: bytes) -> dict[str, Config]:
    """By target. A file with none has one config, with an empty name."""
    if len(content) > MAX_BYTES:
        raise invalid("the file is over 1 MB. Use patterns in place of long lists")
    try:
        table = _tidy(tomllib.loads(content.decode("utf-8-sig")), Config, "")
    except UnicodeDecodeError as error:
        raise invalid(f"byte {error.start} is not UTF-8. Save the file as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise invalid(f"{error}. Correct that line") from None
    targets = table.pop("targets", {})
    if not isinstance(targets, dict) or not all(isinstance(own, dict) for own in targets.values()):
        raise invalid("write each target as a table, [targets.NAME]")
    configs = {name: _convert(_inherit(table, _tidy(own, Config, ""), name)) for name, own in targets.items()}
    if len({config.results for config in configs.values()}) < len(configs):
        raise invalid("each target needs a results file of its own. Give them different `results`")
    files = {name: Target(config.program, config.results) for name, config in configs.items()}
    for name, config in configs.items():
        config.targets = files
        if config.results in config.all_instructions:
            raise invalid(f"the results of {name} would overwrite {config.results}. Set another `results`")
    return configs or {"": _convert(table)}


def _tidy(table: dict[str, Any], struct: type[Struct], prefix: str) -> dict[str, Any]:
    """Refuse unknown keys, forgive letter case, and take one pattern for a list of one."""
    lists = {info.name for info in msgspec.structs.fields(struct) if get_origin(info.type) is list}
    tidy: dict[str, Any] = {}
    for written, value in table.items():
        key = written.lower()
        if prefix + key not in _KEYS or "." in key:
            nearest = max(_KEYS, key=lambda known: _likeness(prefix, key, known))
            raise invalid(f"unknown key `{prefix}{written}`. Did you mean `{nearest}`? Correct or remove it")
        if key in tidy:
            raise invalid(f"`{prefix}{key}` is set twice. Remove one")
        if key in _TABLES and isinstance(value, dict):
            value = _tidy(value, _TABLES[key], f"{key}.")
        elif key == "guards" and isinstance(value, dict):
            value = {name: _tidy_guard(name, limits) for name, limits in value.items()}
        elif isinstance(value, int) and key == "sandbox_connect":
            value = [value]
        elif isinstance(value, str):
            if "\0" in value:
                raise invalid(f"`{prefix}{key}` holds a NUL character. Remove it")
            value = [value] if key in lists else value.lower() if key in _CHOICES else value
        tidy[key] = value
    return tidy


def _tidy_guard(name: str, limits: Any) -> Any:
    """Refuse unknown keys and bad values by the guard's name, and forgive letter case as in the other tables."""
    if not isinstance(limits, dict):
        if not _is_percent(limits):
            raise invalid(
                f"`guards.{name}` is {limits!r}. Give the percent by which a keep may make it worse, as a plain number "
                "from 0 up, or a table such as { max = 500 }"
            )
        return limits
    tidy = {key.lower(): value.lower() if isinstance(value, str) else value for key, value in limits.items()}
    if len(tidy) < len(limits):
        raise invalid(f"`guards.{name}` has a key twice. Remove one")
    if unknown := [key for key in tidy if key not in Guard.__struct_fields__]:
        raise invalid(f"unknown key `guards.{name}.{unknown[0]}`. Use {', '.join(Guard.__struct_fields__)}")
    for key, value in tidy.items():
        if key == "direction":
            is_valid, wanted = value in get_args(Direction), '"lower" or "higher", for whichever is better'
        elif key in ("max", "min"):
            is_valid, wanted = _is_finite(value), "a finite number, in the unit that the measure prints"
        else:
            is_valid, wanted = _is_percent(value), "a percentage as a plain number from 0 up, such as 10"
        if not is_valid:
            raise invalid(f"`guards.{name}.{key}` is {value!r}. Give it {wanted}")
    return tidy


def _is_finite(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= sys.float_info.max


def _is_percent(value: object) -> bool:
    return _is_finite(value) and value >= 0


def _check_guards(config: Config) -> None:
    for name, guard in config.guard_limits.items():
        if guard.limit_in_all is None and not guard.bounds:
            raise invalid(f"`guards.{name}` sets no limit. Give it `pct`, `total_pct`, `max` or `min`")
        if guard.max is not None and guard.min is not None and guard.min > guard.max:
            raise invalid(f"`guards.{name}` has a `min` above its `max`. Correct one of them")


def _likeness(prefix: str, key: str, known: str) -> tuple[float, bool]:
    import difflib

    table, _, name = known.rpartition(".")
    return difflib.SequenceMatcher(None, key, name).ratio(), table == prefix.rstrip(".")


def _inherit(shared: dict[str, Any], own: dict[str, Any], name: str) -> dict[str, Any]:
    def merge(below: Any, above: Any) -> Any:
        if not (isinstance(below, dict) and isinstance(above, dict)):
            return above
        return below | {key: merge(below.get(key), value) for key, value in above.items()}

    if not re.fullmatch(r"\w[\w .-]*", name):
        raise invalid(f"{name!r} cannot name a target. Use letters, digits, dots and dashes")
    if "targets" in own:
        raise invalid(f"the target {name} cannot hold targets. Write each as [targets.NAME]")
    results = shared.get("results", "results.tsv")
    if isinstance(results, str) and (path := PurePosixPath(results)).name not in ("", ".."):
        results = str(path.with_stem(f"{path.stem}-{name}"))
    return dict(merge(shared | {"results": results}, own))


def _service(entry: int | str) -> int | str:
    """Return a port's number or a socket's path. People also write a port as "5432" or "localhost:5432"."""
    if isinstance(entry, int) or entry.startswith(("/", "~")):
        return entry
    port = re.fullmatch(r"(?:(?:localhost|127\.0\.0\.1|\[::1\])?:)?(\d{1,5})", entry.strip().lower())
    if port and 0 < int(port[1]) < 2**16:
        return int(port[1])
    raise invalid(
        f"`sandbox_connect` has {entry!r}, which is no port or socket of this machine. Write it like "
        '[5432, "/run/redis/redis.sock"], or set `sandbox_network = true` to reach other machines'
    )


def _convert(table: dict[str, Any]) -> Config:
    try:
        config = msgspec.convert(table, Config)
    except msgspec.ValidationError as error:
        problem, _, key = str(error).partition(" - at `$.")
        key = key.rstrip("`")
        choices = ", ".join(sorted(_CHOICES.get(key.rpartition(".")[2], ())))
        advice = f"Use one of: {choices}" if choices else "docs/config.md lists what each key takes"
        raise invalid(f"`{key}`: {problem}. {advice}") from None
    learn_secrets(config)
    config.sandbox_connect = [_service(entry) for entry in config.sandbox_connect]
    parse_duration(config.timeout)
    _check_guards(config)
    if config.decide.max_time is not None:
        parse_duration(config.decide.max_time, "decide.max_time")
    if not math.isfinite(config.goal_value or 0):
        raise invalid("`goal_value` is not a finite number. Correct or remove it")
    if any(not name or "=" in name for name in config.measure.env):
        raise invalid('`measure.env` has a name that no variable can have. Write it like {NAME = "value"}')
    taken = {CONFIG_FILE, LOG_FILE, LESSONS_FILE}
    for key in ("program", "results"):
        path = PurePosixPath(getattr(config, key))
        if path.is_absolute() or not path.name or {"..", ".git"} & set(path.parts) or str(path) in taken:
            raise invalid(f"`{key}` must name a file of its own inside the repository")
        taken.add(str(path))
        setattr(config, key, str(path))
    for key in ("scope", "frozen", "unfreeze", "carry"):
        patterns = [re.sub(r"^(!?)\./(?=.)", r"\1/", pattern) for pattern in getattr(config, key)]
        setattr(config, key, ["*" if pattern in (".", "./") else pattern for pattern in patterns])
        try:
            pathspec.GitIgnoreSpec.from_lines(patterns)
        except ValueError as error:
            raise invalid(f"`{key}`: {error}. Write a gitignore pattern") from None
    try:
        if config.measure.pattern and not re.compile(config.measure.pattern).groups:
            raise invalid("`measure.pattern` has no group. Put brackets around the number")
    except re.error as error:
        raise invalid(f"`measure.pattern`: {error}. Correct the regular expression") from None
    return config
