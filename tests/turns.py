"""A turn to hand to an agent's driver."""

import psutil

from upnotch.loop.agents.base import Turn

BRIEF = (
    "Make it faster: $(true) {{x}} 'é' 🙂\n"
    + "A line of the brief, of which there are many.\n" * 700
    + "@property, @a.py\nThe end."
)


def make_turn(folder, env, **fields):
    workspace, scratch, brief = folder / "workspace", folder / "scratch", folder / "brief.md"
    workspace.mkdir()
    scratch.mkdir()
    brief.write_text(BRIEF)
    (workspace / "a.py").write_text("x = 1\n")
    return Turn(workspace, brief, scratch, env, **{"timeout": 60, "log": print, "editable": ["a.py"]} | fields)


def survivors(turn):
    return [process for process in psutil.process_iter(["cwd"]) if process.info["cwd"] == str(turn.workspace)]
