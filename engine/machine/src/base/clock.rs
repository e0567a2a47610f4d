//! The simulated clock. It never reads the host's clock, so that every run can be repeated.

use super::Time;

/// The clock that the guest reads. Each instruction takes a nanosecond, and the clock leaps when every core sleeps.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Clock {
    time: Time,
    /// The nanoseconds that passed while every core slept.
    slept: u64,
}

impl Clock {
    pub const NANOSECONDS_PER_SECOND: u64 = 1_000_000_000;
    /// The wall clock starts at this Unix time, which is the first second of 2025.
    pub const EPOCH: u64 = 1_735_689_600;

    /// Gives the number of instructions that all the cores have retired.
    #[inline]
    pub fn time(self) -> Time {
        self.time
    }

    /// Gives the nanoseconds since the machine was made, sleep included.
    #[inline]
    pub fn nanoseconds(self) -> u64 {
        self.time.0.saturating_add(self.slept)
    }

    /// Gives the time at which the clock will show `nanoseconds`, if it does not leap before then.
    #[inline]
    pub fn time_at(self, nanoseconds: u64) -> Time {
        Time(nanoseconds.saturating_sub(self.slept))
    }

    /// Counts instructions that have retired.
    #[inline]
    pub fn advance(&mut self, instructions: u64) {
        self.time.0 += instructions;
    }

    /// Moves the clock on to `nanoseconds` without running any instruction. The clock never goes back.
    pub fn leap_to(&mut self, nanoseconds: u64) {
        self.slept += nanoseconds.saturating_sub(self.nanoseconds());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leap_moves_the_clock_but_not_the_instruction_count() {
        let mut clock = Clock::default();
        clock.advance(10);
        clock.leap_to(1000);
        clock.leap_to(500);
        assert_eq!((clock.time(), clock.nanoseconds()), (Time(10), 1000));
        assert_eq!(clock.time_at(1005), Time(15));
    }
}
