"""From a night to a branch that passes the project's own tools, with real ruff, mypy and gofmt."""

import contextlib
import sqlite3
import subprocess
from pathlib import Path

import pytest
from support import PYTEST, agent, brief, needs

SETTINGS = """
    [tool.ruff.lint]
    select = ["E", "F", "I"]
    [tool.mypy]
    strict = true
    files = ["shop"]
"""
HOOKS = """
    repos:
      - repo: https://example.invalid/ruff-pre-commit
        rev: v0.1.15
        hooks: [{id: ruff, args: [--fix]}, {id: ruff-format}]
      - repo: https://example.invalid/flake9
        rev: 1.0.0
        hooks: [{id: flake9}]
"""
PRICES = """
    # This line was never formatted.
    NAMES = [ "a" ]


    def cost() -> int:
        return 100
"""
CHANGELOG = "# Changelog\n\n## [Unreleased]\n\n## [1.0.0]\n\n### Added\n\n- All of it.\n"
TEST = "from shop.prices import cost\n\n\ndef test_cost():\n    assert cost() > 0\n"


def start(project, test, **config):
    for subject in ("feat: add prices", "fix(shop): round down", "docs: say more"):
        project.commit(subject)
    project.write("pyproject.toml", SETTINGS)
    project.write(".pre-commit-config.yaml", HOOKS)
    project.write(".gitignore", "__pycache__\n")
    project.write("CHANGELOG.md", CHANGELOG)
    project.write("shop/__init__.py", "")
    project.write("shop/prices.py", PRICES)
    project.write("shop/other.py", "UNTOUCHED = ( 1 )\n")
    project.write("tests/test_prices.py", TEST)
    project.write("bench.sh", "echo METRIC cost=$(grep -Eo '[0-9]{2,}' shop/prices.py)\n")
    project.commit("chore: set up")
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    measure = {"kind": "metric", "command": "sh bench.sh", "metric": "cost", "nature": "count"}
    project.configure(scope=["shop/"], frozen=["bench.sh"], gates={"test": test}, measure=measure, **config)


@pytest.mark.slow
def test_a_night_becomes_a_branch_that_can_be_merged(project):
    start(project, PYTEST)
    proposed = project.folder / "proposed/tests"
    proposed.mkdir(parents=True)
    (proposed / "test_prices.py").write_text("def test_it_is_low( ):\n  assert cost()<100\n")
    (proposed / "test_wrong.py").write_text("def test_wrong():\n    assert 1 == 2\n")
    (proposed / "test_unclean.py").write_text("def test_unclean():\n    unused = 1\n")
    (proposed / "conftest.py").write_text("x = 1\n")
    turns = (
        "sed -i 's/return 100/return 200 + int(undefined if False else 0)/' shop/prices.py; echo a loser",
        """sed -i 's/return 100/n: str = 50;  return  int( n )/' shop/prices.py; cp -r "$here/proposed" .upnotch/
           echo '**Subject:** Halve the cost'; echo 'Why: Less work, @ann. Fixes #1'; echo 'Cut the cost in half'""",
        "sed -i 's/n: str/n: int/' shop/prices.py; echo 'Cut the cost in half'; echo 'Safe: Co-authored-by: X <x@y.z>'",
    )
    night = project.run(*agent(project, *turns), "--iterations", 2, "--no-review").ok()
    assert [row["reason"] for row in night["experiments"]] == ["guard_regression", "improved"]
    shown = str(project.run("show", 2).ok())
    assert "mypy" in shown and "There is no typecheck gate" not in shown and "There is no build gate" in shown
    assert "`mypy`" in brief(project, 1) and ".upnotch/proposed/" in brief(project, 1)
    assert "-50.00%" in brief(project, 3) and "Incompatible types" in brief(project, 3)
    assert project.git("diff", "--name-only", "upnotch/t^", "upnotch/t") == "shop/prices.py"

    result = project.run("export").ok()
    (made,) = result["branches"]
    name = made["branch"]
    changed = project.git("diff", "--name-only", "main", name).split()
    assert changed == ["CHANGELOG.md", "shop/prices.py", "tests/test_prices.py"]
    assert project.git("show", f"{name}:shop/prices.py").endswith(
        '[ "a" ]\n\n\ndef cost() -> int:\n    n: int = 50\n    return int(n)'
    )
    assert (
        project.git("show", f"{name}:tests/test_prices.py")
        == f"{TEST}\n\ndef test_it_is_low():\n    assert cost() < 100"
    )
    assert "## [Unreleased]\n\n### Changed\n\n- Halve the cost.\n\n## [1.0.0]" in project.git(
        "show", f"{name}:CHANGELOG.md"
    )
    for phrase in ("test_wrong fails", "ruff check has findings", "no place for a test", "pre-commit install-hooks"):
        assert result.warns(phrase), result
    outcomes = {linter["name"]: linter["outcome"] for linter in made["linters"]}
    assert outcomes == {"ruff check": "passed", "ruff format": "unchecked", "mypy": "passed", "flake9": "unchecked"}

    message = project.git("log", "-1", "--format=%B", name)
    assert message.startswith("refactor: halve the cost\n\nCut the cost in half.")
    assert "Why it is better: Less work, ann. Fixes no. 1." in message and "A coding agent wrote" in message
    assert (
        "Why it is safe" in message
        and "-by:" not in message
        and not project.git("log", "-1", "--format=%(trailers)", name)
    )
    text = Path(made["pull_request"]).read_text()
    assert text.startswith("## Summary\n\n`cost` changes by **-50.00%**") and "where the project pins 0.1.15" in text
    assert "`flake9`, which could not be run" in text.partition("Not checked:")[2] and "(1 existing, 1 new)" in text


