//! Tries an instruction that touches no memory on other operands, so that an observer needs no formulas of its own.

use super::{Operands, View};
use crate::hart::Core;
use crate::interpreter::{Exit, Flow, Operand};
use crate::memory::{Memory, Space};
use crate::{Agnostic, Config, CoreId, Machine};

pub struct Scratch {
    core: Core,
    memory: Box<Memory>,
}

impl Scratch {
    pub fn new(machine: &Machine) -> Self {
        let config = Config { agnostic: Agnostic::Keep, ..machine.config.clone() };
        Self { core: Core::new(CoreId(0), 0, machine.xlen, &config), memory: Memory::new(Space::new(1)) }
    }

    /// The scalar result, or whether a branch is taken, with these values in `rs1` and `rs2`.
    pub fn scalar(&mut self, view: &View, [first, second]: [u64; 2]) -> u64 {
        let (op, core) = (view.op, &mut self.core);
        for (operand, register, value) in [(op.row.form.rs2, op.rs2, second), (op.row.form.rs1, op.rs1, first)] {
            match operand {
                Operand::X if register != 0 => core.set_x(register, value),
                Operand::F => core.f[usize::from(register)] = value,
                _ => {}
            }
        }
        let step = (op.run)(core, &mut self.memory, op, &[]);
        match op.row.form.rd {
            _ if op.row.flow == Flow::Branch => matches!(step, Err(Exit::Jump(_))).into(),
            Operand::F => core.f[usize::from(op.rd)],
            _ => core.x(op.rd),
        }
    }

    /// The same for a vector instruction. `prepare` gets the vector registers, in which only its operands count.
    pub fn vector(&mut self, view: &View, operands: &Operands, first: u64, prepare: impl FnOnce(&mut [u8])) -> u64 {
        let (from, to) = (&view.core.v, &mut self.core.v);
        (to.vl, to.vtype, to.vxrm, to.vstart) = (from.vl, from.vtype, from.vxrm, from.vstart);
        to.vxsat = false;
        for lanes in operands.all() {
            to.bytes[lanes.bytes()].copy_from_slice(&from.bytes[lanes.bytes()]);
        }
        prepare(&mut to.bytes);
        self.scalar(view, [first, 0])
    }

    /// Whether the last try of a vector instruction saturated a lane.
    pub fn has_saturated(&self) -> bool {
        self.core.v.vxsat
    }

    /// As the last try left them.
    pub fn vectors(&self) -> &[u8] {
        self.core.v.registers()
    }
}
