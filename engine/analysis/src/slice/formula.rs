//! Says what an instruction computes, in numbers with no limit of width. It knows only the common arithmetic.

use kscript_isa::opcode::{Float, Integer, IntegerType, Reduce, Vector, VectorConversion, VectorFloat, VectorInteger};
use kscript_isa::{Immediate, Opcode, Operand as Field};
use kscript_machine::observe::View;

use super::number::{Class, Real, Sign, Type};
use crate::origin::{Cell, Operand};

const FRM: u16 = 0x002;
const VXRM: u16 = 0x00a;
/// The rounding mode in a float instruction that stands for `frm`.
const DYNAMIC: u8 = 7;
const TOWARDS_ZERO: u8 = 1;
/// The value of `vxrm` that drops the bits which are shifted out.
const TRUNCATING: u8 = 2;

/// An operation on terms, which are in the order in which the assembly lists them. An accumulator comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    /// The result is known only for the terms that it really had.
    Unknown,
    /// The result is the first term, or a constant if there is none.
    Copy,
    /// The result is the first term, in the result's type. A float becomes an integer by this rounding mode.
    Convert(u8),
    /// The terms are added from the last one on, and then from the first.
    Sum,
    Subtract,
    SubtractFrom,
    Multiply,
    Divide,
    DivideInto,
    Remainder,
    SquareRoot,
    Minimum,
    Maximum,
    And,
    Or,
    Xor,
    ShiftLeft,
    /// The first term is shifted left by this many bits, and the second is added.
    ShiftAndAdd(u8),
    /// The shift rounds by this value of `vxrm`.
    ShiftRight(u8),
    /// The product is shifted right by this many bits, with this value of `vxrm`.
    ScaledProduct(u8, u8),
    /// The term with the index `addend` is added to the product of the other two.
    MultiplyAdd {
        addend: u8,
        negates_product: bool,
        negates_addend: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Formula {
    pub operation: Operation,
    pub result: Type,
    pub saturates: bool,
}

/// One operand of a formula: a cell, or else a number in the instruction.
pub(super) type Argument = (Result<Cell, u64>, Type);

impl Formula {
    pub fn new(operation: Operation, class: Class, width: usize) -> Self {
        Self { operation, result: Type::new(class, width), saturates: false }
    }

    /// Describes an instruction that computes `width` bits from the start of a register or a lane, from these operands.
    pub fn of(view: &View, operands: Vec<Operand>, width: usize) -> (Self, Vec<Argument>) {
        let cells = operands.into_iter().map(|operand| operand.cell);
        if view.op.row.is_vector() { of_vector(view, cells, width) } else { of_scalar(view, cells, width) }
    }

    /// Computes the result with no limit of width, if the operation is known and the numbers are not absurd.
    pub fn compute(&self, terms: &[Real]) -> Option<Real> {
        let integer = |term: &Real| if let Real::Integer(value) = term { Some(*value) } else { None };
        match terms.iter().map(integer).collect::<Option<Vec<_>>>() {
            Some(integers) => self.on_integers(&integers).map(Real::Integer),
            None => self.on_floats(&terms.iter().map(|term| term.to_f64()).collect::<Vec<_>>()),
        }
    }

    /// Computes the result as the instruction does, and so rounds each step of a sum.
    pub fn compute_in_steps(&self, terms: &[Real]) -> Option<Real> {
        let Some((last, others)) = terms.split_last().filter(|_| self.operation == Operation::Sum) else {
            return self.compute(terms);
        };
        others.iter().try_fold(*last, |sum, &term| {
            let sum = self.compute(&[sum, term])?;
            Some(if self.result.is_float() { self.result.decode(self.result.encode(sum), Sign::Signed) } else { sum })
        })
    }

    fn on_integers(&self, terms: &[i128]) -> Option<i128> {
        let (&a, b) = (terms.first()?, terms.get(1).copied());
        let amount = || u32::try_from(b?).ok().filter(|&amount| amount < 64);
        match self.operation {
            Operation::Unknown | Operation::SquareRoot | Operation::DivideInto => None,
            Operation::Copy | Operation::Convert(_) => Some(a),
            Operation::Sum => terms.iter().try_fold(0i128, |sum, &term| sum.checked_add(term)),
            Operation::Subtract => a.checked_sub(b?),
            Operation::SubtractFrom => b?.checked_sub(a),
            Operation::Multiply => a.checked_mul(b?),
            Operation::Divide => a.checked_div(b?),
            Operation::Remainder => a.checked_rem(b?),
            Operation::Minimum => terms.iter().copied().min(),
            Operation::Maximum => terms.iter().copied().max(),
            Operation::And => Some(a & b?),
            Operation::Or => Some(a | b?),
            Operation::Xor => Some(a ^ b?),
            Operation::ShiftLeft => a.checked_mul(1 << amount()?),
            Operation::ShiftAndAdd(amount) => a.checked_mul(1 << amount)?.checked_add(b?),
            Operation::ShiftRight(mode) => Some(shift_right(a, amount()?, mode)),
            Operation::ScaledProduct(amount, mode) => Some(shift_right(a.checked_mul(b?)?, amount.into(), mode)),
            Operation::MultiplyAdd { addend, negates_product, negates_addend } => {
                let [x, y, z] = addend_last(terms, addend)?;
                let signed = |value: i128, negates| if negates { value.checked_neg() } else { Some(value) };
                signed(x.checked_mul(y)?, negates_product)?.checked_add(signed(z, negates_addend)?)
            }
        }
    }

    fn on_floats(&self, terms: &[f64]) -> Option<Real> {
        let (&a, b) = (terms.first()?, terms.get(1).copied());
        Some(Real::Float(match self.operation {
            Operation::Convert(mode) if !self.result.is_float() => {
                let roundings = [f64::round_ties_even, f64::trunc, f64::floor, f64::ceil, f64::round];
                return Some(Real::Integer(roundings.get(usize::from(mode))?(a) as i128));
            }
            Operation::Copy | Operation::Convert(_) => a,
            Operation::Sum => terms.iter().sum(),
            Operation::Subtract => a - b?,
            Operation::SubtractFrom => b? - a,
            Operation::Multiply => a * b?,
            Operation::Divide => a / b?,
            Operation::DivideInto => b? / a,
            Operation::SquareRoot => a.sqrt(),
            Operation::Minimum => terms.iter().copied().reduce(f64::min)?,
            Operation::Maximum => terms.iter().copied().reduce(f64::max)?,
            Operation::MultiplyAdd { addend, negates_product, negates_addend } => {
                let [x, y, z] = addend_last(terms, addend)?;
                x.mul_add(if negates_product { -y } else { y }, if negates_addend { -z } else { z })
            }
            Operation::Unknown | Operation::Remainder | Operation::And | Operation::Or | Operation::Xor => return None,
            Operation::ShiftLeft | Operation::ShiftAndAdd(_) => return None,
            Operation::ShiftRight(_) | Operation::ScaledProduct(..) => return None,
        }))
    }
}

fn addend_last<T: Copy>(terms: &[T], addend: u8) -> Option<[T; 3]> {
    let mut terms: [T; 3] = terms.try_into().ok()?;
    terms.swap(addend.into(), 2);
    Some(terms)
}

/// Shifts and rounds as the vector specification's `roundoff` does for a value of `vxrm`.
fn shift_right(value: i128, amount: u32, mode: u8) -> i128 {
    let (kept, dropped, half) = (value >> amount, value & ((1 << amount) - 1), (1 << amount) >> 1);
    let rounds_up = match mode {
        _ if dropped == 0 => false,
        0 => dropped >= half,
        1 => dropped > half || dropped == half && kept & 1 == 1,
        TRUNCATING => false,
        _ => kept & 1 == 0,
    };
    kept + i128::from(rounds_up)
}

const fn multiply_add(addend: u8, negates_product: bool, negates_addend: bool) -> Operation {
    Operation::MultiplyAdd { addend, negates_product, negates_addend }
}

fn mode_in(view: &View, csr: u16) -> u8 {
    view.csr(csr).unwrap_or(0) as u8
}

fn of_scalar(view: &View, mut cells: impl Iterator<Item = Cell>, width: usize) -> (Formula, Vec<Argument>) {
    let (op, row) = (view.op, view.op.row);
    let register_bits = if row.effects.on_words { 32 } else { view.xlen().bits() as usize };
    let mut integer_operand = Type::new(Class::Either, register_bits);
    let mut formula = Formula::new(Operation::Unknown, Class::Either, width.min(register_bits));
    match row.opcode {
        Opcode::Integer(integer) => {
            (formula.operation, integer_operand.class) = scalar_integer(integer);
            if let Some(narrow) = extended_type(integer, op.immediate) {
                // The bits are lost in the result's type, so that an exact result keeps them.
                formula.operation = Operation::Convert(0);
                formula.result = Type { width: narrow.width.min(formula.result.width), ..narrow };
            }
        }
        Opcode::Float(float, _) => {
            formula.operation =
                scalar_float(float, if op.rounding == DYNAMIC { mode_in(view, FRM) } else { op.rounding });
            match (float, row.floats.result) {
                (Float::FcvtToInteger(to), _) => (formula.result, formula.saturates) = (integer_type(to), true),
                (_, Some(format)) => formula.result = Type::new(Class::of_format(format), 8 * format.bytes()),
                (_, None) => formula.operation = Operation::Unknown,
            }
            if let Float::FcvtFromInteger(from) = float {
                integer_operand = integer_type(from);
            }
        }
        _ => {}
    }
    let mut arguments = Vec::new();
    for (field, register) in [(row.form.rs1, op.rs1), (row.form.rs2, op.rs2), (row.form.rs3, op.rs3())] {
        if field == Field::X && register == 0 {
            arguments.push((Err(0), integer_operand));
        } else if let Some(cell) = matches!(field, Field::X | Field::F).then(|| cells.next()).flatten() {
            let float = row.floats.source.filter(|_| field == Field::F);
            let kind = float.map_or(integer_operand, |format| Type::new(Class::of_format(format), cell.bits.len()));
            arguments.push((Ok(cell), kind));
        }
    }
    if matches!(row.form.immediate, Immediate::I | Immediate::Unsigned5) && row.opcode != Opcode::Jalr {
        arguments.push((Err(i64::from(row.stated_immediate(op.immediate)) as u64), Type::new(Class::Signed, 64)));
    }
    (formula, arguments)
}

/// Gives the operation, and how it reads its operands.
fn scalar_integer(opcode: Integer) -> (Operation, Class) {
    use Integer::*;
    match opcode {
        Add | Addw | Addi | Addiw => (Operation::Sum, Class::Either),
        Sub | Subw => (Operation::Subtract, Class::Either),
        Mul | Mulw => (Operation::Multiply, Class::Either),
        Sll | Slli | Sllw | Slliw => (Operation::ShiftLeft, Class::Either),
        Sh1add => (Operation::ShiftAndAdd(1), Class::Either),
        Sh2add => (Operation::ShiftAndAdd(2), Class::Either),
        Sh3add => (Operation::ShiftAndAdd(3), Class::Either),
        And | Andi => (Operation::And, Class::Either),
        Or | Ori => (Operation::Or, Class::Either),
        Xor | Xori => (Operation::Xor, Class::Either),
        Sra | Srai | Sraw | Sraiw => (Operation::ShiftRight(TRUNCATING), Class::Signed),
        Srl | Srli | Srlw | Srliw => (Operation::ShiftRight(TRUNCATING), Class::Unsigned),
        Div | Divw => (Operation::Divide, Class::Signed),
        Divu | Divuw => (Operation::Divide, Class::Unsigned),
        Rem | Remw => (Operation::Remainder, Class::Signed),
        Remu | Remuw => (Operation::Remainder, Class::Unsigned),
        Min => (Operation::Minimum, Class::Signed),
        Minu => (Operation::Minimum, Class::Unsigned),
        Max => (Operation::Maximum, Class::Signed),
        Maxu => (Operation::Maximum, Class::Unsigned),
        _ => (Operation::Unknown, Class::Either),
    }
}

/// Gives the narrow type that an instruction casts its operand to, if that is all that it does.
fn extended_type(opcode: Integer, immediate: i32) -> Option<Type> {
    match opcode {
        Integer::SextB => Some(Type::new(Class::Signed, 8)),
        Integer::SextH => Some(Type::new(Class::Signed, 16)),
        Integer::Andi if immediate == 0xff => Some(Type::new(Class::Unsigned, 8)),
        Integer::ZextH => Some(Type::new(Class::Unsigned, 16)),
        _ => None,
    }
}

fn integer_type(integer: IntegerType) -> Type {
    match integer {
        IntegerType::I32 => Type::new(Class::Signed, 32),
        IntegerType::U32 => Type::new(Class::Unsigned, 32),
        IntegerType::I64 => Type::new(Class::Signed, 64),
        IntegerType::U64 => Type::new(Class::Unsigned, 64),
    }
}

fn scalar_float(opcode: Float, rounding: u8) -> Operation {
    use Float::*;
    match opcode {
        Fadd => Operation::Sum,
        Fsub => Operation::Subtract,
        Fmul => Operation::Multiply,
        Fdiv => Operation::Divide,
        Fsqrt => Operation::SquareRoot,
        Fmin | Fminm => Operation::Minimum,
        Fmax | Fmaxm => Operation::Maximum,
        Fmadd => multiply_add(2, false, false),
        Fmsub => multiply_add(2, false, true),
        Fnmsub => multiply_add(2, true, false),
        Fnmadd => multiply_add(2, true, true),
        FcvtFromFloat(_) | FcvtToInteger(_) | FcvtFromInteger(_) | FcvtToBf16 | FcvtFromBf16 => {
            Operation::Convert(rounding)
        }
        _ => Operation::Unknown,
    }
}

/// The cells are those of `vs2`, of `vs1` or the scalar unless that is `x0`, and of the accumulator.
fn of_vector(view: &View, cells: impl Iterator<Item = Cell>, width: usize) -> (Formula, Vec<Argument>) {
    let (op, row) = (view.op, view.op.row);
    let (operation, saturates) = match row.opcode {
        Opcode::Vector(Vector::Integer(integer)) => vector_integer(integer, view),
        Opcode::Vector(Vector::Float(float)) => vector_float(float, view),
        Opcode::Vector(Vector::Reduce(reduce)) => (reduction(reduce), false),
        _ => (Operation::Unknown, false),
    };
    let lane_width = view.operands().map(|operands| operands.rd).filter(|rd| rd.count > 0).map_or(width, |rd| rd.width);
    // These give the same bits for signed and unsigned operands that are as wide as the result.
    let is_modular = !saturates
        && matches!(
            operation,
            Operation::Sum
                | Operation::Subtract
                | Operation::SubtractFrom
                | Operation::Multiply
                | Operation::MultiplyAdd { .. }
                | Operation::ShiftLeft
                | Operation::Unknown
        );
    let typed = |kind, bits: usize| match Class::of_lanes(kind) {
        Class::Signed | Class::Unsigned if is_modular && bits >= lane_width => Type::new(Class::Either, bits),
        class => Type::new(class, bits),
    };
    let mut cells: Vec<_> = cells.map(Ok).collect();
    let has_number = row.form.immediate != Immediate::None || row.form.rs1 == Field::X && op.rs1 == 0;
    if has_number && !cells.is_empty() {
        cells.insert(1, Err(op.immediate()));
    }
    let last = cells.len().saturating_sub(1);
    let arguments = cells.into_iter().enumerate().map(|(index, cell)| {
        let kind = match index {
            _ if matches!(row.opcode, Opcode::Vector(Vector::Reduce(_))) && index < last => row.lanes.rs2,
            _ if index == last && (row.effects.reads_destination || matches!(row.form.rs1, Field::First(_))) => {
                row.lanes.rd
            }
            0 => row.lanes.rs2,
            _ => row.lanes.rs1,
        };
        let kind = cell.as_ref().map_or(Type::new(Class::Signed, 64), |cell| typed(kind, cell.bits.len()));
        (cell, kind)
    });
    let arguments = arguments.collect();
    let mut result = typed(row.lanes.rd, lane_width);
    if !result.is_float() {
        result.width = result.width.min(width as u8);
        if matches!(operation, Operation::ShiftRight(_)) && !saturates {
            result.class = Class::Either;
        }
    }
    (Formula { operation, result, saturates }, arguments)
}

/// Gives the operation, and whether it saturates.
fn vector_integer(opcode: VectorInteger, view: &View) -> (Operation, bool) {
    use VectorInteger::*;
    let (vxrm, bits) = (mode_in(view, VXRM), view.element_bits() as u8);
    let operation = match opcode {
        Vadd | Vsaddu | Vsadd | Vwaddu | Vwadd | VwadduW | VwaddW => Operation::Sum,
        Vsub | Vssubu | Vssub | Vwsubu | Vwsub | VwsubuW | VwsubW => Operation::Subtract,
        Vrsub => Operation::SubtractFrom,
        Vmul | Vwmulu | Vwmulsu | Vwmul => Operation::Multiply,
        Vmulhu | Vmulhsu | Vmulh => Operation::ScaledProduct(bits, TRUNCATING),
        Vsmul => Operation::ScaledProduct(bits - 1, vxrm),
        Vdivu | Vdiv => Operation::Divide,
        Vremu | Vrem => Operation::Remainder,
        Vminu | Vmin => Operation::Minimum,
        Vmaxu | Vmax => Operation::Maximum,
        Vand => Operation::And,
        Vor => Operation::Or,
        Vxor => Operation::Xor,
        Vsll | Vwsll => Operation::ShiftLeft,
        Vsrl | Vsra | Vnsrl | Vnsra => Operation::ShiftRight(TRUNCATING),
        Vssrl | Vssra | Vnclipu | Vnclip => Operation::ShiftRight(vxrm),
        Vmacc | Vwmaccu | Vwmacc | Vwmaccus | Vwmaccsu => multiply_add(2, false, false),
        Vnmsac => multiply_add(2, true, false),
        Vmadd => multiply_add(0, false, false),
        Vnmsub => multiply_add(0, true, false),
        _ => Operation::Unknown,
    };
    (operation, matches!(opcode, Vsaddu | Vsadd | Vssubu | Vssub | Vsmul | Vnclipu | Vnclip))
}

fn vector_float(opcode: VectorFloat, view: &View) -> (Operation, bool) {
    use VectorConversion::*;
    use VectorFloat::*;
    let operation = match opcode {
        Vfadd | Vfwadd | VfwaddW => Operation::Sum,
        Vfsub | Vfwsub | VfwsubW => Operation::Subtract,
        Vfrsub => Operation::SubtractFrom,
        Vfmul | Vfwmul => Operation::Multiply,
        Vfdiv => Operation::Divide,
        Vfrdiv => Operation::DivideInto,
        Vfsqrt => Operation::SquareRoot,
        Vfmin => Operation::Minimum,
        Vfmax => Operation::Maximum,
        Vfmacc | Vfwmacc | Vfwmaccbf16 => multiply_add(2, false, false),
        Vfmsac | Vfwmsac => multiply_add(2, false, true),
        Vfnmsac | Vfwnmsac => multiply_add(2, true, false),
        Vfnmacc | Vfwnmacc => multiply_add(2, true, true),
        Vfmadd => multiply_add(0, false, false),
        Vfmsub => multiply_add(0, false, true),
        Vfnmsub => multiply_add(0, true, false),
        Vfnmadd => multiply_add(0, true, true),
        Convert(VfcvtRtzXuF | VfcvtRtzXF | VfwcvtRtzXuF | VfwcvtRtzXF | VfncvtRtzXuF | VfncvtRtzXF) => {
            Operation::Convert(TOWARDS_ZERO)
        }
        Convert(_) => Operation::Convert(mode_in(view, FRM)),
        _ => Operation::Unknown,
    };
    (operation, matches!(opcode, Convert(_)))
}

fn reduction(opcode: Reduce) -> Operation {
    use Reduce::*;
    match opcode {
        Vredsum | Vwredsumu | Vwredsum | Vfredusum | Vfredosum | Vfwredusum | Vfwredosum => Operation::Sum,
        Vredminu | Vredmin | Vfredmin => Operation::Minimum,
        Vredmaxu | Vredmax | Vfredmax => Operation::Maximum,
        Vredand | Vredor | Vredxor => Operation::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_fixed_point_mode_rounds_as_specified() {
        let halved = |value| [0, 1, 2, 3].map(|mode| shift_right(value, 1, mode));
        assert_eq!(halved(5), [3, 2, 2, 3]);
        assert_eq!(halved(7), [4, 4, 3, 3]);
        assert_eq!(halved(-5), [-2, -2, -3, -3]);
        assert_eq!(halved(4), [2; 4]);
    }
}
