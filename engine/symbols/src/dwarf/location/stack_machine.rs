//! Runs a DWARF expression. All that it needs from the rest of the debug information comes through [`Environment`].
//!
//! gimli parses the operations and does the arithmetic. Its own evaluator is not used, since that converts a negative
//! integer to a float as if it were unsigned, and so gives wrong values for code that GCC has optimised.

use gimli::{Operation, Reader as _, UnitOffset, Value, ValueType};

use super::place::{Piece, Place, Storage, read_register};
use crate::base::context::{Context, register};
use crate::base::error::{Absence, Error, Result};
use crate::dwarf::entry::{Bytecode, Die, Reader};
use crate::elf::xlen::Xlen;

/// An expression may take this many steps, which is far more than any compiler's does.
const MAX_STEPS: u32 = 10_000;
/// An operation gives this offset for a value of the generic type, which is an integer as wide as an address.
const GENERIC_TYPE: UnitOffset = UnitOffset(0);

/// Identifies an argument whose value on entry to its function is wanted.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Argument {
    Register(u16),
    /// GCC no longer passes this parameter at all, but says at each call what it would have been.
    Parameter(Die),
}

/// Supplies what an expression may refer to, apart from registers and memory. By default nothing is available.
pub(crate) trait Environment {
    fn frame_base(&self, _context: &mut dyn Context) -> Result<u64> {
        Err(optimised_out())
    }

    /// Returns the canonical frame address.
    fn cfa(&self, _context: &mut dyn Context) -> Result<u64> {
        Err(optimised_out())
    }

    /// Reads an address from the unit's table in `.debug_addr`.
    fn indexed_address(&self, _index: gimli::DebugAddrIndex) -> Result<u64> {
        Err(optimised_out())
    }

    /// Reads the base type whose entry is at an offset in the expression's unit.
    fn base_type(&self, _offset: UnitOffset) -> Result<ValueType> {
        Err(optimised_out())
    }

    /// Identifies the entry at an offset in the expression's unit.
    fn entry_in_unit(&self, _offset: UnitOffset) -> Option<Die> {
        None
    }

    /// Identifies the entry at an offset in `.debug_info`.
    fn entry_in_section(&self, _offset: gimli::DebugInfoOffset) -> Option<Die> {
        None
    }

    /// Finds what an argument was when the frame's function was entered.
    fn entry_value(&self, _argument: Argument, _context: &mut dyn Context) -> Option<u64> {
        None
    }
}

/// The environment of an expression that belongs to no unit, such as an unwind rule.
pub(crate) struct NoEnvironment;

impl Environment for NoEnvironment {}

/// An expression, with what is needed to decode and start it.
pub(crate) struct Program {
    pub code: Bytecode,
    pub encoding: gimli::Encoding,
    pub xlen: Xlen,
    /// This is added to each address that the expression has as an operand.
    pub bias: u64,
    /// This value is on the stack at the start.
    pub input: Option<u64>,
}

impl Program {
    /// Runs the expression in a frame. An expression that computes a number gives it as an address in memory.
    pub fn run(&self, environment: &dyn Environment, context: &mut dyn Context) -> Result<Place> {
        let machine = StackMachine {
            environment,
            context,
            encoding: self.encoding,
            address_mask: self.xlen.wrap(u64::MAX),
            bias: self.bias,
            stack: self.input.map(Value::Generic).into_iter().collect(),
            storage: None,
            pieces: None,
        };
        machine.run(&self.code.0)
    }
}

/// Returns the register that an expression consists of, with the base type that it is read as.
pub(crate) fn named_register(code: Bytecode, encoding: gimli::Encoding) -> Option<(u16, UnitOffset)> {
    let mut operations = code.operations(encoding);
    match (operations.next().ok()??, operations.next().ok()?) {
        (Operation::Register { register }, None) => Some((register.0, GENERIC_TYPE)),
        (Operation::RegisterOffset { register, offset: 0, base_type }, None) => Some((register.0, base_type)),
        _ => None,
    }
}

struct StackMachine<'a> {
    environment: &'a dyn Environment,
    context: &'a mut dyn Context,
    encoding: gimli::Encoding,
    address_mask: u64,
    bias: u64,
    stack: Vec<Value>,
    /// This holds the piece that is being described, unless that is in memory at the address on top of the stack.
    storage: Option<Storage>,
    /// These pieces have been described so far. A value that is in one place has `None`.
    pieces: Option<Vec<Piece>>,
}

