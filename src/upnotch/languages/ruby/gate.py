"""minitest and RSpec as a test gate, whether `ruby`, `rake`, `rspec` or `bundle exec` starts them.

Every Ruby process of the gate loads `probes/report_tests.rb`, which writes a line for each test. A command that runs
neither of the two leaves no report, and counts by its exit code.

The test gate is the command whose tests a change must keep passing. upnotch runs what `ask` returns in a checkout (a
*side*), and then calls `read`. The *probe* is report_tests.rb.
"""

import re
import shlex
from dataclasses import replace
from pathlib import Path

from upnotch.execution.side import Side
from upnotch.languages.outcome import MAX_REPORT_BYTES, CaseStatus, OutcomeBuilder
from upnotch.languages.ruby import PROBES
from upnotch.repo import manifest

# This matches a program of Ruby's, as in `bin/rails test`, or a script, as in `./run.rb`.
COMMAND = re.compile(r"(?<![\w.-])(j?ruby[\d.]*|rake|rspec|rails|minitest|bundle exec)(?![\w./-])|\.rb\b")
_PROBE = PROBES / "report_tests.rb"
_REPORTS_FOLDER = "ruby-reports"
# A line has a test's status, its name and its failure. The last two are in hexadecimal, as they may hold any byte.
_REPORT_LINE = re.compile(r"^(PASSED|FAILED|SKIPPED) ((?:[0-9a-f]{2})+) ((?:[0-9a-f]{2})*)\n", re.MULTILINE)
# The address in a name such as `accepts #<Object:0x00007f2c5e8b1d40>` differs from run to run.
_OBJECT_ADDRESS = re.compile(r":0x[0-9a-f]{8,}")
# Ruby ends its message with the first form, and the runners start theirs with the second. Neither matches a
# library's own error, such as `Liquid::SyntaxError`.
_SYNTAX_ERROR = re.compile(r"\(SyntaxError\)|^\s*SyntaxError:", re.MULTILINE)
# This matches a backtrace's line, such as `<tab>from a.rb:2:in 'require'`, and the frame that a message starts with.
_FRAME = re.compile(r"^\tfrom .*\n|^.*?:\d+:in [`'].*?': ", re.MULTILINE)


def ask(side: Side, command: str) -> str:
    """Delete the old reports, and return the command, changed so that every Ruby process loads the probe."""
    reports = side.tmp / _REPORTS_FOLDER
    manifest.remove_folder(reports)
    return f"export UPNOTCH_RUBY_REPORTS={shlex.quote(str(reports))} {_loading(_PROBE)}; {command}"


def _loading(probe: Path) -> str:
    """Return the shell's assignments that make Ruby load a file."""
    if " " not in str(probe):
        return f'RUBYOPT="$RUBYOPT "-r{shlex.quote(str(probe))}'
    # RUBYOPT has no way to quote a space, so the file has to be found on the load path.
    return f'RUBYOPT="$RUBYOPT -r{probe.stem}" RUBYLIB="${{RUBYLIB:+$RUBYLIB:}}"{shlex.quote(str(probe.parent))}'


def read(side: Side, outcome: OutcomeBuilder) -> None:
    """Add each test to the outcome, as `SumTest#test_empty` for minitest and `file::description` for RSpec."""
    if not outcome.done.ok and _SYNTAX_ERROR.search(outcome.done.output):
        outcome.did_not_build = True
        # The verdict quotes only a few short lines, and frames and long paths would crowd out the error's place.
        plain_errors = _FRAME.sub("", outcome.done.stderr).replace(f"{side.path}/", "")
        outcome.done = replace(outcome.done, stderr=plain_errors)
    for report in sorted(side.tmp.glob(f"{_REPORTS_FOLDER}/*")):
        if not report.is_file() or report.stat().st_size > MAX_REPORT_BYTES:
            continue
        for status, name, failure in _REPORT_LINE.findall(report.read_text("ascii", errors="replace")):
            steady_name = _OBJECT_ADDRESS.sub("", _decoded(name))
            outcome.add(steady_name, CaseStatus[status], _decoded(failure).replace(f"{side.path}/", ""))


def _decoded(hexadecimal: str) -> str:
    return bytes.fromhex(hexadecimal).decode(errors="replace")
