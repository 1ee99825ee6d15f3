"""Finds what a command runs in place of the checkout's code, and words how to mend that.

At the baseline, `reach` checks that the tests and the measure run the code in upnotch's checkout (the side), since only
that has a candidate's edits. Three things may run instead: the user's working tree, an old build product that `carry`
has copied from there, or an installed copy.

`Opened` has the files that a command opened: `own` are the checkout's editable files and what was built from them,
`carried` are the copied products, and `theirs` are files in the user's working tree.

`Commands` reads the config's shell lines and their scripts, and `commands.editable` lists the files that a candidate
may edit. `carry` is the config's list of untracked files that each checkout is given.
"""

import os
import re
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath

from upnotch import languages
from upnotch.core.text import some
from upnotch.execution import shell
from upnotch.execution.context import Context
from upnotch.execution.side import Side
from upnotch.judge.proof.commands import Commands
from upnotch.judge.proof.watching import Files, Opened
from upnotch.repo import manifest
from upnotch.repo.artifacts import environments

USE_RELATIVE_PATH = "Commands start at the root of upnotch's own checkout, so write the path from there."
# A message names at most this many files.
NAMED_FILES = 3
# Besides code, these files may hold a command. "akefile" matches Makefile, makefile and GNUmakefile.
_SCRIPT_ENDINGS = (".sh", "akefile", "package.json")


def find(side: Side, commands: Commands, files: Files, line: str, opened: Opened, is_reached: bool) -> str | None:
    """Say what the shell `line` runs in place of the checkout's code, or return None if nothing is known.

    `is_reached` is true if the line runs at least some of the checkout's code.
    """
    return (
        _working_tree(side, commands, line, opened, is_reached)
        or _stale_product(commands, opened, is_reached)
        or (None if is_reached else _installed_copy(side, commands, files, line))
    )


def _working_tree(side: Side, commands: Commands, line: str, opened: Opened, is_reached: bool) -> str | None:
    """Say how the command gets to the user's working tree, if it seems to run the code there."""
    if is_reached and not opened.theirs:
        return None
    way_there = absolute_path(side.context, commands, line) or _link_or_variable(side, opened.theirs)
    # An editor may open a file in the working tree at any time, so that alone proves nothing.
    if opened.theirs and (way_there or not is_reached):
        read = some(sorted(opened.theirs), NAMED_FILES)
        return f"It reads {read} in your working tree. {way_there or USE_RELATIVE_PATH}"
    # A way there counts by itself only if the command has opened nothing in the checkout.
    return None if opened.own else way_there


def _stale_product(commands: Commands, opened: Opened, is_reached: bool) -> str | None:
    """Name the carried products that the command runs in place of the source.

    If it runs none of the checkout's code, every product that it opens counts. Otherwise a product counts only if it
    has the stem of a source file that was never opened.
    """
    sources = (path for path in commands.editable if path.endswith(languages.program_suffixes()))
    unread = _stems(sources) - _stems(opened.own)
    stale = [path for path in opened.carried if not is_reached or PurePosixPath(path).stem in unread]
    # `has_programs` is false where experiments may edit only data or settings.
    if not (stale and commands.has_programs):
        return None
    return (
        f"It runs {some(sorted(stale), NAMED_FILES)}, which `carry` copies from your working tree and no build makes "
        "afresh. Take that out of `carry`, and set `build` under [gates] to the command that makes it."
    )


def _installed_copy(side: Side, commands: Commands, files: Files, line: str) -> str | None:
    """Look for a program from outside the checkout that has the name of the project, or of one of its files."""
    own_names = {side.context.source.root.name, *_stems(files.own)}
    search_path = side.environment().get("PATH")
    for step in commands.steps(line):
        word = os.path.expanduser(shell.unquoted(step.words[0])) if step.words else ""
        is_relative = "/" in word and not word.startswith("/")
        if is_relative or PurePosixPath(word).stem not in own_names:
            continue
        program = shutil.which(word, path=search_path)
        if program and not program.startswith(("/bin/", "/usr/bin/", f"{side.path}/")):
            return (
                f"It runs the installed {program}. Name the program by its path in the repository, and set `build` "
                "under [gates] if it has to be built."
            )
    return None


def _stems(paths: Iterable[str]) -> set[str]:
    return {PurePosixPath(path).stem for path in paths}


def _link_or_variable(side: Side, paths: Collection[str]) -> str | None:
    """Name a link in the checkout, or a variable, through which these files of the user's are reached."""
    root = side.context.source.root
    # These are the files and their folders, up to the root of the working tree.
    places = {place for path in paths for place in (root / path, *(root / path).parents)} - {*root.parents}
    for path, entry in manifest.walk(side.path):
        if entry.is_symlink() and Path(os.path.realpath(entry)) in places:
            return f"The link {path} leads there. Make it a relative link."
    for name, value in side.environment().items():
        if name.endswith(("PATH", "LIB")) and places & {*map(Path, value.split(os.pathsep))}:
            return f"The variable {name} leads there. Give it a relative path in `env` under [measure]."
    return None


def absolute_path(context: Context, commands: Commands, line: str) -> str | None:
    """Say where the shell line or a script has the absolute path of the user's working tree, if one does."""
    root = context.source.root
    spellings = [str(root)]
    if Path.home() in root.parents:
        spellings += [f"{home}/{root.relative_to(Path.home())}" for home in ("~", "$HOME", "${HOME}")]
    texts = {"The command": line, "`measure.env`": "\n".join(map(str, context.config.measure.env.values()))}
    for file in _files_with(context, commands.tree, spellings):
        if file.endswith((*languages.program_suffixes(), *_SCRIPT_ENDINGS)) or file in commands.scripts(line):
            texts[file] = commands.read(file)
    # A virtual environment is used where it is, so a path into one does not count.
    not_an_environment = "".join(f"(?!/{re.escape(folder.name)}/)" for folder in environments(root))
    any_spelling = "|".join(map(re.escape, spellings))
    # The path must not be a part of a longer name, as /src/app is of /src/app2.
    whole_path = re.compile(rf"(?<![\w.-])(?:{any_spelling})(?![\w.-]){not_an_environment}")
    for place, text in texts.items():
        if whole_path.search(text):
            return f"{place} names your working tree, {root}, by its absolute path. {USE_RELATIVE_PATH}"
    return None


def _files_with(context: Context, tree: str, texts: Iterable[str]) -> list[str]:
    """Return the files of the tree that hold any of these texts."""
    patterns = [word for text in texts for word in ("-e", text)]
    listed = os.fsdecode(context.source.run("grep", "-lzIF", *patterns, tree).stdout)
    return [entry.removeprefix(f"{tree}:") for entry in listed.split("\0") if entry]
