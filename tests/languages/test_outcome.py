from unittest.mock import Mock

import pytest

from upnotch.languages.go import go_test
from upnotch.languages.java import junit
from upnotch.languages.outcome import OutcomeBuilder


@pytest.mark.parametrize("runner", [go_test, junit])
def test_a_later_runner_in_the_command_keeps_an_earlier_ones_failed_build(runner, tmp_path):
    outcome = OutcomeBuilder(Mock(stdout="", output="", truncated=False), did_not_build=True)
    runner.read(Mock(path=tmp_path), outcome)
    assert outcome.did_not_build
