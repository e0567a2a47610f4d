//! The rows of the system calls on files.

use syscalls::riscv64::Sysno;

use super::{Syscall, ignored, returns, wide};
use crate::base::Xlen;
use crate::os::host::errno::{ENOSYS, ENOTTY};
use crate::os::linux::files::{AT_FDCWD, Buffer, PathAt};
use crate::os::linux::result::fail;
use crate::os::linux::system_info;

/// Gives a call's row, if it is one of these. In each row, `p` is the process.
#[rustfmt::skip]
pub(super) fn row(call: Sysno) -> Option<Syscall> {
    use Sysno::*;
    Some(match call {
        // Open files
        read => returns(3, |p, cx, [fd, address, size, ..]| p.files.read(cx, fd, &[Buffer { address, size }], None)),
        write => returns(3, |p, cx, [fd, address, size, ..]| p.files.write(cx, fd, &[Buffer { address, size }], None)),
        pread64 => returns(4, |p, cx, [fd, address, size, low, high, _]| {
            p.files.read(cx, fd, &[Buffer { address, size }], Some(wide(cx.xlen(), low, high)))
        }),
        pwrite64 => returns(4, |p, cx, [fd, address, size, low, high, _]| {
            p.files.write(cx, fd, &[Buffer { address, size }], Some(wide(cx.xlen(), low, high)))
        }),
        readv => returns(3, |p, cx, [fd, iovec, count, ..]| {
            let buffers = Buffer::read_list(cx, iovec, count)?;
            p.files.read(cx, fd, &buffers, None)
        }),
        writev => returns(3, |p, cx, [fd, iovec, count, ..]| {
            let buffers = Buffer::read_list(cx, iovec, count)?;
            p.files.write(cx, fd, &buffers, None)
        }),
        lseek => returns(3, |p, cx, arguments| match (cx.xlen(), arguments) {
            (Xlen::Rv64, [fd, offset, whence, ..]) => p.files.seek(cx, fd, offset as i64, whence),
            // On RV32 this number is `llseek`, which gives the new position through a pointer.
            (Xlen::Rv32, [fd, high, low, result, whence, _]) => {
                let position = p.files.seek(cx, fd, wide(Xlen::Rv32, low, high) as i64, whence)?;
                cx.write_fields(result, 8, &[position])?;
                Ok(0)
            }
        }),
        close => returns(1, |p, cx, [fd, ..]| p.files.close(cx, fd)),
        dup => returns(1, |p, _, [fd, ..]| p.files.duplicate(fd)),
        dup3 => returns(3, |p, cx, [fd, to, ..]| p.files.duplicate_to(cx, fd, to)),
        fcntl => returns(2, |p, _, [fd, command, argument, ..]| p.files.control(fd, command, argument)),
        ftruncate => returns(2, |p, cx, [fd, low, high, ..]| p.files.truncate(cx, fd, wide(cx.xlen(), low, high))),
        fstat => returns(2, |p, cx, [fd, stat, ..]| p.files.stat(cx, fd)?.write_stat(cx, stat)),
        getdents64 => returns(3, |p, cx, [fd, address, size, ..]| p.files.list(cx, fd, Buffer { address, size })),
        ioctl => returns(2, |_, _, _| fail(ENOTTY)),
        // Every write goes straight to the host, and no other process could hold a lock.
        fsync => ignored(1),
        fdatasync | fadvise64 | flock => ignored(0),

        // Paths
        openat => returns(3, |p, cx, [dir, path, flags, ..]| p.files.open_at(cx, PathAt { dir, path }, flags as u32)),
        mkdirat => returns(0, |p, cx, [dir, path, ..]| p.files.make_folder(cx, PathAt { dir, path })),
        unlinkat => returns(3, |p, cx, [dir, path, flags, ..]| p.files.remove(cx, PathAt { dir, path }, flags as u32)),
        renameat2 => returns(0, |p, cx, [dir, path, new_dir, new_path, flags, _]| {
            p.files.rename(cx, PathAt { dir, path }, PathAt { dir: new_dir, path: new_path }, flags as u32)
        }),
        readlinkat => returns(4, |p, cx, [dir, path, address, size, ..]| {
            p.files.read_link(cx, PathAt { dir, path }, address, size as i32)
        }),
        truncate => returns(0, |p, cx, [path, low, high, ..]| {
            p.files.truncate_at(cx, PathAt { dir: AT_FDCWD, path }, wide(cx.xlen(), low, high))
        }),
        // A file that exists allows every kind of access.
        faccessat => returns(0, |p, cx, [dir, path, ..]| p.files.stat_at(cx, PathAt { dir, path }, 0).map(|_| 0)),
        newfstatat => returns(4, |p, cx, [dir, path, stat, flags, ..]| {
            p.files.stat_at(cx, PathAt { dir, path }, flags)?.write_stat(cx, stat)
        }),
        statx => returns(0, |p, cx, [dir, path, flags, _, stat, _]| {
            p.files.stat_at(cx, PathAt { dir, path }, flags)?.write_statx(cx, stat)
        }),
        getcwd => returns(2, |p, cx, [address, size, ..]| p.files.working_directory(cx, Buffer { address, size })),
        chdir => returns(1, |p, cx, [path, ..]| p.files.change_directory(cx, PathAt { dir: AT_FDCWD, path })),
        // Files have no owners, permissions or times.
        fchmod | fchmodat | fchown | fchownat | utimensat => ignored(0),
        sched_getaffinity => returns(0, |p, cx, [id, size, mask, ..]| p.processors.affinity(cx, id, size, mask)),
        sched_setaffinity => returns(0, |p, cx, [id, size, mask, ..]| p.processors.set_affinity(cx, id, size, mask)),
        getcpu => returns(0, |p, cx, [processor, node, ..]| p.processors.current(cx, processor, node)),
        getrandom => returns(3, |p, cx, [address, size, ..]| p.files.read_random(cx, Buffer { address, size })),
        uname => returns(0, |_, cx, [address, ..]| system_info::names(cx, address)),
        sysinfo => returns(0, |_, cx, [address, ..]| system_info::statistics(cx, address)),
        riscv_hwprobe | faccessat2 | sendfile | copy_file_range => returns(0, |_, _, _| fail(ENOSYS)),
        umask => returns(0, |_, _, _| Ok(0o022)),
        _ => return None,
    })
}
