//! The checks, and the list that registers them.
//!
//! To add a check, write a module with a type that implements [`Check`], and add a line to the list below. Checks must
//! not know each other, or the checker that feeds them.

mod abi;
mod deadlock;
mod definedness;
mod memory;
mod numeric;
mod pending_transfers;

mod race;
mod test_cases;
mod trace_ranges;
mod unwritten;

use std::ops::Range;
use std::rc::Rc;

use kscript_machine::observe::{Operands, View, Windows};
use kscript_machine::{CoreId, System, Time};

pub use deadlock::Spin;
pub use unwritten::Unwritten;

use crate::context::Context;
use crate::events::{Check, Event, MemoryAccess, PlainAccess};
use crate::report::{Kinds, Lost, Reporter, Shortfall};
use crate::shadow::Coverage;

/// Declares `Checks`, which has a field for each check and passes every call on to all of them, in order.
macro_rules! register_checks {
    ($($name:ident: $check:ty,)*) => {
        /// All the checks.
        pub(crate) struct Checks {
            $($name: $check,)*
        }

        impl Checks {
            pub fn new(context: &Context, wanted: Kinds) -> Self {
                Self { $($name: Check::new(context, wanted),)* }
            }

            #[inline(always)]
            pub fn observe(&mut self, event: Event, context: &Context, reporter: &mut Reporter) {
                $(self.$name.observe(event, context, reporter);)*
            }

            #[inline(always)]
            pub fn check_access(
                &mut self,
                access: &MemoryAccess,
                coverage: Coverage,
                context: &Context,
                reporter: &mut Reporter,
            ) -> bool {
                $(self.$name.check_access(access, coverage, context, reporter))|*
            }

            #[inline(always)]
            pub fn watch_accesses(&self, is_local: bool) -> bool {
                $(self.$name.watches_accesses(is_local))|*
            }

            #[inline(always)]
            pub fn repeat_access(&mut self, access: &PlainAccess, context: &Context) -> bool {
                $(self.$name.repeat_access(access, context))&&*
            }

            #[inline(always)]
            pub fn watch_from(&self) -> Time {
                Time::NEVER$(.min(self.$name.watches_from()))*
            }

            pub fn find_deadlock(&mut self, system: &System) -> bool {
                $(self.$name.finds_deadlock(system))|*
            }

            pub fn shortfalls(&self) -> impl Iterator<Item = Shortfall> + use<> {
                [$(self.$name.shortfall(),)*].into_iter().flatten()
            }
        }
    };
}

// When one event gives several reports, they come in this order.
register_checks! {
    alignment: memory::AlignmentCheck,
    bounds: memory::BoundsCheck,
    variables: memory::VariablesCheck,
    lane_collision: memory::LaneCollisionCheck,
    heap: memory::HeapCheck,
    pointer_arguments: memory::PointerArgumentsCheck,
    leak: memory::LeakCheck,
    abi: abi::AbiCheck,
    test_cases: test_cases::TestCases,
    race: race::RaceCheck,
    definedness: definedness::DefinednessCheck,
    numeric: numeric::NumericCheck,
    pending_transfers: pending_transfers::PendingTransfersCheck,
    trace_ranges: trace_ranges::TraceRangesCheck,
    unwritten: unwritten::UnwrittenCheck,
    deadlock: deadlock::DeadlockCheck,
}

/// The questions that the checker and the debugger ask of particular checks.
impl Checks {
    /// Returns the bytes within which [`Self::watch_lanes`] is false for each instruction.
    #[inline(always)]
    pub fn unwatched_lanes(&self) -> &Rc<Windows> {
        self.variables.clearances()
    }

    #[inline(always)]
    pub fn watch_lanes(&self, pc: u64, bytes: &Range<u64>, context: &Context) -> bool {
        self.variables.watches_lanes(pc, bytes, context)
    }

    /// Says whether a check needs to see a vector access, wherever that goes.
    #[inline(always)]
    pub fn watch_scatter(&self, view: &View, operands: &Operands) -> bool {
        self.lane_collision.watches(view, operands)
    }

    pub fn spin_of(&self, core: CoreId) -> Option<Spin> {
        self.deadlock.spin_of(core)
    }

    pub fn test_at(&self, time: Time) -> Option<&str> {
        self.test_cases.at(time)
    }

    /// Returns what the latest search for leaks found to be lost, and what it found to be reachable.
    pub fn leak_totals(&self) -> [Lost; 2] {
        self.leak.totals()
    }

    pub fn unwritten(&self, context: &Context) -> Vec<Unwritten> {
        self.unwritten.find(context)
    }
}
