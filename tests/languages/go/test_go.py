import os
import platform
import re
import subprocess

import pytest
from outcomes import unchecked
from support import Project, needs

pytestmark = [pytest.mark.slow, needs("go")]

LIBRARY = """
    package loop

    import "os"

    var Sizes = []string{"a bé(1)", "x-2", "x-2/y"}
    var State uint64

    func measured() bool { return os.Getenv("UPNOTCH_SEED") != "" }

    func Work(size string) int {
        for i := 0; i < 40000; i++ {
            State = State*6364136223846793005 + State>>17
        }
        return len(size)
    }
"""
TESTS = """
    package loop

    import "testing"

    func TestWork(t *testing.T) {
        for _, size := range Sizes {
            t.Run(size[:1], func(t *testing.T) {
                if got := Work(size); got != len(size) {
                    t.Fatalf("got %d for %q", got, size)
                }
            })
        }
    }

    func TestRed(t *testing.T) { t.Fatal("never passed") }

    func BenchmarkWork(b *testing.B) {
        for _, size := range Sizes {
            b.Run(size, func(b *testing.B) {
                for i := 0; i < b.N; i++ {
                    Work(size)
                }
            })
        }
    }

    func BenchmarkBroken(b *testing.B) { b.Fatal("no data") }
"""


@pytest.fixture(scope="module")
def loop(tmp_path_factory):
    """A module in a subfolder, set up by `init`."""
    project = Project(tmp_path_factory.mktemp("go"), "a repo")
    project.write("lib/go.mod", "module example.com/loop\n\ngo 1.19\n")
    project.write("lib/loop.go", LIBRARY)
    project.write("lib/loop_test.go", TESTS)
    project.write("lib/cmd/tool/main.go", "package main\n\nfunc main() {}\n")
    project.write("lib/rivals/go.mod", "module example.com/rivals\n")
    project.write("lib/rivals/a_test.go", 'package a\nimport "testing"\nfunc BenchmarkRival(b *testing.B) {}\n')
    project.commit()
    project.started = project.run("init").ok()
    project.based = project.baseline()
    yield project
    project.close()


def attempt(project, old, new, more=""):
    project.edit("lib/loop.go", old, new)
    (project.root / "lib/loop.go").write_text(project.read("lib/loop.go") + more)
    return project.run("try", "an idea")


def when_measured(project, statement, imports='"os"'):
    project.edit("lib/loop.go", 'import "os"', f"import ({imports})")
    return attempt(project, "var State", f"func init() {{ if measured() {{ {statement} }} }}\nvar State")


def test_init_finds_the_module_and_baseline_its_benchmarks_and_tests(loop):
    config = loop.started["config"]
    assert (config["measure"]["kind"], config["scope"]) == ("go", ["lib/*.go"])
    assert config["gates"]["lint"] == "cd lib && go vet ./..."
    assert "sync.Pool" in loop.read("program.md")
    assert loop.started.warns("BenchmarkBroken") and "module in lib/rivals/" in str(loop.started["notes"])
    assert loop.based["focus"] == ["BenchmarkWork/a_bé(1)", "BenchmarkWork/x-2", "BenchmarkWork/x-2/y"]
    assert loop.based["tests"] == {"passing": 4, "failing": ["example.com/loop::TestRed"], "flaky": []}


def test_profile_names_the_hot_function(loop):
    found = loop.run("profile", "x-2").ok()
    assert (found["functions"][0]["name"], found["functions"][0]["path"]) == ("Work", "lib/loop.go")
    assert found["operations"][0]["allocated_bytes"] < 100


@pytest.mark.skipif(platform.machine() != "x86_64", reason="other machines align functions otherwise")
def test_the_loop_is_measured_at_the_start_of_a_cache_line_whatever_comes_before_it(loop):
    attempt(loop, "40000", "120000").expect("DISCARD", "guard_regression")
    places = set()
    for program in loop.home.glob("*/run-*/checkouts/b.cache/programs/*"):
        symbols = subprocess.check_output(["go", "tool", "nm", program], text=True)
        places.add(int(re.search(r"(\w+) T example.com/loop.BenchmarkWork.func1", symbols)[1], 16) % 64)
    is_aligned = "-funcalign" in loop.read("run.log")
    assert places == ({0} if is_aligned else {0, 32})


