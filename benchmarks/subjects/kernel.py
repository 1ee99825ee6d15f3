"""The placeholder of `init --kernel`, after a loop whose length sets the true gain.

`init` writes the kernel's folder, so `source` has to be written after it, and before `baseline`.
"""

_KERNEL = """\
{comment}use std::hint::black_box;
{before}
pub fn distance(a: &[f32], b: &[f32]) -> f32 {{
    let mut {name} = black_box(a.len() as u64);
    for _ in 0..black_box({rounds} * (a.len() + 1) / 100) {{
        {name} = {name}.wrapping_mul(6_364_136_223_846_793_005) ^ ({name} >> 17);
    }}
    black_box({name});
    a.iter().zip(b).map(|(x, y)| (x - y).abs()).sum()
}}
{after}"""


def create(root):
    (root / "src").mkdir()
    (root / "Cargo.toml").write_text('[package]\nname = "subject"\nversion = "0.1.0"\nedition = "2021"\n')
    (root / "src/lib.rs").write_text("")
    return ["--kernel", "loop"]


def source(rounds, number):
    steps = "".join(f"    black_box({step + number});\n" for step in range(1 + number % 7))
    unused = f"\n#[inline(never)]\npub fn spare() {{\n{steps}}}\n"
    edits = ({"comment": f"// {number}\n"}, {"name": f"state{number}"}, {"before": unused}, {"after": unused})
    plain = {"comment": "", "name": "state", "before": "", "after": ""}
    return "kernels/loop/kernel.rs", _KERNEL.format(rounds=rounds, **plain | edits[number % 4])
