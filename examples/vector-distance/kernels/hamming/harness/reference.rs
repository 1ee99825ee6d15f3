//! The right answers, and how near the kernel's have to be.

use crate::inputs::Input;
use std::hint::black_box;

pub type Output = u32;

pub const TOLERANCE: &str = "none, the answer is bit-exact";

/// On any other input the kernel may panic or give any answer, but it has to stay inside the input.
pub fn is_valid(input: &Input) -> bool {
    input.a().len() == input.b().len()
}

pub fn agrees(expected: &Output, actual: &Output) -> bool {
    expected == actual
}

pub fn expected(input: &Input) -> Output {
    let pairs = input.a().iter().zip(input.b());
    pairs.map(|(x, y)| (x ^ y).count_ones()).sum()
}

/// Through a pointer, which fixes the kernel's signature and keeps it out of the runner's loop.
pub fn actual(input: &Input) -> Output {
    let kernel: fn(&[u8], &[u8]) -> u32 = black_box(candidate::kernel::distance);
    kernel(input.a(), input.b())
}
