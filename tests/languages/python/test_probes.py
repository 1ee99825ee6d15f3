import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from upnotch.languages.python.toolchain import PORTABLE, PROBES

# A version manager keeps its interpreters side by side.
OLDEST = next(Path(sys.base_prefix).parent.glob("*3.9*/bin/python3"), None) or shutil.which("python3.9")


@pytest.mark.skipif(not OLDEST, reason="Python 3.9 is not installed")
def test_every_probe_compiles_on_the_oldest_python():
    """Neither ruff nor `ast` knows all that it refuses."""
    script = "import sys\nfor path in sys.argv[1:]: compile(open(path, 'rb').read(), path, 'exec')"
    subprocess.run([OLDEST, "-c", script, *PROBES.rglob("*.py"), *PORTABLE.glob("*.py")], check=True)
