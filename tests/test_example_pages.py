"""Plays each page in docs/examples/ on its example: the edits in its `diff` blocks, and its `console` blocks."""

import contextlib
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from servers import free_port
from support import EXIT_CODES, FAST_START

pytestmark = pytest.mark.slow

FOLDER = Path(__file__).parent.parent / "docs/examples"
# The tests use a free port in place of this one.
PORT = "8377"
# A page with these words shows figures that vary.
NOISY = "your figures will differ"


def apply(project, diff):
    header, *lines = diff.splitlines(keepends=True)
    old, new = ("".join(line[1:] for line in lines if line[0] in (" ", sign)) for sign in "-+")
    project.edit(header.removeprefix("--- ").strip(), old, new)


def play(project, command, servers):
    """Run a command, and return what it prints. Of one that goes on in the background, that is its first line."""
    words = shlex.split(command)
    if words[-1] == "&":
        server = subprocess.Popen(words[:-1], cwd=project.root, env=project.env, stdout=subprocess.PIPE, text=True)
        servers.enter_context(server)
        servers.callback(server.terminate)
        return server.stdout.readline()
    assert words[0] == "upnotch"
    result = project.run(*words[1:], as_json=False)
    assert result.code == (EXIT_CODES[result.stdout.split()[0]] if words[1] == "try" else 0), result
    return result.stdout


def pattern(shown, is_noisy):
    """An ellipsis stands for anything."""
    text = re.escape(shown).replace("…", ".*")
    return re.sub(r"\d+(?:\\\.\d+)?", r"[\\d.]+", text) if is_noisy else text


@pytest.mark.parametrize("name", ["lint-count", "prompt", "training"])
def test_a_page_prints_what_it_shows(project, name):
    port = str(free_port())
    project.env |= FAST_START
    project.example(name)
    for file in project.root.glob("*.*"):
        if file.is_file():
            file.write_text(file.read_text(encoding="utf-8").replace(PORT, port), encoding="utf-8")
    project.commit()
    text = (FOLDER / f"{name}.md").read_text(encoding="utf-8").replace(PORT, port)
    with contextlib.ExitStack() as servers:
        for language, block in re.findall(r"(?ms)^```(diff|console)\n(.*?)^```", text):
            if language == "diff":
                apply(project, block)
                continue
            for step in re.split(r"(?m)^\$ ", block)[1:]:
                command, *shown = step.splitlines()
                printed = play(project, command, servers)
                for line in shown:
                    assert re.search(f"(?m)^{pattern(line, NOISY in text)}$", printed), f"{line}\nis not in\n{printed}"
