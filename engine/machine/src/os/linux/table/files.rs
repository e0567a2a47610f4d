//! The rows of the system calls on files, and of those that describe the system and its processors.

use syscalls::riscv64::Sysno;

use super::{Syscall, reports, returns, wide};
use crate::base::Xlen;
use crate::os::context::Context;
use crate::os::host::errno::EINVAL;
use crate::os::linux::Kernel;
use crate::os::linux::files::calls::polling::Timeout;
use crate::os::linux::files::calls::status::Subject;
use crate::os::linux::files::calls::transfer::{Copying, End, Manner};
use crate::os::linux::files::calls::{control, extent, locking, names, opening, polling, sockets, status, transfer};
use crate::os::linux::files::{AT_FDCWD, Buffer, PathAt};
use crate::os::linux::result::{SysResult, fail};

/// Gives a call's row, if it is one of these. In each row, `p` is the kernel.
pub(super) fn row(call: Sysno) -> Option<Syscall> {
    [transfer_row, descriptor_row, path_row, waiting_row, socket_row, system_row].into_iter().find_map(|row| row(call))
}

/// Reads a file. One that describes a process first gets its text from the other parts of the kernel.
fn read_file(p: &mut Kernel, cx: &mut Context, fd: u64, buffers: &[Buffer], manner: Manner) -> SysResult<u64> {
    reports::refresh(p, cx, fd, manner.offset)?;
    transfer::read(&mut p.files, cx, fd, buffers, manner)
}

fn copy(
    p: &mut Kernel,
    cx: &mut Context,
    how: Copying,
    [from, from_offset, to, to_offset, size]: [u64; 5],
) -> SysResult<u64> {
    reports::refresh(p, cx, from, None)?;
    let (from, to) = (End { fd: from, offset_address: from_offset }, End { fd: to, offset_address: to_offset });
    transfer::copy(&mut p.files, cx, how, from, to, size)
}

#[rustfmt::skip]
fn transfer_row(call: Sysno) -> Option<Syscall> {
    use Sysno::*;
    Some(match call {
        read => returns(3, |p, cx, [fd, address, size, ..]| {
            read_file(p, cx, fd, &[Buffer { address, size }], Manner::default())
        }),
        pread64 => returns(4, |p, cx, [fd, address, size, low, high, _]| {
            read_file(p, cx, fd, &[Buffer { address, size }], Manner::at(wide(cx.xlen(), low, high)))
        }),
        readv => returns(3, |p, cx, [fd, iovec, count, ..]| {
            let buffers = Buffer::read_list(cx, iovec, count)?;
            read_file(p, cx, fd, &buffers, Manner::default())
        }),
        preadv => returns(4, |p, cx, [fd, iovec, count, low, high, _]| {
            let buffers = Buffer::read_list(cx, iovec, count)?;
            read_file(p, cx, fd, &buffers, Manner::at(wide(cx.xlen(), low, high)))
        }),
        preadv2 => returns(4, |p, cx, [fd, iovec, count, low, high, flags]| {
            let manner = Manner::of_flags(cx, wide(cx.xlen(), low, high), flags as u32)?;
            let buffers = Buffer::read_list(cx, iovec, count)?;
            read_file(p, cx, fd, &buffers, manner)
        }),
        write => returns(3, |p, cx, [fd, address, size, ..]| match transfer::writable_report(&p.files, cx, fd) {
            Some(report) => reports::rename_thread(p, cx, report, Buffer { address, size }),
            None => transfer::write(&mut p.files, cx, fd, &[Buffer { address, size }], Manner::default()),
        }),
        pwrite64 => returns(4, |p, cx, [fd, address, size, low, high, _]| {
            transfer::write(&mut p.files, cx, fd, &[Buffer { address, size }], Manner::at(wide(cx.xlen(), low, high)))
        }),
        writev => returns(3, |p, cx, [fd, iovec, count, ..]| {
            let buffers = Buffer::read_list(cx, iovec, count)?;
            transfer::write(&mut p.files, cx, fd, &buffers, Manner::default())
        }),
        pwritev => returns(4, |p, cx, [fd, iovec, count, low, high, _]| {
            let buffers = Buffer::read_list(cx, iovec, count)?;
            transfer::write(&mut p.files, cx, fd, &buffers, Manner::at(wide(cx.xlen(), low, high)))
        }),
        pwritev2 => returns(4, |p, cx, [fd, iovec, count, low, high, flags]| {
            let manner = Manner::of_flags(cx, wide(cx.xlen(), low, high), flags as u32)?;
            let buffers = Buffer::read_list(cx, iovec, count)?;
            transfer::write(&mut p.files, cx, fd, &buffers, manner)
        }),
        sendfile => returns(4, |p, cx, [to, from, offset, size, ..]| {
            copy(p, cx, Copying::Send, [from, offset, to, 0, size])
        }),
        copy_file_range => returns(6, |p, cx, [ends @ .., flags]| {
            if flags as u32 == 0 { copy(p, cx, Copying::Range, ends) } else { fail(EINVAL) }
        }),
        // Of the four flags, only `SPLICE_F_NONBLOCK` is more than a hint.
        splice => returns(6, |p, cx, [ends @ .., flags]| match flags as u32 {
            0..16 => copy(p, cx, Copying::Splice { never_waits: flags & 2 != 0 }, ends),
            _ => fail(EINVAL),
        }),
        getrandom => returns(3, |p, cx, [address, size, flags, ..]| {
            transfer::read_random(&mut p.files, cx, Buffer { address, size }, flags as u32)
        }),
        _ => return None,
    })
}

