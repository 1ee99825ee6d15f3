"""The commands and their flags. With argparse, because importing typer would take longer than `status` may."""

import argparse
import functools
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from upnotch import __version__
from upnotch.core.errors import UsageError

# With a width, argparse does not import shutil to ask for one.
_FORMATTER = functools.partial(argparse.HelpFormatter, width=100)
# Older Pythons drop a `--` even where it is a value, as in `--tag=--`. So argparse gets this in its place, which no
# command line can hold.
_DASHES = "\0--"


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(formatter_class=_FORMATTER, allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        message = message.replace(repr(_DASHES), "'--'").replace(_DASHES, "--")
        raise UsageError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def _mask_dashes(argv: list[str]) -> list[str]:
    """Mask every `--` that is a value, and leave the one that ends the flags."""
    end = argv.index("--") + 1 if "--" in argv else len(argv)
    masked = []
    for word in argv[:end]:
        flag, _, value = word.partition("=")
        masked.append(f"{flag}={_DASHES}" if flag.startswith("-") and value == "--" else word)
    return masked + [_DASHES if word == "--" else word for word in argv[end:]]


def _unmask_dashes(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_unmask_dashes, value))
    return value.replace(_DASHES, "--") if isinstance(value, str) else value


class _InOrder(argparse.Action):
    """Also lists the flag in `staff`, since a `--model` belongs to the agent before it."""

    def __call__(self, _: object, args: argparse.Namespace, value: object, flag: str | None = None) -> None:
        setattr(args, self.dest, value)
        args.staff = [*args.staff, (self.dest, value)]


def _folder(text: str) -> Path:
    text = _unmask_dashes(text)
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return Path(text).resolve()