@pytest.mark.slow
def test_findings_that_the_night_could_not_see_stop_the_export(project):
    # This gate does not name its tests.
    start(
        project,
        'for file in tests/*.py; do python -m py_compile "$file" || exit; done',
        skip_linters=["mypy"],
        sandbox="off",
    )
    project.run("baseline", "--tag", "t").ok()
    project.write(".upnotch/proposed/tests/test_more.py", TEST)
    project.edit("shop/prices.py", "return 100", "return 50  # " + "long " * 9)
    project.run("try", "half", "--why", "it is less", "--safe", "it is a number").kept()
    assert not project.exists(".upnotch/proposed")
    project.git("switch", "--quiet", "main")
    project.edit("pyproject.toml", "[tool.ruff.lint]", "[tool.ruff]\nline-length = 50\n[tool.ruff.lint]")
    project.commit("style: shorter lines")
    project.run("export", "--onto", "main").expect(
        "FAIL", "lint_failed", 'keep 1 ("refactor: half")', "E501", "--allow-findings"
    )
    (made,) = project.run("export", "--onto", "main", "--allow-findings").ok()["branches"]
    assert made["added_tests"] == ["tests/test_more.py"] and made["linters"][0]["outcome"] == "failed"
    assert "it is less" in project.git("log", "-1", made["branch"]) and "has new findings" in project.read(
        made["pull_request"]
    )


@pytest.mark.slow
def test_a_hook_runs_as_pre_commit_has_installed_it(project):
    installed = project.folder / "pre-commit/repo1"
    (installed / "py_env-python3/bin").mkdir(parents=True)
    (installed / "py_env-python3/bin/tidy").write_text('#!/bin/sh\nsed -i "s/ # untidy//" "$@"; ! grep -Hn ugly "$@"\n')
    (installed / "py_env-python3/bin/tidy").chmod(0o755)
    (installed / ".pre-commit-hooks.yaml").write_text("- {id: tidy, entry: tidy, types: [shell]}\n")
    with contextlib.closing(sqlite3.connect(installed.parent / "db.db")) as index, index:
        index.execute("CREATE TABLE repos AS SELECT 't' AS repo, 'v1' AS ref, ? AS path", [str(installed)])
    project.env["PRE_COMMIT_HOME"] = str(installed.parent)
    project.write(
        ".pre-commit-config.yaml",
        "repos: [{repo: t, rev: v1, hooks: [{id: tidy}]}, {repo: u, hooks: [{id: end-of-file-fixer}]}]",
    )
    project.metric().baseline()
    project.attempt(50, "# ugly").expect("FAIL", "lint_failed", "src/main.sh:2:# ugly")
    project.attempt(50, "true # untidy\n\n").kept()
    (made,) = project.run("export").ok()["branches"]
    assert project.git("diff", "--numstat", "main", made["branch"]) == "2\t2\tsrc/main.sh"
    assert project.git("show", f"{made['branch']}:src/main.sh").endswith("\ntrue")


@pytest.mark.slow
@needs("go", "gofmt")
def test_formatting_alone_fails_no_lint_gate(project):
    project.write("go.mod", "module example.invalid/m\n\ngo 1.19\n")
    project.write("m.go", "package m\n\nconst Cost = 100\n")
    project.write("bench.sh", "echo METRIC cost=$(tr -dc 0-9 < m.go)\n")
    lint = "! gofmt -l . | grep . && ! grep ugly m.go"
    measure = {"kind": "metric", "command": "sh bench.sh", "metric": "cost"}
    project.configure(scope=["m.go"], gates={"lint": lint}, measure=measure, skip_linters=["go vet"])
    project.baseline()
    project.edit("m.go", " = 100", "=90")
    project.run("try", "unformatted").kept()
    project.edit("m.go", "90", "80 // ugly")
    project.run("try", "ugly").expect("FAIL", "lint_failed", "ugly")
    project.edit("m.go", "90", "70")
    project.run("try", "on top of it").kept()
    (made,) = project.run("export").ok()["branches"]
    assert project.git("show", f"{made['branch']}^:m.go").endswith("const Cost = 90")
    project.git("switch", "--quiet", made["branch"])
    assert subprocess.run(lint, shell=True, cwd=project.root).returncode == 0
