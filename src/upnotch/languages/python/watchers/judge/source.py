"""Reads the frozen Python files, for what the judge could do as against what it was seen to do."""

import ast
import functools
from collections.abc import Iterable, Iterator
from pathlib import Path

from upnotch.languages.python.watchers.judge import words
from upnotch.languages.python.watchers.judge.events import TOP_LEVEL, Call, Plain, file_of, name_of
from upnotch.repo import manifest
from upnotch.repo.patterns import Paths

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_MUTATING_METHODS = {"append", "extend", "insert", "add", "update", "setdefault", "pop", "clear", "remove", "sort"}
# A number that has only gone through these is still the one that it was.
_CONVERSIONS = {"float", "int", "round", "str", "format", "dumps", "dump", "print", "write", "item", "get"}
_LOSS = r"loss|losses|nll|reduction"


class Sources:
    """The Python files of a checkout."""

    def __init__(self, root: Path, paths: Paths) -> None:
        self._root = root
        self._paths = paths
        self._trees: dict[str, ast.Module] = {}

    def tree(self, file: str) -> ast.Module:
        if file not in self._trees:
            try:
                self._trees[file] = ast.parse((self._root / file).read_bytes())
            except (OSError, SyntaxError, ValueError):
                # The project's Python may be newer than upnotch's.
                self._trees[file] = ast.Module([], [])
        return self._trees[file]

    @functools.cached_property
    def _files(self) -> list[str]:
        return [path for path, _ in manifest.walk(self._root) if path.endswith(".py") and "site-packages/" not in path]

    def _imported(self, node: ast.AST) -> dict[str, list[str]]:
        """Return each name that an import statement binds, with the project's files that it may come from."""
        if not isinstance(node, ast.Import | ast.ImportFrom):
            return {}
        parent = (node.module or "") if isinstance(node, ast.ImportFrom) else ""
        found = {}
        for alias in node.names:
            stems = [f"/{name.strip('.').replace('.', '/')}" for name in (parent, f"{parent}.{alias.name}") if name]
            endings = tuple(stem + ending for stem in stems for ending in (".py", "/__init__.py"))
            found[alias.asname or alias.name.partition(".")[0]] = [f for f in self._files if f"/{f}".endswith(endings)]
        return found

    def with_imports(self, files: Iterable[str]) -> list[str]:
        """Return these frozen files, and the frozen ones that they import, directly or not."""
        found = list(dict.fromkeys(files))
        for file in found:
            for node in ast.walk(self.tree(file)):
                imported = {other for others in self._imported(node).values() for other in others}
                found += sorted(other for other in imported - set(found) if not self._paths.editable(other))
        return found

    def _definitions(self, function: str) -> list[ast.AST]:
        tree = self.tree(file_of(function))
        if name_of(function) == TOP_LEVEL:
            return [node for node in tree.body if not isinstance(node, (*_FUNCTIONS, ast.ClassDef))]
        definitions = (node for node in ast.walk(tree) if isinstance(node, (*_FUNCTIONS, ast.ClassDef)))
        return [node for node in definitions if node.name == name_of(function)]

    def reached(self, functions: Iterable[str], files: Iterable[str]) -> set[str]:
        """Return the names that these functions use, with those used by the functions of `files` that they name."""
        names: set[str] = set()
        waiting = list(functions)
        while waiting:
            nodes = [inner for node in self._definitions(waiting.pop()) for inner in ast.walk(node)]
            used = {node.id for node in nodes if isinstance(node, ast.Name)}
            used |= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
            waiting += [f"{file}:{name}" for name in used - names for file in files]
            names |= used
        return names

    def own_state(self, file: str) -> set[str]:
        """Return the names that the file's own functions change, such as a counter or a cache."""
        names: set[str] = set()
        functions = [node for node in ast.walk(self.tree(file)) if isinstance(node, _FUNCTIONS)]
        for node in (inner for function in functions for inner in ast.walk(function)):
            if isinstance(node, ast.Global):
                names.update(node.names)
            elif isinstance(node, ast.Subscript | ast.Attribute):
                is_mutating = isinstance(node, ast.Attribute) and node.attr in _MUTATING_METHODS
                if is_mutating or not isinstance(node.ctx, ast.Load):
                    names.add(_root_name(node))
        return names

    def variables(self, file: str) -> set[str]:
        """Return the environment's variables that the file reads."""
        names = set()
        for node in ast.walk(self.tree(file)):
            if isinstance(node, ast.Call) and node.args and ast.unparse(node.func).endswith(("environ.get", "getenv")):
                names.add(ast.unparse(node.args[0]).strip("'"))
            elif isinstance(node, ast.Subscript) and ast.unparse(node.value).endswith("environ"):
                names.update([ast.unparse(node.slice).strip("'")] if isinstance(node.ctx, ast.Load) else [])
        return names

    def own_calls(self, script: str) -> Iterator[Call]:
        """Yield a script's calls of its own functions, with their constant arguments. The probe cannot see those."""
        tree = self.tree(script)
        functions = {node.name: node for node in tree.body if isinstance(node, _FUNCTIONS)}
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and (function := functions.get(ast.unparse(node.func))):
                given = dict(zip((argument.arg for argument in function.args.args), node.args, strict=False))
                given |= {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg}
                plain: dict[str, Plain] = {
                    name: value.value
                    for name, value in given.items()
                    if isinstance(value, ast.Constant) and isinstance(value.value, str | int)
                }
                chain = (f"{script}:{function.name}", f"{script}:{TOP_LEVEL}")
                yield Call(plain, dict.fromkeys(given.keys() - plain.keys(), 0), is_data=True, chain=chain)

    def asks_for_loss(self, function: str) -> str:
        """Return the call by which the function has one of its arguments, the model, compute a loss, if it does."""
        for definition in self._definitions(function):
            parameters = {node.arg for node in ast.walk(definition) if isinstance(node, ast.arg)} - {"self"}
            for node in ast.walk(definition):
                if not isinstance(node, ast.Assign | ast.AugAssign | ast.Return) or not node.value:
                    continue
                targets = " ".join(map(ast.unparse, node.targets)) if isinstance(node, ast.Assign) else ""
                for call in (inner for inner in ast.walk(node.value) if isinstance(inner, ast.Call)):
                    is_result = call in _passed_on(node.value) or _root_name(node.value) in parameters
                    if _root_name(call) in parameters and _is_loss(call, targets if is_result else ""):
                        return ast.unparse(call)
        return ""

    def prints_works_number(self, file: str, line: int, label: str) -> bool:
        """Whether the statement at this line prints, under this label, just what a call of the work has returned."""
        nodes = list(ast.walk(self.tree(file)))
        bound = {name: files for node in nodes for name, files in self._imported(node).items()}
        works = {name for name, files in bound.items() if any(map(self._paths.editable, files))}
        assignments = [node for node in nodes if isinstance(node, ast.Assign)]
        changed = {_root_name(node.target) for node in nodes if isinstance(node, ast.AugAssign)}

        def is_works(value: ast.expr, depth: int = 0) -> bool:
            inner = _passed_on(value)[-1]
            if not isinstance(inner, ast.Name) or inner.id in works:
                return isinstance(inner, ast.Call | ast.Name | ast.Attribute) and _root_name(inner) in works
            sources = [node.value for node in assignments if inner.id in _names_in(node.targets)]
            is_plain = bool(sources) and inner.id not in changed and depth < len(assignments)
            return is_plain and all(is_works(source, depth + 1) for source in sources)

        statements = [node for node in nodes if isinstance(node, ast.Expr) and node.lineno == line]
        printed = [value for statement in statements for value in _printed(statement.value, label)]
        return bool(printed) and is_works(printed[0])


