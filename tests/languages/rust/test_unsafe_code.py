from upnotch.languages.rust.language import LANGUAGE

FIRST = "pub fn first(b: &[u8]) -> u8 { assert!(!b.is_empty()); unsafe { *b.get_unchecked(0) } }\n"


def said(before, after):
    return " ".join(check.why for check in LANGUAGE.cautions(before, after))


def test_new_unsafe_is_named_with_its_place():
    added = "impl Iterator for Reader {\n fn next(&mut self) -> Option<u8> {\n unsafe { self.take() } } }\n"
    (check,) = LANGUAGE.cautions(
        {"src/lib.rs": FIRST}, {"src/lib.rs": FIRST + added + "unsafe impl Sync for Reader {}"}
    )
    assert (check.name, check.outcome) == ("unsafe", "unchecked")
    assert "Reader::next (src/lib.rs:4)" in check.why and "impl Sync for Reader (src/lib.rs:5)" in check.why
    assert "first" not in check.why


def test_dropping_the_check_that_keeps_a_block_sound_counts():
    assert "first (a.rs:1)" in said({"a.rs": FIRST}, {"a.rs": FIRST.replace("assert!(!b.is_empty());", "")})


def test_moved_code_comments_strings_and_tests_do_not_count():
    assert not said({"a.rs": FIRST}, {"a.rs": "", "b.rs": FIRST.replace("; ", ";\n    // It is there.\n    ")})
    harmless = '// unsafe\nconst WORD: &str = "unsafe";\n#[cfg(test)] mod tests { fn f() { unsafe {} } }'
    assert not said({}, {"a.rs": harmless, "README.md": "unsafe {}"})
