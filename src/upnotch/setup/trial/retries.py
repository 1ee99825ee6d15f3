"""Repeats the trial for as long as a build gate or more carried files may mend what it has missed.

The trial is `init`'s run of a detected config in a scratch checkout, called a side. A fresh checkout has only what git
tracks. What it lacks may be a product, which a build gate can make, or an untracked file, which the config's `carry`
can bring along. A draft is a benchmark file that `init` writes.
"""

import dataclasses
import functools
import json
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from upnotch import languages
from upnotch.core import secrets
from upnotch.core.config import Config
from upnotch.core.errors import UsageError
from upnotch.core.home import replace_file
from upnotch.core.text import some
from upnotch.execution.side import Side
from upnotch.languages import carrying, layout, products
from upnotch.languages.detection import OTHER_MEASURES, Detection, Draft, DraftRules, InitOptions, with_gates
from upnotch.measure.budget import LONG_SECONDS
from upnotch.repo import trees
from upnotch.repo.git import Git
from upnotch.repo.revision import Revision
from upnotch.setup import builds, dotenv, drafts
from upnotch.setup.costs import Costs
from upnotch.setup.dotenv import SecretFiles
from upnotch.setup.trial import attempt
from upnotch.setup.trial.attempt import AttemptReport, WriteDraft
from upnotch.setup.trial.metric import FirstReading

_MOST_ATTEMPTS = 4
# This matches an error such as "Cannot find module '/repo/dist/index.js'".
_MISSES_PRODUCT = re.compile(r"(?:Cannot find|No such file).*/(?:dist|build|lib|out)/[\w./-]+\.[cm]?js")
# This matches advice that the user can follow only in upnotch.toml, and not by a flag of `init`.
_NAMES_A_SETTING = re.compile(r"`(?:sandbox_\w+|pass_env|carry)\b")

# An `Author` has an agent write a benchmark file for the side's commit, and leaves the file in that checkout too.
Author = Callable[[Side, DraftRules], Draft]


@dataclasses.dataclass(frozen=True)
class TrialResult:
    """The config after the trial, and what the trial has found."""

    config: Config
    costs: Costs | None = None
    # This is the new benchmark file, if one was asked for.
    draft: Draft | None = None
    # These are the compiled modules that the build makes.
    natives: Sequence[str] = ()
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    # This is the number that the command of --verify has printed.
    reading: FirstReading | None = None


def try_out(
    git: Git,
    detection: Detection,
    options: InitOptions,
    secret_files: SecretFiles,
    author: Author | None,
    announce: Callable[[str], None],
) -> TrialResult:
    """Try the detection's config on HEAD, with any benchmark file that an earlier `init` has left uncommitted."""
    tree = trees.with_files(git, "HEAD", drafts.present(git.root))
    revision = Revision(git.head(), trees.with_texts(git, tree, detection.new_files))
    draft = None
    for _ in range(_MOST_ATTEMPTS):
        report = attempt.run(git, revision, detection, _drafter(detection, options, author, draft), announce)
        draft = report.draft or draft
        # A long command that has given its number is not run again on a guess.
        if report.reading and report.reading.seconds > LONG_SECONDS and not report.failure:
            break
        # The next attempt starts from the detected config again. This attempt may have dropped a gate or a benchmark
        # only for want of the build or the files.
        config = detection.config
        mended = _with_build(git.root, config, report) or _with_more_carried(git.root, config, report, secret_files)
        if mended is None:
            break
        detection = replace(detection, config=mended)
    if detection.remedy:
        report = dataclasses.replace(report, remedy=f"{report.remedy}\n{detection.remedy}")
    return _conclude(report, draft, needs_draft=bool(options.new_file))


def _drafter(
    detection: Detection, options: InitOptions, author: Author | None, earlier: Draft | None
) -> WriteDraft | None:
    """Return what writes the new benchmark file, if one is asked for.

    An agent is asked only once, and a job is run only once. A later attempt gets the `earlier` draft back.

    `rules` tell the agent how to write the file, and check it. Without an agent, --from-tests has the language build
    the file from the calls that the tests make.
    """
    rules = detection.draft_rules
    if earlier and not options.from_tests:
        return functools.partial(_restore_draft, options.new_file, earlier)
    if author and rules:
        return lambda side: author(side, rules)
    return detection.draft_from_calls if options.from_tests or options.from_script else None


