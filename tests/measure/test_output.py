from unittest.mock import Mock

import pytest

from upnotch.config import Oracle
from upnotch.errors import Refusal
from upnotch.measure import output


def test_a_long_line_that_is_cut_short_is_shown_where_it_ends():
    rig = Mock(config=Mock(oracle=Oracle()), unsteady_lines={})
    base, candidate = Mock(rig=rig), Mock(rig=rig)
    printed = {base: "x" * 500 + " last\n", candidate: "x" * 500 + "\n"}
    done = {side: Mock(code=0, stdout=text, truncated=False) for side, text in printed.items()}
    with pytest.raises(Refusal) as refusal:
        output.check("The command", base, candidate, done, done.__getitem__)
    assert "x last" in refusal.value.message
