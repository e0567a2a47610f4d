//! The rows of the system calls on threads, processes, signals and time.

use syscalls::riscv64::Sysno;

use super::{Syscall, blocks, exits, ignored, returns};
use crate::loader::USER_ID;
use crate::os::context::Completion;
use crate::os::host::errno::ENOSYS;
use crate::os::linux::files::Buffer;
use crate::os::linux::result::fail;
use crate::os::linux::signals::check_process;
use crate::os::linux::threads::{PROCESS_ID, makes_thread, thread_id};
use crate::os::linux::{system_info, time};

/// Gives a call's row, if it is one of these. In each row, `p` is the process.
#[rustfmt::skip]
pub(super) fn row(call: Sysno) -> Option<Syscall> {
    use Sysno::*;
    Some(match call {
        // Threads
        exit_group => exits(|p, cx, [code, ..]| {
            p.mappings.write_back(cx)?;
            p.mappings.explain_exit(cx, code as u8);
            Ok(Completion::ExitProgram(code as u8))
        }),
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
