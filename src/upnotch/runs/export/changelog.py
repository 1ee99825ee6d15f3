"""Adds an entry to the project's changelog, in the form that it keeps one: as a fragment, or in a file of releases.

A changelog that a release tool writes from the commits gets no entry.
"""

import contextlib
import json
import posixpath
import re
import tomllib
from collections.abc import Sequence
from typing import Any, NamedTuple

from upnotch.languages.layout import nearest
from upnotch.languages.linting.project import LintedProject
from upnotch.repo.git import Git
from upnotch.runs.export import changelog_file

_FILE = re.compile(
    r"(?i)(docs?/(source/)?)?(change_?log|changes|history|news|release[-_]?notes|releases)(\.(md|markdown|rst|txt))?"
)
_SETTINGS_OF_GENERATORS = (
    *("release-please-config.json", ".github/release-please*", ".releaserc*", "release.config.*", "cliff.toml"),
    *(".versionrc*", ".chglog/*", "release-plz.toml", ".github_changelog_generator", "changelog.config.*"),
)
_MAY_NAME_A_GENERATOR = ("package.json", "pyproject.toml", "Cargo.toml", ".github/workflows/*")
_GENERATOR = re.compile(
    r"release-please|semantic[-_]release|standard-version|conventional-changelog|changelogen|git-cliff|release-plz"
    r"|commit-and-tag-version|auto-changelog|tool\.commitizen|lerna-changelog"
)
_SAYS_GENERATED = re.compile(r"(?i)auto(matically|-?)\s?generated|generated (by|with|from)|do not edit|don't edit")
# Tools that upnotch does not know keep their fragments in such folders.
_FRAGMENT_FOLDERS = (
    "changelog.d/*",
    "changes/*",
    ".changes/*",
    "newsfragments/*",
    "releasenotes/notes/*",
    ".changelog/*",
)
# These are the types of fragment that suit a gain, the best first.
_TYPES = ("perf", "optimi", "improve", "enhance", "change", "feat", "misc", "other")
_TOP_CHARACTERS = 600


class Entry(NamedTuple):
    """A file to add or to replace."""

    path: str
    text: str


def entry(git: Git, commit: str, items: Sequence[str], changed: Sequence[str], is_speed: bool) -> Entry | str:
    """Return a file of the commit with an entry of these items, or else why there is none, if one is wanted.

    An item has no full stop, and has names between backticks. `changed` has the files that the branch changes.
    """
    project, text = LintedProject(git, commit), ". ".join(items)
    slug = "-".join(re.findall(r"[a-z0-9]+", text.lower())[:5]) or "change"
    if ".changeset/config.json" in project.files:
        return _changeset(project, text, slug, changed)
    if (settings := _towncrier_settings(project)) is not None:
        return _towncrier_fragment(project, settings, text, slug)
    path = _changelog_of(project, changed)
    if not path or _is_generated(project, path):
        return ""
    if fragments := project.matching(*_FRAGMENT_FOLDERS):
        return f"upnotch does not know the form of the fragments in {fragments[0].partition('/')[0]}/."
    added = changelog_file.with_entry(project.exact_text(path), items, path, is_speed, _last_title(git, commit, path))
    return Entry(path, added) if added else f"upnotch cannot tell where a new entry goes in {path}."


def _last_title(git: Git, commit: str, path: str) -> str:
    """Return the title that the file has last had above what was not released yet, if it has had a plain one."""
    options = ("-1", "-p", "-U0", "--format=", "--no-color", "--no-ext-diff", "-G[Uu]nreleased|UNRELEASED")
    diff = git.run("log", *options, commit, "--", path).stdout.decode(errors="replace")
    found = re.search(r"(?im)^[-+][# ]*(unreleased(?: changes)?)\s*$", diff)
    return found[1] if found else ""


def _changelog_of(project: LintedProject, changed: Sequence[str]) -> str | None:
    """Return the changelog that is nearest to the changed files. One in docs/ may only include that of the root."""
    folder = posixpath.commonpath([posixpath.dirname(path) for path in changed]) if changed else ""
    while True:
        prefix = f"{folder}/" if folder else ""
        found = [
            path for path in project.files if path.startswith(prefix) and _FILE.fullmatch(path.removeprefix(prefix))
        ]
        if found := [path for path in found if re.search(r"\d\.\d|(?i:unreleased)", project.text(path))]:
            return min(found, key=lambda path: (path.count("/"), "change" not in path.lower(), path))
        if not folder:
            return None
        folder = posixpath.dirname(folder)


def _is_generated(project: LintedProject, path: str) -> bool:
    if project.matching(*_SETTINGS_OF_GENERATORS) or _SAYS_GENERATED.search(project.text(path)[:_TOP_CHARACTERS]):
        return True
    return any(_GENERATOR.search(project.text(other)) for other in project.matching(*_MAY_NAME_A_GENERATOR))


def _changeset(project: LintedProject, text: str, slug: str, changed: Sequence[str]) -> Entry | str:
    """Return a changeset that asks for a patch release of each changed package that is published."""
    names = []
    for folder in dict.fromkeys(nearest(path, "package.json", project.files) for path in changed):
        with contextlib.suppress(ValueError, KeyError, TypeError):
            package = json.loads(project.text(f"{folder}package.json"))
            names += [] if package.get("private") else [package["name"]]
    if not names:
        return ""
    bumps = "".join(f"{json.dumps(name)}: patch\n" for name in names)
    return Entry(_free_path(project, f".changeset/{slug}", ".md"), f"---\n{bumps}---\n\n{text}.\n")


def _towncrier_settings(project: LintedProject) -> dict[str, Any] | None:
    for path in ("towncrier.toml", "pyproject.toml"):
        with contextlib.suppress(tomllib.TOMLDecodeError, KeyError):
            return dict(tomllib.loads(project.text(path))["tool"]["towncrier"])
    return None


def _towncrier_fragment(project: LintedProject, settings: dict[str, Any], text: str, slug: str) -> Entry:
    """Return an orphan fragment, which is one with no number of an issue in its name."""
    package = (
        [settings.get("package_dir", ""), settings["package"].replace(".", "/")] if settings.get("package") else []
    )
    folder = posixpath.normpath(settings.get("directory") or posixpath.join(*package, "newsfragments"))
    types = [each.get("directory") or each["name"].lower() for each in settings.get("type", ())]
    types = types or list(settings.get("fragment", ())) or ["feature"]
    chosen = next((name for wanted in _TYPES for name in types if wanted in name), types[0])
    is_markdown = str(settings.get("filename", "")).endswith(".md")
    stem = f"{folder}/{settings.get('orphan_prefix') or '+'}{slug}"
    path = _free_path(project, stem, f".{chosen}.{'md' if is_markdown else 'rst'}")
    return Entry(path, f"{text if is_markdown else text.replace('`', '``')}.\n")


def _free_path(project: LintedProject, stem: str, ending: str) -> str:
    path, number = stem + ending, 1
    while path in project.files:
        number += 1
        path = f"{stem}-{number}{ending}"
    return path