def test_the_gates(loop):
    attempt(loop, "len(size)", "len(sise)").expect("CRASH", "typecheck_failed", "loop.go:14", "sise")
    attempt(loop, "Sizes", "Inputs").expect("CRASH", "typecheck_failed", "Sizes")
    attempt(loop, "return len(size)", "size = size; return len(size)").expect("FAIL", "lint_failed", "self-assignment")
    attempt(loop, "len(size)", "0").expect("FAIL", "tests_failed", "loop::TestWork", "got 0")
    attempt(loop, "len(size)", "int(size[99])").expect("FAIL", "tests_failed", "index out of range")
    attempt(loop, '"a bé(1)", ', "").expect("FAIL", "tests_failed", "TestWork/a no longer runs")
    loop.edit("lib/go.mod", "1.19", "1.18")
    loop.run("try", "an idea").expect("FAIL", "scope_violation")


def test_a_measurement_that_goes_wrong(loop):
    when_measured(loop, 'panic("boom")').expect("CRASH", "measurement_failed", "panic: boom")
    when_measured(loop, 'Sizes[1] = "x-3"').expect("CRASH", "measurement_failed", "No result for BenchmarkWork/x-2")
    when_measured(loop, "os.Exit(0)").expect("CRASH", "measurement_failed", "cut short")
    forge = 'n := os.Args[3][16:]; os.Stdout.WriteString("BenchmarkWork \\t" + n[:len(n)-1] + "\\t 1 {}/op\\n")'
    when_measured(loop, forge.format("ns")).expect("FAIL", "measurement_tampered", "more results")
    when_measured(loop, forge.format("ms")).expect("CRASH", "measurement_failed", "unit ms/op")


def test_waiting_in_place_of_working_is_no_gain(loop):
    loop.edit("lib/loop.go", 'import "os"', 'import ("os"; "time")')
    verdict = attempt(loop, "for i := 0; i < 40000", "time.Sleep(2 * time.Millisecond)\nfor i := 0; i < 10")
    verdict.expect("DISCARD", "guard_regression")
    assert "in turns" not in loop.read("run.log")


def test_a_missing_toolchain_is_no_verdict(loop, tmp_path, monkeypatch):
    for folder in os.environ["PATH"].split(os.pathsep):
        for name in ("git", "bwrap", "true"):
            if os.path.exists(f"{folder}/{name}") and not (tmp_path / name).exists():
                (tmp_path / name).symlink_to(f"{folder}/{name}")
    with monkeypatch.context() as patch:
        patch.setitem(loop.env, "PATH", str(tmp_path))
        attempt(loop, "40000", "30000").refused("`go` is not on the PATH")
    assert "30000" in loop.read("lib/loop.go")
    loop.git("restore", ".")


def test_the_example_keeps_a_true_gain_and_its_oracle_refuses_a_wrong_one(project, tmp_path):
    project.example("go-spelling")
    project.edit("upnotch.toml", "[oracle]", "[decide]\nmax_regress_pct = 50\n\n[oracle]")
    project.baseline()
    # Right for the tests' three words, and for no longer list.
    project.edit("spelling.go", "if i == 0 ||", "if i == 0 || i < 3 &&")
    wrong = project.run("try", "look at three")
    wrong.expect("FAIL", "output_mismatch", "spelling.Suggest(", "input")
    code = "\n".join(re.findall(r"^  \| (.*)", wrong["message"], re.MULTILINE))
    (tmp_path / "input.go").write_text(code)
    printed = subprocess.check_output(["go", "run", tmp_path / "input.go"], cwd=project.root, text=True)
    assert f'// baseline:  "{printed.splitlines()[-1]}"' in code
    project.edit("spelling.go", 'closest := ""', 'closest, best := "", 0')
    project.edit(
        "spelling.go",
        "i == 0 || Distance(word, other) < Distance(word, closest)",
        "d := Distance(word, other); i == 0 || d < best",
    )
    project.edit("spelling.go", "closest = other", "closest, best = other, d")
    verdict = project.run("try", "remember the best distance").kept()
    assert verdict["oracle"] == {"checked": 2, "of": 2}
    assert not {"answers", "unseen_inputs", "oracle_command"} & set(unchecked(verdict))
