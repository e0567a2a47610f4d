//! The part of the `deadlock` check that proves that cores spin for ever.
//!
//! A core spins for ever if it comes back to the same registers while no memory changes. The check samples only now and
//! then, and gives up at the first sign of progress, which in working code is at once. The machine itself notices when
//! every core is blocked. This check must not know any other.

use kscript_isa::opcode::{self, Atomic};
use kscript_isa::{Flow, Opcode, Operand};
use kscript_machine::observe::View;
use kscript_machine::{CoreId, Status, System, Time};
use rustc_hash::FxHashMap;

use crate::context::Context;
use crate::events::{Check, Event};
use crate::guest::bytes::low_bytes;
use crate::guest::registers::{Slot, is_stack_temporary};
use crate::report::{Kind, Kinds, Reporter};

/// The next sample starts when the run has grown by one part in this many since the check gave up.
const INTERVAL_DIVISOR: u64 = 64;
/// But it starts after at least the first of these numbers of instructions, and at most the second.
const INTERVALS: [u64; 2] = [20_000, 2_000_000];
/// A sample follows a core for this many instructions. The longest loop that is recognised is half as long.
const MAX_STEPS: u32 = 2048;
/// The number of the CSR that holds a core's own number.
const MHARTID: u16 = 0xf14;

/// A stack temporary that a core has overwritten, with what it held before.
struct Overwritten {
    address: u64,
    size: usize,
    old_value: Option<u64>,
}

/// The search for a cycle in one core's states, by Brent's algorithm.
#[derive(Default)]
struct CycleSearch {
    steps: u32,
    /// The pc of the state that the core must come back to. That state is taken anew at each power of two of steps.
    pc: u64,
    registers: Vec<u64>,
    overwritten: Vec<Overwritten>,
    /// An address outside its stack frame that the core has read since that state.
    polled: Option<u64>,
    has_found_cycle: bool,
}

impl CycleSearch {
    /// Takes in the core's next instruction, and says whether the core may still be spinning.
    fn step(&mut self, view: &View) -> bool {
        self.has_found_cycle = self.steps > 0 && self.is_back(view);
        if self.has_found_cycle {
            return true;
        }
        self.steps += 1;
        if self.steps.is_power_of_two() {
            *self = Self { steps: self.steps, pc: view.op.pc, registers: registers(view).collect(), ..Self::default() };
        }
        let is_temporary = is_stack_temporary(view, view.address());
        match view.op.row.flow {
            Flow::Store if is_temporary && fits_register(view) => self.note_overwritten(view),
            Flow::Load | Flow::Atomic if !is_temporary => self.polled = Some(view.address()),
            _ => {}
        }
        !may_make_progress(view, is_temporary) && self.steps < MAX_STEPS
    }

    fn is_back(&self, view: &View) -> bool {
        view.op.pc == self.pc
            && registers(view).eq(self.registers.iter().copied())
            && self.overwritten.iter().all(|it| view.peek(it.address, it.size) == it.old_value)
    }

    fn note_overwritten(&mut self, view: &View) {
        let address = view.address();
        let size = usize::from(view.op.row.form.bytes);
        if !self.overwritten.iter().any(|it| it.address == address && it.size == size) {
            self.overwritten.push(Overwritten { address, size, old_value: view.peek(address, size) });
        }
    }
}

/// Says whether an access is to a scalar, as against a vector or a whole cache block.
fn fits_register(view: &View) -> bool {
    (1..=8).contains(&view.op.row.form.bytes)
}

fn registers(view: &View) -> impl Iterator<Item = u64> {
    (0..32).flat_map(|register| [view.x(register), view.f(register)])
}

