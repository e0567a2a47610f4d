//! The rows of the system calls on threads, processes, signals and time.

use syscalls::riscv64::Sysno;

use super::{Syscall, blocks, exits, returns};
use crate::os::Completion;
use crate::os::host::Ending;
use crate::os::host::errno::{EINVAL, ENOSYS, EPERM};
use crate::os::linux::files::{AT_FDCWD, PathAt};
use crate::os::linux::process::clone::{CloneRequest, start};
use crate::os::linux::process::exec::execute;
use crate::os::linux::process::exit::{end_process, exit_thread};
use crate::os::linux::process::{control, identity, limits, scheduling, wait};
use crate::os::linux::result::fail;
use crate::os::linux::time::{self, CLOCK_MONOTONIC, timers};
use crate::os::linux::{futex as futexes, signals};

/// Gives a call's row, if it is one of these. In each row, `p` is the kernel.
#[rustfmt::skip]
pub(super) fn row(call: Sysno) -> Option<Syscall> {
    use Sysno::*;
    Some(match call {
        // Starting and ending
        clone => returns(0, |p, cx, arguments| start(p, cx, &CloneRequest::of_clone(arguments))),
        clone3 => returns(2, |p, cx, [address, size, ..]| {
            let request = CloneRequest::of_clone3(cx, address, size)?;
            start(p, cx, &request)
        }),
        execve => blocks(3, |p, cx, [path, argv, envp, ..]| execute(p, cx, PathAt { dir: AT_FDCWD, path }, [argv, envp], 0)),
        execveat => blocks(5, |p, cx, [dir, path, argv, envp, flags, _]| {
            execute(p, cx, PathAt { dir, path }, [argv, envp], flags)
        }),
        exit_group => exits(|p, cx, [code, ..]| Ok(end_process(p, cx, Ending::Exited(code as u8))?)),
        exit => exits(|p, cx, [code, ..]| Ok(exit_thread(p, cx, code as u8)?)),
        wait4 => returns(4, |p, cx, arguments| wait::wait4(&mut p.tasks, cx, arguments)),
        waitid => returns(1, |p, cx, arguments| wait::waitid(&mut p.tasks, cx, arguments)),

        // Futexes
        futex => returns(2, |p, cx, arguments| futexes::futex(&mut p.tasks, cx, arguments)),
        futex_waitv => returns(4, |p, cx, arguments| futexes::wait_on_any(&mut p.tasks, cx, arguments)),
        set_robust_list => returns(2, |p, cx, [head, size, ..]| futexes::set_robust_list(&mut p.tasks, cx, head, size)),
        get_robust_list => returns(3, |p, cx, [id, head, size, ..]| futexes::get_robust_list(&p.tasks, cx, id, head, size)),
        set_tid_address => returns(0, |p, cx, [address, ..]| {
            p.tasks.threads.get_mut(cx.caller()).cleared_at_exit = address;
            Ok(cx.core().thread_id().into())
        }),

        // Signals
        kill => returns(2, |p, cx, [pid, signal, ..]| signals::kill(&mut p.tasks, cx, pid as i32, signal)),
        tkill => returns(2, |p, cx, [id, signal, ..]| signals::kill_thread(&mut p.tasks, cx, None, id as i32, signal)),
        tgkill => returns(3, |p, cx, [pid, id, signal, ..]| {
            signals::kill_thread(&mut p.tasks, cx, Some(pid as i32), id as i32, signal)
        }),
        rt_sigqueueinfo => returns(3, |p, cx, [pid, signal, info, ..]| {
            signals::queue(&mut p.tasks, cx, pid as i32, None, signal, info)
        }),
        rt_tgsigqueueinfo => returns(4, |p, cx, [pid, id, signal, info, ..]| {
            signals::queue(&mut p.tasks, cx, pid as i32, Some(id as i32), signal, info)
        }),
        rt_sigaction => returns(4, |p, cx, arguments| signals::set_action(&mut p.tasks, cx, arguments)),
        rt_sigprocmask => returns(0, |p, cx, arguments| signals::set_mask(&mut p.tasks, cx, arguments)),
        rt_sigpending => returns(2, |p, cx, [set, size, ..]| signals::pending(&p.tasks, cx, set, size)),
        rt_sigsuspend => returns(2, |p, cx, [set, size, ..]| signals::suspend(&mut p.tasks, cx, set, size)),
        rt_sigtimedwait => returns(4, |p, cx, arguments| signals::wait(&mut p.tasks, cx, arguments)),
        rt_sigreturn => blocks(0, |p, cx, _| Ok(signals::leave_handler(&mut p.tasks, cx)?)),
        sigaltstack => returns(2, |p, cx, [new, old, ..]| signals::alternate_stack(&mut p.tasks, cx, new, old)),

        // Clocks
        nanosleep => returns(1, |p, cx, [time, left, ..]| time::sleep(&p.tasks, cx, CLOCK_MONOTONIC, 0, time, left)),
        clock_nanosleep => returns(3, |p, cx, [clock, flags, time, left, ..]| {
            time::sleep(&p.tasks, cx, clock as i32, flags, time, left)
        }),
        clock_gettime => returns(2, |p, cx, [clock, time, ..]| time::read_clock(&p.tasks, cx, clock as i32, time)),
        clock_getres => returns(2, |p, cx, [clock, time, ..]| time::resolution(&p.tasks, cx, clock as i32, time)),
        gettimeofday => returns(0, |_, cx, [time, zone, ..]| time::time_of_day(cx, time, zone)),
        times => returns(1, |p, cx, [tms, ..]| time::process_times(&p.tasks, cx, tms)),
        getrusage => returns(2, |p, cx, [who, usage, ..]| time::resource_usage(&p.tasks, cx, who as i32, usage)),

        // Timers
        getitimer => returns(2, |p, cx, [which, old, ..]| timers::get_interval(&p.tasks, cx, which, old)),
        setitimer => returns(3, |p, cx, [which, new, old, ..]| timers::set_interval(&mut p.tasks, cx, which, new, old)),
        timer_create => returns(3, |p, cx, [clock, event, id, ..]| timers::create(&mut p.tasks, cx, clock as i32, event, id)),
        timer_gettime => returns(2, |p, cx, [id, old, ..]| timers::get(&p.tasks, cx, id, old)),
        timer_settime => returns(4, |p, cx, arguments| timers::set(&mut p.tasks, cx, arguments)),
        timer_getoverrun => returns(1, |p, cx, [id, ..]| timers::overruns(&p.tasks, cx, id)),
        timer_delete => returns(1, |p, cx, [id, ..]| timers::delete(&mut p.tasks, cx, id)),

        // Ids
        getpid => returns(0, |_, cx, _| Ok(cx.pid().into())),
        gettid => returns(0, |_, cx, _| Ok(cx.core().thread_id().into())),
        getppid => returns(0, |p, cx, _| Ok(p.tasks.processes[cx.pid()].parent().into())),
        getpgid => returns(1, |p, cx, [pid, ..]| Ok(identity::named(&p.tasks, cx, pid)?.group.into())),
        getsid => returns(1, |p, cx, [pid, ..]| Ok(identity::named(&p.tasks, cx, pid)?.session.into())),
        setpgid => returns(2, |p, cx, [pid, group, ..]| identity::set_group(&mut p.tasks, cx, pid, group as i32)),
        setsid => returns(0, |p, cx, _| identity::start_session(&mut p.tasks, cx)),
        getuid | geteuid | setfsuid => returns(0, |p, _, _| Ok(p.tasks.user.into())),
        getgid | getegid | setfsgid => returns(0, |p, _, _| Ok(p.tasks.group.into())),
        getresuid => returns(3, |p, cx, arguments| identity::write_ids(cx, p.tasks.user, &arguments[..3])),
        getresgid => returns(3, |p, cx, arguments| identity::write_ids(cx, p.tasks.group, &arguments[..3])),
        setuid => returns(1, |p, cx, ids| identity::set_ids(&p.tasks, cx, p.tasks.user, &ids[..1])),
        setreuid => returns(2, |p, cx, ids| identity::set_ids(&p.tasks, cx, p.tasks.user, &ids[..2])),
        setresuid => returns(3, |p, cx, ids| identity::set_ids(&p.tasks, cx, p.tasks.user, &ids[..3])),
        setgid => returns(1, |p, cx, ids| identity::set_ids(&p.tasks, cx, p.tasks.group, &ids[..1])),
        setregid => returns(2, |p, cx, ids| identity::set_ids(&p.tasks, cx, p.tasks.group, &ids[..2])),
        setresgid => returns(3, |p, cx, ids| identity::set_ids(&p.tasks, cx, p.tasks.group, &ids[..3])),
        // The user is in no further group.
        getgroups => returns(1, |_, _, [room, ..]| if (room as i32) < 0 { fail(EINVAL) } else { Ok(0) }),

        // Scheduling
        sched_yield => blocks(0, |_, cx, _| {
            cx.set_result(0);
            Ok(Completion::Yield)
        }),
        sched_getscheduler => returns(1, |p, cx, [id, ..]| scheduling::policy(&p.tasks, cx, id)),
        sched_setscheduler => returns(3, |p, cx, [id, policy, address, ..]| {
            scheduling::set_policy(&mut p.tasks, cx, id, Some(policy as u32), address)
        }),
        sched_getparam => returns(2, |_, cx, [id, address, ..]| scheduling::parameters(cx, id, address)),
        sched_setparam => returns(2, |p, cx, [id, address, ..]| scheduling::set_policy(&mut p.tasks, cx, id, None, address)),
        sched_get_priority_min => returns(1, |_, _, [policy, ..]| Ok(scheduling::priorities(policy)?[0])),
        sched_get_priority_max => returns(1, |_, _, [policy, ..]| Ok(scheduling::priorities(policy)?[1])),
        sched_rr_get_interval => returns(2, |_, cx, [id, address, ..]| scheduling::time_slice(cx, id, address)),
        getpriority => returns(2, |p, cx, [which, who, ..]| scheduling::priority(&p.tasks, cx, which, who)),
        setpriority => returns(3, |p, cx, [which, who, nice, ..]| {
            scheduling::set_priority(&mut p.tasks, cx, which, who, nice as i32)
        }),

        // Options and limits
        prctl => returns(1, |p, cx, arguments| control::control(&mut p.tasks, cx, arguments)),
        personality => returns(1, |p, cx, [wanted, ..]| control::personality(&mut p.tasks, cx, wanted as u32)),
        prlimit64 => returns(4, |p, cx, [pid, resource, new, old, ..]| {
            limits::exchange(&mut p.tasks, cx, [pid, resource, new, old], 8)
        }),
        getrlimit => returns(2, |p, cx, [resource, old, ..]| {
            limits::exchange(&mut p.tasks, cx, [0, resource, 0, old], cx.xlen().bytes())
        }),
        setrlimit => returns(2, |p, cx, [resource, new, ..]| {
            limits::exchange(&mut p.tasks, cx, [0, resource, new, 0], cx.xlen().bytes())
        }),

        // Only a user with privileges may make these calls.
        setgroups | clock_settime | settimeofday | sethostname | setdomainname | chroot => returns(0, |_, _, _| fail(EPERM)),
        // glibc tries this at every start, and manages without. So it gets no warning.
        rseq => returns(0, |_, _, _| fail(ENOSYS)),
        _ => return None,
    })
}
