//! The inputs. Every shape is paired with every distribution.

use crate::Random;

/// The length of both vectors.
pub type Shape = usize;

#[derive(Clone, Copy, Debug)]
pub enum Distribution {
    Uniform,
    Normal,
    Sparse,
    Zeros,
    Equal,
    OneDifference,
    Huge,
    Tiny,
}
use Distribution::*;

/// These are checked and timed. Make them like real use.
pub const SHAPES: &[Shape] = &[32, 100, 384, 1536];
pub const DISTRIBUTIONS: &[Distribution] = &[Uniform, Normal, Sparse];

/// These are only checked.
pub const EDGE_DISTRIBUTIONS: &[Distribution] = &[Zeros, Equal, OneDifference, Huge, Tiny];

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
    values: Vec<f32>,
    starts: [usize; 2],
    length: usize,
}

impl Input {
    pub fn a(&self) -> &[f32] {
        &self.values[self.starts[0]..][..self.length]
    }

    pub fn b(&self) -> &[f32] {
        &self.values[self.starts[1]..][..self.length]
    }
}

pub fn generate(random: &mut Random, length: Shape, distribution: Distribution) -> Input {
    // Each vector starts at any alignment, with other values around it.
    let (a, b) = (random.below(16), length + 16 + random.below(16));
    let draw = |_| value(random, distribution);
    let mut values: Vec<f32> = (0..b + length + 16).map(draw).collect();
    if let Equal | OneDifference = distribution {
        values.copy_within(a..a + length, b);
    }
    if let (OneDifference, 1..) = (distribution, length) {
        values[b + random.below(length)] += 1.0;
    }
    let starts = [a, b];
    Input {
        values,
        starts,
        length,
    }
}

fn value(random: &mut Random, distribution: Distribution) -> f32 {
    let bits = random.bits();
    let part = |n: u32| f32::from((bits >> (16 * n)) as i16) / 32_768.0;
    let uniform = bits as i32 as f32 / 2_147_483_648.0;
    match distribution {
        Uniform | Equal | OneDifference => uniform,
        Normal => part(2) + part(3) + uniform,
        Sparse => uniform * f32::from(bits >> 61 == 0),
        Zeros => uniform * 0.0,
        Huge => uniform * 1e15,
        Tiny => uniform * 1e-19,
    }
}