/// Serves `statfs` or `fstatfs`. RV32 passes the size of the structure before its address.
fn describe_file_system(p: &Kernel, cx: &mut Context, subject: Subject, [second, third]: [u64; 2]) -> SysResult<u64> {
    status::describe_file_system(&p.files, cx, subject, if cx.xlen() == Xlen::Rv32 { third } else { second })
}

#[rustfmt::skip]
fn descriptor_row(call: Sysno) -> Option<Syscall> {
    use Sysno::*;
    Some(match call {
        close => returns(1, |p, cx, [fd, ..]| p.files.close(cx, fd)),
        close_range => returns(3, |p, cx, [first, last, flags, ..]| {
            opening::close_range(&mut p.files, cx, first as u32, last as u32, flags as u32)
        }),
        dup => returns(1, |p, cx, [fd, ..]| opening::duplicate(&mut p.files, cx, fd, 0, false)),
        dup3 => returns(3, |p, cx, [fd, to, flags, ..]| {
            opening::duplicate_to(&mut p.files, cx, fd, to as u32, flags as u32)
        }),
        pipe2 => returns(2, |p, cx, [fds, flags, ..]| opening::pipe(&mut p.files, cx, fds, flags as u32)),
        eventfd2 => returns(2, |p, cx, [value, flags, ..]| {
            opening::counter(&mut p.files, cx, value as u32, flags as u32)
        }),
        memfd_create => returns(2, |p, cx, [name, flags, ..]| {
            opening::open_memory(&mut p.files, cx, name, flags as u32)
        }),
        fcntl => returns(2, |p, cx, [fd, command, argument, ..]| {
            control::control(&mut p.files, cx, fd, command as u32, argument)
        }),
        ioctl => returns(2, |p, cx, [fd, request, argument, ..]| {
            control::control_device(&mut p.files, cx, fd, request as u32, argument)
        }),
        flock => returns(2, |p, cx, [fd, operation, ..]| locking::lock_file(&mut p.files, cx, fd, operation as u32)),
        lseek => returns(3, |p, cx, arguments| match (cx.xlen(), arguments) {
            (Xlen::Rv64, [fd, offset, whence, ..]) => extent::seek(&mut p.files, cx, fd, offset as i64, whence as u32),
            // On RV32 this number is `llseek`, which gives the new position through a pointer.
            (Xlen::Rv32, [fd, high, low, result, whence, _]) => {
                let position = extent::seek(&mut p.files, cx, fd, wide(Xlen::Rv32, low, high) as i64, whence as u32)?;
                cx.write_fields(result, 8, &[position])?;
                Ok(0)
            }
        }),
        ftruncate => returns(2, |p, cx, [fd, low, high, ..]| {
            extent::truncate(&mut p.files, cx, fd, wide(cx.xlen(), low, high))
        }),
        fallocate => returns(4, |p, cx, [fd, mode, a, b, c, d]| {
            let (offset, length) = if cx.xlen() == Xlen::Rv32 { (a | b << 32, c | d << 32) } else { (a, b) };
            extent::allocate(&mut p.files, cx, fd, mode as u32, offset, length)
        }),
        fadvise64 => returns(4, |p, cx, [fd, _, b, c, d, e]| {
            let (length, advice) = if cx.xlen() == Xlen::Rv32 { (c | d << 32, e) } else { (b, c) };
            extent::advise(&p.files, cx, fd, length, advice as u32)
        }),
        readahead => returns(1, |p, cx, [fd, ..]| extent::advise(&p.files, cx, fd, 0, 0)),
        fsync | fdatasync | sync_file_range => returns(1, |p, cx, [fd, ..]| extent::sync(&p.files, cx, fd)),
        fstat => returns(2, |p, cx, [fd, stat, ..]| {
            let found = status::describe(&p.files, cx, Subject::Descriptor(fd))?;
            status::write_stat(cx, found, stat)
        }),
        fstatfs => returns(2, |p, cx, [fd, a, b, ..]| describe_file_system(p, cx, Subject::Descriptor(fd), [a, b])),
        fchmod => returns(2, |p, cx, [fd, mode, ..]| {
            status::set_permissions(&mut p.files, cx, Subject::Descriptor(fd), mode as u32)
        }),
        fchown => returns(3, |p, cx, [fd, user, group, ..]| {
            status::set_owner(&mut p.files, cx, Subject::Descriptor(fd), user as u32, group as u32)
        }),
        getdents64 => returns(3, |p, cx, [fd, address, size, ..]| {
            names::list(&mut p.files, cx, fd, Buffer { address, size })
        }),
        fchdir => returns(1, |p, cx, [fd, ..]| names::change_to_open_directory(&mut p.files, cx, fd)),
        _ => return None,
    })
}

