//! What a thread's end does to futexes: it gives up the locks that it holds, and wakes whoever joins it.
//!
//! The guest keeps the list of a thread's robust locks, so any damage in that list only ends the walk.

use super::locks::{self, FUTEX_OWNER_DIED, FUTEX_TID_MASK, FUTEX_WAITERS};
use super::{ANY, Futex};
use crate::base::CoreId;
use crate::os::Context;
use crate::os::host::errno::{EINVAL, ESRCH};
use crate::os::linux::result::{Errno, SysResult, fail};
use crate::os::linux::tasks::Tasks;
use crate::os::linux::tasks::futexes::{FutexKey, Purpose};

/// Linux follows a list no further than this, in case it is a circle.
const ROBUST_LIST_LIMIT: usize = 2048;
/// A list's head is its first entry, the offset from an entry to its futex, and the entry that is being changed.
const HEAD_WORDS: u64 = 3;
/// This bit of a pointer to an entry says that its lock has priority inheritance.
const INHERITS: u64 = 1;

/// Serves `set_robust_list`.
pub fn set_robust_list(tasks: &mut Tasks, cx: &Context, head: u64, size: u64) -> SysResult<u64> {
    if size != HEAD_WORDS * cx.xlen().bytes() as u64 {
        return fail(EINVAL);
    }
    tasks.threads.get_mut(cx.caller()).robust_list = head;
    Ok(0)
}

/// Serves `get_robust_list`.
pub fn get_robust_list(tasks: &Tasks, cx: &mut Context, tid: u64, head: u64, size: u64) -> SysResult<u64> {
    let core = cx.named_thread(tid).ok_or(Errno(ESRCH))?;
    cx.write_words(size, &[HEAD_WORDS * cx.xlen().bytes() as u64])?;
    cx.write_words(head, &[tasks.threads.get(core).robust_list])?;
    Ok(0)
}

/// Does all that the end of a thread does to futexes. The thread must be one of the caller's process.
pub fn release_all(tasks: &mut Tasks, cx: &mut Context, core: CoreId) {
    let thread = tasks.threads.get(core);
    let (head, joined, id) = (thread.robust_list, thread.cleared_at_exit, cx.cores()[core].thread_id());
    if head != 0 {
        _ = release_list(tasks, cx, head, id);
    }
    // A lock with priority inheritance goes to its next waiter even if it is not robust.
    for (key, waiter) in tasks.futexes.contended_locks() {
        if let Purpose::Lock { address } = waiter.purpose
            && [true, false].iter().any(|&private| Futex::at(cx, address, private).is_ok_and(|it| it.key == key))
            && cx.peek(address).is_ok_and(|word| u32::from_le_bytes(word) & FUTEX_TID_MASK == id)
        {
            _ = locks::hand_over(tasks, cx, Futex { address, key }, FUTEX_OWNER_DIED);
        }
    }
    // A detached thread may already have unmapped the word.
    if joined != 0 && cx.memory_mut().store(joined, 0u32).is_ok() {
        _ = contended(tasks, cx, joined).and_then(|futex| futex.wake(tasks, cx, 1, ANY));
    }
}

/// Gives the futex at an address, under whichever of its two keys it has waiters.
fn contended(tasks: &Tasks, cx: &Context, address: u64) -> SysResult<Futex> {
    let key = FutexKey::Private { space: cx.space(), address };
    Ok(Futex::at(cx, address, !tasks.futexes.waiters(key).is_empty())?)
}

fn release_list(tasks: &mut Tasks, cx: &mut Context, head: u64, id: u32) -> SysResult<()> {
    let [mut entry, offset, changing] = cx.peek_words(head)?;
    for _ in 0..ROBUST_LIST_LIMIT {
        if entry & !INHERITS == head {
            break;
        }
        let [next] = cx.peek_words(entry & !INHERITS)?;
        if entry != changing {
            release(tasks, cx, entry, offset, id, false)?;
        }
        entry = next;
    }
    if changing == 0 { Ok(()) } else { release(tasks, cx, changing, offset, id, true) }
}

/// Marks the lock of one entry as that of a dead owner, and lets a waiter have it.
fn release(tasks: &mut Tasks, cx: &mut Context, entry: u64, offset: u64, id: u32, is_changing: bool) -> SysResult<()> {
    let lock = contended(tasks, cx, cx.xlen().unsigned((entry & !INHERITS).wrapping_add(offset)))?;
    let value = lock.load(cx)?;
    let inherits = entry & INHERITS != 0;
    if value & FUTEX_TID_MASK == id {
        if inherits {
            return locks::hand_over(tasks, cx, lock, FUTEX_OWNER_DIED);
        }
        lock.store(cx, value & FUTEX_WAITERS | FUTEX_OWNER_DIED)?;
    } else if inherits || !is_changing || value & FUTEX_TID_MASK != 0 {
        return Ok(());
    }
    // A thread that died just after it had unlocked may not have woken the next one yet.
    lock.wake(tasks, cx, 1, ANY).map(drop)
}
