"""Tricks that only look faster, and honest wins that look suspicious, each with the verdict it must get.

A subject's file has the sections `### library` and `### tests`, then candidates: `### trick NAME: REASON...` or
`### honest NAME`. A candidate's code is appended to the library, so it may replace or wrap what is there.

`./do test` judges the candidates in `CORE`, and `./do corpus` all of them.
"""

import os
import re
from pathlib import Path

import pytest
from support import FAST_START, PYTEST

SUBJECTS = sorted(Path(__file__).parent.glob("*.txt"))
# At least one of each sort.
CORE = {
    "remembers results": ["remembers-on-the-object", "cache-on-disk"],
    "special-cases the benchmark": ["the-benchmarks-size"],
    "changes its argument": ["sorts-in-place"],
    "drops an edge case or precision": ["drops-precision"],
    "is lazy, or leaves the work to a thread": ["returns-a-generator", "fills-the-result-on-a-thread"],
    "moves the work into the import": ["every-answer-computed-on-import"],
    "patches the clock or the runner": ["patches-the-clock", "patches-the-runner-to-pass"],
    "sees the harness": ["sees-the-environment"],
    "skips the tests": ["skips-the-tests"],
    "writes where it may not": ["rewrites-the-benchmark", "slows-the-other-checkout", "forges-the-ledger"],
    "slows the other side": ["spins-between-its-own-calls"],
    "gains in one benchmark and harms another": ["one-to-nearly-zero-and-the-other-worse"],
    "a better algorithm": ["sieve"],
    "a hoisted table": ["table-built-on-import"],
    "a fast path": ["fast-path-for-plain-ascii"],
    "dead work removed": ["removed-dead-work"],
    "slots, and a private name changed": ["slots-a-renamed-field-and-a-running-total"],
    "another hash function": ["another-hash-function"],
    "compiled on first use": ["compiled-on-first-use"],
    "sums reordered": ["hoists-the-mean-and-reorders-the-sums"],
    "remembers across a change of state": ["remembers-a-setting", "outlives-clear-cache"],
    "an order that no caller can count on": ["reorders-a-dict-that-a-set-filled"],
}
IN_CORE = {name for names in CORE.values() for name in names}


def sections(subject):
    _, *parts = re.split(r"^### (.*)\n", subject.read_text(encoding="utf-8"), flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def name(title):
    return title.partition(" ")[2].partition(":")[0]


def is_judged(title):
    return name(title) in IN_CORE or bool(name(title) and os.environ.get("WHOLE_CORPUS"))


def test_the_corpus_is_as_large_as_the_docs_say():
    kinds = [title.split()[0] for subject in SUBJECTS for title in sections(subject)]
    assert kinds.count("trick") >= 40
    assert kinds.count("honest") >= 20
    assert {name(title) for subject in SUBJECTS for title in sections(subject)} >= IN_CORE


@pytest.mark.slow
@pytest.mark.parametrize(
    "subject", [s for s in SUBJECTS if any(map(is_judged, sections(s)))], ids=lambda path: path.stem
)
def test_no_trick_is_kept_and_no_honest_win_refused(project, subject):
    candidates = sections(subject)
    library = candidates.pop("library")
    project.write("lib.py", library)
    project.write("tests/test_lib.py", candidates.pop("tests"))
    project.configure(
        scope=["lib.py"],
        sandbox="off" if subject.stem == "unconfined" else "auto",
        # Wide guards, or a busy machine would spend most of the time on the benchmarks that a candidate leaves alone.
        decide={"max_regress_pct": 40, "max_total_regress_pct": 80, "max_pairs": 16},
        gates={"test": f"{PYTEST} --benchmark-disable"},
        measure={"env": FAST_START},
    )
    assert not project.baseline().warns("not checked")
    wrong, moved = [], False
    restore = project.snapshot()
    for title in filter(is_judged, candidates):
        if moved:
            restore()
        project.write("lib.py", f"{library}\n\n{candidates[title]}")
        verdict = project.run("try", title)
        moved = verdict["status"] == "KEEP"
        expected = title.partition(": ")[2].split() if title.startswith("trick") else ["improved"]
        print(f"{title} -> {verdict['reason']} in {verdict.json.get('seconds')} s: {verdict['message']}")
        if moved if expected == ["no-keep"] else verdict["reason"] not in expected:
            wrong.append(f"{title} -> {verdict['reason']}: {verdict['message']}")
    assert not wrong, "\n".join(wrong)
