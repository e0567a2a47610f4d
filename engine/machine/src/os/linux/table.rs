//! The table of system calls. To add a call, add its row to [`syscall`].
//!
//! A row names the call's arguments and hands them to the part of the process that does the work. It also says how
//! many of them decide what the call does, which the check for undefined values needs.

use syscalls::riscv64::Sysno;

use super::files::{AT_FDCWD, Buffer, PathAt};
use super::result::{SysResult, fail};
use super::signals::check_process;
use super::threads::{PROCESS_ID, makes_thread, thread_id};
use super::{Process, mappings, system_info, time};
use crate::base::Xlen;
use crate::loader::USER_ID;
use crate::os::context::{Completion, Context};
use crate::os::host::Arguments;
use crate::os::host::errno::{ENOSYS, ENOTTY};

/// The work of a call, which is given the registers `a0` to `a5`.
type Handler<T> = fn(&mut Process, &mut Context, [u64; 6]) -> SysResult<T>;

/// One row of the table.
pub(super) struct Syscall {
    deciding: Arguments,
    action: Action,
}

enum Action {
    /// The handler gives the call's result, and the thread goes on.
    Returns(Handler<u64>),
    /// The handler says what becomes of the thread, and sets any result itself.
    Controls(Handler<Completion>),
}

impl Syscall {
    pub fn run(&self, process: &mut Process, cx: &mut Context) -> SysResult<Completion> {
        let arguments = cx.arguments();
        match self.action {
            Action::Controls(handler) => handler(process, cx, arguments),
            Action::Returns(handler) => {
                let result = handler(process, cx, arguments)?;
                cx.set_result(result);
                Ok(Completion::Next)
            }
        }
    }
}

/// Makes the row of a call that returns a result. Its first `deciding` arguments must be defined. An argument that only
/// some uses of the call read must not be counted, since a C library passes whatever its registers hold.
fn returns(deciding: u8, handler: Handler<u64>) -> Syscall {
    Syscall { deciding: Arguments::System(deciding), action: Action::Returns(handler) }
}

/// Makes the row of a call that may block its thread or end its turn. `deciding` is as for [`returns`].
fn blocks(deciding: u8, handler: Handler<Completion>) -> Syscall {
    Syscall { deciding: Arguments::System(deciding), action: Action::Controls(handler) }
}

/// Makes the row of a call whose first argument is an exit code.
fn exits(handler: Handler<Completion>) -> Syscall {
    Syscall { deciding: Arguments::ExitCode { register: 0 }, action: Action::Controls(handler) }
}

/// Makes the row of a call that succeeds and does nothing.
fn ignored(deciding: u8) -> Syscall {
    returns(deciding, |_, _, _| Ok(0))
}

