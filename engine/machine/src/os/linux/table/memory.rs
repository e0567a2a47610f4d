//! The rows of the system calls that map memory.

use syscalls::riscv64::Sysno;

use super::{Syscall, ignored, returns};
use crate::os::linux::mappings;

/// Gives a call's row, if it is one of these. In each row, `p` is the process.
#[rustfmt::skip]
pub(super) fn row(call: Sysno) -> Option<Syscall> {
    use Sysno::*;
    Some(match call {
        brk => returns(1, |p, cx, [wanted, ..]| Ok(p.mappings.move_break(cx, wanted))),
        mmap => returns(4, |p, cx, arguments| p.mappings.map(cx, &mut p.files, arguments)),
        munmap => returns(2, |p, cx, [start, size, ..]| p.mappings.unmap(cx, &mut p.files, start, size)),
        mprotect => returns(3, |p, cx, [start, size, to, ..]| mappings::protect(cx, &p.files, start, size, to)),
        madvise => returns(3, |p, cx, [start, size, advice, ..]| p.mappings.advise(cx, start, size, advice)),
        mremap => returns(4, |_, cx, [start, size, ..]| mappings::refuse_remap(cx, start, size)),
        // Nothing is cached, reordered or paged out.
        riscv_flush_icache | membarrier | msync | mlock | munlock => ignored(0),
        _ => return None,
    })
}
