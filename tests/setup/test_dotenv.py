"""`init` carries a secret file only where the project loads it and needs it."""

import pytest
from support import either_sandbox, needs

from upnotch.repo.patterns import Patterns

SECRET = "dummy-pw-123456"


def carried(project, command, *paths):
    project.write(".gitignore", ".env*\n*.csv\ndata/\n.venv")
    project.commit()
    found = project.run("init", "--verify", command, "--scope", "src/").ok()
    assert SECRET not in found.stdout + found.stderr
    return [path for path in paths if path in Patterns(found["config"]["carry"])]


def test_a_secret_file_in_scope_or_among_the_data_is_left_out(project):
    project.write("src/main.sh", "cat data/1 | wc -c")
    for path in ("src/.env", ".env", "data/.env", "data/1", "data/2", "data/3", "data/4"):
        project.write(path, f"DB_PASSWORD={SECRET}")
    assert carried(project, "sh src/main.sh data", "src/.env", ".env", "data/.env", "data/1") == ["data/1"]


@pytest.mark.parametrize(("variable", "expected"), [("DB_PASSWORD", [".env"]), ("OPTIONAL", [])])
def test_a_dotenv_file_is_carried_if_the_project_loads_and_uses_it(project, variable, expected):
    project.write("src/main.sh", f"[ -f .env ] && . ./.env\necho ${{#{variable}}}")
    for path in (".env", ".env.production"):
        project.write(path, f"DB_PASSWORD={SECRET}")
    assert carried(project, "sh src/main.sh", ".env", ".env.production") == expected


def test_a_dotenv_file_is_carried_if_the_measure_fails_without_it(project):
    project.write("src/main.sh", "set -a; . ./.env; env | grep -c '^DB_'")
    project.write(".env", f"DB_PASSWORD={SECRET}")
    assert carried(project, "sh src/main.sh", ".env") == [".env"]
    project.baseline()


@needs("uv")
@either_sandbox
def test_a_uv_project_works_from_init(project, sandbox):
    project.write("pyproject.toml", '[project]\nname = "p"\nversion = "0"\nrequires-python = ">=3.9"')
    project.write("src/train.py", "import os; print('loss:', len(os.environ['DB_PASSWORD']))")
    project.write(".env", f"DB_PASSWORD={SECRET}")
    packages = project.environment(".venv", "src")
    before = {file: file.read_bytes() for file in packages.iterdir()}
    assert carried(project, "uv run --env-file .env src/train.py", ".env") == [".env"]
    project.write("upnotch.toml", f'sandbox = "{sandbox}"\n{project.read("upnotch.toml")}')
    project.baseline()
    project.write("src/train.py", "print('loss:', 3)")
    assert project.run("try", "lose less").kept()["score"] == pytest.approx(0.2)
    assert {file: file.read_bytes() for file in packages.iterdir()} == before
