"""Writes the message of a keep's commit, and a branch's title and items for the changelog.

A message's figure is that of the keep's own verdict, so that the same export gives the same commits.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from upnotch import languages
from upnotch.core.config import Config
from upnotch.core.text import count, some
from upnotch.repo.git import Git
from upnotch.runs.export import places
from upnotch.runs.export.history import Keep
from upnotch.runs.export.prose import WIDTH, Style, inert, sentence, wrapped
from upnotch.verdict.checks import Check
from upnotch.verdict.facts import Facts
from upnotch.verdict.result import Verdict

# These checks bear on whether a change is safe. Each has the words for what it shows where it has passed.
_ASSURANCES = {
    "answers": "old and new code gave the same results on the inputs that were compared",
    "oracle_command": "the project's own comparison of outputs finds no difference",
    "unseen_inputs": "the gain holds on fresh variations of the measured inputs, which the agent has not seen",
    "races": "the race detector finds nothing",
    "holdout": "it is no worse on the hold-out",
    "must_pass": "no required case is worse",
}
_ON_RECORDED_CALLS = (
    "old and new code gave the same results on calls recorded from the project, and on variations of them"
)
_AUTHORSHIP = "A coding agent wrote this change and its reasons; upnotch measured it."
_MOST_NAMES = 3
_MOST_ITEMS = 5
# This finds the name of a function in that of its benchmark, such as `a.py::test_parse[long]` or `BenchmarkParse/long`.
_TIMED_FUNCTION = re.compile(r"(?:.*::)?(?:(?:test|bench|benchmark|time)_|Benchmark_?)*(\w+)(?:[\[/].*)?")
# A benchmark's function is named in a title only if its time has fallen below this share.
_WORTH_NAMING = 0.95


def assurances(config: Config, checks: Iterable[Check]) -> dict[Check, str]:
    """Return a clause for each of the passed checks that a maintainer would care about, the tests apart."""
    clauses = dict(_ASSURANCES)
    if languages.kind_of(config).records_calls and not config.oracle.command:
        clauses["answers"] = _ON_RECORDED_CALLS
    return {check: clauses[check.name] for check in checks if check.has_passed and check.name in clauses}


def is_faster(config: Config, verdict: Verdict) -> bool:
    """Whether the verdict's score is a time that is shown to have fallen."""
    return languages.kind_of(config).is_time and 0 < verdict.score < 1 and verdict.scored().is_proven


def less_time(score: float) -> str:
    """Word the score of a faster change, as in "59% less time". It never reads as 0% or as 100%."""
    saved = 100 * (1 - score)
    decimals = max(0, 1 - math.floor(math.log10(saved)), -math.floor(math.log10(100 - saved)))
    return f"{saved:.{decimals}f}% less time"


def step(config: Config, verdict: Verdict) -> str:
    """Say what a keep's own verdict has found."""
    if is_faster(config, verdict):
        return f"{less_time(verdict.score)} than the previous commit"
    return f"{verdict.scored()} against the previous commit"


def of_keep(git: Git, config: Config, facts: Facts, keep: Keep) -> str:
    """Return the whole message of a keep's commit."""
    what = inert(keep.description)
    what = "" if what.rstrip(".").lower() in keep.subject.lower() else what
    safe, differences = keep.proposal.safety_and_differences()
    is_time = languages.nature_of(config, facts.survey) == "time"
    reasons = {
        f"Why it is {'faster' if is_time else 'better'}": keep.proposal.why,
        "Why it is safe": safe,
        "Behaviour change": differences,
    }
    paragraphs = [what or _where(git, keep)]
    paragraphs += [f"{label}: {inert(text)}" for label, text in reasons.items() if inert(text)]
    if keep.verdict:
        # What the checks have shown stands in for a reason that the agent has not given.
        checked = ["" if safe else _checked(config, keep.verdict), *_doubts(keep.verdict)]
        paragraphs += [" ".join(checked).strip(), _figure(config, keep.verdict)]
    body = [wrapped(sentence(inert(text))) for text in paragraphs if text]
    return "\n\n".join([keep.subject, *body, _AUTHORSHIP])


