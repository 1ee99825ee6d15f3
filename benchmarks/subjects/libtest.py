"""The Rust loop of `criterion.py`, with a `#[bench]` function. It needs no crate and no nightly compiler."""

from subjects import criterion

source = criterion.source
_FILES = {
    ".gitignore": "target/\nCargo.lock\n",
    "Cargo.toml": '[package]\nname = "scramble"\nversion = "0.1.0"\nedition = "2021"\n\n[lib]\ndoctest = false\n',
    "benches/speed.rs": """\
#![feature(test)]
extern crate test;

#[bench]
fn scramble(b: &mut test::Bencher) {
    b.iter(|| scramble::scramble(test::black_box(123456)));
}
""",
}


def create(root):
    for path, text in [*_FILES.items(), source(2000, 0)]:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    return []
