//! Ends kscript with a plain error when the host refuses it memory. Rust's own answer is to abort.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;

struct Checked;

#[global_allocator]
static ALLOCATOR: Checked = Checked;

/// Neither the message nor the exit allocates.
#[cold]
fn give_up(size: usize) -> ! {
    _ = writeln!(
        std::io::stderr(),
        "error: out of memory: the host, or a limit set for kscript, has refused {size} more bytes"
    );
    signal_hook::low_level::exit(2)
}

#[inline]
fn checked(block: *mut u8, size: usize) -> *mut u8 {
    if block.is_null() { give_up(size) } else { block }
}

// SAFETY: every call goes to the system's allocator as it came, and so has what that needs.
unsafe impl GlobalAlloc for Checked {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        checked(unsafe { System.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        checked(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        checked(unsafe { System.realloc(block, layout, size) }, size)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}
