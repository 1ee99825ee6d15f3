"""The commands, their flags, and the parsing of a command line.

This uses argparse, because `status` has to feel instant and importing typer would take too long. Each `_add_..._flags`
function declares the flags of one command, or a group that several share.
"""

import argparse
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from upnotch import __version__
from upnotch.cli.parser import Parser, mask_dashes, unmask_dashes
from upnotch.core.errors import EXIT_CODE


class _RecordInOrder(argparse.Action):
    """Stores a flag's value, and also lists it in `agent_flags`, since a `--model` belongs to the agent before it."""

    def __call__(self, _: object, args: argparse.Namespace, value: object, flag: str | None = None) -> None:
        setattr(args, self.dest, value)
        args.agent_flags = [*args.agent_flags, (self.dest, value)]


def _folder(text: str) -> Path:
    text = unmask_dashes(text)
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return Path(text).resolve()


def _amount(convert: Callable[[str], float]) -> Callable[[str], float]:
    """Return an argparse type that takes a finite number from 0 up."""

    # argparse shows this function's name to the user: "invalid number value".
    def number(text: str) -> float:
        value = convert(text)
        if not 0 <= value < math.inf:
            raise ValueError
        return value

    return number


def _add_tag_flags(parser: Parser) -> None:
    parser.add_argument("--tag", "-tag", help="the run (default: the one checked out, else the latest)")


def _add_shown_tag_flags(parser: Parser) -> None:
    parser.add_argument("--tag", "-tag", help="the run (default: the one going, else the last used or checked out)")


def _add_init_flags(parser: Parser) -> None:
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--time", metavar="CMD", help="make this command faster")
    kind.add_argument("--verify", metavar="CMD", help="improve the number that this command prints")
    kind.add_argument("--from-tests", action="store_true", help="build benchmarks from the calls that the tests make")
    kind.add_argument("--from-script", metavar="CMD", help="run a Python job once, and benchmark its hot calls")
    kind.add_argument("--draft", action="store_true", help="have an agent write a benchmark, for you to read")
    kind.add_argument("--kernel", metavar="NAME", help="add a Rust kernel with its harness, as the target NAME")
    parser.add_argument("--kind", type=str.lower, help="which benchmarks, where there are several sorts")
    _add_agent_flags(parser)
    parser.add_argument("--metric", metavar="NAME", help="with --verify: the number's name in the output")
    parser.add_argument("--pattern", metavar="REGEX", help="with --verify: its first group is the number")
    direction = parser.add_mutually_exclusive_group()
    direction.add_argument("--higher", action="store_true", help="with --verify: higher is better")
    direction.add_argument("--lower", action="store_true", help="with --verify: lower is better, whatever the name")
    parser.add_argument("--holdout", metavar="CMD", help="with --verify: prints the number for held-out data")
    parser.add_argument(
        "--timeout", metavar="TIME", help="how long one run of --verify (10m) or --from-script (2m) may take"
    )
    parser.add_argument("--guard", metavar="CMD", help="a command that has to go on passing")
    parser.add_argument("--goal", metavar="TEXT", help="the goal, in words for the agent")
    parser.add_argument("--scope", metavar="GLOB", action="append", default=[], help="what may be edited; repeats")
    parser.add_argument("--python", metavar="PATH", help="the project's interpreter (default: found)")
    parser.add_argument("--skill", dest="handler", action="store_const", const="skill:init", help="add a skill file")
    parser.add_argument("--force", action="store_true", help="overwrite the files that it writes")


def _add_baseline_flags(parser: Parser) -> None:
    parser.add_argument("--tag", "-tag", help="names the run and its branch, upnotch/TAG (default: the date)")


def _add_eval_flags(parser: Parser) -> None:
    parser.add_argument("--desc", "-desc", metavar="TEXT", help="the change (default: the commit's subject)")
    parser.add_argument("--again", action="store_true", help="measure even a change that was discarded before")
    _add_reason_flags(parser)


def _add_try_flags(parser: Parser) -> None:
    parser.add_argument("text", metavar="TEXT", nargs="?", help="what the change is")
    parser.add_argument("--desc", "-desc", metavar="TEXT", help=argparse.SUPPRESS)
    _add_reason_flags(parser)


def _add_reason_flags(parser: Parser) -> None:
    parser.add_argument("--why", metavar="TEXT", default="", help="why it is faster or better, for the exported commit")
    parser.add_argument("--safe", metavar="TEXT", default="", help="why it is safe, for the exported commit")


def _add_agent_flags(parser: Parser) -> None:
    names = "claude, codex, gemini, opencode, aider, mini, acp:COMMAND, or rules, which needs no model"
    parser.add_argument("--agent", metavar="NAME", action=_RecordInOrder, help=names)
    parser.add_argument(
        "--agent-command",
        metavar="CMD",
        action=_RecordInOrder,
        help="a shell line that reads the brief and edits files",
    )
    parser.add_argument("--model", metavar="NAME", action=_RecordInOrder, help="passed on to the agent named before it")
    parser.set_defaults(agent_flags=[])
    parser.add_argument(
        "--use-api-key", action="store_true", help="bill the API key in the environment, even if the agent has a login"
    )
    parser.add_argument("--allow-web", action="store_true", help="let the agent look up papers and prior art")
    parser.add_argument(
        "--turn-timeout", metavar="TIME", default="30m", help="for one turn of the agent (default: 30m)"
    )


