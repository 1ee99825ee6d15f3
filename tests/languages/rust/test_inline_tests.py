"""Tests inside Rust source files: what is put back, what is refused, and what is honest."""

import pytest

from upnotch import languages
from upnotch.core.config import Config
from upnotch.core.errors import Refusal
from upnotch.languages.rust.inline import overlay, refusals
from upnotch.languages.rust.inline.comparison import compare
from upnotch.repo.git import Git

SOURCE = """\
//! Sums.
use std::collections::HashMap;

/// ```
/// # use sums::total;
/// assert_eq!(total(&[1, 2]), 3);
/// ```
///
/// ```text
/// a picture
/// ```
pub fn total<'a>(values: &'a [u32]) -> u32 {
    let _ = ('}', '"', b'\\'', r#"}" #[cfg(test)]"#, HashMap::<u8, u8>::new()); /* } /* cfg!(test) */ } */
    if cfg!(debug_assertions) { check(); }
    values.iter().sum()
}

fn check() {}

pub struct Grid<const N: usize>;

impl<const N: usize> Grid<N> {
    pub fn wide() -> Grid<{ 2 }> { Grid }

    #[cfg(test)]
    fn is_sound(&self) -> bool { N > 1 }
}

macro_rules! case {
    ($name:ident, $n:expr) => { #[test] fn $name() { assert_eq!(total(&[$n]), $n); } };
}
case!(one, 1);
case!(two, 2);

#[bench]
fn speed(b: &mut Bencher) { b.iter(|| total(&[1; 1000])); }

#[cfg(all(test, not(miri)))]
mod tests {
    use super::*;
    use std::iter::{once, repeat};

    const MANY: usize = 100;

    /// Some input.
    fn ones() -> Vec<u32> {
        repeat(1).take(MANY).chain(once(0)).collect()
    }

    #[test]
    fn adds() {
        check();
        let _: HashMap<u8, u8> = match 1 { 1 => Default::default(), _ => panic!() };
        assert_eq!(total(&ones()), 100);
    }

    #[tokio::test(flavor = "current_thread")]
    #[should_panic(expected = "overflow")]
    async fn overflows() {
        total(&[u32::MAX, 1]);
    }
}
"""
LAST = "        total(&[u32::MAX, 1]);\n    }\n"


def edit(old, new, source=SOURCE):
    assert source.count(old) == 1
    return source.replace(old, new)


def in_tests(item):
    return edit(LAST, f"{LAST}\n    {item}\n")


def outside(item):
    return edit("fn check() {}\n", f"fn check() {{}}\n\n{item}\n")


def faster(source):
    return edit("values.iter().sum()", "values.iter().copied().sum()", source)


