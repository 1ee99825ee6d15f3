"""Gives each tool that has to write to a cache a cache of upnotch's own. The user's caches are never changed.

Tools such as uv and Hugging Face's write below ~/.cache, which the sandbox hides or makes read-only. So a variable
points each tool at a folder of upnotch's. Where the project needs the user's downloads, that folder starts as a mirror
of their cache, made of links.
"""

import os
import re
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from upnotch.core.config import Config
from upnotch.core.secrets import names


class Cache(NamedTuple):
    """One tool's cache, and the variable that moves it."""

    variable: str
    # This is the name of its folder in ~/.cache.
    name: str
    # A regular expression. If it matches a project's code or commands, the project needs the downloads in the user's
    # cache.
    sign: str = ""
    # The tool writes lock files down to this depth, and only reads what lies deeper.
    depth: int = 0


_CACHES = (
    Cache("UV_CACHE_DIR", "uv", r"uvx |uv tool run|uv run .*--(with|script)|^# /// script", 4),
    Cache("HF_HOME", "huggingface", r"huggingface|transformers|from_pretrained|load_dataset|diffusers|timm", 5),
    Cache("TRITON_CACHE_DIR", "triton"),
    Cache("TORCHINDUCTOR_CACHE_DIR", "torchinductor"),
    Cache("TORCH_EXTENSIONS_DIR", "torch_extensions"),
    Cache("CUDA_CACHE_PATH", "cuda"),
    Cache("MPLCONFIGDIR", "matplotlib"),
)
# This matches any line that has the `sign` of some cache.
SIGNS = "|".join(cache.sign for cache in _CACHES if cache.sign)
# These keep the tools from waiting for a network that the sandbox does not have.
OFFLINE = {"UV_OFFLINE": "1", "HF_HUB_OFFLINE": "1"}
_LOCKS = re.compile(r"\.locks?$")


def _users_cache(cache: Cache) -> Path:
    """Return where the user's own cache of this tool is."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", cache.name)
    return Path(os.environ.get(cache.variable) or usual).expanduser()


def needed(text: str) -> list[Path]:
    """Return the user's caches whose downloads a project needs. `text` is its commands and lines of its code."""
    wanted = [_users_cache(cache) for cache in _CACHES if cache.sign and re.search(cache.sign, text, re.MULTILINE)]
    return list(filter(Path.is_dir, wanted))


def variables(folder: Path, config: Config, needed: Collection[str] | None) -> dict[str, str]:
    """Return the variables that point each tool at its cache in `folder`.

    `needed` has the private paths that the project may read. If the user's cache is among them or in `sandbox_read`,
    the new cache starts as a mirror of it.
    """
    # It is None for a run of an old release, which stored no such list. That run can read everything.
    needed = ["/"] if needed is None else needed
    readable = [Path(path).expanduser() for path in (*config.sandbox_read, *needed)]
    writable = [Path(path).expanduser() for path in config.sandbox_write]
    redirected = {}
    for cache in _CACHES:
        users = _users_cache(cache)
        ours = folder / cache.name
        # The tool is left alone if the config sets its variable, or lets it write to the user's cache.
        if cache.variable in config.measure.env or any(map(users.is_relative_to, writable)):
            continue
        if cache.sign and not ours.exists() and users.is_dir() and any(map(users.is_relative_to, readable)):
            draft = ours.with_suffix(".new")
            shutil.rmtree(draft, ignore_errors=True)
            _mirror(users, draft, cache.depth)
            draft.rename(ours)
        redirected[cache.variable] = str(ours)
    return redirected


def _mirror(source: Path, destination: Path, depth: int) -> None:
    """Mirror a cache: real folders for `depth` levels, in which a tool can take its locks, and links for the rest."""
    destination.mkdir(parents=True)
    for entry in source.iterdir():
        # Hugging Face keeps its login in the files `token` and `stored_tokens`.
        is_login = entry.is_file() and names.is_password(entry.name.removesuffix("s"))
        if is_login or _LOCKS.search(entry.name):
            continue
        # uv's archives hold whole unpacked packages, which it never changes.
        is_whole = depth == 1 or source.name.startswith("archive-v")
        if entry.is_dir() and not entry.is_symlink() and not is_whole:
            _mirror(entry, destination / entry.name, depth - 1)
        else:
            (destination / entry.name).symlink_to(entry)
