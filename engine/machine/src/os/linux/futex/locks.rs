//! Futexes with priority inheritance. Such a futex holds its owner's thread id, and its owner hands it straight to the
//! next waiter. No priority is lent, since the schedule knows none.

use super::Futex;
use crate::base::CoreId;
use crate::os::host::Happening;
use crate::os::host::errno::{EAGAIN, EDEADLK, EINVAL, EPERM, ESRCH, ETIMEDOUT};
use crate::os::linux::result::{Errno, SysResult, fail};
use crate::os::linux::tasks::Tasks;
use crate::os::linux::tasks::futexes::{Purpose, Waiter};
use crate::os::{Channel, Context, Wait};

pub(super) const FUTEX_WAITERS: u32 = 1 << 31;
pub(super) const FUTEX_OWNER_DIED: u32 = 1 << 30;
pub(super) const FUTEX_TID_MASK: u32 = FUTEX_OWNER_DIED - 1;

/// Changes a lock's word as the kernel does, with an atomic that orders the caller's accesses.
fn update(cx: &mut Context, lock: Futex, value: u32) -> SysResult<()> {
    lock.store(cx, value)?;
    cx.tell(Happening::LockUpdated(lock.address..lock.address + 4));
    Ok(())
}

/// Gives a lock to a thread if it is free, and says whether it was. Otherwise the lock is marked as having waiters.
fn take_for(tasks: &Tasks, cx: &mut Context, lock: Futex, core: CoreId) -> SysResult<bool> {
    let (value, id) = (lock.load(cx)?, cx.cores()[core].thread_id());
    let waiters = tasks.futexes.waiters(lock.key);
    if waiters.iter().any(|waiter| !matches!(waiter.purpose, Purpose::Lock { .. })) {
        return fail(EINVAL);
    }
    match value & FUTEX_TID_MASK {
        0 => {
            update(cx, lock, id | value & FUTEX_OWNER_DIED | if waiters.is_empty() { 0 } else { FUTEX_WAITERS })?;
            Ok(true)
        }
        owner if owner == id => fail(EDEADLK),
        owner if cx.cores().find_thread(owner).is_none() => fail(ESRCH),
        _ => update(cx, lock, value | FUTEX_WAITERS).map(|()| false),
    }
}

pub(super) fn try_lock(tasks: &Tasks, cx: &mut Context, lock: Futex) -> SysResult<u64> {
    if take_for(tasks, cx, lock, cx.caller())? { Ok(0) } else { fail(EAGAIN) }
}

pub(super) fn lock(tasks: &mut Tasks, cx: &mut Context, lock: Futex, deadline: Option<u64>) -> SysResult<u64> {
    if take_for(tasks, cx, lock, cx.caller())? {
        return Ok(0);
    }
    tasks.futexes.join(lock.key, Waiter { core: cx.caller(), purpose: Purpose::Lock { address: lock.address } });
    let wait = Wait::on([Channel::Futex(lock.address)]).until(deadline);
    Err(wait.then_giving(Errno(ETIMEDOUT).as_result()).always_restarted().into())
}

pub(super) fn unlock(tasks: &mut Tasks, cx: &mut Context, lock: Futex) -> SysResult<u64> {
    if lock.load(cx)? & FUTEX_TID_MASK != cx.core().thread_id() {
        return fail(EPERM);
    }
    hand_over(tasks, cx, lock, 0).map(|()| 0)
}

/// Gives a lock to the thread that has waited longest, or frees it. `died` is 0 or [`FUTEX_OWNER_DIED`].
pub(super) fn hand_over(tasks: &mut Tasks, cx: &mut Context, lock: Futex, died: u32) -> SysResult<()> {
    match tasks.futexes.waiters(lock.key).first() {
        None => update(cx, lock, died),
        Some(&Waiter { core, purpose: Purpose::Lock { .. } }) => {
            update(cx, lock, cx.cores()[core].thread_id() | FUTEX_WAITERS | died)?;
            tasks.finish(cx.cores_mut(), core, 0);
            Ok(())
        }
        Some(_) => fail(EINVAL),
    }
}

/// Serves `FUTEX_CMP_REQUEUE_PI`. The first waiter of a futex takes the lock if that is free, and up to `count` more
/// wait for the lock instead.
pub(super) fn requeue(tasks: &mut Tasks, cx: &mut Context, from: Futex, lock: Futex, count: usize) -> SysResult<u64> {
    let waiters: Vec<_> = tasks.futexes.waiters(from.key).iter().take(count + 1).copied().collect();
    for &Waiter { core, purpose } in &waiters {
        let address = match purpose {
            Purpose::Requeue { lock: key, address } if key == lock.key => address,
            Purpose::Requeue { .. } | Purpose::Wake { .. } | Purpose::Lock { .. } => return fail(EINVAL),
        };
        if take_for(tasks, cx, lock, core)? {
            tasks.finish(cx.cores_mut(), core, 0);
        } else {
            from.requeue(tasks, cx, lock, Waiter { core, purpose: Purpose::Lock { address } });
        }
    }
    Ok(waiters.len() as u64)
}