impl StackMachine<'_> {
    fn run(mut self, code: &Reader) -> Result<Place> {
        let mut rest = code.clone();
        for _ in 0..MAX_STEPS {
            if rest.is_empty() {
                return Ok(match self.pieces.take() {
                    Some(pieces) => Storage::Pieces(pieces.into()).into(),
                    None => self.take_place(),
                });
            }
            match Operation::parse(&mut rest, self.encoding)? {
                Operation::Skip { target } => rest = jump(code, &rest, target)?,
                Operation::Bra { target } => {
                    if bits(self.pop()?) & self.address_mask != 0 {
                        rest = jump(code, &rest, target)?;
                    }
                }
                // From the first piece that is no whole number of bytes on, the value counts as optimised out.
                Operation::Piece { size_in_bits, bit_offset }
                    if size_in_bits % 8 != 0 || bit_offset.is_some_and(|at| at % 8 != 0) =>
                {
                    return Ok(Storage::Pieces(self.pieces.unwrap_or_default().into()).into());
                }
                operation => match self.apply(operation) {
                    // One piece that cannot be found does not take the others with it.
                    Err(Error::Unavailable { why, .. }) => {
                        self.storage = Some(Storage::Missing(why));
                        self.skip_to_end_of_piece(&mut rest)?;
                    }
                    applied => applied?,
                },
            }
        }
        Err(Error::Damaged("a DWARF expression does not end".into()))
    }

    /// Skips operations until the next one is `DW_OP_piece`, or none is left.
    fn skip_to_end_of_piece(&self, rest: &mut Reader) -> Result<()> {
        let mut ahead = rest.clone();
        while !ahead.is_empty() && !matches!(Operation::parse(&mut ahead, self.encoding)?, Operation::Piece { .. }) {
            *rest = ahead.clone();
        }
        Ok(())
    }

    /// Returns the place that the operations since the last piece have described, and starts afresh.
    fn take_place(&mut self) -> Place {
        let top = self.stack.pop();
        self.stack.clear();
        match (self.storage.take(), top) {
            (Some(storage), _) => storage.into(),
            (None, Some(Value::Generic(address))) => Place::memory(address & self.address_mask),
            (None, Some(typed)) => Place::memory(bits(typed)),
            (None, None) => Place::missing(Absence::OptimisedOut),
        }
    }

    fn pop(&mut self) -> Result<Value> {
        Ok(self.stack.pop().ok_or(gimli::Error::NotEnoughStackItems)?)
    }

    fn value_type(&self, base_type: UnitOffset) -> Result<ValueType> {
        if base_type == GENERIC_TYPE { Ok(ValueType::Generic) } else { self.environment.base_type(base_type) }
    }

    /// Takes some bits as a value of a base type.
    fn typed(&self, bits: u64, base_type: UnitOffset) -> Result<Value> {
        Ok(match self.value_type(base_type)? {
            ValueType::F32 => Value::F32(f32::from_bits(bits as u32)),
            ValueType::F64 => Value::F64(f64::from_bits(bits)),
            other => Value::from_u64(other, bits)?,
        })
    }

    fn binary(&mut self, operation: fn(Value, Value, u64) -> gimli::Result<Value>) -> Result<Value> {
        let right = self.pop()?;
        let left = self.pop()?;
        Ok(operation(left, right, self.address_mask)?)
    }

    fn entry_value(&mut self, argument: Argument) -> Result<u64> {
        self.environment.entry_value(argument, self.context).ok_or_else(optimised_out)
    }

    /// Applies any operation but a jump.
    fn apply(&mut self, operation: Operation<Reader>) -> Result<()> {
        match operation {
            Operation::Nop | Operation::Uninitialized => {}
            Operation::Drop => {
                self.pop()?;
            }
            Operation::Swap => {
                let [top, second] = [self.pop()?, self.pop()?];
                self.stack.extend([top, second]);
            }
            Operation::Rot => {
                let [top, second, third] = [self.pop()?, self.pop()?, self.pop()?];
                self.stack.extend([top, third, second]);
            }
            Operation::Register { register } if register.0 != register::PC => {
                self.storage = Some(Storage::Register(register.0))
            }
            Operation::StackValue => self.storage = Some(Storage::Bits(bits(self.pop()?))),
            Operation::ImplicitValue { data } => self.storage = Some(Storage::Bytes((*data).into())),
            Operation::ImplicitPointer { value, byte_offset } => {
                let variable = self.environment.entry_in_section(value);
                self.storage = variable.map(|variable| Storage::ImplicitPointer { variable, offset: byte_offset });
            }
            Operation::Piece { size_in_bits, bit_offset } => {
                let place = self.take_place().part(bit_offset.unwrap_or(0) / 8, None);
                self.pieces.get_or_insert_default().push(Piece { size: size_in_bits / 8, place });
            }
            other => {
                let value = self.compute(other)?;
                self.stack.push(value);
            }
        }
        Ok(())
    }

    /// Applies an operation that makes one new value, and returns that value for the caller to push.
    fn compute(&mut self, operation: Operation<Reader>) -> Result<Value> {
        let mask = self.address_mask;
        Ok(match operation {
            Operation::UnsignedConstant { value } => Value::Generic(value),
            Operation::Address { address } => Value::Generic(address.wrapping_add(self.bias)),
            Operation::SignedConstant { value } => Value::Generic(value as u64),
            Operation::AddressIndex { index } => {
                Value::Generic(self.environment.indexed_address(index)?.wrapping_add(self.bias))
            }
            Operation::ConstantIndex { index } => Value::Generic(self.environment.indexed_address(index)?),
            Operation::TypedLiteral { base_type, value } => Value::parse(self.value_type(base_type)?, value)?,
            Operation::Pick { index } => {
                *self.stack.iter().nth_back(index.into()).ok_or(gimli::Error::NotEnoughStackItems)?
            }
            Operation::RegisterOffset { register, offset, base_type } => {
                let bits = read_register(self.context, register.0)?;
                self.typed(bits.wrapping_add_signed(offset), base_type)?
            }
            Operation::FrameOffset { offset } => {
                Value::Generic(self.environment.frame_base(self.context)?.wrapping_add_signed(offset))
            }
            Operation::CallFrameCFA => Value::Generic(self.environment.cfa(self.context)?),
            Operation::Deref { base_type, size: size @ ..=8, space: false } => {
                let address = self.pop()?.to_u64(mask)?;
                let mut bytes = [0; 8];
                self.context.read(address, &mut bytes[..size.into()])?;
                self.typed(u64::from_le_bytes(bytes), base_type)?
            }
            Operation::EntryValue { expression } => {
                let (register, base_type) =
                    named_register(gimli::Expression(expression), self.encoding).ok_or_else(optimised_out)?;
                let bits = self.entry_value(Argument::Register(register))?;
                self.typed(bits, base_type)?
            }
            Operation::ParameterRef { offset } => {
                let parameter = self.environment.entry_in_unit(offset).ok_or_else(optimised_out)?;
                Value::Generic(self.entry_value(Argument::Parameter(parameter))?)
            }
            Operation::Convert { base_type } => convert(self.pop()?, self.value_type(base_type)?, mask)?,
            Operation::Reinterpret { base_type } => self.pop()?.reinterpret(self.value_type(base_type)?, mask)?,
            Operation::PlusConstant { value } => {
                let top = self.pop()?;
                top.add(Value::from_u64(top.value_type(), value)?, mask)?
            }
            Operation::Abs => self.pop()?.abs(mask)?,
            Operation::Neg => self.pop()?.neg(mask)?,
            Operation::Not => self.pop()?.not(mask)?,
            Operation::And => self.binary(Value::and)?,
            Operation::Or => self.binary(Value::or)?,
            Operation::Xor => self.binary(Value::xor)?,
            Operation::Plus => self.binary(Value::add)?,
            Operation::Minus => self.binary(Value::sub)?,
            Operation::Mul => self.binary(Value::mul)?,
            Operation::Div => self.binary(Value::div)?,
            Operation::Mod => self.binary(Value::rem)?,
            Operation::Shl => self.binary(Value::shl)?,
            Operation::Shr => self.binary(Value::shr)?,
            Operation::Shra => self.binary(Value::shra)?,
            Operation::Eq => self.binary(Value::eq)?,
            Operation::Ne => self.binary(Value::ne)?,
            Operation::Ge => self.binary(Value::ge)?,
            Operation::Gt => self.binary(Value::gt)?,
            Operation::Le => self.binary(Value::le)?,
            Operation::Lt => self.binary(Value::lt)?,
            _ => return Err(optimised_out()),
        })
    }
}

