"""Finds a project's source, its scripts, and the ignored files that it needs."""

import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from upnotch.languages import source_files
from upnotch.repo.artifacts import COMPILED, environments, is_program
from upnotch.repo.git import Git
from upnotch.repo.patterns import CACHES, Patterns, literal

LANGUAGES = {
    "Python": (".py", ".pyx"),
    "JavaScript": (".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".mts", ".cts"),
    "native": (".rs", ".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".cu", ".cuh", ".zig"),
    "other": (
        *(".go", ".java", ".kt", ".scala", ".cs", ".rb", ".pl", ".php", ".lua", ".swift", ".jl", ".f", ".f90", ".hs"),
        *(".sh", ".awk", ".sql"),
    ),
}
SOURCE = tuple(ending for endings in LANGUAGES.values() for ending in endings)
_ASIDE = Patterns(["/.*", "/doc/", "/docs/", "/examples/", "/scripts/", "/tools/", "/README*", "/LICEN[CS]E*"])
_BY_PRODUCTS = Patterns(["*.egg-info/", "*.log", "*.swp", "*~", "*.orig", "*.pyc", ".coverage*", "build/", "target/"])
PYTHON_TESTS = Patterns(["test_*.py", "*_test.py", "tests.py", "test.py"])
_COMPILED_SOURCE = (".pyx", ".pxd", ".pxi", *LANGUAGES["native"])
_COMPILES = re.compile(
    r"Extension|ext[-_]modules|ythonize|mypyc|cffi_modules|maturin|mesonpy|scikit.build|setuptools.rust|backend-path"
)
_INTERPRETERS = re.compile(r"(python|pypy)[\d.]*|node|deno|bun|(ba|z|da)?sh|ruby|perl|php|lua|julia|Rscript|run|tsx")
_IMPORT = re.compile(r"^[ \t]*(?:from[ \t]+(\w+)|import[ \t]+([\w., \t]+))", re.MULTILINE)


def language(files: Collection[str]) -> str:
    return max(reversed(LANGUAGES), key=lambda name: sum(file.endswith(LANGUAGES[name]) for file in files))


def pattern(path: str) -> str:
    return literal(path)[1:] if path[0].isalnum() or path[0] == "_" else literal(path)


def project_prefix(paths: Collection[str], tracked: Collection[str]) -> str:
    """The deepest folder that holds all the paths and is a Python project, with a slash. Empty for the root."""
    shared = PurePosixPath(posixpath.commonpath([posixpath.dirname(path) for path in paths] or [""]))
    marks = ("pyproject.toml", "setup.py", "setup.cfg")
    projects = (f for f in (shared, *shared.parents) if f.name and any(f"{f}/{mark}" in tracked for mark in marks))
    return next((f"{folder}/" for folder in projects if f"{folder}/__init__.py" not in tracked), "")


def folders(paths: Collection[str], prefix: str) -> list[str]:
    """Patterns for the entries of the project's folder that hold these paths."""
    tops = {"".join(path.removeprefix(prefix).partition("/")[:2]) for path in paths}
    return [pattern(prefix + top) for top in sorted(tops)]


def test_paths(tests: Collection[str], prefix: str) -> list[list[str]]:
    """Narrower things to give pytest, where it fails on the whole project or finds nothing in it."""
    inside = [path.removeprefix(prefix) for path in tests]
    tops = sorted({path.partition("/")[0] for path in inside if path not in _ASIDE})
    usual = [top for top in tops if top.startswith("test")]
    return [list(paths) for paths in dict.fromkeys((tuple(tops), tuple(usual))) if 0 < len(paths) < 10]


def extension_sources(git: Git, prefix: str, editable: Collection[str]) -> list[str]:
    """What the project's build compiles into modules, if it does."""
    files = (git.root / prefix / name for name in ("setup.py", "pyproject.toml"))
    recipe = "".join(file.read_text(errors="replace") for file in files if file.is_file())
    own = [path for path in editable if path.startswith(prefix) and path.removeprefix(prefix) not in _ASIDE]
    compiled = [path for path in own if path.endswith(_COMPILED_SOURCE)]
    if not compiled and re.search("ythonize", recipe):
        return [path for path in own if path.endswith("__init__.py")][:1]
    return compiled if _COMPILES.search(recipe) else []


def is_by_product(path: str) -> bool:
    return "/site-packages/" in path or any(path in unwanted for unwanted in (CACHES, COMPILED, _BY_PRODUCTS))


def python_scope(git: Git, editable: Collection[str], benchmark_files: Sequence[str]) -> list[str]:
    """The packages and modules that the benchmarks import, and those that they import in turn."""
    units: defaultdict[str, list[str]] = defaultdict(list)
    for source in (PurePosixPath(path) for path in editable if path.endswith(".py") and path not in _ASIDE):
        packages = [parent for parent in source.parents[:-1] if (git.root / parent / "__init__.py").exists()]
        units[f"{packages[-1]}/" if packages else str(source)].append(str(source))
    reached: list[str] = []
    unread = [path for path in benchmark_files if (git.root / path).is_file()]
    while unread:
        text = (git.root / unread.pop()).read_text(encoding="utf-8-sig", errors="replace")
        names = {name for found in _IMPORT.findall(text) for name in re.findall(r"\w+", " ".join(found))}
        for unit in [unit for unit in units if unit not in reached and names & set(re.split(r"/|\.py$", unit))]:
            reached.append(unit)
            unread += units[unit]
    return [pattern(unit) for unit in sorted(reached or units)]


def source_scope(editable: Collection[str]) -> list[str]:
    """The top-level folders and files that hold source code, or any others where there is none."""
    main = [path for path in editable if path not in _ASIDE] or list(editable)
    sources = [path for path in main if path.endswith(SOURCE)] or main
    return folders(sources, "")


def scripts(command: str, tracked: Collection[str]) -> list[str]:
    """The tracked files that a shell line runs, as opposed to those that it only reads."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars="();<>|&`")
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        return []
    found, runs_next = [], True
    for word in words:
        path = word.removeprefix("./")
        if runs_next:
            found += [name for name in (path, f"{path.replace('.', '/')}.py") if name in tracked]
        passes_on = runs_next and (word.startswith("-") or "=" in word)
        runs_next = passes_on or word in ("&&", "||", ";", "|") or bool(_INTERPRETERS.fullmatch(word.split("/")[-1]))
    return found


def _is_made(git: Git, path: str) -> bool:
    """Whether it is a program, a bundle, or what TypeScript's compiler has put beside its source."""
    file = git.root / path
    if file.suffix in LANGUAGES["JavaScript"]:
        return path in source_files.PRODUCT_FOLDERS or (file.suffix == ".js" and file.with_suffix(".ts").exists())
    return file.suffix == ".class" or is_program(file)


def carry(git: Git, wanted: Patterns, commands: str) -> list[str]:
    """Patterns for the ignored files in the scope, among the tests or named by a command, and for node_modules.

    What a build has made is left out, as a copy would never show an edit of its source.
    """
    skipped = tuple(f"{folder.name}/" for folder in environments(git.root))
    groups: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    whole = set()
    named = {word.removeprefix("./").rstrip("/") for word in re.findall(r"[\w./-]+", commands)}
    for path in git.paths("ls-files", "--others", "--ignored", "--exclude-standard"):
        parts = PurePosixPath(path)
        if "node_modules" in parts.parts:
            whole.add("node_modules/")
        elif path.startswith(skipped) or is_by_product(path):
            continue
        elif parts.suffix in (".c", ".cpp", ".html") and (git.root / parts.with_suffix(".pyx")).exists():
            continue  # Cython's output, which each side has to make from its own source
        elif (path in wanted or named & {path, *map(str, parts.parents[:-1])}) and not _is_made(git, path):
            groups[parts.parts[0], parts.suffix].append(path)
    patterns = sorted(whole)
    for (_, suffix), paths in groups.items():
        above = [parent for parent in PurePosixPath(paths[0]).parents if all(p.startswith(f"{parent}/") for p in paths)]
        patterns += [f"{pattern(str(above[0]))}/**/*{suffix}"] if len(paths) > 3 and above else map(pattern, paths)
    return patterns