def _add_run_flags(parser: Parser) -> None:
    _add_agent_flags(parser)
    parser.add_argument(
        "--lanes", metavar="N", type=int, help="agents at work at once (default: one for each that is named)"
    )
    parser.add_argument(
        "--ray", metavar="ADDRESS", help="judge on a Ray cluster: HOST:PORT, auto, or local to start one"
    )
    parser.add_argument(
        "--max-cost", metavar="USD", type=_amount(float), default=math.inf, help="end once this is spent"
    )
    review = parser.add_mutually_exclusive_group()
    review.add_argument("--no-review", action="store_true", help="keep a doubtful change without a look for a trick")
    review.add_argument("--review-command", metavar="CMD", help="a shell line that reviews in place of the agent")
    parser.add_argument("--notify", metavar="CMD", help="a shell line that gets each keep, stall and ending as JSON")
    parser.add_argument("--stop-on-plateau", action="store_true", help="end after 20 iterations with next to no gain")
    parser.add_argument("--iterations", metavar="N", type=_amount(int), default=math.inf, help="end after N more")
    parser.add_argument("--hours", metavar="H", type=_amount(float), default=math.inf, help="end after H hours")
    parser.add_argument("--tag", "-tag", help="the run to resume or start (default: the latest, else the date)")


def _add_compare_flags(parser: Parser) -> None:
    parser.add_argument("old", metavar="A", help="the revision to compare with")
    parser.add_argument("new", metavar="B", help="the revision to judge")
    parser.add_argument("--fail-on-regression", action="store_true", help="exit 1 when a guard trips")
    parser.add_argument("--markdown", action="store_true", help="print Markdown, for a CI summary or a comment")


def _add_export_flags(parser: Parser) -> None:
    parser.add_argument("--onto", metavar="REV", help="start from this commit (default: the baseline commit)")
    parser.add_argument("--split", action="store_true", help="give independent changes a branch each")
    parser.add_argument("--without", metavar="N", type=int, action="append", default=[], help="omit a keep; repeats")
    parser.add_argument("--allow-findings", action="store_true", help="export even what fails the project's linters")
    _add_shown_tag_flags(parser)


def _add_profile_flags(parser: Parser) -> None:
    parser.add_argument(
        "pattern", metavar="BENCHMARK", nargs="?", help="a name or pattern (default: those in the score)"
    )


def _add_exec_flags(parser: Parser) -> None:
    parser.add_argument("--old", action="store_true", help="run it on the measure commit, without the edits")
    parser.add_argument("--timeout", metavar="TIME", help="default: a minute, and twice the baseline's slowest step")
    parser.add_argument(
        "words", metavar="-- CMD", nargs=argparse.REMAINDER, help="a program and its arguments, or one shell line"
    )


def _add_mcp_flags(parser: Parser) -> None:
    parser.add_argument(
        "--exec-only", action="store_true", help="serve the tool `exec` alone, for an agent under `run`"
    )


def _add_stop_flags(parser: Parser) -> None:
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--force", "-force", action="store_true", help="abort the current experiment now")
    either.add_argument("--clear", "-clear", action="store_true", help="withdraw the request")


def _add_report_flags(parser: Parser) -> None:
    verify = parser.add_mutually_exclusive_group()
    verify.add_argument("--verify", action="store_true", help="measure the total gain afresh")
    verify.add_argument("--no-verify", action="store_true", help="with --html: never measure")
    readers = parser.add_mutually_exclusive_group()
    readers.add_argument("--html", metavar="FILE", help="write one self-contained page")
    readers.add_argument("--no-holdout", action="store_true", help="leave out the hold-out's figure, for an agent")
    _add_shown_tag_flags(parser)


def _add_watch_flags(parser: Parser) -> None:
    parser.add_argument("--port", metavar="N", type=int, help="on 127.0.0.1 (default: 8642, or any that is free)")
    _add_shown_tag_flags(parser)


def _add_show_flags(parser: Parser) -> None:
    parser.add_argument("iteration", metavar="N[.A]", help="the experiment's iteration, and one of its attempts")
    _add_shown_tag_flags(parser)


def _add_amend_flags(parser: Parser) -> None:
    parser.add_argument("--onto", metavar="REV", help="also move the run onto this newer commit")
    _add_tag_flags(parser)


def _add_drop_flags(parser: Parser) -> None:
    parser.add_argument("iterations", metavar="N", type=int, nargs="+", help="the keep's iteration")
    _add_tag_flags(parser)


def _add_clean_flags(parser: Parser) -> None:
    parser.add_argument("--logs", action="store_true", help="free its logs too")
    _add_tag_flags(parser)


def _add_notes_flags(parser: Parser) -> None:
    parser.add_argument("text", metavar="TEXT", nargs="?", help="a note to add")
    _add_shown_tag_flags(parser)