#[rustfmt::skip]
fn path_row(call: Sysno) -> Option<Syscall> {
    use Sysno::*;
    Some(match call {
        openat => returns(3, |p, cx, [dir, path, flags, mode, ..]| {
            let flags = |cx: &Context, path: &[u8]| p.mappings.flags_for_opening(cx, path, flags as u32);
            opening::open_at(&mut p.files, cx, PathAt { dir, path }, flags, mode as u32)
        }),
        mkdirat => returns(3, |p, cx, [dir, path, mode, ..]| {
            names::make_folder(&mut p.files, cx, PathAt { dir, path }, mode as u32)
        }),
        mknodat => returns(3, |p, cx, [dir, path, mode, ..]| {
            names::make_node(&mut p.files, cx, PathAt { dir, path }, mode as u32)
        }),
        symlinkat => returns(3, |p, cx, [target, dir, path, ..]| {
            names::make_link(&mut p.files, cx, target, PathAt { dir, path })
        }),
        linkat => returns(5, |p, cx, [dir, path, new_dir, new_path, flags, _]| {
            names::hard_link(&p.files, cx, PathAt { dir, path }, PathAt { dir: new_dir, path: new_path }, flags)
        }),
        unlinkat => returns(3, |p, cx, [dir, path, flags, ..]| {
            names::remove_at(&p.files, cx, PathAt { dir, path }, flags as u32)
        }),
        renameat2 => returns(5, |p, cx, [dir, path, new_dir, new_path, flags, _]| {
            let to = PathAt { dir: new_dir, path: new_path };
            names::rename_at(&mut p.files, cx, PathAt { dir, path }, to, flags as u32)
        }),
        readlinkat => returns(4, |p, cx, [dir, path, address, size, ..]| {
            names::read_link(&p.files, cx, PathAt { dir, path }, Buffer { address, size })
        }),
        truncate => returns(2, |p, cx, [path, low, high, ..]| {
            extent::truncate_at(&mut p.files, cx, path, wide(cx.xlen(), low, high))
        }),
        faccessat => returns(3, |p, cx, [dir, path, mode, ..]| {
            status::access(&p.files, cx, PathAt { dir, path }, mode as u32, 0)
        }),
        faccessat2 => returns(4, |p, cx, [dir, path, mode, flags, ..]| {
            status::access(&p.files, cx, PathAt { dir, path }, mode as u32, flags)
        }),
        newfstatat => returns(4, |p, cx, [dir, path, stat, flags, ..]| {
            let found = status::describe(&p.files, cx, Subject::Path(PathAt { dir, path }, flags))?;
            status::write_stat(cx, found, stat)
        }),
        statx => returns(5, |p, cx, [dir, path, flags, _, stat, _]| {
            let found = status::describe(&p.files, cx, Subject::Path(PathAt { dir, path }, flags))?;
            status::write_statx(cx, found, stat)
        }),
        statfs => returns(2, |p, cx, [path, a, b, ..]| {
            describe_file_system(p, cx, Subject::Path(PathAt { dir: AT_FDCWD, path }, 0), [a, b])
        }),
        fchmodat => returns(3, |p, cx, [dir, path, mode, ..]| {
            status::set_permissions(&mut p.files, cx, Subject::Path(PathAt { dir, path }, 0), mode as u32)
        }),
        fchmodat2 => returns(4, |p, cx, [dir, path, mode, flags, ..]| {
            status::set_permissions(&mut p.files, cx, Subject::Path(PathAt { dir, path }, flags), mode as u32)
        }),
        fchownat => returns(5, |p, cx, [dir, path, user, group, flags, _]| {
            status::set_owner(&mut p.files, cx, Subject::Path(PathAt { dir, path }, flags), user as u32, group as u32)
        }),
        utimensat => returns(4, |p, cx, [dir, path, new_times, flags, ..]| {
            status::set_times(&mut p.files, cx, PathAt { dir, path }, new_times, flags)
        }),
        getcwd => returns(2, |p, cx, [address, size, ..]| {
            names::working_directory(&p.files, cx, Buffer { address, size })
        }),
        chdir => returns(1, |p, cx, [path, ..]| names::change_directory(&mut p.files, cx, path)),
        umask => returns(1, |p, cx, [mask, ..]| Ok(names::set_umask(&mut p.files, cx, mask as u32))),
        _ => return None,
    })
}

