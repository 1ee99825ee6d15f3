"""The command `upnotch init`: checks its flags, has the repository set up, and shows what was found.

`setup/` does the work. In the config that it writes, the kind is the way to measure, the scope is what an agent may
edit, and frozen files may not be edited. Gates are commands that a change has to pass, and carried files are untracked
ones that checkouts need. A kernel is one hot function with a harness, added as a named config, a target.
"""

import functools
import os
from argparse import Namespace
from pathlib import Path
from typing import Any

import msgspec

from upnotch import languages
from upnotch.cli.agent_flags import configure_agent
from upnotch.cli.console import Output, progress, say
from upnotch.core.errors import UsageError
from upnotch.core.text import clip, count, duration, figure, one_line, some
from upnotch.languages.detection import InitOptions
from upnotch.loop.draft import draft
from upnotch.measure.budget import LONG_SECONDS
from upnotch.runs.repository import Repository
from upnotch.setup import init as setup_init
from upnotch.setup import kernel
from upnotch.setup.costs import Costs
from upnotch.setup.init import InitResult
from upnotch.setup.layouts.takeover import FLAGS_FOR_VERIFY
from upnotch.setup.trial.metric import FirstReading
from upnotch.setup.trial.retries import Author

_FLAGS_WITHOUT_USE_FOR_A_KERNEL = ("scope", "python", "agent", "agent_command", "target")
# Longer lists are cut short in the text. The JSON has them whole.
_SHOWN_BENCHMARK_FILES = 3
_SHOWN_SCOPE_PATTERNS = 10
_SHOWN_KERNEL_FILES = 20
_SHOWN_LINE_CHARACTERS = 160


def init(args: Namespace) -> Output:
    _check_kind(args.kind)
    if args.kind and (args.time or args.verify or args.from_script or args.draft or args.kernel):
        raise UsageError("--kind picks benchmarks that are there, or the language of --from-tests. Leave it out.")
    if args.kernel is not None:
        return _add_kernel(args)
    if args.from_script is not None and not args.from_script.strip():
        raise UsageError("--from-script needs the command of your job, such as `--from-script 'python job.py'`.")
    if args.target:
        raise UsageError(
            "`init` writes a config with one target. Leave out --target, and add [targets.NAME] tables to it."
        )
    repo = Repository(args.folder, progress)
    author = _author(args, repo.root)
    with repo.locked("init"):
        result = setup_init.init(repo.git, _options(args, repo.root), args.force, repo.announce, author)
    lines = [
        *(f"{label:>10}  {text}" for label, text in _summary(result).items() if text),
        "",
        *_remarks(result),
        _written_files(result),
        "Next: `upnotch run --agent-command CMD` for the whole loop, or `upnotch baseline`, then `upnotch try TEXT`.",
    ]
    return Output(_json(result), "\n".join(lines))


def _check_kind(name: str | None) -> None:
    """Refuse a --kind that no language has benchmarks of, in the words that any other flag with choices would."""
    # A kind that `is_command` measures one command, not a set of benchmarks. Flags such as --time choose those.
    choices = [kind.name for kind in languages.kinds().values() if not kind.is_command]
    if name is not None and name not in choices:
        raise UsageError(
            f"Argument --kind: invalid choice: {name!r} (choose from {', '.join(map(repr, choices))}). "
            "See `upnotch init --help`."
        )


def _options(args: Namespace, root: Path) -> InitOptions:
    return InitOptions(
        time=args.time,
        verify=args.verify,
        kind=args.kind,
        from_tests=args.from_tests,
        from_script=args.from_script,
        draft=args.draft,
        metric=args.metric,
        pattern=args.pattern,
        higher=args.higher,
        lower=args.lower,
        holdout=args.holdout,
        timeout=args.timeout,
        guard=args.guard,
        goal=args.goal,
        scope=args.scope,
        python=args.python,
        folder=os.path.relpath(args.folder, root),
    )


def _author(args: Namespace, root: Path) -> Author | None:
    """For --draft, return the function that has an agent write a benchmark, and tell the user who pays for that."""
    if not args.draft:
        if args.agent or args.agent_command:
            raise UsageError("At `init`, an agent only writes a benchmark. Add --draft, or give the agent to `run`.")
        return None
    # "rules" is the agent that comes with upnotch. It has no model, and only applies a linter's fixes.
    if args.agent == "rules":
        raise UsageError("The built-in agent cannot write a benchmark. Name another, or use --from-tests.")
    agent = configure_agent(args).with_account(root)
    say(agent.who_pays, args.json)
    return functools.partial(draft, agent)


