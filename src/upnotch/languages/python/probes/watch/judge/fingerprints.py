"""Describes what a frozen module holds, so that a change shows.

A *fingerprint* is compared within one process. A *meaning* says what a name such as `math.log` stands for, in words
that are the same in every run. So it also shows a patch that was made before the module loaded.
"""

from __future__ import annotations

import builtins
import functools
import sys
from types import FunctionType, ModuleType

from ..host import FROZEN, TYPE_CHECKING, WORK, Host
from .calls import is_array, unwrapped

if TYPE_CHECKING:
    from typing import Any

# Of a longer container, this many items are looked at. Each level further in gets a share of that.
_MOST_ITEMS = 4096
_DEEPEST = 4
# A dict up to this size has a fingerprint for each key, since it may hold the training data beside the judge's.
_MOST_NAMED_KEYS = 16
_PLAIN = (bool, int, float, complex, str, bytes, type(None))
_MISSING = object()
# What is printed is followed where it is written.
_FREE_BUILTINS = ("print",)
_TENSOR = "torch.Tensor"


def fingerprints(host: Host, namespace: dict[str, Any]) -> dict[str, object]:
    """Return a fingerprint for each of a module's names, for its classes' members and for its small dicts' items."""
    found: dict[str, object] = {}
    for name, value in list(namespace.items()):
        if name.startswith("__") or _is_proxy(value):
            continue
        if type(value) is dict and 0 < len(value) <= _MOST_NAMED_KEYS:
            found.update({f"{name}[{key!r}]": _fingerprint(host, item) for key, item in value.items()})
            found[name] = len(value)
        elif isinstance(value, type) and value.__module__ == namespace["__name__"]:
            members = {key: item for key, item in vars(value).items() if callable(item) or not key.startswith("_")}
            found.update({f"{name}.{key}": _fingerprint(host, item) for key, item in members.items()})
            found[name] = id(value)
        else:
            found[name] = _fingerprint(host, value)
    return found


def _is_proxy(value: object) -> bool:
    """Whether this object passes for one of another class. Looking at it could set that one up, or fail."""
    return any("__class__" in vars(base) for base in type(value).__mro__[:-1])


