//! The `endless-loop` check, and the part of the `deadlock` check that proves that cores spin for ever.
//!
//! A core spins for ever if it comes back to the same registers while no memory changes. The check samples only now and
//! then, and gives up at the first sign of progress, which in working code is at once. The machine itself notices when
//! every core is blocked. This check must not know any other.

mod cycle;

use kscript_machine::observe::View;
use kscript_machine::{CoreId, Status, System, Time};
use rustc_hash::FxHashMap;

use cycle::CycleSearch;
pub use cycle::Spin;

use crate::context::Context;
use crate::events::{Check, Event};
use crate::report::{Kind, Kinds, Reporter};

/// The next sample starts when the run has grown by one part in this many since the check gave up.
const INTERVAL_DIVISOR: u64 = 64;
/// But it starts after at least the first of these numbers of instructions, and at most the second.
const INTERVALS: [u64; 2] = [20_000, 2_000_000];
/// A sample follows a core for this many instructions and stored elements, and recognises a loop with a third as many.
const MAX_EFFORT: u32 = 2048;
/// One sample in this many goes on for the second number.
const LONG_SAMPLES: (u32, u32) = (128, 1 << 16);

/// The check for cores that spin for ever, with the sample that it is taking.
#[derive(Default)]
pub struct DeadlockCheck {
    /// From this time on, every instruction is sampled.
    sample_start: Time,
    /// The time of the latest sampled instruction. One that pauses is shown twice, and must count once.
    latest_sampled: Time,
    searches: FxHashMap<CoreId, CycleSearch>,
    samples: u32,
    /// What each core was doing at the last deadlock.
    spins: FxHashMap<CoreId, Spin>,
}

impl Check for DeadlockCheck {
    fn new(_: &Context, wanted: Kinds) -> Self {
        let is_wanted = wanted.has(Kind::Deadlock) || wanted.has(Kind::EndlessLoop);
        Self { sample_start: if is_wanted { Time(0) } else { Time::NEVER }, ..Self::default() }
    }

    #[inline(always)]
    fn observe(&mut self, event: Event, context: &Context, _: &mut Reporter) {
        match event {
            Event::Instruction(view) if view.time >= self.sample_start => self.sample(view, context.now().core),
            Event::Input(system) => self.give_up(system.time()),
            Event::Happening(..) => self.give_up(context.now().time),
            _ => {}
        }
    }

    #[inline(always)]
    fn watches_from(&self) -> Time {
        self.sample_start
    }

    fn finds_deadlock(&mut self, system: &System) -> bool {
        if !self.is_spinning(system.current_core()) {
            return false;
        }
        let is_ready = |core| system.status(core) == Status::Ready;
        if system.launched().any(|core| is_ready(core) && !self.is_spinning(core)) {
            return false;
        }
        self.spins = self.searches.iter().filter_map(|(&core, search)| Some((core, search.found()?))).collect();
        self.give_up(system.time());
        // Spare cores that are parked, with nothing to wait for, are no deadlock unless another core waits.
        let any_polls = self.spins.values().any(|spin| spin.polled.is_some());
        let any_waits = any_polls || system.launched().any(|core| system.status(core).is_waiting());
        let any_hangs = system.launched().any(|core| is_ready(core) && !system.may_park(core));
        (any_waits || any_hangs) && !system.has_something_due()
    }
}

impl DeadlockCheck {
    /// Returns what a core was doing at the last deadlock, if it was spinning.
    pub fn spin_of(&self, core: CoreId) -> Option<Spin> {
        self.spins.get(&core).copied()
    }

    fn is_spinning(&self, core: CoreId) -> bool {
        self.searches.get(&core).is_some_and(|search| search.found().is_some())
    }

    /// Ends the sample that is under way, if there is one.
    fn give_up(&mut self, now: Time) {
        if now >= self.sample_start {
            self.searches.clear();
            self.samples = self.samples.wrapping_add(1);
            self.sample_start = now.after((now.0 / INTERVAL_DIVISOR).clamp(INTERVALS[0], INTERVALS[1]));
        }
    }

    #[inline(never)]
    fn sample(&mut self, view: &View, core: CoreId) {
        let search = self.searches.entry(core).or_default();
        let is_shown_again = search.has_begun() && view.time == self.latest_sampled;
        if search.found().is_some() || is_shown_again {
            return;
        }
        self.latest_sampled = view.time;
        let is_long = self.samples % LONG_SAMPLES.0 == LONG_SAMPLES.0 - 1;
        if !search.step(view) || search.effort >= if is_long { LONG_SAMPLES.1 } else { MAX_EFFORT } {
            self.give_up(view.time);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::guest::testing::{Checked, DATA};

    #[test]
    fn a_spin_on_memory_that_nothing_changes_is_a_deadlock() {
        let code = [
            0x0005_2583, // 1: lw a1, 0(a0)
            0xfe05_8ee3, // beqz a1, 1b
        ];
        let outcome = Checked::new(&code).inspect(|checker, event| (event, checker.spin_of(CoreId(0)).unwrap().polled));
        assert_eq!(outcome, (kscript_machine::Event::Deadlock, Some(DATA)));
    }

    #[test]
    fn a_loop_that_counts_in_memory_is_none() {
        let code = [
            0x0010_0593, // li a1, 1
            0x00b5_202f, // 1: amoadd.w zero, a1, (a0)
            0xffdf_f06f, // j 1b
        ];
        assert_eq!(Checked::new(&code).inspect(|_, event| event), kscript_machine::Event::TimeReached);
    }
}
