//! The calls on a process's timers: the three of `setitimer`, and those of `timer_create`.

use super::{
    MICROSECOND, SECOND, TIMER_ABSTIME, TIMESPEC_FIELD, find_clock, give, now, read_timespec, timespec, timeval,
};
use crate::base::Access;
use crate::base::signal::{SIGALRM, SIGPROF, SIGVTALRM, is_signal};
use crate::os::Context;
use crate::os::host::errno::{EAGAIN, EINVAL};
use crate::os::limits::RLIMIT_SIGPENDING;
use crate::os::linux::result::{Errno, SysResult, fail};
use crate::os::linux::signals::note_prepared;
use crate::os::linux::tasks::Tasks;
use crate::os::linux::tasks::timers::{ClockKind, Timer, TimerId, TimerKey};

const SIGEV_SIGNAL: u64 = 0;
const SIGEV_NONE: u64 = 1;
/// A C library starts the threads of this kind itself, so Linux takes it for a plain signal.
const SIGEV_THREAD: u64 = 2;
const SIGEV_THREAD_ID: u64 = 4;

/// Gives a timer's interval, and the time to its next expiry.
fn setting(tasks: &Tasks, cx: &Context, key: TimerKey) -> [u64; 2] {
    tasks.timers.get(key).map_or([0, 0], |timer| [timer.interval(), timer.remaining(now(tasks, cx, timer.clock))])
}

/// Gives the key of one of `setitimer`'s timers, and that timer as it is before it is set.
fn interval_timer(cx: &Context, which: u64) -> Result<(TimerKey, Timer), Errno> {
    let (clock, signal) = match which as u32 {
        0 => (ClockKind::Wall { origin: 0 }, SIGALRM),
        1 => (ClockKind::Process(cx.pid()), SIGVTALRM),
        2 => (ClockKind::Process(cx.pid()), SIGPROF),
        _ => return Err(Errno(EINVAL)),
    };
    Ok(((cx.pid(), TimerId::Interval(which as u8)), Timer::new(clock, Some(signal))))
}

/// Gives the fields of a `struct itimerval`. A timer that is set never reads as 0.
fn itimerval(setting: [u64; 2]) -> Vec<u64> {
    setting.map(|time| timeval(if time == 0 { 0 } else { time.max(MICROSECOND) })).concat()
}

/// Serves `getitimer`.
pub fn get_interval(tasks: &Tasks, cx: &mut Context, which: u64, address: u64) -> SysResult<u64> {
    let (key, _) = interval_timer(cx, which)?;
    cx.write_words(address, &itimerval(setting(tasks, cx, key)))?;
    Ok(0)
}

/// Serves `setitimer`. A null `new` setting clears the timer.
pub fn set_interval(tasks: &mut Tasks, cx: &mut Context, which: u64, new: u64, old: u64) -> SysResult<u64> {
    let (key, timer) = interval_timer(cx, which)?;
    let fields: [u64; 4] = if new == 0 { [0; 4] } else { cx.read_words(new)? };
    let nanoseconds = |seconds: u64, microseconds: u64| {
        let is_valid = (cx.xlen().signed(seconds) as i64) >= 0 && microseconds < SECOND / MICROSECOND;
        is_valid.then(|| seconds.saturating_mul(SECOND).saturating_add(microseconds * MICROSECOND)).ok_or(Errno(EINVAL))
    };
    let (interval, value) = (nanoseconds(fields[0], fields[1])?, nanoseconds(fields[2], fields[3])?);
    let (before, now) = (setting(tasks, cx, key), now(tasks, cx, timer.clock));
    timer.signal.into_iter().for_each(|signal| note_prepared(cx, signal));
    tasks.timers.insert(key, timer);
    tasks.timers.set(key, (value != 0).then(|| now.saturating_add(value)), interval, now, cx.clock());
    give(cx, old, cx.xlen().bytes(), &itimerval(before))
}

