"""`#[bench]`, bencher and divan. Criterion is in test_criterion.py."""

import tomllib
from pathlib import Path

import pytest
from subjects import criterion, divan, libtest
from support import needs

from upnotch.languages.detection import InitOptions
from upnotch.languages.rust import builds
from upnotch.languages.rust.language import LANGUAGE
from upnotch.languages.rust.syntax.items import parse
from upnotch.repo.git import Git
from upnotch.setup.detect import describe_project

PACKAGE = '[package]\nname = "x"\n'
RIVAL = """
#[bench]
fn rival(b: &mut test::Bencher) {
    let input = scramble::scramble(1);
    b.iter(|| test::black_box(input).to_string());
}
"""
INLINE = """
#[cfg(all(test, feature = "bench"))]
mod benches {
    extern crate test;

    #[bench]
    fn inside(b: &mut test::Bencher) {
        b.iter(|| super::scramble(test::black_box(1)));
    }

    #[bench]
    fn inside_rival(b: &mut test::Bencher) {
        b.iter(|| test::black_box(1).to_string());
    }
}
"""
DIVAN = """
mod more {
    #[divan::bench(args = ["it's", "a\\nb"], threads = [1, 2], min_time = 3600)]
    fn sized(b: divan::Bencher, text: &str) {
        b.with_inputs(|| text.len() as u64).bench_values(scramble::scramble)
    }

    #[divan::bench(types = [u8])]
    fn rival<T: Default>() -> T {
        T::default()
    }

    #[divan::bench(ignore)]
    fn ignored() {}
}
"""
BENCHER = """
#[macro_use]
extern crate bencher;

fn speed(b: &mut bencher::Bencher) {
    b.iter(|| scramble::scramble(bencher::black_box(1)));
}

benchmark_group!(benches, speed);
benchmark_main!(benches);
"""


def needs_crate(name):
    is_there = any(Path(divan.REGISTRY).glob(f"{name}-0*"))
    return pytest.mark.skipif(not is_there, reason=f"{name} is not in {divan.REGISTRY}; set UPNOTCH_TEST_CRATES")


def measure(project):
    return tomllib.loads(project.read("upnotch.toml"))["measure"]


@pytest.mark.slow
@needs("cargo")
def test_bench_attributes_run_on_a_stable_compiler_and_keep_the_library_there(project):
    def library(rounds):
        return f'#![cfg_attr(feature = "bench", feature(test))]\n{libtest.source(rounds, 0)[1]}{INLINE}'

    libtest.create(project.root)
    project.write("Cargo.toml", project.read("Cargo.toml") + "[features]\nbench = []\n")
    project.write("benches/speed.rs", project.read("benches/speed.rs") + RIVAL)
    project.write("src/lib.rs", library(2000))
    project.commit()
    project.run("init").ok()
    assert measure(project) == {"kind": "libtest", "benchmarks": ["*", "!rival", "!benches::inside_rival"]}
    project.baseline()
    project.write("src/lib.rs", '#![cfg_attr(feature = "bench", feature(never_type))]\n' + library(200))
    project.run("try", "nightly").expect("CRASH", "typecheck_failed", "not in the list of allowed features")
    project.write("src/lib.rs", library(200))
    rows = project.run("try", "fewer rounds").kept()["benchmarks"]
    assert {row["name"] for row in rows if row["pct_change"] < -50} == {"scramble", "benches::inside"}


@pytest.mark.slow
@needs("cargo")
@needs_crate("divan")
def test_divan_names_each_argument_and_thread_count(project):
    divan.create(project.root)
    project.write("timing/benches/speed.rs", project.read("timing/benches/speed.rs") + DIVAN)
    project.commit()
    project.run("init").ok()
    assert measure(project) == {"kind": "divan", "benchmarks": ["*", "!more::rival::u8"]}
    names = {operation["name"] for operation in project.run("profile").ok()["operations"]}
    assert names == {"scramble", *(f"more::sized/{text}/t={n}" for text in ("it's", "a b") for n in (1, 2))}


@pytest.mark.slow
@needs("cargo")
@needs_crate("bencher")
def test_bencher_is_timed_as_libtest(project):
    criterion.create(project.root)
    project.edit(".cargo/config.toml", criterion.REGISTRY, divan.REGISTRY)
    project.edit("timing/Cargo.toml", 'criterion = "0.3"', 'bencher = "0.1"')
    project.write("timing/benches/speed.rs", BENCHER)
    project.commit()
    assert project.run("init").ok()["benchmark_files"] == ["timing/benches/speed.rs"]
    assert measure(project) == {"kind": "libtest"}


def detect(project, files, **options):
    for path, text in files.items():
        project.write(path, text)
    project.commit()
    return LANGUAGE.detect(describe_project(Git(project.root), InitOptions(**options)))


def test_the_commonest_harness_is_taken_and_its_features_are_tested(project):
    tables = "".join(f'[[bench]]\nname = "{name}"\nharness = false\nrequired-features = ["simd"]\n' for name in "ab")
    files = {
        "Cargo.toml": f'{PACKAGE}[workspace]\n[dev-dependencies]\ndivan = "0.1"\ncriterion = "0.8"\n{tables}',
        "src/lib.rs": "#![cfg_attr(docsrs, feature(doc_cfg))]",
        "benches/a.rs": "// Once for criterion.\nfn main() { divan::main() }",
        "benches/b/main.rs": "fn main() { divan::main() }",
        "benches/old.rs": "\ufeff#![feature( test )]\r\nmod cases;",
        "benches/helpers.rs": "pub fn input() {}",
    }
    found = detect(project, files)
    assert (found.config.measure.kind, found.benchmark_files) == ("divan", ["benches/a.rs", "benches/b/main.rs"])
    assert found.config.gates.test == "cargo test --workspace --features=x/simd" and not found.config.measure.env
    assert "cargo test -p x" in found.fallback_tests and "--kind libtest" in found.notes[0]
    assert detect(project, {"README": ""}, kind="libtest").benchmark_files == ["benches/old.rs"]


def test_a_library_that_needs_nightly_is_unlocked_everywhere(project):
    found = detect(project, {"Cargo.toml": PACKAGE, "src/lib.rs": "#![feature(test)]\n#[bench] fn b() {}"})
    assert found.benchmark_files == ["src/lib.rs (inline)"] and found.config.measure.env == {"RUSTC_BOOTSTRAP": "1"}


def test_init_says_what_is_missing(project):
    manifest = f'{PACKAGE}[dev-dependencies]\ncriterion = "0.8"\n'
    assert not detect(project, {"Cargo.toml": manifest, "src/lib.rs": "", "benches/speed.rs": "use criterion::*;"})
    project.run("init").refused("benches/speed.rs", 'name = "speed"', "harness = false")
    assert "`cargo fetch`" in builds.remedies("error: no matching package named `divan` found")
    assert not builds.remedies("error[E0425]: cannot find function `nonsense`")


def test_the_helpers_of_a_module_of_benchmarks_are_frozen():
    source = parse('#[cfg(feature = "nightly")] mod benches { fn input() {} #[bench] fn b() {} } fn work() {}')
    assert [item.name for item in source.items if item.is_for_tests] == ["benches", "input", "b"]
