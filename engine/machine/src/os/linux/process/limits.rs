//! The calls that read and set a process's resource limits.

use std::rc::Rc;

use super::identity;
use crate::base::Clock;
use crate::base::signal::SIGXCPU;
use crate::os::Context;
use crate::os::host::errno::{EINVAL, EPERM};
use crate::os::limits::{Limit, RESOURCES, RLIM_INFINITY, RLIMIT_CPU};
use crate::os::linux::result::{SysResult, fail};
use crate::os::linux::tasks::Tasks;
use crate::os::linux::tasks::timers::{ClockKind, Timer, TimerId};

/// Serves `prlimit64`, `getrlimit` and `setrlimit`, whose two limits have `size` bytes each. Either address may be null.
pub fn exchange(
    tasks: &mut Tasks,
    cx: &mut Context,
    [pid, resource, new, old]: [u64; 4],
    size: usize,
) -> SysResult<u64> {
    let process = identity::named(tasks, cx, pid)?;
    let (pid, resource) = (process.pid(), resource as u32 as usize);
    if resource >= RESOURCES {
        return fail(EINVAL);
    }
    let (before, largest) = (process.limits.get(resource), u64::MAX >> (64 - 8 * size));
    if new != 0 {
        let [soft, hard] = cx.read_fields(new, size)?.map(|limit| if limit == largest { RLIM_INFINITY } else { limit });
        if soft > hard {
            return fail(EINVAL);
        }
        if hard > before.hard {
            return fail(EPERM);
        }
        Rc::make_mut(&mut tasks.processes[pid].limits).set(resource, Limit { soft, hard });
        if resource == RLIMIT_CPU && tasks.processes[pid].is_live() {
            watch_processor_time(tasks, cx, pid);
        }
    }
    if old != 0 {
        cx.write_fields(old, size, &[before.soft.min(largest), before.hard.min(largest)])?;
    }
    Ok(0)
}

/// Sets the timer that enforces a process's limit on processor time, if it has one.
pub(super) fn watch_processor_time(tasks: &mut Tasks, cx: &Context, pid: u32) {
    const SECOND: u64 = Clock::NANOSECONDS_PER_SECOND;
    let (key, clock) = ((pid, TimerId::CpuLimit), ClockKind::Process(pid));
    tasks.timers.remove(key);
    if let Some(expiry) = tasks.processes[pid].limits.get(RLIMIT_CPU).soft.checked_mul(SECOND) {
        let now = tasks.read_clock(cx.cores(), cx.clock(), clock);
        tasks.timers.insert(key, Timer::new(clock, Some(SIGXCPU)));
        tasks.timers.set(key, Some(expiry), SECOND, now, cx.clock());
    }
}
