//! The shorthand in which the vector arithmetic rows are declared.
//!
//! A family is the forms of one operation that differ only in where the second operand comes from, such as `vadd.vv`,
//! `vadd.vx` and `vadd.vi`.

use crate::encoding::major;
use crate::opcode::{Vector, VectorInteger};
use crate::{Encoding, Floats, Flow, Form, Format, Immediate, LaneKind, LaneKinds, Operand, Row, Width};

pub(super) const SEW: Width = Width::Scaled(0);
pub(super) const LANES: Operand = Operand::Lanes(SEW);

/// The specification's three opcode spaces for vector arithmetic. Each numbers `funct6` in its own way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Space {
    Opi,
    Opm,
    Opf,
}

impl Space {
    /// The encoding of the form whose second operand is a vector, or which has no second operand.
    pub fn vector(self, funct6: u32) -> Encoding {
        self.encoding(funct6, Source::Vector)
    }

    pub fn encoding(self, funct6: u32, source: Source) -> Encoding {
        let funct3 = match (self, source) {
            (Self::Opi, Source::Vector) => 0,
            (Self::Opf, Source::Vector) => 1,
            (Self::Opm, Source::Vector) => 2,
            (_, Source::Immediate) => 3,
            (Self::Opi, Source::Scalar) => 4,
            (Self::Opf, Source::Scalar) => 5,
            (Self::Opm, Source::Scalar) => 6,
        };
        Encoding::major(major::OP_V).funct6(funct6).funct3(funct3)
    }

    /// The kind of register that holds a scalar operand.
    pub fn scalar(self) -> Operand {
        if self == Self::Opf { Operand::F } else { Operand::X }
    }
}

/// Where the second operand comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Vector,
    Scalar,
    Immediate,
}

/// One member of a family, as the end of its mnemonic describes it.
#[derive(Clone, Copy)]
pub(super) struct Suffix {
    text: &'static str,
    source: Source,
    /// Whether `v0` is an operand, which holds carries or chooses between the other two.
    v0_is_operand: bool,
}

/// The suffixes, named as the specification spells them.
pub(super) mod suffix {
    use super::{Source, Suffix};

    const fn suffix(text: &'static str, source: Source) -> Suffix {
        Suffix { text, source, v0_is_operand: false }
    }

    const fn with_v0(text: &'static str, source: Source) -> Suffix {
        Suffix { text, source, v0_is_operand: true }
    }

    pub const VV: Suffix = suffix("vv", Source::Vector);
    pub const VX: Suffix = suffix("vx", Source::Scalar);
    pub const VF: Suffix = suffix("vf", Source::Scalar);
    pub const VI: Suffix = suffix("vi", Source::Immediate);
    pub const WV: Suffix = suffix("wv", Source::Vector);
    pub const WX: Suffix = suffix("wx", Source::Scalar);
    pub const WF: Suffix = suffix("wf", Source::Scalar);
    pub const WI: Suffix = suffix("wi", Source::Immediate);
    pub const VVM: Suffix = with_v0("vvm", Source::Vector);
    pub const VXM: Suffix = with_v0("vxm", Source::Scalar);
    pub const VFM: Suffix = with_v0("vfm", Source::Scalar);
    pub const VIM: Suffix = with_v0("vim", Source::Immediate);
    // The moves have only one source, so their suffixes have one letter.
    pub const V: Suffix = suffix("v", Source::Vector);
    pub const X: Suffix = suffix("x", Source::Scalar);
    pub const F: Suffix = suffix("f", Source::Scalar);
    pub const I: Suffix = suffix("i", Source::Immediate);
}

/// The width and the kind of one operand's lanes.
#[derive(Clone, Copy)]
pub(super) struct Element {
    pub operand: Operand,
    pub kind: LaneKind,
}

/// The elements, named for their kind: signed, unsigned, float or bfloat16. A `W` in front means twice SEW, and a digit
/// at the end divides SEW.
pub(super) mod element {
    use super::Element;
    use crate::{LaneKind, Operand, Width};

    const fn lanes(kind: LaneKind, scale: i8) -> Element {
        Element { operand: Operand::Lanes(Width::Scaled(scale)), kind }
    }