/// Serves `timer_create`. `event` is the address of a `struct sigevent`, or null for `SIGALRM`.
pub fn create(tasks: &mut Tasks, cx: &mut Context, clock: i32, event: u64, id_address: u64) -> SysResult<u64> {
    let mut timer = Timer::new(find_clock(tasks, cx, clock)?, Some(SIGALRM));
    let pid = cx.pid();
    let taken =
        tasks.timers.of(pid).filter_map(|((_, id), _)| if let TimerId::Posix(id) = id { Some(id) } else { None });
    let taken: Vec<_> = taken.collect();
    if taken.len() as u64 >= cx.limit(RLIMIT_SIGPENDING) {
        return fail(EAGAIN);
    }
    let id = (0..).zip(&taken).find(|(id, used)| id != *used).map_or(taken.len() as u32, |(id, _)| id);
    timer.value = id.into();
    if event != 0 {
        let [value] = cx.read_words(event)?;
        let [signal, how, tid] = cx.read_fields(event.wrapping_add(cx.xlen().bytes() as u64), 4)?;
        timer.value = value;
        timer.signal = u8::try_from(signal).ok().filter(|&signal| is_signal(signal) && how != SIGEV_NONE);
        timer.thread = cx
            .cores()
            .find_thread(tid as u32)
            .filter(|&core| how == SIGEV_THREAD_ID && cx.cores()[core].owner.pid == pid);
        let is_valid = match how {
            SIGEV_NONE => true,
            SIGEV_SIGNAL | SIGEV_THREAD => timer.signal.is_some(),
            SIGEV_THREAD_ID => timer.signal.is_some() && timer.thread.is_some(),
            _ => false,
        };
        if !is_valid {
            return fail(EINVAL);
        }
    }
    cx.memory().check(Access::Write, id_address, 4)?;
    cx.memory_mut().store(id_address, id)?;
    tasks.timers.insert((pid, TimerId::Posix(id)), timer);
    Ok(0)
}

fn find<'a>(tasks: &'a Tasks, cx: &Context, id: u64) -> Result<(TimerKey, &'a Timer), Errno> {
    let key = (cx.pid(), TimerId::Posix(id as u32));
    tasks.timers.get(key).map(|timer| (key, timer)).ok_or(Errno(EINVAL))
}

/// Serves `timer_gettime`.
pub fn get(tasks: &Tasks, cx: &mut Context, id: u64, address: u64) -> SysResult<u64> {
    let (key, _) = find(tasks, cx, id)?;
    cx.write_fields(address, TIMESPEC_FIELD, &setting(tasks, cx, key).map(timespec).concat())?;
    Ok(0)
}

/// Serves `timer_settime`.
pub fn set(tasks: &mut Tasks, cx: &mut Context, [id, flags, new, old, ..]: [u64; 6]) -> SysResult<u64> {
    let (key, timer) = find(tasks, cx, id)?;
    if new == 0 {
        return fail(EINVAL);
    }
    let (interval, value) = (read_timespec(cx, new)?, read_timespec(cx, new.wrapping_add(2 * TIMESPEC_FIELD as u64))?);
    let (before, now) = (setting(tasks, cx, key), now(tasks, cx, timer.clock));
    let expiry = if flags & TIMER_ABSTIME != 0 { value } else { now.saturating_add(value) };
    timer.signal.into_iter().for_each(|signal| note_prepared(cx, signal));
    tasks.timers.set(key, (value != 0).then_some(expiry), interval, now, cx.clock());
    give(cx, old, TIMESPEC_FIELD, &before.map(timespec).concat())
}

/// Serves `timer_getoverrun`.
pub fn overruns(tasks: &Tasks, cx: &Context, id: u64) -> SysResult<u64> {
    Ok(find(tasks, cx, id)?.1.overruns().into())
}

/// Serves `timer_delete`. A signal of the timer that has not been taken goes with it.
pub fn delete(tasks: &mut Tasks, cx: &mut Context, id: u64) -> SysResult<u64> {
    let (key @ (pid, _), timer) = find(tasks, cx, id)?;
    let pending = match timer.thread {
        Some(core) => &mut tasks.threads.get_mut(core).pending,
        None => &mut tasks.processes[pid].pending,
    };
    pending.discard_timers(|timer| timer == id as u32);
    tasks.timers.remove(key);
    tasks.assign_signals(cx.cores_mut(), pid);
    Ok(0)
}
