"""The Rust loop of `criterion.py`, with a benchmark for divan.

Debian 12 has no divan. UPNOTCH_TEST_CRATES names a folder of unpacked crates that has it, such as the
`/usr/share/cargo/registry` of Debian 14.
"""

import os

from subjects import criterion

REGISTRY = os.environ.get("UPNOTCH_TEST_CRATES", criterion.REGISTRY)
source = criterion.source
_BENCHMARK = """\
fn main() {
    divan::main();
}

#[divan::bench]
fn scramble() -> u64 {
    scramble::scramble(divan::black_box(123456))
}
"""


def create(root):
    criterion.create(root)
    for path, old, new in [
        (".cargo/config.toml", criterion.REGISTRY, REGISTRY),
        ("timing/Cargo.toml", 'criterion = "0.3"', 'divan = { version = "0.1", default-features = false }'),
    ]:
        (root / path).write_text((root / path).read_text().replace(old, new))
    (root / "timing/benches/speed.rs").write_text(_BENCHMARK)
    return []
