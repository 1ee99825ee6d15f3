"""Tells by its name whether a variable or a file holds a secret, and knows where tools keep their logins."""

import os
import re

# The variables that an agent needs, and that project code gets only through `pass_env`.
_KEY = re.compile(
    r"(^|_)(API)?(KEY|TOKEN|SECRET|CREDENTIALS)$|^AWS_(ACCESS_KEY_ID|BEARER_TOKEN)|^OPENCODE_CONFIG_CONTENT",
    re.IGNORECASE,
)
# These are matched against a name in capitals, with an underscore between its words.
_PASSWORD = re.compile(
    r"PASSW(OR)?D|PASSPHRASE|SECRET|CREDENTIAL|(API|ACCESS|PRIVATE)_?KEY|TOKEN(?![A-Z])|(^|_)(PASS|PW|PAT)(_|\d|$)|_PWD"
)
_PERHAPS_SECRET = re.compile(r"KEYS?(?![A-Z])|(^|_)(AUTH|AUTHORIZATION|BEARER|COOKIE|SALT|PEPPER|WEBHOOK|JWT|SIG)(_|$)")
_ABOUT_A_SECRET = re.compile(
    r"_(FILE|PATH|DIR|SOCK|NAME|TYPE|METHOD|MODE|MODEL|BACKEND|PROVIDER|ALGORITHM|HOST|USER|USERNAME|DOMAIN)$"
    r"|(SORT|PRIMARY|FOREIGN|PARTITION|ROUTING|CACHE|METRIC|PUBLIC)_KEY$"
)
_SECRET_FILE = re.compile(
    r"\.env([._-].+)?|.+\.env|\.envrc|\.netrc|\.pgpass|\.pypirc|\.git-credentials|id_(rsa|dsa|ecdsa|ed25519)"
)
_TEMPLATE = re.compile(r"example|sample|template|\.dist$|\.(py|js|ts|md)$")

# From the home folder. Their values are hidden wherever they turn up.
LOGIN_FILES = (
    *(".netrc", ".git-credentials", ".config/git/credentials", ".npmrc", ".yarnrc.yml", ".pypirc", ".pgpass"),
    *(".my.cnf", ".aws/credentials", ".kube/config", ".config/gh/hosts.yml", ".docker/config.json", ".vault-token"),
    *(".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".kaggle/kaggle.json", ".m2/settings.xml"),
    *(".cache/huggingface/token", ".cache/huggingface/stored_tokens", ".gradle/gradle.properties", ".aider.conf.yml"),
    *(".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json", ".gemini/.env"),
    *(".local/share/opencode/auth.json", ".config/mini-swe-agent/.env"),
    *(".config/gcloud/application_default_credentials.json", ".ssh/id_rsa", ".ssh/id_ecdsa", ".ssh/id_ed25519"),
)
_LOGIN_PLACES = (
    *(".ssh", ".gnupg", ".password-store", ".local/share/keyrings", ".aws", ".azure", ".kube", ".docker", ".ray"),
    *(".config/gcloud", ".config/gh", ".mozilla", ".config/google-chrome", ".config/chromium", ".terraform.d"),
    *(".claude", ".claude.json", ".codex", ".gemini", ".config/opencode", ".local/share/opencode", ".aider"),
    *(".config/mini-swe-agent", ".bash_history", ".zsh_history"),
)
_MOVED_BY = (
    *("CLAUDE_CONFIG_DIR", "CODEX_HOME", "MSWEA_GLOBAL_CONFIG_DIR", "GOOGLE_APPLICATION_CREDENTIALS", "GNUPGHOME"),
    *("RAY_AUTH_TOKEN_PATH", "KUBECONFIG", "DOCKER_CONFIG", "GH_CONFIG_DIR", "AWS_SHARED_CREDENTIALS_FILE", "NETRC"),
    *("PGPASSFILE", "HF_TOKEN_PATH", "XAUTHORITY"),
)


def is_key(name: str) -> bool:
    return bool(_KEY.search(name))


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[-.]", "_", name).upper()


def is_secret(name: str) -> bool:
    """Whether a variable or a setting of this name may hold a secret."""
    words = _words(name)
    return bool(_PASSWORD.search(words) or _PERHAPS_SECRET.search(words)) and not _ABOUT_A_SECRET.search(words)


def is_password(name: str) -> bool:
    """Whether its value is a secret even if that is a plain word. The value of LOOKUP_KEY is not."""
    return is_secret(name) and bool(_PASSWORD.search(_words(name)))


def is_secret_file(path: str) -> bool:
    """Whether a file of this name holds secrets as a rule, as `.env` does and `.env.example` does not."""
    name = os.path.basename(path).lower()
    return bool(_SECRET_FILE.fullmatch(name)) and not _TEMPLATE.search(name)


def secret_files(folder: str) -> list[str]:
    """Return the secret files at the top of a folder. A virtual environment named `.env` is none."""
    try:
        with os.scandir(folder) as entries:
            return [entry.path for entry in entries if is_secret_file(entry.name) and entry.is_file()]
    except OSError:
        return []


def login_places(home: str) -> list[str]:
    """Return the files and folders in which tools may keep this user's logins."""
    moved = [os.environ[name] for name in _MOVED_BY if os.environ.get(name)]
    return [*(os.path.join(home, name) for name in (*LOGIN_FILES, *_LOGIN_PLACES)), *moved, *secret_files(home)]
