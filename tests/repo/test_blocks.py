"""`scope_markers`: only the marked blocks of a file may be edited."""

import pytest

from upnotch.repo.blocks import first_edit_outside

MARKERS = ["BLOCK-START", "BLOCK-END"]
OLD = """\
# Edit between BLOCK-START and BLOCK-END.
import math
# BLOCK-START
x = 1
# BLOCK-END
def run():
    // BLOCK-START: the second
    y = 2
    // BLOCK-END
    return x + y
"""


@pytest.mark.parametrize(
    "new",
    [
        OLD.replace("x = 1", "import os\nx = 5").replace("    y = 2\n", ""),
        "\ufeff" + OLD.replace("\n", " \r\n") + "\r\n",
        OLD.replace("x = 1", "# BLOCK-START\nx = 2"),
    ],
)
def test_an_edit_inside_the_blocks_or_of_white_space_is_free(new):
    assert first_edit_outside(OLD, new, MARKERS) is None


@pytest.mark.parametrize(
    ("new", "line"),
    [
        (OLD.replace("x + y", "9"), "    return 9"),
        (OLD.replace("import math", "import math, os"), "import math, os"),
        (OLD.replace("# BLOCK-END\n", "", 1), "// BLOCK-END"),
        (OLD + "# BLOCK-START\nrun = print\n# BLOCK-END\n", "# BLOCK-START"),
        ("", "# Edit between BLOCK-START and BLOCK-END."),
    ],
)
def test_any_other_edit_is_found(new, line):
    assert first_edit_outside(OLD, new, MARKERS) == line


def test_a_file_without_blocks_is_free():
    assert first_edit_outside("a\n", "b\n", MARKERS) is None
