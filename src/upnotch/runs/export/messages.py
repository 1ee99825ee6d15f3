"""Writes the message of a keep's commit, and the title of a branch.

A message keeps what the agent claims apart from what upnotch has found. Its figure is that of the keep's own verdict,
so that the same export gives the same commits.
"""

import re
from collections.abc import Iterable, Sequence

from upnotch import languages
from upnotch.core.config import Config, Nature
from upnotch.core.text import count, some
from upnotch.repo.git import Git
from upnotch.runs.export import places
from upnotch.runs.export.history import Keep
from upnotch.runs.export.prose import Style, inert, sentence, wrapped
from upnotch.verdict.checks import Check
from upnotch.verdict.facts import Facts
from upnotch.verdict.result import Verdict

# These checks bear on whether a change is safe. Each has the words for what it shows where it has passed.
_ASSURANCES = {
    "answers": "it gives the old code's results on the inputs that were compared",
    "oracle_command": "the project's own comparison of outputs finds no difference",
    "unseen_inputs": "the gain holds on inputs that the agent has not seen",
    "races": "the race detector finds nothing",
    "holdout": "it is no worse on the hold-out",
    "must_pass": "no required case is worse",
}
_MOST_NAMES = 3


def assurances(checks: Iterable[Check]) -> list[str]:
    """Return a clause for each of the passed checks that a maintainer would care about, the tests apart."""
    return [_ASSURANCES[check.name] for check in checks if check.has_passed and check.name in _ASSURANCES]


def claims(keep: Keep, nature: Nature) -> list[str]:
    """Return what the agent has said of a keep, beyond its subject."""
    what = inert(keep.description)
    said = {
        "What changes": "" if what.rstrip(".").lower() in keep.subject.lower() else what,
        f"Why it is {'faster' if nature == 'time' else 'better'}": inert(keep.proposal.why),
        "Why it is safe": inert(keep.proposal.safe),
    }
    return [f"{label}: {sentence(text)}" for label, text in said.items() if text]


def of_keep(git: Git, config: Config, facts: Facts, keep: Keep, added_tests: Sequence[str]) -> str:
    """Return the whole message of a keep's commit."""
    paragraphs = [keep.subject]
    if said := claims(keep, languages.nature_of(config, facts.survey)):
        paragraphs += ["In the words of the coding agent that wrote it:", *(wrapped(text, "  ") for text in said)]
    found = [_where(git, keep, added_tests)]
    if keep.verdict:
        found += [_figure(keep.verdict), _checked(keep.verdict)]
    return "\n\n".join([*paragraphs, *(wrapped(inert(text)) for text in found)])


def _where(git: Git, keep: Keep, added_tests: Sequence[str]) -> str:
    changed = places.functions(git, keep.old, keep.new)
    listed = some(f"{path} ({some(names)})" if names else path for path, names in changed.items())
    return f"This changes {listed}" + (f", and adds tests in {some(added_tests)}." if added_tests else ".")


def _figure(verdict: Verdict) -> str:
    change = verdict.scored()
    precision = (
        "exact" if change.is_exact else f"{change.interval or 'no interval'}, {count(verdict.pairs, 'pair')} of runs"
    )
    name = verdict.benchmarks[0].name if len(verdict.benchmarks) == 1 else "the benchmarks' mean time"
    figure = f"Measured by upnotch against the code before it, {name} changes by {change} ({precision})."
    return figure + (" It was kept for having less code." if verdict.reason == "simpler" else "")


def _checked(verdict: Verdict) -> str:
    """Say why the change is safe, as far as the checks can tell."""
    by_name = {check.name: check for check in verdict.checks}
    test, answers = by_name.get("test"), by_name.get("answers")
    if not test:
        return "It has passed the checks of its run."
    tests = f"the existing tests pass{f' ({test.why})' if test.why else ''}" if test.has_passed else ""
    shown = [clause for clause in (tests, *assurances(verdict.checks)) if clause]
    sentences = [f"Checked by upnotch: {'; '.join(shown)}."] if shown else []
    if not test.has_passed:
        sentences.append(test.why)
    if answers and not answers.has_passed:
        sentences.append("Not all of its results were compared with the old code's.")
    if unsafe := by_name.get("unsafe"):
        # The formatter may have moved the lines since.
        sentences.append(re.sub(r":\d+", "", unsafe.why))
    return " ".join(sentences)


def summary(git: Git, config: Config, facts: Facts, keeps: Sequence[Keep]) -> str:
    """Say in a few words what the keeps do for the project's users. Names from the code are between backticks."""
    if languages.nature_of(config, facts.survey) == "time" and (names := _known_names(git, keeps)):
        *others, last = [*(f"`{name}`" for name in names[:_MOST_NAMES]), *(["more"] if names[_MOST_NAMES:] else [])]
        return f"Speed up {', '.join(others)} and {last}" if others else f"Speed up {last}"
    text = keeps[0].words if len(keeps) == 1 or not config.goal else config.goal
    return Style(is_capital=True).subject(re.sub(r"[][<>*|\\]", "", text))


def _known_names(git: Git, keeps: Sequence[Keep]) -> list[str]:
    """Return the names by which users know the changed code: a few public functions, or else its modules."""
    paths, functions, public = [], [], []
    for keep in keeps:
        for path, names in places.functions(git, keep.old, keep.new).items():
            paths.append(path)
            functions += names
            public += [name for name in names if places.is_public(name, git.text(git.files(keep.new)[path]))]
    public = list(dict.fromkeys(public))
    modules = [name for name in places.modules(paths) if re.fullmatch(r"[\w-]+", name)]
    return public if 0 < len(public) <= _MOST_NAMES else modules or public or list(dict.fromkeys(functions))


def title(git: Git, config: Config, facts: Facts, keeps: Sequence[Keep]) -> str:
    """Return the subject of a lone keep, or else the summary in the project's style."""
    first, *others = keeps
    if not others:
        return first.subject
    area = places.area([path for keep in keeps for path in git.changes(keep.old, keep.new)])
    return first.style.subject(summary(git, config, facts, keeps).replace("`", ""), area)


def of_changelog(keeps: Sequence[Keep]) -> str:
    """Return the message of the commit that adds the changelog's entry for these keeps."""
    style = keeps[0].style
    subject = style._replace(type="docs" if style.type else "").subject("Add a changelog entry", "doc")
    return f"{subject}\n\nIt covers the {len(keeps)} commits before this one."