def _where(git: Git, keep: Keep) -> str:
    changed = places.functions(git, keep.old, keep.new)
    return "This changes " + some(f"{path} ({some(names)})" if names else path for path, names in changed.items())


def _figure(config: Config, verdict: Verdict) -> str:
    change = verdict.scored()
    pairs = f"{count(verdict.pairs, 'pair')} of runs"
    precision = "exact" if change.is_exact else f"{change.interval or 'no interval'}, {pairs}"
    name = verdict.benchmarks[0].name if len(verdict.benchmarks) == 1 else "the benchmarks"
    figure = f"Measured on {name}: {step(config, verdict)} ({precision})."
    return figure + (" It was kept for having less code." if verdict.reason == "simpler" else "")


def _checked(config: Config, verdict: Verdict) -> str:
    """Say why the change is safe, as far as the checks can tell."""
    test = next((check for check in verdict.checks if check.name == "test"), None)
    if not test:
        return "It has passed the checks of its run."
    shown = [*(["the existing tests pass"] if test.has_passed else []), *assurances(config, verdict.checks).values()]
    return f"Checked: {'; '.join(shown)}." if shown else ""


def _doubts(verdict: Verdict) -> list[str]:
    """Return a sentence for each thing that the checks could not show of a change's safety."""
    missed = {check.name: check.why for check in verdict.checks if not check.has_passed}
    unsafe = next((check.why for check in verdict.checks if check.name == "unsafe"), "")
    sentences = [
        missed.get("test", ""),
        "Not all of its results were compared with the old code's." if "answers" in missed else "",
        # The formatter may have moved the lines since.
        re.sub(r":\d+", "", unsafe),
    ]
    return [text for text in sentences if text]


def changelog_items(git: Git, config: Config, facts: Facts, keeps: Sequence[Keep]) -> list[str]:
    """Say what the keeps do for the project's users. Names from the code are between backticks."""
    if summary := _summary(git, config, facts, keeps):
        texts = [summary]
    else:
        largest = _largest_first(keeps)[:_MOST_ITEMS]
        texts = [keep.words for keep in keeps if keep in largest]
    return [Style(is_capital=True).subject(re.sub(r"[][<>*|\\]", "", text)) for text in texts]


def title(git: Git, config: Config, facts: Facts, keeps: Sequence[Keep]) -> str:
    """Return the subject of a lone keep. Several get their summary, or else the subject of the largest."""
    largest, *others = _largest_first(keeps)
    if not others:
        return largest.subject
    if summary := _summary(git, config, facts, keeps):
        area = places.area([path for keep in keeps for path in git.changes(keep.old, keep.new)])
        return largest.style.subject(summary.replace("`", ""), area)
    longer = f"{largest.subject}, and more"
    return longer if len(longer) <= WIDTH else largest.subject


def _largest_first(keeps: Sequence[Keep]) -> list[Keep]:
    return sorted(keeps, key=lambda keep: keep.verdict.score if keep.verdict else 1.0)


def _summary(git: Git, config: Config, facts: Facts, keeps: Sequence[Keep]) -> str:
    """Say in a few words what the keeps do together. It is empty where their own subjects say more."""
    if languages.nature_of(config, facts.survey) != "time":
        return config.goal if len(keeps) > 1 else ""
    scores: dict[str, float] = defaultdict(lambda: 1.0)
    for row in (row for keep in keeps if keep.verdict for row in keep.verdict.benchmarks):
        scores[row.name] *= row.score
    gaining = sorted((name for name in scores if scores[name] < _WORTH_NAMING), key=scores.__getitem__)
    # Users know the functions that the benchmarks are named after, and seldom those that a change has edited.
    timed = list(dict.fromkeys(match[1] if (match := _TIMED_FUNCTION.fullmatch(name)) else "" for name in gaining))
    names = places.public_functions(git, keeps[-1].new, [name for name in timed if name])[:_MOST_NAMES]
    if not names:
        return ""
    *others, last = [*(f"`{name}()`" for name in names), *(["more"] if len(timed) > len(names) else [])]
    return f"Speed up {', '.join(others)} and {last}" if others else f"Speed up {last}"
