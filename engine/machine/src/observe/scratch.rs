//! Tries an instruction that touches no memory on other operands, so that an observer needs no formulas of its own.
//! It can also show an instruction again from a copy of its operands.

use kscript_isa::{Flow, Operand};

use super::view::View;
use crate::base::{Agnostic, Config, CoreId, Time};
use crate::hart::Core;
use crate::interpreter::vector::{self, Lanes, Operands};
use crate::interpreter::{Exit, Op};
use crate::memory::{AddressSpace, Memory};
use crate::system::System;

/// What an instruction read from its core. The lanes of its vector operands are kept apart, in a list of bytes.
#[derive(Clone, Copy)]
pub struct Still {
    scalars: [u64; 3],
    configuration: u64,
    first_byte: u32,
    vxrm: u8,
    frm: u8,
    pmlen: u8,
}

fn scalar_fields(op: &Op) -> [(Operand, u8); 3] {
    [(op.row.form.rs1, op.rs1), (op.row.form.rs2, op.rs2), (op.row.form.rs3, op.rs3())]
}

/// Lists the vector operands that are computed with. The data of a store is not among them.
fn lanes_read(op: &Op, operands: &Operands) -> impl Iterator<Item = Lanes> + use<> {
    operands.all().into_iter().take(3 + usize::from(op.row.effects.reads_destination))
}

impl Still {
    /// Copies an instruction's operands, and adds the lanes of `operands`, which are its own, to `bytes`.
    #[inline]
    pub fn of(view: &View, operands: Option<&Operands>, bytes: &mut Vec<u8>) -> Self {
        let (core, first_byte) = (view.core, bytes.len() as u32);
        for lanes in operands.into_iter().flat_map(|operands| lanes_read(view.op, operands)) {
            bytes.extend_from_slice(&view.vectors()[lanes.bytes()]);
        }
        let scalars = scalar_fields(view.op)
            .map(|(field, register)| if field == Operand::F { view.f(register) } else { view.x(register % 32) });
        let configuration = view.configuration();
        Self { scalars, configuration, first_byte, vxrm: core.v.vxrm, frm: core.frm, pmlen: core.pmlen }
    }
}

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

    /// Shows an instruction with the operands that it once had. The view has no memory, and no other register is right.
    pub fn show<'a>(&'a mut self, op: &'a Op, time: Time, still: &Still, bytes: &[u8]) -> View<'a> {
        let core = &mut self.core;
        for ((field, register), value) in scalar_fields(op).into_iter().zip(still.scalars) {
            match field {
                Operand::X if register != 0 => core.set_x(register, value),
                Operand::F => core.f[usize::from(register)] = value,
                _ => {}
            }
        }
        core.v.restore_configuration(still.configuration);
        (core.v.vxrm, core.frm, core.pmlen) = (still.vxrm, still.frm, still.pmlen);
        if op.row.is_vector()
            && let Some(operands) = vector::operands(core, op)
        {
            let mut rest = &bytes[still.first_byte as usize..];
            for range in lanes_read(op, &operands).map(Lanes::bytes) {
                let (own, later) = rest.split_at(range.len());
                core.v.bytes[range].copy_from_slice(own);
                rest = later;
            }
        }
        View { op, time, core, memory: &self.memory }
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
