"""The secrets that this process knows of: those of its environment, of the user's logins, and any that it is told of.

The sources are read when a text is first hidden, and again after each call that names a further source.
"""

import functools
import os
from collections.abc import Iterable, Mapping

from upnotch.core.secrets import names
from upnotch.core.secrets.finding import Secrets
from upnotch.core.secrets.hiding import Hider

# The sources of secrets that the `learn` functions have added.
_variables: set[tuple[str, str]] = set()
_files: set[str] = set()
_repositories: set[str] = set()
# A secret that has been changed or deleted may still be in a log, so none is ever forgotten.
_secrets = Secrets()


def learn(variables: Mapping[str, object]) -> None:
    """From now on, hide the secrets among these variables too."""
    _variables.update((name, str(value)) for name, value in variables.items())
    _hider.cache_clear()


def learn_files(paths: Iterable[str]) -> None:
    """From now on, hide the secrets in these files too. The files that are known already are read again."""
    _files.update(paths)
    _hider.cache_clear()


def learn_repository(root: str) -> None:
    """From now on, hide the secrets in this repository's dotenv files too."""
    _repositories.add(root)
    _hider.cache_clear()


def values() -> list[str]:
    """Return the values that are secrets wherever they stand, the longest first."""
    _hider()  # This reads any source that is new.
    return sorted(_secrets.anywhere, key=len, reverse=True)


def hide(text: str) -> str:
    """Return the text with a placeholder for every secret in it."""
    return _hider().hide(text)


@functools.cache
def _hider() -> Hider:
    """Read every source, and return a hider of all the secrets that were ever found."""
    for name, value in [*os.environ.items(), *_variables]:
        _secrets.add_variable(name, value)
    home = os.path.expanduser("~")
    logins = [os.path.join(home, name) for name in names.LOGIN_FILES] + names.secret_files(home)
    dotenv_files = [path for root in _repositories for path in _dotenv_files(root)]
    for path in [*logins, *_files, *dotenv_files]:
        _secrets.add_file(path)
    return Hider(_secrets)


def _dotenv_files(root: str) -> list[str]:
    """Return the paths at which a repository may keep secrets, at its root and one folder down."""
    folders = [os.path.join(root, name) for name in os.listdir(root)] if os.path.isdir(root) else []
    # A folder below the root may hold a million files, so there only the usual names are looked for.
    return names.secret_files(root) + [f"{folder}/{name}" for folder in folders for name in (".env", ".env.local")]
