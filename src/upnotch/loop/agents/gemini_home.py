"""A home folder for one turn of Gemini CLI, which is the user's but for a few more settings.

Gemini CLI takes an MCP server from a settings file only. The user's file must stay as it is, the project's would become
part of the agent's change, and a system file counts only if root owns it. So the turn gets a folder of links to all
that the user has, with a settings file of its own.
"""

import json
import os
import re
from pathlib import Path

from upnotch.core.home import AGENT_FOLDER
from upnotch.loop.agents import accounts, exec_tool
from upnotch.loop.agents.base import Turn, UnusableError
from upnotch.loop.agents.program import JsonObject

HOME_VARIABLE = "GEMINI_CLI_HOME"
_SETTINGS = Path(".gemini/settings.json")
# These are the other things that it looks for in its home.
_BESIDE_ITS_FOLDER = (".env", ".agents")
# Its settings are JSON with comments. A string is matched as well, so that the "//" of a URL starts no comment.
_STRING_OR_COMMENT = re.compile(r'(?P<string>"(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


def make(turn: Turn) -> Path:
    """Make the folder in the turn's scratch folder, and return it."""
    users = Path(turn.env.get(HOME_VARIABLE) or turn.env.get("HOME") or Path.home())
    home = turn.scratch / "home"
    (home / _SETTINGS.parent).mkdir(mode=0o700, parents=True)
    for path in (*(users / _SETTINGS.parent).glob("*"), *(users / name for name in _BESIDE_ITS_FOLDER)):
        if path.exists() and path != users / _SETTINGS:
            (home / path.relative_to(users)).symlink_to(path.absolute())
    settings = _read_settings(users / _SETTINGS)
    _show_agent_folder(settings, turn)
    if turn.may_exec:
        _add_exec_server(settings, turn)
    (home / _SETTINGS).write_text(json.dumps(settings))
    return home


def _read_settings(file: Path) -> JsonObject:
    text = _STRING_OR_COMMENT.sub(lambda match: match["string"] or "", accounts.read_settings(file))
    try:
        settings = json.loads(text.strip() or "{}")
    except ValueError as error:
        raise UnusableError(f"Gemini CLI's settings in {file} are not JSON: {error}. Correct the file.") from None
    if not isinstance(settings, dict):
        raise UnusableError(f"Gemini CLI's settings in {file} are not a JSON object. Correct the file.")
    return settings


def _show_agent_folder(settings: JsonObject, turn: Turn) -> None:
    """Let it read the history and the notes. It refuses to read what the project's ignore files match."""
    exceptions = turn.scratch / "ignore"
    exceptions.write_text(f"!/{AGENT_FOLDER}/\n!/{AGENT_FOLDER}/**\n")
    filtering = settings.setdefault("context", {}).setdefault("fileFiltering", {})
    # It takes each path as relative to the workspace, and the first file wins over the others.
    path = os.path.relpath(exceptions.resolve(), turn.workspace.resolve())
    filtering["customIgnoreFilePaths"] = [path, *filtering.get("customIgnoreFilePaths", [])]


def _add_exec_server(settings: JsonObject, turn: Turn) -> None:
    command, *args = exec_tool.server_argv(turn)
    server = {"command": command, "args": args, "timeout": exec_tool.WAIT_MILLISECONDS}
    settings.setdefault("mcpServers", {})[exec_tool.SERVER_NAME] = server