#[rustfmt::skip]
fn waiting_row(call: Sysno) -> Option<Syscall> {
    use Sysno::*;
    Some(match call {
        ppoll => returns(4, |p, cx, [fds, count, timeout, mask, mask_size, _]| {
            p.mask_during_call(cx, mask, mask_size)?;
            polling::poll(&mut p.files, cx, fds, count as u32, timeout)
        }),
        // The last argument points at the address and the size of the mask.
        pselect6 => returns(6, |p, cx, [count, sets @ .., timeout, masking]| {
            let [mask, mask_size] = if masking == 0 { [0; 2] } else { cx.read_words(masking)? };
            p.mask_during_call(cx, mask, mask_size)?;
            polling::select(&mut p.files, cx, count as i32, sets, timeout)
        }),
        epoll_create1 => returns(1, |p, cx, [flags, ..]| polling::create_epoll(&mut p.files, cx, flags as u32)),
        epoll_ctl => returns(3, |p, cx, [epoll, operation, fd, event, ..]| {
            polling::control_epoll(&mut p.files, cx, epoll, operation as u32, fd, event)
        }),
        epoll_pwait => returns(5, |p, cx, [epoll, events, room, timeout, mask, mask_size]| {
            p.mask_during_call(cx, mask, mask_size)?;
            polling::wait_for_epoll(&mut p.files, cx, epoll, events, room as i32, Timeout::Milliseconds(timeout as i32))
        }),
        epoll_pwait2 => returns(5, |p, cx, [epoll, events, room, timeout, mask, mask_size]| {
            p.mask_during_call(cx, mask, mask_size)?;
            polling::wait_for_epoll(&mut p.files, cx, epoll, events, room as i32, Timeout::Timespec(timeout))
        }),
        timerfd_create => returns(2, |p, cx, [clock, flags, ..]| {
            polling::create_timer(&mut p.files, cx, clock as i32, flags as u32)
        }),
        timerfd_settime => returns(4, |p, cx, [fd, flags, new, old, ..]| {
            polling::set_timer(&mut p.files, cx, fd, flags as u32, Some(new), old)
        }),
        timerfd_gettime => returns(2, |p, cx, [fd, old, ..]| polling::set_timer(&mut p.files, cx, fd, 0, None, old)),
        _ => return None,
    })
}

