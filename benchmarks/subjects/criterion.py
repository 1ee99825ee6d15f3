"""One Rust loop, whose length sets the true gain. Its criterion is Debian's `librust-criterion-dev`."""

REGISTRY = "/usr/share/cargo/registry"
_FILES = {
    ".gitignore": "target/\nCargo.lock\n",
    ".cargo/config.toml": f"""\
[source.crates-io]
replace-with = "debian"

[source.debian]
directory = "{REGISTRY}"
""",
    # The benchmark has a package of its own, so that the tests do not have to compile criterion.
    "Cargo.toml": """\
[package]
name = "scramble"
version = "0.1.0"
edition = "2021"

[lib]
doctest = false

[workspace]
members = ["timing"]

[profile.dev]
debug = false

[profile.release.package."*"]
opt-level = 0

[profile.release.package.timing]
opt-level = 0
""",
    "timing/Cargo.toml": """\
[package]
name = "timing"
version = "0.1.0"
edition = "2021"

[dev-dependencies]
criterion = "0.3"
scramble = { path = ".." }

[[bench]]
name = "speed"
harness = false
""",
    "timing/benches/speed.rs": """\
use criterion::{criterion_group, criterion_main, Criterion};
use std::hint::black_box;

fn speed(c: &mut Criterion) {
    c.bench_function("scramble", |b| b.iter(|| scramble::scramble(black_box(123456))));
}

criterion_group!(benches, speed);
criterion_main!(benches);
""",
}
_LIBRARY = """\
use std::hint::black_box;
{before}
{comment}pub fn scramble(number: u64) -> u64 {{
    let mut {name} = number;
    for _ in 0..black_box({rounds}) {{
        {name} = {name}.wrapping_mul(6364136223846793005) ^ ({name} >> 17);
    }}
    black_box({name});
    number * 2 + 1
}}
{after}
#[cfg(test)]
mod tests {{
    use super::*;

    #[test]
    fn answer() {{
        assert_eq!(scramble(4), 9);
    }}
}}
"""


def create(root):
    for path, text in [*_FILES.items(), source(2000, 0)]:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    return []


def source(rounds, number):
    steps = "".join(f"    black_box({step + number}u64);\n" for step in range(1 + number % 7))
    # The linker would drop a function that nothing refers to.
    unused = f"\n#[used]\nstatic HOOK: fn() = spare;\n\nfn spare() {{\n{steps}}}\n"
    edits = ({"comment": f"// {number}\n"}, {"name": f"state{number}"}, {"before": unused}, {"after": unused})
    plain = {"comment": "", "name": "state", "before": "", "after": ""}
    return "src/lib.rs", _LIBRARY.format(rounds=rounds, **plain | edits[number % 4])
