"""`init --draft`: the agent writes a benchmark, and upnotch proves that it runs and reaches the scope."""

from upnotch.core import secrets
from upnotch.core.config import DRAFT
from upnotch.core.errors import UsageError
from upnotch.core.home import replace_file
from upnotch.core.text import count, quote, some
from upnotch.execution.side import Side
from upnotch.loop.agents.base import AgentError, Turn
from upnotch.loop.agents.configured import ConfiguredAgent
from upnotch.loop.agents.environment import agent_environment, new_scratch
from upnotch.repo import manifest
from upnotch.repo.checkout import Checkout
from upnotch.setup import proposals
from upnotch.setup.detect import Found

_TURNS = 4
_MOST_BYTES = 200_000
_BRIEF = """\
# Your task

Write {file}, a benchmark file for this project, and change nothing else. Later, changes to {scope} will be
judged by it. The goal: {goal}

- Read the code, its docs and its tests, and choose 3 to 10 things that its users really spend time on.
- Write each as `def test_name(benchmark):` in the style of pytest-benchmark: build the input, then call
  `benchmark(function, *arguments)` once, and assert on the result. The fixture is supplied; do not import its plugin.
- Call the public interface, with inputs of realistic size and variety, as literals or made with a fixed seed. One call
  should take between 0.1 and 20 ms, do the same work every time, and return its result.
- Use no network, no files outside the repository, and no package that the project does not use already.
- Keep it short and plain: a person will read it before it is frozen.

Do not commit, and do not run it: that is done for you. End your output with one line that says what it measures.
"""


def draft(author: ConfiguredAgent, side: Side, found: Found) -> tuple[str, list[str]]:
    """Return the file's text, and notes. `side` holds the commit, built, and afterwards the file too."""
    context, folder = side.context, side.path.parent
    # A clone of its own, so that nothing else that it changes can help the benchmark to run.
    workspace = Checkout(folder / "agent", context.source, context.store, with_secrets=False)
    workspace.update(head := context.source.head(), head)
    file, problem, cost = workspace.path / DRAFT, "", 0.0
    task = _BRIEF.format(file=DRAFT, scope=some(found.config.scope, 10), goal=found.config.goal)
    for number in range(1, _TURNS + 1):
        context.transcript.step(f"the agent writes {DRAFT}, turn {number}")
        mend = f"\n# Your last turn\n\nMend this in the file, which is as you left it. {problem}\n" * bool(problem)
        replace_file(folder / "brief.md", secrets.hide(task + mend).encode())
        scratch, env = new_scratch(workspace.path), agent_environment(context, workspace.path, author.account)
        turn = Turn(
            workspace.path, folder / "brief.md", scratch, env, author.turn_seconds, context.transcript.write, [DRAFT]
        )
        turn.model, turn.allow_web, turn.is_on_login = author.model, author.allow_web, author.is_on_login
        try:
            author.agent.take(turn)
        except AgentError as error:
            raise UsageError(f"The agent wrote no benchmark. {error}") from None
        finally:
            manifest.remove_folder(scratch)
        cost += turn.usage.cost or 0
        is_there = file.is_file() and not file.is_symlink() and file.stat().st_size < _MOST_BYTES
        text = secrets.hide(file.read_text(encoding="utf-8-sig", errors="replace")) if is_there else ""
        if not (problem := _problem(side, found, text)):
            spent = f"{count(number, 'turn')}{f' and ${cost:.2f}' * bool(cost)}"
            return text, [
                f"The agent wrote {DRAFT} in {spent}. Each benchmark in it runs, and reaches the scope. "
                "Read it, and edit it if you like, before `baseline` freezes it: every verdict will rest on it."
            ]
    raise UsageError(
        f"After {_TURNS} turns the agent's benchmark does not work. {problem}\nTry another --model, say what "
        "to measure with --goal, or use `upnotch init --from-tests`."
    )


def _problem(side: Side, found: Found, text: str) -> str:
    if not text.strip():
        return f"{DRAFT} is missing, empty, or over 200 kB."
    replace_file(side.path / DRAFT, text.encode())
    try:
        tour, timings = proposals.trace(side, [DRAFT], ["*"])
    except UsageError as error:
        return error.message.partition(": ")[2] if error.message.startswith("On the ") else error.message
    for test, report in tour.problems.items():
        return f"{test} {report.event}.{quote(report.text)}"
    outside = [name for name, timing in timings.items() if proposals.is_foreign(found, timing.reach)]
    return f"The timed part of {some(outside)} runs no code in {some(found.config.scope)}." * bool(outside)
