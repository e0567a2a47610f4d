//! The calls that read a clock or sleep, and the deadlines that other calls are given. `timers.rs` has the timers.
//!
//! Every one of Linux's clocks is derived from the machine's simulated [`Clock`]. Processor time counts a nanosecond
//! for each instruction, and all of it is the user's.

pub(super) mod timers;

use super::result::{Errno, SysResult, fail};
use super::tasks::Tasks;
use super::tasks::timers::ClockKind;
use crate::base::Clock;
use crate::loader::CLOCK_TICKS_PER_SECOND;
use crate::os::host::errno::{EINVAL, EOPNOTSUPP};
use crate::os::{Context, Wait};

pub(super) const CLOCK_REALTIME: i32 = 0;
pub(super) const CLOCK_MONOTONIC: i32 = 1;
const CLOCK_PROCESS_CPUTIME_ID: i32 = 2;
const CLOCK_THREAD_CPUTIME_ID: i32 = 3;
const CLOCK_REALTIME_COARSE: i32 = 5;
const CLOCK_REALTIME_ALARM: i32 = 8;
const CLOCK_BOOTTIME_ALARM: i32 = 9;
const CLOCK_TAI: i32 = 11;
/// This flag says that a time is a moment, and not a duration.
pub(super) const TIMER_ABSTIME: u64 = 1;

const SECOND: u64 = Clock::NANOSECONDS_PER_SECOND;
const MICROSECOND: u64 = 1000;
/// Both fields of a `struct timespec` take eight bytes, on RV32 too.
const TIMESPEC_FIELD: usize = 8;

/// Gives the nanoseconds that one of Linux's wall clocks shows when the machine is made.
fn origin(clock: i32) -> u64 {
    let is_calendar = matches!(clock, CLOCK_REALTIME | CLOCK_REALTIME_COARSE | CLOCK_REALTIME_ALARM | CLOCK_TAI);
    if is_calendar { Clock::EPOCH * SECOND } else { 0 }
}

/// Finds the clock with an id. A negative one names the processor time of a process or a thread.
fn find_clock(tasks: &Tasks, cx: &Context, clock: i32) -> Result<ClockKind, Errno> {
    const IS_THREAD: i32 = 4;
    const IS_FILE: i32 = 3;
    let named = !(clock >> 3) as u32;
    let kind = match clock {
        CLOCK_PROCESS_CPUTIME_ID => Some(ClockKind::Process(cx.pid())),
        CLOCK_THREAD_CPUTIME_ID => Some(ClockKind::Thread(cx.caller())),
        CLOCK_REALTIME..=CLOCK_BOOTTIME_ALARM | CLOCK_TAI => Some(ClockKind::Wall { origin: origin(clock) }),
        _ if clock >= 0 || clock & IS_FILE == IS_FILE => None,
        _ if clock & IS_THREAD != 0 => {
            cx.named_thread(named.into()).filter(|&core| cx.cores()[core].owner.pid == cx.pid()).map(ClockKind::Thread)
        }
        _ if named == 0 => Some(ClockKind::Process(cx.pid())),
        _ => tasks.processes.find(named).map(|_| ClockKind::Process(named)),
    };
    kind.ok_or(Errno(EINVAL))
}

fn now(tasks: &Tasks, cx: &Context, kind: ClockKind) -> u64 {
    tasks.read_clock(cx.cores(), cx.clock(), kind)
}

fn timespec(nanoseconds: u64) -> [u64; 2] {
    [nanoseconds / SECOND, nanoseconds % SECOND]
}

fn timeval(nanoseconds: u64) -> [u64; 2] {
    [nanoseconds / SECOND, nanoseconds % SECOND / MICROSECOND]
}

/// Writes a structure whose fields have `size` bytes each, unless its address is null.
fn give(cx: &mut Context, address: u64, size: usize, fields: &[u64]) -> SysResult<u64> {
    if address != 0 {
        cx.write_fields(address, size, fields)?;
    }
    Ok(0)
}

