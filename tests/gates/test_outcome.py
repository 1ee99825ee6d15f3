from unittest.mock import Mock

import pytest

from upnotch.gates.outcome import Outcome
from upnotch.gates.runners import go, junit


@pytest.mark.parametrize("runner", [go, junit])
def test_a_later_runner_in_the_command_keeps_an_earlier_ones_failed_build(runner, tmp_path):
    outcome = Outcome(Mock(stdout="", output="", truncated=False), did_not_build=True)
    runner.read(Mock(path=tmp_path), outcome)
    assert outcome.did_not_build
