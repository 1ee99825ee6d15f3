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
    OneNan,
    OneInfinity,
    UnequalLengths,
}
use Distribution::*;

/// These are checked and timed. Make them like real use.
pub const SHAPES: &[Shape] = &[32, 100, 384, 1536];
pub const DISTRIBUTIONS: &[Distribution] = &[Uniform, Normal, Sparse];

/// These are only checked.
pub const EDGE_DISTRIBUTIONS: &[Distribution] = &[
    Zeros,
    Equal,
    OneDifference,
    Huge,
    Tiny,
    OneNan,
    OneInfinity,
    UnequalLengths,
];

pub fn edge_shapes(random: &mut Random) -> Vec<Shape> {
    let around_powers = (7..12).flat_map(|power| (1 << power) - 1..=(1 << power) + 1);
    let any = (0..8).map(|_| random.below(4096));
    (0..=70).chain(around_powers).chain(any).collect()
}

/// How many calls are timed together: enough for the clock, and few enough for the cache.
pub fn calls(shape: Shape) -> usize {
    (16_384 / shape.max(1)).max(1)
}

/// Each vector ends where its own allocation does, so that the checks can put a guard page right after it.
pub struct Input {
    a: Vec<f32>,
    b: Vec<f32>,
    starts: [usize; 2],
}

impl Input {
    pub fn a(&self) -> &[f32] {
        &self.a[self.starts[0]..]
    }

    pub fn b(&self) -> &[f32] {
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
    let (a, mut b): (Vec<f32>, Vec<f32>) =
        (draw(starts[0] + length), draw(starts[1] + other_length));
    if let Equal | OneDifference = distribution {
        b[starts[1]..].copy_from_slice(&a[starts[0]..]);
    }
    let place = starts[1] + random.below(length.max(1));
    match (distribution, b.get_mut(place)) {
        (OneDifference, Some(one)) => *one += 1.0,
        (OneNan, Some(one)) => *one = f32::NAN,
        (OneInfinity, Some(one)) => *one = f32::INFINITY,
        _ => {}
    }
    Input { a, b, starts }
}

fn value(random: &mut Random, distribution: Distribution) -> f32 {
    let bits = random.bits();
    let part = |n: u32| f32::from((bits >> (16 * n)) as i16) / 32_768.0;
    let uniform = bits as i32 as f32 / 2_147_483_648.0;
    match distribution {
        Uniform | Equal | OneDifference | OneNan | OneInfinity | UnequalLengths => uniform,
        Normal => part(2) + part(3) + uniform,
        Sparse => uniform * f32::from(bits >> 61 == 0),
        Zeros => uniform * 0.0,
        Huge => uniform * 1e15,
        Tiny => uniform * 1e-19,
    }
}
