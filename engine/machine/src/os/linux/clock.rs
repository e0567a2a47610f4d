//! Simulated time: a nanosecond for each instruction, and a leap whenever every core sleeps.

use syscalls::riscv64::Sysno;

use crate::os::errno::EINVAL;
use crate::os::{After, Served};
use crate::state::State;
use crate::{CoreId, Machine, Status};

pub(in crate::os) const NANOSECONDS: u64 = 1_000_000_000;
/// The wall clock starts at the first second of 2025.
pub(in crate::os) const EPOCH: u64 = 1_735_689_600;

/// The nanoseconds at which a clock, given by Linux's number, starts.
pub(super) fn origin(clock: u64) -> u64 {
    if matches!(clock, 0 | 5 | 11) { EPOCH * NANOSECONDS } else { 0 }
}

impl State {
    pub(crate) fn clock(&self) -> u64 {
        self.time.0.saturating_add(self.process.slept)
    }
}

impl Machine {
    pub(super) fn read_clock(&mut self, call: Sysno, a: u64, b: u64) -> Served<i64> {
        let (now, busy) = (self.state.clock(), self.state.time.0);
        let split = |time: u64, unit: u64| vec![time / NANOSECONDS, time % NANOSECONDS / unit];
        let (address, size, fields, result) = match call {
            Sysno::clock_getres => (b, 8, split(1, 1), 0),
            Sysno::clock_gettime if matches!(a, 2 | 3) => (b, 8, split(busy, 1), 0),
            Sysno::clock_gettime => (b, 8, split(now.saturating_add(origin(a)), 1), 0),
            Sysno::gettimeofday => (a, self.xlen.bytes(), split(now.saturating_add(origin(0)), 1000), 0),
            Sysno::times => {
                (a, self.xlen.bytes(), vec![busy / (NANOSECONDS / 100), 0, 0, 0], now / (NANOSECONDS / 100))
            }
            _ => (b, self.xlen.bytes(), [split(busy, 1000), vec![0; 16]].concat(), 0),
        };
        if address == 0 { Ok(result as i64) } else { self.write_fields(address, size, &fields).map(|()| result as i64) }
    }

    /// The moment that a `timespec` means: on `clock`, or with `None` from now. `None` if it is invalid.
    pub(super) fn deadline(&mut self, clock: Option<u64>, address: u64) -> Served<Option<u64>> {
        let [seconds, nanoseconds] = self.read_fields(address, 8)?;
        // RV32 pads the nanoseconds with whatever was there.
        let nanoseconds = self.xlen.unsigned(nanoseconds);
        let time = seconds.saturating_mul(NANOSECONDS).saturating_add(nanoseconds);
        let deadline =
            clock.map_or(time.saturating_add(self.state.clock()), |clock| time.saturating_sub(origin(clock)));
        Ok((seconds as i64 >= 0 && nanoseconds < NANOSECONDS).then_some(deadline))
    }

    pub(super) fn sleep(&mut self, id: CoreId, clock: Option<u64>, address: u64) -> Served<After> {
        let Some(deadline) = self.deadline(clock, address)? else { return Ok(self.returning(id, -EINVAL as u64)) };
        self.returning(id, 0);
        self.state.process.threads.set_alarm(id, deadline);
        Ok(After::Stay(Status::Asleep))
    }
}
