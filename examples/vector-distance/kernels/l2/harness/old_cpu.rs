//! Makes this process see an x86-64 CPU that has nothing newer than SSE2, so that a kernel takes its fallback.
//!
//! While code is *watched*, the CPU traps before each instruction. The handler answers `cpuid` as the old CPU would,
//! and ends the process at an instruction that the old CPU lacks.

use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

/// A trap takes microseconds, so only the start of a call is watched.
const MOST_STEPS: usize = 600;
const SIGTRAP: i32 = 5;
const TRAP_FLAG: u64 = 0x100;
/// This is what `cpuid` gives in `edx` for its first leaf: the features up to SSE2.
const OLD_FEATURES: u64 = 0x078b_fbff;

/// The start of Linux's `ucontext_t`.
#[repr(C)]
struct Context {
    _before: [u64; 16],
    rbx: u64,
    rdx: u64,
    rax: u64,
    rcx: u64,
    _rsp: u64,
    rip: u64,
    flags: u64,
}

extern "C" {
    fn signal(number: i32, handler: usize) -> usize;
    fn raise(number: i32) -> i32;
    // The linker puts these around the program's own code.
    static __executable_start: u8;
    static etext: u8;
}

static STEPS_LEFT: AtomicUsize = AtomicUsize::new(0);

/// From here on, `is_x86_feature_detected!` finds nothing new. The error says why that cannot be done.
pub fn begin() -> Result<(), &'static str> {
    if cfg!(target_feature = "sse3") {
        return Err("the build's flags ask for a newer CPU");
    }
    if cfg!(all(target_feature = "crt-static", target_env = "gnu")) {
        return Err("a static glibc cannot be told from the kernel");
    }
    // SAFETY: on x86-64, Linux passes the context to every handler.
    unsafe { signal(SIGTRAP, on_trap as *const () as usize) };
    // The standard library asks the CPU once for each of these, and remembers the answer.
    watched(|| black_box(1.0_f32).mul_add(1.0, black_box(1.0)));
    watched(|| black_box(1.0_f64).mul_add(1.0, black_box(1.0)));
    match watched(|| is_x86_feature_detected!("sse3")) {
        true => Err("this machine cannot step through instructions"),
        false => Ok(()),
    }
}

pub fn watched<T>(work: impl FnOnce() -> T) -> T {
    STEPS_LEFT.store(MOST_STEPS, SeqCst);
    // SAFETY: `begin` has set the handler, which starts the stepping.
    unsafe { raise(SIGTRAP) };
    let result = black_box(black_box(work)());
    STEPS_LEFT.store(0, SeqCst);
    result
}

unsafe extern "C" fn on_trap(_: i32, _: usize, context: &mut Context) {
    let code = context.rip as *const u8;
    // The bytes are read one at a time, since the page after the instruction may not be there.
    let byte = |index: usize| *code.add(index);
    let is_system_call = byte(0) == 0x0f && byte(1) == 0x05;
    let steps_left = STEPS_LEFT.load(SeqCst);
    // A system call may block this signal, or start a thread.
    if steps_left == 0 || is_system_call {
        context.flags &= !TRAP_FLAG;
        return;
    }
    STEPS_LEFT.store(steps_left - 1, SeqCst);
    context.flags |= TRAP_FLAG;
    // The C library has chosen its code for the real CPU before `main`.
    let own_code = &__executable_start as *const u8..&etext as *const u8;
    if byte(0) == 0x0f && byte(1) == 0xa2 {
        let leaf = context.rax as u32;
        context.rax = u64::from(leaf == 0);
        context.rdx = if leaf == 1 { OLD_FEATURES } else { 0 };
        (context.rbx, context.rcx) = (0, 0);
        context.rip += 2;
    } else if own_code.contains(&code) && is_newer_than_sse2(byte) {
        crate::checks::crash(
            "the kernel ran an instruction that this CPU lacks. \
             Ask `is_x86_feature_detected!` first, and keep a portable fallback",
        );
    }
}

fn is_newer_than_sse2(byte: impl Fn(usize) -> u8) -> bool {
    let is_prefix = |value| matches!(value, 0x26 | 0x2e | 0x36 | 0x3e | 0x40..=0x4f | 0x64..=0x67 | 0xf0 | 0xf2 | 0xf3);
    let prefixes = (0..).take_while(|&index| is_prefix(byte(index))).count();
    let has = |prefix| (0..prefixes).any(|index| byte(index) == prefix);
    match byte(prefixes) {
        // AVX, FMA, BMI and AVX-512.
        0xc4 | 0xc5 | 0x62 => true,
        0x0f => match byte(prefixes + 1) {
            // SSSE3, SSE4, AES, SHA and the like.
            0x38 | 0x3a => true,
            // `popcnt` and `lzcnt`.
            0xb8 | 0xbd => has(0xf3),
            // SSE3.
            0x7c | 0x7d | 0xd0 | 0xf0 => true,
            0x12 | 0x16 => has(0xf2) || has(0xf3),
            _ => false,
        },
        _ => false,
    }
}
