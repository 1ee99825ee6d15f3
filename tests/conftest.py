import os
import shutil
from types import SimpleNamespace

import pytest
from fakes import FakeRun

from upnotch.judge import control, noise, pairs

pytest.register_assert_rewrite("support", "candidates")

from support import Project  # noqa: E402

# With this set, each of a thousand commands would compile all of upnotch again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture
def project(tmp_path):
    """An empty repository."""
    made = Project(tmp_path)
    yield made
    made.close()


@pytest.fixture
def prepared(tmp_path_factory, tmp_path):
    """Gives a project with the files that `set_up(project)` leaves. That runs once, however many tests ask for it."""
    made = []

    def prepare(set_up):
        # A run's state holds its own path, so each copy has to stand where the first one did.
        folder = tmp_path_factory.getbasetemp() / f"{set_up.__module__}.{set_up.__name__}" / "project"
        made.append(project := Project(folder))
        if (saved := folder.with_name("saved")).exists():
            shutil.copytree(saved, folder, symlinks=True, dirs_exist_ok=True)
        else:
            set_up(project)
            shutil.copytree(folder, saved, symlinks=True)
        return project

    yield prepare
    for project in made:
        project.close()
        project.folder.rename(tmp_path / project.folder.parent.name)


def _start(project):
    project.metric().baseline()


@pytest.fixture
def started(prepared):
    """The metric project, on the branch of a run tagged `t` whose baseline costs 100."""
    return prepared(_start)


@pytest.fixture
def fake_run(project, monkeypatch):
    """Gives a function that proves a baseline with a fake executor. The judge's clock is the executor's."""
    for name in ("UPNOTCH_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM"):
        monkeypatch.setenv(name, project.env[name])

    def start(script, **settings):
        run = FakeRun(project, script, **settings)
        clock = SimpleNamespace(monotonic=lambda: run.executor.now)
        for module in (control, noise, pairs):
            monkeypatch.setattr(module, "time", clock)
        return run

    return start
