//! The journal that translated code keeps for an observer which must count every instruction, but can do so later.
//!
//! For each stretch that it begins, the code writes a [`Heading`], and then the words that [`Noted`] lists for
//! each of its instructions in turn.

use std::ops::Range;
use std::rc::Rc;

use kscript_isa::abi::SP;
use kscript_isa::opcode::{Addressing, Store, Vector};
use kscript_isa::{Opcode, Operand};

use super::{Probe, Sight};
use crate::base::Time;
use crate::hart::Core;
use crate::interpreter::Op;
use crate::memory::Memory;

/// The memory by which the code sorts the scalar accesses whose addresses it notes.
#[derive(Clone)]
pub struct Bounds {
    /// The stack reaches from `sp` to here.
    pub stack_end: u64,
    pub special: Range<u64>,
}

/// The first word of an entry. From its low end, it has the number of words that follow, the number of the stretch, and
/// what the scalar accesses were to.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Heading(pub u64);

impl Heading {
    /// The bit of the upper half for an access to special memory, or for one to the stack that has no bit of its own.
    pub(crate) const SPECIAL_BIT: u32 = 31;

    pub(crate) fn new(number: usize, words: usize) -> Self {
        let low_half = i32::try_from(number << 8).expect("the limit on host code keeps the stretches fewer");
        Self(low_half as u64 | u64::from(u8::try_from(words).expect("a block is short")))
    }

    #[inline(always)]
    pub(crate) fn words(self) -> usize {
        (self.0 as u8).into()
    }

    #[inline(always)]
    pub fn number(self) -> usize {
        self.0 as u32 as usize >> 8
    }

    /// Says whether only the noted addresses can tell what the accesses were to.
    #[inline(always)]
    pub fn is_special(self) -> bool {
        self.0 >> 32 >> Self::SPECIAL_BIT != 0
    }

    /// Says whether a scalar access was to the stack, given how many of those with noted addresses came before it.
    pub fn is_to_stack(self, earlier: u32) -> bool {
        earlier < Self::SPECIAL_BIT && self.0 >> 32 >> earlier & 1 != 0
    }
}

/// What the journal has for one instruction. Its words come in the order of the fields.
#[derive(Clone, Copy)]
pub struct Noted {
    /// Whether it has the address of an access. That of a scalar one from `sp` is left out.
    pub address: bool,
    /// Whether it has `vl` and `vtype`, as `View::configuration` gives them.
    pub configuration: bool,
    pub result: Option<NotedResult>,
    /// Whether the instruction is shown before it runs, in place of the first two words. That is so if what it does
    /// depends on more than they could say.
    pub is_previewed: bool,
}

/// A register whose value after an instruction is noted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NotedResult {
    StackPointer,
    VectorLength,
}

impl Noted {
    pub fn of(op: &Op) -> Self {
        let row = op.row;
        let accesses = row.effects.reads_memory || row.effects.writes_memory;
        let is_vector = matches!(row.opcode, Opcode::Vector(_));
        let is_previewed = match row.opcode {
            Opcode::Vector(_) => op.masked || accesses && row.form.rs2 != Operand::None,
            Opcode::Atomic(_) | Opcode::Store(Store::CboZero) => true,
            _ => false,
        };
        let result = match row.opcode {
            Opcode::Vector(Vector::Load(Addressing::FaultOnlyFirst)) => Some(NotedResult::VectorLength),
            _ => (row.form.rd == Operand::X && op.rd == SP).then_some(NotedResult::StackPointer),
        };
        let is_scalar_access = matches!(row.opcode, Opcode::Load(_) | Opcode::Store(_));
        let address = !is_previewed && (is_vector && accesses || is_scalar_access && op.rs1 != SP);
        Self { address, configuration: is_vector && !is_previewed, result, is_previewed }
    }

    pub fn words(self) -> usize {
        usize::from(self.address) + usize::from(self.configuration) + usize::from(self.result.is_some())
    }
}

/// Instructions that run one after another, of which only the last may branch.
pub struct Stretch {
    start: u64,
    block: Rc<[Op]>,
    indices: Range<u8>,
}

impl Stretch {
    pub(crate) fn new(block: &Rc<[Op]>, indices: Range<u8>) -> Self {
        Self { start: block[usize::from(indices.start)].pc, block: block.clone(), indices }
    }

    #[inline(always)]
    pub fn start(&self) -> u64 {
        self.start
    }

    #[inline(always)]
    pub fn ops(&self) -> &[Op] {
        &self.block[self.indices.start.into()..self.indices.end.into()]
    }

    /// Gives the number of its instructions.
    #[inline(always)]
    pub fn length(&self) -> u64 {
        (self.indices.end - self.indices.start).into()
    }
}

/// What one run of translated code has written. `observe::Journal` explains the fields.
pub(crate) struct Written<'a> {
    pub words: &'a [u64],
    pub stretches: &'a [Stretch],
    pub edition: u32,
    pub times: Range<Time>,
    pub bounds: Bounds,
    pub first_sp: u64,
    pub first_vl: u64,
    pub core: &'a mut Core,
    pub memory: &'a Memory,
}

/// A probe that reads journals. `observe::Journaled` explains each method.
pub(crate) trait JournalReader: Probe {
    fn bounds(&self) -> Bounds;
    fn preview(&mut self, sight: Sight);
    fn read(&mut self, written: Written);
}
