//! Checks the kernel against the reference, then times it, and prints the block that upnotch reads.
//! It knows the kernel only through `inputs` and `reference`, so another kernel needs no change here.

mod checks;
mod guard_pages;
mod inputs;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod old_cpu;
mod reference;

use inputs::{Distribution, Input, Shape};
use reference::Output;
use std::fs::File;
use std::hint::black_box;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::time::Instant;
use std::{env, process};

/// Each pairing is timed in so many turns, of so many batches of calls.
const ROUNDS: usize = 12;
const BATCHES: usize = 4;
const MOST_SECONDS: f64 = 600.0;

type Pairing = (Shape, Distribution);

/// SplitMix64.
pub struct Random(u64);

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.bits() % limit as u64) as usize
    }
}

fn pairings(shapes: &[Shape], distributions: &[Distribution]) -> Vec<Pairing> {
    let with = |&shape| distributions.iter().map(move |&kind| (shape, kind));
    shapes.iter().flat_map(with).collect()
}

/// Calls the kernel once on each of some new inputs, so that there is nothing to remember.
/// Checks every answer, and returns the nanoseconds per call.
fn batch(random: &mut Random, (shape, distribution): Pairing, calls: usize) -> f64 {
    checks::announce((shape, distribution));
    let draw = |_| inputs::generate(random, shape, distribution);
    let given: Vec<Input> = (0..calls).map(draw).collect();
    // From before the kernel has had the inputs, which `unsafe` code could change.
    let expected: Vec<Output> = given.iter().map(reference::expected).collect();
    let mut answers = Vec::with_capacity(calls);
    let started = Instant::now();
    answers.extend(black_box(&given).iter().map(reference::actual));
    black_box(&answers);
    let elapsed = started.elapsed();
    for (expected, actual) in expected.iter().zip(&answers) {
        checks::compare(expected, actual);
    }
    elapsed.as_nanos() as f64 / calls as f64
}

/// upnotch runs two harnesses at once, and lets the other work from each offer until it answers.
struct Turns {
    channel: Option<File>,
    started: Instant,
    waited: f64,
}

impl Turns {
    fn new() -> Self {
        let descriptor = env::var("UPNOTCH_TURN").ok().and_then(|n| n.parse().ok());
        Turns {
            // SAFETY: upnotch has opened the descriptor for this alone.
            channel: descriptor.map(|n| unsafe { File::from_raw_fd(n) }),
            started: Instant::now(),
            waited: 0.0,
        }
    }

    fn seconds(&self) -> f64 {
        self.started.elapsed().as_secs_f64() - self.waited
    }

    fn offer(&mut self) {
        if self.seconds() > MOST_SECONDS {
            eprintln!("not done after {MOST_SECONDS} s");
            process::exit(3);
        }
        if let Some(channel) = &mut self.channel {
            let offered = Instant::now();
            channel.write_all(&[0]).expect("upnotch has gone");
            channel.read_exact(&mut [0]).expect("upnotch has gone");
            self.waited += offered.elapsed().as_secs_f64();
        }
    }
}

fn peak_mem_mb() -> f64 {
    extern "C" {
        fn getrusage(who: i32, usage: *mut [std::ffi::c_long; 32]) -> i32;
    }
    let mut usage = [0; 32];
    // SAFETY: the array is larger than `struct rusage`, in which `ru_maxrss` follows two `timeval`s.
    unsafe { getrusage(0, &mut usage) };
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    (usage[4] * unit) as f64 / 1_048_576.0
}

fn main() {
    checks::explain_crashes();
    checks::without_panic(check_and_time);
}

fn check_and_time() {
    let seed = env::var("UPNOTCH_SEED").ok().and_then(|n| n.parse().ok());
    let (random, mut turns) = (&mut Random(seed.unwrap_or(0)), Turns::new());

    checks::in_a_copy(|| checks::check_every_pairing(random));
    checks::in_a_copy(|| checks::check_fallback(random));

    let timed = pairings(inputs::SHAPES, inputs::DISTRIBUTIONS);
    let mut samples = vec![Vec::new(); timed.len()];
    for _ in 0..ROUNDS {
        for (&pairing, times) in timed.iter().zip(&mut samples) {
            turns.offer();
            times.extend((0..BATCHES).map(|_| batch(random, pairing, inputs::calls(pairing.0))));
        }
    }

    let (mut logarithms, mut worst) = (0.0, 0.0_f64);
    for ((shape, distribution), times) in timed.iter().zip(&mut samples) {
        times.sort_by(f64::total_cmp);
        let median = times[times.len() / 2];
        println!("pairing {shape:?} {distribution:?}: {median:.3} ns");
        logarithms += median.ln();
        worst = worst.max(median);
    }
    let geomean = (logarithms / timed.len() as f64).exp();
    println!("correctness:         pass");
    println!("geomean_ns_per_call: {geomean:.4}");
    println!("worst_ns_per_call:   {worst:.4}");
    println!("peak_mem_mb:         {:.2}", peak_mem_mb());
    println!("total_seconds:       {:.3}", turns.seconds());
}
