import functools
import os
from argparse import Namespace
from typing import Any

import msgspec

from upnotch.cli.agent_flags import configure_agent
from upnotch.cli.console import Output, progress, say
from upnotch.core.errors import UsageError
from upnotch.core.text import count, some
from upnotch.loop.draft import draft
from upnotch.runs.repository import Repository
from upnotch.setup import init as files
from upnotch.setup import kernel
from upnotch.setup.costs import Costs
from upnotch.setup.detect import Found, Wishes


def init(args: Namespace) -> Output:
    if (args.metric or args.higher) and not args.verify:
        raise UsageError("--metric and --higher describe what --verify prints. Add `--verify CMD`.")
    if args.kernel is not None:
        return _add_kernel(args)
    if args.target:
        raise UsageError(
            "`init` writes a config with one target. Leave out --target, and add [targets.NAME] tables to it."
        )
    repo = Repository(args.folder, progress)
    wishes = Wishes(args.time, args.verify, args.metric, args.higher, args.guard, args.goal, args.scope, args.python)
    wishes.folder, wishes.from_tests = os.path.relpath(args.folder, repo.root), args.from_tests
    wishes.kind = args.kind
    if args.draft:
        if args.agent == "rules":
            raise UsageError("The built-in agent cannot write a benchmark. Name another, or use --from-tests.")
        author = configure_agent(args).with_account(repo.root)
        say(author.who_pays, args.json)
        wishes.author = functools.partial(draft, author)
    elif args.agent or args.agent_command:
        raise UsageError("At `init`, an agent only writes a benchmark. Add --draft, or give the agent to `run`.")
    with repo.locked("init"):
        found, written = files.init(repo.git, wishes, args.force, repo.announce)
    config = found.config
    lines = [f"{name:>10}  {fact}" for name, fact in _facts(found).items() if fact]
    lines += ["", *found.notes, *(f"warning: {warning}" for warning in found.warnings)]
    lines += [
        f"Wrote {some(written[:-1]) + ' and ' * bool(written[1:]) + written[-1]}."
        + ("" if config.program in written else f" Kept your {config.program}."),
        "Next: `upnotch run --agent-command CMD` for the whole loop, or `upnotch baseline`, then `upnotch try TEXT`.",
    ]
    return Output(_data(found, written), "\n".join(lines))


def _data(found: Found, written: list[str]) -> dict[str, Any]:
    config, costs = found.config, found.costs
    return {
        "written": written,
        "config": msgspec.to_builtins(config),
        "benchmark_files": found.benchmark_files,
        "benchmarks": list(costs.benchmarks) if costs else [],
        "seconds": costs and {"discard": round(costs.discard, 1), "keep": round(costs.keep, 1)},
        "notes": found.notes,
        "warnings": found.warnings,
    }


def _add_kernel(args: Namespace) -> Output:
    if unused := [flag for flag in ("scope", "python", "agent", "agent_command", "target") if getattr(args, flag)]:
        raise UsageError(f"--kernel writes a whole target of its own. Leave out --{unused[0].replace('_', '-')}.")
    repo = Repository(args.folder, progress)
    with repo.locked("init"):
        found, written = kernel.add(repo.git, args.kernel, args.goal, args.guard)
    config = found.config
    lines = [f"Wrote {some(written, 20)}.", *found.notes, *(f"warning: {warning}" for warning in found.warnings)]
    lines.append(f"Next: `upnotch baseline{f' --target {args.kernel}' * (len(config.targets) > 1)}`.")
    return Output(_data(found, written) | {"target": args.kernel}, "\n".join(lines))


def _facts(found: Found) -> dict[str, str]:
    config, measure = found.config, found.config.measure
    number = count(len(found.costs.benchmarks), f"{measure.kind} benchmark") if found.costs else "the benchmarks"
    return {
        "measure": {
            "time": f"the time of `{measure.command}`",
            "metric": f"the number from `{measure.command}`; {measure.direction} is better",
        }.get(measure.kind, f"{number} in {some(found.benchmark_files, 3)}"),
        "scope": some(config.scope, 10),
        "frozen": some([*["tests and benchmarks"] * (not config.unfreeze), *config.frozen]),
        "python": measure.python if measure.python != "python" else "",
        "build": config.gates.build + f", which compiles {some(found.natives)}" * bool(found.natives),
        "typecheck": config.gates.typecheck,
        "lint": config.gates.lint,
        "test gate": config.gates.test or "none found; set `test` under [gates]",
        "carried": some(config.carry),
        "a verdict": _cost(found.costs) if found.costs else "",
    }


def _cost(costs: Costs) -> str:
    discard = "over" if costs.test_is_longer and costs.quick_test is None else "about"
    keep = "over" if costs.test_is_longer else "about"
    return f"{discard} {max(costs.discard, 1):.0f} s to discard, {keep} {max(costs.keep, 1):.0f} s to keep"
