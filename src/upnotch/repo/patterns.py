"""Matches paths against gitignore patterns, and says which paths of a project are frozen, locked or in scope.

An experiment may edit the files in scope. An edit to a frozen file, such as a test, is ignored. An edit to a locked
file, such as a list of dependencies, has the experiment refused. A candidate is the change that an experiment makes.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import pathspec

from upnotch.core import secrets
from upnotch.core.config import Config
from upnotch.core.home import AGENT_FOLDER, DRAFT_SUFFIX

# Claude Code reads the first; Codex, Gemini CLI and opencode read the second.
SKILL_FILES = (".claude/skills/upnotch/SKILL.md", ".agents/skills/upnotch/SKILL.md")
# Common tools leave these behind. Such a file is never copied into a checkout, and never counts as a change.
_CACHE_NAMES = ("__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/", ".DS_Store")
_SPECIAL_CHARACTER = re.compile(r"([\\*?\[\] ])")
# This matches a run of characters that stand for themselves in a pattern, such as "requirements" in "requirements*".
_PLAIN_RUN = re.compile(r"[\w.-]+")


class Patterns:
    """A list of gitignore patterns. `path in patterns` asks whether they match a path."""

    def __init__(self, patterns: Iterable[str]) -> None:
        # Unlike git, pathspec takes `a/**/` to match the files of `a` too, so that is rewritten as `a/*/`.
        self._patterns = [re.sub(r"\*\*/$", "*/", pattern) for pattern in patterns]
        self._required_texts = {_required_text(pattern) for pattern in self._patterns}

    @cached_property
    def _spec(self) -> pathspec.GitIgnoreSpec:
        """The compiled patterns. Compiling is slow, and most lists are asked about no path that could match."""
        return pathspec.GitIgnoreSpec.from_lines(self._patterns)

    def __contains__(self, path: str) -> bool:
        could_match = any(text in path for text in self._required_texts)
        return could_match and self._spec.match_file(path)


def _required_text(pattern: str) -> str:
    """Return a text that is in every path which the pattern matches. It may be empty."""
    before_brackets, _, _ = pattern.partition("[")
    return max(_PLAIN_RUN.findall(before_brackets), key=len, default="")


CACHES = Patterns([*_CACHE_NAMES, f"*{DRAFT_SUFFIX}", f"/{AGENT_FOLDER}/"])


def literal(path: str) -> str:
    """Return the pattern that matches this path alone."""
    return "/" + _SPECIAL_CHARACTER.sub(r"\\\1", path)


class PathRules(NamedTuple):
    """The patterns that hold in every project, whatever its config says. The languages supply them."""

    # Tests and benchmarks are frozen.
    tests: Sequence[str]
    # These patterns are in small letters, and match any letter case.
    locked: Sequence[str]
    # These locked files set a test runner up. Each may be edited where the config asks for that outright.
    test_settings: Sequence[str] = ()


class Paths:
    """Sorts a project's paths by what an experiment may do to them. Only the name counts: a file need not exist."""

    def __init__(self, config: Config, rules: PathRules, benchmark_files: Iterable[str] = ()) -> None:
        self._scope = Patterns(config.scope)
        self._frozen = Patterns([*rules.tests, *map(literal, benchmark_files), *config.frozen])
        self._withheld = Patterns(config.holdout.files)
        self._unfrozen = Patterns(config.unfreeze)
        self._locked = Patterns(rules.locked)
        self._test_settings = Patterns(rules.test_settings)
        self._test_names = Patterns(rules.tests)
        self._named_outright = {pattern.lstrip("/") for pattern in config.scope}
        self._leave_alone = Patterns(config.leave_alone)
        self._instructions = set(config.all_instructions)
        # These are the instructions to agents, the files that upnotch writes, such as the results, and its skill files.
        self._upnotch_files = {*config.all_instructions, *config.own_files, *SKILL_FILES}

    def frozen(self, path: str) -> bool:
        """Whether an edit to this file is ignored, so that the baseline commit's version runs."""
        return self.withheld(path) or (path in self._frozen and path not in self._unfrozen)

    def withheld(self, path: str) -> bool:
        """Whether this is one of the hold-out's files, which only its command sees."""
        return path in self._withheld

    def guards_inside(self, path: str) -> bool:
        """Whether any tests inside this source file, as Rust has them, are frozen while the rest of it may change."""
        return path not in self._frozen and path not in self._unfrozen

    def locked(self, path: str) -> bool:
        """Whether an experiment that changes this file is refused."""
        is_locked_by_name = path.lower() in self._locked and not self._is_opened_test_setting(path)
        return path in self._upnotch_files or is_locked_by_name or self.is_left_alone(path)

    def _is_opened_test_setting(self, path: str) -> bool:
        """Whether this file sets the tests up, and the scope names it, or it is test code and was unfrozen as such."""
        if path not in self._test_settings:
            return False
        is_test_code = path.rpartition("/")[2] in self._test_names
        return path in self._named_outright or (is_test_code and path in self._unfrozen)

    def in_scope(self, path: str) -> bool:
        return path in self._scope

    def editable(self, path: str) -> bool:
        return self.in_scope(path) and not self.frozen(path) and not self.locked(path)

    def taken(self, path: str) -> bool:
        """Whether an untracked file at this path becomes a part of the candidate's commit."""
        # A new frozen file, such as a test, is taken too, so that the run's rule on new tests can be applied to it.
        if not (self.in_scope(path) or self.frozen(path)) or self.is_left_alone(path):
            return False
        return path not in CACHES and path not in self._upnotch_files and not secrets.is_secret_file(path)

    def is_personal(self, path: str) -> bool:
        """Whether a change to this file is the user's own business, and never part of a candidate."""
        return path in self._instructions or secrets.is_secret_file(path) or self.is_left_alone(path)

    def is_left_alone(self, path: str) -> bool:
        """Whether the config says that this file is the user's own, such as the log of another tool."""
        return path in self._leave_alone
