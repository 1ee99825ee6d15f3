//! An allocator that can put memory against a page which may not be touched, so that a stray read crashes at once.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering::Relaxed};

/// Guarded memory comes from so many slots of one reserved range. What does not fit is allocated as usual.
const SLOTS: usize = 256;
const SLOT_BYTES: usize = 64 << 20;
/// Each slot starts with a guard of this size, which is whole pages on any system.
const GUARD_BYTES: usize = 64 << 10;
/// So many bytes on the unguarded side hold values that would spoil an answer.
const JUNK_BYTES: usize = 256;
const READ_WRITE: i32 = 3;
const PRIVATE_ANONYMOUS: i32 = if cfg!(target_os = "linux") {
    0x22
} else {
    0x1002
};

/// Where an allocation touches its guard page.
#[derive(Clone, Copy, PartialEq)]
pub enum Guard {
    Nowhere,
    Before,
    After,
}

static GUARD: AtomicU8 = AtomicU8::new(Guard::Nowhere as u8);
static RANGE_START: AtomicUsize = AtomicUsize::new(0);
static OPENED_SLOTS: AtomicUsize = AtomicUsize::new(0);
#[allow(clippy::declare_interior_mutable_const)]
const FREE: AtomicBool = AtomicBool::new(false);
static IS_TAKEN: [AtomicBool; SLOTS] = [FREE; SLOTS];

extern "C" {
    fn mmap(at: *mut u8, size: usize, access: i32, flags: i32, file: i32, offset: i64) -> isize;
    fn mprotect(at: *mut u8, size: usize, access: i32) -> i32;
}

/// Guards everything that `make` allocates.
pub fn with<T>(guard: Guard, make: impl FnOnce() -> T) -> T {
    if RANGE_START.load(Relaxed) == 0 {
        let size = SLOTS * SLOT_BYTES + GUARD_BYTES;
        // SAFETY: this only reserves new addresses.
        let start = unsafe { mmap(null_mut(), size, 0, PRIVATE_ANONYMOUS, -1, 0) };
        assert!(start != -1, "no addresses are left for the guard pages");
        RANGE_START.store(start as usize, Relaxed);
    }
    GUARD.store(guard as u8, Relaxed);
    let made = make();
    GUARD.store(Guard::Nowhere as u8, Relaxed);
    made
}

unsafe fn allocate_in_slot(layout: Layout, is_guarded_before: bool) -> Option<*mut u8> {
    let room = SLOT_BYTES - GUARD_BYTES;
    if layout.size() + layout.align() + JUNK_BYTES > room || layout.align() > GUARD_BYTES {
        return None;
    }
    let slot = (0..SLOTS).find(|&slot| !IS_TAKEN[slot].swap(true, Relaxed))?;
    let start = (RANGE_START.load(Relaxed) + slot * SLOT_BYTES + GUARD_BYTES) as *mut u8;
    if OPENED_SLOTS.fetch_max(slot + 1, Relaxed) <= slot && mprotect(start, room, READ_WRITE) != 0 {
        std::process::abort();
    }
    // The junk differs from slot to slot, or that of two vectors would cancel out.
    let junk = 0x41 + (slot % 8) as u8;
    if is_guarded_before {
        start.add(layout.size()).write_bytes(junk, JUNK_BYTES);
        return Some(start);
    }
    let memory = start.add(room - layout.pad_to_align().size());
    memory.sub(JUNK_BYTES).write_bytes(junk, JUNK_BYTES);
    Some(memory)
}

fn slot_of(memory: *mut u8) -> Option<usize> {
    let start = RANGE_START.load(Relaxed);
    let slot = (memory as usize).checked_sub(start)? / SLOT_BYTES;
    (start != 0 && slot < SLOTS).then_some(slot)
}

fn is_guarding() -> bool {
    GUARD.load(Relaxed) != Guard::Nowhere as u8
}

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: a slot has one owner at a time, and all other memory is the system allocator's.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !is_guarding() {
            return System.alloc(layout);
        }
        let is_guarded_before = GUARD.load(Relaxed) == Guard::Before as u8;
        allocate_in_slot(layout, is_guarded_before).unwrap_or_else(|| System.alloc(layout))
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        match slot_of(memory) {
            Some(slot) => IS_TAKEN[slot].store(false, Relaxed),
            None => System.dealloc(memory, layout),
        }
    }

    // These two keep the system's faster ways, so that a kernel which allocates is timed as it will run.
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if !is_guarding() {
            return System.alloc_zeroed(layout);
        }
        let memory = self.alloc(layout);
        if !memory.is_null() {
            memory.write_bytes(0, layout.size());
        }
        memory
    }

    unsafe fn realloc(&self, old: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if !is_guarding() && slot_of(old).is_none() {
            return System.realloc(old, layout, size);
        }
        let new = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
        if !new.is_null() {
            new.copy_from_nonoverlapping(old, size.min(layout.size()));
            self.dealloc(old, layout);
        }
        new
    }
}