def _restore_draft(new_file: str, draft: Draft, side: Side) -> Draft:
    for path, content in {new_file: draft.text.encode(), **draft.data}.items():
        replace_file(side.path / path, content)
    return draft


def _conclude(report: AttemptReport, draft: Draft | None, needs_draft: bool) -> TrialResult:
    """Sum up the last attempt.

    A failure is only a warning as a rule, so that the user gets a config to correct. It is raised where packages have
    to be installed first, where no benchmark runs, or where the benchmark file that was asked for could not be written.
    So is a command that gives no number, unless a line of the config would mend that.
    """
    failure, missing = report.failure, report.missing_packages
    if report.has_no_benchmarks and not needs_draft:
        lines = [failure, missing, f"Without them, the project needs other benchmarks. {OTHER_MEASURES}"]
        raise UsageError("\n".join(filter(None, lines)))
    # `records_calls` marks the benchmarks that upnotch runs inside the project's own interpreter.
    if failure and missing and languages.kind_of(report.config).records_calls:
        raise UsageError(f"{failure}\n{missing} Then run `upnotch init` again.")
    if failure and needs_draft and not draft:
        raise UsageError(f"{failure}\n{missing}".rstrip())
    if report.is_unread and not _NAMES_A_SETTING.search(report.remedy):
        raise UsageError(f"{failure}{report.remedy}{_on_unset_keys(report.output)}\n`init` has written nothing.")
    warnings = list(report.warnings)
    if failure:
        warnings.append(f"`baseline` will refuse this as it is. {failure}{report.remedy}")
    elif missing:
        warnings.append(f"Some tests or benchmarks cannot run. {missing}")
    notes = [*(draft.notes if draft else ()), *report.notes]
    return TrialResult(report.config, report.costs, draft, report.natives, notes, warnings, report.reading)


def _on_unset_keys(output: str) -> str:
    """Return a further line for a failure's message, if the output names a variable for a key that is not set."""
    names = dict.fromkeys(re.findall(r"\b[A-Z][A-Z0-9]*_[A-Z0-9_]+\b", output))
    if not (unset := [name for name in names if secrets.is_key(name) and name not in os.environ]):
        return ""
    return (
        f"\n{some(unset)} is not set. Export it and run `init` again; upnotch.toml then needs "
        f"`pass_env = {json.dumps(unset)}`."
    )


def _with_build(root: Path, config: Config, report: AttemptReport) -> Config | None:
    """Return the config with the project's usual build, if the attempt has missed what that build makes."""
    if config.gates.build or languages.kind_of(config).finds_own_build:
        return None
    if not products.can_be_built(report.commands.editable):
        return None
    missed = [path for path in report.absent_files if products.holds_product(root, path)]
    # Two failures call for a build although no product is absent. A project that commits its products runs the old
    # ones, and not the checkout's code (`is_unreached`). A project that was never built lacks its product in the
    # working tree too, so only the error shows it. The empty path asks for the build of the repository's root.
    if report.is_unreached or (report.failure and _MISSES_PRODUCT.search(report.output)):
        missed.append("")
    recipe = builds.first_recipe(root, report.commands.files, missed)
    return with_gates(config, build=recipe) if recipe else None


def _with_more_carried(root: Path, config: Config, report: AttemptReport, secret_files: SecretFiles) -> Config | None:
    """Return the config with the files that the attempt has missed under `carry`, if there are any."""
    missed = [layout.pattern(path) for path in report.absent_files if carrying.may_carry(root, path)]
    # After a failure, every dotenv file that the project loads is carried, as a library may read a variable that the
    # project never names.
    needed = [path for path in secret_files.loaded if report.failure or layout.pattern(path) in config.carry]
    carry = dotenv.carry(list(dict.fromkeys([*config.carry, *missed])), secret_files.paths, needed)
    return replace(config, carry=carry) if set(carry) != set(config.carry) else None
