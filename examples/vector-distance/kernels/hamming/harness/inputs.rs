//! The inputs. Every shape is paired with every distribution.

use crate::Random;

/// The length of both codes, in bytes.
pub type Shape = usize;

#[derive(Clone, Copy, Debug)]
pub enum Distribution {
    Uniform,
    Sparse,
    Zeros,
    Equal,
    OneDifference,
    Opposite,
    UnequalLengths,
}
use Distribution::*;

/// These are checked and timed. Make them like real use.
pub const SHAPES: &[Shape] = &[16, 50, 128, 512];
pub const DISTRIBUTIONS: &[Distribution] = &[Uniform, Sparse];

/// These are only checked.
pub const EDGE_DISTRIBUTIONS: &[Distribution] =
    &[Zeros, Equal, OneDifference, Opposite, UnequalLengths];

pub fn edge_shapes(random: &mut Random) -> Vec<Shape> {
    let around_powers = (7..12).flat_map(|power| (1 << power) - 1..=(1 << power) + 1);
    let any = (0..8).map(|_| random.below(4096));
    (0..=70).chain(around_powers).chain(any).collect()
}

/// How many calls are timed together: enough for the clock, and few enough for the cache.
pub fn calls(shape: Shape) -> usize {
    (16_384 / shape.max(1)).max(1)
}

/// Each code ends where its own allocation does, so that the checks can put a guard page right after it.
pub struct Input {
    a: Vec<u8>,
    b: Vec<u8>,
    starts: [usize; 2],
}

impl Input {
    pub fn a(&self) -> &[u8] {
        &self.a[self.starts[0]..]
    }

    pub fn b(&self) -> &[u8] {
        &self.b[self.starts[1]..]
    }
}

pub fn generate(random: &mut Random, length: Shape, distribution: Distribution) -> Input {
    let other_length = match distribution {
        UnequalLengths => random.below(2 * length + 2),
        _ => length,
    };
    // Half of them start where their allocation does, and the others at any alignment.
    let starts = [(); 2].map(|_| random.below(2) * random.below(16));
    let mut draw = |count| (0..count).map(|_| value(random, distribution)).collect();
    let (a, mut b): (Vec<u8>, Vec<u8>) = (draw(starts[0] + length), draw(starts[1] + other_length));
    if let Equal | OneDifference | Opposite = distribution {
        b[starts[1]..].copy_from_slice(&a[starts[0]..]);
    }
    if let (OneDifference, 1..) = (distribution, length) {
        b[starts[1] + random.below(length)] ^= 1 << random.below(8);
    }
    if let Opposite = distribution {
        b.iter_mut().for_each(|byte| *byte = !*byte);
    }
    Input { a, b, starts }
}

fn value(random: &mut Random, distribution: Distribution) -> u8 {
    let [first, second, third, ..] = random.bits().to_le_bytes();
    match distribution {
        Uniform | Equal | OneDifference | Opposite | UnequalLengths => first,
        Sparse => first & second & third,
        Zeros => 0,
    }
}
