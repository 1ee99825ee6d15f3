import pytest

from upnotch.cli.report import _fresh_score_line
from upnotch.verdict.result import Verdict


@pytest.mark.parametrize(("interval", "ending"), [((0.9, 0.99), "Quote this one."), ((0.9, 1.05), "No gain is shown.")])
def test_a_fresh_score_is_to_be_quoted_only_if_it_shows_a_gain(interval, ending):
    verdict = Verdict("KEEP", "improved", 0.97, "", interval=interval, pairs=12)
    assert _fresh_score_line(verdict, is_verifiable=True).endswith(ending)
