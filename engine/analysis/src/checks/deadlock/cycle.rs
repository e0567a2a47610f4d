//! Searches one core's states for a cycle, by Brent's algorithm. It must not know the other cores.

use kscript_isa::abi::SP;
use kscript_isa::opcode::{self, Atomic};
use kscript_isa::{Flow, Linkage, Opcode, Operand};
use kscript_machine::Time;
use kscript_machine::observe::View;
use rustc_hash::FxHashMap;

use crate::guest::bytes::{little_endian, low_bytes};
use crate::guest::lanes::stored_elements;
use crate::guest::registers::{Slot, is_stack_temporary, unsigned};

/// The CSRs of the floats' and the vectors' flags and modes.
const FCSR: u16 = 0x003;
const VCSR: u16 = 0x00f;
/// These CSRs are part of the state that is compared, or never change: the parts of those two, `vl`, `vtype`, `vlenb`
/// and `mhartid`.
const STEADY_CSRS: [u16; 10] = [0x001, 0x002, FCSR, 0x009, 0x00a, VCSR, 0xc20, 0xc21, 0xc22, 0xf14];

/// What a core does in a cycle that it can never leave.
#[derive(Clone, Copy, Default)]
pub struct Spin {
    /// An address outside its stack frame from which it loads a scalar.
    pub polled: Option<u64>,
    /// When it last took the jump that closes the outermost loop.
    pub loops_at: Time,
    /// Whether it stores outside its stack frame, or uses vectors.
    does_work: bool,
    /// Whether it computes anything at all.
    computes: bool,
}

impl Spin {
    /// Says whether the loop was meant to get somewhere by itself, as against waiting for another core. An empty loop is
    /// what an optimiser makes of a wait.
    pub fn is_endless_loop(self) -> bool {
        self.does_work || self.computes && self.polled.is_none()
    }
}

/// A branch or a jump that neither calls nor returns.
#[derive(Clone, Copy)]
struct Jump {
    time: Time,
    pc: u64,
    sp: u64,
}

/// The search in one core's states.
#[derive(Default)]
pub struct CycleSearch {
    steps: u32,
    /// The number of steps, and of the elements that they have stored.
    pub effort: u32,
    /// The pc of the state that the core must come back to. That state is taken anew at each power of two of steps.
    pc: u64,
    registers: Vec<u64>,
    vectors: Vec<u8>,
    /// What each stack temporary held that the core has overwritten since, by its address and its size.
    overwritten: FxHashMap<(u64, usize), Option<u64>>,
    spin: Spin,
    /// The latest instruction, if it is a jump.
    jump: Option<Jump>,
    /// The stack pointer and the length of the loop that `spin` names.
    outermost: (u64, u64),
    has_found_cycle: bool,
}

impl CycleSearch {
    pub fn has_begun(&self) -> bool {
        self.steps > 0
    }

    /// Describes the cycle, once one has been found.
    pub fn found(&self) -> Option<Spin> {
        self.has_found_cycle.then_some(self.spin)
    }

    /// Takes in the core's next instruction, and says whether the core may still be spinning.
    pub fn step(&mut self, view: &View) -> bool {
        if let Some(Jump { time, pc, sp }) = self.jump.take().filter(|jump| view.op.pc <= jump.pc)
            && (sp, pc - view.op.pc) >= self.outermost
        {
            (self.outermost, self.spin.loops_at) = ((sp, pc - view.op.pc), time);
        }
        self.has_found_cycle = self.has_begun() && self.is_back(view);
        if self.has_found_cycle {
            return true;
        }
        (self.steps, self.effort) = (self.steps + 1, self.effort + 1);
        if self.steps.is_power_of_two() {
            let (registers, vectors) = (registers(view).collect(), view.vectors().to_vec());
            *self =
                Self { steps: self.steps, effort: self.effort, pc: view.op.pc, registers, vectors, ..Self::default() };
            self.spin.loops_at = view.time;
        }
        !view.op.is_opaque() && self.follow(view)
    }

    fn is_back(&self, view: &View) -> bool {
        view.op.pc == self.pc
            && registers(view).eq(self.registers.iter().copied())
            && view.vectors() == self.vectors
            && self.overwritten.iter().all(|(&(address, size), &old)| view.peek(address, size) == old)
    }

    /// Notes what an instruction does. Says whether it changes and depends on nothing but what is compared.
    fn follow(&mut self, view: &View) -> bool {
        let (op, address) = (view.op, view.address());
        if matches!(op.row.flow, Flow::Load | Flow::Atomic) && !op.row.is_vector() && !is_stack_temporary(view, address)
        {
            self.spin.polled = Some(address);
        }
        match op.row.opcode {
            Opcode::Csr(_) => op.row.form.rd != Operand::X || STEADY_CSRS.contains(&op.csr()),
            // Waiting for an interrupt, yielding, and asking for the core's number are all that a spin may ask for.
            Opcode::System(opcode::System::Wfi) | Opcode::Fence(_) => true,
            Opcode::System(opcode::System::Ecall) => view.is_idle_call(),
            Opcode::System(opcode::System::Ebreak | opcode::System::Mret) => false,
            // Only a peripheral can be read and not peeked at.
            Opcode::Load(_) => view.peek(address, op.row.form.bytes.into()).is_some(),
            Opcode::Store(_) => {
                let (size, value) = (usize::from(op.row.form.bytes), Slot::rs2(op).value(view));
                size <= 8 && self.follow_store(view, address, size, value & low_bytes(size))
            }
            Opcode::Atomic(atomic) => !may_change_memory(view, atomic),
            Opcode::Vector(_) => self.follow_vector(view),
            Opcode::Integer(_) | Opcode::Float(..) | Opcode::Configure(_) => {
                self.spin.computes |= op.row.form.rd != Operand::X || op.rd < 32;
                true
            }
            Opcode::Branch(_) | Opcode::Jal | Opcode::Jalr => {
                let jump = Jump { time: view.time, pc: op.pc, sp: unsigned(view, SP) };
                self.jump = (op.linkage() == Linkage::NONE).then_some(jump);
                true
            }
        }
    }

    fn follow_store(&mut self, view: &View, address: u64, size: usize, value: u64) -> bool {
        let old = view.peek(address, size);
        if !is_stack_temporary(view, address) {
            self.spin.does_work = true;
            return old == Some(value);
        }
        self.overwritten.entry((address, size)).or_insert(old);
        true
    }

    fn follow_vector(&mut self, view: &View) -> bool {
        let Some(operands) = view.operands().filter(|_| view.vstart() == 0) else { return false };
        self.spin.does_work = true;
        match view.op.row.flow {
            Flow::Load => operands.rd.count == 0 || operands.rs2.count > 0 || view.peek(view.address(), 1).is_some(),
            Flow::Store => stored_elements(view, &operands).all(|element| {
                self.effort += 1;
                self.follow_store(view, element.address, element.bytes.len(), little_endian(element.bytes))
            }),
            _ => true,
        }
    }
}

fn registers(view: &View) -> impl Iterator<Item = u64> {
    let modes = [FCSR, VCSR].into_iter().map(|csr| view.csr(csr).unwrap_or(0));
    (0..32).flat_map(|register| [view.x(register), view.f(register)]).chain([view.configuration()]).chain(modes)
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
