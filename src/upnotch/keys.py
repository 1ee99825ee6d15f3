"""The user's keys, which an agent needs and which nothing else may see."""

import os
import re
from collections.abc import Mapping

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


_SECRET_FILE = re.compile(
    r"\.env(\..+)?|.+\.env|\.envrc|\.netrc|\.pgpass|\.pypirc|\.git-credentials|id_(rsa|ecdsa|ed25519)"
)
_TEMPLATE = re.compile(r"example|sample|template|\.dist$")
_learned: list[tuple[str, str]] = []
_repositories: list[str] = []


def is_key(name: str) -> bool:
    return bool(_NAME.search(name))


def is_secret_file(path: str) -> bool:
    """Whether a file of this name holds secrets as a rule, as `.env` does and `.env.example` does not."""
    name = os.path.basename(path).lower()
    return bool(_SECRET_FILE.fullmatch(name)) and not _TEMPLATE.search(name)


def learn(variables: Mapping[str, object]) -> None:
    """From now on, hide the secrets among these variables too."""
    _learned.extend((name, str(value)) for name, value in variables.items())


def learn_repository(root: str) -> None:
    """From now on, hide the secrets in this repository's dotenv files too."""
    _repositories.append(root)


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
