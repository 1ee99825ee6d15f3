"""Works out a config from the repository and the flags of `init`."""

import contextlib
import os
import shlex
import sys
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from upnotch.config import Config
from upnotch.errors import UsageError
from upnotch.measure.kinds.pytest import NO_BENCHMARKS, benchmark_files
from upnotch.process import python
from upnotch.project import layout
from upnotch.repo.git import Git
from upnotch.repo.patterns import TESTS, Paths, Patterns
from upnotch.repo.store import environments
from upnotch.text import some

_HARNESS_NAMES = Patterns(["*bench*", "*perf*", "*tim[ei]*.*", "*measure*", "*workload*"])
_PYTHON_TESTS = Patterns(["test_*.py", "*_test.py"])


@dataclass
class Wishes:
    time: str | None = None
    verify: str | None = None
    metric: str | None = None
    higher: bool = False
    guard: str | None = None
    goal: str | None = None
    scope: list[str] = field(default_factory=list)
    python: str | None = None


@dataclass
class Found:
    config: Config
    language: str
    benchmark_files: list[str]


def detect(git: Git, wishes: Wishes) -> Found:
    tracked = [path for path in git.files(git.head()) if (git.root / path).is_file()]
    command = wishes.time or wishes.verify or ""
    config = Config(scope=["*"])
    benchmarks = [] if command else benchmark_files(git)
    if command:
        config.measure.kind, config.measure.command = "time" if wishes.time else "metric", command
    elif not benchmarks:
        raise UsageError(NO_BENCHMARKS)
    if wishes.verify:
        config.results, config.rollback = "autoresearch-results.tsv", "revert"
        config.measure.metric, config.measure.direction = wishes.metric or "", "higher" if wishes.higher else "lower"
    config.gates.test = wishes.guard or ""
    harness, tests = _harness(wishes, tracked), Patterns(TESTS)
    config.frozen = [layout.pattern(path) for path in harness if path not in tests]

    editable = list(filter(Paths(config, benchmarks).editable, tracked))
    config.scope = wishes.scope or (
        layout.source_scope(editable) if command else layout.python_scope(git, editable, benchmarks)
    )
    if not config.scope:
        raise UsageError("No source files were found among the tracked files. Name them with `--scope GLOB`.")
    config.unfreeze = [glob for glob in wishes.scope if _names_tests(glob, tracked)]
    if config.unfreeze:
        config.allow_new_tests = True
        config.unfreeze += [f"!{layout.pattern(path)}" for path in harness]
    if wishes.python or any(path.endswith(".py") for path in tracked):
        _choose_python(git.root, config, wishes.python, any(path in _PYTHON_TESTS for path in tracked))
    config.gates.build = layout.build(git, tracked, command)
    config.carry = layout.carry(git, Patterns([*config.scope, *TESTS]), f"{command} {config.gates.test}")
    config.goal = wishes.goal or _goal(config)
    return Found(config, layout.language(list(filter(Paths(config).in_scope, tracked))), benchmarks)


def _harness(wishes: Wishes, tracked: Collection[str]) -> list[str]:
    """The scripts that judge, which no experiment may edit. A script that is itself the work stays open."""
    config = Config(scope=wishes.scope or ["*"])
    paths = Paths(config)
    scripts = layout.scripts(wishes.time or wishes.verify or "", tracked)
    others = [path for path in tracked if paths.editable(path) and path not in scripts]
    if not wishes.scope:
        others = [path for path in others if not path.lower().endswith(".md") and not path.startswith(".")]
    named = {glob.removeprefix("./").removeprefix("/") for glob in wishes.scope}

    def is_the_work(script: str) -> bool:
        timed_program = bool(wishes.time) and script not in _HARNESS_NAMES
        return paths.editable(script) and (script in named or not others or timed_program)

    judges = [script for script in scripts if not is_the_work(script)] + layout.scripts(wishes.guard or "", tracked)
    return [path for path in dict.fromkeys(judges) if path not in named]


def _names_tests(glob: str, tracked: Collection[str]) -> bool:
    """Whether the pattern is about the tests, and does not merely take them in along with the source."""
    scope, tests = Patterns([glob.removeprefix("./")]), Patterns(TESTS)
    matched = [path for path in tracked if path in scope] or [glob.replace("*", "x") + "x" * glob.endswith("/")]
    return all(path in tests for path in matched)


def _choose_python(root: Path, config: Config, wished: str | None, has_tests: bool) -> None:
    names = [f"{folder.name}/bin/python" for folder in environments(root)]
    names += [f"{os.environ[name]}/bin/python" for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.environ.get(name)]
    found = {wished: python.describe(wished, root)} if wished else {}
    needs_pytest = config.measure.kind == "pytest"
    # An environment of the project's own has its dependencies, so no other can stand in for it.
    for name in [] if wished else names or ["python", *[sys.executable] * needs_pytest]:
        with contextlib.suppress(UsageError):
            found[name] = python.describe(name, root)
            if "pytest" in found[name].has:
                break
    name = next((name for name, seen in found.items() if "pytest" in seen.has), next(iter(found), "python"))
    chosen = found.get(name)
    if needs_pytest and not (chosen and "pytest" in chosen.has):
        raise UsageError(
            f"The benchmarks need pytest, which `{name}` lacks. Activate the project's environment, or install its "
            f"test dependencies, at the least with `{name} -m pip install pytest pytest-benchmark`."
        )
    if not chosen:
        return
    # By its path, so that it is found from a shell in which the environment is not active.
    config.measure.python = chosen.executable if name == "python" and chosen.is_environment else name
    if has_tests and "pytest" in chosen.has and not config.gates.test:
        program = "python" if chosen.is_environment else shlex.quote(chosen.executable)
        config.gates.test = f"{program} -m pytest -q" + " --benchmark-disable" * ("pytest_benchmark" in chosen.has)


def _goal(config: Config) -> str:
    measure = config.measure
    if measure.kind == "metric":
        return f"Make {measure.metric or 'the metric'} {measure.direction}"
    return f"Make `{measure.command}` faster" if measure.command else f"Make {some(config.scope, 3)} faster"
