import pytest
from support import FAST_START

from upnotch.core.config import Config
from upnotch.core.errors import UsageError
from upnotch.languages.python import takeover
from upnotch.measure.selection import matching
from upnotch.repo.patterns import Patterns

FILES = ["top.py", "src/a.py", "src/pkg/b.py", "src/pkg/deep/c.py", "lib/src/d.py"]


def take(root, content):
    (root / ".autor3search").mkdir()
    (root / takeover.THEIR_FILE).write_bytes(content if isinstance(content, bytes) else content.encode())
    config, notes = takeover.apply(root, Config())
    return config, "\n".join(notes)


@pytest.mark.parametrize(
    ("scope", "matched"),
    [
        (["./..."], FILES),
        (["**"], FILES),
        (["./src/..."], FILES[1:4]),
        (["src/pkg/**"], FILES[2:4]),
        (["src/"], FILES[1:4]),
        (["src"], FILES[1:2]),
        (["."], FILES[:1]),
        (["src/pkg/deep/...", "src/pkg", "."], [FILES[0], *FILES[2:4]]),
    ],
)
def test_the_scope_means_what_it_meant(tmp_path, scope, matched):
    patterns = Patterns(take(tmp_path, f"scope = {scope}")[0].scope)
    assert [path for path in FILES if path in patterns] == matched


def test_settings_are_taken_from_a_windows_file_and_the_rest_is_explained(tmp_path):
    lines = [
        'benchmarks = ["./tests/test_a.py::test_x", "tests/test_a.py::TestY"]',
        "max_regress_pct = 3\r\nmin_effect_pct = 2.5\r\ncount = 20\r\nnovel = 1",
        'timeout = "1m30s"\r\npythonpath = ["lib"]\r\nunfreeze = ["tests/gen.py"]\r\npython = "/gone/python"',
    ]
    config, notes = take(tmp_path, "\ufeff" + "\r\n".join(lines))
    assert (config.decide.max_regress_pct, config.decide.min_effect_pct, config.timeout_seconds) == (3, 2.5, 90)
    assert (config.measure.env, config.unfreeze) == ({"PYTHONPATH": "lib"}, ["/tests/gen.py"])
    ids = {name: f"tests/test_a.py::{name}" for name in ("test_x[1]", "test_xx", "TestY::test_z")}
    assert matching(ids, config.measure.benchmarks) == ["test_x[1]", "TestY::test_z"]
    assert config.measure.python == "python"
    assert all(word in notes for word in ("No counterpart for `count`", "novel", "/gone/python"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("scope = [", "end of document"),
        ('scope = "src"', "`scope`"),
        ("scope = []", "`scope`"),
        ("min_effect_pct = 100", "`min_effect_pct`"),
        ('timeout = "soon"', "not a duration"),
        ('pythonpath = ["../up"]', "inside the repository"),
        (b"\xff\xfe", "not UTF-8"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, content, cause):
    with pytest.raises(UsageError, match=f"autor3search/config.toml: .*{cause}"):
        take(tmp_path, content)


def test_init_takes_over_and_leaves_the_other_tools_files(project):
    project.env |= FAST_START
    project.write("shop/__init__.py", "def total(n):\n    return sum(range(n))\n")
    project.write("tests/test_speed.py", "import shop\n\ndef test_total(benchmark):\n    benchmark(shop.total, 9)\n")
    project.write(takeover.THEIR_FILE, 'scope = ["./shop/..."]\nmin_effect_pct = 4.0\n')
    theirs = {"program.md": "Run `autor3search-python eval`.\nMy own idea.\n", "results.tsv": "commit\tscore\n"}
    for name, text in theirs.items():
        project.write(name, text)
    project.commit()
    config = project.run("init", "--force").ok()["config"]
    assert (config["scope"], config["decide"]["min_effect_pct"]) == (["/shop/"], 4)
    assert {name: project.read(name) for name in theirs} == theirs
    assert "upnotch try" in project.read(config["program"]) and config["results"] not in theirs
