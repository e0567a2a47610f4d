//! Proves that cores spin for ever: each comes back to the same registers, while no memory changes.
//!
//! It looks only now and then, and gives up at the first sign of progress, which in working code is at once.

use kscript_machine::isa::{Flow, Operand};
use kscript_machine::observe::View;
use kscript_machine::{CoreId, Status, System, Time};
use rustc_hash::FxHashMap;

use crate::Checker;
use crate::calls::{SP, TEMPORARIES};
use crate::registers::{slot, value};

/// Instructions from one look to the next.
const REST: u64 = 20_000;
/// The longest loop that is recognised is half of this.
const MAX_STEPS: u32 = 2048;

#[derive(Default)]
struct Trail {
    steps: u32,
    /// The pc and the registers that it must come back to. They are taken anew at each power of two.
    pc: u64,
    registers: Vec<u64>,
    /// What it has overwritten on its stack since: the address, the size and the old value.
    overwritten: Vec<(u64, usize, Option<u64>)>,
    /// An address off its stack that it has read since.
    polled: Option<u64>,
    has_returned: bool,
}

#[derive(Default)]
pub(crate) struct Spins {
    /// From when on each instruction is looked at.
    pub due: Time,
    /// An instruction that pauses is shown twice.
    latest: Time,
    trails: FxHashMap<CoreId, Trail>,
    /// What each core polled at the last deadlock.
    polled: FxHashMap<CoreId, u64>,
}

fn registers(view: &View) -> impl Iterator<Item = u64> {
    (0..32).flat_map(|register| [view.x(register), view.f(register)])
}

/// Whether a store or an atomic may leave another value than it finds.
fn changes(view: &View, size: usize) -> bool {
    let (op, Some(old)) = (view.op, view.peek(view.address(), size)) else { return true };
    let operand = value(view, slot(op.row.form.rs2, op.rs2)) << (64 - 8 * size) >> (64 - 8 * size);
    match op.row.name.split('.').next() {
        Some("lr") => false,
        // It may have failed only because the turn ended.
        Some("sc") if !view.is_reserved() => true,
        Some("amoadd" | "amoxor") => operand != 0,
        Some("amoor") => old | operand != old,
        Some("amoand") => old & operand != old,
        _ => operand != old,
    }
}

impl Spins {
    pub fn give_up(&mut self, now: Time) {
        if self.due <= now {
            self.trails.clear();
            self.due = now.after(REST);
        }
    }

    #[inline(never)]
    pub fn look(&mut self, view: &View, core: CoreId) {
        let (op, trail) = (view.op, self.trails.entry(core).or_default());
        if trail.has_returned || trail.steps > 0 && view.time == self.latest {
            return;
        }
        self.latest = view.time;
        trail.has_returned = trail.steps > 0
            && op.pc == trail.pc
            && registers(view).eq(trail.registers.iter().copied())
            && trail.overwritten.iter().all(|&(address, size, old)| view.peek(address, size) == old);
        if trail.has_returned {
            return;
        }
        trail.steps += 1;
        if trail.steps.is_power_of_two() {
            *trail = Trail { steps: trail.steps, pc: op.pc, registers: registers(view).collect(), ..Trail::default() };
        }
        let (address, size) = (view.address(), usize::from(op.row.form.bytes));
        let is_temporary = address.wrapping_sub(view.xlen().unsigned(view.x(SP))) < TEMPORARIES;
        let progresses = match op.row.flow {
            _ if op.row.is_vector() || op.is_opaque() => true,
            Flow::Csr => op.row.form.rd == Operand::X && op.word >> 20 != MHARTID,
            // Waiting for an interrupt, yielding, and asking for the core's number are all that a spin may do.
            Flow::System => op.row.name != "wfi" && !(op.row.name == "ecall" && view.is_idle_call()),
            Flow::Store if is_temporary => {
                if trail.overwritten.iter().all(|&(at, length, _)| (at, length) != (address, size)) {
                    trail.overwritten.push((address, size, view.peek(address, size)));
                }
                false
            }
            Flow::Load => view.peek(address, size).is_none(),
            Flow::Store | Flow::Atomic => changes(view, size),
            _ => false,
        };
        if matches!(op.row.flow, Flow::Load | Flow::Atomic) && !is_temporary {
            trail.polled = Some(address);
        }
        if progresses || trail.steps >= MAX_STEPS {
            self.give_up(view.time);
        }
    }

    /// Cores that are only parked, with nothing to wait for, are no deadlock unless another waits.
    pub fn is_deadlock(&mut self, system: &System) -> bool {
        if !self.trails.get(&system.current_core()).is_some_and(|trail| trail.has_returned) {
            return false;
        }
        let is_stuck = |core| {
            system.status(core) != Status::Ready || self.trails.get(&core).is_some_and(|trail| trail.has_returned)
        };
        if !system.launched().all(is_stuck) {
            return false;
        }
        self.polled = self.trails.iter().filter_map(|(core, trail)| Some((*core, trail.polled?))).collect();
        let waits = !self.polled.is_empty() || system.launched().any(|core| system.status(core).is_waiting());
        self.give_up(system.time());
        let hangs = system.launched().any(|core| system.status(core) == Status::Ready && !system.may_park(core));
        (waits || hangs) && !system.has_something_due()
    }
}

const MHARTID: u32 = 0xf14;

impl Checker {
    /// After a deadlock, the address that a core which still runs was reading.
    pub fn polled_by(&self, core: CoreId) -> Option<u64> {
        self.spins.polled.get(&core).copied()
    }
}