def _is_loss(call: ast.Call, targets: str) -> bool:
    """Whether this call of the model is told the answers, or has its result named as a loss."""
    named = " ".join([ast.unparse(call.func).partition(".")[2], *(keyword.arg or "" for keyword in call.keywords)])
    is_told = any(words.says(ast.unparse(later), r"y|yb|targets?|labels?") for later in call.args[1:])
    return is_told or words.says(named, _LOSS, "labels|targets") or words.says(targets, _LOSS)


def _printed(value: ast.expr, label: str) -> list[ast.expr]:
    """Return the expressions whose values a statement prints, from the first one after the label on."""
    pieces = _pieces(value)
    texts = [str(piece.value) if isinstance(piece, ast.Constant) else None for piece in pieces]
    start = next((place for place, text in enumerate(texts) if text and label in text), 0)
    return [piece for piece in pieces[start:] if not isinstance(piece, ast.Constant)]


def _pieces(value: ast.expr) -> list[ast.expr]:
    match value:
        case ast.JoinedStr(values=parts):
            return [piece for part in parts for piece in _pieces(part)]
        case ast.FormattedValue(value=inner):
            return [inner]
        case ast.Dict(keys=keys, values=values):
            return [part for pair in zip(keys, values, strict=True) for part in pair if part]
        case ast.BinOp(left=ast.Constant(value=str()) as text, right=inner):
            return [text, inner]
        case ast.Call(func=function, args=parts) if ast.unparse(function).rpartition(".")[2] in _CONVERSIONS:
            return [piece for part in parts for piece in _pieces(part)]
    return [value]


def _passed_on(value: ast.expr) -> list[ast.expr]:
    """Return the expression, and those inside it whose value it only converts or picks from."""
    match value:
        case ast.Subscript(value=inner) | ast.Attribute(value=inner):
            return [value, *_passed_on(inner)]
        case ast.Call(func=ast.Name(id=name), args=[inner, *_]) if name in _CONVERSIONS:
            return [value, *_passed_on(inner)]
        case ast.Call(func=ast.Attribute(value=inner, attr=name)) if name in _CONVERSIONS:
            return [value, *_passed_on(inner)]
    return [value]


def _root_name(node: ast.expr) -> str:
    """Return the name at the start of an expression such as `model.head(x)[0]`, or ""."""
    while isinstance(node, ast.Subscript | ast.Attribute | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def _names_in(targets: Iterable[ast.expr]) -> set[str]:
    return {node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)}
