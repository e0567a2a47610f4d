//! The register groups that an instruction's operands occupy, and the arrangements of them that are illegal.
//!
//! EEW and EMUL are the specification's names for one operand's element width and group size. They differ from SEW and
//! LMUL where an instruction widens, narrows or names a width of its own.

use kscript_isa::opcode::{Crypto, Vector};
use kscript_isa::{Flow, Opcode, Operand, Width};

use crate::hart::vector::Vtype;
use crate::interpreter::Op;

const RESERVED_OVERLAP: &str = "the result overlaps a source in a way that is reserved";

/// The registers that one operand occupies under a `vtype`.
#[derive(Clone, Copy)]
pub(crate) struct Group {
    /// The number of the first register.
    pub first: u8,
    /// The base-2 logarithm of an element's bytes, which is -3 for a mask.
    pub eew: i32,
    /// The base-2 logarithm of the registers in one field. It is negative for a fraction of a register.
    pub emul: i32,
    /// The number of consecutive groups, which is more than 1 only for a segment access.
    pub fields: u8,
}

impl Group {
    /// Gives `None` if the operand is not a vector.
    pub fn of(operand: Operand, first: u8, fields: u8, vtype: Vtype) -> Option<Self> {
        let eew = |width| match width {
            Width::Scaled(by) => vtype.sew() + i32::from(by),
            Width::Fixed(bytes) => i32::from(bytes),
        };
        let (eew, emul) = match operand {
            Operand::None | Operand::X | Operand::F => return None,
            Operand::Lanes(width) => (eew(width), eew(width) - vtype.sew() + vtype.lmul()),
            Operand::Mask => (-3, 0),
            Operand::First(width) => (eew(width), 0),
            Operand::Whole(registers, width) => (eew(width), registers.ilog2() as i32),
        };
        Some(Self { first, eew, emul, fields })
    }

    pub fn result(op: &Op, vtype: Vtype) -> Option<Self> {
        Self::of(op.row.form.rd, op.rd, op.row.form.fields, vtype)
    }

    pub fn registers(self) -> u8 {
        1 << self.emul.max(0)
    }

    fn end(self) -> u8 {
        self.first + self.registers() * self.fields
    }

    fn check(self, elen: u64) -> Result<(), &'static str> {
        if 1 << (self.eew + 3) > elen {
            Err("an operand's elements would be wider than the device's `elen`")
        } else if !(-3..=3).contains(&self.emul) || self.registers() * self.fields > 8 {
            Err("an operand would need a register group that is too large or too small")
        } else if !self.first.is_multiple_of(self.registers()) {
            Err("a register group does not start at a multiple of its size")
        } else if self.end() > 32 {
            Err("a register group reaches past v31")
        } else {
            Ok(())
        }
    }

    fn overlaps(self, other: Self) -> bool {
        self.first < other.end() && other.first < self.end()
    }

    /// Whether this result may share registers with `source`. The specification allows the overlaps in which lanes that
    /// are done in order are read before they are overwritten.
    fn may_overlap(self, source: Self) -> bool {
        match self.eew.cmp(&source.eew) {
            std::cmp::Ordering::Equal => true,
            std::cmp::Ordering::Less => self.first == source.first,
            std::cmp::Ordering::Greater => source.emul >= 0 && self.end() == source.end(),
        }
    }
}

/// Whether the result shares a register with a source of another element width. The specification then makes the
/// instruction tail- and mask-agnostic, whatever `vtype` says.
pub(super) fn overlaps_other_width(op: &Op, result: Group, vtype: Vtype) -> bool {
    let form = op.row.form;
    let mask = Group::of(Operand::Mask, 0, 1, vtype).filter(|_| op.masked);
    let sources = [Group::of(form.rs1, op.rs1, 1, vtype), Group::of(form.rs2, op.rs2, 1, vtype), mask];
    sources.into_iter().flatten().any(|source| source.eew != result.eew && source.overlaps(result))
}

/// An error gives the reason why the instruction's registers are illegal under `vtype`.
pub(super) fn check(op: &Op, vtype: Vtype, vlenb: usize, elen: u64) -> Result<(), &'static str> {
    let (form, flow) = (op.row.form, op.row.flow);
    let sources = [Group::of(form.rs1, op.rs1, 1, vtype), Group::of(form.rs2, op.rs2, 1, vtype)];
    let result = Group::result(op, vtype);
    sources.iter().chain([&result]).flatten().try_for_each(|group| group.check(elen))?;
    if let (Opcode::Vector(Vector::Crypto(opcode)), Some(result)) = (op.row.opcode, result) {
        if vtype.vlmax(vlenb) < form.element_group.into() {
            return Err("an element group does not fit in a register group: raise LMUL");
        }
        return check_crypto_overlap(opcode, form.rs2, sources, result);
    }
    let reads_v0 = op.reads_v0();
    let mask = Group::of(Operand::Mask, 0, 1, vtype).filter(|_| reads_v0);
    if reads_two_widths(op, sources, mask, result) {
        return Err("a register is read with two different element widths");
    }
    let Some(result) = result.filter(|_| flow != Flow::Store && !matches!(form.rd, Operand::First(_))) else {
        return Ok(());
    };
    let must_not_overlap =
        matches!(flow, Flow::Scan | Flow::SlideUp | Flow::Gather | Flow::Compress) || form.fields > 1;
    if reads_v0 && result.first == 0 && (must_not_overlap || form.rd != Operand::Mask) {
        return Err("the result overlaps the mask in v0");
    }
    for source in sources.into_iter().flatten().filter(|source| source.overlaps(result)) {
        if must_not_overlap || !result.may_overlap(source) {
            return Err(RESERVED_OVERLAP);
        }
    }
    Ok(())
}

/// The instructions on element groups each have their own rule for which sources the result may overlap.
fn check_crypto_overlap(
    opcode: Crypto,
    second: Operand,
    [rs1, rs2]: [Option<Group>; 2],
    result: Group,
) -> Result<(), &'static str> {
    use Crypto::*;
    let overlaps = |source: Option<Group>| source.is_some_and(|source| source.overlaps(result));
    let is_reserved = match opcode {
        Vsha2ch | Vsha2cl | Vsha2ms => overlaps(rs1) || overlaps(rs2),
        Vsm3c | Vsm3me => overlaps(rs2),
        Vaesdf | Vaesdm | Vaesef | Vaesem | Vaesz | Vsm4r => matches!(second, Operand::First(_)) && overlaps(rs2),
        Vaeskf1 | Vaeskf2 | Vghsh | Vgmul | Vsm4k => false,
    };
    if is_reserved { Err(RESERVED_OVERLAP) } else { Ok(()) }
}

/// Whether one register is read with two element widths, in a way that QEMU refuses.
///
/// The specification reserves every such encoding, but compilers do not enforce that. A working program may hold one
/// that QEMU lets run, so those run here too.
fn reads_two_widths(op: &Op, [rs1, rs2]: [Option<Group>; 2], mask: Option<Group>, result: Option<Group>) -> bool {
    let data = match op.row.flow {
        Flow::Carry | Flow::Reduce | Flow::Compress => return false,
        _ if op.row.form.rd == Operand::Mask => return false,
        Flow::Store if rs2.is_none() => return false,
        Flow::Store | Flow::Accumulate => result.map(|data| Group { fields: 1, ..data }),
        _ => None,
    };
    let sources = || [rs1, rs2, mask, data].into_iter().flatten();
    sources().any(|a| sources().any(|b| a.eew != b.eew && a.overlaps(b)))
}
