//! The journal that translated code keeps for an observer which must count every instruction, but can do so later.
//!
//! For each stretch that it begins, the code writes the stretch's number, and then the words that [`Noted`] lists for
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

/// What the journal has for one instruction. Its words come in the order of the fields.
#[derive(Clone, Copy)]
pub struct Noted {
    /// Whether it has the address of an access.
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
        let is_access = accesses && matches!(row.opcode, Opcode::Load(_) | Opcode::Store(_) | Opcode::Vector(_));
        Self { address: is_access && !is_previewed, configuration: is_vector && !is_previewed, result, is_previewed }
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
    words: u16,
}

impl Stretch {
    pub(crate) fn new(block: &Rc<[Op]>, indices: Range<u8>) -> Self {
        let ops = &block[indices.start.into()..indices.end.into()];
        let words = ops.iter().map(|op| Noted::of(op).words() as u16).sum();
        Self { start: ops[0].pc, block: block.clone(), indices, words }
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

    /// Gives the number of words that follow its own in the journal.
    #[inline(always)]
    pub fn words(&self) -> usize {
        self.words.into()
    }
}

/// What one run of translated code has written. `observe::Journal` explains the fields.
pub(crate) struct Written<'a> {
    pub words: &'a [u64],
    pub stretches: &'a [Stretch],
    pub edition: u32,
    pub times: Range<Time>,
    pub first_sp: u64,
    pub first_vl: u64,
    pub core: &'a mut Core,
    pub memory: &'a Memory,
}

/// A probe that reads journals. `observe::Journaled` explains each method.
pub(crate) trait JournalReader: Probe {
    fn preview(&mut self, sight: Sight);
    fn read(&mut self, written: Written);
}