fn optimised_out() -> Error {
    Error::unavailable(Absence::OptimisedOut)
}

/// Returns what is left of `code` after a jump by `distance` bytes from the start of `rest`.
fn jump(code: &Reader, rest: &Reader, distance: i16) -> Result<Reader> {
    let mut target = code.clone();
    target.skip(rest.offset_from(code).wrapping_add_signed(distance.into()))?;
    Ok(target)
}

/// Returns a float's bits, or an integer extended to 64 bits.
fn bits(value: Value) -> u64 {
    match value {
        Value::F32(value) => value.to_bits().into(),
        Value::F64(value) => value.to_bits(),
        integer => integer.to_u64(u64::MAX).unwrap_or(0),
    }
}

/// Converts a value to another type as gimli does, except that a negative integer gives a negative float.
fn convert(value: Value, to: ValueType, address_mask: u64) -> gimli::Result<Value> {
    let is_signed = matches!(value, Value::I8(_) | Value::I16(_) | Value::I32(_) | Value::I64(_));
    match to {
        ValueType::F32 if is_signed => Ok(Value::F32(bits(value) as i64 as f32)),
        ValueType::F64 if is_signed => Ok(Value::F64(bits(value) as i64 as f64)),
        _ => value.convert(to, address_mask),
    }
}

