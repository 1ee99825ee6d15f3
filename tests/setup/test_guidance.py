"""What a brief keeps of program.md: the user's guidance, and no order on how to lead a loop."""

from pathlib import Path

import pytest

from upnotch import languages
from upnotch.core.config import Config, Measure
from upnotch.setup import files, guidance

CONFIG = Config(goal="Cost less", frozen=["bench.sh"], measure=Measure(kind="metric", command="sh bench.sh"))
IDEAS = Path(languages.__file__).with_name("python") / "ideas.md"
RELEASED = (Path(__file__).with_name("programs") / "release-0.1.0.md").read_text()
TODAY = files.program_text(CONFIG, [], IDEAS, "estimate")
ONLY_IDEAS = "## Ideas" + TODAY.partition("## Ideas")[2].rstrip()


def of(document, nature="estimate", config=CONFIG):
    return guidance.of(document, config, nature, [])


@pytest.mark.parametrize("program", [TODAY, RELEASED], ids=["today", "released"])
def test_of_the_template_only_the_ideas_are_left(program):
    assert of(program) == ONLY_IDEAS
    assert of(files.harness_text()) == ""


@pytest.mark.parametrize("program", [TODAY, RELEASED], ids=["today", "released"])
def test_what_the_user_has_added_or_reworded_stays_wherever_it_is(program):
    edits = {
        "2. Make the edit.": "2. Make the edit. Keep the comments in French.",
        "## Stopping\n": "## Stopping\n\nThe tokenizer is off limits, e.g. its tables.\n",
        "files in `src/`.": "files in `src/parser/`.",
        "| ABORTED |": "| ODD | 9 | Our cluster is full. | Use a smaller batch. |\n| ABORTED |",
        '"what you changed" --json`. It commits': '"what you did" --json`. It commits',
        "## Verdicts": "# Data\n\n```sh\n# not a heading\nhead data.csv\n```\n\n## Verdicts",
    }
    for old, new in edits.items():
        assert old in program
        program = program.replace(old, new)
    kept = of(program)
    for phrase in (
        "in French.",
        "off limits, e.g. its tables.",
        "`src/parser/`",
        "| --- |\n| ODD | 9 |",
        "\n## Data\n",
    ):
        assert phrase in kept
    assert "```sh\n# not a heading\nhead data.csv\n```" in kept
    assert not [phrase for phrase in ("upnotch", "Never stop", "ABORTED", "git reset", "Setup") if phrase in kept]


def test_advice_on_speed_is_for_a_time_alone():
    program = files.program_text(CONFIG, [], IDEAS, "time") + "- Try a wider layer.\n"
    assert of(program) == "## Ideas\n\n- Try a wider layer."
    assert "Let C do the loop" in of(program, "time") and "A better algorithm" in of(program, "time")


def test_another_tools_loop_goes_and_its_knowledge_stays():
    kept = of(
        "# lab\n\n## Experimentation\n\nThe optimiser is fair game. Memory is a soft limit.\n\n"
        "## Logging results\n\nPut a row into `results.tsv`. It has five columns.\n\n"
        "## The experiment loop\n\nLOOP FOREVER:\n\n1. Hack `train.py`.\n2. git commit\n3. If worse, git reset.\n\n"
        "**NEVER STOP**: the human sleeps.\n"
    )
    assert kept == "## Experimentation\n\nThe optimiser is fair game. Memory is a soft limit."


@pytest.mark.parametrize(
    "order", ["Log it in results.tsv.", "Read the loss from `run.log`.", "`WORSE` → `git checkout train.py`"]
)
def test_a_stray_order_goes(order):
    assert of(f"Try dropout. {order}") == "Try dropout."


def test_a_users_own_page_loses_only_its_orders():
    own = (
        "## Output\n\nThe benchmark runs git commit on 1000 files.\nDo not stop at small tweaks.\n\n"
        "- The parser must never stop at a bad line.\n- Sort the imports before you run `upnotch try`."
    )
    assert of(f"{own}\n- Run `upnotch try` twice.\n- Then git commit.\n- Never stop unless told.\n") == own
