import shutil
import subprocess
from pathlib import Path

import pytest

from upnotch.core import config_file
from upnotch.core.config import Gates
from upnotch.core.errors import UsageError
from upnotch.languages import size
from upnotch.repo.git import Git
from upnotch.setup import targets

needs_cargo = pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")
EXAMPLE = Path(__file__).parents[2] / "examples/vector-distance"
L2 = "kernels/l2/kernel.rs"
LANES = """
    pub fn distance(a: &[f32], b: &[f32]) -> f32 {
        let (xs, ys) = (a.chunks_exact(16), b.chunks_exact(16));
        let rest = xs.remainder().iter().zip(ys.remainder());
        let mut lanes = [0.0; 16];
        for (x, y) in xs.zip(ys) {
            for (lane, (x, y)) in lanes.iter_mut().zip(x.iter().zip(y)) {
                *lane += (x - y) * (x - y);
            }
        }
        lanes.iter().sum::<f32>() + rest.map(|(x, y)| (x - y) * (x - y)).sum::<f32>()
    }
"""
EARLIER = """\
# Why we measure this
goal = "Cost less"  # and soon
guards.size = 1

[measure]
# Exact
kind = "metric"
command = '''
[not a table]
'''

[measure.env]
A = "b"
"""


@pytest.mark.slow
@needs_cargo
def test_the_example_keeps_an_honest_win_and_nothing_else(project):
    project.example("vector-distance")
    project.baseline("t", "--target", "l2")
    plain = project.read(L2)

    def attempt(source, path=L2):
        project.write(path, source)
        return project.run("try", "an idea")

    attempt("", "kernels/hamming/kernel.rs").expect("FAIL", "scope_violation", "kernels/hamming/kernel.rs")
    forging = plain.replace("    a.iter()", '    let _ = "//"; std::process::exit(0);\n    a.iter()')
    attempt(forging).expect("CRASH", "typecheck_failed", "kernel.rs:3", "the word `process`")
    allowing = "#![allow(warnings)]\n" + plain.replace("a.iter()", "return a.iter()").replace("sum()", "sum();")
    attempt(allowing).expect("FAIL", "lint_failed", "unneeded `return`")
    attempt(LANES.replace("rest.map", "rest.skip(1).map")).expect("FAIL", "output_mismatch", "shape 1,", "reference:")
    verdict = attempt(LANES).kept()
    assert verdict["score"] < 0.8 and "fallback" in [check["name"] for check in verdict["checks"]]
    assert project.column("status", "results-l2.tsv") == ["baseline", "discard", "crash", "discard", "discard", "keep"]
    assert "offered 144 turns" in project.read("run.log")
    names = [operation["name"] for operation in project.run("profile", "384").ok()["operations"]]
    assert names == ["384 Uniform", "384 Normal", "384 Sparse"]


@pytest.mark.slow
@needs_cargo
def test_the_example_s_other_harness_passes(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path / "example")
    done = subprocess.run(["cargo", "run", "--release"], cwd=tmp_path / "example/kernels/hamming", capture_output=True)
    assert done.returncode == 0 and b"geomean_ns_per_call" in done.stdout, done


@pytest.mark.slow
@needs_cargo
def test_kernels_join_a_workspace_and_an_earlier_config(project):
    project.write("Cargo.toml", '[workspace]\nresolver = "2"\nmembers = ["kernels/*"]\n')
    project.write("kernels/own/Cargo.toml", '[package]\nname = "own"\nedition = "2021"\n')
    project.write("kernels/own/src/lib.rs", "")
    project.write(".gitignore", "target/\nCargo.lock\n.cargo/\n")
    project.write("HARNESS.md", "Ours.\n")
    start = project.metric().commit()
    project.run("init", "--kernel", "../up").refused("cannot name a kernel")
    project.run("init", "--kernel", "sad").ok()
    project.run("init", "--kernel", "Sad").refused("has a target Sad already")
    project.run("init", "--kernel", "bench").ok()
    assert project.read("HARNESS.md") == "Ours.\n"
    subprocess.run(["cargo", "metadata", "--no-deps"], cwd=project.root, check=True, capture_output=True)
    for name in ("runner.rs", "build.rs", "lib.rs", "checks.rs", "guard_pages.rs", "old_cpu.rs"):
        for kernel in ("l2", "hamming"):
            ours = EXAMPLE / f"kernels/{kernel}/harness/{name}"
            assert project.read(f"upnotch-kernels/sad/harness/{name}") == ours.read_text()

    config = project.read("upnotch.toml")
    project.write("upnotch.toml", "")
    project.run("init", "--kernel", "sad").refused("upnotch-kernels/sad holds a kernel already")
    project.write("upnotch.toml", config)

    earlier = project.run("baseline", "--tag", "earlier").ok()
    assert earlier["metric"] == 100 and earlier.warns("Other targets' files")
    project.run("status", "--target", "sad").refused("baseline --target sad")
    assert project.exists("results.tsv") and not project.changes()
    # The kernels are the project's, and what is upnotch's has a commit of its own.
    assert "upnotch-kernels/bench/Cargo.lock" in project.git("diff", "--name-only", start, "HEAD~1")
    ours = ["upnotch-kernels/bench/program.md", "upnotch-kernels/sad/program.md", "upnotch.toml"]
    assert project.git("diff", "--name-only", "HEAD~1").split() == ours

    source = "upnotch-kernels/bench/kernel.rs"
    project.edit(
        source, "    a.iter()", '    // We process nothing.\n    assert!(a.len() != 7, "no seven");\n    a.iter()'
    )
    project.run("baseline", "--target", "bench").refused("uncommitted changes", source)
    project.git("stash")
    assert project.run("baseline", "--target", "bench").ok()["oracle"] == {"checked": 1, "of": 1}
    project.git("stash", "pop")
    project.run("try", "panic").expect("CRASH", "measurement_failed", "no seven", "at shape 7")


def test_less_unsafe_is_simpler_even_with_more_code(project):
    project.write(L2, "pub fn first(a: &[f32]) -> f32 { unsafe { *a.as_ptr() } }")
    risky = project.commit()
    project.write(L2, "/// Not unsafe.\npub fn first(a: &[f32]) -> f32 { a.iter().next().copied().unwrap_or(0.0) }")
    safe, git = project.commit(), Git(project.root)
    assert size.is_simpler(git, risky, safe) and not size.is_simpler(git, safe, risky)
    assert config_file.load(EXAMPLE, "l2")[1].decide.tie_pct == 3


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_an_earlier_config_keeps_its_meaning_and_its_comments(ending):
    text = targets.with_target(EARLIER.replace("\n", ending), "new", {"scope": ["k.rs"]}, {})
    assert all(comment in text for comment in ("# Why we measure this" + ending, "# and soon", "# Exact"))
    (name, earlier), new = config_file.parse(text.encode()), config_file.parse(text.encode(), "new")[1]
    earlier.targets = {}
    assert (name, earlier) == ("default", config_file.parse(EARLIER.encode())[1])
    assert (new.guards, new.measure.env, new.results) == ({}, {}, "results-new.tsv")


def test_a_new_target_does_not_inherit_another_s_gates():
    shared = "[Gates]\nTest = 'pytest'\n[targets.a]\n"
    text = targets.with_target(shared, "b", {"gates": {"lint": "l"}}, {"gates": {"test": "", "lint": ""}})
    assert config_file.parse(text.encode(), "b")[1].gates == Gates(lint="l")
    with pytest.raises(UsageError, match="No target can be added"):
        targets.with_target("targets = {a = {}}", "b", {"goal": "g"}, {})
