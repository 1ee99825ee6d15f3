import json
import shlex
import shutil
from dataclasses import dataclass

import pytest
from turns import make_turn, survivors

from upnotch.loop import agents


@pytest.fixture
def turn(tmp_path, monkeypatch):
    """Its PATH has none of the machine's agents."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for tool in filter(shutil.which, ("cat", "sleep", "mkdir", "env", "true", "bwrap")):
        (folder / tool).symlink_to(shutil.which(tool))
    monkeypatch.setenv("PATH", str(folder))
    made = make_turn(tmp_path, {"PATH": str(folder)}, timeout=20)
    yield made
    assert not survivors(made)


@dataclass
class Fake:
    """A script in place of an agent's program. It notes how it was started, and prints what it is told to."""

    turn: object

    def install(self, name, *events, stderr="", then=""):
        self._folder = folder = self.turn.workspace.parent
        lines = (event if isinstance(event, str) else json.dumps(event, ensure_ascii=False) for event in events)
        (folder / "stdout").write_text("\n".join([*lines, ""]))
        (folder / "stderr").write_text(stderr)
        script = folder / "bin" / name
        script.write_text(
            f"#!/bin/sh\ncd {shlex.quote(str(folder))}\n"
            f'printf "%s\\n" "$@" >argv; env >env; cat >stdin; cat stderr >&2; cat stdout; cd workspace\n{then}\n'
        )
        script.chmod(0o755)

    def take(self, name, *events, **script):
        self.install(name, *events, **script)
        return agents.choose(name, None).take(self.turn)

    def seen(self, what):
        return (self._folder / what).read_text()

    @property
    def argv(self):
        return self.seen("argv").splitlines()


@pytest.fixture
def fake(turn):
    return Fake(turn)
