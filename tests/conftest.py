import os

import pytest

pytest.register_assert_rewrite("support")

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
def started(project):
    """The metric project, on the branch of a run tagged `t` whose baseline costs 100."""
    project.metric().baseline()
    return project
