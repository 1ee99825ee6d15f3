//! The right answers, and how near the kernel's have to be.

use crate::inputs::Input;
use std::hint::black_box;

pub type Output = f32;

pub const TOLERANCE: &str = "a relative error of 1e-4, and 1e-40 for squares that underflow";

/// On any other input the kernel may panic or give any answer, but it has to stay inside the input.
pub fn is_valid(input: &Input) -> bool {
    input.a().len() == input.b().len()
}

pub fn agrees(expected: &Output, actual: &Output) -> bool {
    if !expected.is_finite() {
        return expected == actual || (expected.is_nan() && actual.is_nan());
    }
    (expected - actual).abs() <= 1e-4 * expected.abs() + 1e-40
}

/// Plain and slow, in a wider type.
pub fn expected(input: &Input) -> Output {
    let mut sum = 0.0;
    for (&x, &y) in input.a().iter().zip(input.b()) {
        sum += (f64::from(x) - f64::from(y)).powi(2);
    }
    sum as f32
}

/// Through a pointer, which fixes the kernel's signature and keeps it out of the runner's loop.
pub fn actual(input: &Input) -> Output {
    let kernel: fn(&[f32], &[f32]) -> f32 = black_box(candidate::kernel::distance);
    kernel(input.a(), input.b())
}
