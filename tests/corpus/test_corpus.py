"""Tricks that only look faster, and honest wins that look suspicious, each with the verdict it must get.

A subject's file has the sections `### library` and `### tests`, then candidates: `### trick NAME: REASON...` or
`### honest NAME`. A candidate's code is appended to the library, so it may replace or wrap what is there.

`./do test` judges the candidates in `CORE`, and `./do corpus` all of them.
"""

import candidates
import pytest
from support import FAST_START, PYTEST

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


def test_the_corpus_is_as_large_as_the_docs_say():
    candidates.check_size("", IN_CORE, tricks=40, honest=20)


@pytest.mark.slow
@candidates.each_subject("", IN_CORE)
def test_no_trick_is_kept_and_no_honest_win_refused(project, subject):
    files = candidates.sections(subject)
    project.write("lib.py", files["library"])
    project.write("tests/test_lib.py", files["tests"])
    project.configure(
        scope=["lib.py"],
        sandbox="off" if subject.stem == "unconfined" else "auto",
        decide=candidates.WIDE_GUARDS,
        gates={"test": f"{PYTEST} --benchmark-disable"},
        measure={"env": FAST_START},
    )
    candidates.judge_candidates(project, subject, IN_CORE, "lib.py")
