"""The docs' commands run, their configs load, and their links lead somewhere."""

import re
import shlex
import shutil
import socket
from pathlib import Path

import jsonschema
import pytest
from schema import SCHEMA
from support import FAST_START

from upnotch.cli import arguments
from upnotch.cli.parser import Parser
from upnotch.core import config_file
from upnotch.core.errors import STATUS

ROOT = Path(__file__).parent.parent
PAGES = {
    str(path.relative_to(ROOT)): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
LIBRARY = "def total(n):\n    return sum(range(n)) + {}\n"
TESTS = "from lib import total\n\ndef test_total(benchmark):\n    assert benchmark(total, 4) == 6\n"
SCORER = """import sys
import model
rows = open(f"data/{sys.argv[1]}.txt").read().splitlines()
print("accuracy:", sum(map(model.predict, rows)) / len(rows))
"""


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", PAGES[page])


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith("upnotch "))
    return [shlex.split(line, comments=True)[1:] for line in lines]


def set_up(project, first):
    """As the page's first command expects it. The agents are there to be found, and get no turn."""
    for name in ("claude", "codex", "aider", "opencode"):
        project.write(project.folder / "bin" / name, "#!/bin/sh\nexit 1\n").chmod(0o755)
    project.env |= FAST_START | {"PATH": f"{project.folder}/bin:{project.env['PATH']}"}
    project.write("lib.py", LIBRARY.format(0))
    project.write("tests/test_lib.py", TESTS)
    if "--verify" in first and first[0] == "init":
        project.write("score.py", SCORER)
        project.write("model.py", "def predict(text):\n    return len(text) > 3\n")
        project.write("data/val.txt", "a\nlong\nlonger\n")
        project.write("data/test.txt", "b\nbc\nbig one\n")
    elif first[0] != "init" or "--kernel" in first:
        project.metric(scope=["src/", "lib.py"])
    project.git("update-ref", "refs/remotes/origin/main", project.commit())
    if first[0] not in ("init", "baseline"):
        project.baseline()
        project.attempt(90).kept()


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(commands, PAGES)))
def test_the_commands_of_a_page_run_in_order(project, page):
    if "--kernel" in commands(page)[0] and not shutil.which("cargo"):
        pytest.skip("needs cargo")
    set_up(project, commands(page)[0])
    for words in commands(page):
        if words[0] == "watch":
            running = project.spawn(*words)
            assert "http://127.0.0.1:" in running.process.stdout.readline()
            running.process.terminate()
            assert running.process.wait() == 0
        elif words[0] == "try":
            project.write("lib.py", LIBRARY.format("sum(range(9999)) * 0"))
            assert project.run(*words)["status"] == "DISCARD"
        elif "HEAD:6379" in words:
            with socket.socket() as closed:
                closed.bind(("127.0.0.1", 0))
                project.run(*words[:-1], f"127.0.0.1:{closed.getsockname()[1]}").refused("--ray")
        else:
            project.run(*words, *["--iterations", 0] * (words[0] == "run")).ok()


def test_every_command_and_flag_in_running_text_exists():
    for page, text in PAGES.items():
        for name, rest in re.findall(r"`upnotch ([a-z]+)([^`]*)`", text):
            # This one is no command, but a request that aider's model may write in its reply.
            if name == "read":
                continue
            parser = Parser()
            (arguments._COMMANDS[name].add_flags or id)(parser)
            arguments._add_shared_flags(parser)
            assert set(re.findall(r"--[a-z-]+", rest)) <= set(parser._option_string_actions), (page, name, rest)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml") and "mcp" not in page])
def test_its_configs_load(page):
    assert all(config_file.parse_all(block.encode()) for block in blocks(page, "toml"))


def test_links_lead_to_files_and_headings():
    def anchors(file):
        headings = re.findall(r"(?m)^#+ (.*)", file.read_text(encoding="utf-8"))
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    for page, text in PAGES.items():
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            file = (ROOT / page).parent / path if path else ROOT / page
            assert file.exists() and (not anchor or anchor in anchors(file)), (page, path, anchor)


def test_the_schema_has_every_command_and_reason():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    assert set(arguments._COMMANDS) - set(SCHEMA["$defs"]) == {"mcp"}
    assert SCHEMA["$defs"]["reason"]["enum"] == list(STATUS)
