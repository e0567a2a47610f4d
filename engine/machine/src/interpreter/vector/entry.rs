//! What every vector instruction does around its kernel.

use kscript_isa::opcode::Vector;
use kscript_isa::{Extension, Flow, LaneKind, Opcode, Operand, Row};

use super::cross_lane::{mask, permute, reduce};
use super::groups::{self, Group};
use super::kernel::Kernels;
use super::{access, agnostic, crypto, lanewise};
use crate::arithmetic::float::Rounding;
use crate::base::{Agnostic, Features};
use crate::hart::Core;
use crate::hart::vector::{VectorShape, Vtype, Written};
use crate::interpreter::float::RESERVED_ROUNDING;
use crate::interpreter::op::Specialized;
use crate::interpreter::{Exit, Op, Step};
use crate::memory::Memory;

impl Specialized {
    /// An error gives the reason why the instruction is illegal under `vtype`.
    pub fn new(op: &Op, vtype: Vtype, vlenb: usize, features: &Features) -> Result<Self, &'static str> {
        let Opcode::Vector(opcode) = op.row.opcode else {
            return Err("it is not a vector instruction");
        };
        // Whole-register moves run without a `vtype` here, because clang 19 emits them without one.
        if vtype == Vtype::ILLEGAL && !matches!(op.row.form.rd, Operand::Whole(..)) {
            return Err(match features.extensions.has(Extension::Zve64x) {
                true => "`vtype` is not set, or was set to an unsupported value",
                false => {
                    "`vtype` is not set, or was set to a value that needs the extension Zve64x, which the device lacks"
                }
            });
        }
        let kernel = kernels(opcode, op.row)[vtype.sew() as usize].ok_or("it does not exist for this element width")?;
        if let Some(extension) = features.extensions.missing_at_width(op.row, 8 << vtype.sew()) {
            return Err(extension.absence());
        }
        groups::check(op, vtype, vlenb, features.elen)?;
        Ok(Self { kernel, vtype, shape: result_shape(op, vtype, vlenb), ..Self::NONE })
    }

    #[inline(always)]
    fn run(self, core: &mut Core, memory: &mut Memory, op: &Op) -> Step {
        // An instruction that writes no vector register uses the spare last entry, which saves a branch.
        let entry = if self.shape.registers > 0 { usize::from(op.rd) % 32 } else { 32 };
        core.v.written[entry] = Written { time: core.retired.wrapping_add(op.index.into()), shape: self.shape };
        (self.kernel)(core, memory, op)
    }
}

fn kernels(opcode: Vector, row: &Row) -> Kernels {
    match opcode {
        Vector::Load(addressing) => access::kernels::<false>(addressing, row.form.rd),
        Vector::Store(addressing) => access::kernels::<true>(addressing, row.form.rd),
        Vector::Integer(opcode) => lanewise::integer::kernels(opcode),
        Vector::Float(opcode) => lanewise::float::kernels(opcode),
        Vector::Reduce(opcode) => reduce::kernels(opcode),
        Vector::Mask(opcode) => mask::kernels(opcode),
        Vector::Permute(opcode) => permute::kernels(opcode, row.effects.uses_float_unit),
        Vector::Crypto(opcode) => crypto::kernels(opcode),
    }
}

fn result_shape(op: &Op, vtype: Vtype, vlenb: usize) -> VectorShape {
    let Some(group) = Group::result(op, vtype).filter(|_| op.row.flow != Flow::Store) else {
        return VectorShape::NONE;
    };
    let (kind, lanes) = match op.row.form.rd {
        Operand::Mask => (LaneKind::Mask, vtype.vlmax(vlenb)),
        Operand::Lanes(_) => (op.row.lanes.rd, vtype.vlmax(vlenb)),
        _ => (op.row.lanes.rd, (vlenb << group.emul) >> group.eew),
    };
    let element_bytes = 1 << group.eew.max(0);
    VectorShape { kind, element_bytes, registers: group.registers(), groups: group.fields, lanes: lanes as u16 }
}

/// The handler of every vector instruction.
#[inline(always)]
pub(crate) fn enter(core: &mut Core, memory: &mut Memory, op: &Op) -> Step {
    let specialized = op.specialized.get();
    let unit = &core.v;
    // `&` in place of `&&` makes these tests one branch. The values of `frm` above 4 are reserved.
    let is_usual =
        (specialized.vtype == unit.vtype()) & (unit.vstart == 0) & (unit.agnostic == Agnostic::Keep) & (core.frm <= 4);
    if is_usual { specialized.run(core, memory, op) } else { enter_slowly(core, memory, op) }
}

/// Brings the instruction's cache up to date with the core's `vtype`, or says why the instruction is illegal.
#[inline]
pub(super) fn refresh(core: &Core, op: &Op) -> Result<(), &'static str> {
    if op.specialized.get().vtype != core.v.vtype() {
        op.specialized.set(Specialized::new(op, core.v.vtype(), core.v.vlenb(), &core.features)?);
    }
    Ok(())
}

#[inline(never)]
fn enter_slowly(core: &mut Core, memory: &mut Memory, op: &Op) -> Step {
    refresh(core, op).map_err(|reason| op.illegal(core, reason))?;
    if op.row.effects.uses_float_unit && Rounding::decode(core.frm).is_none() {
        return Err(op.illegal(core, RESERVED_ROUNDING));
    }
    let reads_earlier_lanes = matches!(op.row.flow, Flow::Reduce | Flow::Scan | Flow::Compress);
    if reads_earlier_lanes && core.v.vstart != 0 {
        return Err(op.illegal(core, "`vstart` is not zero"));
    }
    let agnostic = (core.v.agnostic != Agnostic::Keep).then(|| agnostic::Before::note(core, op));
    let step = op.specialized.get().run(core, memory, op);
    let faulted = matches!(step, Err(Exit::Fault(_)));
    if let Some(agnostic) = agnostic {
        agnostic.fill_with_ones(core, op, faulted);
    }
    if !faulted {
        core.v.vstart = 0;
    }
    step
}

#[cfg(test)]
mod tests {
    use kscript_isa::{Xlen, table};

    use super::*;

    #[test]
    fn every_vector_row_has_a_kernel_at_some_width() {
        for row in table(Xlen::Rv64).rows() {
            if let Opcode::Vector(opcode) = row.opcode {
                assert!(kernels(opcode, row).iter().any(Option::is_some), "{row}");
            }
        }
    }

    #[test]
    fn a_widening_add_writes_a_group_twice_as_large_and_needs_it_aligned() {
        const E16_M2: u64 = 0b001_001;
        let features = Features::of(&crate::base::Config::default());
        let specialized = |rd: u32| {
            let vwadd_vv = 0xc688_2057 | rd << 7;
            Specialized::new(&Op::new(Xlen::Rv64, 0, vwadd_vv, 0), Vtype::new(E16_M2), 16, &features)
        };
        let expected = VectorShape { kind: LaneKind::Signed, element_bytes: 4, registers: 4, groups: 1, lanes: 16 };
        assert_eq!(specialized(4).map(|specialized| specialized.shape), Ok(expected));
        assert_eq!(specialized(2).err(), Some("a register group does not start at a multiple of its size"));
    }
}
