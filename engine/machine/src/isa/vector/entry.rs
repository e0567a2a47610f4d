//! What every vector instruction does around its kernel.

use super::legal::{self, Group};
use super::unit::Vtype;
use super::{LaneKind, VectorShape, agnostic};
use crate::Agnostic;
use crate::core::Core;
use crate::float::Rounding;
use crate::isa::float::RESERVED_ROUNDING;
use crate::isa::row::Meaning;
use crate::isa::{Exit, Flow, Handler, Op, Operand, Step};
use crate::memory::Memory;

/// What an instruction means under the `vtype` that it last ran with, which is nearly always the next one too.
#[derive(Clone, Copy)]
pub(crate) struct Plan {
    kernel: Handler,
    vtype: Vtype,
    shape: Option<VectorShape>,
}

impl Plan {
    pub const NONE: Self = Self { kernel: enter, vtype: Vtype::NEVER, shape: None };

    fn new(core: &Core, op: &Op, kernels: [Option<Handler>; 4], kind: LaneKind) -> Result<Self, &'static str> {
        let (vtype, form) = (core.v.vtype, op.row.form);
        // Whole-register moves need no `vtype` here, because clang 19 emits them without one.
        if vtype == Vtype::ILLEGAL && !matches!(form.rd, Operand::Whole(..)) {
            return Err("`vtype` is not set, or was set to an unsupported value");
        }
        let kernel = kernels[vtype.sew() as usize].ok_or("it does not exist for this element width")?;
        legal::check(op, vtype)?;
        let shape = Group::result(op, vtype).filter(|_| op.row.flow != Flow::Store).map(|group| {
            let (kind, lanes) = match form.rd {
                Operand::Mask => (LaneKind::Mask, core.v.vlmax()),
                Operand::Lanes(_) => (kind, core.v.vlmax()),
                _ => (kind, (core.v.vlenb << group.emul) >> group.eew),
            };
            let element_bytes = 1 << group.eew.max(0);
            VectorShape { kind, element_bytes, registers: group.registers(), groups: group.fields, lanes: lanes as u16 }
        });
        Ok(Self { kernel, vtype, shape })
    }

    #[inline(always)]
    fn run(self, core: &mut Core, memory: &mut Memory, op: &Op) -> Step {
        let slot = if self.shape.is_some() { usize::from(op.rd) % 32 } else { 32 };
        core.v.written[slot] = (core.retired + u64::from(op.index), self.shape);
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
        let Meaning::Vector { kernels, result, .. } = op.row.meaning else {
            return Err("it is not a vector instruction");
        };
        op.plan.set(Plan::new(core, op, kernels, result)?);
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