/// Reads a `timespec`, as nanoseconds.
fn read_timespec(cx: &mut Context, address: u64) -> SysResult<u64> {
    let [seconds, nanoseconds] = cx.read_fields(address, TIMESPEC_FIELD)?;
    // RV32 pads the nanoseconds with whatever was there.
    let nanoseconds = cx.xlen().unsigned(nanoseconds);
    if (seconds as i64) < 0 || nanoseconds >= SECOND {
        return fail(EINVAL);
    }
    Ok(seconds.saturating_mul(SECOND).saturating_add(nanoseconds))
}

/// Writes nanoseconds as a `timespec`.
pub(super) fn write_timespec(cx: &mut Context, address: u64, nanoseconds: u64) -> SysResult<u64> {
    cx.write_fields(address, TIMESPEC_FIELD, &timespec(nanoseconds))?;
    Ok(0)
}

/// Serves `clock_gettime`.
pub(super) fn read_clock(tasks: &Tasks, cx: &mut Context, clock: i32, address: u64) -> SysResult<u64> {
    write_timespec(cx, address, now(tasks, cx, find_clock(tasks, cx, clock)?))
}

/// Serves `clock_getres`. Every clock counts single nanoseconds.
pub(super) fn resolution(tasks: &Tasks, cx: &mut Context, clock: i32, address: u64) -> SysResult<u64> {
    find_clock(tasks, cx, clock)?;
    give(cx, address, TIMESPEC_FIELD, &timespec(1))
}

/// Serves `gettimeofday`. The time zone is UTC.
pub(super) fn time_of_day(cx: &mut Context, address: u64, zone: u64) -> SysResult<u64> {
    give(cx, address, cx.xlen().bytes(), &timeval(cx.clock().nanoseconds().saturating_add(origin(CLOCK_REALTIME))))?;
    give(cx, zone, 4, &[0, 0])
}

/// Serves `times`.
pub(super) fn process_times(tasks: &Tasks, cx: &mut Context, address: u64) -> SysResult<u64> {
    const TICK: u64 = SECOND / CLOCK_TICKS_PER_SECOND;
    let (own, children) = (now(tasks, cx, ClockKind::Process(cx.pid())), tasks.processes[cx.pid()].children_work);
    give(cx, address, cx.xlen().bytes(), &[own / TICK, 0, children / TICK, 0])?;
    Ok(cx.clock().nanoseconds() / TICK)
}

/// Serves `getrusage`.
pub(super) fn resource_usage(tasks: &Tasks, cx: &mut Context, who: i32, address: u64) -> SysResult<u64> {
    const RUSAGE_CHILDREN: i32 = -1;
    const RUSAGE_SELF: i32 = 0;
    const RUSAGE_THREAD: i32 = 1;
    let work = match who {
        RUSAGE_CHILDREN => tasks.processes[cx.pid()].children_work,
        RUSAGE_SELF => now(tasks, cx, ClockKind::Process(cx.pid())),
        RUSAGE_THREAD => now(tasks, cx, ClockKind::Thread(cx.caller())),
        _ => return fail(EINVAL),
    };
    write_usage(cx, address, work)
}

/// Writes a `struct rusage`. All of it is zero but its first field, which is the user's processor time.
pub(super) fn write_usage(cx: &mut Context, address: u64, nanoseconds: u64) -> SysResult<u64> {
    const RUSAGE_WORDS: usize = 18;
    let mut fields = timeval(nanoseconds).to_vec();
    fields.resize(RUSAGE_WORDS, 0);
    cx.write_words(address, &fields)?;
    Ok(0)
}

