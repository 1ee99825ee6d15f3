//! Checks the kernel's answers, that it stays inside its inputs, and that it works on an old CPU.

use crate::guard_pages::{self, Guard};
use crate::inputs::{self, Input};
use crate::reference::{self, Output};
use crate::{pairings, Pairing, Random};
use std::sync::Mutex;
use std::{panic, process};

const WRONG_ANSWER: i32 = 2;
const CRASHED: i32 = 101;
const SIGSEGV: i32 = 11;
/// macOS sends this for a guard page.
const SIGBUS: i32 = if cfg!(target_os = "linux") { 7 } else { 10 };

/// What is being run, for the message of a failure.
static PAIRING: Mutex<Option<Pairing>> = Mutex::new(None);
static CPU: Mutex<&str> = Mutex::new("");
static LAST_PANIC: Mutex<String> = Mutex::new(String::new());

/// From here on, a crash says what was being run.
pub fn explain_crashes() {
    extern "C" {
        fn signal(number: i32, handler: usize) -> usize;
    }
    extern "C" fn on_fault(_: i32) {
        crash("the kernel read or wrote outside its inputs");
    }
    for number in [SIGSEGV, SIGBUS] {
        // SAFETY: the handler never returns.
        unsafe { signal(number, on_fault as *const () as usize) };
    }
    // Some panics are allowed, and a backtrace would push the message out of the verdict.
    panic::set_hook(Box::new(|info| {
        *LAST_PANIC.lock().unwrap() = info.to_string()
    }));
}

fn place() -> String {
    let cpu = CPU.lock().unwrap();
    match *PAIRING.lock().unwrap() {
        Some((shape, distribution)) => {
            format!("shape {shape:?}, distribution {distribution:?}{cpu}")
        }
        None => "an unknown input".to_string(),
    }
}

pub fn crash(why: &str) -> ! {
    eprintln!("error: {why}\nat {}", place());
    process::exit(CRASHED);
}

/// Runs the work, and ends the process if it panics.
pub fn without_panic<T>(work: impl FnOnce() -> T) -> T {
    let result = panic::catch_unwind(panic::AssertUnwindSafe(work));
    result.unwrap_or_else(|_| crash(&LAST_PANIC.lock().unwrap()))
}

pub fn announce(pairing: Pairing) {
    *PAIRING.lock().unwrap() = Some(pairing);
}

pub fn compare(expected: &Output, actual: &Output) {
    if !reference::agrees(expected, actual) {
        println!(
            "{}\nreference: {expected:?}\nkernel:    {actual:?}",
            place()
        );
        println!("tolerance: {}\ncorrectness: fail", reference::TOLERANCE);
        process::exit(WRONG_ANSWER);
    }
}

/// Asks `reference::is_valid`. If the reference has no such function, every input is valid.
#[allow(dead_code, unused_imports)]
fn has_an_answer(input: &Input) -> bool {
    fn is_valid(_: &Input) -> bool {
        true
    }
    {
        use crate::reference::*;
        is_valid(input)
    }
}

/// Runs the kernel through `call` on one new input, whose memory touches a guard page.
fn check(random: &mut Random, pairing: Pairing, guard: Guard, call: fn(&Input) -> Output) {
    announce(pairing);
    let input = guard_pages::with(guard, || inputs::generate(random, pairing.0, pairing.1));
    if has_an_answer(&input) {
        // From before the kernel has had the input, which `unsafe` code could change.
        let expected = reference::expected(&input);
        compare(&expected, &call(&input));
    } else {
        let _ = panic::catch_unwind(panic::AssertUnwindSafe(|| call(&input)));
    }
}

pub fn check_every_pairing(random: &mut Random) {
    let shapes = [&inputs::edge_shapes(random), inputs::SHAPES].concat();
    let distributions = [inputs::DISTRIBUTIONS, inputs::EDGE_DISTRIBUTIONS].concat();
    for pairing in pairings(&shapes, &distributions) {
        for guard in [Guard::Nowhere, Guard::After, Guard::Before] {
            check(random, pairing, guard, reference::actual);
        }
    }
}

/// Runs the work in a copy of this process, so that what the kernel learns of the CPU stays there.
pub fn in_a_copy(work: impl FnOnce()) {
    extern "C" {
        fn fork() -> i32;
        fn waitpid(child: i32, status: &mut i32, options: i32) -> i32;
    }
    // SAFETY: there is only one thread yet.
    let child = unsafe { fork() };
    if child == 0 {
        work();
        process::exit(0);
    }
    let mut status = -1;
    // SAFETY: it writes only to `status`.
    unsafe { waitpid(child, &mut status, 0) };
    match (status & 0x7f, status >> 8) {
        (0, 0) => {}
        (0, code) => process::exit(code),
        (signal, _) => crash(&format!("the checks ended with signal {signal}")),
    }
}

/// Checks the kernel as on an old CPU. The process may not have called the kernel before.
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
pub fn check_fallback(random: &mut Random) {
    use crate::old_cpu;
    /// Besides the timed shapes, so many others are watched in each run.
    const WATCHED_EDGE_SHAPES: usize = 4;
    if let Err(why) = old_cpu::begin() {
        println!("fallback: unchecked, as {why}");
        return;
    }
    *CPU.lock().unwrap() = ", on a CPU with nothing newer than SSE2";
    let mut shapes = inputs::SHAPES.to_vec();
    let mut edges = inputs::edge_shapes(random);
    for _ in 0..WATCHED_EDGE_SHAPES.min(edges.len()) {
        shapes.push(edges.swap_remove(random.below(edges.len())));
    }
    for shape in shapes {
        let distribution = inputs::DISTRIBUTIONS[random.below(inputs::DISTRIBUTIONS.len())];
        let call = |input: &Input| old_cpu::watched(|| reference::actual(input));
        check(random, (shape, distribution), Guard::Nowhere, call);
    }
    check_every_pairing(random);
    println!("fallback: pass");
}

#[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
pub fn check_fallback(_: &mut Random) {
    println!("fallback: unchecked, as only x86-64 Linux can be made to hide its CPU's features");
}
