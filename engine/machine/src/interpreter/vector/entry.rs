//! What every vector instruction does around its kernel.

use super::legal::{self, Group};
use super::unit::{Vtype, Written};
use super::{LaneKind, VectorShape, agnostic};
use crate::Agnostic;
use crate::hart::Core;
use crate::interpreter::float::RESERVED_ROUNDING;
use crate::interpreter::ieee::Rounding;
use crate::interpreter::row::Meaning;
use crate::interpreter::{Exit, Flow, Handler, Op, Operand, Step};
use crate::memory::Memory;

/// What an instruction means under the `vtype` that it last ran with, which is nearly always the next one too.
#[derive(Clone, Copy)]
pub(crate) struct Plan {
    kernel: Handler,
    vtype: Vtype,
    pub shape: VectorShape,
}

impl Plan {
    pub const NONE: Self = Self { kernel: enter, vtype: Vtype::NEVER, shape: VectorShape::NONE };

    /// `None` until the instruction has run.
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    pub fn vtype(self) -> Option<Vtype> {
        (self.vtype != Vtype::NEVER).then_some(self.vtype)
    }

    pub fn new(op: &Op, vtype: Vtype, vlenb: usize) -> Result<Self, &'static str> {
        let (Meaning::Vector { kernels, result: kind, .. }, form) = (&op.row.meaning, op.row.form) else {
            return Err("it is not a vector instruction");
        };
        // Whole-register moves need no `vtype` here, because clang 19 emits them without one.
        if vtype == Vtype::ILLEGAL && !matches!(form.rd, Operand::Whole(..)) {
            return Err("`vtype` is not set, or was set to an unsupported value");
        }
        let kernel = kernels[vtype.sew() as usize].ok_or("it does not exist for this element width")?;
        legal::check(op, vtype)?;
        let shape = Group::result(op, vtype).filter(|_| op.row.flow != Flow::Store).map(|group| {
            let (kind, lanes) = match form.rd {
                Operand::Mask => (LaneKind::Mask, vtype.vlmax(vlenb)),
                Operand::Lanes(_) => (*kind, vtype.vlmax(vlenb)),
                _ => (*kind, (vlenb << group.emul) >> group.eew),
            };
            let element_bytes = 1 << group.eew.max(0);
            VectorShape { kind, element_bytes, registers: group.registers(), groups: group.fields, lanes: lanes as u16 }
        });
        Ok(Self { kernel, vtype, shape: shape.unwrap_or(VectorShape::NONE) })
    }

    #[inline(always)]
    fn run(self, core: &mut Core, memory: &mut Memory, op: &Op) -> Step {
        let slot = if self.shape.registers > 0 { usize::from(op.rd) % 32 } else { 32 };
        core.v.written[slot] = Written { time: core.retired.wrapping_add(op.index.into()), shape: self.shape };
        (self.kernel)(core, memory, op)
    }
}

#[inline(always)]
pub(crate) fn enter(core: &mut Core, memory: &mut Memory, op: &Op) -> Step {
    let (plan, unit) = (op.plan.get(), &core.v);
    let usual = (plan.vtype == unit.vtype) & (unit.vstart == 0) & (unit.agnostic == Agnostic::Keep) & (core.frm <= 4);
    if usual { plan.run(core, memory, op) } else { enter_slowly(core, memory, op) }
}

/// Brings the instruction's plan up to date, or says why it is illegal.
#[inline]
pub(super) fn plan(core: &Core, op: &Op) -> Result<(), &'static str> {
    if op.plan.get().vtype != core.v.vtype {
        op.plan.set(Plan::new(op, core.v.vtype, core.v.vlenb)?);
    }
    Ok(())
}

#[inline(never)]
fn enter_slowly(core: &mut Core, memory: &mut Memory, op: &Op) -> Step {
    plan(core, op).map_err(|reason| op.illegal(core, reason))?;
    if matches!(op.row.meaning, Meaning::Vector { uses_float: true, .. }) && Rounding::decode(core.frm).is_none() {
        return Err(op.illegal(core, RESERVED_ROUNDING));
    }
    let reads_earlier_lanes = matches!(op.row.flow, Flow::Reduce | Flow::Scan | Flow::Compress);
    if reads_earlier_lanes && core.v.vstart != 0 {
        return Err(op.illegal(core, "`vstart` is not zero"));
    }
    let before = (core.v.agnostic == Agnostic::Ones).then(|| agnostic::Before::note(core, op));
    let step = op.plan.get().run(core, memory, op);
    let faulted = matches!(step, Err(Exit::Fault(_)));
    if let Some(before) = before {
        before.fill(core, op, faulted);
    }
    if !faulted {
        core.v.vstart = 0;
    }
    step
}
