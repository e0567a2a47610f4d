//! Tries an instruction that touches no memory on other operands, so that an observer needs no formulas of its own.

use kscript_isa::{Flow, Operand};

use super::view::View;
use crate::base::{Agnostic, Config, CoreId};
use crate::hart::Core;
use crate::interpreter::Exit;
use crate::interpreter::vector::Operands;
use crate::memory::{AddressSpace, Memory};
use crate::system::System;

/// A spare core with no memory, on which instructions are tried. Nothing that it does reaches the machine.
pub struct Scratch {
    core: Core,
    memory: Box<Memory>,
}

impl Scratch {
    /// Makes a core like the system's own, except that it leaves agnostic lanes unchanged.
    pub fn new(system: &System) -> Self {
        let config = Config { agnostic: Agnostic::Keep, ..system.config().clone() };
        Self { core: Core::new(CoreId(0), 0, system.xlen(), &config), memory: Memory::new(AddressSpace::new(1)) }
    }

    /// Runs an instruction with these values in `rs1` and `rs2`. It gives the scalar result or, for a branch, 1 if
    /// that is taken.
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

    /// Runs a vector instruction with `first` in `rs1`, and gives its scalar result if it has one. `prepare` may first
    /// change the vector registers, which hold copies of the instruction's operands.
    pub fn vector(&mut self, view: &View, operands: &Operands, first: u64, prepare: impl FnOnce(&mut [u8])) -> u64 {
        let (from, to) = (&view.core.v, &mut self.core.v);
        to.configure(from.vtype(), from.vl() as u64);
        to.vxrm = from.vxrm;
        to.vstart = from.vstart;
        to.vxsat = false;
        for lanes in operands.all() {
            to.bytes[lanes.bytes()].copy_from_slice(&from.bytes[lanes.bytes()]);
        }
        prepare(&mut to.bytes);
        self.scalar(view, [first, 0])
    }

    /// Says whether the last vector instruction that was tried saturated a lane.
    pub fn has_saturated(&self) -> bool {
        self.core.v.vxsat
    }

    /// Gives the vector registers as the last instruction that was tried left them.
    pub fn vectors(&self) -> &[u8] {
        self.core.v.registers()
    }
}
