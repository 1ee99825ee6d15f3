"""`init --draft`: the agent writes a benchmark, and upnotch proves that it runs and reaches the scope.

This is for a project that has no benchmark yet. The scope is the files that later experiments may edit. The agent reads
its task, the brief, and edits a clone of its own. Its file is then tried in `side`, a separate built checkout.

`DRAFT` is the file's name. A turn is one start of the agent. The `rules` are those of the project's language: they say
what a benchmark looks like (`style`), and run the file to see what is wrong with it (`find_problem`).
"""

from pathlib import Path

from upnotch.core import secrets
from upnotch.core.config import DRAFT
from upnotch.core.errors import UsageError
from upnotch.core.home import replace_file
from upnotch.core.text import count, some
from upnotch.execution.side import Side
from upnotch.languages.detection import Draft, DraftRules
from upnotch.loop.agents.base import AgentError, Turn
from upnotch.loop.agents.configured import ConfiguredAgent
from upnotch.loop.agents.environment import agent_environment, new_scratch
from upnotch.repo import manifest
from upnotch.repo.checkout import Checkout

_MOST_TURNS = 4
_MOST_BYTES = 200_000
_MOST_PATTERNS_IN_BRIEF = 10
_BRIEF = """\
# Your task

Write {file}, a benchmark file for this project, and change nothing else. Later, changes to {scope} will be
judged by it. The goal: {goal}

- Read the code, its docs and its tests, and choose 3 to 10 things that its users really spend time on.
- {style}
- Call the public interface, with inputs of realistic size and variety, as literals or made with a fixed seed. One call
  should take between 0.1 and 20 ms, do the same work every time, and return its result.
- Use no network, no files outside the repository, and no package that the project does not use already.
- Keep it short and plain: a person will read it before it is frozen.

Do not commit, and do not run it: that is done for you. End your output with one line that says what it measures.
"""
_AFTER_A_PROBLEM = """
# Your last turn

Mend this in the file, which is as you left it. {problem}
"""


def draft(author: ConfiguredAgent, side: Side, rules: DraftRules) -> Draft:
    """Give the agent turns until its file works. The side holds the built commit, and afterwards the file too."""
    workspace = _new_workspace(side)
    scope = some(side.config.scope, _MOST_PATTERNS_IN_BRIEF)
    task = _BRIEF.format(file=DRAFT, scope=scope, goal=side.config.goal, style=rules.style)
    brief = task
    dollars = 0.0
    for turn_number in range(1, _MOST_TURNS + 1):
        side.transcript.step(f"the agent writes {DRAFT}, turn {turn_number}")
        dollars += _take_turn(author, side, workspace, brief)
        text = _read_draft(workspace / DRAFT)
        problem = _find_problem(side, rules, text)
        if not problem:
            return Draft(text, [_note(turn_number, dollars)])
        brief = task + _AFTER_A_PROBLEM.format(problem=problem)
    raise UsageError(
        f"After {_MOST_TURNS} turns the agent's benchmark does not work. {problem}\nTry another --model, say what "
        "to measure with --goal, or use `upnotch init --from-tests`."
    )


def _new_workspace(side: Side) -> Path:
    """Give the agent a clone of its own, so that nothing else that it changes can help the benchmark to run."""
    context = side.context
    # `source` is the user's repository, and `store` has the files that a checkout needs and git does not have.
    workspace = Checkout(side.path.parent / "agent", context.source, context.store, with_secrets=False)
    head = context.source.head()
    workspace.update(head, head)
    return workspace.path


def _take_turn(author: ConfiguredAgent, side: Side, workspace: Path, brief: str) -> float:
    """Let the agent work on the brief, and return the dollars that it has reported."""
    brief_file = workspace.parent / "brief.md"
    replace_file(brief_file, secrets.hide(brief).encode())
    turn = Turn(
        workspace=workspace,
        brief=brief_file,
        scratch=new_scratch(workspace),
        env=agent_environment(side.context, workspace, author.account),
        timeout=author.turn_seconds,
        log=side.transcript.write,
        editable=[DRAFT],
        model=author.model,
        allow_web=author.allow_web,
        # This says that a subscription is meant to pay, and not an API key.
        is_on_login=author.is_on_login,
    )
    try:
        author.agent.take(turn)
    except AgentError as error:
        raise UsageError(f"The agent wrote no benchmark. {error}") from None
    finally:
        manifest.remove_folder(turn.scratch)
    return turn.usage.cost or 0


def _read_draft(file: Path) -> str:
    """Return the file's text with any key hidden. It is empty if the file is missing, a link, or too large."""
    if not file.is_file() or file.is_symlink() or file.stat().st_size >= _MOST_BYTES:
        return ""
    return secrets.hide(file.read_text(encoding="utf-8-sig", errors="replace"))


def _find_problem(side: Side, rules: DraftRules, text: str) -> str:
    """Put the text into the side's checkout, and return what is wrong with it, or an empty string."""
    if not text.strip():
        return f"{DRAFT} is missing, empty, or over 200 kB."
    replace_file(side.path / DRAFT, text.encode())
    return rules.find_problem(side)


def _note(turns: int, dollars: float) -> str:
    spent = count(turns, "turn")
    if dollars:
        spent += f" and ${dollars:.2f}"
    return (
        f"The agent wrote {DRAFT} in {spent}. Each benchmark in it runs, and reaches the scope. "
        "Read it, and edit it if you like, before `baseline` freezes it: every verdict will rest on it."
    )