def _add_demo_flags(parser: Parser) -> None:
    parser.add_argument("destination", metavar="FOLDER", nargs="?", help="a new folder (default: upnotch-demo)")
    parser.add_argument("--iterations", metavar="N", type=_amount(int), default=math.inf, help="end after N")


class _Subcommand(NamedTuple):
    # This is "module:function" within `upnotch.cli`. Only the module of the chosen command is imported.
    handler: str
    add_flags: Callable[[Parser], None] | None
    summary: str


_COMMANDS = {
    "demo": _Subcommand("demo:demo", _add_demo_flags, "run the loop on a bundled example"),
    "init": _Subcommand("init:init", _add_init_flags, "look at the repository, and write upnotch.toml and program.md"),
    "doctor": _Subcommand(
        "doctor:doctor", None, "check tools, config, sandbox and noise, and say what a verdict can see"
    ),
    "baseline": _Subcommand(
        "baseline:baseline", _add_baseline_flags, "start a run: freeze, and prove that gates and measure work"
    ),
    "try": _Subcommand(
        "judge:try_edits", _add_try_flags, "commit the edits, judge them, and roll back unless they are kept"
    ),
    "eval": _Subcommand("judge:evaluate", _add_eval_flags, "judge HEAD, and never move the branch"),
    "exec": _Subcommand("exec:execute", _add_exec_flags, "run a command in the sandbox, on the edits so far"),
    "run": _Subcommand("run:run", _add_run_flags, "the whole loop, unattended"),
    "compare": _Subcommand("judge:compare", _add_compare_flags, "measure two revisions, with no run and no log"),
    "profile": _Subcommand("profile:profile", _add_profile_flags, "hot functions and lines of the measured work"),
    "status": _Subcommand("status:status", _add_shown_tag_flags, "where the run is, and what is running"),
    "runs": _Subcommand("runs:runs", None, "every run: its state, its gain, its disk, and how it ended"),
    "amend": _Subcommand("amending:amend", _add_amend_flags, "go on under the config and tests as they now are"),
    "drop": _Subcommand("amending:drop", _add_drop_flags, "take a keep out of the branch, for good"),
    "stop": _Subcommand("status:stop", _add_stop_flags, "ask for a stop after the current verdict"),
    "report": _Subcommand("report:report", _add_report_flags, "the run so far"),
    "watch": _Subcommand("watch:watch", _add_watch_flags, "the report as a live page, with a stop button"),
    "show": _Subcommand("show:show", _add_show_flags, "one experiment: diff, verdict and log"),
    "notes": _Subcommand("notes:notes", _add_notes_flags, "print the agents' notes, or add one"),
    "export": _Subcommand(
        "export:export", _add_export_flags, "kept work as clean, re-measured branches, with pull-request text"
    ),
    "mcp": _Subcommand("mcp.server:serve", _add_mcp_flags, "the agent's commands as an MCP server on stdio"),
    "repair": _Subcommand(
        "maintenance:repair", _add_tag_flags, "restore upnotch's ledger, checkouts and stored files after tampering"
    ),
    "clean": _Subcommand("maintenance:clean", _add_clean_flags, "free a run's checkouts, keeping its record"),
    "version": _Subcommand("version:version", None, "print the version"),
}


def _add_shared_flags(parser: Parser) -> None:
    """Add the flags that may stand before the command's name or after it."""
    # With a default, the command's parser would overwrite a value that was given before the name.
    unset = argparse.SUPPRESS
    parser.add_argument(
        "-C", dest="folder", metavar="DIR", type=_folder, default=unset, help="run as if started in DIR"
    )
    parser.add_argument("--target", metavar="NAME", default=unset, help="the target, where the config has several")
    parser.add_argument("--json", "-json", action="store_true", default=unset, help="print one JSON object")


def _build_parser(names: list[str]) -> Parser:
    """Return a parser that knows these commands."""
    about = "Judges a coding agent's changes: gates, measures, decides, logs and rolls back."
    parser = Parser(prog="upnotch", description=about)
    parser.add_argument("--version", action="version", version=f"upnotch {__version__}")
    _add_shared_flags(parser)
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in names:
        handler, add_flags, summary = _COMMANDS[name]
        subparser = subparsers.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        subparser.set_defaults(handler=handler)
        if add_flags:
            add_flags(subparser)
        _add_shared_flags(subparser)
    return parser


def parse(argv: list[str]) -> argparse.Namespace:
    """Return the values of a command line's flags, with `handler` naming the function that runs its command."""
    # Building every command's parser would cost `status` a tenth of its time.
    starts_with_command = bool(argv) and argv[0] in _COMMANDS
    parser = _build_parser([argv[0]] if starts_with_command else list(_COMMANDS))
    if not argv:
        parser.print_help()
        sys.exit(EXIT_CODE["FAIL"])
    defaults = argparse.Namespace(folder=Path.cwd(), target=None, json=False)
    # Older Pythons drop a `--` that is a flag's value, so it is masked while argparse reads the line.
    args = parser.parse_args(mask_dashes(argv), defaults)
    return argparse.Namespace(argv=argv, **{name: unmask_dashes(value) for name, value in vars(args).items()})
