"""Rust that tree-sitter's grammar rejects, valid or not, hides nothing from the guard of inline tests."""

import subprocess
import sys

import pytest

from upnotch.core.errors import Refusal
from upnotch.languages.rust.inline import overlay, refusals
from upnotch.languages.rust.inline.comparison import compare
from upnotch.languages.rust.syntax import items

TESTS = "#[cfg(test)]\nmod tests {\n    use super::*;\n    #[test]\n    fn adds() { assert_eq!(total(), 3); }\n}\n"
TOTAL = "fn total() -> u32 { let parts = [1, 2]; parts[0] + parts[1] }\n"


def names_of_tests(text):
    return [item.name for item in items.parse(text).items if item.is_test]


def refuse(baseline, candidate):
    refusals.refuse({"lib.rs": compare(baseline, candidate)})


@pytest.mark.parametrize(
    "before",
    [
        "pub macro twice($x:expr) { $x + $x }",
        "trait Both = Send + Sync;",
        "impl<T: ~const Add> const Sum for T {}",
        'unsafe extern "C" { pub safe fn sqrt(x: f64) -> f64; }',
        "const WIDE: S = if true { S {} } else { S {} };",
        "fn typo() { let x = ; if }",
        "fn stray() {} }",
        "fn unclosed() { call(1; }",
        "#!/usr/bin/env rust-script",
        'const TEXT: &str = "\udcff \0 é";',
        "mod deep {" * 2000 + "}" * 2000,
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_a_test_is_found_whatever_stands_before_it(before):
    source = f"{before}\n{TESTS}"
    assert names_of_tests(source) == ["adds"]
    assert overlay.restored(compare(source, source.replace("(), 3", "(), total()"))) == source
    with pytest.raises(Refusal, match="tests::adds was deleted"):
        refuse(source, source.replace("fn adds", "fn other"))


@pytest.mark.parametrize(
    "statement",
    [r'"\u{2_2} /*"; cfg!(test); // */', r"""'\u{2_2}'; cfg!(test); '"';""", "cfg\u200e!(test);", "m!(~ cfg!(test));"],
    ids=range(4),
)
def test_an_odd_token_does_not_hide_a_condition(statement):
    with pytest.raises(Refusal, match=r"cfg!\(test\) at total"):
        refuse(TOTAL, TOTAL.replace("let", f"{statement}\nlet"))


@pytest.mark.parametrize("item", ["fn total<T: [const] Add>() -> u32 { 3 }", "use slow::{total as};"])
def test_an_item_that_the_grammar_rejects_cannot_shadow_a_name(item):
    candidate = TOTAL + TESTS.replace("    #[test]", f"    {item}\n    #[test]")
    assert overlay.restored(compare(TOTAL + TESTS, candidate)) == TOTAL + TESTS


def test_a_stray_bracket_never_lets_a_lost_test_through():
    without_test = TOTAL + TESTS.replace("fn adds", "fn other")
    for offset in range(0, len(without_test), 3):
        for mark in '([{}])"':
            with pytest.raises(Refusal):
                refuse(TOTAL + TESTS, without_test[:offset] + mark + without_test[offset:])


def test_a_module_is_for_tests_whatever_its_other_conditions_are():
    baseline = "#[cfg(all(test, not(all(miri, windows))))]\nmod tests { const MANY: u8 = 100; }\n"
    assert overlay.restored(compare(baseline, baseline.replace("100", "1"))) == baseline


def test_the_parser_is_not_loaded_until_there_is_rust_to_read():
    code = "import sys; from upnotch import languages; languages.every(); sys.exit('tree_sitter' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
