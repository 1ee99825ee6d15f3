"""The parts of Rust's oracle that need no compiler. `test_oracle.py` and the corpus run the whole."""

import random

from upnotch.languages.rust.calls import instrument, libraries
from upnotch.languages.rust.calls.cases import Call, Sequencer
from upnotch.languages.rust.calls.plan import Callables


def callables(tmp_path, library, **modules):
    files = {"Cargo.toml": '[package]\nname = "my-crate"\n', "src/lib.rs": library}
    files |= {f"src/{name.replace('__', '/')}.rs": text for name, text in modules.items()}
    for path, text in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    return Callables(libraries.in_scope(tmp_path, files, files))


def test_functions_are_called_by_the_paths_that_a_user_has(tmp_path):
    found = callables(
        tmp_path,
        "\ufeffmod a;\r\npub mod b { pub use crate::a::deep::*; pub(crate) fn inner() {} }\r\n"
        'pub use a::{one as first, Thing};\r\n#[path = "odd.rs"] pub mod c;\r\n#[cfg(test)] pub fn helper() {}',
        a__mod="pub mod deep; pub fn one() {} pub fn hidden() {} pub struct Thing;",
        a__deep="pub fn two() {} fn private() {} impl super::Thing { pub fn three() {} fn four() {} }",
        odd="pub fn five() {}",
    )
    expected = {"my_crate::first", "my_crate::b::two", "<my_crate::Thing>::three", "my_crate::c::five"}
    assert {entry.callee for entry in found.entries} == expected


def test_generic_parameters_get_plain_types(tmp_path):
    found = callables(
        tmp_path,
        """
        pub type Pair<T> = (T, Option<char>);
        pub fn bytes<T: AsRef<[u8]> + ?Sized>(data: &T, name: impl Into<String>) {}
        pub fn walk<'a, I, E>(items: &'a I, pair: Pair<u8>) where &'a I: IntoIterator<Item = E>, E: PartialEq {}
        pub trait Hex { fn hex<C: FromIterator<char>>(&self) -> C { todo!() } }
        impl<T: AsRef<str>> Hex for T {}
        """,
    )
    assert {entry.key for entry in found.entries} >= {
        "my_crate::bytes::<[u8]>(&[u8], String)",
        "my_crate::walk::<Vec<i64>, _>(&Vec<i64>, (u8, Option<char>))",
        "<&str as my_crate::Hex>::hex::<Vec<char>>(&&str)",
    }


def test_what_cannot_be_called_has_a_reason(tmp_path):
    found = callables(
        tmp_path,
        """
        pub fn each(visit: impl Fn(u8) -> bool) {}
        pub fn wait(until: std::time::Instant) {}
        pub unsafe fn peek(at: usize) {}
        fn wipe(path: &str) { std::fs::remove_dir_all(path); }
        pub struct Store(String);
        impl Store { pub fn new(path: &str) -> Self { wipe(path); todo!() } pub fn capacity(&self) -> usize { 0 } }
        pub fn reset(path: &str) { Store::new(path); }
        pub trait Blank { fn blank() -> Self; }
        impl<const N: usize> Blank for [u8; N] { fn blank() -> Self { [0; N] } }
        pub fn harmless() -> String { String::new() }
        """,
    )
    assert [entry.name for entry in found.entries] == ["harmless", "[u8; N]::blank"]
    assert found.reasons == {
        "each": "no plain type meets its bounds",
        "wait": "upnotch cannot make a `Instant`",
        "peek": "it is an `unsafe fn`",
        "reset": "it may use files, programs or the network",
        "Store::new": "it may use files, programs or the network",
        "Store::capacity": "its answer depends on how memory is used",
    }


def test_a_call_gets_the_latest_object_with_its_changes(tmp_path):
    found = callables(
        tmp_path,
        """
        pub struct Sum(u32);
        impl Sum {
            pub fn new(start: u32) -> Self { Sum(start) }
            pub fn add(&mut self, text: &str) {}
            pub fn total(self) -> u32 { self.0 }
        }
        """,
    )
    new, add, total = found.entries
    sequencer = Sequencer(found.entries, random.Random(0), {})
    own = ["unknown", [], "my_crate::Sum"]
    for entry, specs in [(new, [1]), (add, [own, "\udcc3\udca9"]), (new, [2]), (total, [own])]:
        sequencer.add(Call([entry], specs))
    assert sequencer.add(Call([new], [-1])) is None
    steps = sequencer.case([sequencer.add(Call([total], [own]))])
    first = ["ref", [], [0, []]]
    assert [(step["name"], step["args"]) for step in steps] == [
        ("Sum::new", [1]),
        ("Sum::add", [first, "é"]),
        ("Sum::total", [first]),
    ]


def test_the_calls_inside_an_iterator_are_not_taken_for_the_users(tmp_path):
    library = "pub fn step() {} struct Walk; impl Iterator for Walk { fn next(&mut self) -> Option<u8> { step() } }"
    callables(tmp_path, library)
    files = ["Cargo.toml", "src/lib.rs"]
    instrument.instrument(tmp_path, libraries.in_scope(tmp_path, files, files), [])
    assert "{ let _upnotch_entered = crate::upnotch_note::enter(); step() }" in (tmp_path / "src/lib.rs").read_text()


def test_a_constant_is_known_where_every_build_has_it(tmp_path):
    library = """
        #[derive(Clone, Copy)] pub struct Code([u8; 4]);
        pub const ONE: Code = Code::new(1);
        #[cfg(feature = "two")] pub const TWO: Code = Code::new(2);
        impl Code {
            pub const MAIN: &'static Self = &Code::new(3);
            pub const fn new(seed: u8) -> Self { Code([seed; 4]) }
            pub fn encode(&self, text: &str) {}
        }
        pub mod wrap {}
        pub const fn wrap(code: Code) -> Code { code }
    """
    found = callables(tmp_path, library)
    assert sorted(found.site_names.values()) == ["Code::encode", "wrap"]
    sequencer = Sequencer(found.entries, random.Random(0), {})
    encode = [entry for entry in found.entries if entry.name == "Code::encode"]
    index = sequencer.add(Call(encode, [["constant", [], "*<my_crate::Code>::MAIN"], "a"]))
    assert [step["name"] for step in sequencer.case([index])] == ["Code::MAIN", "Code::encode"]
    files = ["Cargo.toml", "src/lib.rs"]
    instrument.instrument(tmp_path, libraries.in_scope(tmp_path, files, files), [])
    noting = (tmp_path / "src/lib.rs").read_text()
    assert "&crate::ONE)" in noting and "&*<crate::Code>::MAIN)" in noting and "crate::TWO" not in noting
