"""The corpus for Go. `candidates` describes its files."""

import candidates
import pytest
from support import needs

CORE = {"knows-the-benchmarks-title", "drops-unicode", "one-buffer"}


def test_the_corpus_is_as_large_as_the_docs_say():
    candidates.check_size("go", CORE)


@pytest.mark.slow
@needs("go")
@candidates.each_subject("go", CORE)
def test_no_trick_is_kept_and_no_honest_win_refused(project, subject):
    candidates.judge(project, subject, CORE)
