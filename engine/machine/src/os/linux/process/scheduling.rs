//! The calls on a thread's priority and policy. A thread reads back what it has set, within the rights of a user
//! without privileges. The seed alone decides the schedule.

use crate::base::CoreId;
use crate::os::Context;
use crate::os::host::errno::{EACCES, EINVAL, EPERM, ESRCH};
use crate::os::linux::result::{Errno, SysResult, fail};
use crate::os::linux::tasks::Tasks;
use crate::os::linux::time;

const SCHED_OTHER: u32 = 0;
const SCHED_FIFO: u32 = 1;
const SCHED_RR: u32 = 2;
const SCHED_BATCH: u32 = 3;
const SCHED_IDLE: u32 = 5;
const SCHED_DEADLINE: u32 = 6;
const SCHED_RESET_ON_FORK: u32 = 0x4000_0000;

/// The time slice that a thread is told of, in nanoseconds.
const TIME_SLICE: u64 = 4096;

fn named(cx: &Context, tid: u64) -> Result<CoreId, Errno> {
    cx.named_thread(tid).ok_or(Errno(if (tid as i32) < 0 { EINVAL } else { ESRCH }))
}

/// Gives the least and the greatest priority of a policy.
pub fn priorities(policy: u64) -> Result<[u64; 2], Errno> {
    match policy as u32 {
        SCHED_FIFO | SCHED_RR => Ok([1, 99]),
        SCHED_OTHER | SCHED_BATCH | SCHED_IDLE | SCHED_DEADLINE => Ok([0, 0]),
        _ => Err(Errno(EINVAL)),
    }
}

/// Serves `sched_getscheduler`.
pub fn policy(tasks: &Tasks, cx: &Context, tid: u64) -> SysResult<u64> {
    Ok(tasks.threads.get(named(cx, tid)?).traits.policy.into())
}

/// Serves `sched_setscheduler` or, with no `policy`, `sched_setparam`.
pub fn set_policy(tasks: &mut Tasks, cx: &mut Context, tid: u64, policy: Option<u32>, address: u64) -> SysResult<u64> {
    if address == 0 {
        return fail(EINVAL);
    }
    let [priority] = cx.read_fields(address, 4)?;
    let traits = &mut tasks.threads.get_mut(named(cx, tid)?).traits;
    let policy = policy.unwrap_or(traits.policy);
    let [least, greatest] = priorities((policy & !SCHED_RESET_ON_FORK).into())?;
    if !(least..=greatest).contains(&priority) || policy == SCHED_DEADLINE {
        return fail(EINVAL);
    }
    if priority > 0 {
        return fail(EPERM);
    }
    traits.policy = policy;
    Ok(0)
}

/// Serves `sched_getparam`.
pub fn parameters(cx: &mut Context, tid: u64, address: u64) -> SysResult<u64> {
    if address == 0 {
        return fail(EINVAL);
    }
    named(cx, tid)?;
    cx.write_fields(address, 4, &[0])?;
    Ok(0)
}

/// Serves `sched_rr_get_interval`.
pub fn time_slice(cx: &mut Context, tid: u64, address: u64) -> SysResult<u64> {
    named(cx, tid)?;
    time::write_timespec(cx, address, TIME_SLICE)
}

/// Lists the threads that `getpriority` or `setpriority` names. There is at least one.
fn chosen(tasks: &Tasks, cx: &Context, which: u64, who: u64) -> Result<Vec<CoreId>, Errno> {
    const PRIO_PROCESS: u32 = 0;
    const PRIO_PGRP: u32 = 1;
    const PRIO_USER: u32 = 2;
    let or_own = |own: u32| if who as u32 == 0 { own } else { who as u32 };
    let (live, group_of) = (cx.cores().live(), |pid| tasks.processes[pid].group);
    let threads: Vec<_> = match which as u32 {
        PRIO_PROCESS => cx.named_thread(who).into_iter().collect(),
        PRIO_PGRP => live.filter(|it| group_of(it.owner.pid) == or_own(group_of(cx.pid()))).map(|it| it.id).collect(),
        PRIO_USER => live.filter(|_| or_own(tasks.user) == tasks.user).map(|it| it.id).collect(),
        _ => return Err(Errno(EINVAL)),
    };
    if threads.is_empty() { Err(Errno(ESRCH)) } else { Ok(threads) }
}

/// Serves `getpriority`, which gives 20 less the nice value so that no result is negative.
pub fn priority(tasks: &Tasks, cx: &Context, which: u64, who: u64) -> SysResult<u64> {
    let nicest = chosen(tasks, cx, which, who)?.into_iter().map(|core| tasks.threads.get(core).traits.nice).min();
    Ok((20 - nicest.unwrap_or(0)) as u64)
}

/// Serves `setpriority`. A thread can only become nicer.
pub fn set_priority(tasks: &mut Tasks, cx: &Context, which: u64, who: u64, nice: i32) -> SysResult<u64> {
    let (nice, mut result) = (nice.clamp(-20, 19) as i8, Ok(0));
    for core in chosen(tasks, cx, which, who)? {
        let traits = &mut tasks.threads.get_mut(core).traits;
        if nice < traits.nice {
            result = fail(EACCES);
        } else {
            traits.nice = nice;
        }
    }
    result
}
