import re
import subprocess

import pytest
from support import needs

# It is of the 2015 edition, has no `std`, and forbids warnings, none of which may trouble the recording.
LIBRARY = """
#![no_std]
#![deny(warnings)]
pub struct Point { pub x: i8, pub label: Option<char> }
#[derive(Clone, Copy)]
pub enum Side { Left, Right }

pub fn sum(bytes: &[u8]) -> u64 {
    for _ in 0..2000 { core::hint::black_box(bytes); }
    bytes.iter().map(|&byte| u64::from(byte)).sum()
}
pub fn place(points: &[Point], side: Side, out: &mut [u8; 2]) -> usize {
    out[side as usize] = 1;
    points.iter().filter(|point| point.x > 0 && point.label.is_some()).count()
}
pub fn apply<F: Fn(u8) -> u8>(change: F) -> u8 { change(1) }
#[cfg(windows)]
pub fn elsewhere(number: u8) -> u8 { number }
"""
BENCHMARK = """
#![feature(test)]
extern crate test;
extern crate sums;
#[bench]
fn sum(bencher: &mut test::Bencher) { bencher.iter(|| sums::sum(test::black_box(b"some bytes to add up"))); }
"""


@pytest.mark.slow
@needs("cargo")
def test_a_mismatch_runs_and_a_keep_names_what_is_unchecked(project):
    project.write("Cargo.toml", '[package]\nname = "sums"\nversion = "0.1.0"\n[lib]\ndoctest = false\n')
    project.write(".gitignore", "target\nCargo.lock\nexamples\n")
    project.write("benches/speed.rs", BENCHMARK)
    project.write("src/lib.rs", LIBRARY)
    project.configure(scope=["src/"], measure={"kind": "libtest"})
    assert not project.baseline().warns("not checked")
    quick = LIBRARY.replace("0..2000", "0..1")

    project.write("src/lib.rs", quick.replace("point.x > 0", "point.x >= 0"))
    message = project.run("try", "counts zero").expect("FAIL", "output_mismatch", "derived", "sums::Point {")["message"]
    code = "\n".join(re.findall(r"^  \| (.*)", message, re.MULTILINE))
    project.write("examples/input.rs", f"extern crate sums;\n{code}")
    ran = subprocess.run(["cargo", "run", "-q", "--example", "input"], cwd=project.root, capture_output=True, text=True)
    assert f"// baseline:  {ran.stdout.split()[0]}\n" in code, ran.stderr

    project.write("src/lib.rs", quick.replace("u64::from(byte)", "unsafe { core::ptr::read(&byte) as u64 }"))
    verdict = project.run("try", "no idle loop").kept()
    checks = {check["name"]: (check["outcome"], check["why"]) for check in verdict["checks"]}
    assert checks["answers"][0] == checks["unseen_inputs"][0] == "passed"
    outcome, why = checks["other_functions"]
    assert outcome == "unchecked" and "apply (no plain type" in why and "elsewhere (its call does not compile" in why
    assert checks["unsafe"][0] == "unchecked" and verdict.warns("sum (src/lib.rs:")
