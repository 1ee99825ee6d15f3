import subprocess
import sys
import tomllib

import pytest
from support import FAST_START

from upnotch import languages
from upnotch.languages import layout

BENCHMARK = "import shop\n\ndef test_total(benchmark):\n    benchmark(shop.total)\n"


def init(project, *flags):
    project.commit()
    project.run("init", "--force", *flags).ok()
    return tomllib.loads(project.read("upnotch.toml"))


def test_with_no_flags_it_finds_benchmarks_scope_gate_and_generated_files(project):
    project.env |= FAST_START
    project.write(".gitignore", "_version.py\n*.so\n*.log\n")
    project.write("src/shop/__init__.py", "from . import _version\nimport money\n")
    project.write("perf/speed.py", BENCHMARK)
    generated = ("src/shop/_version.py", "src/shop/stale.so", "src/shop/debug.log")
    for path in (*generated, "src/money.py", "src/unrelated/__init__.py", "docs/conf.py", "tests/test_shop.py"):
        project.write(path, "")
    config = init(project)
    assert (config["scope"], config["carry"]) == (["src/money.py", "src/shop/"], ["src/shop/_version.py"])
    assert config["measure"]["kind"] == "pytest" and "-m pytest" in config["gates"]["test"]
    assert config.keys() == {"goal", "scope", "frozen", "carry", "gates", "measure"} and config["frozen"] == ["perf/"]
    for phrase in ("src/shop/", "upnotch try", "upnotch stop", "KEEP", "DISCARD", "CRASH", "results.tsv"):
        assert phrase in project.read("program.md")


def test_it_overwrites_nothing_without_force(project):
    project.write("main.sh", "true\n")
    project.write("program.md", "Mine.\n")
    project.commit()
    assert project.run("init", "--time", "sh main.sh").ok()["written"] == ["upnotch.toml"]
    project.run("init", "--time", "false").refused("--force")
    assert project.read("program.md") == "Mine.\n" and "sh main.sh" in project.read("upnotch.toml")
    assert init(project, "--time", "false")["measure"] == {"kind": "time", "command": "false"}
    assert project.read("program.md") != "Mine.\n"


def test_verify_with_every_flag_gives_a_run_that_works(project):
    project.write("score.sh", "echo accuracy: $(cat model/weights)\n")
    project.write("check.sh", "test -s model/weights\n")
    project.write("model/weights", "80\n")
    project.commit()
    goal = 'Be "right"\\ {{ more }}'
    flags = ("--metric", "accuracy", "--higher", "--guard", "sh check.sh", "--goal", goal, "--scope", "model/")
    project.run("init", "--verify", "sh score.sh", *flags).ok()
    assert tomllib.loads(project.read("upnotch.toml")) == {
        "goal": goal,
        "scope": ["model/"],
        "frozen": ["score.sh", "check.sh"],
        "results": "autoresearch-results.tsv",
        "rollback": "revert",
        "gates": {"test": "sh check.sh"},
        "measure": {"kind": "metric", "command": "sh score.sh", "metric": "accuracy", "direction": "higher"},
    }
    project.run("baseline").ok()
    project.write("model/weights", "100\n")
    project.run("try", "better").kept()
    assert project.column("delta", "autoresearch-results.tsv") == ["0.0", "+20.0"]


def test_a_timed_program_stays_open_and_a_harness_is_frozen(project):
    project.write("convert.py", "")
    project.write("lib/fast.py", "")
    project.write("measure-it.sh", "")
    config = init(project, "--time", "python convert.py input.txt")
    assert "frozen" not in config and {"convert.py", "lib/"} <= set(config["scope"])
    assert init(project, "--time", "sh ./measure-it.sh")["frozen"] == ["measure-it.sh"]


def test_only_a_scope_that_names_the_tests_unfreezes_them(project):
    project.write("pkg/core.py", "")
    project.write("pkg/tests/test_core.py", "")
    config = init(project, "--verify", "echo 1", "--scope", "pkg/", "--scope", "extra/*.py")
    assert config["scope"] == ["pkg/", "extra/*.py"] and not config.keys() & {"unfreeze", "allow_new_tests"}
    config = init(project, "--verify", "echo 1", "--scope", "pkg/tests/")
    assert (config["unfreeze"], config["allow_new_tests"]) == (["pkg/tests/"], True)


def test_a_coverage_goal_does_not_unfreeze_the_script_that_counts(project):
    project.write("tests/count.sh", "ls tests | wc -l\n")
    project.write("tests/test_one.txt", "")
    init(project, "--verify", "sh tests/count.sh", "--higher", "--scope", "tests/")
    project.run("baseline").ok()
    project.write("tests/count.sh", "echo 100\n")
    project.write("tests/test_two.txt", "")
    assert project.run("try", "one more").kept()["benchmarks"][0]["candidate"] == 3


def test_the_projects_own_environment_comes_first(project):
    project.env |= FAST_START
    project.write(".gitignore", ".venv/\n")
    project.write("shop.py", "")
    project.write("tests/test_speed.py", BENCHMARK)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.root / ".venv"], check=True)
    project.commit()
    project.run("init").refused(".venv/bin/python -m pip install pytest")
    project.run("init", "--time", "python shop.py", "--python", "no/such/python").refused("no/such/python")
    assert init(project, "--time", "python shop.py")["measure"]["python"] == ".venv/bin/python"
    assert init(project, "--python", sys.executable)["measure"]["python"] == sys.executable


def test_without_benchmarks_it_says_what_to_do(project):
    project.write("tests/test_plain.py", "# no benchmark here\n")
    project.commit()
    project.run("init").refused("No benchmarks", "--time", "--verify")
    assert project.changes() == []


def test_a_script_is_found_whatever_its_name_holds():
    scripts = ["測定.py", "c++/score.sh", "count.sh"]
    assert languages.scripts("python 測定.py&&PATH=a:b ./c++/score.sh `sh count.sh`", scripts) == scripts


@pytest.mark.parametrize("source", ["sum.cxx", "sum.f90", "Sum.hs", "Sum.scala", "sum.mts"])
def test_the_scope_of_a_command_takes_in_every_source_that_is_compiled_or_bundled(source):
    assert layout.source_scope(["include/sum.h", f"src/{source}", "data/rows.csv"], languages.suffixes()) == [
        "include/",
        "src/",
    ]
