from argparse import Namespace

import msgspec

from upnotch.cli.console import Output
from upnotch.errors import UsageError
from upnotch.project import init as files
from upnotch.project.detect import Wishes
from upnotch.repo.git import Git
from upnotch.text import some


def init(args: Namespace) -> Output:
    if (args.metric or args.higher) and not args.verify:
        raise UsageError("--metric and --higher describe what --verify prints. Add `--verify CMD`.")
    if args.target:
        raise UsageError(
            "`init` writes a config with one target. Leave out --target, and add [targets.NAME] tables to it."
        )
    wishes = Wishes(args.time, args.verify, args.metric, args.higher, args.guard, args.goal, args.scope, args.python)
    found, written = files.init(Git.find(args.folder), wishes, args.force)
    config, measure = found.config, found.config.measure
    facts = {
        "measure": {
            "pytest": f"the pytest benchmarks in {some(found.benchmark_files)}",
            "time": f"the time of `{measure.command}`",
            "metric": f"the number from `{measure.command}`; {measure.direction} is better",
        }[measure.kind],
        "scope": some(config.scope, 10),
        "frozen": some([*["tests and benchmarks"] * (not config.unfreeze), *config.frozen]),
        "python": measure.python if measure.python != "python" else "",
        "build": config.gates.build,
        "test gate": config.gates.test or "none found; set `test` under [gates]",
        "carried": some(config.carry),
    }
    lines = [f"{name:>10}  {fact}" for name, fact in facts.items() if fact]
    lines += [
        f"\nWrote {' and '.join(written)}." + ("" if config.program in written else f" Kept your {config.program}."),
        "Next: `upnotch run --agent-command CMD` for the whole loop, or `upnotch baseline`, then `upnotch try TEXT`.",
    ]
    data = {"written": written, "config": msgspec.to_builtins(config), "benchmark_files": found.benchmark_files}
    return Output(data, "\n".join(lines))
