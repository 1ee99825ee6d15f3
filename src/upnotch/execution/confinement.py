"""Decides what of the user's private files a project sees in the sandbox.

The sandbox hides the home folder, /tmp and the like, yet a project may need a data set or a library there. At the
baseline, `find_needs` searches the user's own commit for the paths that it names. That list is stored with the run, so
no candidate can add to it, and `sandbox` builds every later sandbox from it.

A baseline is the unchanged commit that a run starts from, and candidates are an agent's changes to it. `needs.named_in`
finds the existing paths that a text names, and `needs.plain_data` drops those that may hold a login.
"""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from upnotch.core.config import Config
from upnotch.core.secrets import names
from upnotch.execution import caches, needs, toolchains
from upnotch.execution.sandbox import Sandbox
from upnotch.execution.toolchains import Toolchain
from upnotch.repo import git, withheld
from upnotch.repo.store import Store

# These pathspecs of git select all files but prose, which names all sorts of places that the code never opens.
_CODE = (".", ":!*.md", ":!*.rst", ":!*.txt", ":!*.lock", ":!docs/", ":!.github/")
# A longer line is minified code or data.
_LONGEST_LINE = 1000
_SHELLS_OWN_VARIABLES = {"PATH", "PWD", "OLDPWD", "_"}


def _settings(config: Config) -> str:
    """Return all that the config gives to a command, as one text."""
    measure = config.measure
    return "\n".join([toolchains.commands(config), *measure.args, *map(str, measure.env.values())])


def _variable_paths() -> dict[str, list[Path]]:
    """Return, for each of the user's variables, the paths that its value may name."""
    paths = {}
    for name, value in os.environ.items():
        if "/" in value and name.isidentifier() and not names.is_secret(name):
            paths[name] = [Path(value), *needs.named_in(value)]
    return paths


def _variables_with_hidden_paths(bare: Sandbox) -> dict[str, list[Path]]:
    """Return the variables that name data which `bare` hides, each with those paths. `bare` has nothing let in."""
    variables = {}
    for name, paths in _variable_paths().items():
        data = needs.plain_data(filter(Path.is_absolute, paths))
        if hidden := list(filter(bare.hides, data)):
            variables[name] = hidden
    return variables


def _lines(source: git.Git, tree: str, pattern: str) -> str:
    """Return the lines of code in the git tree that match the regular expression `pattern`."""
    found = (
        source.using(GIT_LITERAL_PATHSPECS="0").run("grep", "-I", "-h", "-E", "-e", pattern, tree, "--", *_CODE).stdout
    )
    return "\n".join(line for line in os.fsdecode(found).splitlines() if len(line) < _LONGEST_LINE)


def find_needs(config: Config, tools: Sequence[Toolchain], source: git.Git, tree: str, store: Store) -> list[str]:
    """Return the private files and folders that the user's own commit names, in its code or through a variable."""
    root = source.root
    bare = Sandbox(config, root)
    variables = _variables_with_hidden_paths(bare)
    # Only the lines that match one of these patterns are read, since only they can name a private path.
    signs = [
        needs.MAY_NAME_A_PATH,
        caches.SIGNS,
        *variables,
        *(re.escape(str(path)) for path in (*needs.homes(), root)),
    ]
    text = f"{_settings(config)}\n{_lines(source, tree, '|'.join(signs))}"
    words = set(re.findall(r"\w+", text)) - _SHELLS_OWN_VARIABLES
    paths = needs.without_outputs(needs.plain_data(needs.named_in(text)), toolchains.with_scripts(config, root))
    paths += [path for name, named in variables.items() if name in words for path in named]
    # The store holds the untracked files that checkouts get, and some of those are links too.
    paths += _link_targets(source, tree, store)
    # A path is too wide if showing it would open a whole private place, such as the home folder.
    hidden = [path for path in paths if bare.hides(path) and not bare.is_too_wide(path)]
    # `caches.needed` adds the user's caches of downloads, such as Hugging Face's, that the code or a package uses.
    installed = " ".join(name for toolchain in tools for name in toolchain.installed_packages())
    return sorted({str(path) for path in (*hidden, *caches.needed(f"{text}\n{installed}"))})


def _link_targets(source: git.Git, tree: str, store: Store) -> list[Path]:
    """Return where a checkout's links lead out of it, as to a data set or a virtual environment."""
    tracked = [source.text(entry) for entry in source.files(tree).values() if entry.mode == git.LINK]
    targets = (Path(os.path.normpath(target)) for target in (*tracked, *store.link_targets()))
    return [path for path in targets if path.is_absolute() and (path.is_dir() or path.is_file())]


def sandbox(
    config: Config,
    tools: Sequence[Toolchain],
    source: git.Git,
    needed: Iterable[str] | None,
    sees_holdout: bool = False,
) -> Sandbox:
    """Return the project's sandbox. `needed` is what `find_needs` has found.

    It is None for a run that was begun by a release without that list. Such a run can still read the home folder.
    """
    built = Sandbox(config, source.root)
    env = {**os.environ, **{name: str(value) for name, value in config.measure.env.items()}}
    # The commands, and the scripts that they call, show which installed programs have to be readable.
    commands = toolchains.with_scripts(config, source.root)
    built.allow(needs.of_toolchains(tools, env, commands))
    # A checkout borrows the objects of the user's repository, so git needs them in the sandbox.
    objects = source.path("objects")
    built.allow([objects, *_borrowed_objects(objects)])
    # `allow_named` is `allow`, but a path below /tmp brings the whole folder that was made for it there.
    built.allow_named(needs.without_outputs(needs.named_in(_settings(config)), commands))
    if needed is None:
        # `allow_all` opens the home folder and the repository, and a variable may name data elsewhere, as in /tmp.
        built.allow_named(path for paths in _variable_paths().values() for path in needs.plain_data(paths))
        built.allow_all()
    else:
        built.allow_named(map(Path, needed))
    # Last come the config's own paths and the tools' settings files, and the user's logins are hidden.
    built.complete(name for toolchain in tools for name in toolchain.installation.settings_files)
    if config.holdout.files:
        _withhold(built, source, sees_holdout)
    return built


def _withhold(built: Sandbox, source: git.Git, sees_holdout: bool) -> None:
    """Hide the hold-out's files, whatever else shows them. Even their own command does not get git's copies."""
    objects = source.path("objects")
    # The folder above the objects also has the files of LFS and of submodules.
    built.hide([source.root / ".git", objects.parent, objects, *_borrowed_objects(objects)])
    if sees_holdout:
        built.allow(withheld.outside(source.root, built.config))
    else:
        built.hide(withheld.places(source, built.config))


def _borrowed_objects(objects: Path) -> list[Path]:
    """Return the folders that git's folder `objects` borrows from, and the folders that they borrow from in turn."""
    file = objects / "info/alternates"
    lenders = [objects / line for line in os.fsdecode(file.read_bytes()).splitlines()] if file.exists() else []
    return [*lenders, *(further for lender in lenders for further in _borrowed_objects(lender))]
