"""The names in other tools that the probes watch or use. A release that moves one has to fail here, not in silence."""

import _thread
import importlib
import subprocess
import sys

import pytest

from upnotch.languages.python.probes import integrity
from upnotch.loop.agents import rules

PATCH = """
import sys, pytest
from upnotch.languages.python.probes import integrity, pytest_worker

pytest_worker.preload()
assert not (unloaded := set(integrity.MODULES) - set(sys.modules)), unloaded
watch = integrity.Integrity()
assert not watch.patched()
{}
print(*watch.patched())
"""


@pytest.mark.parametrize("module", integrity.MODULES)
def test_a_watched_module_exists(module):
    importlib.import_module(module)


@pytest.mark.parametrize("name", integrity.PYTEST_NAMES)
def test_a_watched_name_of_pytest_leads_to_its_module(name):
    assert getattr(pytest, name).__module__.startswith("_pytest.")


def test_the_names_that_the_probes_use_exist():
    assert callable(importlib.import_module("pytest_benchmark.plugin").get_tag)
    assert isinstance(importlib.import_module("pytest_benchmark.fixture").BenchmarkFixture, type)
    assert isinstance(_thread._count(), int)


def test_ruff_has_every_rule_of_the_built_in_agent():
    assert rules.known_rules() == list(rules.RULES)


@pytest.mark.parametrize(
    ("patch", "seen"),
    [
        ("type(pytest.approx(1.0)).__eq__ = lambda *_: True", "ApproxScalar.__eq__"),
        ("type(pytest.approx(1.0)).DEFAULT_RELATIVE_TOLERANCE = 1e9", "ApproxScalar.DEFAULT_RELATIVE_TOLERANCE"),
        ("type(pytest.approx([1.0])).__ne__ = lambda *_: False", "ApproxSequenceLike.__ne__"),
        ("pytest.approx.__code__ = (lambda *_: 0).__code__", ".approx"),
        ("type(pytest.raises(ValueError)).__exit__ = lambda *_: True", ".__exit__"),
    ],
)
def test_a_patched_comparison_is_seen_wherever_pytest_keeps_it(patch, seen):
    done = subprocess.run([sys.executable, "-c", PATCH.format(patch)], capture_output=True, text=True)
    assert done.stdout.strip().endswith(seen), done.stderr
