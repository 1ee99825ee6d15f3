"""Weighs the evidence on each file that a command uses, and sorts the files into the judge and the work.

The strongest evidence comes first: what --scope names outright, what the project's documents say, and that the command
starts the file. Then come its name and place, who uses it, and what for. A file that only *seems* to be the judge is
the work if nothing else can be. A folder's path ends with a slash.
"""

import dataclasses
import enum
import re
from collections.abc import Callable, Collection, Iterable

from upnotch import languages
from upnotch.languages import layout
from upnotch.languages.source_files import Trait
from upnotch.repo.patterns import Patterns
from upnotch.setup.roles import names, references, statements
from upnotch.setup.roles.references import Files, Started, folder_of
from upnotch.setup.roles.statements import Statements

# This much of a file's start may say that it is not to be edited.
_HEADER_CHARACTERS = 600
_SOURCE_FOLDERS = frozenset(("src/", "lib/"))
_SHOWCASES = Patterns(["/example/", "/demo/", "/demos/", "/samples/"])
_DEFINITION = re.compile(r"\b(?:def|function|fn|func|class|const|exports\.)\s*(\w+)|^(\w+)\s*=", re.MULTILINE)
_PRINTS_METRIC = re.compile(r"""["'`\s]METRIC[ \t]+[\w{$%]""")


class Lean(enum.Enum):
    """Which way the evidence on one file points."""

    JUDGE = enum.auto()
    SEEMS_JUDGE = enum.auto()
    # The judge uses the file, which lies beside it at the root, and nothing says what for.
    UNCLEAR = enum.auto()
    WORK = enum.auto()


@dataclasses.dataclass(frozen=True)
class Evidence:
    """What is known of the project, whichever of its commands is looked at."""

    files: Files
    statements: Statements
    # These are the files that --scope names outright.
    chosen: Collection[str]
    # This is the name of the metric, or empty.
    metric: str

    def stated(self, path: str) -> Lean | None:
        """Return what the user has said of this path, or else of the closest folder above it."""
        if path in self.chosen:
            return Lean.WORK
        for place in (path, *layout.folders_above(path)):
            if place in self.statements.read_only:
                return Lean.JUDGE
            # That a folder may be edited says nothing of a judge inside it.
            if place in self.statements.editable and place == path:
                return Lean.WORK
        is_marked = self.files.is_code(path) and statements.forbids_edits(self.files.read(path)[:_HEADER_CHARACTERS])
        return Lean.JUDGE if is_marked else None

    def prints_metric(self, path: str) -> bool:
        text = self.files.read(path)
        label = rf"""["'`][^"'`\n]*\b{re.escape(self.metric)}\s*[:=]"""
        return bool(_PRINTS_METRIC.search(text) or (self.metric and re.search(label, text)))


def in_judges_folder(path: str) -> bool:
    """Whether the top folder above the path is named for scoring or for data. A deeper one may be part of a package."""
    top, slash, _ = path.partition("/")
    return bool(slash) and (names.says_judge(top) or names.says_data(top))


def is_aside(path: str) -> bool:
    """Whether the path is at the root, or in a folder that holds no package's source, such as scripts/."""
    return "/" not in path or path in layout.SIDELINES or path in _SHOWCASES or in_judges_folder(path)


def lean_of_data(path: str) -> Lean:
    """Return what the name and the place of a file that is no code say of it."""
    folders = path.split("/")[:-1]
    if names.says_judge(path) or names.says_data(path) or names.is_tools_config(path):
        return Lean.JUDGE
    if names.says_work(path):
        return Lean.WORK
    if any(names.says_judge(folder) or names.says_data(folder) for folder in folders):
        return Lean.JUDGE
    is_prompt = path.lower().endswith((".md", ".prompt")) if not folders else "prompts" in folders
    is_prompt = is_prompt and not path.endswith(".json")
    return Lean.WORK if is_prompt or any(map(names.says_work, folders)) else Lean.SEEMS_JUDGE


def _top_folder(path: str) -> str:
    return path.partition("/")[0] + "/"


def _lean_of_nested_launcher(path: str) -> Lean:
    """A shell script that another one calls may be the project's own program."""
    if names.says_judge(path) or in_judges_folder(path):
        return Lean.JUDGE
    return Lean.WORK if path.startswith(tuple(_SOURCE_FOLDERS)) else Lean.SEEMS_JUDGE


