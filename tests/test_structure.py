"""The shape of the source that docs/architecture.md describes, as far as import-linter's contracts do not hold it."""

import ast
import graphlib
from pathlib import Path

import grimp
import pytest

from upnotch import languages

SOURCE = Path(languages.__file__).parent.parent
LANGUAGES = {type(language).__module__.removesuffix(".language") for language in languages.every()}
SCREEN_LINES = 50


@pytest.fixture(scope="module")
def imports():
    """Each module's imports of upnotch, with those inside functions and under TYPE_CHECKING."""
    graph = grimp.build_graph("upnotch", cache_dir=None)
    return {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}


def language_of(module):
    return next((package for package in LANGUAGES if f"{module}.".startswith(f"{package}.")), None)


def test_no_module_imports_itself_by_way_of_others(imports):
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)


def test_only_its_own_package_imports_a_language(imports):
    for module, imported in imports.items():
        assert set(map(language_of, imported)) <= {None, language_of(module)}, module


def test_no_language_imports_the_table(imports):
    assert [
        module for module, imported in imports.items() if language_of(module) and "upnotch.languages" in imported
    ] == []


def test_every_function_fits_on_a_screen():
    for file in SOURCE.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                assert node.end_lineno - node.lineno < SCREEN_LINES, (file, node.name)
