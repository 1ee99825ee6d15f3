"""What became of each test in one run of a test gate."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from upnotch import keys
from upnotch.process.child import Finished

FAILED, SKIPPED = "failed", "was skipped"
_MAX_REPORT_BYTES = 200 * 2**20
_KEPT_CHARACTERS = 4000
# As XML spells a colour code.
_COLOUR = re.compile(r"#x1B\[[\d;]*m")


@dataclass
class Outcome:
    done: Finished
    passed: set[str] = field(default_factory=set)
    # For each other test: FAILED or SKIPPED, and what it said.
    others: dict[str, tuple[str, str]] = field(default_factory=dict)
    # Whether some tests could not be compiled.
    did_not_build: bool = False
    # Whether a candidate may add tests inside its source files.
    may_grow: bool = False
    is_from_pytest: bool = False

    @property
    def failed(self) -> set[str]:
        return {name for name, (how, _) in self.others.items() if how == FAILED}

    @property
    def is_red(self) -> bool:
        """With no failed test to explain it, a red exit is the command's own verdict."""
        return not self.done.ok and not (self.passed and self.failed)

    def names(self, test: str) -> bool:
        return test in self.passed or test in self.others

    def add(self, name: str, how: str | None, said: str = "") -> None:
        """`how` is None for a pass. Of tests that share a name, all have to pass."""
        # A test's parameter may be an address with its password, and the names are stored.
        name = keys.hide(name)
        if how:
            half = _KEPT_CHARACTERS // 2
            self.others[name] = how, said if len(said) <= _KEPT_CHARACTERS else f"{said[:half]}\n{said[-half:]}"
            self.passed.discard(name)
        elif name not in self.others:
            self.passed.add(name)

    def add_junit(self, report: Path, name: Callable[[dict[str, str]], str]) -> None:
        """`name` makes a test's name from the attributes of its `testcase`."""
        if not report.is_file() or report.stat().st_size > _MAX_REPORT_BYTES:
            return
        try:
            for _, case in ElementTree.iterparse(report):
                if case.tag == "testcase":
                    if problems := [child for child in case if child.tag in ("failure", "error", "skipped")]:
                        said = _COLOUR.sub("", problems[0].text or problems[0].get("message", ""))
                        self.add(name(case.attrib), SKIPPED if problems[0].tag == "skipped" else FAILED, said)
                    elif "name" in case.attrib:
                        self.add(name(case.attrib), None)
                    case.clear()
        except ElementTree.ParseError:
            self.passed.clear()
