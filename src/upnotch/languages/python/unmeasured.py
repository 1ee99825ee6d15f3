"""Tells whether all of a change lies inside functions that no benchmark enters.

A side is a checkout. The parent is the commit that the candidate has to beat. If the benchmarks enter none of the
changed functions in the parent, they run the very same code in the candidate. So one trace serves them all.
"""

import ast
import os
from collections import Counter
from typing import NamedTuple

from upnotch.core.errors import ReasonError
from upnotch.core.home import replace_file
from upnotch.execution.side import Side
from upnotch.languages.python import visits
from upnotch.languages.python.probes import entries
from upnotch.measure.worker import Worker

_FUNCTION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef)
# Tracing makes a call several times slower, so benchmarks that take longer than this in all are not traced.
_LONGEST_TRACED_NS = 3e9
_FILE_NAME = "entered.txt"


class _Function(NamedTuple):
    # The line by which the interpreter knows it, which is that of its first decorator.
    line: int
    # Its syntax tree as text, less its docstring and the insides of the functions in it.
    code: str


def functions(parent: Side, parent_tree: str, candidate_tree: str) -> list[str]:
    """Return the names of the changed functions, if nothing else has changed and no benchmark enters any of them."""
    git = parent.context.source
    names_by_place: dict[str, str] = {}
    for path, change in git.changes(parent_tree, candidate_tree).items():
        changed = changed_functions(git.text(change.before), git.text(change.after)) if path.endswith(".py") else None
        if changed is None:
            return []
        names_by_place |= {f"{path}:{line}": name for name, line in changed.items()}
    is_traceable = not parent.facts.natives and sum(parent.facts.survey.values.values()) < _LONGEST_TRACED_NS
    if not (names_by_place and is_traceable):
        return []
    entered = _entered(parent, parent_tree)
    if not entered or entries.UNSEEN in entered or not entered.isdisjoint(names_by_place):
        return []
    return list(names_by_place.values())


def changed_functions(old_source: str, new_source: str) -> dict[str, int] | None:
    """Return the old line of each changed function by its name, or None if code outside functions has changed too."""
    try:
        old_module, new_module = (ast.parse(source.removeprefix("\ufeff")) for source in (old_source, new_source))
    # The project's Python may be newer than upnotch's.
    except (SyntaxError, ValueError, RecursionError):
        return None
    # Only a changed function can call a new helper, so the helper needs no place of its own.
    new_module.body = [node for node in new_module.body if not _is_new_helper(node, old_source)]
    old, new = _take_functions(old_module), _take_functions(new_module)
    if ast.dump(old_module) != ast.dump(new_module):
        return None
    return {name: function.line for name, function in old.items() if name in new and new[name].code != function.code}


def _is_new_helper(node: ast.stmt, old_source: str) -> bool:
    """Whether this is a private function that the module did not have. A public one might hide an imported name."""
    if not isinstance(node, _FUNCTION_NODES) or node.decorator_list:
        return False
    return node.name.startswith("_") and not node.name.endswith("__") and node.name not in old_source


def _take_functions(node: ast.AST, prefix: str = "", seen: Counter[str] | None = None) -> dict[str, _Function]:
    """Return the functions below the node by their names, and leave only the name and the decorators of each there."""
    seen = Counter() if seen is None else seen
    if isinstance(node, (*_FUNCTION_NODES, ast.ClassDef, ast.Module)) and ast.get_docstring(node) is not None:
        del node.body[0]
    found: dict[str, _Function] = {}
    for child in ast.iter_child_nodes(node):
        if isinstance(child, _FUNCTION_NODES):
            name = prefix + child.name
            # A property's setter has the name of its getter.
            seen[name] += 1
            name += f" ({seen[name]})" if seen[name] > 1 else ""
            found |= _take_functions(child, f"{name}.", seen)
            found[name] = _Function(min(part.lineno for part in (child, *child.decorator_list)), ast.dump(child))
            child.body, child.returns = [], None
            child.args = ast.arguments([], [], None, [], [], None, [])
        elif isinstance(child, ast.ClassDef):
            found |= _take_functions(child, f"{prefix}{child.name}.", seen)
        elif not isinstance(child, ast.expr):
            found |= _take_functions(child, prefix, seen)
    return found


def _entered(parent: Side, tree: str) -> set[str]:
    """Return the lines of `entries` for the parent. They are stored beside the checkouts, below the tree's id."""
    file = parent.path.with_name(_FILE_NAME)
    stored_tree, _, lines = file.read_bytes().partition(b"\n") if file.exists() else (b"", b"", b"")
    if stored_tree != tree.encode():
        lines = _trace(parent.unlogged())
        replace_file(file, f"{tree}\n".encode() + lines)
    return set(os.fsdecode(lines).splitlines())


def _trace(parent: Side) -> bytes:
    """Call each benchmark once under the tracer. Return nothing if one of them fails there."""

    def call_once(_name: str, worker: Worker) -> None:
        worker.send(do="time", calls=1)
        worker.expect("timed")

    survey, listing = parent.facts.survey, parent.tmp / entries.FILE_NAME
    listing.unlink(missing_ok=True)
    try:
        report = visits.visit_benchmarks(parent, survey.files, lambda _: list(survey.ids), call_once, inside="entries")
    except ReasonError:
        return b""
    return listing.read_bytes() if report.ids.keys() == survey.ids.keys() else b""
