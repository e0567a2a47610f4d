//! One step in a value's origin, described in the program's terms. It does not know how the step was found.

use kscript_analysis::{Cell, Home, Operand};
use kscript_machine::{Address, CoreId, Register, Time};
use kscript_tensor::Number;

use crate::error::Result;
use crate::history::changes::Revision;
use crate::history::timeline::Timeline;
use crate::program::code::disassemble_one;
use crate::stack::Frame;
use crate::values::{Pointee, Space, what_is_at};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepKind {
    Dma,
    Store,
    Load,
    /// A system call read the value from a pipe.
    Pipe,
    Compute,
    /// The value came from outside: from the ELF, a launch, the script, a hook or a service of the device.
    Input,
    /// Nothing ever gave the value.
    Unwritten,
}

impl StepKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Dma => "dma",
            Self::Store => "store",
            Self::Load => "load",
            Self::Pipe => "pipe",
            Self::Compute => "compute",
            Self::Input => "input",
            Self::Unwritten => "unwritten",
        }
    }
}

#[derive(Clone)]
pub struct Step {
    pub kind: StepKind,
    pub core: CoreId,
    /// The time just before the instruction, or before the call that started the transfer.
    pub time: Time,
    /// The time at which a transfer landed.
    pub landed: Option<Time>,
    /// The frame of the instruction. There is none for a step that no instruction took.
    pub place: Option<Frame>,
    /// The name of the memory that the step wrote or loaded, or else of the register.
    pub name: String,
    /// The variable or buffer that holds that memory.
    pub variable: Option<String>,
    /// The flat index of the element in that variable or buffer.
    pub index: Option<u64>,
    pub address: Option<Address>,
    pub space: &'static str,
    pub instruction: Option<String>,
    /// The value that is being followed.
    pub value: Number,
    operands: Vec<Operand>,
    revision: Revision,
}

impl Step {
    /// Describes a cell at the present position, for a step that no instruction took.
    pub(super) fn at_rest(timeline: &mut Timeline, kind: StepKind, cell: &Cell, value: Number) -> Result<Self> {
        let address = cell.memory().map(|bytes| Address(bytes.start));
        let pointee = address.map_or_else(Pointee::default, |at| what_is_at(timeline.values(), cell.core, at, None));
        let name = match cell.home {
            Home::Memory(_) if pointee.name.is_some() => pointee.text.unwrap_or_default(),
            Home::Memory(_) => address.map(|address| address.to_string()).unwrap_or_default(),
            Home::X(number) => format!("${}", Register::X(number)),
            Home::F(number) => format!("${}", Register::F(number)),
            Home::Vectors => {
                let vlen = 8 * timeline.target().vectors(CoreId(0))?.len() / 32;
                format!("$v{}[{}]", cell.bits.start / vlen, cell.bits.start % vlen / cell.bits.len())
            }
        };
        let space = match address {
            Some(_) => pointee.space.unwrap_or(Space::Global.name()),
            None => Space::Register.name(),
        };
        Ok(Self {
            kind,
            core: cell.core,
            time: timeline.time(),
            landed: None,
            place: None,
            name,
            variable: pointee.name,
            index: pointee.index,
            address,
            space,
            instruction: None,
            value,
            operands: Vec::new(),
            revision: timeline.changes().revision(),
        })
    }

    /// Describes a cell at the present position, where its core is about to run the instruction that takes the step.
    pub(super) fn at_instruction(timeline: &mut Timeline, kind: StepKind, cell: &Cell, value: Number) -> Result<Self> {
        let step = Self::at_rest(timeline, kind, cell, value)?;
        let stacks = timeline.stacks();
        let program = stacks.program_of(cell.core);
        let pc = Address(stacks.target().pc(cell.core)?);
        let instruction = disassemble_one(stacks.target(), program, cell.core, pc).ok().map(|it| it.text);
        Ok(Self { place: stacks.own_frame(cell.core)?, instruction, ..step })
    }

    pub(super) fn set_operands(&mut self, operands: Vec<Operand>) {
        self.operands = operands;
    }

    pub(super) fn operands(&self) -> &[Operand] {
        &self.operands
    }

    /// Returns the revision of the past in which the step was found.
    pub(super) fn revision(&self) -> Revision {
        self.revision
    }
}
