//! The calls on futexes. A waiter is woken in the order of its coming, and the waker gives it its result.
//!
//! This file has the plain futexes, `locks.rs` those with priority inheritance, and `robust.rs` what a thread's end does
//! to them.

mod locks;
mod robust;

pub(super) use robust::{get_robust_list, release_all, set_robust_list};

use super::result::{Errno, SysResult, fail};
use super::tasks::Tasks;
use super::tasks::futexes::{FutexKey, Purpose, Waiter};
use super::time::{self, CLOCK_MONOTONIC, CLOCK_REALTIME};
use crate::base::{Access, Address};
use crate::hart::Status;
use crate::os::host::errno::{EAGAIN, EINVAL, ENOSYS, ETIMEDOUT};
use crate::os::{Channel, Context, Wait};

const FUTEX_PRIVATE_FLAG: u32 = 128;
const FUTEX_CLOCK_REALTIME: u32 = 256;
const FUTEX_WAIT: u32 = 0;
const FUTEX_WAKE: u32 = 1;
const FUTEX_REQUEUE: u32 = 3;
const FUTEX_CMP_REQUEUE: u32 = 4;
const FUTEX_WAKE_OP: u32 = 5;
const FUTEX_LOCK_PI: u32 = 6;
const FUTEX_UNLOCK_PI: u32 = 7;
const FUTEX_TRYLOCK_PI: u32 = 8;
const FUTEX_WAIT_BITSET: u32 = 9;
const FUTEX_WAKE_BITSET: u32 = 10;
const FUTEX_WAIT_REQUEUE_PI: u32 = 11;
const FUTEX_CMP_REQUEUE_PI: u32 = 12;
const FUTEX_LOCK_PI2: u32 = 13;

/// The bit set that matches every other.
const ANY: u32 = u32::MAX;
/// The most futexes that `futex_waitv` takes.
const FUTEX_WAITV_MAX: u64 = 128;
/// This flag of `futex_waitv` gives the only size of futex that Linux has.
const FUTEX_32: u32 = 2;

/// A futex, as the calling thread has named it.
#[derive(Clone, Copy)]
struct Futex {
    address: u64,
    key: FutexKey,
}

impl Futex {
    fn at(cx: &Context, address: u64, is_private: bool) -> Result<Self, Errno> {
        if !address.is_multiple_of(4) {
            return Err(Errno(EINVAL));
        }
        let key = match cx.memory().shared_key(address).filter(|_| !is_private) {
            Some((object, offset)) => FutexKey::Shared { object, offset },
            None => FutexKey::Private { space: cx.space(), address },
        };
        Ok(Self { address, key })
    }

    fn load(self, cx: &mut Context) -> SysResult<u32> {
        Ok(cx.memory_mut().load(self.address)?)
    }

    fn store(self, cx: &mut Context, value: u32) -> SysResult<()> {
        Ok(cx.memory_mut().store(self.address, value)?)
    }

    /// Fails with `EAGAIN` unless the futex holds the value that its caller saw.
    fn expect(self, cx: &mut Context, value: u32) -> SysResult<()> {
        if self.load(cx)? == value { Ok(()) } else { fail(EAGAIN) }
    }

    /// Queues the caller, and blocks its call.
    fn wait(self, tasks: &mut Tasks, cx: &Context, purpose: Purpose, deadline: Option<u64>) -> SysResult<u64> {
        tasks.futexes.join(self.key, Waiter { core: cx.caller(), purpose });
        let wait = Wait::on([Channel::Futex(self.address)]).until(deadline).then_giving(Errno(ETIMEDOUT).as_result());
        // A wait with a timeout would start its time again.
        Err(if deadline.is_some() { wait.never_restarted() } else { wait }.into())
    }

    /// Wakes up to `count` of the waiters that have any of these bits, and gives how many there were.
    fn wake(self, tasks: &mut Tasks, cx: &mut Context, count: usize, wanted: u32) -> SysResult<u64> {
        let mut woken = Vec::new();
        for waiter in tasks.futexes.waiters(self.key) {
            match waiter.purpose {
                _ if woken.len() == count => break,
                Purpose::Wake { bits, result } if bits & wanted != 0 => woken.push((waiter.core, result)),
                Purpose::Wake { .. } => {}
                Purpose::Lock { .. } | Purpose::Requeue { .. } => return fail(EINVAL),
            }
        }
        for &(core, result) in &woken {
            tasks.finish(cx.cores_mut(), core, result);
        }
        Ok(woken.len() as u64)
    }