    pub const S: Element = lanes(LaneKind::Signed, 0);
    pub const U: Element = lanes(LaneKind::Unsigned, 0);
    pub const F: Element = lanes(LaneKind::Float, 0);
    pub const B: Element = lanes(LaneKind::BFloat16, 0);
    pub const WS: Element = lanes(LaneKind::Signed, 1);
    pub const WU: Element = lanes(LaneKind::Unsigned, 1);
    pub const WF: Element = lanes(LaneKind::Float, 1);
    pub const S2: Element = lanes(LaneKind::Signed, -1);
    pub const U2: Element = lanes(LaneKind::Unsigned, -1);
    pub const S4: Element = lanes(LaneKind::Signed, -2);
    pub const U4: Element = lanes(LaneKind::Unsigned, -2);
    pub const S8: Element = lanes(LaneKind::Signed, -3);
    pub const U8: Element = lanes(LaneKind::Unsigned, -3);
    /// One bit of a mask.
    pub const BIT: Element = Element { operand: Operand::Mask, kind: LaneKind::Mask };
    /// The instruction has no such operand.
    pub const NO: Element = Element { operand: Operand::None, kind: LaneKind::Unsigned };
}

/// An opcode, a mnemonic without its suffix, `funct6`, the suffixes, the flow, and the elements of `vs2`, of the second
/// operand and of the result.
pub(super) type Family<O> = (O, &'static str, u32, &'static [Suffix], Flow, [Element; 3]);

/// An opcode, a whole mnemonic, `funct6`, the number in the `vs1` field that selects the operation, the flow, and the
/// elements of `vs2` and of the result.
pub(super) type Unary<O> = (O, &'static str, u32, u32, Flow, [Element; 2]);

pub(super) fn declare_families<O: Into<Vector> + Copy>(rows: &mut Vec<Row>, space: Space, families: &[Family<O>]) {
    for &(opcode, name, funct6, suffixes, flow, [first, second, result]) in families {
        let opcode = opcode.into();
        for suffix in suffixes {
            let mut encoding = space.encoding(funct6, suffix.source);
            let with_second = |operand| Form::new(result.operand, operand, first.operand);
            let mut form = match suffix.source {
                Source::Vector => with_second(second.operand),
                Source::Scalar => with_second(space.scalar()),
                Source::Immediate => with_second(Operand::None).with(immediate_for(flow)),
            };
            if first.operand == Operand::None {
                encoding = encoding.rs2(0).unmasked();
            }
            if matches!(flow, Flow::Carry | Flow::Merge) {
                encoding = encoding.reading_v0(suffix.v0_is_operand);
            }
            // `vror.vi` borrows the lowest bit of `funct6`, so that it can rotate by up to 63.
            if opcode == Vector::Integer(VectorInteger::Vror) && suffix.source == Source::Immediate {
                encoding.mask &= !(1 << 26);
                form.immediate = Immediate::Unsigned6;
            }
            let row = Row::new(opcode, format!("{name}.{}", suffix.text), encoding, form, flow);
            rows.push(typed(row, LaneKinds { rd: result.kind, rs1: second.kind, rs2: first.kind }));
        }
    }
}

pub(super) fn declare_unary<O: Into<Vector> + Copy>(rows: &mut Vec<Row>, space: Space, operations: &[Unary<O>]) {
    for &(opcode, name, funct6, selector, flow, [source, result]) in operations {
        let form = Form::new(result.operand, Operand::None, source.operand);
        let row = Row::new(opcode.into(), name, space.vector(funct6).rs1(selector), form, flow);
        rows.push(typed(row, LaneKinds { rd: result.kind, rs1: LaneKind::default(), rs2: source.kind }));
    }
}

/// An immediate is unsigned where it is an amount or an index, and signed where it is a value.
fn immediate_for(flow: Flow) -> Immediate {
    let is_amount = matches!(flow, Flow::Shift | Flow::Gather | Flow::SlideUp | Flow::SlideDown);
    if is_amount { Immediate::Unsigned5 } else { Immediate::Signed5 }
}

/// Records what a row's lanes hold and, if it computes with floats, in which formats.
pub(super) fn typed(mut row: Row, lanes: LaneKinds) -> Row {
    let computes = matches!(row.flow, Flow::Float | Flow::Accumulate | Flow::Compare | Flow::Reduce);
    let format = |kind| match kind {
        LaneKind::Float if computes => Some(Format::SINGLE),
        LaneKind::BFloat16 if computes => Some(Format::BFLOAT16),
        _ => None,
    };
    row.floats = Floats { source: format(lanes.rs2), result: format(lanes.rd) };
    row.lanes = lanes;
    row
}
