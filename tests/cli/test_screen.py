"""What a terminal shows, and that a pipe gets none of it."""

import os
import re
from types import SimpleNamespace

import pyte
import pytest
from support import agent
from terminal import Terminal

from upnotch.cli.drawing import Drawing
from upnotch.cli.run_view import RunView
from upnotch.core.config import Measure
from upnotch.loop.budget import Budget
from upnotch.report import terminal
from upnotch.verdict.result import Benchmark, Verdict

COLOUR = re.compile(rb"\x1b\[[\d;]*m")


def on_terminal(project, *args, columns=100, **env):
    usual = {name: value for name, value in project.env.items() if name != "NO_COLOR"} | {"TERM": "xterm"}
    return Terminal(project.root, usual | env, *args, columns=columns)


@pytest.mark.slow
def test_a_run_is_live_below_its_verdicts_and_leaves_only_those(started):
    held = 'cost 70; echo "until [ -e $here/released ]; do sleep 0.1; done" >> src/main.sh; echo 宽' + "宽" * 60
    shown = on_terminal(started, *agent(started, "cost 80", "cost 99", held), "--iterations", 3, columns=70)
    try:
        text = shown.until("[3] measuring □ pair 1 … 宽", "2 of 3 iterations")
        assert "●· 1 of 2 kept, score about -20.00% (not verified)" in text
        assert text.index("KEEP improved") < text.index("DISCARD") < text.index("───")
        started.run("stop").ok()
        assert shown.until("stopping after this verdict").count("─" * 60) == 1
    finally:
        started.release()
    assert shown.finish() == 0
    assert "The run ended" in shown.text and not re.search("─|measuring|not verified", shown.text)
    row = next(n for n, line in enumerate(shown.screen.display) if "KEEP" in line)
    assert shown.screen.buffer[row][4].fg == "green"


@pytest.mark.slow
def test_no_color_a_dumb_terminal_and_a_pipe(started):
    started.cost(90)
    shown = on_terminal(started, "try", "a", NO_COLOR="1")
    assert shown.finish() == 0 and "measuring ■□ pair 2".encode() in shown.raw and not COLOUR.search(shown.raw)
    assert shown.text.startswith("KEEP improved") and "measuring" not in shown.text
    started.cost(80)
    shown = on_terminal(started, "try", "b", TERM="dumb")
    assert shown.finish() == 0 and shown.raw.startswith(b"KEEP") and b"\x1b" not in shown.raw
    piped = started.run(*agent(started, "cost 70"), "--iterations", 1, as_json=False).ok()
    assert "KEEP" in piped.stdout and not re.search("[\x1b─]", piped.stdout) and not piped.stderr


def test_each_lane_has_a_line():
    lanes = [
        {"lane": 1, "agent": "claude", "step": "pair 3", "iteration": 7, "description": "hoist"},
        {"lane": 2, "agent": "codex", "step": "the agent is at work", "iteration": None, "description": None},
    ]
    repo = SimpleNamespace(running=lambda: {"lanes": lanes}, stop_requested=False, ledger=SimpleNamespace(stamp=1))
    assert RunView(repo, Measure(), Budget()).lines()[-2:] == [
        "lane 1 (claude) [7] measuring ■■□ pair 3 … hoist",
        "lane 2 (codex) the agent is at work …",
    ]


def test_the_table_gives_no_number_for_what_is_unproven_and_never_drops_a_proven_row_for_it():
    rows = [Benchmark(f"noisy_{n}", "ns", 100, 130, 30, 0.4, 1.3) for n in range(25)]
    rows.append(Benchmark("steady", "ns", 100, 98, -2, 0.001, 0.98))
    text = terminal.verdict(Verdict("KEEP", "improved", 0.98, "", pairs=5, benchmarks=rows))
    assert re.search(r"steady .* -2.00%", text) and text.count(" ~\n") == 19
    assert "30.00%" not in text and "and 6 more" in text


def test_live_lines_are_plain_text_cut_to_the_screen_and_leave_nothing_behind():
    screen = pyte.Screen(30, 4)
    stream = pyte.Stream(screen)
    stream.feed("said\r\n")
    drawing = Drawing(lambda text: stream.feed(text.replace("\n", "\r\n")))
    size = os.terminal_size((30, 4))
    drawing.update(["[bold]1[/bold] :smile: 'a'", "宽" * 40, "x" * 40, "one line too many"], size)
    assert [line.rstrip() for line in screen.display[:2]] == ["said", "[bold]1[/bold] :smile: 'a'"]
    assert screen.display[2].rstrip().endswith("宽…") and screen.display[3].rstrip() == "x" * 28 + "…"
    assert {char.fg for char in screen.buffer[1].values()} == {"default"} and not screen.cursor.hidden
    stream.feed("^C")
    drawing.erase()
    stream.feed("next")
    assert "\n".join(line.rstrip() for line in screen.display).rstrip() == "said\nnext"


def test_status_on_a_terminal_does_not_import_rich(started):
    shown = on_terminal(started, "status", PYTHONPROFILEIMPORTTIME="1")
    assert shown.finish() == 0 and b"upnotch.cli.screen" in shown.raw and not re.search(rb"\brich\b", shown.raw)
