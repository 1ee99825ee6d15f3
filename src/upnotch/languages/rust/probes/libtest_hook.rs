//! This takes the place of the compiler's crate `test` in a program with `#[bench]` functions, and lists or times them.
//! The real `Bencher` chooses its own number of iterations, and samples for up to three seconds.
//!
//! bench_rustc.sh compiles it. The names defined here are those that `#[test]`, `#[bench]` and the generated `main`
//! expand to. Everything else is the real crate's.
#![feature(test)]
#![allow(dead_code)]

extern crate test as real;

pub use real::*;
use std::time::Instant;

pub mod bench {
    pub use super::{black_box, Bencher};
}

pub mod test {
    pub use super::Bencher;
}

pub struct Bencher {
    pub bytes: u64,
    calls: u64,
    // This has when the last loop began, and its nanoseconds.
    timed: Option<(Instant, u128)>,
}

impl Bencher {
    pub fn iter<T, F: FnMut() -> T>(&mut self, mut inner: F) {
        // One call warms it up.
        for calls in [1, self.calls] {
            self.timed = Some(time(&mut inner, calls));
        }
    }
}

#[inline(never)]
fn time<T, F: FnMut() -> T>(inner: &mut F, calls: u64) -> (Instant, u128) {
    let started = Instant::now();
    for _ in 0..calls {
        black_box(inner());
    }
    (started, started.elapsed().as_nanos())
}

pub enum TestFn {
    StaticTestFn(fn() -> Result<(), String>),
    StaticBenchFn(fn(&mut Bencher) -> Result<(), String>),
}
pub use TestFn::{StaticBenchFn, StaticTestFn};

pub struct TestDescAndFn {
    pub desc: TestDesc,
    pub testfn: TestFn,
}

pub fn test_main_static(tests: &[&TestDescAndFn]) {
    // The request is `0` to list the benchmarks, or `CALLS NAME` to time one.
    let request = std::env::var("UPNOTCH_BENCH").unwrap();
    let (calls, wanted_name) = request.split_once(' ').unwrap_or((&request, ""));
    let calls: u64 = calls.parse().unwrap();
    for test in tests.iter().filter(|test| !test.desc.ignore) {
        let StaticBenchFn(function) = test.testfn else { continue };
        let name = test.desc.name.as_slice();
        if calls == 0 {
            println!("\nupnotch found {name}");
        } else if name == wanted_name {
            let mut bencher = Bencher { bytes: 0, calls, timed: None };
            function(&mut bencher).unwrap();
            let (started, total_ns) = bencher.timed.expect("the benchmark never calls `iter`");
            println!("\nupnotch timed {calls} calls in {} ns: {total_ns} ns.", started.elapsed().as_nanos());
        }
    }
}