/// Reads the `timespec` at `address`, and gives the reading of the machine's clock that it stands for. It is a moment
/// on one of Linux's wall clocks or, with no `clock`, a duration from now.
pub(super) fn deadline(cx: &mut Context, clock: Option<i32>, address: u64) -> SysResult<u64> {
    let time = read_timespec(cx, address)?;
    Ok(match clock {
        Some(clock) => time.saturating_sub(origin(clock)),
        None => time.saturating_add(cx.clock().nanoseconds()),
    })
}

/// Gives the deadline of a call that takes a moment on a wall clock, or `None` if its address is null.
pub(super) fn moment(cx: &mut Context, clock: i32, address: u64) -> SysResult<Option<u64>> {
    (address != 0).then(|| deadline(cx, Some(clock), address)).transpose()
}

/// Gives the deadline of a call that takes a duration as a `timespec`, or `None` if its address is null. A call that
/// is served again keeps the deadline of its first attempt.
pub(super) fn timeout(cx: &mut Context, address: u64) -> SysResult<Option<u64>> {
    match cx.resumed() {
        Some(wait) => Ok(wait.deadline),
        None if address == 0 => Ok(None),
        None => deadline(cx, None, address).map(Some),
    }
}

/// Serves `clock_nanosleep`. A sleep for a duration that a signal cuts short writes what is left to `remaining`.
pub(super) fn sleep(
    tasks: &Tasks,
    cx: &mut Context,
    clock: i32,
    flags: u64,
    time: u64,
    remaining: u64,
) -> SysResult<u64> {
    match find_clock(tasks, cx, clock)? {
        ClockKind::Wall { .. } => {}
        ClockKind::Thread(core) if core == cx.caller() => return fail(EINVAL),
        ClockKind::Thread(_) | ClockKind::Process(_) => {
            cx.unsupported("sleeping on a clock of processor time");
            return fail(EOPNOTSUPP);
        }
    }
    let is_moment = flags & TIMER_ABSTIME != 0;
    let deadline = match cx.resumed().and_then(|wait| wait.deadline) {
        Some(deadline) if deadline <= cx.clock().nanoseconds() => return Ok(0),
        Some(deadline) => deadline,
        None => deadline(cx, is_moment.then_some(clock), time)?,
    };
    if cx.is_interrupted() && !is_moment {
        give(cx, remaining, TIMESPEC_FIELD, &timespec(deadline.saturating_sub(cx.clock().nanoseconds())))?;
    }
    Err(Wait::on([]).until(Some(deadline)).then_giving(0).never_restarted().into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::LinuxConfig;
    use crate::os::limits::Limits;
    use crate::os::testing::{Bench, DATA};

    #[test]
    fn sleep_passes_on_the_wall_clock_but_takes_no_processor_time() {
        let tasks = Tasks::new(&LinuxConfig::default(), Limits::new(0, 0));
        let mut bench = Bench::new();
        bench.clock.advance(7);
        bench.clock.leap_to(2_000_000_500);
        let mut cx = bench.context();
        for (clock, expected) in [(0, [1_735_689_602, 500]), (1, [2, 500]), (2, [0, 7]), (-6, [0, 7])] {
            read_clock(&tasks, &mut cx, clock, DATA).unwrap();
            assert_eq!(cx.read_words(DATA), Ok(expected));
        }
        assert_eq!(read_clock(&tasks, &mut cx, 10, DATA), fail(EINVAL));
    }

    #[test]
    fn a_deadline_is_a_moment_on_a_clock_or_a_duration() {
        let mut bench = Bench::new();
        bench.clock.advance(100);
        let mut cx = bench.context();
        cx.write_words(DATA, &[1_735_689_601, 5, 0, 5, 0, 1_000_000_000]).unwrap();
        assert_eq!(deadline(&mut cx, Some(CLOCK_REALTIME), DATA), Ok(1_000_000_005));
        assert_eq!(deadline(&mut cx, None, DATA + 16), Ok(105));
        assert_eq!(deadline(&mut cx, None, DATA + 32), fail(EINVAL));
    }
}