def _add_kernel(args: Namespace) -> Output:
    for flag in (*_FLAGS_WITHOUT_USE_FOR_A_KERNEL, *FLAGS_FOR_VERIFY):
        if getattr(args, flag):
            raise UsageError(f"--kernel writes a whole target of its own. Leave out --{flag.replace('_', '-')}.")
    repo = Repository(args.folder, progress)
    with repo.locked("init"):
        result = kernel.add(repo.git, args.kernel, args.goal, args.guard)
    next_command = "upnotch baseline"
    if len(result.config.targets) > 1:
        next_command += f" --target {args.kernel}"
    lines = [f"Wrote {some(result.written, _SHOWN_KERNEL_FILES)}.", *_remarks(result), f"Next: `{next_command}`."]
    return Output(_json(result) | {"target": args.kernel}, "\n".join(lines))


def _json(result: InitResult) -> dict[str, Any]:
    costs = result.costs
    return {
        "written": result.written,
        "config": msgspec.to_builtins(result.config),
        "benchmark_files": result.benchmark_files,
        "benchmarks": list(costs.benchmarks) if costs else [],
        "seconds": {"discard": round(costs.discard, 1), "keep": round(costs.keep, 1)} if costs else None,
        "reading": result.reading._asdict() if result.reading else None,
        "roles": {"judge": result.judge, "work": result.config.scope} if _prints_number(result) else None,
        "notes": result.notes,
        "warnings": result.warnings,
    }


def _prints_number(result: InitResult) -> bool:
    kind = languages.kind_of(result.config)
    return kind.is_command and not kind.times_command


def _remarks(result: InitResult) -> list[str]:
    return [*result.notes, *(f"warning: {warning}" for warning in result.warnings)]


def _written_files(result: InitResult) -> str:
    *others, last = result.written
    sentence = f"Wrote {some(others)} and {last}." if others else f"Wrote {last}."
    # `program` is the path of the instructions for the agent. `init` has left an existing one alone.
    if result.config.program not in result.written:
        sentence += f" Kept your {result.config.program}."
    return sentence


def _summary(result: InitResult) -> dict[str, str]:
    """Return the rows of the table that describes the config, by their labels. A row with no text is not shown."""
    config = result.config
    build = config.gates.build
    # These are the compiled modules that the build makes.
    if result.natives:
        build += f", which compiles {some(result.natives)}"
    return {
        "measure": _describe_measure(result),
        "read": _describe_reading(result.reading) if result.reading else "",
        "hold-out": f"`{config.holdout.command}`" if config.holdout.command else "",
        **_describe_roles(result),
        "python": config.measure.python if config.measure.python != "python" else "",
        "build": build,
        "typecheck": config.gates.typecheck,
        "lint": config.gates.lint,
        "test gate": config.gates.test or "none found; set `test` under [gates]",
        "carried": some(config.carry),
        "a verdict": _describe_costs(result.costs) if result.costs and not _is_dear(result) else "",
        "one run": duration(result.reading.seconds) if result.reading and _is_dear(result) else "",
    }


def _is_dear(result: InitResult) -> bool:
    """Whether the command is so long that verdicts take few runs. `baseline` then says what they cost."""
    return result.reading is not None and result.reading.seconds > LONG_SECONDS


def _describe_reading(reading: FirstReading) -> str:
    value = f"{figure(reading.value).removesuffix('.0')} {reading.unit}".strip()
    named = f"{reading.name} = {value}" if reading.name else value
    return f"{named}, from the line `{clip(one_line(reading.line), _SHOWN_LINE_CHARACTERS)}`"


def _describe_roles(result: InitResult) -> dict[str, str]:
    config = result.config
    scope = some(config.scope, _SHOWN_SCOPE_PATTERNS)
    # Tests and benchmarks are frozen without being listed, unless `unfreeze` makes exceptions.
    always_frozen = [] if config.unfreeze else ["tests and benchmarks"]
    if not _prints_number(result):
        return {"scope": scope, "frozen": some([*always_frozen, *config.frozen])}
    judge = [f"the judge ({some(result.judge, _SHOWN_SCOPE_PATTERNS)})"] if result.judge else []
    return {"scope": f"the work ({scope})", "frozen": ", ".join([*judge, *always_frozen])}


def _describe_measure(result: InitResult) -> str:
    kind, measure = languages.kind_of(result.config), result.config.measure
    if kind.times_command:
        return f"the time of `{measure.command}`"
    if kind.is_command:
        return f"the number from `{measure.command}`; {measure.direction} is better"
    benchmarks = count(len(result.costs.benchmarks), f"{kind.name} benchmark") if result.costs else "the benchmarks"
    return f"{benchmarks} in {some(result.benchmark_files, _SHOWN_BENCHMARK_FILES)}"


def _describe_costs(costs: Costs) -> str:
    """Say how long it takes to discard a change and to keep one. Tests that `init` cut short make it a lower bound."""
    # Where there is a quick test, a discard runs only that, so the time of the whole suite does not matter to it.
    discard = "over" if costs.test_was_cut_short and costs.quick_test is None else "about"
    keep = "over" if costs.test_was_cut_short else "about"
    return f"{discard} {max(costs.discard, 1):.0f} s to discard, {keep} {max(costs.keep, 1):.0f} s to keep"