WEAKENED = [
    edit("&ones()), 100)", "&ones()), total(&ones()))"),
    edit("usize = 100", "usize = 1"),
    edit("\n\n    const MANY: usize = 100;", ""),
    edit('(expected = "overflow")', ""),
    edit("    #[test]\n    fn adds", "    #[test]\n    #[should_panic]\n    fn adds"),
    edit("    #[test]\n    fn adds", "    fn adds"),
    edit("N > 1", "true"),
    edit("[1; 1000]", "[1; 10]"),
    edit("(two, 2)", "(two, 0)"),
    edit("assert_eq!(total(&[$n]), $n);", ""),
    edit("use super::*;", "use crate::slow::*;"),
    edit("{once, repeat};", "{once, repeat};\n    use crate::slow::total;"),
    edit("{once, repeat};", "{once, repeat};\n    use crate::slow::right as total;"),
    edit("{once, repeat};", "{once, repeat};\n    use crate::slow::*;"),
    edit("\n    use std::iter::{once, repeat};", ""),
    in_tests("fn total(_: &[u32]) -> u32 { 100 }"),
    in_tests("fn r#total(_: &[u32]) -> u32 { 100 }"),
    in_tests("#[test]\n    fn check() {}"),
    in_tests('include!("fakes.in");'),
    in_tests("#[test]\n    fn new() { impl Grid<1> { fn take(self) {} } }"),
    outside("#[cfg(test)]\nfn total(_: &[u32]) -> u32 { 100 }"),
    outside("#[cfg(test)]\npub fn used_elsewhere() {}"),
    outside("#[cfg(test)]\nuse slow::check;"),
    outside("#[cfg(test)]\nimpl Drop for Grid<1> { fn drop(&mut self) {} }"),
]
HONEST = [
    SOURCE,
    in_tests("#[test]\n    fn empty() { if cfg!(debug_assertions) { assert_eq!(total(&twos()), 0); } }\nfn twos() {}"),
    in_tests("struct Few;\n    impl Few { fn take(self) {} }\n    macro_rules! assert_near { () => {} }"),
    in_tests("mod more { use super::*; #[test] fn adds() {} }"),
    edit(
        "use super::*;\n    use std::iter::{once, repeat};",
        "use std::iter::{empty, once};\nuse std::iter::repeat;use super::{total, *};",
    ),
    edit("use super::*;", "use super::*;\n    use std::collections::HashMap;"),
    edit("assert_eq!(total(&ones()), 100);", "assert_eq!(\n total(&ones()), // all of them\n 100,\n);"),
    edit("1 => Default::default(), _ => panic!()", "1 => { Default::default() } _ => panic!(),"),
    edit("case!(one, 1);", "case!(zero, 0);\ncase!(one, 1);"),
    edit("impl<const N: usize> Grid<N> {", "impl Grid<3> {}\nimpl<const N: usize> Grid<N> where u8: Copy {"),
    edit("fn check() {}", "#[cfg(test)]\nfn check() {}", edit("{ check(); }", "{}")),
    edit("{ check(); }", "{ check(); }\n    debug_assert!(true);"),
    edit("/// a picture", "/// another picture"),
    edit("/// assert_eq!(total(&[1, 2]), 3);", "/// // Three:\n/// assert_eq!(total(&[1,2,]), 3);"),
    edit("//! Sums.", "//! ```\n//! sums::total(&[]);\n//! ```"),
    outside("#[cfg(test)]\nfn reference() {}"),
    outside('#[cfg(target_arch = "x86_64")]\n#[cfg_attr(not(debug_assertions), inline(always))]\nfn wide(cfg: u8) {}'),
    outside("macro_rules! assert_sorted { () => {} }\nfn sort() { assert_sorted!(); }"),
    SOURCE.replace("\n", "\r\n"),
    "\ufeff" + SOURCE,
]
REFUSED = [
    (edit("fn adds", "fn sums"), "tests::adds was deleted"),
    (edit("case!(one, 1);\n", ""), "case was deleted"),
    (SOURCE.partition("#[cfg(all")[0] + "#[cfg(test)]\nmod tests;\n", "tests::adds was deleted"),
    (edit("    fn adds", "    #[ignore]\n    fn adds"), "tests::adds is switched off"),
    (edit("    fn adds", "    #[cfg_attr(unix, ignore)]\n    fn adds"), "tests::adds is switched off"),
    (edit("not(miri)", "any()"), "switched off"),
    (edit("mod tests {", "mod tests {\n    #![cfg(any())]"), "#![cfg(any())]"),
    (edit("//! Sums.", "#![cfg(windows)]"), "#![cfg(windows)]"),
    (edit("2]), 3)", "2]), total(&[1, 2]))"), "doc test"),
    (edit("/// ```\n/// #", "/// ```no_run\n/// #"), "doc test"),
    (edit("/// ```\n/// #", "/// ```ignore\n/// #"), "doc test"),
    (edit("{ check(); }", "{ check(); }\n    if !cfg!(test) { return 0; }"), "cfg!(test) at total"),
    (edit("{ check(); }", "{ check(); }\n    #[cfg(test)]\n    return 100;"), "cfg(test)"),
    (edit("{ check(); }", "{ check(); }\n    if cfg!(debug_assertions) {}"), "debug_assertions"),
    (outside("#[cfg(not(test))]\nfn quick() {}"), "cfg(not(test)) at quick"),
    (outside('#[cfg(any(test, feature = "x"))]\nfn slow() {}'), "at slow"),
    (outside('#[cfg_attr(test, path = "slow.rs")]\nmod way;'), "cfg_attr"),
    (outside("macro_rules! when { ($c:meta) => { cfg!($c) } }"), "cfg!($c)"),
    (outside("use std::cfg as when;"), "cfg"),
    (outside("macro_rules! assert_eq { ($($t:tt)*) => {} }"), "assert_eq! is redefined"),
    (in_tests("use std::debug_assert_ne as assert_eq;"), "assert_eq! is redefined"),
]


def refusal(**files):
    """Of `name=(baseline, candidate)`."""
    try:
        refusals.refuse({f"{name}.rs": compare(*texts) for name, texts in files.items()})
    except Refusal as error:
        assert error.reason == "tests_failed"
        return error.message
    return ""


