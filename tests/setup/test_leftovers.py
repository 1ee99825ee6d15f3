"""A script that its user has run before, and that has left files in /tmp."""

import tempfile
from pathlib import Path

import pytest

from upnotch.execution import needs


@pytest.mark.parametrize(
    ("commands", "is_shown"),
    [
        ("bench >/tmp/work/out.txt 2>&1", False),
        ("bench | tee -a /tmp/work/out.txt", False),
        ('OUT="/tmp/work"\nrm -rf "$OUT"', False),
        ("cc -o /tmp/work/bench bench.c", False),
        ("hyperfine --export-json=/tmp/work/times.json bench", False),
        ("bench < /tmp/work/input.txt > /tmp/worker.log", True),
        ("test -d /tmp/work || curl -o /tmp/work/input.txt $SOURCE", True),
    ],
)
def test_only_input_is_shown(commands, is_shown):
    assert bool(needs.without_outputs([Path("/tmp/work")], commands)) == is_shown


@pytest.mark.slow
def test_a_script_may_write_the_file_that_an_earlier_run_has_left(project):
    with tempfile.NamedTemporaryFile(dir="/tmp") as left:
        project.write(
            "autoresearch.sh", f"set -e\nwc -c < app.py > {left.name}\necho METRIC bytes=$(cat {left.name})\n"
        )
        project.write("app.py", "pass\n")
        project.commit()
        assert "METRIC bytes=5" in project.run("init").ok().stdout
        assert not left.read()
