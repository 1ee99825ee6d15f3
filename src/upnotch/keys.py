"""The user's keys, which an agent needs and which nothing else may see."""

import os
import re

_NAME = re.compile(
    r"(^|_)(API)?(KEY|TOKEN|SECRET|CREDENTIALS)$|^AWS_(ACCESS_KEY_ID|BEARER_TOKEN)|^OPENCODE_CONFIG_CONTENT",
    re.IGNORECASE,
)
# Wider, since the project's code may need a variable such as DB_PASSWORD, whose value still belongs in no file.
_PRIVATE_NAME = re.compile("TOKEN|SECRET|PASSW|KEY|CREDENTIAL")
# Those of Anthropic, OpenAI, OpenRouter and Google, which an agent may also have read from a file.
_SHAPE = r"\bsk-[\w-]{32,}|\bAIza[\w-]{35}"
# Not a path, nor a word such as SORT_KEY may hold.
_SECRET = re.compile(r"(?!/)(?:.{20}|(?=.*[^A-Za-z_]).{8})")
HIDDEN = "[key hidden]"
# Where agents keep their logins, from the home folder; and the variables that move those.
_LOGINS = (
    *(".claude", ".claude.json", ".codex", ".gemini", ".config/opencode", ".local/share/opencode", ".aider"),
    *(".aider.conf.yml", ".config/mini-swe-agent", ".config/gcloud", ".aws", ".env", ".ray"),
)
_MOVED_BY = (
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "MSWEA_GLOBAL_CONFIG_DIR",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "RAY_AUTH_TOKEN_PATH",
)


def is_key(name: str) -> bool:
    return bool(_NAME.search(name))


def values() -> list[str]:
    found = (value for name, value in os.environ.items() if is_key(name))
    return sorted(filter(_SECRET.match, found), key=len, reverse=True)


def private_values() -> list[str]:
    """The keys, and what else in the environment may not be committed."""
    return values() + [value for name, value in os.environ.items() if _PRIVATE_NAME.search(name) and len(value) > 11]


def pattern() -> re.Pattern[str]:
    return re.compile("|".join([*map(re.escape, values()), _SHAPE]))


def hide(text: str) -> str:
    return pattern().sub(HIDDEN, text)


def places(repository: str) -> list[str]:
    """The files and folders on this machine that may hold keys."""
    every = [os.path.expanduser(f"~/{name}") for name in _LOGINS] + [os.environ.get(name, "") for name in _MOVED_BY]
    every += [f"{repository}/{name}" for name in (".env", ".aider.conf.yml")]
    return [os.path.realpath(path) for path in every if os.path.exists(path)]
