//! Ends kscript with a plain error when the host refuses it memory. Rust's own answer is to abort.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;

/// Passes every call to the system's allocator, and ends the process if that fails.
struct Checked;

#[global_allocator]
static ALLOCATOR: Checked = Checked;

/// Reports a refusal of `size` bytes, and exits. Neither the message nor the exit allocates.
#[cold]
fn give_up(size: usize) -> ! {
    _ = writeln!(
        std::io::stderr(),
        "error: out of memory: the host, or a limit set for kscript, has refused {size} more bytes"
    );
    signal_hook::low_level::exit(kscript_runner::OUT_OF_MEMORY)
}

/// Gives a block back, unless it is null.
#[inline]
fn checked(block: *mut u8, size: usize) -> *mut u8 {
    if block.is_null() { give_up(size) } else { block }
}

// SAFETY: every call goes to the system's allocator unchanged, and every block that is returned comes from there.
unsafe impl GlobalAlloc for Checked {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller has met this method's contract, which is the same as that of `System`'s.
        checked(unsafe { System.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller has met this method's contract, which is the same as that of `System`'s.
        checked(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller has met this method's contract, which is the same as that of `System`'s.
        checked(unsafe { System.realloc(block, layout, size) }, size)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller has met this method's contract, which is the same as that of `System`'s.
        unsafe { System.dealloc(block, layout) }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_zeroed_block_keeps_its_bytes_as_it_grows() {
        let mut bytes = vec![0u8; 100];
        bytes[99] = 7;
        bytes.resize(1 << 20, 1);
        assert_eq!((bytes[0], bytes[99], bytes[100]), (0, 7, 1));
    }
}
