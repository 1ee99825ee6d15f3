//! Counts the calls of each function that LLVM's coverage pass has marked, and prints the counts when the program ends.
//!
//! bench_rustc.sh links this in last, so it may use nothing of Rust's libraries, and of C's only what is shared.
#![no_std]

extern "C" {
    fn dprintf(descriptor: i32, format: *const u8, ...) -> i32;
    fn getenv(name: *const u8) -> *const u8;
    static __executable_start: u8;
}

/// Each function has a counter, and at the same index an entry with its address.
static mut COUNTERS: *const u32 = core::ptr::null();
static mut COUNTERS_END: *const u32 = core::ptr::null();
static mut ENTRIES: *const Entry = core::ptr::null();

#[repr(C)]
pub struct Entry {
    address: usize,
    _flags: usize,
}

#[no_mangle]
pub unsafe extern "C" fn __sanitizer_cov_trace_pc_guard_init(start: *const u32, end: *const u32) {
    (COUNTERS, COUNTERS_END) = (start, end);
}

#[no_mangle]
pub unsafe extern "C" fn __sanitizer_cov_pcs_init(start: *const Entry, _end: *const Entry) {
    ENTRIES = start;
}

#[no_mangle]
pub unsafe extern "C" fn __sanitizer_cov_trace_pc_guard(counter: *mut u32) {
    *counter = (*counter).wrapping_add(1);
}

#[used]
#[link_section = ".fini_array"]
static AT_EXIT: unsafe extern "C" fn() = print_counts;

unsafe extern "C" fn print_counts() {
    // A build script is linked with this too.
    if getenv(b"UPNOTCH_BENCH\0".as_ptr()).is_null() {
        return;
    }
    let (mut counter, mut entry) = (COUNTERS, ENTRIES);
    while counter != COUNTERS_END {
        if *counter != 0 {
            let offset = (*entry).address.wrapping_sub(&__executable_start as *const u8 as usize);
            dprintf(1, b"upnotch entered %zx %u\n\0".as_ptr(), offset, *counter);
        }
        (counter, entry) = (counter.add(1), entry.add(1));
    }
}
