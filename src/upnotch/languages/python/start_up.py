"""Runs a shell command with a probe in every Python process that it starts, however it starts them.

A probe is a module of upnotch's that runs in the project's interpreter, and a side is the checkout that it runs in.
"""

from pathlib import Path

from upnotch.execution.child import Finished
from upnotch.execution.side import Side
from upnotch.languages.python.toolchain import PROBES
from upnotch.measure.selection import fresh_seed
from upnotch.measure.worker import layout_variables

# Python runs this as it starts. It takes its own folder off the import path, gives way to any sitecustomize that the
# project has, and starts the probe.
_SITECUSTOMIZE = """\
import sys
sys.path[:] = [entry for entry in sys.path if entry != {folder!r}]
ours = sys.modules.pop("sitecustomize")
try:
    import sitecustomize
except ImportError:
    sys.modules["sitecustomize"] = ours
if sys.version_info >= (3, 9):
    from importlib.machinery import SourceFileLoader
    launch = type(sys)("launch")
    launch.__file__ = {launch!r}
    SourceFileLoader("launch", launch.__file__).exec_module(launch)
    launch.import_probe({probe!r}).start({folder!r}, *{arguments!r})
"""


def run_with_probe(side: Side, command: str, probe: str, *arguments: object) -> tuple[Finished, Path]:
    """Run the command as a measurement, and return how it has ended, with the folder for the probe's files.

    Each process calls the probe's function `start` with that folder and the arguments, which are plain data.
    """
    variables, folder = prepare_probe(side, probe, *arguments)
    # `layout_variables` has the environment variables that fix the process's hash seed and memory layout.
    return side.shell("measure", command, layout_variables(fresh_seed()) | variables), folder


def prepare_probe(side: Side, probe: str, *arguments: object) -> tuple[dict[str, str], Path]:
    """Return the variables under which Python starts the probe, and the folder for the probe's files."""
    # This removes the files that the last measurement has left.
    side.sweep()
    folder = side.tmp / probe
    folder.mkdir(parents=True)
    code = _SITECUSTOMIZE.format(folder=str(folder), launch=str(PROBES / "launch.py"), probe=probe, arguments=arguments)
    (folder / "sitecustomize.py").write_text(code, encoding="utf-8")
    usual_path = side.environment().get("PYTHONPATH")
    import_path = f"{folder}:{usual_path}" if usual_path else str(folder)
    return {"PYTHONPATH": import_path}, folder
