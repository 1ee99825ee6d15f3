"""Which linters are found in a project's files, and how their output is read."""

import contextlib
import json
import sqlite3

import pytest

from upnotch import languages
from upnotch.core.config import Config
from upnotch.judge.linting import findings, hunks
from upnotch.languages.linting.project import LintedProject
from upnotch.repo.git import Git

CI = ".github/workflows/ci.yml"
RUFF_CHECK = "ruff check --no-fix --force-exclude"


def workflow(*lines, **fields):
    return json.dumps({"jobs": {"lint": {"steps": [{"run": line, **fields} for line in lines]}}})


def found(project, files, *paths):
    for name, text in files.items():
        project.write(name, text)
    return languages.linters(LintedProject(Git(project.root), project.commit()), Config(), paths)


@pytest.mark.parametrize(
    ("path", "files", "expected"),
    [
        (
            "a.py",
            {"pyproject.toml": "[project]\n", CI: workflow("pip install ruff mypy", "uv run --with mypy pytest")},
            [],
        ),
        (
            "a.py",
            {CI: "{", "tox.ini": "[", ".pre-commit-config.yaml": "repos: [1, {hooks: 2}]", "package.json": "["},
            [],
        ),
        (
            "a.py",
            {"pyproject.toml": "\ufeff[tool.black]\r\n[tool.ruff]\r\n[tool.mypy]\r\nfiles = 'a'\r\n", ".flake8": ""},
            [f"{RUFF_CHECK} {{files}}", "black {files}", "flake8 {files}", "mypy"],
        ),
        (
            "a.py",
            {
                CI: workflow("uv run --frozen ruff format --check src", "flake8 --exit-zero", "mypy ${{ matrix.x }}"),
                "Makefile": "SRC = a b\nlint:\n\t@python -m ruff check --fix $(SRC)\n\truff check $(SRC)\n",
                "tox.ini": "[testenv]\ncommands =\n    lint: isort --check {posargs:src}\n",
                "noxfile.py": "session.run('pyright', 'src', *session.posargs, external=True)",
                "pyproject.toml": "[tool.black]\n",
            },
            [
                f"{RUFF_CHECK} a b",
                "isort --filter-files src",
                "ruff format --force-exclude src",
                "mypy {files}",
                "pyright src",
            ],
        ),
        ("a.py", {CI: workflow("mypy .", **{"continue-on-error": True})}, []),
        (
            "src/a.ts",
            {
                "tsconfig.json": "{}",
                "package.json": json.dumps(
                    {
                        "scripts": {
                            "lint": "eslint . && prettier -c src && knip",
                            "fix:lint": "eslint --fix .",
                            "test": "xo && ava",
                        },
                        "devDependencies": {"typescript": "5"},
                    }
                ),
            },
            ["eslint .", "xo", "prettier --write src", "tsc --noEmit", "knip"],
        ),
        ("a.js", {"biome.json": "{}", CI: workflow("npx biome ci ."), "tsconfig.json": "{}"}, ["biome check ."]),
        (
            "m/a.go",
            {
                "m/go.mod": "",
                ".golangci.yml": "",
                CI: workflow('test -z "$(gofmt -s -l .)"', **{"working-directory": "m"}),
            },
            ["m/: gofmt -w -s .", "m/: go vet ./...", "golangci-lint run ./..."],
        ),
        (
            "src/a.rs",
            {
                "Cargo.toml": "",
                CI: workflow("cargo +nightly fmt --all -- --check", "cargo clippy --tests -- -Dclippy::all"),
            },
            ["cargo fmt --all --", "cargo clippy --quiet --message-format=short --tests -- -Dclippy::all -D warnings"],
        ),
    ],
)
def test_the_projects_own_commands_are_found(project, path, files, expected):
    commands = [f"{each.folder}: {each.check or each.fix}".removeprefix(": ") for each in found(project, files, path)]
    assert commands == expected


def test_hooks_keep_their_arguments_files_and_installations(project, monkeypatch):
    cache = project.folder / "pre-commit"
    (cache / "repo1/py_env-python3/bin").mkdir(parents=True)
    (cache / "repo1/.pre-commit-hooks.yaml").write_text("- {id: tidy, entry: tidy -i, types: [python]}\n")
    with contextlib.closing(sqlite3.connect(cache / "db.db")) as index, index:
        index.execute("CREATE TABLE repos (repo, ref, path)")
        index.execute("INSERT INTO repos VALUES ('t:x', 'v1.0', ?)", [str(cache / "repo1")])
    monkeypatch.setenv("PRE_COMMIT_HOME", str(cache))
    config = r"""
        exclude: ^vendor/
        repos:
        - {repo: m, rev: v1.8.0, hooks: [{id: mypy, files: "(?x)^(src|vendor)/  # Only these."}, {id: check-yaml}]}
        - {repo: b, rev: 24.1.0, hooks: [{id: black, args: [-l, 99]}, {id: flake8, stages: [push]}]}
        - {repo: t, rev: v1.0, hooks: [{id: tidy, additional_dependencies: [x]}]}
        - {repo: local, hooks: [{id: types, entry: uv run pyright src, language: system, pass_filenames: false}]}
    """
    black, mypy, pyright, tidy = found(project, {".pre-commit-config.yaml": config}, "src/a.py", "b.md")
    assert (black.fix, black.install) == ("black -l 99 {files}", "python -m pip install black==24.1.0")
    assert (
        mypy.check == "mypy --ignore-missing-imports --scripts-are-modules {files}" and pyright.check == "pyright src"
    )
    assert list(filter(mypy.covers, ["src/a.py", "tests/src/a.py", "vendor/a.py"])) == ["src/a.py"]
    assert (tidy.fix, tidy.suffixes, tidy.environment) == ("tidy -i {files}", (".py",), str(cache / "repo1"))


def test_init_names_the_linters_and_what_installs_a_missing_one(project):
    project.write("ruff.toml", "")
    project.write(".pre-commit-config.yaml", "repos: [{repo: p, rev: v1.1.2, hooks: [{id: basedpyright}]}]")
    project.write("work.py", "print('METRIC cost=1')\n")
    project.commit()
    result = project.run("init", "--time", "python work.py").ok()
    assert any("ruff check, ruff format" in note for note in result["notes"])
    assert result.warns("pip install basedpyright==1.1.2")


def test_new_unsafe_go_is_named():
    before = {"a.go": "p := unsafe.Pointer(x)\n"}
    after = {"a.go": "// unsafe.Slice would do\n\tp := unsafe.Pointer(x)\ns := unsafe.String(p, n)\n"}
    (check,) = [check for language in languages.every() for check in language.cautions(before, after)]
    assert check.name == "unsafe" and check.why.endswith(": a.go:3.")


def test_findings_are_counted_by_file():
    output = "./a.py:1:2: E1\nba.py:3: x\na.py:4: note: y\n\n"
    output += "m/b.ts\n  1:2  error  z\n\nother.ts\n  1:2  error  z\nb.ts(3,4): error"
    assert {path: len(lines) for path, lines in findings.by_file(output, ["a.py", "m/b.ts"], "m/").items()} == {
        "a.py": 1,
        "m/b.ts": 2,
    }


def test_only_the_edits_to_new_lines_are_taken():
    assert hunks.without_old_edits("a=1\n", "a = 1\n", "a=1\nb=2\n", "a = 1\nb = 2\n") == "a=1\nb = 2\n"
    assert hunks.has_same_words("f( 'a' );", 'f("a")') and not hunks.has_same_words("for (i = 0; ;)", "for (x of y)")
