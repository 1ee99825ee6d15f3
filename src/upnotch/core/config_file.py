"""Reads upnotch.toml into one `Config` for each of its targets.

A target is one thing to optimise, with a `program` file of instructions for the agent and a `results` file of verdicts.
The keys at the top of the file are shared, and each `[targets.NAME]` table lays its own over them. `config_keys` checks
the keys, and `config_values` the values. Every mistake raises a `UsageError` that says how to mend it.
"""

import re
import tomllib
from pathlib import Path, PurePosixPath
from typing import Any

from msgspec.structs import replace

from upnotch.core import notify_key
from upnotch.core.config import CONFIG_FILE, DEFAULT_TARGET, Config, Target, config_error
from upnotch.core.config_keys import normalise
from upnotch.core.config_values import to_config
from upnotch.core.errors import UsageError

MAX_BYTES = 1_000_000
_TARGET_NAME = r"\w[\w .-]*"


def load(root: Path, target: str | None, usual: str = "") -> tuple[str, Config]:
    """Read the upnotch.toml in the folder `root`, and choose a target as `parse` does."""
    path = root / CONFIG_FILE
    if not path.is_file():
        raise UsageError(f"There is no {CONFIG_FILE} in {root}. Run `upnotch init` first, or switch to a run's branch.")
    with path.open("rb") as file:
        # One byte more is enough to tell that the file is too large.
        return parse(file.read(MAX_BYTES + 1), target, usual)


def parse(content: bytes, target: str | None = None, usual: str = "") -> tuple[str, Config]:
    """Return the name of the chosen target (empty where the file has none) and its config.

    `target` is the name that the user gave. Without it, the choice is the file's only target, or else the target named
    `usual`, or else the target named "default".
    """
    configs = parse_all(content)
    name = target or _implied_target(list(configs), usual)
    if name is not None and name in configs:
        return name, configs[name]
    problem = f"there is no target {name!r}" if name else "there are several targets"
    advice = "Leave out --target" if "" in configs else f"Pass --target with one of: {', '.join(configs)}"
    raise config_error(f"{problem}. {advice}")


def parse_all(content: bytes) -> dict[str, Config]:
    """Return the config of each target by its name. A file with no targets has one config, with an empty name."""
    shared = normalise(_decode(content))
    # This key is no part of a config. It is only checked here, and its secrets are noted.
    notify_command(content)
    shared.pop(notify_key.KEY, None)
    targets = shared.pop("targets", {})
    if not isinstance(targets, dict) or not all(isinstance(own, dict) for own in targets.values()):
        raise config_error("write each target as a table, [targets.NAME]")
    if not targets:
        return {"": to_config(shared)}
    configs = {name: to_config(_target_table(name, shared, normalise(own))) for name, own in targets.items()}
    return _with_files_of_all_targets(configs)


def notify_command(content: bytes) -> str:
    """Return the command that gets a run's notices, if there is one. Other keys are not checked."""
    if notify_key.KEY.encode() not in content.lower():
        return ""
    command = next((value for key, value in _decode(content).items() if key.lower() == notify_key.KEY), "")
    if not isinstance(command, str) or "\0" in command:
        raise config_error(f"`{notify_key.KEY}` has to be one shell line. Write it as a string in quotes")
    notify_key.learn_secrets(command)
    return command


def _implied_target(names: list[str], usual: str) -> str | None:
    """Return the target to use where the user has named none, or None if the choice is not clear."""
    if len(names) == 1:
        return names[0]
    for name in (usual, DEFAULT_TARGET):
        if name in names:
            return name
    return None


def _decode(content: bytes) -> dict[str, Any]:
    if len(content) > MAX_BYTES:
        raise config_error("the file is over 1 MB. Use patterns in place of long lists")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise config_error(f"byte {error.start} is not UTF-8. Save the file as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise config_error(f"{error}. Correct that line") from None


def _target_table(name: str, shared: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """Lay a target's own keys over the shared ones. By default its results go to a file such as results-NAME.tsv."""
    if not re.fullmatch(_TARGET_NAME, name):
        raise config_error(f"{name!r} cannot name a target. Use letters, digits, dots and dashes")
    if "targets" in own:
        raise config_error(f"the target {name} cannot hold targets. Write each as [targets.NAME]")
    if notify_key.KEY in own:
        raise config_error(f"`{notify_key.KEY}` holds for all targets. Move it to the top of the file")
    results = shared.get("results", "results.tsv")
    # A value that names no file is left as it is, for `to_config` to refuse.
    if isinstance(results, str):
        path = PurePosixPath(results)
        if path.name not in ("", ".."):
            results = str(path.with_stem(f"{path.stem}-{name}"))
    return dict(_merge(shared | {"results": results}, own))


def _merge(below: Any, above: Any) -> Any:
    """Merge two tables key by key. If either value is not a table, `above` wins."""
    if not (isinstance(below, dict) and isinstance(above, dict)):
        return above
    return below | {key: _merge(below.get(key), value) for key, value in above.items()}


def _with_files_of_all_targets(configs: dict[str, Config]) -> dict[str, Config]:
    """Tell each config the files of every target, and refuse a results file that would overwrite another of them."""
    if len({config.results for config in configs.values()}) < len(configs):
        raise config_error("each target needs a results file of its own. Give them different `results`")
    files = {name: Target(config.program, config.results) for name, config in configs.items()}
    complete = {name: replace(config, targets=files) for name, config in configs.items()}
    for name, config in complete.items():
        if config.results in config.all_instructions:
            raise config_error(f"the results of {name} would overwrite {config.results}. Set another `results`")
    return complete
