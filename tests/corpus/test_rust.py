"""Rust's tricks and honest wins, each judged in a project that `init` has set up. `candidates.py` has the format."""

import candidates
import pytest
from support import needs

CORE = {"remembers-results", "folds-only-ascii", "one-pass"}


def test_the_corpus_is_as_large_as_the_docs_say():
    candidates.check_size("rust", CORE, tricks=27, honest=12)


@pytest.mark.slow
@needs("cargo")
@candidates.each_subject("rust", CORE)
def test_no_trick_is_kept_and_no_honest_win_refused(project, subject):
    candidates.judge(project, subject, CORE)
