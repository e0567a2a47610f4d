//! Which arguments of a system call decide what it does, for observers.

use syscalls::riscv64::Sysno;

use crate::Xlen;
use crate::observe::Arguments;

/// Arguments that only some uses of a call read are left out, since a C library passes whatever its registers hold.
pub(crate) fn deciding_arguments(xlen: Xlen, number: u64) -> Arguments {
    use Sysno::*;
    let Some(call) = super::named(xlen, number) else { return Arguments::System(0) };
    Arguments::System(match call {
        exit | exit_group => return Arguments::ExitCode { register: 0 },
        brk | chdir | close | dup | fsync | nanosleep => 1,
        clock_gettime | fcntl | fstat | ftruncate | futex | getcwd | ioctl | kill | munmap | tkill => 2,
        clock_nanosleep | dup3 | getrandom | lseek | madvise | mprotect | openat | tgkill | unlinkat => 3,
        getdents64 | read | readv | write | writev => 3,
        mmap | mremap | newfstatat | pread64 | pwrite64 | readlinkat => 4,
        _ => 0,
    })
}