/// Says whether an instruction may change, or depend on, anything besides the scalar registers and the temporaries.
fn may_make_progress(view: &View, is_temporary: bool) -> bool {
    let op = view.op;
    if op.is_opaque() {
        return true;
    }
    // Waiting for an interrupt, yielding, and asking for the core's number are all that a spin may ask of the machine.
    match op.row.opcode {
        Opcode::Csr(_) => op.row.form.rd == Operand::X && op.csr() != MHARTID,
        Opcode::System(opcode::System::Wfi) => false,
        Opcode::System(opcode::System::Ecall) => !view.is_idle_call(),
        Opcode::System(opcode::System::Ebreak | opcode::System::Mret) | Opcode::Vector(_) => true,
        // Only a peripheral can be read and not peeked at.
        Opcode::Load(_) => view.peek(view.address(), op.row.form.bytes.into()).is_none(),
        // A store leaves what a swap would.
        Opcode::Store(_) => !fits_register(view) || !is_temporary && may_change_memory(view, Atomic::Amoswap),
        Opcode::Atomic(atomic) => may_change_memory(view, atomic),
        Opcode::Integer(_) | Opcode::Float(..) | Opcode::Configure(_) | Opcode::Fence(_) => false,
        Opcode::Branch(_) | Opcode::Jal | Opcode::Jalr => false,
    }
}

/// Says whether an operation on memory may leave another value than it finds.
fn may_change_memory(view: &View, operation: Atomic) -> bool {
    // Only a compare-and-swap can be wider, and that is judged a register at a time.
    let size = usize::from(view.op.row.form.bytes).min(8);
    let Some(old) = view.peek(view.address(), size) else { return true };
    let operand = Slot::rs2(view.op).value(view) & low_bytes(size);
    match operation {
        Atomic::Lr => false,
        // A store-conditional may have failed only because the turn ended.
        Atomic::Sc => !view.is_reserved() || operand != old,
        Atomic::Amoadd | Atomic::Amoxor => operand != 0,
        Atomic::Amocas => {
            let is_same =
                |address, size, register| view.peek(address, size) == Some(view.x(register) & low_bytes(size));
            view.would_swap() && !view.parts().all(|part| is_same(part.address, part.size, part.rs2))
        }
        Atomic::Amoor => old | operand != old,
        Atomic::Amoand => old & operand != old,
        Atomic::Amoswap | Atomic::Amomin | Atomic::Amomax | Atomic::Amominu | Atomic::Amomaxu => operand != old,
    }
}

/// The check for cores that spin for ever, with the sample that it is taking.
#[derive(Default)]
pub struct DeadlockCheck {
    /// From this time on, every instruction is sampled.
    sample_start: Time,
    /// The time of the latest sampled instruction. One that pauses is shown twice, and must count once.
    latest_sampled: Time,
    searches: FxHashMap<CoreId, CycleSearch>,
    /// The address that each core was polling at the last deadlock.
    polled: FxHashMap<CoreId, u64>,
}

impl Check for DeadlockCheck {
    fn new(_: &Context, wanted: Kinds) -> Self {
        Self { sample_start: if wanted.has(Kind::Deadlock) { Time(0) } else { Time::NEVER }, ..Self::default() }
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
        self.polled = self.searches.iter().filter_map(|(&core, search)| Some((core, search.polled?))).collect();
        self.give_up(system.time());
        // Spare cores that are parked, with nothing to wait for, are no deadlock unless another core waits.
        let any_waits = !self.polled.is_empty() || system.launched().any(|core| system.status(core).is_waiting());
        let any_hangs = system.launched().any(|core| is_ready(core) && !system.may_park(core));
        (any_waits || any_hangs) && !system.has_something_due()
    }
}

impl DeadlockCheck {
    /// Returns the address that a spinning core was reading at the last deadlock.
    pub fn polled_by(&self, core: CoreId) -> Option<u64> {
        self.polled.get(&core).copied()
    }

    fn is_spinning(&self, core: CoreId) -> bool {
        self.searches.get(&core).is_some_and(|search| search.has_found_cycle)
    }

    /// Ends the sample that is under way, if there is one.
    fn give_up(&mut self, now: Time) {
        if now >= self.sample_start {
            self.searches.clear();
            self.sample_start = now.after((now.0 / INTERVAL_DIVISOR).clamp(INTERVALS[0], INTERVALS[1]));
        }
    }

    #[inline(never)]
    fn sample(&mut self, view: &View, core: CoreId) {
        let search = self.searches.entry(core).or_default();
        let is_shown_again = search.steps > 0 && view.time == self.latest_sampled;
        if search.has_found_cycle || is_shown_again {
            return;
        }
        self.latest_sampled = view.time;
        if !search.step(view) {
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
        let outcome = Checked::new(&code).inspect(|checker, event| (event, checker.polled_by(CoreId(0))));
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
