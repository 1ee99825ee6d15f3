"""`cargo test`, pinned by name."""

from types import SimpleNamespace

import pytest
from support import needs

from upnotch import languages
from upnotch.languages.outcome import CaseStatus, OutcomeBuilder
from upnotch.languages.rust import cargo_test

LIBRARY = """\
/// ```
/// assert_eq!(sums::double(0), 0);
/// ```
pub fn double(n: u32) -> u32 { n * 2 }

#[cfg(test)]
mod tests {
    #[test] fn red() { panic!("never passed") }
    #[test] fn doubles() { assert_eq!(super::double(2), 4); }
}
"""
OUTPUT = """\
     Running unittests src/lib.rs (target/debug/deps/sums-f327dddc8b429b80)

running 4 tests
test ignored ... ignored, why ... ok
test panics - should panic ... ok
test fails ... FAILED
test spawns ... a child's words
ok

failures:

---- fails stdout ----
test printed ... ok
left: 1

failures:
    fails

test result: FAILED. 2 passed; 1 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.47s

error: test failed, to rerun pass `--lib`
     Running unittests src/main.rs (target/debug/deps/sums-0327dddc8b429b80)

running 2 tests
test spawns ... ok
error: test failed, to rerun pass `--bin sums`
     Running tests/own.rs (target/debug/deps/own-5a019ecd16c9a9d3)
   Doc-tests sums

running 3 tests
test src/lib.rs - Sum<T>::add (line 10) ... ok
test src/lib.rs - Sum<T>::add (line 4) - compile ... ok
test src/lib.rs - Sum<T>::add (line 7) ... ok

test result: ok. 3 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 2.06s
"""


def test_each_test_is_named_by_its_program_and_never_by_a_line():
    outcome = OutcomeBuilder(SimpleNamespace(stdout=OUTPUT, truncated=False))
    cargo_test.read(None, outcome)
    docs = {f"sums (doc)::src/lib.rs - Sum::add {end}" for end in ("#1", "#2", "- compile #1")}
    assert outcome.passed == {"sums::panics", "sums::spawns", "sums (bin)::spawns", "tests/own.rs::main", *docs}
    hows = {name: how for name, (how, _) in outcome.not_passed.items()}
    assert hows == {
        "sums::ignored": CaseStatus.SKIPPED,
        "sums::fails": CaseStatus.FAILED,
        "sums (bin)::main": CaseStatus.FAILED,
    }
    assert "left: 1" in outcome.not_passed["sums::fails"].output


@pytest.mark.parametrize(
    ("command", "asked"),
    [
        ("cargo +nightly -q test -q -- --nocapture", "cargo +nightly test --no-fail-fast --"),
        ("(cargo test --no-fail-fast -q) && grep -q a b", "(cargo test --no-fail-fast) && grep -q a b"),
    ],
)
def test_the_command_is_made_to_name_every_test(command, asked):
    assert cargo_test.ask(None, command).endswith(f"; {asked}")
    runners = languages.test_runners("cargo tarpaulin && cargo test-all")
    assert cargo_test.ask not in [runner.ask for runner in runners]


@pytest.mark.slow
@needs("cargo")
def test_real_cargo(project):
    project.write("Cargo.toml", '[package]\nname = "sums"\nversion = "0.1.0"\nedition = "2021"\n')
    project.write("src/lib.rs", LIBRARY)
    project.metric(gates={"test": "cargo test -q"}).baseline()

    def attempt(text, cost=50):
        project.write("src/lib.rs", text)
        return project.attempt(cost)

    attempt("\n\n" + LIBRARY.replace("n * 2", "n + n"), 90).kept()
    attempt(LIBRARY.replace("n * 2", "n")).expect("FAIL", "tests_failed", "sums::tests::doubles failed", "left: 2")
    attempt(LIBRARY.replace("u32", "u8").replace("pub fn double", "pub fn twice")).expect(
        "CRASH", "typecheck_failed", "cannot find function `double`"
    )
    attempt(LIBRARY + "#[test] fn new() { panic!() }").expect("FAIL", "tests_failed", "sums::new failed")