def _amount(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 <= kind(text) < math.inf:
            raise ValueError
        return kind(text)

    return number


def _tag(parser: _Parser) -> None:
    parser.add_argument("--tag", "-tag", help="the run (default: the one checked out, else the latest)")


def _init(parser: _Parser) -> None:
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--time", metavar="CMD", help="make this command faster")
    kind.add_argument("--verify", metavar="CMD", help="improve the number that this command prints")
    kind.add_argument("--from-tests", action="store_true", help="build benchmarks from the calls that the tests make")
    kind.add_argument("--draft", action="store_true", help="have an agent write a benchmark, for you to read")
    kind.add_argument("--kernel", metavar="NAME", help="add a Rust kernel with its harness, as the target NAME")
    kinds = ("pytest", "asv", "go", "vitest", "criterion", "gbench", "jmh")
    kind.add_argument("--kind", type=str.lower, choices=kinds, help="which benchmarks, where there are several sorts")
    _agent(parser)
    parser.add_argument("--metric", metavar="NAME", help="with --verify: the number's name in the output")
    parser.add_argument("--higher", action="store_true", help="with --verify: higher is better")
    parser.add_argument("--guard", metavar="CMD", help="a command that has to go on passing")
    parser.add_argument("--goal", metavar="TEXT", help="the goal, in words for the agent")
    parser.add_argument("--scope", metavar="GLOB", action="append", default=[], help="what may be edited; repeats")
    parser.add_argument("--python", metavar="PATH", help="the project's interpreter (default: found)")
    parser.add_argument("--skill", dest="handler", action="store_const", const="skill:init", help="add a skill file")
    parser.add_argument("--force", action="store_true", help="overwrite the files that it writes")


def _baseline(parser: _Parser) -> None:
    parser.add_argument("--tag", "-tag", help="names the run and its branch, upnotch/TAG (default: the date)")


def _eval(parser: _Parser) -> None:
    parser.add_argument("--desc", "-desc", metavar="TEXT", help="the change (default: the commit's subject)")
    parser.add_argument("--again", action="store_true", help="measure even a change that was discarded before")


def _try(parser: _Parser) -> None:
    parser.add_argument("text", metavar="TEXT", nargs="?", help="what the change is")
    parser.add_argument("--desc", "-desc", metavar="TEXT", help=argparse.SUPPRESS)


def _agent(parser: _Parser) -> None:
    names = "claude, codex, gemini, opencode, aider, mini, acp:COMMAND, or rules, which needs no model"
    parser.add_argument("--agent", metavar="NAME", action=_InOrder, help=names)
    parser.add_argument(
        "--agent-command", metavar="CMD", action=_InOrder, help="a shell line that reads the brief and edits files"
    )
    parser.add_argument("--model", metavar="NAME", action=_InOrder, help="passed on to the agent named before it")
    parser.set_defaults(staff=[])
    parser.add_argument(
        "--use-api-key", action="store_true", help="bill the API key in the environment, even if the agent has a login"
    )
    parser.add_argument("--allow-web", action="store_true", help="let the agent look up papers and prior art")
    parser.add_argument(
        "--turn-timeout", metavar="TIME", default="30m", help="for one turn of the agent (default: 30m)"
    )


def _run(parser: _Parser) -> None:
    _agent(parser)
    parser.add_argument(
        "--lanes", metavar="N", type=int, help="agents at work at once (default: one for each that is named)"
    )
    parser.add_argument(
        "--ray", metavar="ADDRESS", help="judge on a Ray cluster: HOST:PORT, auto, or local to start one"
    )
    parser.add_argument(
        "--max-cost", metavar="USD", type=_amount(float), default=math.inf, help="end once this is spent"
    )
    parser.add_argument("--stop-on-plateau", action="store_true", help="end after 20 iterations with next to no gain")
    parser.add_argument("--iterations", metavar="N", type=_amount(int), default=math.inf, help="end after N more")
    parser.add_argument("--hours", metavar="H", type=_amount(float), default=math.inf, help="end after H hours")
    parser.add_argument("--tag", "-tag", help="the run to resume or start (default: the latest, else the date)")


def _compare(parser: _Parser) -> None:
    parser.add_argument("old", metavar="A", help="the revision to compare with")
    parser.add_argument("new", metavar="B", help="the revision to judge")
    parser.add_argument("--fail-on-regression", action="store_true", help="exit 1 when a guard trips")
    parser.add_argument("--markdown", action="store_true", help="print Markdown, for a CI summary or a comment")


def _export(parser: _Parser) -> None:
    parser.add_argument("--onto", metavar="REV", help="start from this commit (default: the baseline commit)")
    parser.add_argument("--split", action="store_true", help="give independent changes a branch each")
    parser.add_argument("--without", metavar="N", type=int, action="append", default=[], help="omit a keep; repeats")
    _tag(parser)


def _profile(parser: _Parser) -> None:
    parser.add_argument(
        "pattern", metavar="BENCHMARK", nargs="?", help="a name or pattern (default: those in the score)"
    )


def _stop(parser: _Parser) -> None:
    how = parser.add_mutually_exclusive_group()
    how.add_argument("--force", "-force", action="store_true", help="abort the current experiment now")
    how.add_argument("--clear", "-clear", action="store_true", help="withdraw the request")


def _report(parser: _Parser) -> None:
    verify = parser.add_mutually_exclusive_group()
    verify.add_argument("--verify", action="store_true", help="measure the total gain afresh")
    verify.add_argument("--no-verify", action="store_true", help="with --html: never measure")
    parser.add_argument("--html", metavar="FILE", help="write one self-contained page")
    _tag(parser)


def _watch(parser: _Parser) -> None:
    parser.add_argument("--port", metavar="N", type=int, help="on 127.0.0.1 (default: 8642, or any that is free)")
    _tag(parser)


def _show(parser: _Parser) -> None:
    parser.add_argument("iteration", metavar="N", type=int, help="the experiment's iteration")
    _tag(parser)


def _demo(parser: _Parser) -> None:
    parser.add_argument("destination", metavar="FOLDER", nargs="?", help="a new folder (default: upnotch-demo)")
    parser.add_argument("--iterations", metavar="N", type=_amount(int), default=math.inf, help="end after N")


_COMMANDS: dict[str, tuple[str, Callable[[_Parser], None] | None, str]] = {
    "demo": ("demo:demo", _demo, "run the loop on a bundled example"),
    "init": ("init:init", _init, "look at the repository, and write upnotch.toml and program.md"),
    "doctor": ("doctor:doctor", None, "check tools, config, sandbox and noise, and say what a verdict can see"),
    "baseline": ("baseline:baseline", _baseline, "start a run: freeze, and prove that gates and measure work"),
    "try": ("judge:try_edits", _try, "commit the edits, judge them, and roll back unless they are kept"),
    "eval": ("judge:evaluate", _eval, "judge HEAD, and never move the branch"),
    "run": ("run:run", _run, "the whole loop, unattended"),
    "compare": ("judge:compare", _compare, "measure two revisions, with no run and no log"),
    "profile": ("profile:profile", _profile, "hot functions and lines of the measured work"),
    "status": ("status:status", _tag, "where the run is, and what is running"),
    "stop": ("status:stop", _stop, "ask for a stop after the current verdict"),
    "report": ("report:report", _report, "the run so far"),
    "watch": ("watch:watch", _watch, "the report as a live page, with a stop button"),
    "show": ("report:show", _show, "one experiment: diff, verdict and log"),
    "export": ("export:export", _export, "kept work as clean, re-verified branches, with pull-request text"),
    "mcp": ("mcp.server:serve", None, "the agent's commands as an MCP server on stdio"),
    "repair": ("upkeep:repair", _tag, "restore upnotch's ledger, checkouts and stored files after tampering"),
    "clean": ("upkeep:clean", _tag, "free a run's checkouts, keeping its record"),
    "version": ("version:version", None, "print the version"),
}


def _shared(parser: _Parser) -> None:
    unset = argparse.SUPPRESS
    parser.add_argument(
        "-C", dest="folder", metavar="DIR", type=_folder, default=unset, help="run as if started in DIR"
    )
    parser.add_argument("--target", metavar="NAME", default=unset, help="the target, where the config has several")
    parser.add_argument("--json", "-json", action="store_true", default=unset, help="print one JSON object")


def parse(argv: list[str]) -> argparse.Namespace:
    about = "Judges a coding agent's changes: gates, measures, decides, logs and rolls back."
    parser = _Parser(prog="upnotch", description=about)
    parser.add_argument("--version", action="version", version=f"upnotch {__version__}")
    _shared(parser)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    # Building every command's parser would cost `status` a tenth of its time.
    for name in [name for name in _COMMANDS if argv[:1] == [name]] or _COMMANDS:
        handler, flags, text = _COMMANDS[name]
        command = commands.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.")
        command.set_defaults(handler=handler)
        if flags:
            flags(command)
        _shared(command)
    if not argv:
        parser.print_help()
        sys.exit(2)
    args = parser.parse_args(_mask_dashes(argv), argparse.Namespace(folder=Path.cwd(), target=None, json=False))
    return argparse.Namespace(**{name: _unmask_dashes(value) for name, value in vars(args).items()})