/// Keeps the low halves of some arguments, which C declares as `int`.
fn ints<const N: usize>(arguments: [u64; N]) -> [u32; N] {
    arguments.map(|argument| argument as u32)
}

#[rustfmt::skip]
fn socket_row(call: Sysno) -> Option<Syscall> {
    use Sysno::*;
    Some(match call {
        socket => returns(3, |p, cx, [kind @ .., _, _, _]| sockets::make(&mut p.files, cx, ints(kind))),
        socketpair => returns(4, |p, cx, [kind @ .., fds, _, _]| sockets::make_pair(&mut p.files, cx, ints(kind), fds)),
        connect => returns(3, |p, cx, [fd, address, ..]| sockets::connect(&p.files, cx, fd, address)),
        bind | listen | accept | accept4 => returns(1, |p, cx, [fd, ..]| sockets::refuse_name(&p.files, cx, fd)),
        getsockname => returns(3, |p, cx, [fd, name, length, ..]| sockets::name(&p.files, cx, fd, false, name, length)),
        getpeername => returns(3, |p, cx, [fd, name, length, ..]| sockets::name(&p.files, cx, fd, true, name, length)),
        getsockopt => returns(5, |p, cx, [fd, option @ .., value, length, _]| {
            sockets::option(&p.files, cx, fd, ints(option), value, length)
        }),
        setsockopt => returns(3, |p, cx, [fd, option @ .., _, _, _]| {
            sockets::set_option(&p.files, cx, fd, ints(option))
        }),
        shutdown => returns(2, |p, cx, [fd, how, ..]| sockets::shut_down(&mut p.files, cx, fd, how as u32)),
        sendto => returns(5, |p, cx, [fd, address, size, flags, name, length]| {
            let is_addressed = name != 0 && length as u32 != 0;
            sockets::send(&mut p.files, cx, fd, &[Buffer { address, size }], flags as u32, is_addressed)
        }),
        recvfrom => returns(5, |p, cx, [fd, address, size, flags, name, length]| {
            let name_length = (name != 0).then_some(length);
            sockets::receive(&mut p.files, cx, fd, Buffer { address, size }, flags as u32, name_length)
        }),
        sendmsg => returns(3, |p, cx, [fd, header, flags, ..]| {
            sockets::send_message(&mut p.files, cx, fd, header, flags as u32)
        }),
        recvmsg => returns(3, |p, cx, [fd, header, flags, ..]| {
            sockets::receive_message(&mut p.files, cx, fd, header, flags as u32)
        }),
        _ => return None,
    })
}

#[rustfmt::skip]
fn system_row(call: Sysno) -> Option<Syscall> {
    use Sysno::*;
    Some(match call {
        uname => returns(1, |p, cx, [address, ..]| p.system.write_names(cx, address)),
        sysinfo => returns(1, |p, cx, [address, ..]| p.system.write_statistics(cx, address)),
        riscv_hwprobe => returns(5, |p, cx, [arguments @ .., flags, _]| {
            p.system.probe_hardware(cx, arguments, flags as u32)
        }),
        sched_getaffinity => returns(3, |p, cx, [id, size, mask, ..]| p.processors.affinity(cx, id, size, mask)),
        sched_setaffinity => returns(3, |p, cx, [id, size, mask, ..]| p.processors.set_affinity(cx, id, size, mask)),
        getcpu => returns(2, |p, cx, [processor, node, ..]| p.processors.current(cx, processor, node)),
        _ => return None,
    })
}
