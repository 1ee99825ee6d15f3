"""Tells by its name whether a variable or a file holds a secret, and knows where tools keep their logins."""

import os
import re

# The variables with a coding agent's API keys. The project's tests and benchmarks get one only if the config's
# `pass_env` lists it.
_KEY = re.compile(
    r"(^|_)(API)?(KEY|TOKEN|SECRET|CREDENTIALS)$|^AWS_(ACCESS_KEY_ID|BEARER_TOKEN)|^OPENCODE_CONFIG_CONTENT",
    re.IGNORECASE,
)

# The next three are matched against a name in capitals, with an underscore between its words.
# These names surely stand for a secret, such as DB_PASSWORD or GITHUB_PAT.
_PASSWORD = re.compile(
    r"PASSW(OR)?D|PASSPHRASE|SECRET|CREDENTIAL|(API|ACCESS|PRIVATE)_?KEY|TOKEN(?![A-Z])|(^|_)(PASS|PW|PAT)(_|\d|$)|_PWD"
)
# These may stand for one, such as LOOKUP_KEY or AUTH_HEADER.
_PERHAPS_SECRET = re.compile(r"KEYS?(?![A-Z])|(^|_)(AUTH|AUTHORIZATION|BEARER|COOKIE|SALT|PEPPER|WEBHOOK|JWT|SIG)(_|$)")
# These only describe a secret, as TOKEN_FILE does, or mean another sort of key, as SORT_KEY does.
_ABOUT_A_SECRET = re.compile(
    r"_(FILE|PATH|DIR|SOCK|NAME|TYPE|METHOD|MODE|MODEL|BACKEND|PROVIDER|ALGORITHM|HOST|USER|USERNAME|DOMAIN)$"
    r"|(SORT|PRIMARY|FOREIGN|PARTITION|ROUTING|CACHE|METRIC|PUBLIC)_KEY$"
)

# The names of files that hold secrets, such as .env.local, prod.env or id_rsa.
_SECRET_FILE = re.compile(
    r"\.env([._-].+)?|.+\.env|\.envrc|\.netrc|\.pgpass|\.pypirc|\.git-credentials|id_(rsa|dsa|ecdsa|ed25519)"
)
# Templates and source files that only look like those, such as .env.example.
_TEMPLATE_OR_SOURCE = re.compile(r"example|sample|template|\.dist$|\.(py|js|ts|md)$")

# The files in which tools keep logins, from the home folder. Their values are hidden wherever they turn up.
LOGIN_FILES = (
    *(".netrc", ".git-credentials", ".config/git/credentials", ".npmrc", ".yarnrc.yml", ".pypirc", ".pgpass"),
    *(".my.cnf", ".aws/credentials", ".kube/config", ".config/gh/hosts.yml", ".docker/config.json", ".vault-token"),
    *(".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".kaggle/kaggle.json", ".m2/settings.xml"),
    *(".cache/huggingface/token", ".cache/huggingface/stored_tokens", ".gradle/gradle.properties", ".aider.conf.yml"),
    *(".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json", ".gemini/.env"),
    *(".local/share/opencode/auth.json", ".config/mini-swe-agent/.env"),
    *(".config/gcloud/application_default_credentials.json", ".ssh/id_rsa", ".ssh/id_ecdsa", ".ssh/id_ed25519"),
)
# Further files and folders in the home folder that may hold logins. They are not searched for values.
_LOGIN_PLACES = (
    *(".ssh", ".gnupg", ".password-store", ".local/share/keyrings", ".aws", ".azure", ".kube", ".docker", ".ray"),
    *(".config/gcloud", ".config/gh", ".mozilla", ".config/google-chrome", ".config/chromium", ".terraform.d"),
    *(".claude", ".claude.json", ".codex", ".gemini", ".config/opencode", ".local/share/opencode", ".aider"),
    *(".config/mini-swe-agent", ".bash_history", ".zsh_history"),
)
# Each of these variables moves a tool's logins to the path that it holds.
_LOGIN_PATH_VARIABLES = (
    *("CLAUDE_CONFIG_DIR", "CODEX_HOME", "MSWEA_GLOBAL_CONFIG_DIR", "GOOGLE_APPLICATION_CREDENTIALS", "GNUPGHOME"),
    *("RAY_AUTH_TOKEN_PATH", "KUBECONFIG", "DOCKER_CONFIG", "GH_CONFIG_DIR", "AWS_SHARED_CREDENTIALS_FILE", "NETRC"),
    *("PGPASSFILE", "HF_TOKEN_PATH", "XAUTHORITY"),
)


def is_key(name: str) -> bool:
    """Whether this variable holds a key of the sort that agents need, and that is kept from project code."""
    return bool(_KEY.search(name))


def _in_capitals(name: str) -> str:
    """Spell `apiKey`, `api-key` and `api.key` alike, as `API_KEY`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[-.]", "_", name).upper()


def is_secret(name: str) -> bool:
    """Whether a variable or a setting of this name may hold a secret."""
    words = _in_capitals(name)
    return bool(_PASSWORD.search(words) or _PERHAPS_SECRET.search(words)) and not _ABOUT_A_SECRET.search(words)


def is_password(name: str) -> bool:
    """Whether a value of this name is a secret even if it is a plain word. The value of LOOKUP_KEY is not."""
    return is_secret(name) and bool(_PASSWORD.search(_in_capitals(name)))


def is_secret_file(path: str) -> bool:
    """Whether a file of this name holds secrets as a rule, as `.env` does and `.env.example` does not."""
    name = os.path.basename(path).lower()
    return bool(_SECRET_FILE.fullmatch(name)) and not _TEMPLATE_OR_SOURCE.search(name)


def secret_files(folder: str) -> list[str]:
    """Return the secret files at the top of a folder. A virtual environment named `.env` is none."""
    try:
        with os.scandir(folder) as entries:
            return [entry.path for entry in entries if is_secret_file(entry.name) and entry.is_file()]
    except OSError:
        return []


def login_places(home: str) -> list[str]:
    """Return the files and folders in which tools may keep this user's logins."""
    moved = [os.environ[name] for name in _LOGIN_PATH_VARIABLES if os.environ.get(name)]
    usual = [os.path.join(home, name) for name in (*LOGIN_FILES, *_LOGIN_PLACES)]
    return [*usual, *moved, *secret_files(home)]