/// Gives a call's row, or `None` if the call is not supported. In each row, `p` is the process.
#[rustfmt::skip]
fn syscall(call: Sysno) -> Option<Syscall> {
    use Sysno::*;
    Some(match call {
        // Threads
        exit_group => exits(|_, _, [code, ..]| Ok(Completion::ExitProgram(code as u8))),
        exit => exits(|p, cx, [code, ..]| Ok(p.threads.exit(cx, code as u8))),
        clone => returns(0, |p, cx, arguments @ [flags, ..]| {
            if !makes_thread(flags) {
                return p.refuse(cx, clone as u64);
            }
            let child = p.threads.spawn(cx, arguments)?;
            p.processors.inherit(cx.caller(), child);
            Ok(thread_id(child) as u64)
        }),
        futex => blocks(2, |p, cx, arguments| p.threads.futex(cx, arguments)),
        set_tid_address => returns(0, |p, cx, [address, ..]| Ok(p.threads.set_tid_address(cx.caller(), address))),
        gettid => returns(0, |_, cx, _| Ok(thread_id(cx.caller()) as u64)),
        sched_yield => blocks(0, |_, cx, _| {
            cx.set_result(0);
            Ok(Completion::Yield)
        }),
        sched_getaffinity => returns(0, |p, cx, [id, size, mask, ..]| p.processors.affinity(cx, id, size, mask)),
        sched_setaffinity => returns(0, |p, cx, [id, size, mask, ..]| p.processors.set_affinity(cx, id, size, mask)),
        getcpu => returns(0, |p, cx, [processor, node, ..]| p.processors.current(cx, processor, node)),
        set_robust_list => ignored(0),

        // Signals
        kill => returns(2, |p, _, [pid, signal, ..]| check_process(pid).and_then(|()| p.signals.raise(signal))),
        tkill => returns(2, |p, _, [_, signal, ..]| p.signals.raise(signal)),
        tgkill => returns(3, |p, _, [pid, _, signal, ..]| check_process(pid).and_then(|()| p.signals.raise(signal))),
        rt_sigaction => returns(0, |p, cx, [signal, new, old, ..]| p.signals.set_action(cx, signal, new, old)),
        rt_sigprocmask => returns(0, |p, cx, [_, _, old, ..]| p.signals.set_mask(cx, old)),
        sigaltstack => ignored(0),

        // Time
        nanosleep => blocks(1, |p, cx, [duration, ..]| {
            let deadline = time::deadline(cx, None, duration)?;
            Ok(p.threads.sleep(cx, deadline))
        }),
        clock_nanosleep => blocks(3, |p, cx, [clock, flags, timespec, ..]| {
            let deadline = time::deadline(cx, (flags & time::TIMER_ABSTIME != 0).then_some(clock), timespec)?;
            Ok(p.threads.sleep(cx, deadline))
        }),
        clock_gettime => returns(2, |_, cx, [clock, timespec, ..]| time::read_clock(cx, clock, timespec)),
        clock_getres => returns(0, |_, cx, [_, timespec, ..]| time::resolution(cx, timespec)),
        gettimeofday => returns(0, |_, cx, [timeval, ..]| time::time_of_day(cx, timeval)),
        times => returns(0, |_, cx, [tms, ..]| time::process_times(cx, tms)),
        getrusage => returns(0, |_, cx, [_, rusage, ..]| time::resource_usage(cx, rusage)),

        // Memory
        brk => returns(1, |p, cx, [wanted, ..]| Ok(p.mappings.move_break(cx, wanted))),
        mmap => returns(4, |p, cx, arguments| p.mappings.map(cx, &mut p.files, arguments)),
        munmap => returns(2, |p, cx, [start, size, ..]| p.mappings.unmap(cx, &mut p.files, start, size)),
        mprotect => returns(3, |p, cx, [start, size, to, ..]| mappings::protect(cx, &p.files, start, size, to)),
        madvise => returns(3, |p, cx, [start, size, advice, ..]| p.mappings.advise(cx, start, size, advice)),
        mremap => returns(4, |_, cx, [start, size, ..]| mappings::refuse_remap(cx, start, size)),
        // Nothing is cached, reordered or paged out.
        riscv_flush_icache | membarrier | msync | mlock | munlock => ignored(0),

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
        umask => returns(0, |_, _, _| Ok(0o022)),

        // The process and the system
        getpid => returns(0, |_, _, _| Ok(PROCESS_ID)),
        getppid => returns(0, |_, _, _| Ok(1)),
        getuid | geteuid | getgid | getegid => returns(0, |_, _, _| Ok(USER_ID)),
        getrandom => returns(3, |p, cx, [address, size, ..]| p.files.read_random(cx, Buffer { address, size })),
        uname => returns(0, |_, cx, [address, ..]| system_info::names(cx, address)),
        sysinfo => returns(0, |_, cx, [address, ..]| system_info::statistics(cx, address)),
        getrlimit => returns(0, |p, cx, [resource, old, ..]| system_info::limit(cx, resource, old, p.stack_size)),
        prlimit64 => returns(0, |p, cx, [_, resource, _, old, ..]| system_info::limit(cx, resource, old, p.stack_size)),
        setrlimit => ignored(0),

        // C libraries try these and manage without, so they get no warning.
        rseq | clone3 | riscv_hwprobe | faccessat2 | sendfile | copy_file_range => returns(0, |_, _, _| fail(ENOSYS)),
        _ => return None,
    })
}

/// Gives a 64-bit argument, which RV32 passes in two registers and RV64 in the first alone.
fn wide(xlen: Xlen, low: u64, high: u64) -> u64 {
    if xlen == Xlen::Rv32 { low | high << 32 } else { low }
}

/// Finds the call that a number in `a7` asks for. RV32 has its own numbers for the calls that take a 64-bit time, with
/// the same layouts as RV64's.
fn identify(xlen: Xlen, number: u64) -> Option<Sysno> {
    match (xlen, number) {
        (Xlen::Rv32, 403) => Some(Sysno::clock_gettime),
        (Xlen::Rv32, 406) => Some(Sysno::clock_getres),
        (Xlen::Rv32, 407) => Some(Sysno::clock_nanosleep),
        (Xlen::Rv32, 422) => Some(Sysno::futex),
        _ => Sysno::new(number.try_into().ok()?),
    }
}

/// Finds the row for a number, if that call is supported.
pub(super) fn find(xlen: Xlen, number: u64) -> Option<Syscall> {
    syscall(identify(xlen, number)?)
}

/// Gives Linux's name for a number, whether or not that call is supported.
pub(super) fn name(xlen: Xlen, number: u64) -> Option<&'static str> {
    identify(xlen, number).map(|call| call.name())
}

/// Says which arguments decide what the call with this number does.
pub(crate) fn deciding_arguments(xlen: Xlen, number: u64) -> Arguments {
    find(xlen, number).map_or(Arguments::System(0), |syscall| syscall.deciding)
}

/// Says whether the call with this number only gives up the thread's turn.
pub(crate) fn is_yield(number: u64) -> bool {
    number == Sysno::sched_yield as u64
}
