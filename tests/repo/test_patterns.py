import random
import subprocess

import pathspec
import pytest

from upnotch import languages
from upnotch.core.config import Config
from upnotch.repo.patterns import Patterns, literal


@pytest.mark.parametrize(
    ("path", "editable"),
    [
        *((path, True) for path in ("src/a.py", "src/contest.py", "src/pkg/testing/util.py", "src/gen/keep.py")),
        *((path, False) for path in ("other/a.py", "src/gen/a.py", "src/oracle.py", "src/speed.py")),
        *((path, False) for path in ("src/pkg/tests/data.json", "src/conftest.py", "src/a_test.go", "src/a.test.ts")),
        *((path, False) for path in ("src/Cargo.toml", "src/uv.lock", "src/x.pth", "src/SiteCustomize.py")),
        *((path, False) for path in ("src/.gitignore", "src/requirements-dev.txt", "src/pytest.ini", "src/a.pyc")),
    ],
)
def test_what_may_be_edited(path, editable):
    config = Config(scope=["src/", "!src/gen/*", "src/gen/keep.py"], frozen=["oracle.py"])
    assert languages.paths(config, ["src/speed.py"]).editable(path) is editable


def test_unfreezing_the_tests_opens_their_fixtures_and_no_other_locked_file():
    paths = languages.paths(Config(scope=["tests/", "pytest.ini", "tox.ini"], unfreeze=["tests/"]))
    assert all(map(paths.editable, ["tests/test_a.py", "tests/conftest.py", "pytest.ini"]))
    closed = ["conftest.py", "tox.ini", "tests/pytest.ini", "tests/requirements.txt", "tests/sitecustomize.py"]
    assert not any(map(paths.editable, closed))


def test_caches_and_upnotchs_own_files_are_never_part_of_an_experiment():
    paths = languages.paths(Config(scope=["*"]))
    candidates = ["a.py", "tests/new.py", "__pycache__/a.pyc", "tests/.pytest_cache/x", "results.tsv", "run.log"]
    assert list(filter(paths.taken, candidates)) == ["a.py", "tests/new.py"]


def test_the_search_for_a_required_text_changes_no_match():
    rng = random.Random(1)
    pieces = ["a", "b", "ab", ".", "-", "/", "*", "?", "[ab]", "[!a]", "\\a", "é"]
    for _ in range(500):
        lines = [rng.choice(["", "!", "**/"]) + "".join(rng.choices(pieces, k=rng.randint(1, 3))) for _ in range(2)]
        patterns, spec = Patterns(lines), pathspec.GitIgnoreSpec.from_lines(lines)
        if any(line.endswith("**/") for line in lines):
            continue
        for path in ("".join(rng.choices("ab.-/é", k=rng.randint(1, 4))) for _ in range(20)):
            assert (path in patterns) == spec.match_file(path), (lines, path)


def test_a_literal_pattern_matches_its_path_alone_here_and_in_git(project):
    rng = random.Random(1)
    names = sorted({"".join(rng.choices("ab*?[]!# \\é-", k=rng.randint(1, 3))) for _ in range(300)})
    chosen = names[::3]
    patterns = Patterns(map(literal, chosen))
    assert [name for name in names if name in patterns] == chosen
    assert not any(f"sub/{name}" in patterns for name in chosen)
    project.write(".gitignore", "\n".join(map(literal, chosen)))
    command = ["git", "check-ignore", "-z", "--stdin"]
    ignored = subprocess.check_output(command, input="\0".join(names), cwd=project.root, env=project.env, text=True)
    assert ignored.split("\0")[:-1] == chosen