class Sorter:
    """Finds the lean of every file that one command uses. `leans` has them, the scripts first."""

    def __init__(self, started: Started, evidence: Evidence) -> None:
        self._evidence = evidence
        self._files = evidence.files
        self._launchers = started.launchers
        self.scripts = started.scripts or self._compiled_judges(started.runs_a_build)
        self.started = [*started.launchers, *self.scripts]
        self.leans = {path: evidence.stated(path) or Lean.JUDGE for path in started.launchers}
        self.leans |= {path: evidence.stated(path) or _lean_of_nested_launcher(path) for path in started.nested}
        self.leans |= {path: self._lean_of_script(path) for path in self.scripts}
        named_work = [
            path for path in self.used_by(self.having(Lean.JUDGE)) if names.says_work(path) and path[-1] != "/"
        ]
        named_work += [path for path in started.named if names.says_work(path) and self._files.is_code(path)]
        self._has_named_work = bool(named_work)
        # These packages hold a judge's script, and none of the work that has a telling name.
        judges = [path for path in self.scripts if self.leans[path] is Lean.JUDGE and "/" in path and named_work]
        self._judges_packages = set(map(_top_folder, judges)) - set(map(_top_folder, named_work)) - _SOURCE_FOLDERS
        # Work with a telling name may stand alone, as `strategy.py` does. A package is then the world that it acts in.
        self._has_lone_work = any(map(is_aside, named_work))
        for path in started.named:
            self._add(path, user="")
        # The judge goes first, since a file that it uses may score even if the work uses that too.
        self._follow(lambda path: self.leans[path] is Lean.JUDGE)
        self._follow(lambda path: True)

    def having(self, *leans: Lean) -> list[str]:
        return [path for path, lean in self.leans.items() if lean in leans]

    def _compiled_judges(self, is_run: bool) -> list[str]:
        """Return the programs that score, where the command starts one that no source file is named after."""
        sources = (path for path in self._files if path.endswith(languages.suffixes(Trait.COMPILED)))
        programs = [path for path in sources if references.has_main(self._files.read(path))]
        if is_run and len(programs) == 1 and names.printed_labels(self._files.read(programs[0])):
            return programs
        return [path for path in programs if names.says_judge(path) or self._evidence.prints_metric(path)]

    def _lean_of_script(self, script: str) -> Lean:
        """A script is the judge, unless something else scores what it does."""
        stated = self._evidence.stated(script)
        if script in self._evidence.chosen or (stated and not names.says_judge(script)):
            return stated or Lean.WORK
        if names.says_judge(script) or in_judges_folder(script):
            return Lean.JUDGE
        others = [path for path in (*self.scripts, *self._files.uses(script)) if path != script]
        has_scorer = any(self._is_scorer(path, script) for path in others if self._files.is_code(path))
        # A shell script may time the project's own program, or count what it writes.
        is_scored_outside = not self._evidence.prints_metric(script) and any(
            names.says_judge(path) or self._evidence.prints_metric(path) for path in self._launchers
        )
        if names.says_work(script):
            return Lean.WORK if has_scorer else Lean.JUDGE
        if is_scored_outside and not self.is_aside(script):
            return Lean.WORK
        return Lean.SEEMS_JUDGE if has_scorer or is_scored_outside else Lean.JUDGE

    def is_aside(self, path: str) -> bool:
        """Whether the path is outside the project's source. Where that is in src/, a script's own folder is outside."""
        has_usual_source = not _SOURCE_FOLDERS.isdisjoint(self._files.folders)
        top = _top_folder(path)
        is_scripts_folder = top not in _SOURCE_FOLDERS and any(script.startswith(top) for script in self.scripts)
        return is_aside(path) or (has_usual_source and is_scripts_folder)

    def _is_scorer(self, path: str, user: str) -> bool:
        if stated := self._evidence.stated(path):
            return stated is Lean.JUDGE
        return names.says_judge(path) or (not names.says_work(path) and self._is_used_to_score(path, user))

    def _follow(self, is_followed: Callable[[str], bool]) -> None:
        """Add all that the scripts use, by way of the files that `is_followed` accepts."""
        waiting = list(self.scripts)
        seen = set(waiting)
        # The list grows while it is walked.
        for user in waiting:
            for path in self._files.uses(user) if is_followed(user) else ():
                self._add(path, user)
                if path not in seen and self._files.is_code(path):
                    seen.add(path)
                    waiting.append(path)

    def _add(self, path: str, user: str) -> None:
        """Note the lean of a path that `user` uses. An empty `user` is the command itself."""
        if path in self.leans:
            return
        if stated := self._evidence.stated(path):
            self.leans[path] = stated
        elif path.endswith("/"):
            self._add_folder(path, user)
        elif self._files.is_code(path):
            self.leans[path] = self._lean_of_code(path, user)
        else:
            lean = lean_of_data(path)
            # The settings that the work alone reads are its own.
            is_the_works = self.leans.get(user) is Lean.WORK
            # So is a file among the sources that only tools get, such as a style sheet whose size is taken.
            is_source = not self.scripts and path.startswith(tuple(_SOURCE_FOLDERS))
            self.leans[path] = Lean.WORK if lean is Lean.SEEMS_JUDGE and (is_the_works or is_source) else lean

    def _add_folder(self, folder: str, user: str) -> None:
        inside = self._files.below(folder)
        if not any(map(self._files.is_code, inside)):
            if names.says_judge(folder) or names.says_data(folder):
                self.leans[folder] = Lean.JUDGE
                return
            for path in inside:
                self._add(path, user)
        elif self.leans.get(user) is not Lean.WORK and not in_judges_folder(folder) and folder not in layout.SIDELINES:
            # The judge hands this code to a tool, such as a linter or a bundler.
            self.leans[folder] = Lean.WORK

    def _lean_of_code(self, path: str, user: str) -> Lean:
        if in_judges_folder(path):
            return Lean.WORK if names.says_work(path) else Lean.JUDGE
        if _top_folder(path) in self._judges_packages:
            return Lean.JUDGE if names.says_judge(path) else Lean.SEEMS_JUDGE
        if not user:
            return Lean.JUDGE if names.says_judge(path) and is_aside(path) else Lean.WORK
        is_by_work = self.leans[user] is Lean.WORK
        # Where a judge runs the work, all that the work brings along is work too, even an interpreter's `eval.py`.
        if is_by_work and user not in self.scripts and any(map(names.says_judge, self.scripts)):
            return Lean.SEEMS_JUDGE if self._is_in_judges_world(path, is_by_work) else Lean.WORK
        is_beside = folder_of(path) == folder_of(user) or ("/" in path and is_aside(path))
        if names.says_judge(path):
            return Lean.JUDGE if is_beside or is_aside(path) else Lean.SEEMS_JUDGE
        # A judge that has a folder of its own reaches for the root to get the work.
        if names.says_work(path) or ("/" not in path and not is_beside):
            return Lean.WORK
        if is_beside and (names.says_data(path) or self._is_used_to_score(path, user)):
            return Lean.SEEMS_JUDGE
        is_helper = (is_beside and names.says_helper(path)) or (self._has_named_work and names.says_data(path))
        if is_helper and not is_by_work:
            return Lean.SEEMS_JUDGE
        if self._is_in_judges_world(path, is_by_work):
            return Lean.SEEMS_JUDGE
        if is_by_work or not self.is_aside(path):
            return Lean.WORK
        return Lean.SEEMS_JUDGE if "/" in path else Lean.UNCLEAR

    def _is_in_judges_world(self, path: str, is_by_work: bool) -> bool:
        """Whether the path is in a package that the judge uses, while the work stands alone outside it."""
        top = _top_folder(path)
        if not self._has_lone_work or "/" not in path or top in _SOURCE_FOLDERS:
            return False
        return not is_by_work or any(used.startswith(top) for used in self.having(Lean.JUDGE, Lean.SEEMS_JUDGE))

    def _is_used_to_score(self, path: str, user: str) -> bool:
        """Whether `user` takes something from the file whose name speaks of scoring, as `accuracy` does."""
        defined = {first or second for first, second in _DEFINITION.findall(self._files.read(path))}
        own = {first or second for first, second in _DEFINITION.findall(self._files.read(user))}
        return any(map(names.says_scoring, (defined - own).intersection(re.findall(r"\w+", self._files.read(user)))))

    def used_by(self, paths: Iterable[str]) -> set[str]:
        return {used for path in paths if self._files.is_code(path) for used in self._files.uses(path)}
