//! The calls on signals. This file has those on actions and masks, and those that wait for a signal.

mod delivery;
mod frame;
mod kill;
mod order;
mod stack;

use std::rc::Rc;

pub(super) use delivery::{Taken, leave_handler, raise_fault, take};
pub(crate) use frame::trampoline as signal_trampoline;
pub(super) use kill::{from_caller, kill, kill_thread, queue};
pub(super) use order::note_prepared;
pub(super) use stack::alternate_stack;

use super::result::{SysResult, fail};
use super::tasks::Tasks;
use super::tasks::actions::{Action, Disposition};
use super::time;
pub(super) use crate::base::signal::{SIGPIPE, SIGXFSZ};
use crate::base::signal::{UNBLOCKABLE, bit, is_signal};
use crate::os::host::errno::{EAGAIN, EINVAL};
use crate::os::{Channel, Context, Wait};

/// A set of signals takes this many bytes.
const SET_SIZE: u64 = 8;

const SIG_BLOCK: u32 = 0;
const SIG_UNBLOCK: u32 = 1;
const SIG_SETMASK: u32 = 2;

fn check_size(size: u64) -> SysResult<()> {
    if size == SET_SIZE { Ok(()) } else { fail(EINVAL) }
}

fn read_set(cx: &mut Context, address: u64, size: u64) -> SysResult<u64> {
    check_size(size)?;
    let [set] = cx.read_fields(address, SET_SIZE as usize)?;
    Ok(set)
}

/// Serves `rt_sigaction`. Either of the addresses of the `new` and the `old` action may be null.
pub(super) fn set_action(
    tasks: &mut Tasks,
    cx: &mut Context,
    [signal, new, old, size, ..]: [u64; 6],
) -> SysResult<u64> {
    check_size(size)?;
    let signal = match u8::try_from(signal as u32) {
        Ok(signal) if is_signal(signal) && (new == 0 || bit(signal) & UNBLOCKABLE == 0) => signal,
        _ => return fail(EINVAL),
    };
    let (pid, mask_offset) = (cx.pid(), 2 * cx.xlen().bytes() as u64);
    let before = tasks.processes[pid].actions.get(signal);
    if new != 0 {
        let [handler, flags] = cx.read_words(new)?;
        let mask = read_set(cx, new.wrapping_add(mask_offset), size)?;
        note_prepared(cx, signal);
        let actions = Rc::make_mut(&mut tasks.processes[pid].actions);
        let was_ignored = actions.disposition(signal) == Disposition::Ignore;
        actions.set(signal, Action { handler, flags, mask });
        if actions.disposition(signal) == Disposition::Ignore {
            tasks.discard(cx.cores_mut(), pid, bit(signal));
        } else if was_ignored {
            tasks.resume_timers(cx.cores(), cx.clock(), pid, signal);
        }
    }
    if old != 0 {
        cx.write_words(old, &[before.handler, before.flags])?;
        cx.write_fields(old.wrapping_add(mask_offset), SET_SIZE as usize, &[before.mask])?;
    }
    Ok(0)
}

/// Serves `rt_sigprocmask`. Either of the addresses of the `new` and the `old` set may be null.
pub(super) fn set_mask(tasks: &mut Tasks, cx: &mut Context, [how, new, old, size, ..]: [u64; 6]) -> SysResult<u64> {
    check_size(size)?;
    let core = cx.caller();
    let before = tasks.threads.get(core).traits.mask;
    if new != 0 {
        let set = read_set(cx, new, size)?;
        let mask = match how as u32 {
            SIG_BLOCK => before | set,
            SIG_UNBLOCK => before & !set,
            SIG_SETMASK => set,
            _ => return fail(EINVAL),
        };
        tasks.set_mask(cx.cores_mut(), core, mask);
    }
    if old != 0 {
        cx.write_fields(old, SET_SIZE as usize, &[before])?;
    }
    Ok(0)
}

/// Blocks the signals of the set at `address`, in place of the thread's own, until [`restore_mask`] or a handler's
/// return. A null address changes nothing.
pub(super) fn mask_during_call(tasks: &mut Tasks, cx: &mut Context, address: u64, size: u64) -> SysResult<()> {
    if address != 0 {
        let (core, mask) = (cx.caller(), read_set(cx, address, size)?);
        let thread = tasks.threads.get_mut(core);
        thread.saved_mask.get_or_insert(thread.traits.mask);
        tasks.set_mask(cx.cores_mut(), core, mask);
    }
    Ok(())
}

/// Gives the calling thread its own mask again, if a call has put another in its place.
pub(super) fn restore_mask(tasks: &mut Tasks, cx: &mut Context) {
    let core = cx.caller();
    if let Some(mask) = tasks.threads.get(core).saved_mask {
        tasks.threads.get_mut(core).saved_mask = None;
        tasks.set_mask(cx.cores_mut(), core, mask);
    }
}

/// Serves `rt_sigpending`.
pub(super) fn pending(tasks: &Tasks, cx: &mut Context, address: u64, size: u64) -> SysResult<u64> {
    if size > SET_SIZE {
        return fail(EINVAL);
    }
    let thread = tasks.threads.get(cx.caller());
    let set = (thread.pending.set() | tasks.processes[cx.pid()].pending.set()) & thread.traits.mask;
    cx.write_fields(address, size as usize, &[set])?;
    Ok(0)
}

/// Serves `rt_sigsuspend`, which ends only when a handler has run.
pub(super) fn suspend(tasks: &mut Tasks, cx: &mut Context, address: u64, size: u64) -> SysResult<u64> {
    read_set(cx, address, size)?;
    mask_during_call(tasks, cx, address, size)?;
    Err(Wait::on([]).never_restarted().into())
}

/// Serves `rt_sigtimedwait`, which takes a signal without running its handler.
pub(super) fn wait(tasks: &mut Tasks, cx: &mut Context, [set, info, timeout, size, ..]: [u64; 6]) -> SysResult<u64> {
    let awaited = read_set(cx, set, size)? & !UNBLOCKABLE;
    let deadline = time::timeout(cx, timeout)?;
    let (core, clock) = (cx.caller(), cx.clock());
    let next = tasks.next_signal(cx.cores(), core, awaited);
    if let Some(taken) = next.and_then(|signal| tasks.take_signal(cx.cores_mut(), clock, core, signal)) {
        order::note_taken(cx, &taken);
        if info != 0 {
            cx.write_bytes(info, &taken.bytes(cx.xlen()))?;
        }
        return Ok(taken.signal.into());
    }
    if deadline.is_some_and(|deadline| deadline <= clock.nanoseconds()) {
        return fail(EAGAIN);
    }
    Err(Wait::on([Channel::Signals(awaited)]).until(deadline).never_restarted().into())
}
