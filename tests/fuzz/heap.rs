//! A global allocator that counts what each thread has allocated, so that a case's use of memory can be limited.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

thread_local! {
    /// The bytes that this thread holds now, and the most that it has held.
    static HELD: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

fn count(change: isize) {
    let (now, most) = HELD.get();
    HELD.set((now.saturating_add(change), most.max(now.saturating_add(change))));
}

// SAFETY: Every call is passed unchanged to the system's allocator, which keeps this trait's contract.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: The caller keeps this method's contract, which is the same as that of `System`'s method.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: The caller keeps this method's contract, which is the same as that of `System`'s method.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: The caller keeps this method's contract, which is the same as that of `System`'s method.
        unsafe { System.dealloc(block, layout) }
    }
}

/// Returns the result of `work`, and the most bytes that this thread held during it beyond what it held before.
pub fn peak<T>(work: impl FnOnce() -> T) -> (T, isize) {
    HELD.set((0, 0));
    let result = work();
    let (_, most) = HELD.get();
    (result, most)
}
