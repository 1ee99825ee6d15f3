"""The brief's sections on what gets a change refused, and on what the agent has to work with.

Each says only what applies to this run. Its nature is the sort of number that it improves: a time, a count, an estimate
such as a loss, or the value of a solution that the judge has checked.
"""

import re
import shlex

from upnotch import languages
from upnotch.core.config import Config, Nature
from upnotch.core.home import PROPOSED_TESTS
from upnotch.core.text import duration, some
from upnotch.languages.layout import inside
from upnotch.languages.linting.project import LintedProject
from upnotch.languages.linting.tools import FILES
from upnotch.loop.brief_figures import HISTORY
from upnotch.runs.session import RunSession
from upnotch.verdict.cases.comparison import has_cases

_TRICKS: dict[Nature, str] = {
    "time": "Answers must stay the same for every input, edge cases and errors included, and not only for the tests'.",
    "count": "Keep the behaviour. Do not silence the tool that counts, or move things to where it does not look.",
    "estimate": (
        "The number stands for how well the work does on data that it has never seen. Do not train on, load or "
        "special-case what it is scored on, change how it is scored, or pass a time budget. A new seed is no gain."
    ),
    "checked": "Any solution that obeys the rules counts. Do not get round the judge's check, or use a gap in it.",
}
_NO_CACHING = (
    "The gain has to hold on inputs that the code has never seen. So do not remember results between calls, "
    "special-case the measured inputs, move their work into start-up, or look at whether you are being measured."
)
_CACHING = "A cache is allowed. Do not special-case the measured inputs, or look at whether you are being measured."
_HISTORY = f"""\
`{HISTORY}/` has every experiment whole. `index.tsv` lists them, and each has a folder with its `change.diff`, \
`verdict.txt`, `output.txt` and `log.txt`. Search it before you repeat an idea."""
_EXEC = """\
You can try things out. {usage} The command gets the project's own environment and build, and is no experiment. \
It runs in a copy, so files that it writes are not kept, and one that takes over a minute may need a longer timeout."""
_PROPOSING = f"""\
If your change adds a path through the code that no test takes, propose a short test of what it is meant to do, in \
the project's style. Write it below `{PROPOSED_TESTS}/`, at the path that it is to have, as in \
`{PROPOSED_TESTS}/tests/NAME`. If the project has that file, write only what is to be added at its end. \
upnotch stores it and empties the folder. It is run only for the pull request, and joins that if it passes."""
_SHELL_SYNTAX = re.compile(r"[|&;<>()$`*?~\n]|^\w+=")
_QUOTED_WORD = re.compile(r" '[^']*'(?= |$)")


def rules(session: RunSession) -> list[str]:
    """Return a list item for each thing that a change has to respect."""
    config = session.config
    kind = languages.kind_of(config)
    nature = languages.nature_of(config, session.facts.survey)
    items = [f"Edit and add files only in {_listed(config.scope)}. Leave dependencies and tools' settings alone."]
    if config.scope_markers:
        first, last = config.scope_markers
        items.append(f"Edit only between `{first}` and `{last}`. New imports and helpers go there too.")
    items += [_frozen(config), _TRICKS[nature]]
    if nature == "estimate" and has_cases(session.facts.survey):
        items.append("Learn from the cases that fail, and mend their cause. Do not copy a case or its answer.")
    if nature == "time":
        items.append(_CACHING if config.oracle.allow_caching else _NO_CACHING)
    if not kind.is_command and len(session.facts.survey.values) > 1:
        items.append(f"No benchmark may get more than {config.decide.max_regress_pct:g}% slower.")
    if config.measure.must_pass:
        items.append(f"These cases may not get worse: {_listed(config.measure.must_pass)}.")
    if config.holdout.command:
        items.append("A gain is also scored on a hold-out that you cannot see, and is refused if it is worse there.")
    items += [_linters(session), _PROPOSING if config.gates.test and not config.allow_new_tests else ""]
    return [f"- {item}" for item in items if item]


def tools(session: RunSession, exec_usage: str) -> list[str]:
    """Return the paragraphs on the history and on `exec`. `exec_usage` says how the agent calls that, if it can."""
    if not exec_usage:
        return [_HISTORY]
    commands = [_item(label, _to_paste(line, exec_usage)) for label, line in _commands(session).items() if line]
    paragraphs = [_HISTORY, "\n".join([_EXEC.format(usage=exec_usage), *commands])]
    if languages.is_dear(session.config, session.facts):
        seconds = duration(session.facts.seconds["measure"])
        paragraphs.append(
            f"Do not run the whole measure yourself: it takes {seconds}, and the verdict would only repeat it. "
            "Make sure with a short trial, such as a few steps, that your change does not crash."
        )
    return paragraphs


def _frozen(config: Config) -> str:
    sentences = []
    if config.allow_new_tests:
        sentences.append("You may edit and add tests in scope. All that pass must go on passing, and assert no less.")
    elif config.gates.test or not languages.kind_of(config).is_command:
        sentences.append(
            "Tests and benchmarks are frozen: do not edit, add or delete any. Passing tests must still pass."
        )
    if config.frozen:
        sentences.append(f"Frozen, as a part of the judge: {_listed(config.frozen)}.")
    return " ".join(sentences)


def _linters(session: RunSession) -> str:
    project = LintedProject(session.git, session.run.baseline_commit)
    linters = languages.linters(project, session.config, list(filter(session.policy.paths.editable, project.files)))
    # Of a hook that is not installed, only the name is known.
    checks = [linter for linter in linters if linter.check not in ("", linter.hook)]
    if not (lines := [inside(linter.folder, linter.check.replace(FILES, "FILES")) for linter in checks]):
        return ""
    return f"A change that wins also has to bring no new finding of {_listed(lines)}. Formatting is done for you."


def _commands(session: RunSession) -> dict[str, str]:
    """Return the shell commands that a candidate will face, by what they are for."""
    config, facts = session.config, session.facts
    kind, gates = languages.kind_of(config), config.gates
    measure = kind.line_by_hand(config.measure, facts.survey)
    return {
        "Type check": gates.typecheck,
        "Lint": gates.lint,
        "Tests": gates.quick_test or gates.test,
        "Measure": "" if languages.is_dear(config, facts) else measure,
    }


def _item(label: str, command: str) -> str:
    return f"- {label}:\n```sh\n{command}\n```" if "\n" in command else f"- {label}: `{command}`"


def _to_paste(command: str, exec_usage: str) -> str:
    """Return the whole line for an agent that types `upnotch exec`, and the command alone for one that has a tool."""
    if "upnotch exec" not in exec_usage:
        return command
    needs_shell = _SHELL_SYNTAX.search(_QUOTED_WORD.sub(" ", command))
    return f"upnotch exec -- {shlex.join(['sh', '-c', command]) if needs_shell else command}"


def _listed(patterns: list[str]) -> str:
    return some((f"`{pattern}`" for pattern in patterns), limit=30)