    /// Moves a waiter of this futex to another.
    fn requeue(self, tasks: &mut Tasks, cx: &mut Context, to: Self, waiter: Waiter) {
        tasks.futexes.requeue(self.key, to.key, waiter);
        if let status @ Status::AtFutex(_) = &mut cx.cores_mut()[waiter.core].status {
            *status = Status::AtFutex(Address(to.address));
        }
    }
}

/// Gives how many threads a wake is for. Linux wakes one even if it is asked for none.
fn at_least_one(count: u32) -> usize {
    (count as i32).max(1) as usize
}

/// Serves `futex`.
pub(super) fn futex(tasks: &mut Tasks, cx: &mut Context, arguments: [u64; 6]) -> SysResult<u64> {
    let [address, operation, value, timeout_or_count, other_address, last] = arguments;
    let [operation, value, count, last] = [operation, value, timeout_or_count, last].map(|word| word as u32);
    let command = operation & !(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME);
    let is_private = operation & FUTEX_PRIVATE_FLAG != 0;
    let is_realtime = operation & FUTEX_CLOCK_REALTIME != 0;
    if is_realtime && !matches!(command, FUTEX_WAIT_BITSET | FUTEX_WAIT_REQUEUE_PI | FUTEX_LOCK_PI2) {
        return fail(ENOSYS);
    }
    let clock = if is_realtime || command == FUTEX_LOCK_PI { CLOCK_REALTIME } else { CLOCK_MONOTONIC };
    let moment = |cx: &mut Context| time::moment(cx, clock, timeout_or_count);
    let futex = Futex::at(cx, address, is_private)?;
    let other = Futex::at(cx, other_address, is_private);

    match command {
        FUTEX_WAIT_BITSET | FUTEX_WAKE_BITSET if last == 0 => fail(EINVAL),
        FUTEX_WAIT | FUTEX_WAIT_BITSET => {
            let (deadline, bits) =
                if command == FUTEX_WAIT { (time::timeout(cx, timeout_or_count)?, ANY) } else { (moment(cx)?, last) };
            futex.expect(cx, value)?;
            futex.wait(tasks, cx, Purpose::Wake { bits, result: 0 }, deadline)
        }
        FUTEX_WAKE => futex.wake(tasks, cx, at_least_one(value), ANY),
        FUTEX_WAKE_BITSET => futex.wake(tasks, cx, at_least_one(value), last),
        FUTEX_REQUEUE | FUTEX_CMP_REQUEUE | FUTEX_CMP_REQUEUE_PI if (value as i32) < 0 || (count as i32) < 0 => {
            fail(EINVAL)
        }
        FUTEX_REQUEUE | FUTEX_CMP_REQUEUE => {
            let other = other?;
            if command == FUTEX_CMP_REQUEUE {
                futex.expect(cx, last)?;
            }
            let woken = futex.wake(tasks, cx, value as usize, ANY)?;
            let moved: Vec<_> = tasks.futexes.waiters(futex.key).iter().take(count as usize).copied().collect();
            moved.iter().for_each(|&waiter| futex.requeue(tasks, cx, other, waiter));
            Ok(woken + moved.len() as u64)
        }
        FUTEX_WAKE_OP => {
            let other = other?;
            let (new, wakes_other) = operate(last, other.load(cx)?)?;
            other.store(cx, new)?;
            let woken = futex.wake(tasks, cx, at_least_one(value), ANY)?;
            Ok(woken + if wakes_other { other.wake(tasks, cx, at_least_one(count), ANY)? } else { 0 })
        }
        FUTEX_LOCK_PI | FUTEX_LOCK_PI2 => {
            let deadline = moment(cx)?;
            locks::lock(tasks, cx, futex, deadline)
        }
        FUTEX_TRYLOCK_PI => locks::try_lock(tasks, cx, futex),
        FUTEX_UNLOCK_PI => locks::unlock(tasks, cx, futex),
        FUTEX_WAIT_REQUEUE_PI | FUTEX_CMP_REQUEUE_PI if other?.key == futex.key => fail(EINVAL),
        FUTEX_WAIT_REQUEUE_PI => {
            let deadline = moment(cx)?;
            futex.expect(cx, value)?;
            futex.wait(tasks, cx, Purpose::Requeue { lock: other?.key, address: other_address }, deadline)
        }
        FUTEX_CMP_REQUEUE_PI if value != 1 => fail(EINVAL),
        FUTEX_CMP_REQUEUE_PI => {
            futex.expect(cx, last)?;
            locks::requeue(tasks, cx, futex, other?, count as usize)
        }
        // Linux has no other command.
        _ => fail(ENOSYS),
    }
}

