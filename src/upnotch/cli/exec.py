"""`exec`: runs a command in the sandbox, on the edits so far or on the measure commit.

In an agent's workspace, `upnotch run` is asked to do that. In the user's own checkout, this process does it.
"""

from argparse import Namespace
from pathlib import Path

import msgspec

from upnotch.cli.console import Output, progress
from upnotch.core.errors import UsageError
from upnotch.runs.exec import caller, stdin
from upnotch.runs.exec.messages import Request, Result


def execute(args: Namespace) -> Output:
    if workspace := caller.workspace_of(args.folder):
        result = caller.ask(workspace, _request(args, workspace), stdin.of_this_process())
    else:
        result = _run_here(args)
    remarks = "".join(f"upnotch: {warning}\n" for warning in result.warnings)
    gap = "\n" if remarks and result.stderr and not result.stderr.endswith("\n") else ""
    streams = (result.stdout, result.stderr + gap + remarks)
    return Output(msgspec.to_builtins(result), "", result.exit_code, streams=streams)


def _request(args: Namespace, top: Path) -> Request:
    # Whether argparse drops the `--` before the command depends on its version.
    words = args.words[1:] if args.words[:1] == ["--"] else args.words
    if not words:
        raise UsageError("There is no command to run. Give one, as in `upnotch exec -- python -m pytest`.")
    folder = args.folder.relative_to(top) if args.folder.is_relative_to(top) else Path()
    return Request(words, folder.as_posix(), args.old, _seconds(args.timeout) if args.timeout else None)


def _seconds(duration: str) -> float:
    from upnotch.core.config import parse_duration

    try:
        return parse_duration(duration)
    except UsageError:
        raise UsageError(f"--timeout {duration} is not a duration. Write it like 90s or 10m.") from None


def _run_here(args: Namespace) -> Result:
    """Run the command on the user's checkout. This takes no lock on the repository, so a verdict only has to wait."""
    # A call from a workspace has no need of these, which are slow to import.
    from upnotch.runs.exec import edits
    from upnotch.runs.exec.runner import Runner, between_verdicts
    from upnotch.runs.repository import Repository
    from upnotch.runs.session import RunSession

    repo = Repository(args.folder, progress)
    request = _request(args, repo.root)
    session = RunSession(repo, repo.run(target=args.target))
    with between_verdicts(session, progress):
        runner = Runner(session, 0, progress)
        return runner.run(request, lambda: edits.of_user(session), session.run.measure_commit, stdin.of_this_process())
