"""Starts the parts of the watching probe, and gives them what they share: settings, import hooks and a way to report.

The *work* is the code that a candidate may edit, and any that is made during the run. The project's other code is
*frozen*. All the rest belongs to a *library*.
"""

from __future__ import annotations

import _io
import builtins
import marshal
import os
import sys

# Importing `typing` would cost every process some milliseconds.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any, Callable

WORK = "work"
FROZEN = "frozen"
LIBRARY = "library"

_INFINITY = float("inf")
_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(ord(" ")), ord('"'), ord("\\"))}
# The project may replace these later.
_open, _write, _close, _getpid = os.open, os.write, os.close, os.getpid


class Host:
    """What a part is given as it starts."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.checkout: str = settings["checkout"]
        # This is the run's UPNOTCH_SEED.
        self.seed: int = settings["seed"]
        self.events_file: str = settings["events"]
        self.tmp: str = settings["tmp"]
        self.frozen = frozenset(settings["frozen"])
        self._roles: dict[str, str] = {}
        self._imports = _ImportHook()

    def report(self, part: str, **fields: object) -> None:
        """Send an event to upnotch at once, so that it outlives any end of the process. The fields are plain data."""
        line = _as_json({"part": part, "pid": _getpid(), **fields}) + "\n"
        try:
            # The file is opened each time, since the project may close descriptors that it does not know.
            descriptor = _open(self.events_file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            try:
                _write(descriptor, line.encode("utf-8", "replace"))
            finally:
                _close(descriptor)
        except OSError:
            pass

    def relative(self, filename: str) -> str:
        """Return a file's path inside the checkout, or "" for one outside it."""
        path = os.path.realpath(filename)
        return path[len(self.checkout) + 1 :] if path.startswith(self.checkout + "/") else ""

    def role(self, filename: str) -> str:
        """Return `WORK`, `FROZEN` or `LIBRARY` for a code object's `co_filename`. It is quick after the first time."""
        if filename not in self._roles:
            self._roles[filename] = self._find_role(filename)
        return self._roles[filename]

    def _find_role(self, filename: str) -> str:
        if filename.startswith("<") or "/site-packages/" in filename:
            return LIBRARY
        if path := self.relative(filename):
            return FROZEN if path in self.frozen else WORK
        return WORK if os.path.realpath(filename).startswith(self.tmp + "/") else LIBRARY

    def after_import(self, name: str, callback: Callable[[ModuleType], None]) -> None:
        """Call `callback` with the module of this name once it has run, and before its importer gets it."""
        if name in sys.modules:
            callback(sys.modules[name])
        self._imports.add(lambda spec: spec.name == name, callback, name)

    def after_frozen_import(self, callback: Callable[[ModuleType], None]) -> None:
        """Do the same for each of the project's frozen modules. The main script is not imported, and so is left out."""
        stems = [path[: -len(".py")].removesuffix("/__init__").rpartition("/")[2] for path in self.frozen]
        self._imports.add(lambda spec: spec.has_location and self.role(spec.origin) == FROZEN, callback, *stems)


class _ImportHook:
    """A finder on `sys.meta_path`. It lets the others find a module, and has callbacks run after that has loaded."""

    def __init__(self) -> None:
        self._callbacks: list[tuple[Callable[[Any], bool], Callable[[ModuleType], None]]] = []
        # Only a module whose name ends in one of these is looked at, so that other imports cost nothing.
        self._last_names: set[str] = set()
        self._finding: set[str] = set()

    def add(self, applies: Callable[[Any], bool], callback: Callable[[ModuleType], None], *names: str) -> None:
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        self._callbacks.append((applies, callback))
        self._last_names.update(name.rpartition(".")[2] for name in names)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name.rpartition(".")[2] not in self._last_names or name in self._finding:
            return None
        self._finding.add(name)
        try:
            found = (finder.find_spec(name, path, target) for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec: Any = next(filter(None, found), None)
        finally:
            self._finding.discard(name)
        callbacks = [callback for applies, callback in self._callbacks if spec and applies(spec)]
        if callbacks and hasattr(spec.loader, "exec_module"):
            spec.loader = _CallingLoader(spec.loader, callbacks)
        return spec


class _CallingLoader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, loader: Any, callbacks: list[Callable[[ModuleType], None]]) -> None:
        self._loader = loader
        self._callbacks = callbacks

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for callback in self._callbacks:
            callback(module)


def _as_json(value: object) -> str:
    """Encode plain data. Importing `json` would take longer than all the rest. NaN and infinity become null."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{_as_json(str(key))}:{_as_json(item)}" for key, item in value.items()) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ",".join(map(_as_json, value)) + "]"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return int.__repr__(value)
    if isinstance(value, float):
        return float.__repr__(value) if -_INFINITY < value < _INFINITY else "null"
    return "null" if value is None else '"' + str(value).translate(_ESCAPES) + '"'


def start() -> None:
    """Start the parts that the settings name. A process that has no settings is left alone."""
    try:
        with _io.FileIO(os.environ["UPNOTCH_WATCH"]) as file:
            settings = marshal.loads(file.readall())
    except (KeyError, OSError):
        return
    # Python sets this a moment later, and some of the standard modules need it to load.
    builtins.open = _io.open
    host = Host(settings)
    host.report("probe")
    for name, own_settings in settings["parts"].items():
        __import__(__name__.replace(".host", f".{name}"), fromlist=["start"]).start(host, own_settings)