/// Works out the operation that `FUTEX_WAKE_OP` packs into one word. It gives the second futex's new value, and whether
/// its old one passes the comparison.
fn operate(packed: u32, old: u32) -> Result<(u32, bool), Errno> {
    const OPERAND_IS_SHIFT: u32 = 1 << 31;
    // Both numbers are signed, and twelve bits wide.
    let (operand, compared) = ((packed << 8) as i32 >> 20, (packed << 20) as i32 >> 20);
    let operand = if packed & OPERAND_IS_SHIFT != 0 { 1 << (operand & 31) } else { operand as u32 };
    let results = [operand, old.wrapping_add(operand), old | operand, old & !operand, old ^ operand];
    let order = (old as i32).cmp(&compared);
    let comparisons = [order.is_eq(), order.is_ne(), order.is_lt(), order.is_le(), order.is_gt(), order.is_ge()];
    let (new, passes) = (results.get(packed as usize >> 28 & 7), comparisons.get(packed as usize >> 24 & 15));
    new.copied().zip(passes.copied()).ok_or(Errno(ENOSYS))
}

/// Serves `futex_waitv`, which waits on several futexes and gives the index of the one that is woken.
pub(super) fn wait_on_any(tasks: &mut Tasks, cx: &mut Context, arguments: [u64; 6]) -> SysResult<u64> {
    const ENTRY_SIZE: u64 = 24;
    let [list, count, flags, timeout, clock, _] = arguments;
    let has_clock = timeout == 0 || matches!(clock as i32, CLOCK_REALTIME | CLOCK_MONOTONIC);
    if flags != 0 || list == 0 || !(1..=FUTEX_WAITV_MAX).contains(&count) || !has_clock {
        return fail(EINVAL);
    }
    let deadline = time::moment(cx, clock as i32, timeout)?;
    cx.memory().check(Access::Read, list, count * ENTRY_SIZE)?;
    let mut futexes = Vec::new();
    for index in 0..count {
        // The last field is the flags, with a reserved zero above them.
        let [value, address, flags] = cx.read_fields(list + index * ENTRY_SIZE, 8)?;
        if flags & !u64::from(FUTEX_PRIVATE_FLAG) != FUTEX_32.into() {
            return fail(EINVAL);
        }
        let futex = Futex::at(cx, address, flags as u32 & FUTEX_PRIVATE_FLAG != 0)?;
        futex.expect(cx, value as u32)?;
        futexes.push(futex);
    }
    for (result, futex) in (0..).zip(&futexes) {
        tasks.futexes.join(futex.key, Waiter { core: cx.caller(), purpose: Purpose::Wake { bits: ANY, result } });
    }
    let wait = Wait::on([Channel::Futex(futexes[0].address)]).until(deadline);
    Err(wait.then_giving(Errno(ETIMEDOUT).as_result()).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The words are what Linux's `FUTEX_OP(op, operand, comparison, compared)` makes.
    #[test]
    fn a_packed_operation_has_signed_operands_and_may_shift() {
        let pack = |op: u32, operand: u32, cmp: u32, compared: u32| op << 28 | cmp << 24 | operand << 12 | compared;
        assert_eq!(operate(pack(1, 0xfff, 4, 0xffe), 0), Ok((u32::MAX, true)));
        assert_eq!(operate(pack(8 | 2, 4, 0, 1), 3), Ok((19, false)));
        assert_eq!(operate(pack(5, 0, 0, 0), 0), Err(Errno(ENOSYS)));
    }
}