def _fingerprint(host: Host, value: Any, items: int = _MOST_ITEMS, depth: int = 0) -> object:
    if type(value) in _PLAIN:
        # NaN does not equal itself.
        return value if value == value else "nan"
    if type(value) in (staticmethod, classmethod):
        value = value.__func__
    function = unwrapped(value)
    if type(function) is FunctionType:
        defaults = (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
        return _is_works(host, value), id(function.__code__), [item for item in defaults if type(item) in _PLAIN]
    if is_array(value) and hasattr(value, "shape") and not isinstance(value, type):
        return _array_fingerprint(value, items)
    if type(value).__name__ in ("SimpleNamespace", "Namespace") or _role_of_home(host, type(value)) == FROZEN:
        value = getattr(value, "__dict__", value)
    if depth == _DEEPEST or not isinstance(value, (list, tuple, dict, set, bytearray)):
        return id(value)
    contents = value if isinstance(value, (list, tuple)) else list(value.items() if isinstance(value, dict) else value)
    sample = contents[:: len(contents) // items + 1]
    share = max(items // (len(sample) or 1), _DEEPEST)
    return len(contents), [_fingerprint(host, item, share, depth + 1) for item in sample]


def _array_fingerprint(array: Any, items: int) -> object:
    try:
        rows = array.iloc if hasattr(array, "iloc") else array
        sample = rows[:: array.shape[0] // items + 1] if array.shape else array
        flat = (sample.to_numpy() if hasattr(sample, "iloc") else sample).reshape(-1)
        return tuple(array.shape), repr(flat[:: len(flat) // items + 1].tolist())
    except Exception:
        # A sparse array, for one, cannot be read like this.
        return id(array)


def borrowed_names(path: str) -> list[str]:
    """Return what a source file uses and does not compute: built-ins, its own functions, and what it imports.

    An imported name comes with its module in front, as "math:log", so that one of the work's can be left out.
    """
    import ast

    with open(path, "rb") as file:
        tree = ast.parse(file.read())
    origins = {node.name: "" for node in tree.body if isinstance(node, (ast.FunctionDef, ast.ClassDef))}
    used, methods = set(), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            origins.update({alias.asname or alias.name.partition(".")[0]: alias.name for alias in node.names})
        elif isinstance(node, ast.ImportFrom):
            origins.update({alias.asname or alias.name: "." * node.level + (node.module or "") for alias in node.names})
        elif isinstance(node, (ast.Name, ast.Attribute)) and isinstance(node.ctx, ast.Load):
            attributes: list[str] = []
            root: ast.expr = node
            while isinstance(root, ast.Attribute):
                attributes.insert(0, root.attr)
                root = root.value
            methods.update(attributes)
            if isinstance(root, ast.Name):
                used.add((root.id, *attributes))
    stored = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    origins.update({name: "" for name in vars(builtins) if name not in (*origins, *_FREE_BUILTINS)})
    names = [f"{origins[chain[0]]}:{'.'.join(chain)}" for chain in used if chain[0] in origins.keys() - stored]
    return sorted([*names, *(f"{_TENSOR}:{method}" for method in methods)])


def describe(host: Host, namespace: dict[str, Any], borrowed: str) -> str:
    """Return the meaning of one of `borrowed_names`, or "" if it has none that has to stay."""
    origin, _, dotted = borrowed.partition(":")
    first, *attributes = dotted.split(".")
    if origin == _TENSOR:
        value = getattr(getattr(sys.modules.get("torch"), "Tensor", None), first, _MISSING)
        return _meaning(host, value) if "torch" in sys.modules and callable(value) else ""
    if origin.startswith("."):
        from importlib.util import resolve_name

        origin = resolve_name(origin, namespace.get("__package__"))
    if origin and _is_works(host, sys.modules.get(origin)):
        # The watcher knows whether this module was the work's at the baseline too.
        return "the work's module"
    value = namespace.get(first, vars(builtins).get(first, _MISSING))
    for attribute in attributes:
        if _is_works(host, value):
            break
        # What any other object holds is its state, and may change.
        value = getattr(value, attribute, _MISSING) if isinstance(value, (ModuleType, type)) else _MISSING
    is_constant = origin == "math" and isinstance(value, float)
    if is_constant or isinstance(value, ModuleType) or callable(value):
        return repr(value) if is_constant else _meaning(host, value)
    return ""


def _meaning(host: Host, value: Any) -> str:
    if _is_works(host, value):
        return "the work's module" if isinstance(value, ModuleType) else "the work's code"
    name = getattr(value, "__name__", None)
    return name if isinstance(name, str) else f"a {type(value).__name__}"


def _is_works(host: Host, value: Any) -> bool:
    """Whether this module, class or function is the work's, or wraps something that is."""
    if isinstance(value, ModuleType):
        return host.role(getattr(value, "__file__", None) or "<none>") == WORK
    if isinstance(value, functools.partial):
        return _is_works(host, value.func)
    value = getattr(value, "__func__", value) if type(value).__name__ == "method" else value
    if type(value) is not FunctionType:
        # A compiled or a cached function is of a library's class, and still names its own module.
        return WORK in (_role_of_home(host, value), _role_of_home(host, type(value)))
    # Code that was made from a text belongs to the file whose globals it has.
    filename = value.__code__.co_filename
    filename = value.__globals__.get("__file__") or filename if filename.startswith("<") else filename
    return host.role(filename) == WORK or (hasattr(value, "__wrapped__") and _is_works(host, value.__wrapped__))


def _role_of_home(host: Host, value: Any) -> str:
    """Return the role of the module in which a class or a function was defined."""
    home = sys.modules.get(str(getattr(value, "__module__", "")))
    return host.role(getattr(home, "__file__", None) or "<none>")
