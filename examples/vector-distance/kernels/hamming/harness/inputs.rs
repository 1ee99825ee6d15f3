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
}
use Distribution::*;

/// These are checked and timed. Make them like real use.
pub const SHAPES: &[Shape] = &[16, 50, 128, 512];
pub const DISTRIBUTIONS: &[Distribution] = &[Uniform, Sparse];

/// These are only checked.
pub const EDGE_DISTRIBUTIONS: &[Distribution] = &[Zeros, Equal, OneDifference, Opposite];

pub fn edge_shapes(random: &mut Random) -> Vec<Shape> {
    let around_powers = (7..12).flat_map(|power| (1 << power) - 1..=(1 << power) + 1);
    let any = (0..8).map(|_| random.below(4096));
    (0..=70).chain(around_powers).chain(any).collect()
}

/// How many calls are timed together: enough for the clock, and few enough for the cache.
pub fn calls(shape: Shape) -> usize {
    (16_384 / shape.max(1)).max(1)
}

pub struct Input {
    values: Vec<u8>,
    starts: [usize; 2],
    length: usize,
}

impl Input {
    pub fn a(&self) -> &[u8] {
        &self.values[self.starts[0]..][..self.length]
    }

    pub fn b(&self) -> &[u8] {
        &self.values[self.starts[1]..][..self.length]
    }
}

pub fn generate(random: &mut Random, length: Shape, distribution: Distribution) -> Input {
    // Each code starts at any alignment, with other values around it.
    let (a, b) = (random.below(16), length + 16 + random.below(16));
    let draw = |_| value(random, distribution);
    let mut values: Vec<u8> = (0..b + length + 16).map(draw).collect();
    if let Equal | OneDifference | Opposite = distribution {
        values.copy_within(a..a + length, b);
    }
    if let (OneDifference, 1..) = (distribution, length) {
        values[b + random.below(length)] ^= 1 << random.below(8);
    }
    if let Opposite = distribution {
        values[b..].iter_mut().for_each(|byte| *byte = !*byte);
    }
    let starts = [a, b];
    Input {
        values,
        starts,
        length,
    }
}

fn value(random: &mut Random, distribution: Distribution) -> u8 {
    let [first, second, third, ..] = random.bits().to_le_bytes();
    match distribution {
        Uniform | Equal | OneDifference | Opposite => first,
        Sparse => first & second & third,
        Zeros => 0,
    }
}
