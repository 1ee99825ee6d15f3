"""Sets Django up for tests that are meant for `manage.py test`, so that pytest can run them."""

from __future__ import annotations

import importlib
import os
import pathlib
import re
import sys
from collections.abc import Iterable

import pytest

_VARIABLE = "DJANGO_SETTINGS_MODULE"
_SETTINGS = re.compile(rf"""{_VARIABLE}["']\s*(?:,|\]\s*=)\s*["']([\w.]+)""")


def set_up(config: pytest.Config, test_files: Iterable[str]) -> None:
    """Do what the `manage.py` above the tests would, unless there is none or the project has set Django up itself."""
    scripts = (folder / "manage.py" for file in test_files for folder in pathlib.Path(file).parents)
    script = next((script for script in scripts if script.is_file()), None)
    named = _SETTINGS.search(script.read_text(errors="replace")) if script else None
    is_set_up = "django.apps" in sys.modules and sys.modules["django.apps"].apps.ready
    if not script or not named or is_set_up:
        return
    os.environ.setdefault(_VARIABLE, named[1])
    sys.path.insert(0, str(script.parent.resolve()))
    importlib.import_module("django").setup()
    # pytest-django makes the test databases itself, once it finds the settings.
    if not config.pluginmanager.hasplugin("django"):
        utilities = importlib.import_module("django.test.utils")
        utilities.setup_test_environment(debug=False)
        utilities.setup_databases(verbosity=0, interactive=False)
