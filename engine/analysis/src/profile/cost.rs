//! What one instruction does and takes, from its row and its operands.

use kscript_machine::isa::{Flow, Immediate, Linkage, Operand};
use kscript_machine::observe::{Op, View};

use super::Timing;
use crate::calls::SP;
use crate::layout::is_tentative;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// It only takes its cycles, and may branch.
    Plain,
    /// The same, but it writes `sp`.
    Stack,
    /// A call, a return, or a jump that may enter another function.
    Jump,
    /// A scalar access, or float arithmetic.
    Scalar,
    Vector,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Cost {
    /// On the scalar pipe.
    pub issue: u64,
    pub kind: Kind,
    pub flow: Flow,
    pub loads: bool,
    pub stores: bool,
    /// Whether the scalar pipe needs a vector instruction's result.
    pub is_awaited: bool,
    /// A fault-only-first load, whose lanes are known only afterwards.
    pub is_tentative: bool,
    /// For each lane.
    pub flops: u8,
    pub integer_ops: u8,
    pub bytes: u8,
    weight: u64,
    /// The rest depends on `vtype` and `vl`, which are in this key.
    pub layout: u64,
    pub lanes: u32,
    /// VLMAX, or 0 if it ignores `vl`.
    pub room: u32,
    /// On the vector pipe.
    pub cycles: u64,
    pub linkage: Linkage,
}

impl Cost {
    /// For what only traps.
    pub fn plain(issue: u64) -> Self {
        Self {
            kind: Kind::Plain,
            flow: Flow::System,
            loads: false,
            stores: false,
            is_awaited: false,
            is_tentative: false,
            flops: 0,
            integer_ops: 0,
            bytes: 0,
            issue,
            weight: 1,
            layout: 0,
            lanes: 1,
            room: 0,
            cycles: 0,
            linkage: Linkage::NONE,
        }
    }

    pub fn of(view: &View, timing: &Timing, is_entry: impl Fn(u64) -> bool) -> Self {
        let (op, row) = (view.op, view.op.row);
        if op.is_opaque() {
            return Self::plain(timing.scalar_cycles * timing.weight(Timing::CUSTOM));
        }
        let (weight, operations, (loads, stores)) = (timing.weight(&row.name), row.operations(), row.accesses());
        let is_float = row.floats.source.is_some();
        let kind = match row.flow {
            _ if row.is_vector() => Kind::Vector,
            _ if loads || stores || is_float && operations > 0 => Kind::Scalar,
            Flow::Jump => jump(op, is_entry(view.xlen().unsigned(op.pc.wrapping_add(op.immediate())))),
            _ if row.form.rd == Operand::X && op.rd == SP => Kind::Stack,
            _ => Kind::Plain,
        };
        Self {
            kind,
            flow: row.flow,
            loads,
            stores,
            is_awaited: matches!(row.form.rd, Operand::X | Operand::F),
            is_tentative: kind == Kind::Vector && loads && is_tentative(view),
            flops: if is_float { operations } else { 0 },
            integer_ops: if kind == Kind::Vector && !is_float { operations } else { 0 },
            bytes: row.form.bytes,
            weight,
            linkage: op.linkage(),
            ..Self::plain(timing.scalar_cycles * if kind == Kind::Vector { 1 } else { weight })
        }
    }

    /// For a vector instruction, under the present `vtype` and `vl`.
    #[inline(never)]
    pub fn fit(&mut self, view: &View, timing: &Timing) {
        self.layout = view.layout_key();
        let (Some(operands), form) = (view.operands(), &view.op.row.form) else { return };
        let (is_access, fields) = (self.loads || self.stores, usize::from(form.fields));
        let (lanes, room) = match (form.rd, form.rs2) {
            (Operand::Whole(..), _) => (operands.rd.count, 0),
            (Operand::Mask, _) if is_access => (operands.rd.count, 0),
            (Operand::First(_), _) | (_, Operand::First(_)) if self.flow == Flow::Copy => (1, 0),
            _ => (view.vl(), view.vlmax()),
        };
        let widths = [operands.rd, operands.rs1, operands.rs2].map(|operand| operand.count.min(lanes) * operand.width);
        let passes = if is_access && form.rs2 != Operand::None {
            ((lanes * fields) as u64).div_ceil(timing.strided_lanes)
        } else {
            let widest = widths.into_iter().max().unwrap_or(0) * fields;
            (widest as u64).div_ceil(timing.vector_lanes * Timing::LANE_BITS)
        };
        self.bytes = if is_access { (operands.rd.width / 8 * fields) as u8 } else { 0 };
        (self.lanes, self.room) = (lanes as u32, room as u32);
        self.cycles = timing.vector_startup + self.weight * passes;
    }
}

fn jump(op: &Op, names_entry: bool) -> Kind {
    let stays_in_function = op.row.form.immediate == Immediate::J && !names_entry && op.linkage() == Linkage::NONE;
    if stays_in_function { Kind::Plain } else { Kind::Jump }
}
