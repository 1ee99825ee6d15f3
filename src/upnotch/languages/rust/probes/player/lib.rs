//! Plays and times cases for upnotch's oracle. `oracle/compiled/__init__.py` has the protocol.
//!
//! This crate knows nothing of the project, so it is compiled once. The generated harness gives it the functions.

mod case;
mod failure;
mod json;
mod timing;

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::time::Instant;

pub use case::{call, Arguments, Call, Find, Kept, Prepare, Slot};
use case::Play;
pub use failure::{caught, unbuilt};
pub use json::Json;

/// This timer counts the CPU time of the process, and its signal ends the process.
const ITIMER_PROF: i32 = 2;
/// A suspect is played up to this often, to show an answer that depends on the order of a hash table.
const RECHECKS: usize = 200;
const RECHECK_SECONDS: f64 = 0.05;

extern "C" {
    fn setitimer(timer: i32, new: &[std::os::raw::c_long; 4], old: *mut u8) -> i32;
    fn _exit(code: i32) -> !;
}

pub fn main(find: Find) -> ! {
    let path = std::env::args().nth(1).unwrap();
    let request: &'static Json = Box::leak(Box::new(Json::parse(&fs::read(&path).unwrap())));
    let _ = fs::remove_file(path);
    failure::watch_panics(move |broken_rule| {
        let answer = Json::map(vec![("outcomes", Json::List(vec![])), ("undefined", Json::text(broken_rule))]);
        write_line(request, answer.to_string());
    });
    match request.get("mode").as_str() {
        "time" => timing::serve(find, request.get("jobs").items()),
        _ => answer(find, request),
    }
    // An ordinary exit would have a traced program write its counters into the checkout.
    unsafe { _exit(0) }
}

fn answer(find: Find, request: &'static Json) {
    let started = Instant::now();
    let cases = request.get("cases").items();
    for (place, case) in cases.iter().enumerate() {
        if started.elapsed().as_secs_f64() > request.get("budget").number() {
            return;
        }
        let limit = case.get("limit").number();
        unsafe { setitimer(ITIMER_PROF, &[0, 0, limit as _, (limit.fract() * 1e6) as _], std::ptr::null_mut()) };
        let steps = case.get("steps").items();
        let line = if request.get("costs").is_true() {
            with_costs(find, steps, case.get("repeats").number() as usize).to_string()
        } else {
            let is_rechecked = request.get("recheck").is_true() && place + 1 == cases.len();
            first_odd_answer(find, steps, if is_rechecked { RECHECKS } else { 0 })
        };
        write_line(request, line);
    }
}

fn write_line(request: &Json, line: String) {
    if let Ok(mut out) = OpenOptions::new().create(true).append(true).open(request.get("out").as_str()) {
        let _ = out.write_all((line + "\n").as_bytes());
    }
}

/// Return the case's answer, or else the first one of the rechecks that differs from it.
fn first_odd_answer(find: Find, steps: &'static [Json], rechecks: usize) -> String {
    let started = Instant::now();
    let play = || Json::map(vec![("outcomes", Play::outcomes_in_turn(find, steps))]).to_string();
    let first = play();
    let in_time = (0..rechecks).take_while(|_| started.elapsed().as_secs_f64() < RECHECK_SECONDS);
    let odd = in_time.map(|_| play()).find(|again| *again != first);
    odd.unwrap_or(first)
}

fn with_costs(find: Find, steps: &'static [Json], repeats: usize) -> Json {
    let started = Instant::now();
    counters().fill(0);
    let mut play = Play::ready(find, steps);
    for _ in 0..repeats {
        play.run();
        play.renew();
    }
    // In a benchmark only the timed steps count, so that a repeated one can be held against its first run.
    if steps.iter().any(|step| step.get("timed").is_true()) {
        counters().fill(0);
    }
    let running = Instant::now();
    play.run();
    let ns = running.elapsed().as_nanos();
    let counts = counters().to_vec();
    let viewing = Instant::now();
    let mut fields = vec![("outcomes", play.outcomes())];
    fields.push(("view_ns", Json::int(viewing.elapsed().as_nanos())));
    fields.push(("whole_ns", Json::int(started.elapsed().as_nanos())));
    fields.push(("ns", Json::int(ns)));
    if !counts.is_empty() {
        let entered = (0..counts.len()).filter(|&block| counts[block] > 0);
        fields.push(("lines", Json::List(entered.map(Json::int).collect())));
        fields.push(("work", Json::int(counts.iter().sum::<u64>())));
    }
    Json::map(fields)
}

/// Return the counters that `-C instrument-coverage` has put into the project's code.
#[cfg(feature = "traced")]
fn counters() -> &'static mut [u64] {
    extern "C" {
        fn __llvm_profile_begin_counters() -> *mut u64;
        fn __llvm_profile_end_counters() -> *mut u64;
    }
    unsafe {
        let (first, end) = (__llvm_profile_begin_counters(), __llvm_profile_end_counters());
        std::slice::from_raw_parts_mut(first, end.offset_from(first) as usize)
    }
}

#[cfg(not(feature = "traced"))]
fn counters() -> &'static mut [u64] {
    &mut []
}
