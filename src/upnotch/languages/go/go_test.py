"""`go test`."""

import re
from collections import defaultdict

from upnotch.execution.side import Side
from upnotch.languages.outcome import FAILED, SKIPPED, Outcome

COMMAND = re.compile(r"\bgo test\b")
_STARTS = re.compile(r"=== (?:RUN|CONT|NAME|PAUSE) +(\S*)")
_ENDS = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$")
_PACKAGE = re.compile(r"(?:ok  |FAIL)\t(\S+)")
_HOW = {"FAIL": FAILED, "SKIP": SKIPPED}


def ask(side: Side, command: str) -> str:
    # Go's cache spares a candidate the packages that it left alone. It would hide a flaky test on the other sides.
    return COMMAND.sub("go test -v" + " -count=1" * (not side.is_on_trial), command)


def read(side: Side, outcome: Outcome) -> None:
    outcome.did_not_build |= "[build failed]" in outcome.done.stdout
    ended: dict[str, str] = {}
    # By top-level test, which is also the first of its failures to be named.
    said, current = defaultdict[str, list[str]](list), ""
    for line in [] if outcome.done.truncated else outcome.done.stdout.splitlines():
        if starts := _STARTS.search(line):
            current = starts[1]
        elif ends := _ENDS.search(line):
            ended[current := ends[2]] = ends[1]
        elif package := _PACKAGE.match(line):
            # A package that fails with no failed test has crashed, in the one that started last if any.
            if line.startswith("FAIL") and "FAIL" not in ended.values():
                ended.setdefault(current or "TestMain", "FAIL")
            for name, how in ended.items():
                lines = said[name.partition("/")[0]] or said[""] if how in _HOW else []
                outcome.add(f"{package[1]}::{name}", _HOW.get(how), "\n".join(lines[-500:]))
            ended, said, current = {}, defaultdict(list), ""
        elif line != "FAIL":
            said[current.partition("/")[0]].append(line)
