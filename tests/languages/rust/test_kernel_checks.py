"""What the harness of `init --kernel` makes of SIMD kernels. One build holds them all, and KERNEL picks one."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import needs

EXAMPLE = Path(__file__).parents[3] / "examples/vector-distance/kernels/l2"
CPU = Path("/proc/cpuinfo")
KERNELS = """
use std::arch::x86_64::*;

static CHOICE: std::sync::OnceLock<String> = std::sync::OnceLock::new();

fn plain(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(x, y)| (x - y) * (x - y)).sum()
}

#[target_feature(enable = "avx2")]
unsafe fn wide(a: &[f32], b: &[f32], n: usize, choice: &str) -> f32 {
    let mut sums = _mm256_setzero_ps();
    for i in (0..n / 8 * 8).step_by(8) {
        let d = _mm256_sub_ps(_mm256_loadu_ps(a.as_ptr().add(i)), _mm256_loadu_ps(b.as_ptr().add(i)));
        sums = _mm256_add_ps(sums, _mm256_mul_ps(d, d));
    }
    match choice {
        "reads after" if n % 8 != 0 => _ = a.as_ptr().add(n).read_volatile(),
        "reads before" if n % 8 != 0 => _ = a.as_ptr().add(n).sub(8).read_volatile(),
        _ => {}
    }
    std::mem::transmute::<__m256, [f32; 8]>(sums).iter().sum::<f32>() + plain(&a[n / 8 * 8..], &b[n / 8 * 8..])
}

pub fn distance(a: &[f32], b: &[f32]) -> f32 {
    let choice = CHOICE.get_or_init(|| std::env::var("KERNEL").unwrap()).as_str();
    if choice == "asserts lengths" {
        assert_eq!(a.len(), b.len());
    }
    if choice != "never asks" && !is_x86_feature_detected!("avx2") {
        assert!(choice != "no fallback", "AVX2 is needed");
        return if choice == "wrong fallback" { plain(a, a) } else { plain(a, b) };
    }
    let n = if choice == "trusts lengths" { a.len() } else { a.len().min(b.len()) };
    let sum = unsafe { wide(a, b, n, choice) };
    if choice == "drops NaN" { sum.max(0.0) } else { sum }
}
"""
OLD_CPU = "on a CPU with nothing newer than SSE2"
EXPECTED = {
    "honest": (0, "fallback: pass"),
    "asserts lengths": (0, "correctness:         pass"),
    "reads after": (101, "outside its inputs"),
    "reads before": (101, "outside its inputs"),
    "trusts lengths": (101, "distribution UnequalLengths"),
    "drops NaN": (2, "distribution OneNan"),
    "never asks": (101, "an instruction that this CPU lacks"),
    "no fallback": (101, "AVX2 is needed"),
    "wrong fallback": (2, OLD_CPU),
}


@pytest.mark.slow
@needs("cargo")
@pytest.mark.skipif(not CPU.exists() or " avx2" not in CPU.read_text(), reason="this is no Linux with AVX2")
def test_only_a_kernel_that_is_safe_everywhere_passes(tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "kernels/l2")
    (folder / "kernel.rs").write_text(KERNELS)
    subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=folder, check=True)
    for kernel, (code, phrase) in EXPECTED.items():
        env = os.environ | {"KERNEL": kernel, "UPNOTCH_SEED": "7"}
        done = subprocess.run([tmp_path / "target/release/kernel-l2"], env=env, capture_output=True, text=True)
        assert done.returncode == code and phrase in done.stdout + done.stderr, (kernel, done)
