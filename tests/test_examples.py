"""The examples whose measure is a number. Those of other kinds are run by the tests of their kind."""

import pytest
from npm import install, needs_node
from support import FAST_START

pytestmark = pytest.mark.slow


def test_coverage_rises_with_a_new_test_and_not_with_less_source(project):
    project.env |= FAST_START
    project.example("coverage")
    project.baseline()
    project.edit("src/durations.py", "def spell", "def spell(seconds): ...  # pragma: no cover\ndef _spell")
    project.run("try", "hide code").expect("FAIL", "scope_violation")
    project.write(
        "tests/test_spell.py", "import durations\n\ndef test_it():\n    durations.spell(-61)\n    assert True"
    )
    project.run("try", "only call spell").expect("FAIL", "tests_failed", "asserts nothing new")
    project.write(
        "tests/test_spell.py", "import durations\n\ndef test_it():\n    assert durations.spell(-61) == '-1m1s'"
    )
    (row,) = project.run("try", "test spell").kept()["benchmarks"]
    assert row["base"] < 50 < 75 < row["candidate"]


@needs_node(18)
def test_the_bundle_shrinks_with_a_named_import(project, tmp_path_factory):
    project.example("bundle-size")
    install(project, tmp_path_factory, "esbuild@0.28")
    project.commit()
    project.run("init", "--verify", "node size.js", "--metric", "bytes", "--guard", "npm test").ok()
    assert project.baseline()["exact"]
    project.edit("src/receipt.js", "formats.money(row.cents)", "row.cents")
    project.run("try", "drop the format").expect("FAIL", "tests_failed")
    project.edit("src/receipt.js", "import formats", "import * as formats")
    assert project.run("try", "let esbuild drop what is unused").kept()["score"] < 0.6