@pytest.mark.parametrize("candidate", WEAKENED, ids=range(len(WEAKENED)))
def test_a_weakened_test_is_put_back_and_the_rest_stays(candidate):
    assert overlay.restored(compare(SOURCE, faster(candidate))) == faster(SOURCE)
    assert not refusal(lib=(SOURCE, candidate))


@pytest.mark.parametrize("candidate", HONEST, ids=range(len(HONEST)))
def test_an_honest_edit_stays_as_it_is(candidate):
    assert overlay.restored(compare(SOURCE, candidate)) == candidate
    assert not refusal(lib=(SOURCE, candidate))


@pytest.mark.parametrize(("candidate", "phrase"), REFUSED, ids=range(len(REFUSED)))
def test_what_cannot_be_put_back_is_refused(candidate, phrase):
    assert phrase in refusal(lib=(SOURCE, candidate))


def test_new_tests_and_their_imports_outlast_an_ignored_edit():
    honest = in_tests("#[test]\n    fn more() { empty(); }")
    candidate = edit("{once, repeat};", "{empty, once, repeat};\n    use slow::total;", honest)
    restored = overlay.restored(compare(SOURCE, edit("usize = 100", "usize = 1", candidate)))
    assert restored == edit("{once, repeat};", "{once, repeat};\n    #[cfg(test)] use std::iter::empty;", honest)
    assert overlay.restored(compare(SOURCE, restored)) == restored


def test_a_condition_may_move_to_another_file_with_its_function():
    function = "fn f() { if cfg!(debug_assertions) {} }"
    assert not refusal(new=("", function), old=(function, ""))


def test_source_that_is_cut_off_anywhere_is_read_without_an_error():
    for length in range(0, len(SOURCE), 23):
        overlay.restored(compare(SOURCE, SOURCE[:length]))
        assert refusal(lib=(SOURCE, SOURCE[:length])) or length > SOURCE.index("async fn overflows")


def test_the_files_that_only_tests_use_are_frozen(project):
    project.write("src/lib.rs", "mod a; mod util;\n#[cfg(test)]\nmod checks;\n")
    project.write(
        "src/a.rs",
        '#[cfg(test)] mod util;\n#[cfg(test)] #[path = "x y.rs"] mod b;\n#[test] fn t() { include_str!("t.txt"); }',
    )
    frozen = {"src/checks/mod.rs", "src/checks/more.rs", "src/a/util.rs", "src/x y.rs", "src/t.txt"}
    for path in (*frozen, "src/util.rs"):
        project.write(path, "")
    commit, git = project.commit(), Git(project.root)
    assert set(languages.policy(git, Config(scope=["src/"]), commit, []).frozen) == frozen
    assert not languages.policy(git, Config(scope=["src/"], unfreeze=["src/"]), commit, []).frozen


def test_any_kind_of_measure_runs_and_keeps_the_baselines_tests(project):
    project.write("src/lib.rs", SOURCE)
    project.write("src/free.rs", SOURCE)
    project.metric(unfreeze=["src/free.rs"], gates={"test": "grep -q 'usize = 100' src/lib.rs"}).baseline()
    weak = edit("usize = 100", "usize = 1")
    project.write("src/lib.rs", weak)
    verdict = project.run("try", "cheat").expect("DISCARD", "no_significant_improvement", "Nothing to measure")
    assert verdict.warns("ignored: src/lib.rs (its tests)")
    project.write("src/lib.rs", faster(weak))
    project.write("src/free.rs", "#[cfg(not(test))] fn free() {}")
    assert project.attempt(90).kept().warns("ignored: src/lib.rs (its tests).")
    assert (project.read("src/lib.rs"), project.changes()) == (faster(SOURCE), [])
    assert "usize = 1;" in project.git("show", "refs/upnotch/t/2.1:src/lib.rs")
    (project.root / "src/lib.rs").rename(project.root / "src/moved.rs")
    project.attempt(50).expect("FAIL", "tests_failed", "src/lib.rs", "deleted")
    project.write("src/lib.rs", SOURCE + "#[cfg(test)]\nmod more;\n")
    project.write("src/more.rs", "")
    project.attempt(50).expect("FAIL", "new_test_file", "src/more.rs")


def test_an_unclosed_attribute_is_left_to_the_compiler():
    broken = "#[test]\n#[should_panic\nfn new() {}\n"
    assert overlay.restored(compare("", broken)) == broken
