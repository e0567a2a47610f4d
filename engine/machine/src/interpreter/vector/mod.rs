//! The vector extension. A row states its operands and a kernel for each element width; what all
//! rows share (legality, `vstart`, agnostic lanes) happens once, in [`enter`].

pub(crate) mod agnostic;
mod chunk;
mod configure;
mod entry;
mod fixed;
#[macro_use]
mod formula;
mod float;
mod integer;
mod legal;
mod mask;
mod memory;
mod operands;
mod permute;
mod reduce;
mod unit;

pub(crate) use entry::{Plan, enter};
pub(crate) use operands::operands;
pub use operands::{Lanes, Operands, mask_runs};
pub(crate) use unit::VectorUnit;
pub use unit::{LaneKind, VectorShape};
#[cfg(target_arch = "x86_64")]
pub(crate) use {legal::Group, unit::Vtype, unit::Written};

use super::row::Meaning;
use super::{Encoding, Floats, Flow, Form, Handler, Immediate, Operand, Row, Table, Width};
use crate::Xlen;
use crate::interpreter::ieee::Format;

const SEW: Width = Width::Scaled(0);
const LANES: Operand = Operand::Lanes(SEW);

type Kernels = [Option<Handler>; 4];

/// The three opcode spaces of vector arithmetic, each with its own numbering of `funct6`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Space {
    Integer,
    Multiply,
    Float,
}

impl Space {
    /// The encoding and the second operand for a source of `v`, `x`, `f` or `i`.
    fn source(self, funct6: u32, source: char) -> (Encoding, Operand) {
        let (funct3, operand) = match (self, source) {
            (Self::Integer, 'i') => (3, Operand::None),
            (Self::Integer, 'x') => (4, Operand::X),
            (Self::Integer, _) => (0, LANES),
            (Self::Multiply, 'x') => (6, Operand::X),
            (Self::Multiply, _) => (2, LANES),
            (Self::Float, 'f') => (5, Operand::F),
            (Self::Float, _) => (1, LANES),
        };
        (Encoding::opcode(0x57).with(26, 6, funct6).funct3(funct3), operand)
    }

    fn vector(self, funct6: u32) -> Encoding {
        self.source(funct6, 'v').0
    }
}

impl Encoding {
    const fn unmasked(self) -> Self {
        self.with(25, 1, 1)
    }
}

impl Table {
    fn vector(
        &mut self,
        name: impl Into<String>,
        encoding: Encoding,
        form: Form,
        flow: Flow,
        kernels: Kernels,
        result: LaneKind,
    ) {
        let uses_float = encoding.bits & 0x307f == 0x1057;
        let meaning = Meaning::Vector { kernels, result, uses_float };
        self.push(Row { name: name.into(), encoding, form, flow, floats: Floats::default(), meaning });
    }

    /// Says what the row that was declared last computes with.
    fn computing(&mut self, source: LaneKind, result: LaneKind) {
        let format = |kind| match kind {
            LaneKind::Float => Some(Format::SINGLE),
            LaneKind::Brain => Some(Format::BRAIN),
            _ => None,
        };
        let computes = |row: &&mut Row| !matches!(row.flow, Flow::Copy | Flow::Bitwise | Flow::Merge);
        if let Some(row) = self.rows.last_mut().filter(computes) {
            row.floats = Floats { source: format(source), result: format(result) };
        }
    }
}

/// An immediate is an amount or an index for some flows, and a signed number for the rest.
fn immediate_for(source: char, flow: Flow) -> Immediate {
    match (source, flow) {
        ('i', Flow::Shift | Flow::Gather | Flow::SlideUp | Flow::SlideDown) => Immediate::Unsigned5,
        ('i', _) => Immediate::Signed5,
        _ => Immediate::None,
    }
}

pub(super) fn declare(table: &mut Table, xlen: Xlen) {
    configure::declare(table);
    memory::declare(table, xlen);
    integer::declare(table);
    float::declare(table);
    reduce::declare(table);
    mask::declare(table);
    permute::declare(table);
}
