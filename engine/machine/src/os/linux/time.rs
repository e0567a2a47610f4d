//! The calls that read a clock, and the deadlines that sleeps and futexes are given.
//!
//! Every one of Linux's clocks is derived from the machine's simulated [`Clock`]. Processor time counts a nanosecond
//! for each instruction of any core.

use super::result::{SysResult, fail};
use crate::base::Clock;
use crate::loader::CLOCK_TICKS_PER_SECOND;
use crate::os::context::Context;
use crate::os::host::errno::EINVAL;

pub(super) const CLOCK_REALTIME: u64 = 0;
pub(super) const CLOCK_MONOTONIC: u64 = 1;
const CLOCK_PROCESS_CPUTIME_ID: u64 = 2;
const CLOCK_THREAD_CPUTIME_ID: u64 = 3;
const CLOCK_REALTIME_COARSE: u64 = 5;
const CLOCK_TAI: u64 = 11;
/// This flag of `clock_nanosleep` says that its time is a moment, and not a duration.
pub(super) const TIMER_ABSTIME: u64 = 1;

const SECOND: u64 = Clock::NANOSECONDS_PER_SECOND;
const MICROSECOND: u64 = 1000;
/// Both fields of a `struct timespec` take eight bytes, on RV32 too.
const TIMESPEC_FIELD: usize = 8;

/// Gives the nanoseconds that one of Linux's clocks shows when the machine is made.
fn origin(clock: u64) -> u64 {
    if matches!(clock, CLOCK_REALTIME | CLOCK_REALTIME_COARSE | CLOCK_TAI) { Clock::EPOCH * SECOND } else { 0 }
}

/// Gives the nanoseconds that one of Linux's clocks shows now.
fn now(cx: &Context, clock: u64) -> u64 {
    match clock {
        CLOCK_PROCESS_CPUTIME_ID | CLOCK_THREAD_CPUTIME_ID => cx.clock().time().0,
        _ => cx.clock().nanoseconds().saturating_add(origin(clock)),
    }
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

/// Serves `clock_gettime`.
pub(super) fn read_clock(cx: &mut Context, clock: u64, address: u64) -> SysResult<u64> {
    give(cx, address, TIMESPEC_FIELD, &timespec(now(cx, clock)))
}

/// Serves `clock_getres`. Every clock counts single nanoseconds.
pub(super) fn resolution(cx: &mut Context, address: u64) -> SysResult<u64> {
    give(cx, address, TIMESPEC_FIELD, &timespec(1))
}

/// Serves `gettimeofday`.
pub(super) fn time_of_day(cx: &mut Context, address: u64) -> SysResult<u64> {
    give(cx, address, cx.xlen().bytes(), &timeval(now(cx, CLOCK_REALTIME)))
}

/// Serves `times`. All processor time is the user's, and none is the system's or a child's.
pub(super) fn process_times(cx: &mut Context, address: u64) -> SysResult<u64> {
    const TICK: u64 = SECOND / CLOCK_TICKS_PER_SECOND;
    give(cx, address, cx.xlen().bytes(), &[now(cx, CLOCK_PROCESS_CPUTIME_ID) / TICK, 0, 0, 0])?;
    Ok(now(cx, CLOCK_MONOTONIC) / TICK)
}

/// Serves `getrusage`. All of the structure is zero but its first field, which is the user's processor time.
pub(super) fn resource_usage(cx: &mut Context, address: u64) -> SysResult<u64> {
    const RUSAGE_WORDS: usize = 18;
    let mut fields = timeval(now(cx, CLOCK_PROCESS_CPUTIME_ID)).to_vec();
    fields.resize(RUSAGE_WORDS, 0);
    give(cx, address, cx.xlen().bytes(), &fields)
}

/// Reads the `timespec` at `address`, and gives the reading of the machine's clock that it stands for. It is a moment
/// on one of Linux's clocks or, with no `clock`, a duration from now.
pub(super) fn deadline(cx: &mut Context, clock: Option<u64>, address: u64) -> SysResult<u64> {
    let [seconds, nanoseconds] = cx.read_fields(address, TIMESPEC_FIELD)?;
    // RV32 pads the nanoseconds with whatever was there.
    let nanoseconds = cx.xlen().unsigned(nanoseconds);
    if (seconds as i64) < 0 || nanoseconds >= SECOND {
        return fail(EINVAL);
    }
    let time = seconds.saturating_mul(SECOND).saturating_add(nanoseconds);
    Ok(match clock {
        Some(clock) => time.saturating_sub(origin(clock)),
        None => time.saturating_add(cx.clock().nanoseconds()),
    })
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::testing::{Bench, DATA};

    #[test]
    fn sleep_passes_on_the_wall_clock_but_takes_no_processor_time() {
        let mut bench = Bench::new();
        bench.clock.advance(7);
        bench.clock.leap_to(2_000_000_500);
        let mut cx = bench.context();
        for (clock, expected) in [(0, [1_735_689_602, 500]), (1, [2, 500]), (2, [0, 7])] {
            read_clock(&mut cx, clock, DATA).unwrap();
            assert_eq!(cx.read_words(DATA), Ok(expected));
        }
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