#[cfg(test)]
mod tests {
    use gimli::constants::*;

    use super::*;
    use crate::base::error::Absence;
    use crate::testing::FakeFrame;

    fn run(code: &[u8], frame: &mut FakeFrame) -> Result<Place> {
        let encoding = gimli::Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 5 };
        let code = gimli::Expression(Reader::new(code.into(), gimli::LittleEndian));
        Program { code, encoding, xlen: Xlen::Rv64, bias: 0, input: None }.run(&NoEnvironment, frame)
    }

    #[test]
    fn an_address_is_computed_from_a_register_and_memory() {
        let mut frame = FakeFrame::at(0).with_register(2, 100).with_memory(108, &500u64.to_le_bytes());
        let code = [DW_OP_breg2.0, 8, DW_OP_deref.0, DW_OP_lit3.0, DW_OP_minus.0];
        assert_eq!(run(&code, &mut frame).unwrap().address(), Some(497));
    }

    #[test]
    fn a_branch_is_taken_unless_the_top_is_zero() {
        for (condition, address) in [(DW_OP_lit0, 9), (DW_OP_lit1, 5)] {
            let code = [DW_OP_lit5.0, condition.0, DW_OP_bra.0, 1, 0, DW_OP_lit9.0];
            assert_eq!(run(&code, &mut FakeFrame::at(0)).unwrap().address(), Some(address));
        }
    }

    #[test]
    fn a_lost_piece_leaves_the_others() {
        let lost = [DW_OP_breg5.0, 0, DW_OP_stack_value.0, DW_OP_piece.0, 1];
        let constant = [DW_OP_lit7.0, DW_OP_stack_value.0, DW_OP_piece.0, 1];
        let frame = &mut FakeFrame::at(0);
        let place = run(&[&lost[..], &constant].concat(), frame).unwrap();
        assert_eq!(place.read_scalar(frame, 1), Err(Error::unavailable(Absence::NotSaved)));
        assert_eq!(place.part(1, None).read_scalar(frame, 1), Ok(7));
    }

    #[test]
    fn an_endless_loop_and_an_empty_stack_are_damage() {
        let [low, high] = (-3i16).to_le_bytes();
        for code in [&[DW_OP_skip.0, low, high][..], &[DW_OP_plus.0]] {
            assert!(matches!(run(code, &mut FakeFrame::at(0)), Err(Error::Damaged(_))));
        }
    }

    #[test]
    fn a_negative_integer_converts_to_a_negative_float() {
        assert_eq!(convert(Value::I32(-3), ValueType::F64, u64::MAX), Ok(Value::F64(-3.0)));
    }
}
