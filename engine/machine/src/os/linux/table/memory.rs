//! The rows of the system calls that map memory.

use syscalls::riscv64::Sysno;

use super::{Syscall, ignored, returns};
use crate::os::linux::mappings;

/// Gives a call's row, if it is one of these. In each row, `p` is the kernel.
#[rustfmt::skip]
pub(super) fn row(call: Sysno) -> Option<Syscall> {
    use Sysno::*;
    Some(match call {
        brk => returns(1, |p, cx, [wanted, ..]| Ok(p.mappings.move_break(cx, wanted))),
        mmap => returns(4, |p, cx, arguments| p.mappings.map(cx, &mut p.files, arguments)),
        munmap => returns(2, |p, cx, [start, size, ..]| p.mappings.unmap(cx, start, size)),
        mremap => returns(4, |p, cx, arguments| p.mappings.remap(cx, arguments)),
        mprotect => returns(3, |p, cx, [start, size, to, ..]| p.mappings.protect(cx, start, size, to)),
        madvise => returns(3, |p, cx, [start, size, advice, ..]| p.mappings.advise(cx, start, size, advice)),
        msync => returns(3, |p, cx, [start, size, flags, ..]| p.mappings.synchronize(cx, start, size, flags)),
        mincore => returns(3, |_, cx, [start, size, vector, ..]| mappings::report_residence(cx, start, size, vector)),
        mlock | munlock => returns(2, |_, cx, [start, size, ..]| mappings::lock(cx, start, size, 0)),
        mlock2 => returns(3, |_, cx, [start, size, flags, ..]| mappings::lock(cx, start, size, flags)),
        mlockall => returns(1, |_, _, [flags, ..]| mappings::lock_all(flags)),
        // Nothing is cached, reordered or paged out.
        riscv_flush_icache | membarrier | munlockall => ignored(0),
        _ => return None,
    })
}
